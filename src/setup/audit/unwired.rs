//! Starts from the files on disk, and finds the hooks among them that nothing will ever run.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::Scope;
use super::mention::{Context, Index, Mention};
use super::source::{self, shell};
use crate::clients::{Registered, settings};

const SKIPPED_FOLDERS: [&str; 6] =
    ["node_modules", "__pycache__", "venv", "site-packages", "vendor", "target"];
const TEST_FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "spec", "fixtures", "testdata"];
/// A folder with more entries than this holds something other than hooks.
const MAX_ENTRIES: usize = 20_000;

/// The scripts in a scope, and which of them the settings run.
pub struct Scripts<'a> {
    scope: &'a Scope,
    index: Index,
    /// Those that may be reported. The rest are read only for what they import or run.
    audited: BTreeSet<usize>,
    registered: HashSet<usize>,
}

impl<'a> Scripts<'a> {
    pub fn find(scope: &'a Scope, registry: &[Registered]) -> Self {
        let mut scripts =
            Self { scope, index: Index::default(), audited: BTreeSet::new(), registered: HashSet::new() };
        let mut seen = HashSet::new();
        let audited = scope.folders.iter().flat_map(|folder| scripts.walk(folder, &mut seen)).collect();
        scope.default_folders.iter().for_each(|folder| drop(scripts.walk(folder, &mut seen)));
        scripts.audited = audited;
        for hook in registry {
            let commands = shell::commands(&hook.command);
            let mut context = scope.context_of(hook);
            context.assign(commands.iter().flat_map(shell::Command::assignments));
            scripts.register(source::run_by(&commands), &context, 0);
            for (folder, script) in commands.iter().filter_map(|command| package_script(command, &context)) {
                scripts.register(
                    source::run_by(&shell::commands(&script)),
                    &Context { bases: vec![folder], ..context.clone() },
                    0,
                );
            }
        }
        scripts
    }

    fn walk(&mut self, root: &Path, seen: &mut HashSet<PathBuf>) -> Vec<usize> {
        let (mut found, mut budget) = (Vec::new(), MAX_ENTRIES);
        let mut pending = Vec::from_iter(root.canonicalize().map(|real| (root.to_owned(), real, false)));
        while let Some((folder, real, in_tests)) = pending.pop() {
            let entries = seen.insert(real.clone()).then(|| std::fs::read_dir(&folder).ok()).flatten();
            let mut entries: Vec<_> = entries.into_iter().flatten().flatten().take(budget).collect();
            entries.sort_by_cached_key(|entry| {
                (entry.file_type().is_ok_and(|kind| kind.is_symlink()), entry.file_name())
            });
            budget -= entries.len();
            for entry in entries {
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                let is_project_home =
                    || settings::all().any(|(_, settings)| path == settings.project_home(&folder));
                let (target, is_folder) = match entry.file_type() {
                    _ if name.starts_with('.') && !is_project_home() || SKIPPED_FOLDERS.contains(&&*name) => {
                        continue;
                    }
                    Ok(kind) if !kind.is_symlink() => (real.join(entry.file_name()), kind.is_dir()),
                    _ => match path.canonicalize() {
                        // A link to a parent folder would pull in everything around this one.
                        Ok(target) if !real.starts_with(&target) => (target, path.is_dir()),
                        _ => continue,
                    },
                };
                if is_folder {
                    pending.push((path, target, in_tests || TEST_FOLDERS.contains(&&*name)));
                } else {
                    found.extend(self.index.add(path, target, in_tests));
                }
            }
        }
        found
    }

    /// Marks what a registered command runs. A script from elsewhere is read too: it may run one of ours.
    fn register(&mut self, mentions: Vec<Mention>, context: &Context, depth: usize) {
        for mention in mentions {
            let found = mention.find(context, &self.index);
            let external = found.is_empty().then(|| mention.resolve(context)).flatten();
            if let Some(n) = external.and_then(|real| self.index.add(real.clone(), real, false)) {
                self.registered.insert(n);
                let scripts = self.index.all[n].mentions(false).into_iter().filter(Mention::names_script);
                if depth < 3 {
                    self.register(scripts.collect(), &self.context_of(n), depth + 1);
                }
            }
            self.registered.extend(found.into_iter().filter(|_| depth == 0));
        }
    }

    fn context_of(&self, n: usize) -> Context<'a> {
        let source = &self.index.all[n];
        let folders =
            [&source.real, &source.path].into_iter().filter_map(|path| path.parent()).map(Path::to_owned);
        let mut context = self.scope.context();
        context.bases.splice(..0, folders);
        context.assign(source.assignments());
        context
    }

    fn used_by(&self, n: usize, only_imports: bool) -> Vec<usize> {
        let (context, mut mentions) = (self.context_of(n), self.index.all[n].mentions(only_imports));
        mentions.extend(mentions.iter().flat_map(|mention| mention.listed(&context)).collect::<Vec<_>>());
        mentions
            .iter()
            .flat_map(|mention| mention.find(&context, &self.index))
            .filter(|&used| used != n)
            .collect()
    }

    /// The hooks that nothing runs. An exempt hook is listed too, but the scripts that it uses are not.
    pub fn unwired(&self, is_exempt: impl Fn(&Path) -> bool) -> Vec<&Path> {
        let all = &self.index.all;
        let is_suspect = |&n: &usize| {
            let helper_reads = || self.used_by(n, true).iter().any(|&helper| all[helper].reads_input());
            !self.registered.contains(&n)
                && all[n].has_hook_shape(helper_reads)
                && !all[n].is_test()
                && !all[n].is_installer()
                && !self.index.is_compiled(n)
        };
        let mut suspects: BTreeSet<usize> = (0..all.len()).filter(is_suspect).collect();
        // Hooks that only import each other are never reached from here, and so stay suspects.
        let mut users: Vec<usize> =
            (0..all.len()).filter(|n| !suspects.contains(n) || is_exempt(&all[*n].path)).collect();
        while let Some(n) = users.pop().filter(|_| !suspects.is_empty()) {
            let is_registered = self.registered.contains(&n);
            let clears = |only_imports| {
                self.used_by(n, only_imports).into_iter().filter(|used| suspects.contains(used)).collect()
            };
            let mut cleared: Vec<usize> = clears(false);
            if !is_registered && !cleared.is_empty() {
                // An installer names the hook that it would wire, but does not run it.
                cleared = if all[n].is_test() { Vec::new() } else { clears(all[n].is_installer()) };
            }
            users.extend(cleared.into_iter().filter(|used| suspects.remove(used)));
        }
        suspects.intersection(&self.audited).map(|&n| all[n].path.as_path()).collect()
    }

    pub fn audited(&self) -> impl Iterator<Item = &Path> {
        self.audited.iter().map(|&n| self.index.all[n].path.as_path())
    }

    /// Every script that was read, with links resolved.
    pub fn real_paths(&self) -> impl Iterator<Item = &Path> {
        self.index.all.iter().map(|source| source.real.as_path())
    }
}

/// For `npm run NAME`: the package's folder, and that script's text.
fn package_script(command: &shell::Command, context: &Context) -> Option<(PathBuf, String)> {
    let words =
        Some(command.call()).filter(|_| matches!(command.program(), "npm" | "pnpm" | "yarn" | "bun"))?;
    let named =
        words.iter().map(|word| context.expand(word.rsplit('=').next().unwrap_or(word))).chain([".".into()]);
    named.flat_map(|folder| context.bases.iter().map(move |base| base.join(&folder))).find_map(|folder| {
        let package: serde_json::Value = crate::sys::store::load(&folder.join("package.json"))?;
        Some((folder, words.iter().find_map(|word| package["scripts"][word].as_str())?.to_owned()))
    })
}
