//! Bringing agents back. `plan` checks, `start` opens a pane, and `confirm` follows the client until it shows
//! the conversation.
//!
//! An agent is started once, whatever is killed when:
//!
//! | Step | A crash after it leaves |
//! |---|---|
//! | a claim with a new token is stored | a claim that the next resume replaces |
//! | a pane is opened, and is given the token | a pane that takes the claim, or finds it replaced and closes |
//! | the pane stores its process in the claim, and becomes the client | an agent that the next snapshot recognises |

mod confirm;
pub mod former_teammates;
mod placement;
mod plan;
pub mod start;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{registry, sync};
use crate::model::record::AgentRecord;
use crate::model::recovery::{ResumeEntry, ResumeOutcome};
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::{ended, kept};
use crate::sys::store;
use crate::sys::store::log::log;
use confirm::Attempt;
use plan::Checked;
pub use plan::Picked;

/// More clients than this, all starting at once, only slow each other and use up memory.
const AT_A_TIME: usize = 4;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What `run` would do. It changes nothing.
pub fn rehearse(snapshot: &Snapshot, id: &str, picked: Picked) -> ResumeEntry {
    match plan::check(snapshot, id, picked) {
        Checked::Ready(plan) => plan.rehearsed(),
        Checked::UnderWay(record) => entry(&record, ResumeOutcome::AlreadyRunning, "is already starting"),
        Checked::Settled(entry) => entry,
    }
}

/// Resumes these agents, a few at a time, and tells `report` of each as soon as it is settled.
pub fn run(ids: &[String], picked: Picked, report: &mut dyn FnMut(&ResumeEntry)) -> Vec<ResumeEntry> {
    let (mut attempts, mut entries) = (Vec::<Attempt>::new(), Vec::new());
    let mut waiting: VecDeque<&String> = ids.iter().collect();
    while !waiting.is_empty() || !attempts.is_empty() {
        let sockets: Vec<PathBuf> = attempts.iter().filter_map(Attempt::socket).collect();
        let snapshot = sync::refresh(Query { sockets: &sockets, ..Query::default() });
        let mut settled = Vec::new();
        attempts.retain_mut(|attempt| attempt.outcome(&snapshot).map(|entry| settled.push(entry)).is_none());
        while let Some(id) = waiting.pop_front_if(|_| attempts.len() < AT_A_TIME) {
            match begin(&snapshot, id, picked) {
                Ok(attempt) => attempts.push(attempt),
                Err(entry) => settled.push(*entry),
            }
        }
        for entry in settled {
            log!(INFO, "agent.resume", name = entry.name, id = entry.id, result = entry.message);
            report(&entry);
            entries.push(entry);
        }
        if !attempts.is_empty() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
    entries
}

fn begin(snapshot: &Snapshot, id: &str, picked: Picked) -> Result<Attempt, Box<ResumeEntry>> {
    match plan::check(snapshot, id, picked) {
        Checked::Settled(entry) => Err(entry.into()),
        Checked::UnderWay(record) => Ok(Attempt::of_another(*record)),
        Checked::Ready(plan) => match start::open(&plan, snapshot) {
            Ok(Some(pane)) => Ok(Attempt::new(*plan, pane)),
            Ok(None) => Ok(Attempt::of_another(plan.record)),
            Err(error) => Err(failure(&plan.record, &error).into()),
        },
    }
}

/// Drops the record of an agent that has ended. Its messages are then set aside, and its client's files stay.
pub fn forget(snapshot: &Snapshot, id: &str, dry_run: bool) -> ResumeEntry {
    let record = ended::load(snapshot, id).ok().flatten().unwrap_or_else(|| placeholder(snapshot, id));
    let forget = || -> Result<()> {
        ensure!(snapshot.running(id).is_none() && record.current_run().is_none(), "it has not ended");
        if !dry_run {
            registry::forget(id)?;
            store::remove(&kept::folder().join(id))?;
            log!(INFO, "agent.forgotten", name = record.name, id = id);
        }
        Ok(())
    };
    match (forget(), dry_run) {
        (Ok(()), true) => entry(&record, ResumeOutcome::WouldForget, "would be forgotten"),
        (Ok(()), false) => entry(&record, ResumeOutcome::Forgotten, "is forgotten"),
        (Err(error), _) => entry(&record, ResumeOutcome::Failed, &format!("cannot be forgotten: {error:#}")),
    }
}

/// Stands in for a record that cannot be read, with the name that the index has.
fn placeholder(snapshot: &Snapshot, id: &str) -> AgentRecord {
    let name = snapshot.basis.index.lost.get(id).map_or(id, |lost| &lost.entry.name);
    AgentRecord { name: name.into(), ..AgentRecord::new(id, "") }
}

/// `news` follows the agent's name.
fn entry(record: &AgentRecord, outcome: ResumeOutcome, news: &str) -> ResumeEntry {
    ResumeEntry {
        id: record.id.clone(),
        name: record.name.clone(),
        outcome,
        message: format!("{} ({}) {news}", record.full_name(), record.id),
        pane: None,
        socket: None,
        notes: Vec::new(),
    }
}

fn failure(record: &AgentRecord, error: &anyhow::Error) -> ResumeEntry {
    entry(record, ResumeOutcome::Failed, &format!("cannot be resumed: {error:#}"))
}
