//! Whether a receiver can take a message now, and by which way.

use std::path::PathBuf;

use super::delivery::InputBox;
use super::frame;
use crate::agents::{Agent, Role, State, View};
use crate::clients::{Activity, Input, Screen};
use crate::tmux::{self, Capture, Pane, ansi};

pub enum Way<'a> {
    Inbox(PathBuf),
    Paste(&'a Pane),
}

/// What is waited for, as it follows "waits for".
pub type Obstacle = &'static str;

/// The screen as it is this instant, and its text. A survey's may be a moment old.
fn look(agent: &Agent) -> Option<(Screen, String)> {
    let rows = ansi::parse(&tmux::capture(&[agent.pane.as_ref()?], Capture::Screen).pop()??);
    Some((agent.client.screen(&rows), rows.iter().map(ansi::Row::text).collect()))
}

pub fn way_in<'a>(agent: Option<&'a Agent>, view: &View, shun_inbox: bool) -> Result<Way<'a>, Obstacle> {
    let agent = agent.ok_or("its receiver to be running")?;
    match agent.state {
        State::Working => return Err("the turn to end"),
        State::Waiting => return Err("a dialog to be answered"),
        _ => {}
    }
    let screen = look(agent).map(|(screen, _)| screen).unwrap_or_default();
    let mode = agent.record.as_ref().and_then(|record| record.said.permission_mode.as_deref());
    let inbox = agent
        .instance()
        .and_then(|instance| agent.client.inbox(&instance, mode, &screen))
        .filter(|_| agent.state != State::Unknown);
    let paste = pane_to_type_in(agent, view, &screen).and_then(|pane| match screen.input {
        Input::Text(_) => Err("a person to send or clear the input box"),
        _ if agent.state == State::Unknown => Err("its receiver to be seen between turns"),
        _ => Ok(Way::Paste(pane)),
    });
    match inbox {
        Some(socket) if !shun_inbox || paste.is_err() => Ok(Way::Inbox(socket)),
        _ => paste,
    }
}

/// The pane, if a key sent to it now would land in the agent's plain input box.
fn pane_to_type_in<'a>(agent: &'a Agent, view: &View, screen: &Screen) -> Result<&'a Pane, Obstacle> {
    let pane = agent.pane.as_ref().ok_or("its receiver to be in a pane that can be reached")?;
    let is_running_mate = |other: &Agent| {
        other.teammate().is_some() && other.team == agent.team && other.state != State::Exited
    };
    let has_teammates = matches!(agent.role, Role::Lead) && view.agents.iter().any(is_running_mate)
        || agent
            .record
            .as_ref()
            .is_some_and(|record| record.said.has_teammates || !record.said.inside.is_empty());
    // Of background work, only a shell is sure to open no dialog.
    let has_subagents = agent.state == State::Background
        && agent.sources.status.as_ref().is_none_or(|status| status.activity != Activity::Background);
    match () {
        () if matches!(agent.state, State::Working | State::Waiting)
            || screen.activity.as_ref().is_some_and(Activity::is_in_turn) =>
        {
            Err("the turn to end")
        }
        () if has_teammates || has_subagents => {
            Err("its teammates or background work to end, whose dialogs could open there")
        }
        () if pane.in_mode || pane.input_off => Err("the pane to leave copy mode and take input"),
        () if screen.input == Input::Absent || !pane.is_raw() || !agent.is_in_front() => {
            Err("an input box to show")
        }
        () => Ok(pane),
    }
}

/// What the input box holds after `prompt` was pasted, and all that the screen shows.
pub fn input_box(agent: &Agent, view: &View, prompt: &str) -> (InputBox, String) {
    let Some((screen, text)) = look(agent) else { return (InputBox::Unsafe, String::new()) };
    let input = match &screen.input {
        Input::Empty => InputBox::Empty,
        Input::Text(shown) if !frame::is_all_there_is(shown, prompt) => InputBox::Other,
        Input::Text(_) if pane_to_type_in(agent, view, &screen).is_ok() => InputBox::JustOurs,
        Input::Text(_) | Input::Absent => InputBox::Unsafe,
    };
    (input, text)
}
