//! The marks that `supervise keep` leaves. Each is a file that counts by being there, so it cannot be damaged.

use std::path::PathBuf;

use jiff::Timestamp;

use super::agent::Agent;
use crate::sys::process::ProcessId;
use crate::sys::store;
use crate::sys::store::{Format, Place, Plain, Writing};
use crate::sys::tmux::{self, Capture, Pane};

pub const KEPT: Format<Plain, str> = Format::plain("kept", Place::Shared("kept/*"), Writing::Synced);

/// An agent is also marked under its process, so that the mark holds even if the index is lost.
pub fn paths(id: &str, process: Option<&ProcessId>) -> Vec<PathBuf> {
    let names = [id.to_owned()].into_iter().chain(process.map(ProcessId::key));
    names.map(|name| KEPT.at(&name).path).collect()
}

/// When the agent was last marked, if it is kept.
pub fn since(id: &str, process: Option<&ProcessId>) -> Option<Timestamp> {
    let written = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.try_into().ok();
    paths(id, process).iter().filter_map(written).max()
}

/// The mark is also set on the pane, where a command with another state folder can see it.
/// It holds the pane's key, because an option outlives a respawn.
pub const OPTION: &str = "@supervise_kept";

pub fn mark(agents: &mut [Agent]) {
    let marks: Vec<PathBuf> = store::list(&KEPT.folder()).collect();
    for agent in agents.iter_mut().filter(|_| !marks.is_empty()) {
        agent.kept = paths(&agent.id, agent.process.as_ref()).iter().any(|path| marks.contains(path));
    }
    let mut orphans: Vec<&mut Agent> =
        agents.iter_mut().filter(|agent| agent.is_orphan() && !agent.kept && agent.pane.is_some()).collect();
    let panes: Vec<&Pane> = orphans.iter().filter_map(|agent| agent.pane.as_ref()).collect();
    let values = tmux::capture(&panes, Capture::Option(OPTION));
    for (agent, value) in orphans.iter_mut().zip(values) {
        agent.kept = agent.at.as_ref().zip(value).is_some_and(|(at, value)| value.trim() == at.key());
    }
}
