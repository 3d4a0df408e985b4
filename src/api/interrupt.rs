//! Ending an agent's running turn.

use anyhow::Result;

use super::agent;
use super::context::Context;
use crate::engine::interrupt;
use crate::model::action::Interrupt;
use crate::model::outcome::Interrupted;
use crate::observe::{preview, target};
use crate::sys::tmux::ansi;

pub fn run(cx: &Context, action: &Interrupt) -> Result<Interrupted> {
    let snapshot = cx.look();
    let agent = target::find_one(&snapshot, &action.target)?;
    let (label, is_running) = (agent.label(), interrupt::check(agent, &snapshot)?);
    let after = if is_running && !cx.dry_run { interrupt::run(agent)? } else { None };
    let message = match &after {
        None if is_running && cx.dry_run => format!("the turn of {label} would be interrupted"),
        None => format!("{label} is not in a turn, so nothing was done"),
        Some(after)
            if preview::capture(after)
                .is_some_and(|shown| after.read_screen(&ansi::parse(&shown)).has_draft()) =>
        {
            format!("interrupted {label}; there is a draft in its input box, which may be that turn's prompt")
        }
        Some(_) => format!("interrupted {label}"),
    };
    let was_running = after.is_some() || is_running && cx.dry_run;
    Ok(Interrupted { agent: agent::summary(after.as_ref().unwrap_or(agent)), was_running, message })
}
