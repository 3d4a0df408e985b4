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
mod evidence;
pub mod journal;
mod records;
pub mod vouchers;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::Timestamp;

pub use evidence::SecondLook;
pub use records::{can_rejoin, change, end_sleep, forget, note_stopped};

use crate::model::event::{Event, EventKind};
use crate::model::id::AgentId;
use crate::model::record::{AgentRecord, ENDED_KEPT_FOR, RECORDS};
use crate::observe::index::{INDEX, Index, Lost, PENDING_IDS, Tracked, format_1};
use crate::observe::namespaces;
use crate::observe::snapshot::Snapshot;
use crate::sys::store::log::{self, log};
use crate::sys::store::{self, Stored};
use changes::IndexChanges;
use records::locked;

pub enum Commit {
    /// With the events that were new.
    Done(Vec<Event>),
    /// Another snapshot was stored first, and this one had nothing that the next will not see again.
    Skipped,
    /// Another snapshot was stored first, so the ids and events of this one may be wrong.
    Outdated,
}

/// Records what the snapshot shows. If that fails, its events and records are left in it, so that alerts still go out.
pub fn commit(snapshot: &mut Snapshot, second_look: &SecondLook) -> Result<Commit> {
    let (changes, base) = (changes::find(snapshot, second_look), &snapshot.basis.index);
    // Once there is a registry, even an empty index saves the next snapshot from searching it.
    let is_stored = base.revision > 0 || changes.agents.is_empty() && !records::exist();
    if is_stored && changes.agents == base.agents && changes.given_up.is_empty() {
        return Ok(Commit::Done(Vec::new()));
    }
    let stored = locked(|| {
        match INDEX.file().inspect()? {
            Stored::Sound(current) if current.revision != base.revision => return Ok(None),
            Stored::Sound(_) => {}
            Stored::Missing => {}
            Stored::Damaged => log::set_aside(&INDEX.file().path)?,
        }
        write(base, &changes, snapshot.basis.time).map(Some)
    });
    match stored {
        Ok(Some((index, events))) => {
            snapshot.basis.index = index;
            Ok(Commit::Done(events))
        }
        Ok(None) if changes.events.is_empty() && changes.records.is_empty() => Ok(Commit::Skipped),
        Ok(None) => Ok(Commit::Outdated),
        Err(error) => {
            keep_in_memory(snapshot, &changes);
            snapshot.unrecorded = changes.events;
            snapshot.write_error = error.root_cause().is::<std::io::Error>().then(|| format!("{error:#}"));
            Err(error)
        }
    }
}

/// Has the snapshot show the records and the lost agents that a commit would leave, and writes nothing.
pub fn preview(snapshot: &mut Snapshot, second_look: &SecondLook) {
    let changes = changes::find(snapshot, second_look);
    keep_in_memory(snapshot, &changes);
}

fn keep_in_memory(snapshot: &mut Snapshot, changes: &IndexChanges) {
    snapshot.unsaved = updated_records(changes, snapshot.basis.time).flatten().collect();
    snapshot.basis.index.lost = lost_after(&snapshot.basis.index, changes, &snapshot.unsaved);
}

fn updated_records(changes: &IndexChanges, time: Timestamp) -> impl Iterator<Item = Result<AgentRecord>> {
    changes.records.iter().map(move |(id, update)| records::updated(id, &changes.agents[id], update, time))
}

fn lost_after(base: &Index, changes: &IndexChanges, records: &[AgentRecord]) -> BTreeMap<AgentId, Lost> {
    let mut lost = base.lost.clone();
    lost.retain(|id, _| !changes.given_up.contains(id) && records.iter().all(|record| record.id != *id));
    lost.extend(records.iter().filter_map(|record| Some((record.id.clone(), Lost::of(record)?))));
    lost
}

/// Returns the new index, and the events that were added to the journal.
fn write(base: &Index, changes: &IndexChanges, time: Timestamp) -> Result<(Index, Vec<Event>)> {
    let mut events = changes.events.clone();
    // One record that cannot be read, or is a newer release's, must not hold up the others.
    let records: Vec<AgentRecord> =
        updated_records(changes, time).filter_map(|record| log::failure("state.failed", record)).collect();
    let has_new_run = |id: &AgentId| {
        base.agents.get(id).is_none_or(|known| known.run.process != changes.agents[id].run.process)
    };
    if records.iter().any(|record| has_new_run(&record.id)) {
        let ids: String = changes.agents.keys().map(|id| format!("{id}\n")).collect();
        PENDING_IDS.file().write(ids)?;
    }
    for record in &records {
        records::save(record)?;
        let recorded = record.runs.last().and_then(|run| run.end);
        for event in events.iter_mut().filter(|event| event.agent == record.id) {
            if let (EventKind::Ended { end }, Some(recorded)) = (&mut event.kind, recorded) {
                *end = recorded;
            }
        }
    }
    changes.superseded.iter().try_for_each(|id| RECORDS.at(id).remove())?;
    let written = journal::after(base.last_event);
    let last = written.last().map_or(base.last_event, |line| line.number);
    events.retain(|event| {
        let latest_of_kind = written.iter().map(|line| &line.event).rfind(|old| {
            old.agent == event.agent
                && std::mem::discriminant(&old.kind) == std::mem::discriminant(&event.kind)
        });
        let is_written = latest_of_kind.is_some_and(|old| old.kind == event.kind)
            || written.iter().any(|line| line.event == *event);
        !is_written
    });
    journal::append(&events, last)?;
    events.iter().for_each(|event| log_event(event, &changes.agents[&event.agent]));
    let index = Index {
        revision: base.revision + 1,
        last_event: last + events.len() as u64,
        agents: changes.agents.clone(),
        lost: lost_after(base, changes, &records),
    };
    // After a power cut, an older index would undo what the records say.
    let file = if records.is_empty() { INDEX.file().unsynced() } else { INDEX.file() };
    file.save(&index)?;
    PENDING_IDS.file().remove()?;
    Ok((index, events))
}

/// A reason or an excerpt may quote a key. They stay out of the log.
fn log_event(event: &Event, tracked: &Tracked) {
    let (name, key, value) = match &event.kind {
        EventKind::Began { pid } => ("agent.seen", "pid", pid.map_or("-".into(), |pid| pid.to_string())),
        EventKind::Changed { state, .. } => ("agent.state", "state", state.name().to_owned()),
        EventKind::Ended { end } => ("agent.ended", "end", end.name().to_owned()),
        EventKind::Requested { .. } | EventKind::Prompted { .. } | EventKind::Replied { .. } => return,
    };
    let (team, pane) = (
        tracked.profile.team.as_deref().unwrap_or("-"),
        tracked.run.at.as_ref().map_or("-".into(), |at| at.id.to_string()),
    );
    log::write(
        "INFO",
        name,
        &[
            ("team", &team),
            ("name", &tracked.profile.name),
            ("pane", &pane),
            ("id", &event.agent),
            (key, &value),
        ],
    );
}

/// Removes what is too old. `announced` is the last event that alerts no longer need.
pub fn expire(announced: u64) -> Result<()> {
    let Some(index) = INDEX.file().load() else { return Ok(()) };
    // The index has taken over what these held.
    format_1::paths().iter().try_for_each(|path| store::remove(path))?;
    for host in namespaces::others().filter(|host| !namespaces::is_active(host)) {
        let folder = store::namespace_folder(&host);
        if store::age(&folder).is_some_and(|age| age > ENDED_KEPT_FOR) {
            std::fs::remove_dir_all(&folder)
                .with_context(|| format!("cannot remove {}", folder.display()))?;
            log!(INFO, "host.expired", host = host);
        }
    }
    records::expire(&index)?;
    locked(|| if journal::after(announced).is_empty() { journal::rotate(announced) } else { Ok(()) })
}
