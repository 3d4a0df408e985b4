//! Compares a snapshot with the index that it was made from: which runs have begun and ended, and which states changed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::ending::{self, Evidence, ExitHook, PaneFate};
use crate::clients;
use crate::model::event::{Event, EventKind};
use crate::model::hosting::Hosting;
use crate::model::record::End;
use crate::model::state::State;
use crate::observe::hook_record::HookRecord;
use crate::observe::index::Tracked;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::ProcessId;
use crate::sys::tmux::Found;
use crate::sys::{clock, text};

/// An ended agent stays in the index for this long, in case a daemon carries its conversation on.
const KEPT_IN_INDEX: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Changes {
    /// The index as it should now be.
    pub agents: BTreeMap<String, Tracked>,
    /// The agents whose records are out of date, each with how its run has ended, if it has just done so.
    pub records: BTreeMap<String, Option<End>>,
    pub events: Vec<Event>,
}

pub fn find(snapshot: &Snapshot, stopping: &[String]) -> Changes {
    let (basis, mut changes) = (&snapshot.basis, Changes::default());
    let mut agents = basis.tracked.clone();
    agents.extend(no_longer_listed(snapshot));
    agents.extend(never_listed(snapshot, &agents));
    for (id, mut tracked) in agents {
        if tracked.is_of_this_host() {
            changes.compare(snapshot, &id, &mut tracked, stopping.contains(&id));
        }
        changes.agents.insert(id, tracked);
    }
    changes
}

impl Changes {
    fn compare(&mut self, snapshot: &Snapshot, id: &str, tracked: &mut Tracked, is_being_stopped: bool) {
        let (index, time) = (&snapshot.basis.index, snapshot.basis.time);
        let (before, agent) = (index.agents.get(id), snapshot.by_id(id));
        let mut note = |at, kind| self.events.push(Event { at, agent: id.into(), kind });
        let is_new_run = |before: &Tracked| before.process.is_some() && before.process != tracked.process;
        if before.is_none_or(is_new_run) {
            note(time, EventKind::Began { pid: tracked.process.as_ref().map(|process| process.pid) });
        }
        if let Some(agent) =
            agent.filter(|agent| agent.state != State::Exited && tracked.journaled != Some(agent.since))
        {
            note(
                agent.since,
                EventKind::Changed { state: agent.state, reason: text::line(&agent.reason, 200) },
            );
            tracked.journaled = Some(agent.since);
        }
        let is_running = agent.is_some_and(|agent| agent.is_moving || agent.state != State::Exited);
        let end = (tracked.ended.is_none() && !is_running)
            .then(|| how_it_ended(snapshot, tracked, is_being_stopped))
            .flatten();
        if let Some(end) = end {
            note(time, EventKind::Ended { end });
            tracked.ended = Some(time);
        }
        let is_recorded = |before: &Tracked| {
            let Tracked { name, team, session, process, at, .. } = before;
            (name, team, session, process, at)
                == (&tracked.name, &tracked.team, &tracked.session, &tracked.process, &tracked.at)
        };
        if end.is_some() || index.revision == 0 || !before.is_some_and(is_recorded) {
            self.records.insert(id.into(), end);
        }
    }
}

fn hook_record<'a>(snapshot: &'a Snapshot, tracked: &Tracked) -> Option<&'a HookRecord> {
    snapshot.basis.records.iter().find(|record| Some(&record.process) == tracked.process.as_ref())
}

/// The agents that have dropped out of the list, and whose ids are still needed.
fn no_longer_listed(snapshot: &Snapshot) -> Vec<(String, Tracked)> {
    let basis = &snapshot.basis;
    let is_needed = |tracked: &Tracked| {
        tracked.ended.is_none_or(|at| !clock::has_passed(KEPT_IN_INDEX, at, basis.time))
            || hook_record(snapshot, tracked).is_some()
            || tracked.hosting.iter().flat_map(Hosting::viewers).any(ProcessId::is_alive)
    };
    let hide = |tracked: &Tracked| {
        let session =
            hook_record(snapshot, tracked).and_then(HookRecord::session).or(tracked.session.clone());
        Tracked { is_hidden: true, screen: None, session, ..tracked.clone() }
    };
    let unlisted = basis.index.agents.iter().filter(|(id, _)| !basis.tracked.contains_key(*id));
    let needed = unlisted.filter(|(_, tracked)| tracked.is_of_this_host() && is_needed(tracked));
    needed.map(|(id, tracked)| (id.clone(), hide(tracked))).collect()
}

/// The agents that began and ended with no snapshot in between, and that only their hooks have told of.
fn never_listed(snapshot: &Snapshot, known: &BTreeMap<String, Tracked>) -> Vec<(String, Tracked)> {
    let is_known = |record: &HookRecord| {
        let was_it = |tracked: &Tracked| {
            let hosting = tracked.hosting.as_ref();
            tracked.process.as_ref() == Some(&record.process)
                || hosting.is_some_and(|hosting| hosting.origin.as_ref() == Some(&record.process))
                || hosting.is_some_and(|hosting| {
                    hosting.moved_from.is_some()
                        && hosting.moved_from.as_ref() == record.state.sessions.last()
                })
        };
        known.contains_key(&record.process.key()) || known.values().any(was_it)
    };
    let unknown = snapshot.basis.records.iter().filter(|record| !is_known(record));
    let missed = unknown.filter(|record| !record.lineage.processes().is_empty() && record.process.is_gone());
    let track = |record: &HookRecord| {
        let HookRecord { client, process, home, cwd, heard, .. } = record.clone();
        let unseen = Tracked::unseen(&client, Some(process), home, cwd, heard);
        (record.process.key(), Tracked { session: record.session(), ..unseen })
    };
    missed.map(track).collect()
}

/// `None` while it runs, and while tmux does not say what has become of its pane.
fn how_it_ended(snapshot: &Snapshot, tracked: &Tracked, is_being_stopped: bool) -> Option<End> {
    let is_gone = match (&tracked.process, &tracked.at) {
        (Some(process), _) => process.is_gone(),
        (None, at) => at.as_ref().is_some_and(|at| at.process().is_none()),
    };
    if !is_gone {
        return None;
    }
    let is_own_pane = |pane_pid| tracked.process.as_ref().is_none_or(|process| process.pid == pane_pid);
    let pane = match tracked.at.as_ref().map(|at| (at, snapshot.servers.find(at))) {
        Some((_, Found::Unknown(_))) => return None,
        Some((at, _)) if at.server.is_gone() => PaneFate::ServerGone,
        Some((_, Found::Gone | Found::Respawned)) => PaneFate::Closed,
        Some((at, Found::Same(pane))) if pane.process.is_none() && is_own_pane(at.pane_pid) => {
            PaneFate::Exited(pane.final_status())
        }
        _ => PaneFate::Unchanged,
    };
    // Its last hook may have run after the snapshot read its record.
    let hooks = tracked.process.as_ref().and_then(HookRecord::load).map(|record| record.state);
    let exit_hook = match hooks {
        Some(hooks) if hooks.ended.is_some() && hooks.has_quit => ExitHook::Quit,
        Some(hooks) if hooks.ended.is_some() => ExitHook::Other,
        Some(_) if clients::named(&tracked.client).is_some_and(|client| client.announces_exit()) => {
            ExitHook::Missing
        }
        _ => ExitHook::NotExpected,
    };
    let process = tracked.process.as_ref().or(tracked.at.as_ref().map(|at| &at.server));
    Some(ending::decide(&Evidence {
        is_from_earlier_boot: process.is_some_and(|process| !process.is_local()),
        is_being_stopped,
        exit_hook,
        pane,
    }))
}
