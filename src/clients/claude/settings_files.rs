//! Which of Claude Code's files hold settings.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::project_home;
use crate::sys::git::WorkTree;
use crate::sys::store;

pub const FILE_NAMES: [&str; 2] = ["settings.json", "settings.local.json"];

pub fn managed_folder() -> &'static Path {
    Path::new(if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode"
    } else {
        "/etc/claude-code"
    })
}

/// The settings files that apply to a session that starts in `project`, weakest first.
///
/// Only the local file is also read elsewhere: at the root of the main checkout, by versions after 2.1.112.
pub fn files(home: &Path, project: &Path) -> Vec<PathBuf> {
    let [shared, local] = FILE_NAMES;
    let main = WorkTree::around(project).map(|tree| tree.main_root());
    let mut files = vec![home.join(shared), project_home(project).join(shared)];
    files.extend(main.as_deref().into_iter().chain([project]).map(|folder| project_home(folder).join(local)));
    files.dedup();
    files.extend(managed_files());
    files
}

/// An administrator's file that keeps all but its own hooks from running.
pub fn allows_only_managed_hooks() -> Option<PathBuf> {
    let setting =
        |file: PathBuf| Some((store::load::<Value>(&file)?["allowManagedHooksOnly"].as_bool()?, file));
    managed_files().into_iter().rev().find_map(setting).and_then(|(is_on, file)| is_on.then_some(file))
}

pub fn managed_files() -> Vec<PathBuf> {
    let mut files = vec![managed_folder().join("managed-settings.json")];
    files.extend(
        store::list(&managed_folder().join("managed-settings.d")).collect::<std::collections::BTreeSet<_>>(),
    );
    files
}

/// The value in force at a JSON pointer.
pub fn value(home: &Path, project: &Path, pointer: &str) -> Option<Value> {
    files(home, project).iter().rev().find_map(|file| store::load::<Value>(file)?.pointer(pointer).cloned())
}
