//! Decides when to alert: once per change, with a burst gathered into one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::engine::alerts::{self, Alert};
use crate::engine::config::Config;
use crate::engine::registry::journal;
use crate::model::event::{Event, EventKind};
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::store::{self, log};

/// A change must last this long. Clients blink through states between a turn and a queued message.
const QUIET: Duration = Duration::from_millis(500);
/// A burst that goes on is announced after this long anyway.
const LONGEST: Duration = Duration::from_secs(2);
/// How often to look at a push that is due or under way.
const RETRY_POLL: Duration = Duration::from_secs(1);

pub struct Alerter {
    /// The number of the last event that has been read from the journal.
    read: u64,
    /// For each agent, the change that is yet to be announced.
    pending: BTreeMap<String, Event>,
    /// The changes that could not be written down, which every snapshot finds again.
    unrecorded: Vec<(String, EventKind)>,
    notices: Vec<String>,
    burst: Option<Burst>,
    channels: Vec<JoinHandle<()>>,
    /// The last retry of pushes, and when it began.
    retry: Option<(Instant, JoinHandle<()>)>,
}

struct Burst {
    began: Instant,
    grew: Instant,
    size: usize,
}

/// How far the journal has been announced, so that the next watcher repeats nothing.
#[derive(Default, Serialize, Deserialize)]
struct Announced {
    last_event: u64,
}

impl store::Format for Announced {}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<Announced>("announced.json");
}

fn path() -> PathBuf {
    store::local("announced.json")
}

impl Alerter {
    pub fn load() -> Self {
        Self {
            read: store::read_slot::<Announced>(&path()).unwrap_or_default().last_event,
            pending: BTreeMap::new(),
            unrecorded: Vec::new(),
            notices: Vec::new(),
            burst: None,
            channels: Vec::new(),
            retry: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.burst.is_some()
    }

    /// The number of the last event, if all up to that one have been dealt with.
    pub fn caught_up(&self) -> Option<u64> {
        self.pending.is_empty().then_some(self.read)
    }

    /// Reads the events up to the snapshot, and keeps the changes that deserve an alert and still hold.
    fn read_events(&mut self, snapshot: &Snapshot) {
        let last = snapshot.basis.index.last_event;
        let lines = if last > self.read { journal::after(self.read) } else { Vec::new() };
        let recorded = lines.into_iter().take_while(|line| line.number <= last).map(|line| line.event);
        let key = |event: &Event| (event.agent.clone(), event.kind.clone());
        let new = recorded
            .chain(snapshot.unrecorded.iter().cloned())
            .filter(|event| !self.unrecorded.contains(&key(event)));
        let changes = new.filter(|event| matches!(event.kind, EventKind::Changed { .. }));
        self.pending.extend(changes.map(|event| (event.agent.clone(), event)).collect::<Vec<_>>());
        self.unrecorded = snapshot.unrecorded.iter().map(key).collect();
        if snapshot.basis.index.revision > 0 {
            self.read = last;
        }
        self.pending.retain(|id, event| match (&event.kind, snapshot.by_id(id)) {
            (EventKind::Changed { state, .. }, Some(agent)) => {
                agent.state == *state && matches!(state, State::Waiting | State::Done | State::Error)
            }
            _ => false,
        });
    }

    /// Waits for the channels that are still sending. Each has its own time limit.
    pub fn finish(self) {
        let retry = self.retry.map(|(_, thread)| thread);
        self.channels.into_iter().chain(retry).for_each(|thread| drop(thread.join()));
    }

    /// Sends what is due, and says when to be asked again.
    pub fn review(&mut self, snapshot: &Snapshot, config: &Config, notices: Vec<String>) -> Option<Duration> {
        let burst = self.announce(snapshot, config, notices);
        burst.into_iter().chain(self.retry_pushes(config)).min()
    }

    fn retry_pushes(&mut self, config: &Config) -> Option<Duration> {
        let wait = alerts::outbox::due_in()?;
        let is_retrying = |(began, thread): &(Instant, JoinHandle<()>)| {
            !thread.is_finished() || began.elapsed() < RETRY_POLL
        };
        // A configuration in error has no URL, which would pass for pushes that were switched off.
        if wait.is_zero() && config.error.is_none() && !self.retry.as_ref().is_some_and(is_retrying) {
            self.retry = Some((Instant::now(), alerts::retry_pushes(&config.alerts)));
        }
        Some(wait.max(RETRY_POLL))
    }

    fn announce(&mut self, snapshot: &Snapshot, config: &Config, notices: Vec<String>) -> Option<Duration> {
        notices.iter().for_each(|notice| alerts::notices::add(notice));
        self.notices.extend(notices);
        self.channels.retain(|thread| !thread.is_finished());
        self.read_events(snapshot);
        let news: Vec<&Agent> =
            snapshot.agents.iter().filter(|agent| self.pending.contains_key(&agent.id)).collect();
        let (size, now) = (news.len() + self.notices.len(), Instant::now());
        let old = self.burst.take();
        if size == 0 {
            return None;
        }
        let burst = match old {
            Some(old) => Burst { grew: if size > old.size { now } else { old.grew }, size, ..old },
            None => Burst { began: now, grew: now, size },
        };
        let left =
            QUIET.saturating_sub(burst.grew.elapsed()).min(LONGEST.saturating_sub(burst.began.elapsed()));
        if !left.is_zero() {
            self.burst = Some(burst);
            return Some(left);
        }
        self.pending.clear();
        log::failure("state.failed", store::update_slot(&path(), |_| Announced { last_event: self.read }));
        let changes = news.into_iter().filter(|agent| !snapshot.only_relays(agent)).map(Alert::of);
        let batch = changes.chain(self.notices.drain(..).map(Alert::notice)).collect();
        self.channels.extend(alerts::send(batch, &config.alerts, snapshot.servers.live().cloned().collect()));
        None
    }
}
