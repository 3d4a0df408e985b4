//! What an audit looks at.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::mention::Surroundings;
use crate::clients::settings::HookRegistry;
use crate::clients::{self, Registered};
use crate::engine::config::Config;
use crate::sys::paths;
use crate::sys::process::{Env, ProcessId};
use crate::sys::refusal::refusal;

/// What is audited, and whose settings are in force there.
#[derive(Clone)]
pub struct Scope {
    pub(super) env: Env,
    pub project: PathBuf,
    /// Where a session starts, which decides the settings that it reads. It is the project or a folder in it.
    pub(super) start: PathBuf,
    pub(super) folders: Vec<PathBuf>,
    /// These are always read, since a script in one of them may run an audited script.
    pub(super) default_folders: Vec<PathBuf>,
    /// The agent whose version decides which events exist. With `None`, the client on PATH decides.
    pub agent: Option<ProcessId>,
}

impl Scope {
    /// The scope of a session or a command that starts in `folder`.
    pub fn around(folder: &Path, config: &Config) -> Self {
        let env = Env::own();
        let project = clients::all_settings::project_around(folder, &env);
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
        let other = Self::around(&clients::all_settings::project_around(folder, &self.env), config);
        let has_settings =
            clients::with_settings().any(|(_, settings)| settings.project_home(&other.project).is_dir());
        if has_settings && other.project != self.env.home() { other } else { self }
    }

    /// Reports on these folders alone.
    pub fn limited_to(self, folders: Vec<PathBuf>) -> Self {
        Self { folders, ..self }
    }

    /// Takes `root` for both the home and the project, so that the user's own files play no part.
    pub(super) fn isolated(root: &Path) -> Self {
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

    pub(super) fn context(&self) -> Surroundings<'_> {
        let project = self.start.to_string_lossy();
        let variables = clients::PROJECT_VARIABLES
            .iter()
            .chain(&["PWD"])
            .map(|name| ((*name).into(), project.to_string()));
        Surroundings {
            env: &self.env,
            variables: variables.collect::<HashMap<_, _>>(),
            bases: [self.start.clone()]
                .into_iter()
                .chain(self.is_in_subfolder().then(|| self.project.clone()))
                .collect(),
        }
    }

    pub(super) fn context_of(&self, hook: &Registered) -> Surroundings<'_> {
        let mut context = self.context();
        let own: Vec<_> =
            hook.variables.iter().map(|(name, value)| (name.clone(), context.expand(value))).collect();
        context.variables.extend(own);
        context.bases.extend(hook.other_base.clone());
        context
    }

    pub(super) fn is_in_subfolder(&self) -> bool {
        self.start != self.project
    }

    /// The scope of a session that starts at the project's root.
    pub(super) fn at_root(&self) -> Self {
        Self { start: self.project.clone(), ..self.clone() }
    }

    /// Fails if any settings cannot be read: every hook would then look unwired.
    pub(super) fn registry(&self) -> Result<HookRegistry> {
        let registry = clients::all_settings::hook_registry(&self.env, &self.start, self.agent.as_ref());
        let unreadable = registry.unreadable.join("; ");
        ensure!(
            unreadable.is_empty(),
            refusal!("cannot tell which hooks are wired: {unreadable}").hint("mend it, and try again")
        );
        Ok(registry)
    }
}

pub fn script_folders(env: &Env, project: &Path) -> Vec<PathBuf> {
    clients::with_settings()
        .flat_map(|(client, settings)| settings.script_folders(&client.home(env), project))
        .collect()
}

pub fn configured_folders(project: &Path, config: &Config) -> impl Iterator<Item = PathBuf> {
    config.audit.folders.iter().map(move |folder| project.join(paths::expand_home(folder.trim())))
}
