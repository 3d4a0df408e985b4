//! One agent's screen as it changes, and what has scrolled off it.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};

use super::context::Context;
use crate::clients::transcript;
use crate::model::action::Target;
use crate::model::outcome::Progress;
use crate::model::report::Frame;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::{presence, preview, target};
use crate::sys::text;
use crate::sys::tmux::{self, Capture, Pane, ansi};

/// How often the agent is looked up again, since it may have moved or been resumed.
const LOOKUP: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(120);
/// The screen is refreshed this often while an echo is expected.
const ECHO_REFRESH: Duration = Duration::from_millis(8);
const ECHO_WITHIN: Duration = Duration::from_millis(300);
/// A client that exits has gone this long after it has left the alternate screen.
const LEAVES_WITHIN: Duration = Duration::from_secs(5);
const LONGEST_SCROLLBACK: usize = 1 << 20;

/// It ends only when the listener has had enough: an agent that is gone may be resumed.
pub fn follow(cx: &mut Context, target: &Target) -> Result<()> {
    let (mut last, mut on_alternate) = (None, None);
    cx.until(None, |cx, snapshot| {
        let (began, agent) = (Instant::now(), target::find_one(snapshot, target).ok());
        while began.elapsed() < LOOKUP {
            let change = agent
                .and_then(|agent| frame(agent, &mut on_alternate))
                .filter(|frame| last.as_ref() != Some(frame));
            last = change.clone().or(last.take());
            if cx.stream(change.map_or(Progress::Quiet, Progress::Frame)).is_break() {
                return ControlFlow::Break(());
            }
            pause(agent.and_then(|agent| agent.pane.as_ref()));
        }
        ControlFlow::Continue(Duration::ZERO)
    });
    Ok(())
}

/// The agent may exit during the look, so it is checked before and after.
/// `on_alternate` is when it was last seen on the alternate screen, which hides what its shell had shown.
fn frame(agent: &Agent, on_alternate: &mut Option<Instant>) -> Option<Frame> {
    let look = tmux::look(preview::pane(agent)?)?;
    if look.is_alternate() {
        *on_alternate = Some(Instant::now());
    } else if on_alternate.is_some_and(|at| at.elapsed() < LEAVES_WITHIN) {
        return None;
    }
    preview::pane(agent).map(|_| Frame { cursor: look.visible_cursor(), screen: look.screen })
}

fn pause(pane: Option<&Pane>) {
    let began = Instant::now();
    let expects_echo = || pane.and_then(presence::last_key_from_page).is_some_and(|age| age < ECHO_WITHIN);
    std::thread::sleep(ECHO_REFRESH);
    while began.elapsed() < REFRESH && !expects_echo() {
        std::thread::sleep(ECHO_REFRESH);
    }
}

pub fn scrollback(cx: &Context, target: &Target) -> Result<String> {
    let snapshot = cx.look();
    // It may hold what the person did in that pane's shell.
    ensure!(matches!(cx.asker(&snapshot), Asker::Person), "only a person can read a pane's scrollback");
    let agent = target::find_one(&snapshot, target)?;
    let not_in_front = || format!("{} is not at the front of a pane", agent.full_name());
    let pane = preview::pane(agent).with_context(not_in_front)?;
    let look = tmux::look(pane).context("tmux does not show its pane")?;
    let all = if look.is_alternate() {
        let screen: Vec<String> = ansi::parse(&look.screen).iter().map(ansi::Row::text).collect();
        conversation(agent).unwrap_or_default() + &screen.join("\n")
    } else {
        pane.capture(Capture::Scrollback).context("tmux does not show its pane")?
    };
    preview::pane(agent).with_context(not_in_front)?;
    let end = &all[all.ceil_char_boundary(all.len().saturating_sub(LONGEST_SCROLLBACK))..];
    let mut rows: Vec<&str> = end.lines().map(str::trim_end).collect();
    // A client may leave most of a screen blank, above its input box.
    rows.dedup_by(|row, above| row.is_empty() && above.is_empty());
    Ok(text::without_controls(rows.join("\n").trim_matches('\n')))
}

/// Its prompts and replies, for a client that does its own scrolling.
fn conversation(agent: &Agent) -> Option<String> {
    let client = agent.client.conversation()?;
    let turns = transcript::last_turns(client, &client.file(agent.session.as_ref()?, &agent.home)?)?;
    let shown = |turn: &transcript::Turn| {
        let prompt = turn.prompt().map_or(String::new(), |prompt| format!("> {prompt}\n\n"));
        format!("{prompt}{}\n\n", turn.reply)
    };
    Some(turns.iter().map(shown).collect::<String>() + "[The screen as it is now]\n")
}
