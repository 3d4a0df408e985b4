//! Finds hooks that never run. One false alarm teaches people to skip the report, so doubt means silence.

mod files;
pub mod ledger;
mod mention;
mod remembered;
pub mod repository;
mod runnable;
pub mod selftest;
mod source;
mod unwired;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::clients::settings::{self, Fault, HookRegistry};
use crate::clients::{self, Registered};
use crate::engine::config::Config;
use crate::model::setup::{AuditReport, Exception, Finding, FindingKind};
use crate::sys::git::WorkTree;
use crate::sys::process::{Env, ProcessId};
use crate::sys::refusal::refusal;
use crate::sys::{paths, text};
use mention::Context;
pub(super) use source::shell;
use unwired::Scripts;

/// What is audited, and whose settings are in force there.
#[derive(Clone)]
pub struct Scope {
    env: Env,
    pub project: PathBuf,
    /// Where a session starts, which decides the settings that it reads. It is the project or a folder in it.
    start: PathBuf,
    folders: Vec<PathBuf>,
    /// These are always read, since a script in one of them may run an audited script.
    default_folders: Vec<PathBuf>,
    /// The agent whose version decides which events exist. With `None`, the client on PATH decides.
    pub agent: Option<ProcessId>,
}

impl Scope {
    /// The scope of a session or a command that starts in `folder`.
    pub fn around(folder: &Path, config: &Config) -> Self {
        let env = Env::own();
        let project = settings::project_around(folder, &env);
        let mut folders = script_folders(&env, &project);
        folders.extend(configured_folders(&project, config));
        Self { env, project, start: folder.into(), default_folders: folders.clone(), folders, agent: None }
    }

    /// A sentence for each configured folder that is not there.
    pub fn missing_folders(&self, config: &Config) -> Vec<String> {
        let missing = configured_folders(&self.project, config).filter(|folder| !folder.is_dir());
        missing
            .map(|folder| {
                format!("`folders` under [audit] names {}, which is no folder", paths::shown(&folder))
            })
            .collect()
    }

    /// Switches to the project that `folder` belongs to, if that has settings of its own.
    pub fn or_project_of(self, folder: &Path, config: &Config) -> Self {
        let other = Self::around(&settings::project_around(folder, &self.env), config);
        let has_settings =
            settings::all().any(|(_, settings)| settings.project_home(&other.project).is_dir());
        if has_settings && other.project != self.env.home() { other } else { self }
    }

    /// Reports on these folders alone.
    pub fn limited_to(self, folders: Vec<PathBuf>) -> Self {
        Self { folders, ..self }
    }

    /// Takes `root` for both the home and the project, so that the user's own files play no part.
    fn isolated(root: &Path) -> Self {
        let env = Env::with_home(root);
        let folders = script_folders(&env, root);
        Self {
            env,
            project: root.into(),
            start: root.into(),
            default_folders: Vec::new(),
            folders,
            agent: None,
        }
    }

    fn context(&self) -> Context<'_> {
        let project = self.start.to_string_lossy();
        let variables = clients::PROJECT_VARIABLES
            .iter()
            .chain(&["PWD"])
            .map(|name| ((*name).into(), project.to_string()));
        Context {
            env: &self.env,
            variables: variables.collect::<HashMap<_, _>>(),
            bases: [self.start.clone()]
                .into_iter()
                .chain(self.is_in_subfolder().then(|| self.project.clone()))
                .collect(),
        }
    }

    fn context_of(&self, hook: &Registered) -> Context<'_> {
        let mut context = self.context();
        let own: Vec<_> =
            hook.variables.iter().map(|(name, value)| (name.clone(), context.expand(value))).collect();
        context.variables.extend(own);
        context.bases.extend(hook.other_base.clone());
        context
    }

    fn is_in_subfolder(&self) -> bool {
        self.start != self.project
    }

    /// The scope of a session that starts at the project's root.
    fn at_root(&self) -> Self {
        Self { start: self.project.clone(), ..self.clone() }
    }

    /// Fails if any settings cannot be read: every hook would then look unwired.
    fn registry(&self) -> Result<HookRegistry> {
        let registry = settings::hook_registry(&self.env, &self.start, self.agent.as_ref());
        let unreadable = registry.unreadable.join("; ");
        ensure!(
            unreadable.is_empty(),
            refusal!("cannot tell which hooks are wired: {unreadable}").hint("mend it, and try again")
        );
        Ok(registry)
    }

    /// The folders of hook scripts, and every script that the settings run from elsewhere.
    pub fn hook_scripts(&self) -> Vec<PathBuf> {
        let in_force = |folder| settings::hook_registry(&self.env, folder, self.agent.as_ref()).hooks;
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

fn script_folders(env: &Env, project: &Path) -> Vec<PathBuf> {
    settings::all()
        .flat_map(|(client, settings)| settings.script_folders(&client.home(env), project))
        .collect()
}

fn configured_folders(project: &Path, config: &Config) -> impl Iterator<Item = PathBuf> {
    config.audit.folders.iter().map(move |folder| project.join(paths::expand_home(folder.trim())))
}

/// What `run` finds, without reading the scripts again while nothing has changed.
pub fn at_session_start(scope: &Scope, ledger: &[ledger::Entry]) -> Result<Vec<Finding>> {
    let registry = scope.registry()?;
    let mut findings =
        findings(scope, &remembered::unwired(scope, &registry.hooks, ledger), &registry, ledger);
    findings.retain(|finding| !ledger.iter().any(|entry| entry.silences(finding)));
    Ok(findings)
}

fn findings(
    scope: &Scope,
    unwired: &[PathBuf],
    registry: &HookRegistry,
    ledger: &[ledger::Entry],
) -> Vec<Finding> {
    let root = scope.at_root();
    let at_root = (scope.is_in_subfolder() && !unwired.is_empty()).then(|| root.registry().ok()).flatten();
    let at_root = at_root.map(|registry| Scripts::find(&root, &registry.hooks));
    let unwired_at_root = at_root.as_ref().map(|scripts| scripts.unwired(ledger));
    let finding = |path: &PathBuf| match &unwired_at_root {
        Some(at_root) if !at_root.contains(&path.as_path()) => Finding::new(
            FindingKind::Unwired,
            path,
            "the project's settings register it, but a session that starts in this subfolder does not read them",
            format!("start sessions in {}", paths::shown(&scope.project)),
        ),
        _ => unwired_finding(path),
    };
    let mut findings: Vec<Finding> = unwired.iter().map(finding).collect();
    for hook in registry.hooks.iter().filter(|hook| hook.is_hook) {
        findings.extend(runnable::check(hook, scope.context_of(hook)));
    }
    findings.extend(registry.bad_entries.iter().map(|entry| {
        let kind = match entry.fault {
            Fault::BadMatcher => FindingKind::BadMatcher,
            Fault::Malformed => FindingKind::Malformed,
            Fault::UnknownEvent => FindingKind::UnknownEvent,
            Fault::SwitchedOff => FindingKind::SwitchedOff,
        };
        Finding::new(kind, &entry.file, &entry.problem, &entry.fix)
    }));
    findings.extend(WorkTree::around(&scope.project).iter().flat_map(repository::check));
    findings.sort();
    findings.dedup();
    findings
}

pub fn run(scope: &Scope, ledger: &[ledger::Entry]) -> Result<AuditReport> {
    let registry = scope.registry()?;
    let scripts = Scripts::find(scope, &registry.hooks);
    let unwired: Vec<PathBuf> = scripts.unwired(ledger).into_iter().map(Path::to_owned).collect();
    let mut findings = findings(scope, &unwired, &registry, ledger);
    let exception = |entry: &ledger::Entry| {
        let unused = match () {
            () if entry.reason.is_empty() => Some("it has no reason, so it silences nothing"),
            () if findings.iter().any(|finding| entry.silences(finding)) => None,
            () if scripts.audited().any(|path| entry.names(path)) => {
                Some("it no longer applies: the file is wired, or is no hook")
            }
            () if paths::expand_home(&entry.file).exists() => Some("the file is outside these folders"),
            () => Some("it no longer applies: there is no such file here"),
        };
        Exception {
            file: entry.file.clone(),
            reason: entry.reason.clone(),
            by: entry.by.clone(),
            at: entry.at.clone(),
            kind: entry.kind,
            unused: unused.map(str::to_owned),
        }
    };
    let exceptions = ledger.iter().map(exception).collect();
    findings.retain(|finding| !ledger.iter().any(|entry| entry.silences(finding)));
    let hooks = registry.hooks.iter().filter(|hook| hook.is_hook).count();
    Ok(AuditReport { findings, exceptions, scripts: scripts.audited().count(), hooks })
}

fn unwired_finding(path: &Path) -> Finding {
    let word = text::word(&path.to_string_lossy());
    let fix =
        format!("wire it in the settings, or record why not: supervise audit ignore {word} --reason '...'");
    Finding::new(
        FindingKind::Unwired,
        path,
        "it looks like a hook, but nothing in force here registers or runs it",
        fix,
    )
}

/// The audited scripts whose paths end in `name`.
pub fn scripts_named(scope: &Scope, name: &str) -> Vec<PathBuf> {
    Scripts::find(scope, &[]).audited().filter(|path| path.ends_with(name)).map(Path::to_owned).collect()
}
