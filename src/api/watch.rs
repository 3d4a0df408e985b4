//! Running the watcher. It is a process of this machine's own, so it is no request to a host.

use anyhow::{Result, ensure};

use crate::observe::caller;
use crate::sys::refusal::refusal;
use crate::watcher;

pub enum Watched {
    /// It ran until it had nothing to watch, or now runs in the background.
    Done,
    AlreadyRunning {
        pid: Option<u32>,
    },
}

pub fn run(stay: bool, detach: bool) -> Result<Watched> {
    ensure!(
        caller::blindness().is_none(),
        refusal!("a watcher inside an agent's sandbox would not see the other agents")
            .hint("run this from your own shell")
    );
    if detach {
        watcher::detach(stay)?;
    } else if !watcher::run(stay)? {
        return Ok(Watched::AlreadyRunning { pid: watcher::running() });
    }
    Ok(Watched::Done)
}
