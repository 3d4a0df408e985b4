//! Recognises an agent that has ended in a new process, whether we started that or a person did.

use std::cell::LazyCell;
use std::time::Duration;

use crate::model::record::AgentRecord;
use crate::model::record::RECORDS;
use crate::observe::agent::Agent;
use crate::observe::index::{Index, Tracked};
use crate::observe::resuming::CLAIMS;
use crate::observe::resuming::LastOwner;
use crate::sys::process::{self, ProcessId, kind};

/// How far off the start of a process may be on the wall clock.
const START_ROUNDING: Duration = Duration::from_secs(2);

/// Gives such agents their old ids. The process that one had before is no longer listed beside it.
pub fn recognise(agents: &mut Vec<Agent>, index: &Index) {
    let claims = LazyCell::new(|| CLAIMS.entries().collect::<Vec<_>>());
    let is_running = |agent: &Agent| agent.process.as_ref().is_some_and(ProcessId::is_alive);
    for n in 0..agents.len() {
        let agent = &agents[n];
        let by_claim = || {
            let pane = agent.at.as_ref().filter(|_| agent.id.is_empty() && agent.hosting.is_none())?;
            let (id, _) = claims.iter().find(|(_, claim)| claim.is_in(pane))?;
            RECORDS.at(id).load()
        };
        let record = by_claim().or_else(|| by_session(agent, index.agents.get(&agent.id)));
        let is_free =
            |record: &AgentRecord| !agents.iter().any(|other| other.id == record.id && is_running(other));
        if let Some(record) = record.filter(|record| is_running(agent) && is_free(record)) {
            agents[n].id = record.id.clone();
            agents[n].resumed_from = Some(record.into());
        }
    }
    let resumed: Vec<String> =
        agents.iter().filter(|agent| agent.resumed_from.is_some()).map(|agent| agent.id.clone()).collect();
    agents.retain(|agent| agent.resumed_from.is_some() || !resumed.contains(&agent.id));
}

/// The agent that last had this one's conversation, unless this one has a past of its own.
fn by_session(agent: &Agent, before: Option<&Tracked>) -> Option<AgentRecord> {
    let session = agent.session_id()?;
    if before.is_some_and(|before| before.has_past_besides(session)) {
        return None;
    }
    let owner = LastOwner::of(agent.client.name(), session).filter(|owner| *owner != agent.id)?;
    let record = RECORDS.at(&owner).load()?;
    let (ended, process) = (record.runs.last()?.ended?, agent.process.as_ref()?);
    // Two processes can share a conversation, and the end of one does not make the other its successor.
    let ran_beside_it =
        before.is_some_and(|before| before.has_worked) && process.start.wall() + START_ROUNDING < ended;
    let is_headless = agent.hooks().is_some_and(|hooks| hooks.is_headless)
        || agent.client.is_headless(kind::arguments(&process::argv(process.pid)));
    let is_same = record.session.as_ref().is_some_and(|last| last.id == session);
    (is_same && !ran_beside_it && !is_headless).then_some(record)
}
