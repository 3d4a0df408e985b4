//! Sending a message, and following, retrying or dropping it.

use anyhow::{Result, ensure};

use super::context::Context;
use crate::engine::queue::{self, receipts};
use crate::model::action::{Send, Target};
use crate::model::message::{End, MessageEntry};
use crate::model::outcome::Sent;
use crate::model::question::Receipt;
use crate::model::record::AgentRecord;
use crate::model::recovery::EndedEntry;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::{ended, target};
use crate::sys::clock;

pub fn send(cx: &Context, send: &Send) -> Result<Sent> {
    // The secretary's queue needs no look at tmux, so it can be written to from a sandbox.
    let snapshot = send.to.as_ref().map(|_| cx.snapshot(Query::default()));
    let named = snapshot.as_ref().zip(send.to.as_ref());
    let lost = named.and_then(|(snapshot, target)| lost_receiver(snapshot, target));
    let to = match named.filter(|_| lost.is_none()) {
        Some((snapshot, target)) => receiver(snapshot, target)?,
        None => None,
    };
    if cx.dry_run {
        queue::check(&send.text)?;
        return Ok(Sent { id: None });
    }
    let id =
        lost.map_or_else(|| queue::send(to, &send.text), |record| queue::send_to_lost(&record, &send.text))?;
    cx.start_watcher();
    Ok(Sent { id: Some(id) })
}

/// The one lost agent that a target means, unless it also means one that runs.
fn lost_receiver(snapshot: &Snapshot, target: &Target) -> Option<AgentRecord> {
    let Target::Word(word) = target else { return None };
    let listed = target::resolve_one(snapshot, word).ok().map(|agent| &agent.id);
    let is_meant = |lost: &&EndedEntry| {
        [&lost.id, &lost.name, &lost.full_name].contains(&word) || listed == Some(&lost.id)
    };
    let has_name = |agent: &Agent| agent.is_running() && (agent.name == *word || agent.full_name() == *word);
    match snapshot.lost().into_iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [lost] if word != queue::SECRETARY && !snapshot.agents.iter().any(has_name) => {
            ended::load(snapshot, &lost.id).ok()?
        }
        _ => None,
    }
}

/// `None` for whoever is the secretary.
fn receiver<'a>(snapshot: &'a Snapshot, target: &Target) -> Result<Option<&'a Agent>> {
    let agent = match target {
        Target::Word(word) => queue::receiver(snapshot, word)?,
        _ => Some(target::find_one(snapshot, target)?),
    };
    if let Some(agent) = agent {
        let is_running = agent.state != State::Exited;
        ensure!(is_running || !matches!(target, Target::Run(_)), "{} has exited", target.label());
        ensure!(is_running, "{} is not running", agent.label());
    }
    Ok(agent)
}

pub fn list(cx: &Context) -> Vec<MessageEntry> {
    queue::list(&cx.look())
}

pub fn receipt(question: &Receipt) -> Option<End> {
    clock::poll(question.timeout, || receipts::end(&question.id))
}

pub fn retry(cx: &Context, id: &str) -> Result<()> {
    change(cx, id, queue::retry)
}

pub fn drop_message(cx: &Context, id: &str) -> Result<()> {
    change(cx, id, queue::drop_message)
}

fn change(cx: &Context, id: &str, change: fn(&str) -> Result<()>) -> Result<()> {
    if cx.dry_run {
        return queue::check_queued(id);
    }
    change(id)?;
    // Looking starts a watcher if a message can now be delivered.
    cx.look();
    Ok(())
}
