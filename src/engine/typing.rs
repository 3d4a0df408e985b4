//! Passing on what a person types on the page.
//!
//! What an agent leaves unread when it exits goes to its shell. So a keystroke is sent only once the one
//! before it has been read, and after a key that may end the agent, it is given time to leave.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::channel::{self, Channel, Purpose, Sight};
use crate::observe::agent::Agent;
use crate::observe::presence;
use crate::observe::snapshot::Snapshot;
use crate::sys::tmux::{Keystroke, Pane};
use crate::sys::{clock, text};

const MAY_END_THE_AGENT: [&str; 5] = ["Enter", "C-c", "C-d", "C-z", "C-\\"];
/// It is shorter than the time within which a client takes a second Ctrl-C for a wish to exit.
const TIME_TO_LEAVE: Duration = Duration::from_millis(400);
/// Clients take an Enter that follows text at once for a line break in a paste, and a key that follows
/// Esc at once for that key with Alt. A network can bring keys that close together.
const TOLD_APART: Duration = Duration::from_millis(200);

/// Stands for the agent's process in its pane, and changes when it is resumed.
pub fn run_of(agent: &Agent) -> Option<String> {
    Some(text::digest(format!("{} {}", agent.process_in_pane()?.key(), agent.pane.as_ref()?.at.key())))
}

/// The pane, if keys that are sent there now would reach this run of the agent.
pub fn check<'a>(agent: &'a Agent, run: &str, snapshot: &Snapshot) -> Result<&'a Pane> {
    let pane = pane_of_run(agent, run)?;
    channel::check(Purpose::PersonsKeys, agent, snapshot).map(|()| pane)
}

fn pane_of_run<'a>(agent: &'a Agent, run: &str) -> Result<&'a Pane> {
    let pane = agent.pane.as_ref().ok_or_else(|| channel::no_key(agent, channel::NO_PANE))?;
    ensure!(
        run_of(agent).as_deref() == Some(run),
        "{} has been started again since typing began",
        agent.full_name()
    );
    Ok(pane)
}

/// Holds off messages and automatic stops, as input at a terminal does.
pub fn hold(pane: &Pane) -> Result<()> {
    presence::TYPING.at(&pane.at.key()).mark()
}

pub fn release(pane: &Pane) -> Result<()> {
    presence::TYPING.at(&pane.at.key()).remove()
}

pub fn pass_on(agent: &Agent, run: &str, keystroke: &Keystroke, snapshot: &Snapshot) -> Result<()> {
    let pane = pane_of_run(agent, run)?;
    let channel = Channel::open(agent)?;
    let key = if let Keystroke::Key(name) = keystroke { name.as_str() } else { "" };
    if key == "Enter" {
        let gap = presence::last_key_from_page(pane).unwrap_or(TOLD_APART);
        std::thread::sleep(TOLD_APART.saturating_sub(gap));
    }
    channel.await_reading(agent)?;
    hold(pane)?;
    let sight = Sight::of(agent, snapshot);
    channel
        .keys(Purpose::PersonsKeys, &sight)
        .map_err(|obstacle| channel::no_key(agent, obstacle))?
        .pass_on(keystroke)?;
    hold(pane)?;
    let has_shell_behind = agent.process_in_pane().is_some_and(|process| !pane.at.has_pid(process.pid));
    if has_shell_behind && MAY_END_THE_AGENT.contains(&key) {
        clock::poll(TIME_TO_LEAVE, || check(agent, run, snapshot).err());
    } else if key == "Escape" {
        std::thread::sleep(TOLD_APART);
    }
    Ok(())
}
