//! Claude Code, the one client with teams.

mod client;
mod daemon;
mod footer;
mod form;
mod greeting;
mod hooks;
mod inbox;
mod limits;
mod matcher;
mod model;
mod mods;
mod parts;
mod permission;
mod plugins;
mod registry;
mod resume;
mod screen;
mod session;
mod settings;
mod settings_files;
mod teams;
mod transcript;
mod version;
mod worktree;
mod wrapping;

use std::path::{Path, PathBuf};

pub use hooks::common_event;
pub use parts::fields;
pub use permission::question_call;

pub struct Claude;

/// Where a project keeps its own settings, laid out like the client's home.
fn project_home(project: &Path) -> PathBuf {
    project.join(".claude")
}
