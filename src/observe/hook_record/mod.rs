//! What one agent's hooks have said. Only its hooks write this file.

mod calls;
mod lineage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use calls::{OpenCall, OpenCalls};
pub use lineage::Lineage;

use crate::clients::{self, Client, Hook, HookEvent, TeamEvent};
use crate::model::activity::{Activity, Stamped};
use crate::model::deed::Failures;
use crate::model::event::Excerpt;
use crate::model::profile::Session;
use crate::model::reason::Dialog;
use crate::model::request::Call;
use crate::sys::process::{self, Env, Info, ProcessId, ProcessKey};
use crate::sys::store::{Format, Lifetime, Place, Writing};
use crate::sys::tmux::Inherited;
use crate::sys::{clock, text};

/// Tools of one batch start closer together than this. A later start means that the model has moved on.
const SAME_BATCH: Duration = Duration::from_millis(250);

/// A hook that is heard this soon after a change of mode may have been fired before it.
const HOOK_LAG: Duration = Duration::from_secs(2);
/// More than come between two looks of the watcher.
const MAX_EXCERPTS: usize = 4;

/// When each hook last fired, by the client's own name for the event.
pub type Fired = BTreeMap<String, Timestamp>;

#[derive(Clone, Serialize, Deserialize)]
pub struct HookRecord {
    pub process: ProcessId,
    pub client: String,
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub socket: Option<PathBuf>,
    pub server_pid: Option<u32>,
    pub lineage: Lineage,
    /// When a hook last fired.
    pub heard: Timestamp,
    #[serde(default)]
    pub fired: Fired,
    /// It has been told what there is to tell at a start.
    #[serde(default)]
    pub greeted: bool,
    #[serde(default, rename = "said")]
    pub state: HookState,
}

pub const HOOK_RECORDS: Format<HookRecord, ProcessKey> =
    Format::json("hook-record", Place::Shared("agents/*.json"), Writing::InPlace).kept(Lifetime::WithProcess);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HookState {
    /// Its session ids, newest last. `/clear` and `/resume` change the id and keep the process.
    pub sessions: Vec<String>,
    pub transcript: Option<String>,
    pub cwd: Option<String>,
    pub permission_mode: Option<String>,
    /// When the mod last changed that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode_changed: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub turn: Option<Stamped>,
    /// A dialog that a hook vouched for. No hook need say that it has closed.
    pub dialog: Option<Stamped>,
    pub asks: Vec<ToldRequest>,
    /// When the last of its requests ended.
    pub answered: Option<Timestamp>,
    /// The last request whose tool was seen to have run.
    pub ran: Option<String>,
    /// The tool that it last started.
    pub tool: Option<Call>,
    #[serde(skip_serializing_if = "OpenCalls::is_empty")]
    pub calls: OpenCalls,
    #[serde(skip_serializing_if = "Failures::is_empty")]
    pub failures: Failures,
    /// When it last left one conversation for another, as by `/clear`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switched: Option<Timestamp>,
    /// Its last turn ended with teammates still there.
    pub has_teammates: bool,
    /// It has spawned a teammate in a pane.
    pub has_spawned_panes: bool,
    /// The teammates inside its own process, and whether each is busy.
    pub inside: BTreeMap<String, bool>,
    /// Teammates whose dialogs were shown in its pane, and when.
    pub relayed: BTreeMap<String, Timestamp>,
    pub prompted: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// A person told it to quit.
    pub has_quit: bool,
    /// Whether its current session has had no prompt yet. Format 1 does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_blank: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_headless: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub announces_exit: bool,
    /// Its last prompts and replies, oldest first, which the watcher copies into the journal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<Excerpt>,
    /// The background tasks that ran when its last turn ended, each with the prompt during whose turn it began.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tasks: BTreeMap<String, Option<Timestamp>>,
    /// Only its next hook will tell that one of those has ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_hidden_task: bool,
    /// Whether a prompt is scheduled, if its last turn has ended and said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_schedule: Option<bool>,
    /// The team and name that it gave as a teammate.
    pub introduced: Option<(String, String)>,
}

/// A permission request that no hook has closed. Whether anybody is asked is for other sources to say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToldRequest {
    pub id: String,
    pub call: Call,
    #[serde(default)]
    pub dialog: Dialog,
    pub subagent: Option<String>,
    /// The client's id for the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    pub at: Timestamp,
}

impl HookRecord {
    pub fn new(agent: &Info, client: &'static dyn Client) -> Self {
        let env = Env::own();
        // Some clients clear their hooks' environment.
        let inherited = Inherited::from(&env).or_else(|| Inherited::from(&Env::of(agent.pid)));
        Self {
            process: agent.id(),
            client: client.name().into(),
            home: storable(client.home(&env)),
            cwd: storable(process::cwd(agent.pid).unwrap_or_default()),
            server_pid: inherited.as_ref().map(|inherited| inherited.server_pid),
            socket: inherited.map(|inherited| inherited.socket),
            lineage: lineage(agent, client),
            heard: clock::now(),
            fired: Fired::new(),
            greeted: false,
            state: HookState::default(),
        }
    }

    /// Whether a person can meet it: on a terminal of its own, or under its client's daemon.
    pub fn is_listed(&self) -> bool {
        let daemon = clients::named(&self.client).and_then(|client| client.daemon());
        !self.lineage.processes().is_empty()
            || daemon.is_some_and(|daemon| {
                !daemon.conversations(&self.home, &|pid| pid != self.process.pid).is_empty()
            })
    }

    pub fn session(&self) -> Option<Session> {
        let HookState { sessions, transcript, permission_mode, model, cwd, is_blank, .. } = &self.state;
        Some(Session {
            id: sessions.last()?.clone(),
            transcript: transcript.clone(),
            permission_mode: permission_mode.clone(),
            model: model.clone(),
            folder: cwd.clone(),
            is_blank: *is_blank,
        })
    }
}

/// JSON cannot hold a path that is not UTF-8.
pub fn storable(path: PathBuf) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

impl HookState {
    pub fn apply(&mut self, hook: &Hook, now: Timestamp) {
        let actor = &hook.subagent;
        let stamp = |activity| Some(Stamped { activity, at: now });
        let asks_before = self.asks.len();
        self.calls.apply(hook, now);
        if let Some(deed) = &hook.deed {
            self.failures.note(deed, hook.call_id.as_deref(), actor.as_deref());
        }
        match &hook.event {
            HookEvent::MayAsk(call, dialog) => self.ask(call, dialog, actor, now),
            HookEvent::Asking(reason) => self.dialog = stamp(Activity::Waiting(reason.clone())),
            HookEvent::AskingFor(name) => {
                self.relayed.insert(text::line(name, 1000), now);
                self.dialog = stamp(Activity::Waiting(Dialog::Permission.saying("permission prompt")));
            }
            HookEvent::ToolStarted(_) => {
                self.asks.retain(|ask| ask.subagent != *actor || clock::between(ask.at, now) < SAME_BATCH)
            }
            HookEvent::ToolEnded(call) => {
                let ended = self
                    .asks
                    .extract_if(.., |ask| ask.subagent == *actor && ask.call.fingerprint == call.fingerprint);
                self.ran = ended.last().map(|ask| ask.id).or(self.ran.take());
            }
            HookEvent::Finished { .. } | HookEvent::Interrupted | HookEvent::Failed(_) => {
                self.asks.retain(|ask| ask.subagent != *actor)
            }
            _ => {}
        }
        if self.asks.len() < asks_before && self.asks.is_empty() {
            self.dialog = None;
            self.answered = Some(now);
        }
        self.follow_team(hook);
        // A subagent neither finishes nor unblocks its parent.
        if actor.is_none() {
            self.apply_own(hook, now);
        }
    }

    fn apply_own(&mut self, hook: &Hook, now: Timestamp) {
        if let Some(session) = hook.session.as_ref().filter(|&session| self.sessions.last() != Some(session))
        {
            if matches!(hook.event, HookEvent::Started { .. }) && !self.sessions.is_empty() {
                self.switched = Some(now);
            }
            self.sessions.retain(|known| known != session);
            self.sessions.push(session.clone());
            // The first is kept: it is the one that a team is named after.
            if self.sessions.len() > 32 {
                self.sessions.remove(1);
            }
        }
        self.transcript = hook.transcript.clone().or(self.transcript.take());
        self.cwd = hook.cwd.clone().or(self.cwd.take());
        if self.mode_changed.is_none_or(|at| clock::has_passed(HOOK_LAG, at, now)) {
            self.mode_changed = None;
            self.permission_mode = hook.permission_mode.clone().or(self.permission_mode.take());
        }
        self.model = hook.model.clone().or(self.model.take());
        self.is_headless |= hook.is_headless;
        let activity = match &hook.event {
            HookEvent::Started { .. } => Activity::Ready,
            HookEvent::Prompted(prompt) => {
                let asked = Excerpt::new(now, false, hook.asked.as_ref().unwrap_or(prompt));
                if asked.is_some() {
                    self.failures = Failures::default();
                }
                self.note(asked);
                self.prompted = Some(now);
                Activity::Working
            }
            HookEvent::ToolStarted(call) => {
                self.tool = Some(call.clone());
                Activity::Working
            }
            HookEvent::Busy | HookEvent::ToolEnded(_) | HookEvent::Answered => Activity::Working,
            HookEvent::Finished { background, teammates } => {
                self.note(hook.reply.as_ref().and_then(|reply| Excerpt::new(now, true, reply)));
                (self.has_teammates, self.has_hidden_task) = (*teammates, hook.has_hidden_task);
                let began =
                    |task: &String| (task.clone(), self.tasks.get(task).copied().unwrap_or(self.prompted));
                self.tasks = hook.tasks.iter().map(began).collect();
                if *background { Activity::Background } else { Activity::Finished }
            }
            HookEvent::Interrupted => Activity::Interrupted,
            HookEvent::Failed(reason) => Activity::Failed(reason.clone()),
            HookEvent::Ending => {
                self.has_quit = hook.is_quitting;
                self.ended = Some(now);
                return;
            }
            HookEvent::WillAnnounceExit => {
                (self.announces_exit, self.ended) = (true, None);
                return;
            }
            HookEvent::MayAsk(..) | HookEvent::Asking(_) | HookEvent::AskingFor(_) | HookEvent::Other => {
                return;
            }
        };
        if self.asks.is_empty() || matches!(hook.event, HookEvent::Prompted(_) | HookEvent::Started { .. }) {
            self.dialog = None;
        }
        // The same end, told twice, is one end.
        let is_echo = |turn: &Stamped| {
            activity != Activity::Working
                && turn.activity == activity
                && clock::between(turn.at, now) < SAME_BATCH
        };
        if !self.turn.as_ref().is_some_and(is_echo) {
            self.turn = Some(Stamped { activity, at: now });
        }
        self.has_schedule = hook.has_schedule;
        self.is_blank = Some(matches!(hook.event, HookEvent::Started { .. }) && hook.is_blank);
        self.ended = None;
    }

    fn note(&mut self, excerpt: Option<Excerpt>) {
        // With our hooks installed twice, each is reported twice.
        let is_repeat = |new: &Excerpt| {
            self.excerpts
                .last()
                .is_some_and(|last| last.kind() == new.kind() && clock::between(last.at, new.at) < SAME_BATCH)
        };
        let new = excerpt.filter(|new| !is_repeat(new));
        self.excerpts.extend(new);
        self.excerpts.drain(..self.excerpts.len().saturating_sub(MAX_EXCERPTS));
    }

    /// With our hooks installed twice, each request is reported twice.
    fn ask(&mut self, call: &Call, dialog: &Dialog, actor: &Option<String>, now: Timestamp) {
        let is_same = |ask: &ToldRequest| ask.subagent == *actor && ask.call == *call;
        if !self.asks.iter().any(|ask| is_same(ask) && clock::between(ask.at, now) < Duration::from_secs(1)) {
            self.asks.retain(|ask| !is_same(ask));
            self.asks.drain(..self.asks.len().saturating_sub(15));
            self.asks.push(ToldRequest {
                id: format!("r{}", text::random(4)),
                call: call.clone(),
                dialog: dialog.clone(),
                subagent: actor.clone(),
                call_id: self.calls.id_of(call, actor),
                at: now,
            });
        }
    }

    fn follow_team(&mut self, hook: &Hook) {
        match &hook.team {
            Some(TeamEvent::Spawned { .. }) => self.has_spawned_panes = true,
            Some(TeamEvent::SpawnedInside { name }) => drop(self.inside.entry(name.clone()).or_insert(true)),
            Some(TeamEvent::Messaged { to }) => {
                let addressed =
                    self.inside.iter_mut().filter(|(name, _)| to.as_ref().is_none_or(|to| to == *name));
                addressed.for_each(|(_, busy)| *busy = true);
            }
            Some(TeamEvent::Idle { name, .. })
                if hook.subagent.is_some() || self.inside.contains_key(name) =>
            {
                self.inside.insert(name.clone(), false);
            }
            Some(TeamEvent::Idle { team, name }) => {
                self.introduced = Some((team.clone(), name.clone()));
                if self.turn.as_ref().is_none_or(|turn| turn.activity.is_in_turn()) {
                    self.turn = Some(Stamped { activity: Activity::Finished, at: clock::now() });
                }
            }
            _ => {}
        }
    }

    /// Whether its turn is over, and all that runs in the background is from earlier turns, as a dev server is.
    pub fn has_only_old_tasks(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.activity == Activity::Background)
            && !self.tasks.is_empty()
            && self.tasks.values().all(|began| *began != self.prompted)
    }

    /// What the hooks say now, given that any dialog from before `cleared` was seen to close.
    pub fn reading(&self, cleared: Option<Timestamp>) -> Option<Stamped> {
        self.dialog
            .clone()
            .filter(|dialog| clock::is_after(Some(dialog.at), cleared, clock::now()))
            .or(self.turn.clone())
    }
}

/// The tmux servers that these agents have named.
pub fn sockets(records: &[HookRecord]) -> BTreeSet<PathBuf> {
    records
        .iter()
        .filter(|record| record.process.is_local())
        .filter_map(|record| record.socket.clone())
        .collect()
}

pub fn lineage(agent: &Info, client: &'static dyn Client) -> Lineage {
    Lineage::of(agent, client, |above| HOOK_RECORDS.at(&above.key()).exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_from_before_the_mods_change_of_mode_does_not_undo_that() {
        let now = clock::now();
        let mut state = HookState {
            permission_mode: Some("plan".into()),
            mode_changed: Some(now),
            ..HookState::default()
        };
        let hook = Hook { permission_mode: Some("default".into()), ..Hook::default() };
        state.apply(&hook, now);
        assert_eq!(state.permission_mode.as_deref(), Some("plan"));
        state.apply(&hook, now + HOOK_LAG);
        assert_eq!(state.permission_mode.as_deref(), Some("default"));
    }
}
