//! What the agents have done, for someone who has been away.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::context::{Context, refuse};
use crate::engine::{history, usage};
use crate::model::history::HistoryEntry;
use crate::model::question::{History, Usage};
use crate::model::recovery::resume_command;
use crate::model::state::State;
use crate::model::usage::UsageReport;
use crate::observe::snapshot::Snapshot;
use crate::observe::{ended, target};
use crate::sys::clock;
use crate::sys::refusal::Code;

const USUAL_PERIOD: Duration = Duration::from_secs(24 * 3600);

pub fn run(cx: &Context, question: &History) -> Result<Vec<HistoryEntry>> {
    let snapshot = cx.look();
    let period = question.since.or(question.target.is_none().then_some(USUAL_PERIOD));
    let from = period.map_or(Timestamp::MIN, clock::ago);
    let records = match &question.target {
        Some(word) => target::records(&snapshot, word).map_err(refuse(Code::NotFound))?,
        None => ended::since(&snapshot, from),
    };
    let mut entries = history::of(&snapshot, &records, from);
    entries.iter_mut().for_each(|entry| entry.needs = needs(&snapshot, entry));
    Ok(entries)
}

/// What a person has to do about it now.
fn needs(snapshot: &Snapshot, entry: &HistoryEntry) -> Option<String> {
    let Some(running) = snapshot.running(&entry.id) else {
        return entry.lost.then(|| entry.obstacle.clone().unwrap_or_else(|| resume_command(&entry.id)));
    };
    let headline =
        || super::agent::headline(snapshot, running, &super::agent::entry(snapshot, running, None));
    match running.state {
        State::Waiting if !snapshot.only_relays(running) => Some(format!("an answer: {}", headline())),
        State::Error => Some(format!("a look: {}", headline())),
        _ => running.health.concerns.first().map(|concern| format!("a look: {}", concern.text)),
    }
}

pub fn usage(cx: &Context, question: &Usage) -> UsageReport {
    usage::report(&cx.look(), question.since.map_or(Timestamp::MIN, clock::ago))
}
