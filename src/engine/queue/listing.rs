//! The messages that have not been delivered, and what each waits for.

use super::progress::QueueProgress;
use super::spool::{SECRETARY, SpoolEntry};
use super::{Message, Spool};
use crate::engine::channel;
use crate::engine::told::Told;
use crate::model::message::{MessageEntry, MessageState};
use crate::observe::snapshot::Snapshot;
use crate::sys::text;

/// What the oldest message of a queue waits for.
pub(super) fn obstacle(progress: &QueueProgress, spool: &Spool, snapshot: &Snapshot) -> String {
    if let Some(agent) = spool.agent().and_then(|id| snapshot.asleep(&id)) {
        return if agent.reason.is_empty() {
            "its receiver to wake".into()
        } else {
            format!("its receiver, which {}", agent.reason)
        };
    }
    if spool.awaits_resume(snapshot) {
        return "its receiver, which is lost, to be resumed".into();
    }
    if Told::load().is_locked_out() {
        return "a suspended `supervise drain` to be resumed or ended".into();
    }
    if let Some(flight) = &progress.flight {
        return flight.waits_for.clone();
    }
    let manner = spool.scan(&[]).sound.first().map(SpoolEntry::manner).unwrap_or_default();
    let routes = manner.routes(false, 1);
    let receiver = spool.receiver(snapshot).ok_or(channel::NOT_RUNNING);
    match (receiver.and_then(|agent| channel::first_open(agent, snapshot, routes)), &progress.backoff) {
        (Err(obstacle), _) => obstacle.into(),
        (Ok(_), Some(backoff)) => backoff.waits_for.clone(),
        (Ok(_), None) => "its turn".into(),
    }
}

pub fn list(snapshot: &Snapshot) -> Vec<MessageEntry> {
    Spool::all().iter().flat_map(|spool| list_one(spool, snapshot)).collect()
}

fn list_one(spool: &Spool, snapshot: &Snapshot) -> Vec<MessageEntry> {
    let progress = QueueProgress::load(spool);
    let obstacle = (!spool.is_empty()).then(|| obstacle(&progress, spool, snapshot));
    let obstacle = obstacle.as_deref().unwrap_or("its turn");
    let describe = |entry: &SpoolEntry, state, waits_for: &str| {
        let (message, name) =
            (Message::read(&entry.path), entry.path.file_name().unwrap_or_default().display());
        let text = match &message {
            Ok(message) if state == MessageState::Damaged => format!("{name}: {}", message.message),
            Ok(message) => message.message.clone(),
            Err(error) => format!("{name}: {error:#}"),
        };
        MessageEntry {
            id: entry.id.clone(),
            to: message.ok().and_then(|message| message.to).unwrap_or(SECRETARY.into()),
            agent: spool.receiver(snapshot).map(|agent| agent.id.clone()),
            state,
            queued_at: entry.at,
            attempts: progress.attempts.get(&entry.id).copied().unwrap_or(0),
            waits_for: waits_for.into(),
            text: text::line(&text, 200),
        }
    };
    spool.consistently(|in_flight| {
        let scan = spool.scan(&[]);
        let damaged: Vec<SpoolEntry> =
            scan.unsound.iter().filter_map(|(path, _)| SpoolEntry::from_file(path, None).ok()).collect();
        let groups = [
            (in_flight, MessageState::InFlight, obstacle),
            (
                &scan.sound,
                MessageState::Queued,
                if in_flight.is_empty() { obstacle } else { "the message before it" },
            ),
            (&damaged, MessageState::Damaged, "the watcher to set it aside"),
            (&spool.misnamed(), MessageState::Damaged, "a name that ends in .json"),
            (&spool.set_aside_files(), MessageState::SetAside, "`supervise queue retry` or `drop`"),
        ];
        let rows = groups.iter().flat_map(|(entries, state, waits_for)| {
            entries.iter().map(|entry| describe(entry, *state, waits_for))
        });
        rows.collect()
    })
}
