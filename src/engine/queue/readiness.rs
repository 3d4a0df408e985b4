//! Whether a receiver can take a message now, and by which way.

use std::path::PathBuf;
use std::time::Duration;

use super::frame::{self, Match};
use super::obstacles::{self, Obstacle, PaneFacts, ReceiverFacts};
use crate::clients::inbox::Inbox;
use crate::engine::stop::StopProgress;
use crate::model::activity::Activity;
use crate::model::screen::{Input, Screen};
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::found::Role;
use crate::observe::presence;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::tmux::{self, Look, ansi};

/// The column at which the text of an input box begins, at the latest.
const BOX_MARGIN: usize = 3;
const LOADED_WITHIN: Duration = Duration::from_secs(60);
const DRAWN_WITHIN: Duration = Duration::from_secs(3);

pub enum Way<'a> {
    Inbox(&'static dyn Inbox, PathBuf),
    Paste(Look<'a>),
}

/// An agent's pane as it is this instant. A snapshot's screen may be a moment old.
pub struct PaneState<'a> {
    pub look: Look<'a>,
    pub screen: Screen,
    pub rows: Vec<ansi::Row>,
}

impl<'a> PaneState<'a> {
    pub fn of(agent: &'a Agent) -> Option<Self> {
        let look = tmux::look(agent.pane.as_ref()?)?;
        let rows = ansi::parse(&look.screen);
        // Checked after the capture, so that the foreground which tmux will compare is the agent's.
        let screen = if agent.is_in_front() { agent.read_screen(&rows) } else { Screen::default() };
        Some(Self { look, screen, rows })
    }

    /// A command changes the look of the input box, which is still where Enter goes.
    pub fn take_command_for_draft(&mut self) {
        if !self.screen.command_draft.is_empty() {
            self.screen.input = Input::holding(&self.screen.command_draft);
        }
    }

    /// Whether the input box holds `sent`, and nothing else.
    pub fn compare_draft(&self, sent: &str) -> Match {
        let Input::Text(shown) = &self.screen.input else { return Match::No };
        frame::compare(shown, self.screen.is_clipped, self.look.pane.height, sent)
    }

    fn facts(&self, agent: &Agent) -> PaneFacts {
        let pane = self.look.pane;
        PaneFacts {
            screen: self.screen.clone(),
            is_in_front: agent.is_in_front(),
            is_short: pane.is_short(),
            ignores_keys: pane.in_mode || pane.input_off,
            is_raw: pane.is_raw(),
            has_unread_input: pane.has_unread_input(),
            may_show_suggestion: self.may_show_suggestion(),
        }
    }

    /// Without colour, only its cursor hints that text is a suggestion, and a draft can have its cursor there too.
    fn may_show_suggestion(&self) -> bool {
        let is_plain = |(style, _): (ansi::Style, char)| style.foreground.is_none() && !style.dim;
        self.look.cursor_column().is_some_and(|column| column < BOX_MARGIN)
            && self.rows.iter().rev().take(4).flat_map(ansi::Row::cells).all(is_plain)
    }
}

/// Which way to take where both are open.
#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Inbox,
    Paste,
    OnlyPaste,
}

pub fn way_in<'a>(
    agent: Option<&'a Agent>,
    snapshot: &Snapshot,
    preference: Preference,
) -> Result<Way<'a>, Obstacle> {
    let agent = agent.ok_or(obstacles::NOT_RUNNING)?;
    obstacles::may_be_ready(agent.state, agent.is_suspended())?;
    if is_loading(agent, snapshot) {
        return Err("its receiver to load its conversation");
    }
    let current = PaneState::of(agent);
    // These are read after the capture, which takes time in which a stop may begin.
    let receiver = facts(agent, snapshot);
    obstacles::may_send(receiver)?;
    let screen = current.as_ref().map(|current| current.screen.clone()).unwrap_or_default();
    let inbox = open_inbox(agent, &screen);
    let paste = current.ok_or("its receiver to be in a pane that can be reached").and_then(|current| {
        obstacles::may_paste(receiver, &current.facts(agent)).map(|()| Way::Paste(current.look))
    });
    match (inbox, preference) {
        (Some(inbox), Preference::Inbox) => Ok(inbox),
        (Some(inbox), Preference::Paste) if paste.is_err() => Ok(inbox),
        _ => paste,
    }
}

/// Why nothing could be typed to this agent even between turns, if that is so, and whether its inbox is open.
pub fn why_not_typed(agent: &Agent, snapshot: &Snapshot) -> Option<(&'static str, bool)> {
    let current = PaneState::of(agent);
    let why = match &current {
        None => "it is in no pane that can be reached",
        _ if has_helpers(agent, snapshot) => "a dialog of a teammate or a subagent could open in its pane",
        Some(current) if current.screen.has_draft() => "its input box holds a draft",
        Some(current) if current.look.pane.in_mode || current.look.pane.input_off => {
            "its pane takes no keys now"
        }
        Some(current)
            if current.screen.input == Input::Absent && agent.state.is_at_rest() && has_drawn(agent) =>
        {
            "its pane shows no input box"
        }
        Some(_) => return None,
    };
    let screen = current.map(|current| current.screen).unwrap_or_default();
    Some((why, open_inbox(agent, &screen).is_some()))
}

fn open_inbox(agent: &Agent, screen: &Screen) -> Option<Way<'static>> {
    let (inbox, instance) = agent.client.inbox().zip(agent.instance())?;
    let mode = agent.hooks().and_then(|hooks| hooks.permission_mode.as_deref());
    let is_open = agent.state != State::Unknown && inbox.is_open(&instance, mode, screen);
    Some(Way::Inbox(inbox, is_open.then(|| inbox.socket(&instance))??))
}

/// A client opens its inbox before it draws its input box.
pub fn has_drawn(agent: &Agent) -> bool {
    clock::has_passed(DRAWN_WITHIN, agent.since, clock::now())
}

pub fn may_type(agent: &Agent, snapshot: &Snapshot, current: &PaneState) -> Result<(), Obstacle> {
    obstacles::may_type(facts(agent, snapshot), &current.facts(agent))
}

fn facts(agent: &Agent, snapshot: &Snapshot) -> ReceiverFacts {
    let is_its = |progress: &StopProgress| {
        progress.order.is_for(&agent.id, agent.process.as_ref())
            || progress.order.occupant.agent == agent.process
    };
    ReceiverFacts {
        state: agent.state,
        is_alive: agent.process.as_ref().is_some_and(|process| process.is_alive()),
        is_suspended: agent.is_suspended(),
        is_being_stopped: StopProgress::all().iter().any(is_its),
        is_limited: agent.profile.limit.is_some_and(|limit| limit.holds_messages(clock::now())),
        is_typed_to: agent.pane.as_ref().is_some_and(presence::is_typed_on_page),
        has_helpers: has_helpers(agent, snapshot),
    }
}

/// The wait has a limit, because our hooks may have been removed since its last run.
fn is_loading(agent: &Agent, snapshot: &Snapshot) -> bool {
    agent.client.resume().is_some_and(|client| client.loads_late())
        && agent.hooks().is_none()
        && snapshot.basis.tracked.get(&agent.id).is_some_and(|tracked| !tracked.former.is_empty())
        && agent.process.as_ref().is_some_and(|process| process.start.elapsed() < LOADED_WITHIN)
}

/// Whether it has teammates or subagents, whose dialogs could open in its pane.
pub fn has_helpers(agent: &Agent, snapshot: &Snapshot) -> bool {
    has_teammates(agent, snapshot) || has_subagents(agent)
}

fn has_teammates(agent: &Agent, snapshot: &Snapshot) -> bool {
    let is_running_mate = |other: &Agent| {
        other.teammate().is_some() && other.team == agent.team && other.state != State::Exited
    };
    // A lead goes on listing teammates whose panes have closed, so for those its word does not count.
    let has_others = agent
        .record
        .as_ref()
        .map(|record| &record.state)
        .is_some_and(|state| !state.inside.is_empty() || state.has_teammates && !state.has_spawned_panes);
    has_others || matches!(agent.role, Role::Lead) && snapshot.agents.iter().any(is_running_mate)
}

/// Of background work, only a shell is sure to open no dialog.
fn has_subagents(agent: &Agent) -> bool {
    match (agent.state, agent.sources.status.as_ref().map(|status| &status.activity)) {
        (State::Background, status) => status != Some(&Activity::Background),
        (State::Error, Some(Activity::Working)) => !agent.sources.leads,
        _ => false,
    }
}
