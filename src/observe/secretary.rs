//! Which agent is the secretary.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::namespaces;
use super::sighting::Sighting;
use crate::model::id::AgentId;
use crate::sys::process::{self, ProcessId};
use crate::sys::store::{Format, Place, Plain, Writing};
use crate::sys::tmux::{Pane, PaneRef, Servers};

const DEFAULT_PLACE: &str = "secretary";

/// Enough to find the secretary again after it, or tmux, has restarted.
#[derive(Serialize, Deserialize)]
pub struct Appointment {
    /// Format 1 has no id.
    #[serde(default)]
    pub id: Option<AgentId>,
    pub name: String,
    pub process: ProcessId,
    pub at: Option<PaneRef>,
    pub session: Option<String>,
    pub client: String,
    pub cwd: PathBuf,
    pub by_person: bool,
}

pub const APPOINTMENT: Format<Appointment> =
    Format::json("secretary", Place::Shared("secretary.json"), Writing::Synced);

impl Appointment {
    /// A move under its client's daemon is the only change of process that leaves it the agent that was named.
    fn names(&self, agent: &Sighting) -> bool {
        agent.is_or_was(&self.process) || agent.hosting.is_some() && agent.id == self.id()
    }

    pub fn id(&self) -> AgentId {
        self.id.clone().unwrap_or_else(|| AgentId::first_for_process(&self.process))
    }

    /// A process in a container that has ended is never seen to be gone. That its watcher has ended too is enough
    /// to pass its messages on, which closes nothing and gives no authority.
    fn is_vacant(&self) -> bool {
        let host = self.process.namespace();
        self.process.is_gone() || host != process::namespace() && !namespaces::is_active(host)
    }
}

pub fn appointment() -> Option<Appointment> {
    APPOINTMENT.file().load()
}

/// Whether a person named this very agent. A new secretary inherits the queue, but may approve only once a
/// person has named it.
pub fn has_authority(agent: &Sighting) -> bool {
    appointment().is_some_and(|named| named.by_person && named.names(agent))
}

/// Whether there is a secretary, running or not.
pub fn is_appointed(servers: &Servers) -> bool {
    APPOINTMENT.file().exists() || servers.panes().any(is_default_place)
}

/// Marked once any agent has been the secretary.
pub const HAD_SECRETARY: Format<Plain> =
    Format::plain("had-secretary", Place::Shared("had-secretary"), Writing::Replaced);

pub fn has_ever_been(servers: Option<&Servers>) -> bool {
    HAD_SECRETARY.file().exists() || APPOINTMENT.file().exists() || servers.is_some_and(is_appointed)
}

fn is_default_place(pane: &Pane) -> bool {
    pane.window == DEFAULT_PLACE || pane.sessions.iter().any(|name| name == DEFAULT_PLACE)
}

fn the_one(agents: &[Sighting], test: impl Fn(&Sighting) -> bool) -> Option<AgentId> {
    let mut found = agents.iter().filter(|agent| agent.is_running() && test(agent));
    let first = found.next()?;
    found.next().is_none().then(|| first.id.clone())
}

fn successor(agents: &[Sighting], named: &Appointment, servers: &Servers) -> Option<AgentId> {
    let at = named.at.as_ref().filter(|_| named.is_vacant())?;
    let has_place = servers.panes().any(|pane| pane.at.same_place(at));
    the_one(agents, |agent| {
        let is_alike = |pane: &Pane| {
            let is_newer = agent
                .process
                .as_ref()
                .is_some_and(|process| !named.process.is_local() || process.start > named.process.start);
            named.session.as_ref().is_some_and(|name| pane.sessions.contains(name))
                && agent.cwd == named.cwd
                && agent.client.name() == named.client
                && is_newer
        };
        agent.teammate().is_none()
            && agent
                .pane
                .as_ref()
                .is_some_and(|pane| if has_place { pane.at.same_place(at) } else { is_alike(pane) })
    })
}

pub fn find(agents: &[Sighting], servers: &Servers) -> Option<AgentId> {
    // Teammates open beside their lead, so one counts only if the place is all its own.
    let is_crowded = servers.panes().filter(|pane| is_default_place(pane)).count() > 1;
    match appointment() {
        Some(named) => {
            let was_named = |agent: &Sighting| named.names(agent) || agent.id == named.id();
            the_one(agents, was_named).or_else(|| successor(agents, &named, servers))
        }
        None => the_one(agents, |agent| {
            agent.pane.as_ref().is_some_and(is_default_place) && !(is_crowded && agent.teammate().is_some())
        }),
    }
}
