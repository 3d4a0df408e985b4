//! Opening and answering a request by its client's protocol. Both subscribe, so only a person may call for them.
//!
//! An id of ours stands for one request of the client's at most: once that is over, the id changes.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::keys;
use super::named::NamedCall;
use super::request::HeldRequest;
use crate::engine::channel::{self, Channel};
use crate::model::request::Response;
use crate::observe::agent::Agent;
use crate::observe::opened::OPENED;
use crate::observe::snapshot::Snapshot;
use crate::sys::refusal::{Refusal, refusal};
use crate::sys::suggest;

/// More than a turn has open at once.
const MOST_OVER: usize = 64;
/// A pane shows by then that its dialog has been answered, unless the next looks the same.
const REDRAWN_WITHIN: Duration = Duration::from_secs(1);

/// Whether `open` may yet learn what it asks.
pub fn is_unopened(agent: &Agent) -> bool {
    agent.request_id() != Some(agent.opened().id)
        && channel::keyless(agent).is_some_and(|connection| connection.is_asking())
}

/// The requests that its dialog could be, oldest first. `None` if its client cannot be asked.
fn pending(agent: &Agent, known: Option<&NamedCall>) -> Option<Vec<NamedCall>> {
    let all = channel::keyless(agent)?.pending(known.map(|known| &known.request));
    Some(all.into_iter().filter_map(|request| NamedCall::pending(request.bounded(), agent)).collect())
}

/// Keeps what the client asks now, for all who list the request.
pub fn open(snapshot: &Snapshot, agent: &Agent) -> Result<()> {
    let known = NamedCall::of(snapshot, agent);
    let Some(pending) = pending(agent, known.as_ref()) else { return Ok(()) };
    let find = |id: &str| pending.iter().find(|named| named.request.id == id);
    let still_known = known.as_ref().and_then(|known| find(&known.request.id));
    known.iter().filter(|_| still_known.is_none()).try_for_each(|known| end(agent, known))?;
    let id = agent.request_id().unwrap_or_default();
    OPENED.at(&agent.id).edit(|opened| {
        // Of two that open it at once, both are shown what the first was told.
        if opened.id != id || opened.request.is_none() {
            opened.request = still_known.or(pending.first()).map(|named| named.request.clone());
            opened.id.clone_from(&id);
        }
    })
}

fn end(agent: &Agent, named: &NamedCall) -> Result<()> {
    OPENED.at(&agent.id).edit(|opened| {
        opened.request = None;
        opened.over.push(named.request.id.clone());
        opened.over.drain(..opened.over.len().saturating_sub(MOST_OVER));
    })
}

/// The request that an answer is for: one that has been listed or opened, or that its pane shows whole.
pub fn meant(snapshot: &Snapshot, agent: &Agent, dry_run: bool) -> Result<Option<NamedCall>> {
    if dry_run {
        let before = agent.request_id();
        open(snapshot, agent)?;
        ensure!(agent.request_id() == before, see_first(agent, NOT_AS_SHOWN));
    }
    if let Some(known) = NamedCall::of(snapshot, agent) {
        return Ok(Some(known));
    }
    let pending = pending(agent, None).unwrap_or_default();
    if agent.form().is_some_and(|form| form.is_whole) {
        // Of several that the dialog could be, only a key reaches the right one.
        return Ok(<[_; 1]>::try_from(pending).ok().map(|[only]| only));
    }
    ensure!(pending.is_empty(), see_first(agent, "that request has not been shown yet"));
    Ok(None)
}

const NOT_AS_SHOWN: &str = "its client does not ask for that request as it was shown";

fn see_first(agent: &Agent, why: &str) -> Refusal {
    let command = suggest::for_target("approve", &agent.full_name());
    refusal!("{why}; nothing was sent").shell_hint(format!("to see what it asks: {command}"))
}

/// Where this fails no key may follow, since the dialog may ask for more than was shown.
pub fn answer(
    snapshot: &Snapshot,
    agent: &Agent,
    id: &str,
    named: &NamedCall,
    response: &Response,
) -> Result<()> {
    let channel = Channel::open(agent)?;
    let (mut connection, process) = channel
        .protocol(agent, snapshot)?
        .zip(agent.process.as_ref())
        .context("its client does not answer; nothing was sent")?;
    ensure!(HeldRequest::claim_for_keys(id, process)?, "request {id} has already been given an answer");
    if !connection.answer(&named.request, response)? {
        end(agent, named)?;
        bail!(see_first(agent, NOT_AS_SHOWN));
    }
    drop(connection);
    // The client has given its receipt. This only keeps the old dialog from being listed under a new id.
    keys::closes_within(REDRAWN_WITHIN, agent, id);
    end(agent, named)
}
