//! Following, retrying or dropping a message.

use anyhow::{Result, ensure};

use super::context::Context;
use super::send::Addressee;
use crate::engine::queue::{self, receipts};
use crate::model::action::RetryMessage;
use crate::model::message::{MessageEnd, MessageEntry};
use crate::model::question::Receipt;
use crate::observe::snapshot::Query;
use crate::sys::clock;

pub fn list(cx: &Context) -> Vec<MessageEntry> {
    queue::list(&cx.look())
}

pub fn receipt(question: &Receipt) -> Option<MessageEnd> {
    clock::poll(question.timeout, || receipts::end(&question.id))
}

/// Returns the name of its receiver.
pub fn retry(cx: &Context, action: &RetryMessage) -> Result<String> {
    let snapshot = cx.snapshot(Query::default());
    let to = Addressee::all(&snapshot, action.to.as_slice())?;
    ensure!(to.len() <= 1, "a message has one receiver, and that is a team of {}", to.len());
    let may_redirect =
        to.is_empty() || !cx.asker(&snapshot).may_be_agent() || !queue::is_users_own(&action.id);
    ensure!(may_redirect, "that message holds the user's own words, which no agent may send elsewhere");
    let receiver = queue::retry(&action.id, to.first().map(Addressee::receiver), &snapshot, cx.dry_run)?;
    if !cx.dry_run && !cx.asker(&snapshot).may_be_agent() {
        queue::lift_limit(&action.id, &snapshot)?;
    }
    cx.start_watcher();
    Ok(receiver)
}

pub fn drop_message(cx: &Context, id: &str) -> Result<()> {
    if cx.dry_run {
        return queue::check_queued(id);
    }
    queue::drop_message(id)?;
    // Looking starts a watcher if a message can now be delivered.
    cx.look();
    Ok(())
}
