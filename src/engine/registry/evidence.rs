//! Gathers what is known of a run that may have ended. `ending` decides what it comes to.

use std::collections::HashSet;

use jiff::Timestamp;

use super::ending::{self, Evidence, LastWord, PaneFate};
use super::vouchers;
use crate::clients;
use crate::model::id::AgentId;
use crate::model::profile::Session;
use crate::model::record::{End, LaunchRecord, RECORDS};
use crate::model::state::State;
use crate::observe::hook_record::{HOOK_RECORDS, HookRecord};
use crate::observe::index::Tracked;
use crate::observe::snapshot::Snapshot;
use crate::observe::{namespaces, tap};
use crate::sys::process::{self, ProcessId};
use crate::sys::tmux::{Found, Pane};

/// What is known of the agents that have gone, besides the snapshot.
pub struct SecondLook<'a> {
    /// Their panes that a listing made after their ends still has.
    pub open_panes: Vec<Pane>,
    pub ordered_end: Box<OrderedEnd>,
    /// For the watcher, the processes that were alive at its last look.
    pub watched: Option<&'a HashSet<ProcessId>>,
}

/// The end that a stop is giving to this run.
type OrderedEnd = dyn Fn(&AgentId, Option<&ProcessId>) -> Option<End>;

#[derive(Clone)]
pub struct Ending {
    pub end: End,
    pub at: Timestamp,
    /// A shutdown may have begun with it.
    pub is_doubtful: bool,
    pub was_interrupted: bool,
    pub was_mode_watched: bool,
    pub was_headless: bool,
    /// The ids of its teammates.
    pub teammates: Vec<AgentId>,
}

/// `None` while it runs, and while tmux or the pane's listener has yet to say what has become of it.
pub fn ending(
    snapshot: &Snapshot,
    id: &AgentId,
    tracked: &Tracked,
    second_look: &SecondLook,
) -> Option<Ending> {
    let is_gone = match (&tracked.run.process, &tracked.run.at) {
        (Some(process), _) => process.is_gone(),
        (None, at) => at.as_ref().is_some_and(|at| at.process().is_none()),
    };
    if !is_gone {
        return None;
    }
    // Its last hook may have run after the snapshot read its record.
    let hooks = tracked.run.for_hooks().and_then(|process| HOOK_RECORDS.at(&process.key()).load());
    let turn = hooks.as_ref().and_then(|hooks| hooks.state.turn.as_ref());
    // A client that ends as it is woken leaves its agent asleep.
    let is_waking = snapshot.basis.sleeps.get(id).is_some_and(|sleep| sleep.is_waking);
    let is_recorded_asleep = || {
        RECORDS.at(id).load().is_some_and(|record| {
            record
                .runs
                .last()
                .is_some_and(|run| run.process == tracked.run.process && run.end == Some(End::Asleep))
        })
    };
    let ordered = (second_look.ordered_end)(id, tracked.run.process.as_ref())
        .or_else(|| (is_waking || is_recorded_asleep()).then_some(End::Asleep));
    let last_word = last_word(id, tracked, hooks.as_ref())?;
    let process = tracked.run.process.as_ref().or(tracked.run.at.as_ref().map(|at| &at.server));
    let evidence = Evidence {
        has_started: tracked.run.has_started,
        is_from_earlier_boot: process.is_some_and(|process| !process.is_local()),
        ordered,
        last_word,
        pane: if ordered == Some(End::Asleep) {
            PaneFate::Unchanged
        } else {
            pane_fate(snapshot, id, tracked, last_word, second_look)?
        },
    };
    let end = ending::decide(&evidence);
    let last_seen = &snapshot.basis.index.agents.get(id).unwrap_or(tracked).history;
    let was_watched = match second_look.watched {
        Some(watched) => process.is_some_and(|process| watched.contains(process)),
        None => end != End::Reboot && namespaces::is_active(process::namespace()),
    };
    let last_known = hooks.as_ref().map_or(last_seen.since, |hooks| hooks.heard.max(last_seen.since));
    let was_interrupted = match turn {
        // No hook tells of Esc. A stop's own Ctrl-C, though, does interrupt a turn.
        Some(turn) => {
            let was_over = last_seen.state.is_at_rest() && last_seen.since >= turn.at && end != End::Stopped;
            turn.activity.is_in_turn() && !was_over
        }
        None => tracked.profile.has_worked && matches!(last_seen.state, State::Working | State::Waiting),
    };
    let is_its = |other: &Tracked| other.profile.lead.is_some() && other.profile.lead == tracked.run.process;
    let teammates = snapshot.basis.index.agents.iter().filter(|(_, other)| is_its(other));
    Some(Ending {
        end,
        at: if was_watched { snapshot.basis.time } else { last_known.min(snapshot.basis.time) },
        is_doubtful: ending::is_doubtful(&evidence)
            && tracked.run.at.as_ref().is_some_and(|at| at.server.is_alive()),
        was_interrupted: was_interrupted && end != End::Asleep || tracked.is_interrupted,
        // Its mode was checked as it fell asleep, and no key has reached it since.
        was_mode_watched: end == End::Asleep || vouchers::exists(tracked),
        was_headless: hooks.as_ref().is_some_and(|hooks| hooks.state.is_headless),
        teammates: teammates.map(|(id, _)| id.clone()).collect(),
    })
}

fn last_word(id: &AgentId, tracked: &Tracked, hooks: Option<&HookRecord>) -> Option<LastWord> {
    let client = clients::stored(&tracked.profile.client);
    let heard = tracked.run.at.as_ref().filter(|_| client.clears_osc_at_exit()).and_then(tap::load);
    Some(match (hooks.map(|hooks| &hooks.state), heard) {
        (Some(hooks), _) if hooks.ended.is_some() && hooks.has_quit => LastWord::Quit,
        (Some(hooks), _) if hooks.ended.is_some() => LastWord::Other,
        (Some(hooks), _) if hooks.announces_exit || client.announces_exit() => LastWord::Missing,
        (_, Some(heard)) if tracked.run.process.as_ref().is_some_and(|agent| heard.has_outlived(agent)) => {
            let has_osc = |session: &Session| client.session_has_osc(&tracked.run.home, &session.id);
            // A run without an interface sends no report in any release.
            let is_interactive = || launch(id).is_some_and(|launch| !launch.is_headless);
            let would_clear =
                !heard.is_silent || tracked.profile.session.as_ref().is_some_and(has_osc) && is_interactive();
            // A pane that closes takes the end of its output with it.
            let is_heard_out = tracked.run.at.as_ref().is_some_and(|at| at.process().is_some());
            match heard.latest {
                None if !heard.is_silent => LastWord::Quit,
                _ if would_clear && is_heard_out => LastWord::Missing,
                _ => LastWord::NotExpected,
            }
        }
        (_, Some(heard)) if heard.outlived.is_none() && heard.tap.is_alive() => return None,
        _ => LastWord::NotExpected,
    })
}

fn pane_fate(
    snapshot: &Snapshot,
    id: &AgentId,
    tracked: &Tracked,
    last_word: LastWord,
    second_look: &SecondLook,
) -> Option<PaneFate> {
    let Some(at) = &tracked.run.at else { return Some(PaneFate::Unchanged) };
    let has_shell = launch(id).is_some_and(|launch| launch.under_shell);
    let again = second_look.open_panes.iter().find(|open| open.at.is(at));
    let gone = if has_shell { PaneFate::Closed } else { PaneFate::Gone };
    Some(match snapshot.servers.find(at) {
        Found::Unknown(_) => return None,
        // A server ends with its last pane, so its end then shows no more than the pane's does.
        _ if at.server.is_gone() && tracked.is_in_last_pane && last_word != LastWord::Missing => gone,
        _ if at.server.is_gone() => PaneFate::ServerGone,
        Found::Respawned => PaneFate::Closed,
        Found::Gone => gone,
        // The pane's process has ended, or the pane has closed, since the listing.
        Found::Same(pane) if pane.process.is_some() && at.process().is_none() => return None,
        Found::Same(pane) if pane.process.is_none() && pane.exit_status.is_none() && again.is_none() => {
            return None;
        }
        Found::Same(pane) if pane.process.is_none() && !has_shell => {
            PaneFate::Exited(pane.exit_status.or(again.and_then(|again| again.exit_status)))
        }
        Found::Same(pane) if !has_shell && pane.at.pane_pid.is_some_and(is_clients_launcher) => return None,
        // A shell may outlive the agent when their pane closes, and only a new listing shows that it has.
        Found::Same(_) if last_word != LastWord::Quit && again.is_none() => return None,
        Found::Same(_) => PaneFate::Unchanged,
    })
}

fn launch(id: &AgentId) -> Option<LaunchRecord> {
    RECORDS.at(id).load().map(|record| record.launch)
}

/// A client's own launcher leaves right after the client, and passes on how that ended.
fn is_clients_launcher(pid: u32) -> bool {
    clients::running(&process::argv(pid)).is_some()
}
