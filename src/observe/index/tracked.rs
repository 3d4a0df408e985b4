//! What is remembered of one agent from one snapshot to the next.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::activity::Activity;
use crate::model::event::LastTurn;
use crate::model::hosting::Hosting;
use crate::model::limit::Limit;
use crate::model::record::{AgentRecord, End, LastMode, Place, Run, Session, ShownMode};
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::model::team::LeadStatus;
use crate::observe::agent::{Agent, default_name};
use crate::observe::history::StateHistory;
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, Info, ProcessId};
use crate::sys::tmux::PaneRef;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    pub client: String,
    pub process: Option<ProcessId>,
    pub at: Option<PaneRef>,
    pub name: String,
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub was_teammate: bool,
    #[serde(alias = "course")]
    pub history: StateHistory,
    /// The last capture, and the second in which it was made.
    pub screen: Option<(i64, Screen)>,
    /// Since when the screen has shown the same conversation and no sign of a turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub still_since: Option<Monotonic>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosting: Option<Hosting>,
    /// The beginning of the last state that has its event in the journal.
    #[serde(default)]
    pub journaled: Option<Timestamp>,
    /// When the end of its run was put in the registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// It is no longer shown, and is kept only so that it would get its id again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// Its server has no other pane, and so ends if this one is closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_last_pane: bool,
    /// Its current process has got past its start-up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_started: bool,
    /// It has been seen in a turn, or at the end of one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_worked: bool,
    /// It has been resumed, or has worked in another session than its current one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_past: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lead: Option<ProcessId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown_mode: Option<ShownMode>,
    /// When its screen was last read, it could not have shown a change of mode.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hides_mode: bool,
    /// The second in which its screen was last read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen_read: Option<i64>,
    /// The last prompt or reply that has its event in the journal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpted: Option<Timestamp>,
    /// The processes that it had before it was resumed, of which other files may still tell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former: Vec<ProcessId>,
    /// The name that its pane's option or its client gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lead_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<LastTurn>,
    /// False in format 2 and if it was seen only from a sandbox, so that its record still gets its environment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_invocation: bool,
    /// It was resumed in the middle of a turn, and has not begun another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_interrupted: bool,
    /// It has just ended like this, as it would also have at the start of a shutdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubtful_end: Option<End>,
}

impl Tracked {
    pub fn of(agent: &Agent, history: StateHistory, before: Option<&Self>) -> Self {
        let same_run = before.filter(|before| before.process == agent.process);
        let record = agent.resumed_from.as_deref();
        let is_working = is_seen_at_work(agent);
        Self {
            client: agent.client.name().into(),
            process: agent.process.clone(),
            at: agent.at.clone(),
            name: agent.name.clone(),
            home: agent.home.clone(),
            cwd: agent.cwd.clone(),
            was_teammate: agent.teammate().is_some(),
            history,
            screen: None,
            still_since: None,
            team: agent.team_name().map(str::to_owned),
            session: session_of(agent, before),
            hosting: agent.hosting.clone(),
            journaled: before.and_then(|before| before.journaled),
            ended: same_run.and_then(|before| before.ended),
            is_hidden: false,
            place: agent.pane.as_ref().map(Place::of).or_else(|| same_run?.place.clone()),
            is_in_last_pane: same_run.is_some_and(|before| before.is_in_last_pane),
            has_started: is_working
                || agent.state.is_at_rest()
                || agent.hooks().is_some_and(|hooks| hooks.turn.is_some())
                || same_run.is_some_and(|before| before.has_started),
            has_worked: is_working
                || before.is_some_and(|before| before.has_worked)
                || record.is_some_and(|record| record.has_worked),
            has_past: record.is_some()
                || before.zip(agent.session_id()).is_some_and(|(before, now)| before.has_past_besides(now))
                || before.is_some_and(|before| before.has_past),
            lead: lead_of(agent).or_else(|| same_run?.lead.clone()),
            limit: agent.limit,
            shown_mode: shown_mode(agent)
                .unwrap_or_else(|| same_run.and_then(|before| before.shown_mode.clone())),
            hides_mode: hides_mode(agent).unwrap_or(same_run.is_some_and(|before| before.hides_mode)),
            screen_read: same_run.and_then(|before| before.screen_read),
            excerpted: before.and_then(|before| before.excerpted),
            former: match record {
                Some(record) => {
                    record.runs.iter().rev().take(4).filter_map(|run| run.process.clone()).collect()
                }
                None => before.map_or(Vec::new(), |before| before.former.clone()),
            },
            given_name: None,
            lead_name: None,
            last_turn: agent.last_turn.clone(),
            has_invocation: same_run.is_some_and(|before| before.has_invocation)
                || agent.at.as_ref().is_none_or(|at| !process::is_out_of_sight(at.server.pid)),
            is_interrupted: agent.is_interrupted,
            doubtful_end: same_run.and_then(|before| before.doubtful_end),
        }
    }

    /// For an agent that no snapshot has shown.
    pub fn unseen(
        client: &str,
        process: Option<ProcessId>,
        home: PathBuf,
        cwd: PathBuf,
        time: Timestamp,
    ) -> Self {
        Self {
            client: client.into(),
            process,
            at: None,
            name: default_name(client, &cwd),
            home,
            cwd,
            was_teammate: false,
            history: StateHistory::unknown(time),
            screen: None,
            still_since: None,
            team: None,
            session: None,
            hosting: None,
            journaled: None,
            ended: None,
            is_hidden: true,
            place: None,
            is_in_last_pane: false,
            has_started: false,
            has_worked: false,
            has_past: false,
            lead: None,
            limit: None,
            shown_mode: None,
            hides_mode: false,
            screen_read: None,
            excerpted: None,
            former: Vec::new(),
            given_name: None,
            lead_name: None,
            last_turn: None,
            has_invocation: false,
            is_interrupted: false,
            doubtful_end: None,
        }
    }

    /// For an agent of which only its record is left, and `run` has not been seen to end.
    pub fn recorded(record: &AgentRecord, run: &Run) -> Self {
        let AgentRecord { client, name, team, launch, session, has_worked, lead, limit, .. } = record.clone();
        let Run { process, pane, place, began, has_started, .. } = run.clone();
        let unseen = Self::unseen(&client, process, launch.config_folder, launch.folder, began);
        let (given_name, lead_name) = (record.given_name.clone(), record.lead_name.clone());
        Self {
            at: pane,
            name,
            given_name,
            lead_name,
            team,
            session,
            place,
            has_started,
            has_worked,
            lead,
            limit,
            shown_mode: record.shown_mode.clone(),
            ..unseen
        }
    }

    /// Whether it is more than a process that has taken this session up.
    pub fn has_past_besides(&self, session: &str) -> bool {
        let is_other = |own: &Session| own.id != session && !own.is_blank.unwrap_or(!self.has_worked);
        self.has_past || self.session.as_ref().is_some_and(is_other)
    }

    pub fn last_mode(&self) -> LastMode<'_> {
        LastMode::new(self.session.as_ref(), self.shown_mode.as_ref())
    }

    /// Whether it runs or ran on this host. Another host's teammates are only shown here.
    pub fn is_of_this_host(&self) -> bool {
        self.process
            .as_ref()
            .or(self.at.as_ref().map(|at| &at.server))
            .is_some_and(|id| id.host() == process::space())
    }
}

/// Its conversation, with the model that its screen last named if no hook does.
fn session_of(agent: &Agent, before: Option<&Tracked>) -> Option<Session> {
    let recorded = agent.resumed_from.as_ref().map(|record| &record.session);
    let earlier = recorded.or(before.map(|before| &before.session)).and_then(Option::as_ref);
    let session = agent.session.as_ref().or(earlier)?.clone().following(earlier);
    Some(Session {
        model: live_screen(agent).and_then(|screen| screen.model.clone()).or(session.model),
        ..session
    })
}

/// A title or a screen may show a client as busy while it starts, so those do not count.
fn is_seen_at_work(agent: &Agent) -> bool {
    let reports = [&agent.sources.status, &agent.sources.osc, &agent.sources.record, &agent.sources.hooks];
    matches!(agent.state, State::Done | State::Error | State::Background)
        || reports
            .into_iter()
            .flatten()
            .any(|report| report.activity != Activity::Ready && !report.activity.is_waiting())
}

fn lead_of(agent: &Agent) -> Option<ProcessId> {
    let teammate = agent.teammate()?;
    match (&teammate.lead, &teammate.lead_status) {
        (Some(lead), _) => Some(lead.process.clone()),
        (None, LeadStatus::Led(pid)) => Info::of(*pid).map(|info| info.id()),
        (None, _) => None,
    }
}

/// Its screen, unless it is leaving and may have begun to wipe that.
fn live_screen(agent: &Agent) -> Option<&Screen> {
    agent.screen.as_ref().filter(|_| agent.hooks().is_none_or(|hooks| hooks.ended.is_none()))
}

/// `None` if the screen does not say, and `Some(None)` if it agrees with the hooks.
fn shown_mode(agent: &Agent) -> Option<Option<ShownMode>> {
    let mode = live_screen(agent)?.permission_mode.as_deref()?;
    let by_hooks = agent.session.as_ref().and_then(|session| session.permission_mode.clone());
    Some((by_hooks.as_deref() != Some(mode)).then(|| ShownMode { mode: mode.into(), by_hooks }))
}

/// `None` if the screen was not read.
fn hides_mode(agent: &Agent) -> Option<bool> {
    let screen = live_screen(agent)?;
    let is_short = agent.pane.as_ref().is_some_and(|pane| pane.is_short());
    Some(screen.permission_mode.is_none() && (screen.hides_mode || is_short))
}
