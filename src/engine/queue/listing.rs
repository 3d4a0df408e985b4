//! The messages that have not been delivered, and what each waits for.

use serde::Serialize;

use super::progress::Progress;
use super::spool::{Entry, SECRETARY};
use super::{Message, Spool, drain, readiness};
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::text;

/// A message as `supervise queue` shows it.
#[derive(Serialize)]
pub struct Listed {
    pub id: String,
    pub to: String,
    pub state: &'static str,
    pub queued_at: jiff::Timestamp,
    pub attempts: u32,
    pub waits_for: String,
    pub text: String,
}

/// What the oldest message of a queue waits for.
pub(super) fn obstacle(progress: &Progress, receiver: Option<&Agent>, snapshot: &Snapshot) -> String {
    if drain::is_locked_out() {
        return "a suspended `supervise drain` to be resumed or ended".into();
    }
    if let Some(flight) = &progress.flight {
        return flight.waits_for.clone();
    }
    match (readiness::way_in(receiver, snapshot, false), &progress.backoff) {
        (Err(obstacle), _) => obstacle.into(),
        (Ok(_), Some(backoff)) => backoff.waits_for.clone(),
        (Ok(_), None) => "its turn".into(),
    }
}

pub fn list(snapshot: &Snapshot) -> Vec<Listed> {
    Spool::all().iter().flat_map(|spool| list_one(spool, snapshot)).collect()
}

fn list_one(spool: &Spool, snapshot: &Snapshot) -> Vec<Listed> {
    let progress = Progress::load(spool);
    let obstacle = (!spool.is_empty()).then(|| obstacle(&progress, spool.receiver(snapshot), snapshot));
    let obstacle = obstacle.as_deref().unwrap_or("its turn");
    let describe = |entry: &Entry, state, waits_for: &str| {
        let message = Message::read(&entry.path).ok();
        Listed {
            id: entry.id.clone(),
            to: message.as_ref().and_then(|message| message.to.clone()).unwrap_or(SECRETARY.into()),
            state,
            queued_at: entry.at,
            attempts: progress.attempts.get(&entry.id).copied().unwrap_or(0),
            waits_for: waits_for.into(),
            text: text::line(message.as_ref().map_or("(unreadable)", |message| &message.message), 200),
        }
    };
    spool.consistently(|in_flight| {
        let scan = spool.scan(&[]);
        let damaged: Vec<Entry> =
            scan.unsound.iter().filter_map(|(path, _)| Entry::from_file(path, None).ok()).collect();
        let groups = [
            (in_flight, "in_flight", obstacle),
            (&scan.sound, "queued", if in_flight.is_empty() { obstacle } else { "the message before it" }),
            (&damaged, "damaged", "the watcher to set it aside"),
            (&spool.set_aside_files(), "set_aside", "`supervise queue retry` or `drop`"),
        ];
        let rows = groups.iter().flat_map(|(entries, state, waits_for)| {
            entries.iter().map(|entry| describe(entry, state, waits_for))
        });
        rows.collect()
    })
}
