//! Compares a snapshot with the index that it was made from: which runs have begun and ended, and which states changed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::ending::{self, Aftermath};
use super::evidence::{self, Ending, SecondLook};
use crate::clients;
use crate::model::event::{Event, EventKind};
use crate::model::hosting::Hosting;
use crate::model::id::AgentId;
use crate::model::profile::Profile;
use crate::model::record::End;
use crate::model::recovery::EndedEntry;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::found::default_name;
use crate::observe::hook_record::HookRecord;
use crate::observe::index::{CurrentRun, Lost, Tracked};
use crate::observe::snapshot::Snapshot;
use crate::sys::process::ProcessId;
use crate::sys::{clock, text};

/// An ended agent stays in the index for this long, in case a daemon carries its conversation on.
const KEPT_IN_INDEX: Duration = Duration::from_secs(60);
/// A shutdown that has ended an agent ends its tmux server within this time.
const SHUTDOWN_TAKES: Duration = Duration::from_secs(10);

/// What has happened to an agent whose record is out of date.
pub enum Update {
    Described,
    Ended(Ending),
    /// The end that it has was a loss after all.
    Revised(End),
}

#[derive(Default)]
pub struct IndexChanges {
    /// The index as it should now be.
    pub agents: BTreeMap<AgentId, Tracked>,
    pub records: BTreeMap<AgentId, Update>,
    pub events: Vec<Event>,
    /// The ids to take off the list of lost agents.
    pub given_up: Vec<AgentId>,
    /// The ids whose records are to go.
    pub superseded: Vec<AgentId>,
}

pub fn find(snapshot: &Snapshot, second_look: &SecondLook) -> IndexChanges {
    let mut changes = IndexChanges {
        given_up: given_up(snapshot),
        superseded: superseded(snapshot),
        ..IndexChanges::default()
    };
    let mut agents = snapshot.basis.tracked.clone();
    agents.extend(no_longer_listed(snapshot));
    agents.extend(never_listed(snapshot, &agents));
    agents.retain(|id, _| !changes.superseded.contains(id));
    for (id, mut tracked) in agents {
        if tracked.is_of_this_namespace() && tracked.ended.is_none() {
            changes.compare(snapshot, &id, &mut tracked, second_look);
        } else if let Some(end) = tracked.doubtful_end {
            changes.reconsider(snapshot, &id, &mut tracked, end);
        }
        changes.agents.insert(id, tracked);
    }
    changes
}

impl IndexChanges {
    fn compare(
        &mut self,
        snapshot: &Snapshot,
        id: &AgentId,
        tracked: &mut Tracked,
        second_look: &SecondLook,
    ) {
        let (index, time) = (&snapshot.basis.index, snapshot.basis.time);
        let (before, agent) = (index.agents.get(id), snapshot.by_id(id));
        let hooks = agent.map_or_else(
            || hook_record(snapshot, tracked).map(|record| &record.state),
            |agent| agent.hooks(),
        );
        let mut note = |at, kind| self.events.push(Event { at, agent: id.clone(), kind });
        let is_new_run =
            |before: &Tracked| before.run.process.is_some() && before.run.process != tracked.run.process;
        if before.is_none_or(is_new_run) {
            note(time, EventKind::Began { pid: tracked.run.process.as_ref().map(|process| process.pid) });
        }
        // After a resume its last words are read from its transcript, and were said in an earlier run.
        let is_repeated = !tracked.former.is_empty()
            && agent.is_some_and(|agent| agent.hooks().is_some() && !agent.has_been_prompted());
        for excerpt in
            agent.map(|agent| agent.excerpts()).or(hooks.map(|hooks| &*hooks.excerpts)).unwrap_or_default()
        {
            if !is_repeated && clock::is_after(Some(excerpt.at), tracked.excerpted, time) {
                note(excerpt.at, excerpt.kind());
                tracked.excerpted = Some(excerpt.at);
            }
        }
        if let Some((agent, asked)) = agent.and_then(|agent| Some((agent, agent.health.assignment.as_ref()?)))
            && tracked.assigned.replace(asked.at) != Some(asked.at)
            && agent.excerpts().iter().all(|told| told.text != asked.text)
        {
            note(asked.at, asked.kind());
        }
        if let Some(agent) = agent.filter(|agent| agent.is_running()) {
            let reason = || text::line(&agent.reason, 200);
            let was_unnamed = before.is_some_and(|before| before.history.request.is_none());
            if tracked.journaled.replace(agent.since) != Some(agent.since) {
                note(agent.since, EventKind::Changed { state: agent.state, reason: reason() });
            } else if agent.state == State::Waiting && was_unnamed && tracked.history.request.is_some() {
                note(agent.since, EventKind::Requested { text: reason() });
            }
        }
        // One that no snapshot saw run has no record of how it was started, and so cannot count as lost.
        tracked.run.has_started |= before.is_some() && hooks.is_some_and(|hooks| hooks.turn.is_some());
        let is_running = agent.is_some_and(|agent| agent.is_moving || agent.is_running());
        let ending = (!is_running).then(|| evidence::ending(snapshot, id, tracked, second_look)).flatten();
        if let Some(Ending { at, end, is_doubtful, .. }) = ending {
            note(at, EventKind::Ended { end });
            tracked.ended = Some(time);
            tracked.doubtful_end = is_doubtful.then_some(end);
        } else if let Some(before) = before.filter(|_| tracked.history.state == State::Exited) {
            // Its ending, once that is known, needs the state that it was last in.
            tracked.history = before.history.clone();
        }
        if ending.is_some()
            || index.revision == 0
            || !before.is_some_and(|before| before.profile == tracked.profile && before.run == tracked.run)
        {
            self.records.insert(id.clone(), ending.map_or(Update::Described, Update::Ended));
        }
    }

    /// A doubtful end stands once its server has been seen to outlast it.
    fn reconsider(&mut self, snapshot: &Snapshot, id: &AgentId, tracked: &mut Tracked, end: End) {
        let (time, Some((at, ended))) = (snapshot.basis.time, tracked.run.at.as_ref().zip(tracked.ended))
        else {
            return;
        };
        let after = Aftermath {
            has_rebooted: !at.server.is_local(),
            is_server_gone: at.server.is_gone(),
            may_have_left_server: tracked.is_in_last_pane
                && !clients::stored(&tracked.profile.client).announces_quit(),
        };
        if !after.is_server_gone && !clock::has_passed(SHUTDOWN_TAKES, ended, time) {
            return;
        }
        tracked.doubtful_end = None;
        if let Some(loss) = ending::revise(end, after) {
            self.events.push(Event { at: ended, agent: id.clone(), kind: EventKind::Ended { end: loss } });
            self.records.insert(id.clone(), Update::Revised(loss));
        }
    }
}

fn hook_record<'a>(snapshot: &'a Snapshot, tracked: &Tracked) -> Option<&'a HookRecord> {
    snapshot.basis.records.iter().find(|record| Some(&record.process) == tracked.run.for_hooks())
}

/// The agents that have dropped out of the list, and whose ids are still needed.
fn no_longer_listed(snapshot: &Snapshot) -> Vec<(AgentId, Tracked)> {
    let basis = &snapshot.basis;
    let is_needed = |tracked: &Tracked| {
        tracked.ended.is_none_or(|at| !clock::has_passed(KEPT_IN_INDEX, at, basis.time))
            || tracked.doubtful_end.is_some()
            || hook_record(snapshot, tracked).is_some()
            || tracked.hosting.iter().flat_map(Hosting::viewers).any(ProcessId::is_alive)
    };
    let hide = |tracked: &Tracked| {
        let told = hook_record(snapshot, tracked).and_then(HookRecord::session);
        let session = told
            .map(|told| told.following(tracked.profile.session.as_ref()))
            .or(tracked.profile.session.clone());
        let profile = Profile { session, ..tracked.profile.clone() };
        Tracked { is_hidden: true, screen: None, profile, ..tracked.clone() }
    };
    let unlisted = basis.index.agents.iter().filter(|(id, _)| !basis.tracked.contains_key(*id));
    let needed = unlisted.filter(|(_, tracked)| tracked.is_of_this_namespace() && is_needed(tracked));
    needed.map(|(id, tracked)| (id.clone(), hide(tracked))).collect()
}

/// The agents that began and ended with no snapshot in between, and that only their hooks have told of.
fn never_listed(snapshot: &Snapshot, known: &BTreeMap<AgentId, Tracked>) -> Vec<(AgentId, Tracked)> {
    let is_known = |record: &HookRecord| {
        let was_it = |tracked: &Tracked| {
            let hosting = tracked.hosting.as_ref();
            tracked.run.process.as_ref() == Some(&record.process)
                || tracked.former.contains(&record.process)
                || hosting.is_some_and(|hosting| hosting.origin.as_ref() == Some(&record.process))
                || hosting.is_some_and(|hosting| {
                    hosting.moved_from.is_some()
                        && hosting.moved_from.as_ref() == record.state.sessions.last()
                })
        };
        known.contains_key(&AgentId::first_for_process(&record.process)) || known.values().any(was_it)
    };
    let gone = snapshot.basis.records.iter().filter(|record| record.process.is_gone());
    let missed = gone.filter(|record| !record.lineage.processes().is_empty() && !is_known(record));
    let track = |record: &HookRecord| {
        let HookRecord { client, process, home, cwd, heard, .. } = record.clone();
        let name = default_name(&client, &cwd);
        let profile = Profile { client, name, session: record.session(), ..Profile::default() };
        let id = AgentId::first_for_process(&process);
        (
            id,
            Tracked::unlisted(
                profile,
                CurrentRun { process: Some(process), cwd, home, ..CurrentRun::default() },
                heard,
            ),
        )
    };
    missed.map(track).collect()
}

/// The lost agents that are lost no longer, though none of them has come back.
fn given_up(snapshot: &Snapshot) -> Vec<AgentId> {
    let basis = &snapshot.basis;
    // An agent with no past of its own takes the lost one's id at the next look, and so is no such case.
    let is_taken_up = |entry: &EndedEntry| {
        let agent = entry.session.as_ref().and_then(|session| snapshot.in_session(&entry.client, session));
        agent.is_some_and(|agent| {
            agent.id != entry.id && basis.tracked.get(&agent.id).is_some_and(|now| now.has_past)
        })
    };
    // Until its session is known, a teammate of the same name may be the lost one coming back.
    let is_replaced = |lost: &Lost| {
        let teammate = snapshot.teammate_named(lost.lead.as_ref(), lost.name_in_team.as_deref());
        teammate
            .and_then(|agent| agent.session_id())
            .is_some_and(|now| lost.entry.session.as_deref() != Some(now))
    };
    let is_over = |lost: &Lost| lost.has_lost_its_lead() || is_taken_up(&lost.entry) || is_replaced(lost);
    basis.index.lost.iter().filter(|(_, lost)| is_over(lost)).map(|(id, _)| id.clone()).collect()
}

/// The ids that agents had for a moment, before they were recognised as ones that had ended.
fn superseded(snapshot: &Snapshot) -> Vec<AgentId> {
    let resumed = snapshot.agents.iter().filter(|agent| agent.resumed_from.is_some());
    let former_id =
        |agent: &Agent| snapshot.basis.index.by_process(agent.process.as_ref()?).map(|(id, _)| id.clone());
    resumed.filter_map(former_id).collect()
}
