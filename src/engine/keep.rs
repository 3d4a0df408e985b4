//! Agents that the user has exempted from every automatic stop.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::model::id::AgentId;
use crate::model::record::RECORDS;
use crate::observe::agent::Agent;
use crate::observe::{kept, namespaces};
use crate::sys::store;
use crate::sys::store::log::log;
use crate::sys::tmux::{self, PaneCommand};

fn paths(agent: &Agent) -> Vec<PathBuf> {
    kept::paths(&agent.id, agent.process.as_ref())
}

pub fn set(agent: &Agent, kept: bool) -> Result<()> {
    if let Some(pane) = agent.pane.as_ref().filter(|_| agent.teammate().is_some()) {
        let action = PaneCommand::Set {
            option: kept::OPTION,
            value: agent.at.as_ref().filter(|_| kept).map(|at| at.key().to_string()),
        };
        let answer = tmux::perform(&[(pane, action)]).pop();
        // The file alone keeps an agent, but a mark left on its pane would keep it too.
        if let (Some(answer), false) = (answer, kept) {
            answer.with_context(|| format!("cannot clear the mark on the pane of {}", agent.label()))?;
        }
    }
    for path in paths(agent) {
        if kept { kept::KEPT.open(path).mark()? } else { store::remove(&path)? }
    }
    log!(
        INFO,
        if kept { "keep.set" } else { "keep.lifted" },
        team = agent.team_name().unwrap_or("-"),
        name = agent.profile.name,
        id = agent.id
    );
    Ok(())
}

/// The marks that belong to none of `agents`, to no agent of another host, and to none that could be resumed.
pub fn stale(agents: &[Agent]) -> Vec<PathBuf> {
    let mut current: Vec<PathBuf> = agents.iter().flat_map(paths).collect();
    for (id, tracked) in
        namespaces::others().filter_map(|host| namespaces::index_of(&host)).flat_map(|index| index.agents)
    {
        current.extend(kept::paths(&id, tracked.run.process.as_ref()));
    }
    let has_record = |mark: &PathBuf| {
        mark.file_name().is_some_and(|id| RECORDS.at(&AgentId::new(id.to_string_lossy())).exists())
    };
    store::list(&kept::KEPT.folder()).filter(|mark| !current.contains(mark) && !has_record(mark)).collect()
}
