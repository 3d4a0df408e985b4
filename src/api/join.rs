//! Adds one host's reply to those of the others.

use crate::model::history::HistoryEntry;
use crate::model::outcome::{CleanedUp, Sent};
use crate::model::report::SearchResults;
use crate::model::usage::UsageReport;

/// For a request that only one host answers.
pub fn single<T>(_: &mut T, _: T) {}

pub fn appended<T>(all: &mut Vec<T>, more: Vec<T>) {
    all.extend(more);
}

pub fn sent(all: &mut Sent, more: Sent) {
    all.messages.extend(more.messages);
    all.notes.extend(more.notes);
}

pub fn cleaned_up(all: &mut CleanedUp, more: CleanedUp) {
    all.orphans.extend(more.orphans);
    all.results.extend(more.results);
}

pub fn found(all: &mut SearchResults, more: SearchResults) {
    all.count = all.count.saturating_add(more.count);
    all.hits.extend(more.hits);
}

pub fn history(all: &mut Vec<HistoryEntry>, more: Vec<HistoryEntry>) {
    all.extend(more);
    all.sort_by_key(|agent| agent.steps.last().map(|step| step.at));
}

pub fn usage(all: &mut UsageReport, more: UsageReport) {
    all.agents.extend(more.agents);
    all.quotas.extend(more.quotas);
    all.sort();
}
