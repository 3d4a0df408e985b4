//! Whether a receiver can take a message now, and by which way.

use std::path::PathBuf;

use crate::engine::stop::StopProgress;
use crate::model::activity::Activity;
use crate::model::screen::{Input, Screen};
use crate::model::state::State;
use crate::observe::agent::{Agent, Role};
use crate::observe::snapshot::Snapshot;
use crate::sys::tmux::{self, Look, ansi};

/// What is waited for, as it follows "waits for".
pub type Obstacle = &'static str;

pub const SUSPENDED: Obstacle = "its receiver, which is suspended, to be resumed";
pub const DRAFT: Obstacle = "a person to send or clear the input box";
const DRAFT_OR_SUGGESTION: Obstacle =
    "a person to send or clear the input box; with NO_COLOR, a suggestion there looks like a draft";
const TOO_SHORT: Obstacle = "a taller pane; this one is too short to show the input box";
const TURN: Obstacle = "the turn to end";
const DIALOG: Obstacle = "a dialog to be answered";
/// The column at which the text of an input box begins, at the latest.
const BOX_MARGIN: usize = 3;

pub enum Way<'a> {
    Inbox(PathBuf),
    Paste(Look<'a>),
}

/// An agent's pane as it is this instant. A survey's screen may be a moment old.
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
        let screen = if agent.is_in_front() { agent.client.screen(&rows) } else { Screen::default() };
        Some(Self { look, screen, rows })
    }

    /// Without colour, only its cursor hints that text is a suggestion, and a draft can have its cursor there too.
    fn may_be_suggestion(&self) -> bool {
        let is_plain = |(style, _): (ansi::Style, char)| style.foreground.is_none() && !style.dim;
        self.look.cursor_column().is_some_and(|column| column < BOX_MARGIN)
            && self.rows.iter().rev().take(4).flat_map(ansi::Row::cells).all(is_plain)
    }
}

pub fn way_in<'a>(
    agent: Option<&'a Agent>,
    snapshot: &Snapshot,
    prefers_paste: bool,
) -> Result<Way<'a>, Obstacle> {
    let agent = agent.ok_or("its receiver to be running")?;
    is_between_turns(agent)?;
    let current = PaneState::of(agent);
    is_available(agent)?;
    let screen = current.as_ref().map(|current| current.screen.clone()).unwrap_or_default();
    let mode = agent.record.as_ref().and_then(|record| record.state.permission_mode.as_deref());
    let inbox = agent
        .instance()
        .filter(|instance| {
            agent.state != State::Unknown && agent.client.is_inbox_open(instance, mode, &screen)
        })
        .and_then(|instance| agent.client.inbox(&instance));
    let paste = current.ok_or("its receiver to be in a pane that can be reached").and_then(|current| {
        may_type(agent, snapshot, &current)?;
        match screen.input {
            Input::Text(_) if current.may_be_suggestion() => Err(DRAFT_OR_SUGGESTION),
            Input::Text(_) => Err(DRAFT),
            _ if agent.state != State::Unknown => Ok(Way::Paste(current.look)),
            _ if current.look.pane.is_short() => {
                Err("a taller pane; this one is too short to show whether a turn runs")
            }
            _ => Err("its receiver to be seen between turns"),
        }
    });
    match inbox {
        Some(socket) if !prefers_paste || paste.is_err() => Ok(Way::Inbox(socket)),
        _ => paste,
    }
}

fn is_between_turns(agent: &Agent) -> Result<(), Obstacle> {
    match agent.state {
        _ if agent.is_suspended() => Err(SUSPENDED),
        State::Working => Err(TURN),
        State::Waiting => Err(DIALOG),
        _ => Ok(()),
    }
}

/// A stop's Ctrl-C ends the turn, which must not let a message in.
fn is_available(agent: &Agent) -> Result<(), Obstacle> {
    let is_its = |progress: &StopProgress| {
        progress.order.id == agent.id || progress.order.occupant.agent == agent.process
    };
    match () {
        () if !agent.process.as_ref().is_some_and(|process| process.is_alive()) => {
            Err("its receiver to be running")
        }
        () if StopProgress::all().iter().any(is_its) => Err("nothing: its receiver is being stopped"),
        () => Ok(()),
    }
}

/// Whether a key sent to the pane now would land in the agent's plain input box.
pub fn may_type(agent: &Agent, snapshot: &Snapshot, current: &PaneState) -> Result<(), Obstacle> {
    let (pane, screen) = (current.look.pane, &current.screen);
    is_between_turns(agent)?;
    is_available(agent)?;
    match () {
        () if screen.activity.as_ref().is_some_and(Activity::is_waiting) => Err(DIALOG),
        () if screen.activity == Some(Activity::Working) => Err(TURN),
        () if has_teammates(agent, snapshot) || has_subagents(agent) => {
            Err("its teammates or background work to end, whose dialogs could open there")
        }
        () if pane.in_mode || pane.input_off => Err("the pane to leave copy mode and take input"),
        () if screen.input == Input::Absent && pane.is_short() && agent.is_in_front() => Err(TOO_SHORT),
        () if screen.input == Input::Absent || !pane.is_raw() => Err("an input box to show"),
        () if pane.has_unread_input() => Err("its receiver to read the keys that it has been sent"),
        () => Ok(()),
    }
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
