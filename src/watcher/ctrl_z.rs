//! Ctrl-Z in a pane that has no shell.
//!
//! The system discards the signal, as nothing there could ever continue the client. The client, though, has given up
//! its terminal, and waits to be continued.

use crate::observe::snapshot::Snapshot;
use crate::sys::process::Signal;
use crate::sys::store::log;

/// Continues each client that waits like that. To any other, the signal means nothing.
pub fn undo(snapshot: &Snapshot) {
    for agent in snapshot.agents.iter().filter(|agent| agent.is_running()) {
        let Some((pane, process)) = agent.pane.as_ref().zip(agent.process_in_pane()) else { continue };
        let has_started =
            snapshot.basis.tracked.get(&agent.id).is_some_and(|tracked| tracked.run.has_started);
        // One that a person has stopped by another signal stays stopped.
        let has_no_shell =
            || process.info().is_some_and(|info| pane.at.has_pid(info.group) && !info.suspended);
        if has_started && has_no_shell() && agent.is_in_front() && !pane.is_raw() {
            log::failure("watch.failed", process.signal(Signal::CONT).map_err(Into::into));
        }
    }
}
