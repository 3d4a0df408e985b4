//! Decides when to alert: once per change, with a burst gathered into one.

use std::collections::BTreeMap;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::team_done::TeamsDone;
use crate::engine::alerts::{self, Alert};
use crate::engine::config::Config;
use crate::engine::recovery;
use crate::engine::registry::journal;
use crate::engine::stop::scrollback;
use crate::engine::told::{self, Told};
use crate::model::event::{Event, EventKind};
use crate::model::id::AgentId;
use crate::model::record::End;
use crate::model::state::State;
use crate::model::status::Notice;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::process::ProcessId;

/// A change must last this long. Clients blink through states between a turn and a queued message.
const QUIET: Duration = Duration::from_millis(500);
/// A burst that goes on is announced after this long anyway.
const LONGEST: Duration = Duration::from_secs(2);
/// How often to look at a push that is due or under way.
const RETRY_POLL: Duration = Duration::from_secs(1);

/// An agent may be refused once more just after a reset.
const LIMIT_KEPT_FOR: Duration = Duration::from_secs(60);

pub struct Alerter {
    /// The number of the last event that has been read from the journal.
    read: u64,
    /// For each agent, the change that is yet to be announced.
    pending: BTreeMap<AgentId, Event>,
    /// The changes that could not be written down, which every snapshot finds again.
    unrecorded: Vec<(AgentId, EventKind)>,
    /// The alerts that come from no event.
    others: Vec<Alert>,
    /// When each usage limit that has been announced is reset.
    limits: Vec<Timestamp>,
    teams: TeamsDone,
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

impl Alerter {
    pub fn load() -> Self {
        let Told { last_event, limits, .. } = Told::load();
        Self {
            read: last_event,
            limits,
            pending: BTreeMap::new(),
            unrecorded: Vec::new(),
            others: Vec::new(),
            teams: TeamsDone::default(),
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
        let changes = new.filter(|event| match event.kind {
            // A quick turn may leave no change of state.
            EventKind::Replied { .. } => {
                snapshot.by_id(&event.agent).is_some_and(Agent::is_done_behind_old_tasks)
            }
            _ => matches!(event.kind, EventKind::Changed { .. } | EventKind::Ended { .. }),
        });
        self.pending.extend(changes.map(|event| (event.agent.clone(), event)).collect::<Vec<_>>());
        self.unrecorded = snapshot.unrecorded.iter().map(key).collect();
        if snapshot.basis.index.revision > 0 {
            self.read = last;
        }
        self.pending.retain(|id, event| match (&event.kind, snapshot.by_id(id)) {
            (
                EventKind::Changed { state: State::Background, .. } | EventKind::Replied { .. },
                Some(agent),
            ) => agent.is_done_behind_old_tasks() && !agent.pane.as_ref().is_some_and(|pane| pane.viewed),
            (EventKind::Changed { state, .. }, Some(agent)) => {
                agent.state == *state
                    && !(agent.is_unread && *state == State::Done)
                    && matches!(state, State::Waiting | State::Done | State::Error)
            }
            (EventKind::Ended { end }, _) => is_news(snapshot, id, *end),
            _ => false,
        });
    }

    /// Waits for the channels that are still sending. Each has its own time limit.
    pub fn finish(self) {
        let retry = self.retry.map(|(_, thread)| thread);
        self.channels.into_iter().chain(retry).for_each(|thread| drop(thread.join()));
    }

    /// Sends what is due, and says when to be asked again.
    pub fn review(
        &mut self,
        snapshot: &Snapshot,
        config: &Config,
        notices: Vec<Notice>,
        others: Vec<Alert>,
    ) -> Option<Duration> {
        notices.iter().for_each(told::add_notice);
        self.others.extend(notices.into_iter().map(|notice| Alert::notice(notice.text)).chain(others));
        let mut burst = self.announce(snapshot, config);
        let (teams, quiet) = self.teams.review(snapshot);
        if !teams.is_empty() {
            self.others.extend(teams);
            burst = self.announce(snapshot, config);
        }
        burst.into_iter().chain(quiet).chain(self.retry_pushes(config)).min()
    }

    fn retry_pushes(&mut self, config: &Config) -> Option<Duration> {
        let wait = alerts::outbox::due_in()?;
        let is_retrying = |(began, thread): &(Instant, JoinHandle<()>)| {
            !thread.is_finished() || began.elapsed() < RETRY_POLL
        };
        // A configuration in error may have lost its URL, which would pass for pushes that were switched off.
        let is_known = config.error.is_none() || !config.alerts.ntfy_url.is_empty();
        if wait.is_zero() && is_known && !self.retry.as_ref().is_some_and(is_retrying) {
            self.retry = Some((Instant::now(), alerts::retry_pushes(&config.alerts)));
        }
        Some(wait.max(RETRY_POLL))
    }

    fn announce(&mut self, snapshot: &Snapshot, config: &Config) -> Option<Duration> {
        self.channels.retain(|thread| !thread.is_finished());
        self.read_events(snapshot);
        let (size, now) = (self.pending.len() + self.others.len(), Instant::now());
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
        let pending = std::mem::take(&mut self.pending);
        let mut batch = self.changes(snapshot, &pending);
        batch.extend(pending.values().filter_map(|event| end_alert(snapshot, event)));
        batch.append(&mut self.others);
        Told::edit(|told| {
            told.last_event = self.read;
            told.limits = self.limits.clone();
        });
        self.channels.extend(alerts::send(batch, &config.alerts, snapshot.servers.live().cloned().collect()));
        None
    }

    /// The alerts for changes of state. A usage limit is announced once, however many agents it goes on to stop.
    fn changes(&mut self, snapshot: &Snapshot, pending: &BTreeMap<AgentId, Event>) -> Vec<Alert> {
        self.limits.retain(|&resets_at| clock::since(resets_at) < LIMIT_KEPT_FOR);
        let is_repeat = |agent: &Agent| {
            agent.profile.limit.is_some_and(|limit| self.limits.iter().any(|&known| limit.resets_with(known)))
        };
        let is_due = |agent: &&Agent| {
            agent.is_running()
                && pending.contains_key(&agent.id)
                && !snapshot.only_relays(agent)
                && !is_repeat(agent)
        };
        let agents: Vec<&Agent> = snapshot.agents.iter().filter(is_due).collect();
        self.limits.extend(agents.iter().filter_map(|agent| Some(agent.profile.limit?.resets_at)));
        let alert = |agent: &Agent| {
            let is_finished = matches!(agent.state, State::Done | State::Background);
            Alert::of(agent, is_finished && self.teams.note(snapshot, agent))
        };
        agents.into_iter().map(alert).collect()
    }
}

/// A restart of the machine is no news to whoever has just logged in, and an orphan's crash is none to anybody.
fn is_news(snapshot: &Snapshot, id: &AgentId, end: End) -> bool {
    let Some(tracked) = snapshot.basis.index.agents.get(id) else { return false };
    let is_missed_by_lead =
        tracked.profile.lead.as_ref().is_some_and(ProcessId::is_alive) && snapshot.running(id).is_none();
    match end {
        End::Crashed if is_missed_by_lead => true,
        // It has given up between its first hook and its first turn.
        End::Unknown => is_missed_by_lead && tracked.run.has_started && !tracked.profile.has_worked,
        End::Crashed | End::ServerLost => snapshot.is_lost(id),
        _ => false,
    }
}

fn end_alert(snapshot: &Snapshot, Event { agent: id, kind, .. }: &Event) -> Option<Alert> {
    let EventKind::Ended { end } = kind else { return None };
    let tracked = snapshot.basis.index.agents.get(id)?;
    Some(Alert::of_end(
        id,
        tracked,
        *end,
        recovery::remedy(snapshot, id),
        scrollback::just_saved(id).as_deref(),
    ))
}
