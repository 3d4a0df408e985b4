//! Names that a person gives.

use anyhow::{Result, ensure};

use crate::model::id::AgentId;
use crate::observe::agent::Agent;
use crate::observe::names::{NAMES, PersonsName};
use crate::observe::snapshot::Snapshot;
use crate::observe::target;
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;
use crate::sys::text;

/// Fails unless `name` would be a target for this agent alone, or with `None` for a new one.
pub fn check(snapshot: &Snapshot, name: &str, id: Option<&AgentId>) -> Result<()> {
    let is_plain = !name.is_empty()
        && text::line(name, 64) == name
        && !name.starts_with(['%', '-'])
        && !name.contains('@');
    ensure!(
        is_plain,
        "{:?} cannot be a name: it is one line of up to 64 characters, with no @, and no % or - in front",
        text::line(name, 100)
    );
    ensure!(
        !snapshot.servers.panes().any(|pane| pane.addresses().any(|address| address == name)),
        "{name:?} is the address of a pane"
    );
    ensure!(
        !is_taken(snapshot, name, id),
        refusal!("the name {name:?} is taken").shell_hint("`supervise status` shows by whom")
    );
    Ok(())
}

pub fn is_taken(snapshot: &Snapshot, name: &str, id: Option<&AgentId>) -> bool {
    // A pane that has just been opened has its name before it has its agent.
    let is_starting = id.is_none()
        && snapshot.servers.panes().any(|pane| pane.given_name == name && pane.process.is_some());
    is_starting || target::is_taken(snapshot, name, id)
}

/// With `None`, the agent goes by its window or its folder again.
pub fn set(agent: &Agent, name: Option<&str>) -> Result<()> {
    let file = NAMES.at(&agent.id);
    match name {
        Some(name) => {
            let renamed = PersonsName { name: name.into(), replaces: agent.profile.given_name.clone() };
            file.save(&renamed)?;
        }
        None => file.remove()?,
    }
    log!(INFO, "agent.renamed", name = agent.profile.name, id = agent.id, to = name.unwrap_or("-"));
    Ok(())
}
