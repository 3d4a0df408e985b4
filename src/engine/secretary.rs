//! Naming the secretary.

use anyhow::{Context, Result};

use crate::observe::agent::Agent;
use crate::observe::secretary::{APPOINTMENT, Appointment};
use crate::sys::store::log::log;

pub fn appoint(agent: &Agent, by_person: bool) -> Result<()> {
    let process = agent.process.clone().filter(|_| agent.is_running());
    let appointment = Appointment {
        id: Some(agent.id.clone()),
        name: agent.label(),
        process: process.with_context(|| format!("{} is not running", agent.label()))?,
        at: agent.at.clone(),
        session: agent.pane.as_ref().and_then(|pane| pane.sessions.first().cloned()),
        client: agent.client.name().into(),
        cwd: agent.cwd.clone(),
        by_person,
    };
    APPOINTMENT.file().save(&appointment)?;
    log!(INFO, "secretary.named", agent = agent.label(), id = agent.id, by_person = by_person);
    Ok(())
}

pub fn dismiss() -> Result<()> {
    APPOINTMENT.file().remove().inspect(|()| log!(INFO, "secretary.cleared"))
}
