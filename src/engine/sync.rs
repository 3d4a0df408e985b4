//! Takes a snapshot, and records what it shows.

use super::hook_records;
use super::registry::{self, Commit, Witness, vouchers};
use super::stop::{StopProgress, scrollback};
use super::teams::records;
use crate::model::event::{Event, EventKind};
use crate::model::record::End;
use crate::model::team::Team;
use crate::observe::snapshot::{self, Query, Snapshot};
use crate::observe::teams::spawns::SPAWNS;
use crate::observe::{secretary, tap};
use crate::sys::process::ProcessId;
use crate::sys::store::log;
use crate::sys::tmux::Found;

/// How often to look again when others keep storing their snapshots first.
const RETRIES: usize = 3;

/// For the watcher, and for every command that is no dry run.
pub fn refresh(query: Query) -> Snapshot {
    let mut retries = 0;
    loop {
        let mut snapshot = snapshot::take_with(query, records::reconcile);
        let is_whole = snapshot.fault.is_none() && snapshot.servers.failures().next().is_none();
        let witness = Witness { stopping: &stopping(), watched: query.watched };
        // Without the teams, every teammate would be recorded as having left its own.
        let commit = snapshot.obstacle().is_none().then(|| registry::commit(&mut snapshot, witness));
        let is_outdated = match commit.and_then(|commit| log::failure("state.failed", commit)) {
            Some(Commit::Outdated) => true,
            Some(Commit::Done(events)) => {
                events.iter().for_each(|event| after_end(&snapshot, event));
                if snapshot.agents.iter().any(|agent| agent.secretary)
                    && !secretary::HAD_SECRETARY.file().exists()
                {
                    log::failure("state.failed", secretary::HAD_SECRETARY.file().mark());
                }
                if is_whole {
                    discard_hook_records(&snapshot, query);
                }
                events.iter().any(|event| is_already_back(&snapshot, event))
            }
            Some(Commit::Skipped) | None => false,
        };
        if !is_outdated || retries == RETRIES {
            log::failure("state.failed", vouchers::review(&snapshot));
            return snapshot;
        }
        retries += 1;
    }
}

/// For a dry run. It shows what `refresh` would, and writes nothing.
pub fn preview(query: Query) -> Snapshot {
    let mut snapshot = snapshot::take(query);
    registry::preview(&mut snapshot, Witness { stopping: &stopping(), watched: query.watched });
    snapshot
}

fn stopping() -> impl Fn(&str, Option<&ProcessId>) -> bool {
    let stops = StopProgress::all();
    move |id, process| stops.iter().any(|stop| stop.order.is_for(id, process))
}

/// Saves the screen of an agent that has crashed, before its pane is put to other use.
fn after_end(snapshot: &Snapshot, event: &Event) {
    let (EventKind::Ended { end }, Some(tracked)) =
        (&event.kind, snapshot.basis.index.agents.get(&event.agent))
    else {
        return;
    };
    let Some(at) = &tracked.at else { return };
    if let (End::Crashed, Found::Same(pane)) = (end, snapshot.servers.find(at)) {
        log::failure("state.failed", scrollback::save_pane(pane, &tracked.name, &event.agent));
    }
    if tap::load(at).is_some_and(|heard| heard.outlived.is_some()) {
        log::failure("state.failed", tap::HEARD.at(&at.key()).remove());
    }
}

/// Whether a person has resumed the conversation of an agent whose end was only now recorded.
fn is_already_back(snapshot: &Snapshot, event: &Event) -> bool {
    let ended = snapshot
        .basis
        .index
        .agents
        .get(&event.agent)
        .filter(|_| matches!(event.kind, EventKind::Ended { .. }));
    ended.and_then(|ended| snapshot.in_session(&ended.client, &ended.session.as_ref()?.id)).is_some()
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
            || SPAWNS.all().iter().any(|spawns| spawns.lead.process == *process)
    };
    for record in
        basis.records.iter().filter(|record| record.process.is_gone() && !is_evidence(&record.process))
    {
        log::failure("state.failed", hook_records::discard(record));
    }
}
