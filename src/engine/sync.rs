//! Takes a snapshot, and records what it shows.

use std::time::Duration;

use super::hook_records;
use super::registry::{self, Commit, SecondLook, vouchers};
use super::stop::scrollback;
use super::stop_orders::StopProgress;
use super::teams::records;
use crate::engine::stop_orders::Step;
use crate::model::event::{Event, EventKind};
use crate::model::id::AgentId;
use crate::model::record::End;
use crate::model::team::Team;
use crate::observe::index::Tracked;
use crate::observe::snapshot::{self, Query, Snapshot};
use crate::observe::teams::spawns::SPAWNS;
use crate::observe::{secretary, tap};
use crate::sys::clock;
use crate::sys::process::ProcessId;
use crate::sys::store::log;
use crate::sys::tmux::{Found, Servers};

/// How often to look again when others keep storing their snapshots first.
const RETRIES: usize = 3;

/// For the watcher, and for every command that is no dry run.
pub fn refresh(query: Query) -> Snapshot {
    let mut retries = 0;
    loop {
        let mut snapshot = snapshot::take(query);
        match records::store_current(&snapshot.basis.teams) {
            Ok(false) if retries < RETRIES => {
                retries += 1;
                continue;
            }
            Ok(_) => {}
            Err(error) => {
                snapshot.is_unsaved = snapshot.fault.is_none();
                snapshot.fault.get_or_insert(format!("{error:#}"));
            }
        }
        let is_whole = snapshot.fault.is_none() && snapshot.servers.failures().next().is_none();
        let second_look = second_look(&snapshot, query);
        // Without the teams, every teammate would be recorded as having left its own.
        let commit = snapshot.obstacle().is_none().then(|| registry::commit(&mut snapshot, &second_look));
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
    let second_look = second_look(&snapshot, query);
    registry::preview(&mut snapshot, &second_look);
    snapshot
}

/// A server that is told to end closes its panes first, and can be seen without them.
const SERVER_LEAVES_WITHIN: Duration = Duration::from_secs(2);

/// Looks again at the panes of the agents that have just gone, since the listing may be from before their ends.
fn second_look<'a>(snapshot: &Snapshot, query: Query<'a>) -> SecondLook<'a> {
    let basis = &snapshot.basis;
    let is_ending =
        |(id, tracked): &(&AgentId, &Tracked)| tracked.ended.is_none() && snapshot.running(id).is_none();
    let unlisted = basis.index.agents.iter().filter(|(id, _)| !basis.tracked.contains_key(*id));
    let mut still_listed = Vec::new();
    for (_, tracked) in basis.tracked.iter().chain(unlisted).filter(is_ending) {
        let Some(at) = &tracked.run.at else { continue };
        let is_emptied =
            matches!(snapshot.servers.get(&at.socket), Some(Ok(server)) if server.panes.is_empty());
        if is_emptied && !tracked.is_in_last_pane {
            let patience = SERVER_LEAVES_WITHIN.saturating_sub(clock::since(basis.time));
            clock::poll(patience, || at.server.is_gone().then_some(()));
        } else if matches!(snapshot.servers.find(at), Found::Same(_)) {
            still_listed.push(at);
        }
    }
    let again = Servers::ask(still_listed.iter().map(|at| &at.socket));
    let if_open = |at| if let Found::Same(pane) = again.find(at) { Some(pane.clone()) } else { None };
    let stops = std::cell::LazyCell::new(StopProgress::all);
    SecondLook {
        open_panes: still_listed.into_iter().filter_map(if_open).collect(),
        ordered_end: Box::new(move |id, process| {
            let has_acted =
                |stop: &&StopProgress| stop.order.successor.is_none() || stop.step > Some(Step::Record);
            Some(stops.iter().filter(has_acted).find(|stop| stop.order.is_for(id, process))?.order.end())
        }),
        watched: query.watched,
    }
}

/// Saves the screen of an agent that has crashed, before its pane is put to other use.
fn after_end(snapshot: &Snapshot, event: &Event) {
    let (EventKind::Ended { end }, Some(tracked)) =
        (&event.kind, snapshot.basis.index.agents.get(&event.agent))
    else {
        return;
    };
    let Some(at) = &tracked.run.at else { return };
    if let (End::Crashed, Found::Same(pane)) = (end, snapshot.servers.find(at)) {
        log::failure("state.failed", scrollback::save_pane(pane, &tracked.profile.name, &event.agent));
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
    ended
        .and_then(|ended| snapshot.in_session(&ended.profile.client, &ended.profile.session.as_ref()?.id))
        .is_some()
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
            || basis.teams.now.iter().any(is_in)
            || SPAWNS.all().iter().any(|spawns| spawns.lead.process == *process)
    };
    let has_left_sandbox = |process: &ProcessId| {
        !process.is_local()
            && basis
                .index
                .agents
                .values()
                .any(|tracked| tracked.ended.is_some() && tracked.run.inside.as_ref() == Some(process))
    };
    let is_over =
        |process: &ProcessId| process.is_gone() && !is_evidence(process) || has_left_sandbox(process);
    for record in basis.records.iter().filter(|record| is_over(&record.process)) {
        log::failure("state.failed", hook_records::discard(record));
    }
}
