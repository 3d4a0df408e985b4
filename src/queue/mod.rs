//! Messages for agents: accepted onto disk, then delivered once, and never into a dialog, a draft or a shell.

mod delivery;
mod drain;
mod frame;
mod message;
mod progress;
mod reach;
pub mod receipts;
mod requests;
mod spool;

use anyhow::{Context, Result, bail};
use serde::Serialize;

pub use drain::Drainer;
pub use message::{LIMIT, Message};
pub use spool::Spool;

use crate::agents::{Agent, State, View, target};
use crate::store::{self, log::log};
use progress::Progress;
use receipts::End;

/// Accepts a message for `to`, or with `None` for the secretary, and returns its id.
pub fn send(to: Option<&Agent>, text: &str) -> Result<String> {
    let (spool, receiver) = match to.filter(|agent| !agent.secretary) {
        None => (Spool::secretary(), None),
        Some(agent) => {
            let process = agent.process.clone().filter(|_| agent.state != State::Exited);
            let process = process.with_context(|| format!("{} is not running", agent.label()))?;
            (Spool::of(&process), Some((agent.full_name(), process)))
        }
    };
    let message = Message::new(text, receiver)?;
    spool.accept(&message)?;
    Ok(message.id)
}

/// Accepts a message for the agent that was just started as this pane's own process, or will be by it.
pub fn send_to_pane(name: &str, pane: &crate::tmux::Pane, text: &str) -> Result<String> {
    let process = pane.at.process().context("its pane has closed")?.id();
    let (spool, message) = (Spool::of(&process), Message::new(text, Some((name.into(), process)))?);
    let message = Message { is_first_prompt: true, ..message };
    spool.accept(&message).map(|()| message.id)
}

/// Fails for a text that `send` would refuse.
pub fn check(text: &str) -> Result<()> {
    Message::new(text, None).map(drop)
}

/// The agent that `--to` means; `None` for the secretary, which need not be running.
pub fn receiver<'a>(view: &'a View, word: &str) -> Result<Option<&'a Agent>> {
    target::resolve_one(view, word)
        .map(Some)
        .or_else(|error| if word == spool::SECRETARY { Ok(None) } else { Err(error) })
}

/// A message that has not been delivered, as `supervise queue` shows it.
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

pub fn list(view: &View) -> Vec<Listed> {
    let mut all = Vec::new();
    for spool in Spool::all() {
        let (progress, agent) = (Progress::load(&spool), spool.receiver(view));
        let in_flight = spool.in_flight();
        let obstacle = match reach::way_in(agent, view, false) {
            _ if !in_flight.is_empty() => "the message before it",
            Err(obstacle) => obstacle,
            Ok(_) if progress.is_backing_off() => "its next attempt",
            Ok(_) => "its turn",
        };
        let scan = spool.scan(&[]);
        let unsound =
            scan.unsound.iter().filter_map(|(path, _)| spool::Entry::from_file(path, None).ok()).collect();
        let groups = [
            (
                in_flight,
                "in_flight",
                progress.flight.as_ref().map_or("a receipt", |flight| &flight.waits_for),
            ),
            (scan.sound, "queued", obstacle),
            (unsound, "damaged", "the watcher to set it aside"),
            (spool.set_aside_files(), "set_aside", "`supervise queue retry` or `drop`"),
        ];
        for (entries, state, waits_for) in groups {
            for entry in entries {
                let message = Message::read(&entry.path).ok();
                all.push(Listed {
                    attempts: progress.attempts.get(&entry.id).copied().unwrap_or(0),
                    to: message
                        .as_ref()
                        .and_then(|message| message.to.clone())
                        .unwrap_or(spool::SECRETARY.into()),
                    text: crate::text::line(
                        message.as_ref().map_or("(unreadable)", |message| &message.message),
                        200,
                    ),
                    id: entry.id,
                    state,
                    queued_at: entry.at,
                    waits_for: waits_for.into(),
                });
            }
        }
    }
    all
}

/// How many messages are queued or in flight.
pub fn depth() -> usize {
    Spool::all().iter().map(Spool::depth).sum()
}

fn find(id: &str) -> Result<(Spool, spool::Entry)> {
    let found = Spool::all().into_iter().find_map(|spool| {
        let entry = [spool.in_flight(), spool.scan(&[]).sound, spool.set_aside_files()]
            .concat()
            .into_iter()
            .find(|entry| entry.id == id);
        Some((spool, entry?))
    });
    match (found, receipts::end(id)) {
        (Some(found), _) => Ok(found),
        (None, Some(end)) => bail!("message {id} is already {}", end.name()),
        (None, None) => bail!("there is no message {id:?}\nhint: `supervise queue` lists them"),
    }
}

pub fn drop_message(id: &str, dry_run: bool) -> Result<()> {
    store::locked(drain::LOCK, || {
        find(id).and_then(|(spool, entry)| if dry_run { Ok(()) } else { spool.end(&entry, End::Dropped) })
    })
}

/// Lifts a message's back-off. One that was set aside goes to the secretary, since its own receiver is gone.
pub fn retry(id: &str, dry_run: bool) -> Result<()> {
    store::locked(drain::LOCK, || {
        let (spool, entry) = find(id)?;
        if dry_run {
            return Ok(());
        }
        log!(INFO, "message.retried", id = id);
        if spool.set_aside_files().iter().any(|aside| aside.id == id) {
            let message = Message::read(&entry.path)
                .with_context(|| format!("{} is still damaged", entry.path.display()))?;
            Spool::secretary().accept(&Message {
                id: entry.id.clone(),
                to: None,
                receiver: None,
                ..message
            })?;
            receipts::reopen(id)?;
            return store::remove(&entry.path);
        }
        Progress { not_before: None, ..Progress::load(&spool) }.save(&spool)
    })
}
