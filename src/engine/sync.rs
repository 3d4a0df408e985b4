//! Takes a snapshot, and records what it shows.

use super::hook_records;
use super::teams::records;
use crate::model::team::Team;
use crate::observe::snapshot::{self, Basis, Query, Snapshot};
use crate::observe::teams::spawns::Spawns;
use crate::observe::tracking::Memory;
use crate::sys::process::ProcessId;
use crate::sys::store::{self, log};

/// For the watcher, and for every command that is no dry run.
pub fn refresh(query: Query) -> Snapshot {
    let snapshot = snapshot::take_with(query, records::reconcile);
    let is_whole = snapshot.fault.is_none() && snapshot.servers.failures().next().is_none();
    if log::failure("state.failed", save(&snapshot.basis)).is_some() && is_whole {
        discard_hook_records(&snapshot.basis, query);
    }
    snapshot
}

/// Stores the states, unless a snapshot that began later has stored its own.
fn save(Basis { time, memory, tracked, .. }: &Basis) -> anyhow::Result<()> {
    if *tracked != memory.agents {
        let is_later = |old: &Memory| old.taken > Some(*time) && old.taken <= Some(crate::sys::clock::now());
        store::update_slot(&Memory::path(), |old| {
            old.filter(is_later).unwrap_or_else(|| Memory { taken: Some(*time), agents: tracked.clone() })
        })?;
    }
    Ok(())
}

/// A dead agent's hook record is still evidence while it has a team.
fn discard_hook_records(basis: &Basis, query: Query) {
    let is_evidence = |process: &ProcessId| {
        let is_in = |team: &Team| {
            team.lead.process == *process || team.members.iter().any(|m| m.agent.as_ref() == Some(process))
        };
        query.watched.is_some_and(|watched| watched.contains(process))
            || basis.teams.iter().any(is_in)
            || Spawns::all().iter().any(|spawns| spawns.lead.process == *process)
    };
    for record in
        basis.records.iter().filter(|record| record.process.is_gone() && !is_evidence(&record.process))
    {
        log::failure("state.failed", hook_records::discard(record));
    }
}
