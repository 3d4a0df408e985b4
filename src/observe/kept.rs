//! The marks that `supervise keep` leaves. Each is a file that counts by being there, so it cannot be damaged.

use std::path::PathBuf;

use jiff::Timestamp;

use super::sighting::Sighting;
use crate::model::id::AgentId;
use crate::sys::process::ProcessId;
use crate::sys::store::{self, Format, Place, Plain, Writing};
use crate::sys::tmux::{self, Capture, Pane};

pub const KEPT: Format<Plain, AgentId> = Format::plain("kept", Place::Shared("kept/*"), Writing::Synced);

/// An agent is also marked under the id that its process would get, so that the mark holds even if the index is lost.
pub fn paths(id: &AgentId, process: Option<&ProcessId>) -> Vec<PathBuf> {
    let names = [id.clone()].into_iter().chain(process.map(AgentId::first_for_process));
    names.map(|name| KEPT.at(&name).path).collect()
}

/// When the agent was last marked, if it is kept.
pub fn since(id: &AgentId, process: Option<&ProcessId>) -> Option<Timestamp> {
    let written = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.try_into().ok();
    paths(id, process).iter().filter_map(written).max()
}

/// The mark is also set on the pane, where a command with another state folder can see it.
/// It holds the pane's key, because an option outlives a respawn.
pub const OPTION: &str = "@supervise_kept";

/// The agents that are marked.
pub fn find(agents: &[Sighting]) -> Vec<AgentId> {
    let marks: Vec<PathBuf> = store::list(&KEPT.folder()).collect();
    let has_file = |agent: &&Sighting| {
        !marks.is_empty() && paths(&agent.id, agent.process.as_ref()).iter().any(|path| marks.contains(path))
    };
    let (mut kept, others): (Vec<&Sighting>, Vec<&Sighting>) = agents.iter().partition(has_file);
    let orphans = others.into_iter().filter(|agent| agent.is_orphan());
    let (orphans, panes): (Vec<&Sighting>, Vec<&Pane>) =
        orphans.filter_map(|agent| Some((agent, agent.pane.as_ref()?))).unzip();
    for (agent, value) in orphans.into_iter().zip(tmux::capture(&panes, Capture::Option(OPTION))) {
        if agent.at.as_ref().zip(value).is_some_and(|(at, value)| value.trim() == at.key().as_str()) {
            kept.push(agent);
        }
    }
    kept.into_iter().map(|agent| agent.id.clone()).collect()
}
