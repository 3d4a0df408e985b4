//! Agents that the user has exempted from every automatic stop. One empty file each: it cannot be damaged.

use std::path::PathBuf;

use anyhow::Result;

use super::Agent;
use crate::store::log::log;
use crate::store::{self, Durability};

fn path(id: &str) -> PathBuf {
    store::private("kept").join(id)
}

/// An agent's id changes when it is found to be a teammate, so both of its names are used.
fn names(agent: &Agent) -> impl Iterator<Item = String> + use<> {
    [agent.id.clone()].into_iter().chain(agent.process.as_ref().map(|process| process.key()))
}

pub(super) fn mark(agents: &mut [Agent]) {
    let kept: Vec<PathBuf> = store::list(&path("")).collect();
    for agent in agents.iter_mut().filter(|_| !kept.is_empty()) {
        agent.kept = names(agent).any(|name| kept.contains(&path(&name)));
    }
}

pub fn set(agent: &Agent, kept: bool) -> Result<()> {
    for name in names(agent) {
        if kept {
            store::replace(&path(&name), b"", Durability::Synced)?
        } else {
            store::remove(&path(&name))?
        }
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
    let current: Vec<PathBuf> = agents.iter().flat_map(names).map(|name| path(&name)).collect();
    store::list(&path("")).filter(|mark| !current.contains(mark)).collect()
}
