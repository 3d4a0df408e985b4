//! Sending a message, and following, retrying or dropping it.

use anyhow::{Result, ensure};

use super::context::Context;
use crate::engine::queue::{self, receipts};
use crate::model::action::{Send, Target};
use crate::model::message::{End, MessageEntry};
use crate::model::outcome::Sent;
use crate::model::question::Receipt;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::sys::clock;

pub fn send(cx: &Context, send: &Send) -> Result<Sent> {
    // The secretary's queue needs no look at tmux, so it can be written to from a sandbox.
    let snapshot = send.to.as_ref().map(|_| cx.snapshot(Query::default()));
    let to = match snapshot.as_ref().zip(send.to.as_ref()) {
        Some((snapshot, target)) => receiver(snapshot, target)?,
        None => None,
    };
    if cx.dry_run {
        queue::check(&send.text)?;
        return Ok(Sent { id: None });
    }
    let id = queue::send(to, &send.text)?;
    cx.start_watcher();
    Ok(Sent { id: Some(id) })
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
