//! Recognises an agent that has ended in a new process, whether we started that or a person did.

use std::cell::LazyCell;
use std::time::Duration;

use crate::model::id::AgentId;
use crate::model::record::{AgentRecord, RECORDS};
use crate::observe::found::FoundAgent;
use crate::observe::index::Index;
use crate::observe::resuming::{CLAIMS, LastOwner};
use crate::sys::process::{self, ProcessId, kind};

/// How far off the start of a process may be on the wall clock.
const START_ROUNDING: Duration = Duration::from_secs(2);

/// For each agent, the record of the one that it brings back, if any. `ids` are those that the index has given.
pub fn recognise(agents: &[FoundAgent], ids: &[Option<AgentId>], index: &Index) -> Vec<Option<AgentRecord>> {
    let claims = LazyCell::new(|| CLAIMS.entries().collect::<Vec<_>>());
    let is_running = |agent: &FoundAgent| agent.process.as_ref().is_some_and(ProcessId::is_alive);
    let mut running: Vec<Option<AgentId>> =
        agents.iter().zip(ids).map(|(agent, id)| id.clone().filter(|_| is_running(agent))).collect();
    let mut records = Vec::new();
    for (n, (agent, id)) in agents.iter().zip(ids).enumerate() {
        let by_claim = || {
            let pane = agent.at.as_ref()?;
            let (id, _) = claims.iter().find(|(_, claim)| claim.is_in(pane))?;
            record_before(agent, &AgentId::new(id))
        };
        let is_new = id.is_none() && agent.hosting.is_none();
        let record = is_new.then(by_claim).flatten().or_else(|| by_session(agent, id.as_ref(), index));
        let record =
            record.filter(|record| is_running(agent) && !running.iter().flatten().any(|id| *id == record.id));
        if let Some(record) = &record {
            running[n] = Some(record.id.clone());
        }
        records.push(record);
    }
    records
}

/// A record as it was before this process began. A commit that was cut short may have added its run already.
fn record_before(agent: &FoundAgent, id: &AgentId) -> Option<AgentRecord> {
    let mut record = RECORDS.at(id).load()?;
    record.runs.pop_if(|run| run.process == agent.process);
    Some(record)
}

/// The agent that last had this one's conversation, unless this one has a past of its own.
fn by_session(agent: &FoundAgent, id: Option<&AgentId>, index: &Index) -> Option<AgentRecord> {
    let session = agent.session_id()?;
    let before = id.and_then(|id| index.agents.get(id));
    if before.is_some_and(|before| before.has_past_besides(session)) {
        return None;
    }
    let owner = LastOwner::of(agent.client.name(), session).filter(|owner| Some(owner) != id)?;
    let record = record_before(agent, &owner)?;
    let (ended, process) = (record.runs.last()?.ended?, agent.process.as_ref()?);
    // Two processes can share a conversation, and the end of one does not make the other its successor.
    let ran_beside_it = before.is_some_and(|before| before.profile.has_worked)
        && process.start.wall() + START_ROUNDING < ended;
    let is_headless = agent.hooks().is_some_and(|hooks| hooks.is_headless)
        || agent.client.is_headless(kind::arguments(&process::argv(process.pid)));
    let is_same = record.profile.session.as_ref().is_some_and(|last| last.id == session);
    (is_same && !ran_beside_it && !is_headless).then_some(record)
}
