//! What ties a process to a client that may have ended since.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::session::Session;
use crate::clients::json::Fields;
use crate::sys::process::{Env, Life};

/// The pid of the client that this environment was inherited from. Old versions do not give it.
pub fn client_pid(env: &Env) -> Option<u32> {
    env.get("CLAUDE_PID")?.parse().ok()
}

/// A lead or solo agent that was killed, as its stale session file shows it.
pub struct Crashed {
    pub pid: u32,
    pub started: Timestamp,
    pub folder: PathBuf,
}

pub fn crashed(home: &Path) -> Vec<Crashed> {
    let read = |session: &Session| {
        let owner = session.owner().filter(|owner| owner.life() == Life::Gone)?;
        Some(Crashed { pid: owner.pid, started: owner.by?, folder: session.0.text("/cwd").into() })
    };
    Session::all(home).iter().filter_map(read).collect()
}
