//! Follows the registered entries to all that they run, and finds the hooks that are never reached.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::files::{self, AuditedFile, FolderRoles};
use super::ledger;
use super::mention::{Mention, ScriptIndex, Surroundings};
use super::scope::Scope;
use super::source::{self, Relations, shell};
use crate::clients::{self, Registered};

pub struct Listing {
    /// Those that may be reported. The rest are read only for what they import or run.
    audited: Vec<AuditedFile>,
    others: Vec<AuditedFile>,
}

impl Listing {
    pub fn of(scope: &Scope) -> Self {
        let mut seen = HashSet::new();
        let mut below =
            |folders: &[PathBuf]| folders.iter().flat_map(|folder| files::below(folder, &mut seen)).collect();
        Self { audited: below(&scope.folders), others: below(&scope.default_folders) }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.audited.iter().chain(&self.others).map(|file| file.path.as_path())
    }
}

/// The scripts in a scope, and which of them the settings run.
pub struct Scripts<'a> {
    scope: &'a Scope,
    index: ScriptIndex,
    audited: BTreeSet<usize>,
    /// How many were in the listing. Those after them are run from elsewhere.
    listed: usize,
    registered: HashSet<usize>,
    /// Those of them that the audited settings run. Another client's copy of a hook does not stand in for it.
    registered_here: HashSet<usize>,
}

impl<'a> Scripts<'a> {
    pub fn find(scope: &'a Scope, registry: &[Registered]) -> Self {
        Self::read(scope, Listing::of(scope), registry)
    }

    pub fn read(scope: &'a Scope, listing: Listing, registry: &[Registered]) -> Self {
        let mut index = ScriptIndex::default();
        let audited = listing.audited.into_iter().filter_map(|file| index.add(file)).collect();
        listing.others.into_iter().for_each(|file| _ = index.add(file));
        let mut scripts = Self {
            scope,
            listed: index.all.len(),
            index,
            audited,
            registered: HashSet::new(),
            registered_here: HashSet::new(),
        };
        let (here, elsewhere): (Vec<_>, Vec<_>) = registry.iter().partition(|hook| hook.is_hook);
        here.into_iter().for_each(|hook| scripts.add_entry(hook));
        scripts.registered_here = scripts.registered.clone();
        elsewhere.into_iter().for_each(|hook| scripts.add_entry(hook));
        scripts
    }

    fn add_entry(&mut self, hook: &Registered) {
        let commands = shell::commands(&hook.command);
        let mut context = self.scope.context_of(hook);
        context.assign(commands.iter().flat_map(shell::ShellCommand::assignments));
        self.register(source::run_by(&commands), &context, 0);
        for (folder, script) in commands.iter().filter_map(|command| package_script(command, &context)) {
            let in_package = Surroundings { bases: vec![folder], ..context.clone() };
            self.register(source::run_by(&shell::commands(&script)), &in_package, 0);
        }
    }

    /// Marks what a registered command runs. A script from elsewhere is read too: it may run one of ours.
    fn register(&mut self, mentions: Vec<Mention>, context: &Surroundings, depth: usize) {
        for mention in mentions {
            let found = mention.find(context, &self.index);
            let external = found.is_empty().then(|| mention.resolve(context)).flatten();
            if found.is_empty() && external.is_none() && depth == 0 {
                self.registered.extend(mention.sources(&self.index));
            }
            if let Some(n) = external.and_then(|real| {
                self.index.add(AuditedFile { path: real.clone(), real, place: FolderRoles::default() })
            }) {
                self.registered.insert(n);
                let scripts = self.index.all[n].mentions(false).into_iter().filter(Mention::names_script);
                if depth < 3 {
                    self.register(scripts.collect(), &self.context_of(n), depth + 1);
                }
            }
            self.registered.extend(found.into_iter().filter(|_| depth == 0));
        }
    }

    fn context_of(&self, n: usize) -> Surroundings<'a> {
        let source = &self.index.all[n];
        let folders =
            [&source.real, &source.path].into_iter().filter_map(|path| path.parent()).map(Path::to_owned);
        let mut context = self.scope.context();
        context.bases.splice(..0, folders);
        let own = context.bases[0].to_string_lossy().into_owned();
        context.variables.extend(shell::OWN_FOLDER.map(|name| (name.into(), own.clone())));
        context.assign(source.assignments());
        context
    }

    fn used_by(&self, n: usize, only_imports: bool) -> Vec<usize> {
        let (context, mut mentions) = (self.context_of(n), self.index.all[n].mentions(only_imports));
        if !only_imports && self.index.all[n].runs_computed_names() {
            mentions.extend(mentions.iter().flat_map(|mention| mention.listed(&context)).collect::<Vec<_>>());
        }
        mentions
            .iter()
            .flat_map(|mention| mention.find(&context, &self.index))
            .filter(|&used| used != n)
            .collect()
    }

    /// These, and all that they use in turn.
    fn reached_from(&self, mut pending: Vec<usize>) -> HashSet<usize> {
        let mut reached: HashSet<usize> = pending.iter().copied().collect();
        while let Some(n) = pending.pop() {
            // A test or an installer names a hook, and no event runs that through it.
            let source = &self.index.all[n];
            let used = match self.registered.contains(&n) {
                false if source.is_test() => continue,
                is_registered => self.used_by(n, !is_registered && source.is_installer()),
            };
            pending.extend(used.into_iter().filter(|&used| reached.insert(used)));
        }
        reached
    }

    /// The hooks that nothing runs. One that the ledger exempts is listed too, but the scripts that it uses are not.
    pub fn unwired(&self, ledger: &[ledger::LedgerEntry]) -> Vec<&Path> {
        let all = &self.index.all;
        let is_exempt = |n: &usize| ledger.iter().any(|entry| entry.exempts(&all[*n].path));
        let exempt: Vec<usize> = (0..all.len()).filter(is_exempt).collect();
        let wired = self.reached_from(self.registered.iter().copied().collect());
        let mut excused = self.reached_from(exempt.clone());
        excused.retain(|n| !exempt.contains(n));
        let imported = LazyCell::new(|| {
            (0..all.len())
                .filter(|&n| !all[n].is_test())
                .flat_map(|n| self.used_by(n, true))
                .collect::<HashSet<_>>()
        });
        let is_hook = |&&n: &&usize| {
            let relations = Relations {
                is_imported: &|| imported.contains(&n),
                helper_reads_input: &|| self.used_by(n, true).iter().any(|&helper| all[helper].reads_input()),
                wraps_hook: &|| {
                    let used = BTreeSet::from_iter(self.used_by(n, false));
                    let hooks =
                        Vec::from_iter(used.into_iter().filter(|&used| all[used].has_hook_shape(|| false)));
                    matches!(hooks[..], [hook] if !wired.contains(&hook))
                },
            };
            // Of TypeScript and its build, the build is the one to judge.
            let is = |n: usize, end: &str| all[n].path.to_string_lossy().ends_with(end);
            let stands_for_it =
                |other| self.registered_here.contains(&other) || is(n, "ts") && is(other, "js");
            all[n].is_hook(&relations) && !self.index.other_forms(n).any(stands_for_it)
        };
        let unreached = self.audited.iter().filter(|n| !wired.contains(n) && !excused.contains(n));
        unreached.filter(is_hook).map(|&n| all[n].path.as_path()).collect()
    }

    pub fn outside(&self) -> impl Iterator<Item = &Path> {
        self.real_paths().skip(self.listed)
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
fn package_script(command: &shell::ShellCommand, context: &Surroundings) -> Option<(PathBuf, String)> {
    let words =
        Some(command.call()).filter(|_| matches!(command.program(), "npm" | "pnpm" | "yarn" | "bun"))?;
    let named =
        words.iter().map(|word| context.expand(word.rsplit('=').next().unwrap_or(word))).chain([".".into()]);
    named.flat_map(|folder| context.bases.iter().map(move |base| base.join(&folder))).find_map(|folder| {
        let package: serde_json::Value = crate::sys::store::load(&folder.join("package.json"))?;
        Some((folder, words.iter().find_map(|word| package["scripts"][word].as_str())?.to_owned()))
    })
}

impl Scope {
    /// The folders of hook scripts, and every script that the settings run from elsewhere.
    pub fn hook_scripts(&self) -> Vec<PathBuf> {
        let in_force =
            |folder| clients::all_settings::hook_registry(&self.env, folder, self.agent.as_ref()).hooks;
        let hooks: Vec<Registered> =
            [&self.start, &self.project].into_iter().flat_map(|folder| in_force(folder)).collect();
        let root = self.at_root();
        // A registered script counts even if it is missing, since it would run as soon as it was written.
        let named = hooks.iter().flat_map(|hook| {
            let (context, words) = (
                root.context_of(hook),
                shell::commands(&hook.command).into_iter().flat_map(|command| command.words),
            );
            words
                .filter(|word| source::has_script_extension(word.as_ref()))
                .map(move |word| self.project.join(context.expand(&word)))
        });
        Scripts::find(&root, &hooks)
            .real_paths()
            .map(Path::to_owned)
            .chain(named)
            .chain(self.folders.clone())
            .collect()
    }
}
