//! What is reported of each agent that a resume was tried for.

use crate::model::id::AgentId;
use crate::model::profile::Profile;
use crate::model::record::AgentRecord;
use crate::model::recovery::{ResumeEntry, ResumeOutcome};
use crate::observe::snapshot::Snapshot;
use crate::sys::refusal::Refusal;

/// `news` follows the agent's name.
pub fn entry(record: &AgentRecord, outcome: ResumeOutcome, news: &str) -> ResumeEntry {
    ResumeEntry {
        id: record.id.clone(),
        name: record.profile.name.clone(),
        outcome,
        message: format!("{} ({}) {news}", record.full_name(), record.id),
        hint: None,
        cause: None,
        pane: None,
        socket: None,
        notes: Vec::new(),
    }
}

pub fn failure(record: &AgentRecord, error: &anyhow::Error) -> ResumeEntry {
    refused(record, ResumeOutcome::Failed, "cannot be resumed", Refusal::of(error))
}

/// Stands in for a record that cannot be read, with the name that the index has.
pub fn placeholder(snapshot: &Snapshot, id: &AgentId) -> AgentRecord {
    let name = snapshot.basis.index.lost.get(id).map_or(id.to_string(), |lost| lost.entry.name.clone());
    AgentRecord { id: id.clone(), profile: Profile { name, ..Profile::default() }, ..AgentRecord::default() }
}

pub fn refused(record: &AgentRecord, outcome: ResumeOutcome, news: &str, why: Refusal) -> ResumeEntry {
    ResumeEntry {
        hint: why.shell_hint.or(why.hint),
        cause: Some(why.what.clone()),
        ..entry(record, outcome, &format!("{news}: {}", why.what))
    }
}
