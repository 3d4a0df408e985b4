//! The registry of agents, the index of those on this host, and the journal of what happens to them.
//!
//! Under the host's lock, they are written in this order:
//!
//! | Step | A crash after it leaves |
//! |---|---|
//! | records | records that the next snapshot brings to the same state |
//! | journal | events beyond the index's last, which the next snapshot does not write again |
//! | index | nothing to do: this is the commit |

mod changes;
mod ending;
pub mod journal;
mod records;

use std::time::Duration;

use anyhow::{Context, Result};

pub use records::note_stopped;

use super::relayed;
use crate::model::event::{Event, EventKind};
use crate::observe::hosts;
use crate::observe::index::{Index, Tracked, first_release};
use crate::observe::snapshot::Snapshot;
use crate::sys::process;
use crate::sys::store::log::{self, log};
use crate::sys::store::{self, Durability, Lock, Stored};

/// How long ended agents and their events are kept.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(PartialEq)]
pub enum Commit {
    Done,
    /// Another snapshot was stored first, and this one had nothing that the next will not see again.
    Skipped,
    /// Another snapshot was stored first, so the ids and events of this one may be wrong.
    Outdated,
}

fn locked<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let done = Lock::open(&format!("index-{}", process::space()))?.hold(LOCK_TIMEOUT, work)?;
    done.context("the index is locked by a process that is not answering")?
}

/// Records what the snapshot shows. If that fails, its events are left in it, so that alerts still go out.
/// `stopping` has the ids of the agents whose stops are under way.
pub fn commit(snapshot: &mut Snapshot, stopping: &[String]) -> Result<Commit> {
    let (changes, base) = (changes::find(snapshot, stopping), &snapshot.basis.index);
    // Once there is a registry, even an empty index saves the next snapshot from searching it.
    let is_stored = base.revision > 0 || changes.agents.is_empty() && !records::exist();
    if is_stored && changes.agents == base.agents {
        return Ok(Commit::Done);
    }
    let stored = locked(|| {
        match store::inspect::<Index>(&Index::path())? {
            Stored::Sound(current) if current.revision != base.revision => return Ok(None),
            Stored::Sound(_) => {}
            Stored::Missing => first_release::relayed().map_or(Ok(()), relayed::adopt)?,
            Stored::Damaged => store::set_aside(&Index::path())?,
        }
        write(base, &changes, snapshot.basis.time).map(Some)
    });
    match stored {
        Ok(Some(index)) => {
            snapshot.basis.index = index;
            Ok(Commit::Done)
        }
        Ok(None) if changes.events.is_empty() && changes.records.is_empty() => Ok(Commit::Skipped),
        Ok(None) => Ok(Commit::Outdated),
        Err(error) => {
            snapshot.unrecorded = changes.events;
            Err(error)
        }
    }
}

fn write(base: &Index, changes: &changes::Changes, time: jiff::Timestamp) -> Result<Index> {
    let mut events = changes.events.clone();
    for (id, end) in &changes.records {
        let recorded = records::update(id, &changes.agents[id], *end, time)?;
        // A stop has already put down the end that it knows of.
        for event in events.iter_mut().filter(|event| event.agent == *id) {
            if let (EventKind::Ended { end }, Some(recorded)) = (&mut event.kind, recorded) {
                *end = recorded;
            }
        }
    }
    let written = journal::after(base.last_event);
    let last = written.last().map_or(base.last_event, |line| line.number);
    events.retain(|event| {
        let latest_of_kind = written.iter().map(|line| &line.event).rfind(|old| {
            old.agent == event.agent
                && std::mem::discriminant(&old.kind) == std::mem::discriminant(&event.kind)
        });
        let is_written = latest_of_kind.is_some_and(|old| old.kind == event.kind);
        !is_written
    });
    journal::append(&events, last)?;
    events.iter().for_each(|event| log_event(event, &changes.agents[&event.agent]));
    let index = Index {
        revision: base.revision + 1,
        last_event: last + events.len() as u64,
        agents: changes.agents.clone(),
    };
    store::save_own(&Index::path(), &index, Durability::Rebuildable)?;
    Ok(index)
}

/// A reason may quote a command, and so a key. It stays out of the log.
fn log_event(event: &Event, tracked: &Tracked) {
    let (name, key, value) = match &event.kind {
        EventKind::Began { pid } => ("agent.seen", "pid", pid.map_or("-".into(), |pid| pid.to_string())),
        EventKind::Changed { state, .. } => ("agent.state", "state", state.name().to_owned()),
        EventKind::Ended { end } => ("agent.ended", "end", end.name().to_owned()),
    };
    let (team, pane) = (
        tracked.team.as_deref().unwrap_or("-"),
        tracked.at.as_ref().map_or("-".into(), |at| at.id.to_string()),
    );
    log::write(
        "INFO",
        name,
        &[("team", &team), ("name", &tracked.name), ("pane", &pane), ("id", &event.agent), (key, &value)],
    );
}

/// Removes what is too old. `announced` is the last event that alerts no longer need.
pub fn expire(announced: u64) -> Result<()> {
    let Some(index) = store::load_own::<Index>(&Index::path()) else { return Ok(()) };
    // Only a watcher of this release gets here, so none of the first still writes its files.
    if !first_release::has_other_hosts_agents() {
        first_release::paths().iter().try_for_each(|path| store::remove(path))?;
    }
    for host in hosts::others().filter(|host| !hosts::is_active(host)) {
        let folder = store::host_folder(&host);
        if store::age(&folder).is_some_and(|age| age > KEPT_FOR) {
            std::fs::remove_dir_all(&folder)
                .with_context(|| format!("cannot remove {}", folder.display()))?;
            log!(INFO, "host.expired", host = host);
        }
    }
    records::expire(&index, KEPT_FOR)?;
    locked(
        || if journal::after(announced).is_empty() { journal::rotate(announced, KEPT_FOR) } else { Ok(()) },
    )
}
