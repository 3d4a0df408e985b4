//! An agent's pane runs our own binary, which takes a claim and becomes the client.
//!
//! So the client's flags, which may hold keys, never pass through tmux.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::clients;
use crate::observe::resuming::{Claim, Start};
use crate::sys::tmux::Pane;
use crate::sys::{clock, process, store};

/// The first argument of the process in the pane. Only tmux runs it, so it is no command of the user's.
pub const SUBCOMMAND: &str = "take-claim";
const TAKEN_WITHIN: Duration = Duration::from_secs(10);

/// The command for a pane that is to take this claim.
pub fn command(path: &Path, claim: &Claim) -> Result<[String; 4]> {
    Ok([super::plain(&process::own_binary()?)?, SUBCOMMAND.into(), super::plain(path)?, claim.token.clone()])
}

/// Waits until the pane has taken the claim, or has ended.
pub fn await_taking(path: &Path, pane: &Pane) {
    let is_taken = || store::read_slot::<Claim>(path).is_some_and(|claim| claim.process.is_some());
    clock::poll(TAKEN_WITHIN, || (is_taken() || pane.at.process().is_none()).then_some(()));
}

/// Runs in the new pane. It returns only if the client was not started, and quietly if the claim is another's.
pub fn take(path: &Path, token: &str) -> Result<()> {
    let me = process::own_lineage().next().context("cannot read our own process")?.id();
    let mut start = None;
    store::change_slot(path, |claim: &mut Claim| {
        if claim.token == token && claim.process.is_none() {
            claim.process = Some(me.clone());
            start = claim.start.take();
        }
    })?;
    let Some(Start { program, arguments, variables, folder }) = start else { return Ok(()) };
    // tmux starts a pane in the home folder if its own is missing.
    std::env::set_current_dir(&folder).with_context(|| format!("cannot enter {}", folder.display()))?;
    let mut command = std::process::Command::new(&program);
    for name in clients::SESSION_VARIABLES {
        command.env_remove(name);
    }
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Err(command.args(arguments).exec()).with_context(|| format!("cannot start {}", program.display()))
}
