//! An agent's open dialog, by the id under which it is answered.

use jiff::Timestamp;

use super::memory::Memory;
use super::record::Record;
use super::{Agent, State, View};
use crate::clients::{self, Activity, Instance};
use crate::text;

impl Agent {
    /// The id of the request that it waits on. A dialog that no hook told of has one too.
    pub fn request_id(&self) -> Option<String> {
        let unnamed = || format!("r{}", text::digest(format!("{} {}", self.id, self.since)));
        (self.state == State::Waiting).then(|| self.asks.first().map_or_else(unnamed, |ask| ask.id.clone()))
    }
}

impl View {
    /// The agent that waits on this request now.
    pub fn asking(&self, id: &str) -> Option<&Agent> {
        let asks = |agent: &&Agent| {
            agent.asks.iter().any(|ask| ask.id == id) || agent.request_id().as_deref() == Some(id)
        };
        self.agents.iter().find(asks)
    }
}

/// Since when the dialog for this request has been open, if it is. It asks tmux nothing, so a hook may poll it.
pub fn open_since(record: &Record, id: &str) -> Option<Timestamp> {
    record.said.asks.iter().find(|ask| ask.id == id)?;
    let client = clients::named(&record.client)?;
    let instance = Instance { process: &record.process, home: &record.home, cwd: &record.cwd, title: "" };
    if let Some(status) = client.report(&instance).status {
        return matches!(&status.activity, Activity::Waiting(reason) if !client.is_own_menu(reason))
            .then_some(status.at);
    }
    // With no status file, it takes the screen, which the watcher reads.
    let recalled =
        Memory::load().agents.into_values().find(|agent| agent.process.as_ref() == Some(&record.process))?;
    (recalled.course.state == State::Waiting).then_some(recalled.course.since)
}
