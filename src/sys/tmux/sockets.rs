//! Where servers listen.

use std::path::{Path, PathBuf};

use super::pane::PaneId;
use crate::sys::paths;
use crate::sys::process::Env;

/// What `TMUX` in an environment claims. It is inherited, so it is a lead to follow and never proof.
#[derive(PartialEq)]
pub struct Inherited {
    pub socket: PathBuf,
    pub server_pid: u32,
    pub pane: Option<PaneId>,
}

impl Inherited {
    pub fn from(env: &Env) -> Option<Self> {
        let mut parts = env.get("TMUX")?.rsplitn(3, ',').skip(1);
        let server_pid = parts.next()?.parse().ok()?;
        let pane = env.get("TMUX_PANE").and_then(|id| id.parse().ok());
        Some(Self { socket: parts.next()?.into(), server_pid, pane })
    }
}

/// Where `tmux -L` puts its sockets.
pub fn socket_folder() -> PathBuf {
    let resolved = paths::env_path("TMUX_TMPDIR").and_then(|folder| folder.canonicalize().ok());
    let base = resolved.or_else(|| Path::new("/tmp").canonicalize().ok()).unwrap_or_default();
    base.join(format!("tmux-{}", rustix::process::getuid().as_raw()))
}
