//! A person's own keys, for one run of an agent.

use anyhow::{Result, bail, ensure};

use super::context::Context;
use crate::engine::config::Config;
use crate::engine::{approvals, typing};
use crate::model::action::{Keys, Keystroke};
use crate::model::message::LIMIT;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Query;
use crate::observe::target;

pub fn run(cx: &Context, action: &Keys) -> Result<()> {
    let snapshot = cx.snapshot(Query::default());
    ensure!(matches!(cx.asker(&snapshot), Asker::Person), "only a person can type to an agent");
    let agent = target::find_one(&snapshot, &action.target)?;
    let Some(keystrokes) = &action.keystrokes else {
        agent.pane.iter().filter(|_| !cx.dry_run).try_for_each(typing::release)?;
        return Ok(());
    };
    // A key can answer a dialog.
    if let Some(why) = approvals::why_off(&Config::load()) {
        bail!("typing needs approvals, and {why}");
    }
    let is_too_long = |keystroke: &Keystroke| matches!(keystroke, Keystroke::Text(text) | Keystroke::Paste(text) if text.len() > LIMIT);
    ensure!(!keystrokes.iter().any(is_too_long), "that text is over the limit of {} KiB", LIMIT >> 10);
    let pane = typing::check(agent, &action.run, &snapshot)?;
    match &keystrokes[..] {
        _ if cx.dry_run => Ok(()),
        [] => typing::hold(pane),
        all => all.iter().try_for_each(|keystroke| typing::pass_on(agent, &action.run, keystroke, &snapshot)),
    }
}
