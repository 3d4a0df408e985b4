//! Agents that the user has exempted from every automatic stop.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::observe::agent::Agent;
use crate::observe::kept;
use crate::sys::store::log::log;
use crate::sys::store::{self, Durability};
use crate::sys::tmux::{self, Action, Capture, Pane};

/// The mark is also set on the pane, where a command with another state folder can see it.
/// It holds the pane's key, because an option outlives a respawn.
const OPTION: &str = "@supervise_kept";

fn paths(agent: &Agent) -> Vec<PathBuf> {
    kept::paths(&agent.id, agent.process.as_ref())
}

pub fn mark(agents: &mut [Agent]) {
    let marks: Vec<PathBuf> = store::list(&kept::folder()).collect();
    for agent in agents.iter_mut().filter(|_| !marks.is_empty()) {
        agent.kept = paths(agent).iter().any(|path| marks.contains(path));
    }
    let mut orphans: Vec<&mut Agent> =
        agents.iter_mut().filter(|agent| agent.is_orphan() && !agent.kept && agent.pane.is_some()).collect();
    let panes: Vec<&Pane> = orphans.iter().filter_map(|agent| agent.pane.as_ref()).collect();
    let values = tmux::capture(&panes, Capture::Option(OPTION));
    for (agent, value) in orphans.iter_mut().zip(values) {
        agent.kept = agent.at.as_ref().zip(value).is_some_and(|(at, value)| value.trim() == at.key());
    }
}

pub fn set(agent: &Agent, kept: bool) -> Result<()> {
    if let Some(pane) = agent.pane.as_ref().filter(|_| agent.teammate().is_some()) {
        let action = Action::Set { option: OPTION, value: kept.then(|| pane.at.key()) };
        let answer = tmux::perform(&[(pane, action)]).pop();
        // The file alone keeps an agent, but a mark left on its pane would keep it too.
        if let (Some(answer), false) = (answer, kept) {
            answer.with_context(|| format!("cannot clear the mark on the pane of {}", agent.label()))?;
        }
    }
    for path in paths(agent) {
        if kept { store::replace(&path, b"", Durability::Synced)? } else { store::remove(&path)? }
    }
    log!(
        INFO,
        if kept { "keep.set" } else { "keep.lifted" },
        team = agent.team_name().unwrap_or("-"),
        name = agent.name
    );
    Ok(())
}

/// The marks that belong to none of `agents`.
pub fn stale(agents: &[Agent]) -> Vec<PathBuf> {
    let current: Vec<PathBuf> = agents.iter().flat_map(paths).collect();
    store::list(&kept::folder()).filter(|mark| !current.contains(mark)).collect()
}
