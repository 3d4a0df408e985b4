//! Messages for agents: accepted onto disk, then delivered once, and never into a dialog, a draft or a shell.

mod delivery;
mod drain;
mod follow;
mod frame;
mod idle_spell;
mod input_box;
mod listing;
mod message;

mod pass;
mod progress;

pub mod receipts;
mod requests;
mod send;
mod spool;
mod unframed;
mod withdrawal;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

pub use drain::{Drainer, LOCKED_OUT};
pub use frame::without_frame;
pub use listing::list;
pub use message::Message;
pub use progress::PROGRESS;
pub use spool::{SECRETARY, Spool, TALLIES};
pub use withdrawal::Withdrawal;

use crate::engine::channel;
use crate::model::id::AgentId;
use crate::model::record::AgentRecord;
use crate::observe::agent::Agent;
use crate::observe::limit;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{self, ProcessId};
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;
use crate::sys::store::{self, Lock};
use crate::sys::tmux::Pane;
use crate::sys::{clock, text};
use progress::QueueProgress;
use receipts::{Manner, MessageEnd};

/// Whom a message is for.
#[derive(Clone, Copy)]
pub enum Receiver<'a> {
    /// Whoever is the secretary when it can be delivered.
    Secretary,
    /// Or asleep.
    Running(&'a Agent),
    /// It is delivered once that agent is resumed.
    Lost(&'a AgentRecord),
    /// The agent that has just been started as this pane's own process, or will be by it, and its name.
    Starting(&'a Pane, &'a str),
}

impl Receiver<'_> {
    pub fn label(self) -> String {
        match self {
            Self::Secretary => "the secretary".into(),
            Self::Running(agent) => agent.label(),
            Self::Lost(record) => record.full_name(),
            Self::Starting(_, name) => name.into(),
        }
    }

    /// Its queue, and unless it is the secretary its name and its process.
    fn address(self) -> Result<(Spool, Option<(String, ProcessId)>)> {
        let (id, name, process) = match self {
            Self::Secretary => return Ok((Spool::secretary(), None)),
            Self::Running(agent) => {
                let process = agent.process.clone().filter(|_| agent.is_running() || agent.is_asleep());
                (
                    agent.id.clone(),
                    agent.full_name(),
                    process.with_context(|| format!("{} is not running", agent.label()))?,
                )
            }
            Self::Lost(record) => {
                let process =
                    record.runs.iter().rev().find_map(|run| run.process.clone()).context("it never ran")?;
                (record.id.clone(), record.full_name(), process)
            }
            Self::Starting(pane, name) => {
                let process = pane.at.process().context("its pane has closed")?.id();
                (AgentId::first_for_process(&process), name.into(), process)
            }
        };
        Ok((Spool::of(&id), Some((name, process))))
    }
}

/// Accepts a message, and returns its id.
pub fn send(to: Receiver, text: &str, manner: Manner) -> Result<String> {
    let (spool, receiver) = to.address()?;
    let message =
        Message { is_first_prompt: matches!(to, Receiver::Starting(..)), ..Message::new(text, receiver)? };
    if manner != Manner::Framed {
        receipts::set_manner(&message.id, manner, text)?;
    }
    spool.accept(&message).map(|()| message.id)
}

/// Accepts a message that is to enter the running turn, ahead of those that wait for its end.
pub fn send_now(agent: &Agent, text: &str, manner: Manner) -> Result<String> {
    let (spool, receiver) = Receiver::Running(agent).address()?;
    let message = Message::new(text, receiver)?;
    receipts::set_manner(&message.id, if manner == Manner::Framed { Manner::Alone } else { manner }, text)?;
    receipts::set_urgent(&message.id)?;
    spool.accept(&message).map(|()| message.id)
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

/// Accepts a prompt whose reply this process waits for. It is withdrawn should the process end first.
pub fn ask(agent: &Agent, text: &str, manner: Manner) -> Result<String> {
    let (spool, receiver) = Receiver::Running(agent).address()?;
    let message = Message::new(text, receiver)?;
    receipts::set_manner(&message.id, manner, text)?;
    process::own_lineage().take(1).try_for_each(|me| receipts::set_asker(&message.id, &me.id()))?;
    spool.accept(&message).map(|()| message.id)
}

/// Takes back a message for this agent, as far as that can still be done.
pub fn withdraw(agent_id: &AgentId, id: &str, timeout: Duration) -> Result<Withdrawal> {
    let spool = Spool::of(agent_id);
    let withdraw = || match spool.find(id) {
        Some(entry) => spool.withdraw(&entry, QueueProgress::load(&spool).flight.as_ref()),
        None if receipts::end(id) == Some(MessageEnd::Confirmed) => Ok(Withdrawal::TooLate),
        None => Ok(Withdrawal::Whole),
    };
    Lock::open(drain::LOCK)?.hold(timeout, withdraw)?.context("the queue is locked")?
}

/// Takes back a message for this agent unless it is on its way, and then leaves it to arrive.
pub fn withdraw_if_queued(agent_id: &AgentId, id: &str) -> Result<()> {
    let spool = Spool::of(agent_id);
    let withdraw = || {
        let queued = spool.find(id).filter(|entry| !spool.in_flight().contains(entry));
        queued.map_or(Ok(()), |entry| spool.end(&entry, MessageEnd::Withdrawn))
    };
    Lock::open(drain::LOCK)?.hold(Duration::ZERO, withdraw)?.context("the queue is locked")?
}

/// Fails if `send` would find this receiver gone, or its queue full.
pub fn check_receiver(to: Receiver) -> Result<()> {
    to.address()?.0.check_room()
}

/// The receipts of the messages that are still there, which must not expire.
pub fn receipts_in_use() -> Vec<PathBuf> {
    let entries =
        |spool: &Spool| [spool.in_flight(), spool.scan(&[]).sound, spool.set_aside_files()].concat();
    Spool::all().iter().flat_map(entries).map(|entry| receipts::RECEIPTS.at(&entry.id).path).collect()
}

/// Has the messages of this one's receiver be tried, though a usage limit holds them.
pub fn lift_limit(id: &str, snapshot: &Snapshot) -> Result<()> {
    let receiver = find(id).ok().and_then(|(spool, _)| spool.receiver(snapshot));
    let Some((agent, held_by)) = receiver.and_then(|agent| Some((agent, agent.profile.limit?))) else {
        return Ok(());
    };
    log!(INFO, "limit.lifted", name = agent.profile.name, id = agent.id);
    limit::lifted_mark(&agent.id, held_by).mark()
}

/// Fails for a text that `send` would refuse.
pub fn check(text: &str) -> Result<()> {
    Message::new(text, None).map(drop)
}

/// The ids of the agents for which a message is queued or in flight.
pub fn awaiting_mail(snapshot: &Snapshot) -> Vec<AgentId> {
    let spools = Spool::all().into_iter().filter(|spool| !spool.is_empty());
    let receiver = |spool: Spool| {
        Some(spool.receiver(snapshot).or_else(|| snapshot.asleep(&spool.agent()?))?.id.clone())
    };
    spools.filter_map(receiver).collect()
}

/// How many messages are queued or in flight.
pub fn depth() -> usize {
    Spool::all().iter().map(Spool::depth).sum()
}

fn find(id: &str) -> Result<(Spool, spool::SpoolEntry)> {
    let found = Spool::all().into_iter().find_map(|spool| {
        let entry = [spool.in_flight(), spool.scan(&[]).sound, spool.set_aside_files(), spool.misnamed()]
            .concat()
            .into_iter()
            .find(|entry| entry.id == id);
        Some((spool, entry?))
    });
    match (found, receipts::end(id)) {
        (Some(found), _) => Ok(found),
        (None, Some(end)) => bail!("message {id} is already {}", end.name()),
        (None, None) => {
            bail!(refusal!("there is no message {id:?}").shell_hint("`supervise queue` lists them"))
        }
    }
}

/// Fails for a message that `drop_message` would not find. It takes no lock.
pub fn check_queued(id: &str) -> Result<()> {
    find(id).map(drop)
}

pub fn is_users_own(id: &str) -> bool {
    find(id).is_ok_and(|(_, entry)| entry.manner().is_unframed())
}

pub fn drop_message(id: &str) -> Result<()> {
    store::locked(drain::LOCK, || find(id).and_then(|(spool, entry)| spool.end(&entry, MessageEnd::Dropped)))
}

/// Lifts a message's back-off, or queues again one that was set aside. Returns the name of its receiver.
/// Only `to` gives it another receiver.
pub fn retry(id: &str, to: Option<Receiver>, snapshot: &Snapshot, dry_run: bool) -> Result<String> {
    let retry = || {
        let (spool, entry) = find(id)?;
        let message = Message::read(&entry.path)
            .with_context(|| format!("{} is still damaged", entry.path.display()))?;
        let is_aside = spool.set_aside_files().contains(&entry) || spool.misnamed().contains(&entry);
        ensure!(
            to.is_none() || !spool.in_flight().contains(&entry),
            "message {id} is on its way, and cannot be redirected"
        );
        let is_there = spool.receiver(snapshot).is_some()
            || spool.awaits_resume(snapshot)
            || message.receiver.as_ref().is_some_and(|process| !process.is_gone());
        ensure!(
            to.is_some() || is_there || spool.name == SECRETARY,
            refusal!("{} is not running", text::line(message.to.as_deref().unwrap_or("its receiver"), 200))
                .shell_hint(format!(
                    "resume it, or give the message to another with `supervise queue retry {id} --to NAME`"
                ))
        );
        let current = || spool.receiver(snapshot).map(Agent::label).or(message.to.clone());
        let label = to.map(Receiver::label).or_else(current).unwrap_or_else(|| Receiver::Secretary.label());
        if dry_run {
            return Ok(label);
        }
        log!(INFO, "message.retried", id = id, to = label, queue = spool.name);
        let mut message = Message { id: entry.id.clone(), ..message };
        let mut destination = None;
        if let Some((other, receiver)) =
            to.map(Receiver::address).transpose()?.filter(|(other, _)| other.name != spool.name)
        {
            (message.to, message.receiver) = receiver.unzip();
            // Words that were meant for one agent are not typed to another unasked.
            if matches!(to, Some(Receiver::Secretary)) {
                receipts::set_manner(id, Manner::Framed, &message.message)?;
            }
            destination = Some(other);
        }
        if is_aside || destination.is_some() {
            destination.as_ref().unwrap_or(&spool).accept(&message)?;
            receipts::reopen(id)?;
            spool.discard(&entry)?;
        }
        QueueProgress { backoff: None, ..QueueProgress::load(&spool) }.save(&spool).map(|()| label)
    };
    if dry_run { retry() } else { store::locked(drain::LOCK, retry) }
}

/// What has become of a message from `send_now`, as far as can be known at once.
#[derive(PartialEq)]
pub enum Entering {
    OnItsWay,
    /// Another message is on its way, and goes first.
    Behind,
    Refused,
}

/// A mod learns only by trying that its client drops its prompts.
pub fn see_entering(agent: &Agent, id: &str) -> Entering {
    const HANDED_OVER_WITHIN: Duration = Duration::from_secs(2);
    const DROPPED_WITHIN: Duration = Duration::from_millis(250);
    let spool = Spool::of(&agent.id);
    let is_dropped = || agent.by_mod.is_some() && channel::why_no_protocol(agent).is_some();
    let is_first = clock::poll(HANDED_OVER_WITHIN, || match &spool.in_flight()[..] {
        [] => (receipts::end(id).is_some() || is_dropped()).then_some(true),
        flying => Some(flying.iter().any(|entry| entry.id == id)),
    });
    let outcome = || {
        receipts::end(id).map(|_| Entering::OnItsWay).or_else(|| is_dropped().then_some(Entering::Refused))
    };
    match is_first {
        Some(false) => Entering::Behind,
        _ => clock::poll(DROPPED_WITHIN, outcome).unwrap_or(Entering::OnItsWay),
    }
}
