//! Starts from the files on disk, and finds the hooks among them that nothing will ever run.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::Scope;
use super::mention::{Index, Mention, Place};
use super::source::{self, shell};
use crate::clients::{Registered, settings};

const PASSED_OVER: [&str; 6] = ["node_modules", "__pycache__", "venv", "site-packages", "vendor", "target"];
const TEST_FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "spec", "fixtures", "testdata"];
/// A folder with more entries than this holds something other than hooks.
const MOST_ENTRIES: usize = 20_000;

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
        scope.usual_folders.iter().for_each(|folder| drop(scripts.walk(folder, &mut seen)));
        scripts.audited = audited;
        for hook in registry {
            let commands = shell::commands(&hook.command);
            let mut place = scope.place_of(hook);
            place.assign(commands.iter().flat_map(shell::Command::assignments));
            scripts.register(source::run_by(&commands), &place, 0);
            for (folder, script) in commands.iter().filter_map(|command| package_script(command, &place)) {
                scripts.register(
                    source::run_by(&shell::commands(&script)),
                    &Place { bases: vec![folder], ..place.clone() },
                    0,
                );
            }
        }
        scripts
    }

    fn walk(&mut self, root: &Path, seen: &mut HashSet<PathBuf>) -> Vec<usize> {
        let (mut found, mut budget) = (Vec::new(), MOST_ENTRIES);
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
                    _ if name.starts_with('.') && !is_project_home() || PASSED_OVER.contains(&&*name) => {
                        continue;
                    }
                    Ok(kind) if !kind.is_symlink() => (real.join(entry.file_name()), kind.is_dir()),
                    _ => match path.canonicalize() {
                        // A link upwards would bring in all that is around us.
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
    fn register(&mut self, mentions: Vec<Mention>, place: &Place, depth: usize) {
        for mention in mentions {
            let found = mention.find(place, &self.index);
            let outsider = found.is_empty().then(|| mention.resolve(place)).flatten();
            if let Some(n) = outsider.and_then(|real| self.index.add(real.clone(), real, false)) {
                self.registered.insert(n);
                let scripts = self.index.all[n].mentions(false).into_iter().filter(Mention::names_script);
                if depth < 3 {
                    self.register(scripts.collect(), &self.place_of(n), depth + 1);
                }
            }
            self.registered.extend(found.into_iter().filter(|_| depth == 0));
        }
    }

    fn place_of(&self, n: usize) -> Place<'a> {
        let source = &self.index.all[n];
        let folders =
            [&source.real, &source.path].into_iter().filter_map(|path| path.parent()).map(Path::to_owned);
        let mut place = self.scope.place();
        place.bases.splice(..0, folders);
        place.assign(source.assignments());
        place
    }

    fn used_by(&self, n: usize, only_imports: bool) -> Vec<usize> {
        let (place, mut mentions) = (self.place_of(n), self.index.all[n].mentions(only_imports));
        mentions.extend(mentions.iter().flat_map(|mention| mention.listed(&place)).collect::<Vec<_>>());
        mentions
            .iter()
            .flat_map(|mention| mention.find(&place, &self.index))
            .filter(|&used| used != n)
            .collect()
    }

    /// The hooks that nothing runs. One that `is_excused` is among them, but what it uses is not.
    pub fn unwired(&self, is_excused: impl Fn(&Path) -> bool) -> Vec<&Path> {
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
            (0..all.len()).filter(|n| !suspects.contains(n) || is_excused(&all[*n].path)).collect();
        while let Some(n) = users.pop().filter(|_| !suspects.is_empty()) {
            let is_registered = self.registered.contains(&n);
            let clears = |only_imports| {
                self.used_by(n, only_imports).into_iter().filter(|used| suspects.contains(used)).collect()
            };
            let mut cleared: Vec<usize> = clears(false);
            if !is_registered && !cleared.is_empty() {
                // An installer names the hook that it would wire, which is not to run it.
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
fn package_script(command: &shell::Command, place: &Place) -> Option<(PathBuf, String)> {
    let words =
        Some(command.call()).filter(|_| matches!(command.program(), "npm" | "pnpm" | "yarn" | "bun"))?;
    let named =
        words.iter().map(|word| place.expand(word.rsplit('=').next().unwrap_or(word))).chain([".".into()]);
    named.flat_map(|folder| place.bases.iter().map(move |base| base.join(&folder))).find_map(|folder| {
        let package: serde_json::Value = crate::sys::store::load(&folder.join("package.json"))?;
        Some((folder, words.iter().find_map(|word| package["scripts"][word].as_str())?.to_owned()))
    })
}
