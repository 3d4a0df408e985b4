//! The settings of every client, taken together.

use std::path::{Path, PathBuf};

use super::settings::HookRegistry;
use super::{registered, with_settings, without_settings};
use crate::sys::process::{Env, ProcessId};

/// The nearest folder at or above this one that has settings of its own or is a repository, or else this one.
pub fn project_around(folder: &Path, env: &Env) -> PathBuf {
    let users: Vec<PathBuf> = with_settings()
        .flat_map(|(client, settings)| [client.home(env), settings.project_home(&env.home())])
        .filter_map(|home| home.canonicalize().ok())
        .collect();
    let is_project = |folder: &&Path| {
        let mut homes =
            with_settings().filter_map(|(_, settings)| settings.project_home(folder).canonicalize().ok());
        homes.any(|home| !users.contains(&home)) || folder.join(".git").exists()
    };
    folder.ancestors().take_while(|folder| *folder != env.home()).find(is_project).unwrap_or(folder).into()
}

/// The hooks of every client, for a session that starts in `project`. Those of a client without the trait are read loosely, and are not checked.
pub fn hook_registry(env: &Env, project: &Path, agent: Option<&ProcessId>) -> HookRegistry {
    let mut merged = HookRegistry::default();
    for (client, settings) in with_settings() {
        let registry = settings.hook_registry(&client.home(env), project, agent);
        merged.hooks.extend(registry.hooks);
        merged.bad_entries.extend(registry.bad_entries);
        merged.unreadable.extend(registry.unreadable);
    }
    let root = project_around(project, env);
    for client in without_settings() {
        merged.hooks.extend(registered::read_all(client.hook_files(&client.home(env), &root)));
    }
    merged
}
