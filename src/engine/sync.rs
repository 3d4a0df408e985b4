//! Takes a snapshot, and records what it shows.

use super::hook_records;
use super::registry::{self, Commit};
use super::stop::StopProgress;
use super::teams::records;
use crate::model::team::Team;
use crate::observe::snapshot::{self, Query, Snapshot};
use crate::observe::teams::spawns::Spawns;
use crate::sys::process::ProcessId;
use crate::sys::store::log;

/// How often to look again when others keep storing their snapshots first.
const RETRIES: usize = 3;

/// For the watcher, and for every command that is no dry run.
pub fn refresh(query: Query) -> Snapshot {
    let mut retries = 0;
    loop {
        let mut snapshot = snapshot::take_with(query, records::reconcile);
        let is_whole = snapshot.fault.is_none() && snapshot.servers.failures().next().is_none();
        let stopping: Vec<String> = StopProgress::all().into_iter().map(|stop| stop.order.id).collect();
        // Without the teams, every teammate would be recorded as having left its own.
        let commit = snapshot.obstacle().is_none().then(|| registry::commit(&mut snapshot, &stopping));
        match commit.and_then(|commit| log::failure("state.failed", commit)) {
            Some(Commit::Outdated) if retries < RETRIES => retries += 1,
            Some(Commit::Done) if is_whole => {
                discard_hook_records(&snapshot, query);
                return snapshot;
            }
            _ => return snapshot,
        }
    }
}

/// A dead agent's hook record is still evidence while it has a team, and until the registry has its end.
fn discard_hook_records(snapshot: &Snapshot, query: Query) {
    let basis = &snapshot.basis;
    // The process may have ended after the snapshot saw it.
    let is_unrecorded = |process: &ProcessId| {
        basis.index.by_process(process).is_some_and(|(_, tracked)| tracked.ended.is_none())
    };
    let is_evidence = |process: &ProcessId| {
        let is_in = |team: &Team| {
            team.lead.process == *process || team.members.iter().any(|m| m.agent.as_ref() == Some(process))
        };
        query.watched.is_some_and(|watched| watched.contains(process))
            || is_unrecorded(process)
            || basis.teams.iter().any(is_in)
            || Spawns::all().iter().any(|spawns| spawns.lead.process == *process)
    };
    for record in
        basis.records.iter().filter(|record| record.process.is_gone() && !is_evidence(&record.process))
    {
        log::failure("state.failed", hook_records::discard(record));
    }
}
