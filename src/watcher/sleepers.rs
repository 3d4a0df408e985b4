//! Puts idle agents to sleep, wakes those that have a message, and clears up after sleepers that have gone.

use std::collections::{HashMap, HashSet};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::wake::Waker;
use crate::engine::alerts::Alert;
use crate::engine::config::{Config, Grace};
use crate::engine::queue::Spool;
use crate::engine::recovery::{self, waking};
use crate::engine::stop_orders::STOPS;
use crate::engine::{registry, sleep};
use crate::model::id::AgentId;
use crate::model::record::End;
use crate::model::sleep::SleepOutcome;
use crate::model::state::State;
use crate::observe::sleep::{SLEEPS, Sleep, WAKE_UP};
use crate::observe::snapshot::Snapshot;
use crate::observe::unread::{self, UNREAD};
use crate::sys::clock;
use crate::sys::store::log::{self, log};
use crate::sys::tmux::Found;

/// An agent that was left awake is tried again after this at the latest. The watcher looks that often anyway.
const LONGEST_REST: Duration = Duration::from_secs(60);
/// A sleeper that was told to wake has begun by then.
const NUDGE_AGAIN: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Sleepers {
    thread: Option<JoinHandle<()>>,
    tried: HashMap<AgentId, Instant>,
    nudged: HashMap<AgentId, Instant>,
    /// The agents whose sleepers an earlier look has missed.
    missed: HashSet<AgentId>,
    pub alerts: Vec<Alert>,
}

impl Sleepers {
    pub fn is_busy(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Says when to be asked again, if that is soon.
    pub fn review(&mut self, snapshot: &Snapshot, config: &Config, waker: &Waker) -> Option<Duration> {
        self.nudged.retain(|_, at| at.elapsed() < NUDGE_AGAIN);
        for (id, sleep) in
            snapshot.basis.sleeps.iter().filter(|(id, sleep)| !sleep.is_moving() && !STOPS.at(id).exists())
        {
            self.tend(snapshot, id, sleep);
        }
        for (id, made) in unread::marks() {
            if made < snapshot.basis.time - LONGEST_REST
                && snapshot.by_id(&id).is_some_and(|agent| !agent.is_unread)
            {
                log::failure("state.failed", UNREAD.at(&id).remove());
            }
        }
        self.missed.retain(|id| snapshot.is_lost(id));
        let look_again = (!self.missed.is_empty()).then_some(Duration::from_millis(300));
        self.put_to_sleep(snapshot, config, waker).into_iter().chain(look_again).min()
    }

    /// Whether a sleeper has gone, and what that means is still open.
    pub fn is_in_doubt(&self) -> bool {
        !self.missed.is_empty()
    }

    fn tend(&mut self, snapshot: &Snapshot, id: &AgentId, seen: &Sleep) {
        // Its mover may have come and gone since the snapshot.
        let is_current = || {
            SLEEPS.at(id).load().is_some_and(|now| (&now.sleeper, &now.mover) == (&seen.sleeper, &seen.mover))
        };
        match snapshot.by_id(id) {
            Some(agent) if agent.is_asleep() => {
                if seen.is_waking && is_current() {
                    waking::unmute(agent.pane.as_ref());
                    log::failure("state.failed", SLEEPS.at(id).change(|sleep| sleep.is_waking = false));
                }
                if seen.failure.is_none() && !Spool::of(id).is_empty() && !self.nudged.contains_key(id) {
                    self.nudged.insert(id.clone(), Instant::now());
                    seen.signal(WAKE_UP);
                }
            }
            // Its mover was killed, or a person has resumed it elsewhere.
            Some(agent) if agent.is_running() => {
                let is_falling =
                    agent.pane.is_none() || !agent.process.as_ref().is_some_and(|process| process.is_alive());
                let has_started =
                    snapshot.basis.tracked.get(id).is_some_and(|tracked| tracked.run.has_started);
                if is_falling || !is_current() {
                    return;
                }
                if has_started {
                    waking::finish(id, agent.pane.as_ref().filter(|_| seen.may_be_muted()));
                } else if seen.may_be_muted() && agent.state == State::Waiting {
                    waking::unmute(agent.pane.as_ref());
                }
            }
            _ if snapshot.is_lost(id) && !seen.is_told && is_current() => self.note_loss(snapshot, id, seen),
            _ => {}
        }
    }

    fn note_loss(&mut self, snapshot: &Snapshot, id: &AgentId, sleep: &Sleep) {
        let Some(tracked) = snapshot.basis.index.agents.get(id) else { return };
        let Some(at) = tracked.run.at.as_ref().filter(|at| at.server.is_local()) else { return };
        // A pane outlasts its sleeper, so one that has gone from a server that has others was closed by a person.
        let has_others =
            matches!(snapshot.servers.get(&at.socket), Some(Ok(server)) if !server.panes.is_empty());
        let was_closed =
            has_others && at.server.is_alive() && matches!(snapshot.servers.find(at), Found::Gone);
        if was_closed && sleep.sleeper.is_some() && !sleep.is_waking {
            log::failure("state.failed", registry::end_sleep(id, End::Closed));
            return;
        }

        // The listing may be from before its pane closed.
        if self.missed.insert(id.clone()) {
            return;
        }
        self.missed.remove(id);
        waking::unmute(snapshot.servers.panes().find(|pane| sleep.may_be_muted() && pane.at.same_place(at)));
        self.alerts.push(Alert::of_end(id, tracked, End::Asleep, recovery::remedy(snapshot, id), None));
        log::failure(
            "state.failed",
            SLEEPS.at(id).change(|sleep| (sleep.is_told, sleep.is_waking) = (true, false)),
        );
    }

    fn put_to_sleep(&mut self, snapshot: &Snapshot, config: &Config, waker: &Waker) -> Option<Duration> {
        let (Grace::After(after), None, None) = (config.sleep.after, &config.error, &snapshot.fault) else {
            return None;
        };
        if self.is_busy() {
            return Some(Duration::from_millis(500));
        }
        self.tried.retain(|_, at| at.elapsed() < after.clamp(NUDGE_AGAIN, LONGEST_REST));
        let (mut due, mut next) = (Vec::new(), None::<Duration>);
        for agent in snapshot
            .agents
            .iter()
            .filter(|agent| agent.state.is_at_rest() && !self.tried.contains_key(&agent.id))
        {
            // A key that its client has read is use too, and a client that has just woken needs a moment.
            let idle = clock::since(agent.since)
                .min(agent.pane.as_ref().and_then(|pane| pane.input_age()).unwrap_or(Duration::MAX));
            match after.max(NUDGE_AGAIN).checked_sub(idle) {
                Some(left) => next = next.into_iter().chain([left]).min(),
                None => due.extend(sleep::at_a_glance(snapshot, agent).is_none().then(|| agent.id.clone())),
            }
        }
        if !due.is_empty() {
            self.tried.extend(due.iter().map(|id| (id.clone(), Instant::now())));
            let (spare, handle) = (config.spare().unwrap_or_default().to_vec(), waker.handle.clone());
            self.thread = Some(std::thread::spawn(move || {
                for entry in sleep::run(&due, &spare, false)
                    .iter()
                    .filter(|entry| entry.outcome == SleepOutcome::Failed)
                {
                    log!(ERROR, "sleep.failed", error = entry.message, id = entry.id);
                }
                handle.wake();
            }));
        }
        next.filter(|&left| left < LONGEST_REST)
    }
}
