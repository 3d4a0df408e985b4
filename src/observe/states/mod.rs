//! Reads every agent's sources, and settles its state.

mod screens;
mod teams;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::agent::{Agent, Role};
use super::history::{Now, StateHistory};
use super::hook_record::Ask;
use super::index::{Index, Tracked};
use super::merge::{self, Reading, Source, Sources, Verdict};
use super::resuming::Claim;
use super::{dialog, last_turn, limit, tap};
use crate::clients::{self, Instance};
use crate::model::activity::{Activity, Stamped};
use crate::model::limit::Limit;
use crate::model::reason::Dialog;
use crate::model::record::Session;
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::sys::clock::{self, Monotonic};
use crate::sys::process::{self, Life};
use crate::sys::text;
use crate::sys::tmux::ansi::Row;
use crate::sys::tmux::{Found, Servers};

/// A request's hook fires this close to its dialog.
const ASK_SLACK: Duration = Duration::from_secs(2);
/// A running turn changes the screen more often than this.
const STILL_FOR: Duration = Duration::from_secs(3);
const SUSPENDED: &str = "suspended; `fg` in its shell resumes it";

/// Gives each agent its state, and returns what to remember of them.
pub fn settle(
    agents: &mut [Agent],
    index: &Index,
    servers: &Servers,
    time: Timestamp,
) -> BTreeMap<String, Tracked> {
    let before = |agent: &Agent| index.agents.get(&agent.id);
    let mut fixed: Vec<Option<(State, String)>> =
        agents.iter().map(|agent| without_sources(agent, servers)).collect();
    for (agent, _) in agents.iter_mut().zip(&fixed).filter(|(_, fixed)| fixed.is_none()) {
        read_sources(agent, before(agent));
    }
    let wanted = |(agent, fixed): (&Agent, &Option<_>)| {
        fixed.is_none() && screens::is_needed(agent, before(agent), time)
    };
    let wanted: Vec<bool> = agents.iter().zip(&fixed).map(wanted).collect();
    let screens = screens::read(agents, &wanted, index, servers, time);
    for (agent, screen) in agents.iter_mut().zip(&screens) {
        agent.screen = screen.as_ref().map(|(_, screen)| screen.clone());
        agent.sources.screen = agent.screen.as_ref().and_then(|screen| screen.activity.clone());
    }
    let mut verdicts: Vec<Option<Verdict>> =
        agents.iter().map(|agent| merge::merge(&agent.sources, time)).collect();
    let still_since: Vec<Option<Monotonic>> =
        agents.iter().map(|agent| still_since(agent, before(agent))).collect();
    teams::relate(agents, &mut verdicts, index, time);
    for (n, agent) in agents.iter().enumerate() {
        if let Some(doubt) =
            verdicts[n].as_ref().and_then(|verdict| doubt(agent, verdict, still_since[n], time))
        {
            verdicts[n] = None;
            fixed[n] = Some((State::Unknown, doubt.into()));
        }
    }
    let mut tracked = BTreeMap::new();
    let screens = screens.into_iter().zip(still_since);
    for (((agent, verdict), fixed), (screen, still_since)) in
        agents.iter_mut().zip(verdicts).zip(fixed).zip(screens)
    {
        let before = before(agent);
        agent.limit = limit::find(agent, earlier_limit(agent, before, time), time);
        agent.is_interrupted = is_interrupted(agent, before);
        let history = conclude(agent, verdict, fixed, before.map(|tracked| &tracked.history), time);
        agent.last_turn = last_turn::follow(agent, before.and_then(|before| before.last_turn.clone()), time);
        let mut now = Tracked { still_since, ..Tracked::of(agent, history, before) };
        now.screen_read = screen.as_ref().map(|(second, _)| *second).or(now.screen_read);
        now.screen = screen;
        if let Some(Ok(server)) = agent.pane.as_ref().and_then(|pane| servers.get(&pane.at.socket)) {
            now.is_in_last_pane = server.panes.len() == 1;
        }
        tracked.insert(agent.id.clone(), now);
    }
    tracked
}

/// A limit outlasts a resume, and not a change of conversation. A client that starts may name another for a moment.
fn earlier_limit(agent: &Agent, before: Option<&Tracked>, time: Timestamp) -> Option<Limit> {
    if let Some(record) = &agent.resumed_from {
        // Whoever has quit an agent, or reopens it by hand after the reset, has not asked for it to go on.
        let is_resumed_by_us = Claim::exists(&agent.id, agent.at.as_ref());
        let limit = record.limit?;
        let is_meant_to_go_on = record.lost.is_some() && (is_resumed_by_us || limit.holds(time));
        let limit = Limit { is_called_off: limit.is_called_off || !is_meant_to_go_on, ..limit };
        return (!limit.is_called_off || limit.holds(time)).then_some(limit);
    }
    let before = before?;
    let has_changed =
        before.session.as_ref().zip(agent.session_id()).is_some_and(|(then, now)| then.id != now);
    before.limit.filter(|_| !before.has_started || !has_changed)
}

/// True for an agent that was resumed in the middle of a turn, until it begins another turn or conversation.
fn is_interrupted(agent: &Agent, before: Option<&Tracked>) -> bool {
    let was_so = match &agent.resumed_from {
        Some(record) => record.last_real_run().is_some_and(|run| run.was_interrupted),
        None => before.is_some_and(|before| before.is_interrupted),
    };
    let mut reports = [&agent.sources.hooks, &agent.sources.record].into_iter().flatten();
    was_so
        && !agent.has_been_prompted()
        && reports.all(|report| report.activity == Activity::Ready)
        && agent.session.as_ref().is_none_or(|session| session.is_blank != Some(true))
}

/// The state of an agent whose sources cannot be believed, since its process is not seen to run.
fn without_sources(agent: &Agent, servers: &Servers) -> Option<(State, String)> {
    let life = match (&agent.process, &agent.pane) {
        (Some(process), _) => process.life(),
        (None, Some(pane)) if pane.process.is_none() => Life::Gone,
        (None, _) => Life::Unknown,
    };
    match (life, agent.at.as_ref().map(|at| servers.find(at))) {
        _ if agent.is_moving => Some((State::Unknown, "it is moving under its client's daemon".into())),
        (Life::Gone, _) => Some((State::Exited, String::new())),
        (_, Some(Found::Unknown(why))) if life == Life::Unknown || agent.record.is_none() => {
            Some((State::Unknown, why))
        }
        (Life::Unknown, _) => Some((State::Unknown, "no agent has been seen in its pane".into())),
        (Life::Alive, _) => None,
    }
}

fn still_since(agent: &Agent, before: Option<&Tracked>) -> Option<Monotonic> {
    let conversation = agent.screen.as_ref()?.conversation.as_ref()?;
    let is_same = |before: &&Tracked| {
        before.screen.as_ref().is_some_and(|(_, screen)| screen.conversation.as_ref() == Some(conversation))
    };
    before.filter(is_same).and_then(|before| before.still_since).or(Some(Monotonic::now()))
}

/// Why a source's word that work is going on cannot be believed, if it cannot.
fn doubt(
    agent: &Agent,
    verdict: &Verdict,
    still_since: Option<Monotonic>,
    time: Timestamp,
) -> Option<&'static str> {
    let Reading { activity, at, source } = &verdict.reading;
    // No hook tells of Esc, and here the screen cannot either.
    let is_unconfirmed = verdict.is_open
        && matches!(source, Source::Hooks | Source::StatusFile)
        && agent.sources.title.is_none()
        && at.is_some_and(|at| clock::has_passed(STILL_FOR, at, time))
        && still_since.is_some_and(|since| since.elapsed() >= STILL_FOR);
    match activity {
        Activity::Working | Activity::Background if agent.is_suspended() => Some(SUSPENDED),
        Activity::Working | Activity::Waiting(_) if is_unconfirmed => Some(unreadable(agent)),
        _ => None,
    }
}

fn unreadable(agent: &Agent) -> &'static str {
    match agent.pane.as_ref().is_some_and(|pane| pane.is_short()) {
        true => "its pane is too short to show whether a turn runs",
        false => "its screen does not show whether a turn runs",
    }
}

impl Agent {
    pub fn instance(&self) -> Option<Instance<'_>> {
        let title = self.pane.as_ref().map_or("", |pane| pane.title.trim());
        let (session, osc) = (self.session_id(), self.sources.osc.as_ref());
        Some(Instance {
            process: self.process.as_ref()?,
            home: &self.home,
            cwd: &self.cwd,
            title,
            session,
            osc,
        })
    }

    pub fn read_screen(&self, rows: &[Row]) -> Screen {
        clients::read_screen(self.client, self.instance().as_ref(), rows)
    }

    /// Whether only our hook tells of the end of its turns. That runs beside the user's, which may hold a turn open.
    pub fn ends_turns_by_hook(&self) -> bool {
        let Sources { status, osc, record, hooks, leads, .. } = &self.sources;
        hooks.is_some() && osc.is_none() && record.is_none() && (status.is_none() || *leads)
    }

    /// Whether its pane shows a turn, whatever that hook has said.
    pub fn shows_turn(&self) -> bool {
        self.ends_turns_by_hook() && self.sources.screen == Some(Activity::Working)
    }

    pub fn asks_several(&self) -> bool {
        self.hooks().is_some_and(|hooks| hooks.asks.len() > 1)
    }

    pub fn is_suspended(&self) -> bool {
        self.process.as_ref().is_some_and(|agent| agent.is_alive() && process::is_suspended(agent.pid))
    }

    /// Whether the pane shows this agent, and not the shell that it was suspended to or another conversation.
    pub fn is_in_front(&self) -> bool {
        self.pane.is_some()
            && self.hosting.as_ref().is_none_or(|hosting| hosting.is_shown)
            && self
                .process_in_pane()
                .and_then(|process| process.info())
                .is_some_and(|info| info.holds_foreground())
    }
}

fn read_sources(agent: &mut Agent, before: Option<&Tracked>) {
    let (cleared, overruled) =
        before.map_or((None, None), |before| (before.history.cleared, before.history.overruled));
    let osc = agent.at.as_ref().filter(|_| agent.client.sends_osc()).and_then(tap::latest);
    let Some(instance) = agent.instance() else { return };
    let report = agent.client.report(&Instance { osc: osc.as_ref(), ..instance });
    let unblocked = [&report.status, &osc]
        .into_iter()
        .flatten()
        .filter(|report| !report.activity.is_waiting())
        .map(|report| report.at);
    let hooks = agent.hooks().and_then(|hooks| hooks.reading(unblocked.max().max(cleared)));
    let hooks = hooks.map(|told| {
        if told.activity.is_in_turn() && !clock::is_after(Some(told.at), overruled, clock::now()) {
            Stamped { activity: Activity::Interrupted, ..told }
        } else {
            told
        }
    });
    let leads = matches!(agent.role, Role::Lead) || agent.hooks().is_some_and(|hooks| hooks.has_teammates);
    let title = agent.client.title(&instance);
    let (status, record, hooks_are_early) =
        (report.status, report.record, agent.client.tells_of_dialogs_early());
    let has_hidden_task = agent.hooks().is_some_and(|hooks| hooks.has_hidden_task);
    agent.sources =
        Sources { status, osc, record, hooks, title, screen: None, leads, hooks_are_early, has_hidden_task };
    // Hooks know more of a session than its id, and are the first to tell of a new one.
    if agent.record.as_ref().is_none_or(|record| record.state.sessions.is_empty()) {
        let is_blank = report.has_left_session.then_some(true);
        let session = report.session.map(|id| Session { id, is_blank, ..Session::default() });
        let last = agent.session.take();
        agent.session = session.or(last.map(|last| Session { is_blank: is_blank.or(last.is_blank), ..last }));
    }
    agent.excerpts = report.excerpts;
    let given =
        agent.pane.as_ref().map(|pane| text::line(&pane.given_name, 100)).filter(|name| !name.is_empty());
    agent.names.given = given.or(report.name);
}

/// The requests that the dialog now open can be about.
fn open_asks(agent: &Agent, verdict: &Verdict, cleared: Option<Timestamp>) -> Vec<Ask> {
    let opened = verdict.reading.at.filter(|_| verdict.reading.source != Source::Hooks);
    let is_open = |ask: &&Ask| {
        !clock::is_after(cleared, Some(ask.at), clock::now())
            && opened.is_none_or(|opened| clock::between(ask.at, opened) < ASK_SLACK)
    };
    let asks =
        agent.hooks().filter(|_| verdict.reading.activity.is_waiting()).map_or(&[][..], |hooks| &hooks.asks);
    asks.iter().filter(is_open).cloned().collect()
}

fn conclude(
    agent: &mut Agent,
    verdict: Option<Verdict>,
    fixed: Option<(State, String)>,
    before: Option<&StateHistory>,
    time: Timestamp,
) -> StateHistory {
    let (fallback, why_unknown) = fixed.unwrap_or((State::Unknown, String::new()));
    let mut reading = verdict.as_ref().map(|verdict| verdict.reading.clone());
    // A source that only says "ready" leaves it to the screen to say how the turn ended.
    if let (Some(reading), Some(ending @ (Activity::Interrupted | Activity::Failed(_)))) =
        (&mut reading, &agent.sources.screen)
        && (reading.activity == Activity::Ready
            || reading.activity == Activity::Background && *ending != Activity::Interrupted)
        && agent.sources.hooks.is_none()
    {
        reading.activity = ending.clone();
    }
    agent.asks = verdict
        .as_ref()
        .map_or(Vec::new(), |verdict| open_asks(agent, verdict, before.and_then(|before| before.cleared)));
    let shown = dialog::follow_screen(&mut agent.asks, agent.screen.as_ref(), before);
    let now = Now {
        reading: reading.as_ref().ok_or(fallback),
        request: agent.asks.first().map(|ask| ask.id.as_str()),
        viewed: agent.pane.as_ref().is_some_and(|pane| pane.viewed),
        ends_are_told: agent.sources.hooks.is_some()
            || agent.session.as_ref().is_some_and(|session| session.is_blank == Some(true))
            || agent.screen.as_ref().is_some_and(|screen| screen.is_unused),
        time,
    };
    let mut history = StateHistory::follow(before, &now);
    history.shown = shown;
    // A hook may have told of the next dialog already, and that one has not closed.
    if let Some(before) =
        before.filter(|before| agent.sources.hooks_are_early && before.cleared != history.cleared)
    {
        history.cleared = Some(before.since);
    }
    if history.state == State::Idle && reading.as_ref().is_some_and(|reading| reading.at.is_none()) {
        history.overruled = agent
            .sources
            .hooks
            .as_ref()
            .filter(|told| told.activity.is_in_turn())
            .map(|told| told.at)
            .or(history.overruled);
    }
    agent.dialog = match reading.as_ref().map(|reading| &reading.activity) {
        Some(Activity::Waiting(reason)) => {
            Some(agent.asks.first().map_or(&reason.kind, |ask| &ask.dialog).clone())
        }
        _ => None,
    };
    agent.reason = match agent.limit.filter(|_| history.state != State::Exited && !agent.is_suspended()) {
        Some(limit) if history.state == State::Waiting => format!("{}; a menu is open", limit.describe(time)),
        Some(limit) => limit.describe(time),
        None => reason(agent, reading.as_ref(), &why_unknown),
    };
    agent.why = match (verdict, history.state) {
        (Some(verdict), _) => {
            format!("This comes from its {}. {}", verdict.reading.source.name(), verdict.why)
        }
        (None, State::Exited) => "Its process is gone.".into(),
        (None, _) if why_unknown.is_empty() => "None of the sources below says anything.".into(),
        (None, _) => format!("No source can be trusted: {why_unknown}."),
    };
    agent.state = history.state;
    agent.since = history.since;
    history
}

/// The words that go with an agent's state. `why_unknown` is empty unless its sources were set aside.
fn reason(agent: &Agent, reading: Option<&Reading>, why_unknown: &str) -> String {
    let is_brief = reading.is_some_and(|reading| matches!(reading.source, Source::Osc | Source::Title));
    let is_too_short = agent.screen.is_some() && agent.pane.as_ref().is_some_and(|pane| pane.is_short());
    match (reading.map(|reading| &reading.activity), &agent.sources.screen) {
        (Some(Activity::Waiting(_)), _) if let Some(ask) = agent.asks.first() => ask.call.summary(),
        (Some(Activity::Waiting(_)), Some(Activity::Waiting(shown)))
            if is_brief && shown.kind != Dialog::Other =>
        {
            shown.text.clone()
        }
        (Some(Activity::Waiting(reason)), _) => reason.text.clone(),
        (Some(Activity::Failed(reason)), _) => text::line(&reason.text, 200),
        (Some(Activity::WaitingOnLead), _) => {
            let tool = agent.hooks().and_then(|hooks| hooks.tool.as_ref());
            tool.map_or("permission prompt".into(), |call| call.summary())
        }
        _ if agent.is_suspended() => SUSPENDED.into(),
        (Some(Activity::Ready | Activity::Interrupted), _) if agent.is_interrupted => "interrupted".into(),
        (Some(Activity::Working), _) if let Some(Screen { retrying: Some(words), .. }) = &agent.screen => {
            words.clone()
        }
        (None, _) if why_unknown.is_empty() && is_too_short => unreadable(agent).into(),
        _ => why_unknown.into(),
    }
}
