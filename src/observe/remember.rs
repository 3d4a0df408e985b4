//! Joins what a snapshot shows of an agent with what was known of it before.

use super::agent::Agent;
use super::history::StateHistory;
use super::index::{CurrentRun, Tracked};
use super::names::Name;
use super::sighting::Sighting;
use crate::model::activity::Activity;
use crate::model::limit::Limit;
use crate::model::profile::{Profile, Session, ShownMode};
use crate::model::record::WindowPlace;
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::model::team::LeadStatus;
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, Info, ProcessId};
use crate::sys::tmux::Servers;

fn of_same_run<'a>(agent: &Sighting, before: Option<&'a Tracked>) -> Option<&'a Tracked> {
    before.filter(|before| before.run.process == agent.process)
}

pub fn profile(
    agent: &Sighting,
    name: Name,
    state: State,
    limit: Option<Limit>,
    before: Option<&Tracked>,
) -> Profile {
    let earlier = agent.earlier_profile(before.map(|before| &before.profile));
    let in_this_run = of_same_run(agent, before).map(|before| &before.profile);
    let had_worked = earlier.into_iter().chain(in_this_run).any(|profile| profile.has_worked);
    Profile {
        client: agent.client.name().into(),
        name: name.name,
        named_by: Some(name.source),
        given_name: name.given,
        lead_name: name.of_lead,
        team: agent.team_name().map(String::from),
        lead: lead_of(agent).or_else(|| in_this_run?.lead.clone()),
        session: session_of(agent, earlier.and_then(|profile| profile.session.as_ref())),
        has_worked: had_worked || is_seen_at_work(agent, state),
        limit,
        shown_mode: shown_mode(agent, in_this_run.and_then(|profile| profile.shown_mode.as_ref())),
    }
}

/// What the index is to have of this agent.
pub fn tracked(agent: &Agent, history: StateHistory, before: Option<&Tracked>, servers: &Servers) -> Tracked {
    let same_run = of_same_run(agent, before);
    let was = |fact: fn(&Tracked) -> bool| same_run.is_some_and(fact);
    let has_turn = agent.hooks().is_some_and(|hooks| hooks.turn.is_some());
    let run = CurrentRun {
        process: agent.process.clone(),
        inside: agent.inside.clone(),
        at: agent.at.clone(),
        place: agent.pane.as_ref().map(WindowPlace::of).or_else(|| same_run?.run.place.clone()),
        cwd: agent.cwd.clone(),
        home: agent.home.clone(),
        has_started: was(|before| before.run.has_started)
            || has_turn
            || agent.state.is_at_rest()
            || is_seen_at_work(agent, agent.state),
        has_invocation: was(|before| before.run.has_invocation)
            || agent.at.as_ref().is_none_or(|at| !process::is_out_of_sight(at.server.pid)),
    };
    let former = match &agent.resumed_from {
        Some(record) => record.runs.iter().rev().take(4).filter_map(|run| run.process.clone()).collect(),
        None => before.map_or(Vec::new(), |before| before.former.clone()),
    };
    let had_past = |before: &Tracked| {
        agent.session_id().map_or(before.has_past, |session| before.has_past_besides(session))
    };
    let server = agent.pane.as_ref().and_then(|pane| servers.get(&pane.at.socket)?.as_ref().ok());
    Tracked {
        profile: agent.profile.clone(),
        run,
        history,
        was_teammate: agent.teammate().is_some(),
        hosting: agent.hosting.clone(),
        has_past: agent.resumed_from.is_some() || before.is_some_and(had_past),
        former,
        is_interrupted: agent.is_interrupted,
        last_turn: agent.last_turn.clone(),
        screen: agent.screen_read.zip(agent.screen.clone()).map(Box::new),
        screen_read: agent.screen_read.or_else(|| same_run?.screen_read),
        still_since: still_since(agent, before),
        hides_mode: hides_mode(agent).unwrap_or(was(|before| before.hides_mode)),
        journaled: before.and_then(|before| before.journaled),
        excerpted: before.and_then(|before| before.excerpted),
        assigned: before.and_then(|before| before.assigned),
        is_in_last_pane: server
            .map_or(was(|before| before.is_in_last_pane), |server| server.panes.len() == 1),
        ended: same_run.and_then(|before| before.ended),
        doubtful_end: same_run.and_then(|before| before.doubtful_end),
        is_hidden: false,
    }
}

/// True for an agent that was resumed in the middle of a turn, until it begins another turn or conversation.
pub fn is_interrupted(agent: &Sighting, before: Option<&Tracked>) -> bool {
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

/// Since when its screen has shown the same conversation, where nothing else shows whether a turn runs.
pub fn still_since(agent: &Sighting, before: Option<&Tracked>) -> Option<Monotonic> {
    let conversation = agent.screen.as_ref()?.conversation.as_ref()?;
    let is_same = |before: &&Tracked| {
        before.screen.as_deref().is_some_and(|(_, screen)| screen.conversation.as_ref() == Some(conversation))
    };
    before.filter(is_same).and_then(|before| before.still_since).or(Some(Monotonic::now()))
}

/// Its conversation, with the model that its screen last named if no hook does.
fn session_of(agent: &Sighting, earlier: Option<&Session>) -> Option<Session> {
    let session = agent.session.as_ref().or(earlier)?.clone().following(earlier);
    Some(Session {
        model: live_screen(agent).and_then(|screen| screen.model.clone()).or(session.model),
        ..session
    })
}

/// A title or a screen may show a client as busy while it starts, so those do not count.
fn is_seen_at_work(agent: &Sighting, state: State) -> bool {
    let reports = [&agent.sources.status, &agent.sources.osc, &agent.sources.record, &agent.sources.hooks];
    matches!(state, State::Done | State::Error | State::Background)
        || reports
            .into_iter()
            .flatten()
            .any(|report| report.activity != Activity::Ready && !report.activity.is_waiting())
}

fn lead_of(agent: &Sighting) -> Option<ProcessId> {
    let teammate = agent.teammate()?;
    match (&teammate.lead, &teammate.lead_status) {
        (Some(lead), _) => Some(lead.process.clone()),
        (None, LeadStatus::Led(pid)) => Info::of(*pid).map(|info| info.id()),
        (None, _) => None,
    }
}

/// Its screen, unless it is leaving and may have begun to wipe that.
fn live_screen(agent: &Sighting) -> Option<&Screen> {
    agent.screen.as_ref().filter(|_| agent.hooks().is_none_or(|hooks| hooks.ended.is_none()))
}

/// `None` if the screen agrees with the hooks. Where it does not say, `earlier` holds until the hooks say otherwise.
fn shown_mode(agent: &Sighting, earlier: Option<&ShownMode>) -> Option<ShownMode> {
    let by_hooks = agent.session.as_ref().and_then(|session| session.permission_mode.clone());
    if has_mode_from_mod(agent) {
        return None;
    }
    match live_screen(agent).and_then(|screen| screen.permission_mode.as_deref()) {
        Some(mode) => (by_hooks.as_deref() != Some(mode)).then(|| ShownMode { mode: mode.into(), by_hooks }),
        None => earlier.filter(|earlier| agent.session.is_none() || earlier.by_hooks == by_hooks).cloned(),
    }
}

/// The mod reports each change at once, and the screen only lags behind it.
fn has_mode_from_mod(agent: &Sighting) -> bool {
    let by_mod = agent.by_mod.as_ref().and_then(|told| told.mode.as_ref());
    by_mod.is_some() && by_mod == agent.session.as_ref().and_then(|session| session.permission_mode.as_ref())
}

/// `None` if the screen was not read.
fn hides_mode(agent: &Sighting) -> Option<bool> {
    if has_mode_from_mod(agent) {
        return Some(false);
    }
    let screen = live_screen(agent)?;
    let is_short = agent.pane.as_ref().is_some_and(|pane| pane.is_short());
    Some(screen.permission_mode.is_none() && (screen.hides_mode || is_short))
}
