//! Messages for agents: accepted onto disk, then delivered once, and never into a dialog, a draft or a shell.

mod delivery;
mod drain;
mod follow;
mod frame;
mod listing;
mod message;
mod obstacles;
mod pass;
mod progress;
mod readiness;
pub mod receipts;
mod requests;
mod send;
mod spool;

use std::time::Duration;

use anyhow::{Context, Result, bail};

pub use drain::{Drainer, LOCKED_OUT, is_locked_out};
pub use frame::without_frame;
pub use listing::list;
pub use message::Message;
pub use spool::{SECRETARY, Spool};

use crate::model::record::AgentRecord;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::observe::target;
use crate::sys::store::log::log;
use crate::sys::store::{self, Lock};
use crate::sys::text;
use progress::Progress;
use receipts::End;

/// Accepts a message for `to`, or with `None` for the secretary, and returns its id.
pub fn send(to: Option<&Agent>, text: &str) -> Result<String> {
    let (spool, receiver) = match to {
        None => (Spool::secretary(), None),
        Some(agent) => {
            let process = agent.process.clone().filter(|_| agent.state != State::Exited);
            let process = process.with_context(|| format!("{} is not running", agent.label()))?;
            (Spool::of(&agent.id), Some((agent.full_name(), process)))
        }
    };
    let message = Message::new(text, receiver)?;
    spool.accept(&message)?;
    Ok(message.id)
}

/// Accepts a message for an agent that is lost, to be delivered once it is resumed.
pub fn send_to_lost(record: &AgentRecord, text: &str) -> Result<String> {
    let process = record.runs.iter().rev().find_map(|run| run.process.clone()).context("it never ran")?;
    let message = Message::new(text, Some((record.full_name(), process)))?;
    Spool::of(&record.id).accept(&message).map(|()| message.id)
}

/// Accepts a message of our own, unless one for the same `occasion` has been accepted before. Returns its id.
pub fn send_once(agent: &Agent, occasion: &str, text: &str) -> Result<String> {
    let (spool, id) =
        (Spool::of(&agent.id), format!("m{}", text::digest(format!("{} {occasion}", agent.id))));
    if receipts::end(&id).is_none() && spool.find(&id).is_none() {
        let receiver = agent.process.clone().map(|process| (agent.full_name(), process));
        spool.accept(&Message { id: id.clone(), ..Message::new(text, receiver)? })?;
    }
    Ok(id)
}

/// Takes back a message for this agent, unless it has been sent.
pub fn withdraw(agent_id: &str, id: &str) -> Result<()> {
    let spool = Spool::of(agent_id);
    let withdraw = || {
        let queued = spool.scan(&[]).sound.into_iter().find(|entry| entry.id == id);
        queued.map_or(Ok(()), |entry| spool.end(&entry, End::Withdrawn))
    };
    Lock::open(drain::LOCK)?.hold(Duration::ZERO, withdraw)?.context("the queue is locked")?
}

/// Accepts a message for the agent that was just started as this pane's own process, or will be by it.
pub fn send_to_pane(name: &str, pane: &crate::sys::tmux::Pane, text: &str) -> Result<String> {
    let process = pane.at.process().context("its pane has closed")?.id();
    let (spool, message) = (Spool::of(&process.key()), Message::new(text, Some((name.into(), process)))?);
    let message = Message { is_first_prompt: true, ..message };
    spool.accept(&message).map(|()| message.id)
}

/// Fails for a text that `send` would refuse.
pub fn check(text: &str) -> Result<()> {
    Message::new(text, None).map(drop)
}

/// The agent that `--to` means; `None` for whoever is the secretary, which need not be running.
pub fn receiver<'a>(snapshot: &'a Snapshot, word: &str) -> Result<Option<&'a Agent>> {
    match target::resolve_one(snapshot, word) {
        Ok(agent) if word != spool::SECRETARY || !agent.secretary => Ok(Some(agent)),
        Err(error) if word != spool::SECRETARY => Err(error),
        _ => Ok(None),
    }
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

/// Fails for a message that `retry` and `drop_message` would not find. It takes no lock.
pub fn check_queued(id: &str) -> Result<()> {
    find(id).map(drop)
}

pub fn drop_message(id: &str) -> Result<()> {
    store::locked(drain::LOCK, || find(id).and_then(|(spool, entry)| spool.end(&entry, End::Dropped)))
}

/// Lifts a message's back-off. One that was set aside goes to its receiver, or if that is gone to the secretary.
pub fn retry(id: &str) -> Result<()> {
    store::locked(drain::LOCK, || {
        let (spool, entry) = find(id)?;
        log!(INFO, "message.retried", id = id);
        if spool.set_aside_files().iter().any(|aside| aside.id == id) {
            let message = Message::read(&entry.path)
                .with_context(|| format!("{} is still damaged", entry.path.display()))?;
            let message = Message { id: entry.id.clone(), ..message };
            // An agent that has been resumed has a new process, and a run that has not ended.
            let record = spool
                .name
                .strip_prefix("agent-")
                .and_then(|id| store::load_own::<AgentRecord>(&AgentRecord::path(id)));
            let is_back = record.is_some_and(|record| record.current_run().is_some());
            match is_back || message.receiver.as_ref().is_some_and(|process| !process.is_gone()) {
                true => spool.accept(&message)?,
                false => Spool::secretary().accept(&Message { to: None, receiver: None, ..message })?,
            }
            receipts::reopen(id)?;
            return store::remove(&entry.path);
        }
        Progress { backoff: None, ..Progress::load(&spool) }.save(&spool)
    })
}
