//! An agent's pane runs our own binary, which takes a claim and becomes the client.
//!
//! So neither the client's flags nor its environment pass through tmux. The environment, which holds its keys, does
//! not touch the disk either: it goes through a named pipe.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::clients;
use crate::observe::resuming::{CLAIMS, Start};
use crate::sys::process::{self, Env};
use crate::sys::store::{self, Format, Place, Plain, Writing, fifo};
use crate::sys::tmux::Pane;
use crate::sys::{clock, paths};

/// The first argument of the process in the pane. Only tmux runs it, so it is no command of the user's.
pub const SUBCOMMAND: &str = "take-claim";
const TAKEN_WITHIN: Duration = Duration::from_secs(10);

pub const PIPES: Format<Plain, str> =
    Format::plain("environment-pipe", Place::Local("environments/*"), Writing::InPlace)
        .kept_for(Duration::from_secs(600));

/// It is found from the claim, since the pane may have the variables of another state folder.
fn pipe_path(claim: &Path, token: &str) -> PathBuf {
    claim.with_file_name("..").join(PIPES.folder().file_name().unwrap_or_default()).join(token)
}

/// The environment that waits for the pane. Once this is dropped, no pane starts on that claim.
pub struct Offer {
    claim: PathBuf,
    token: String,
    pipe: File,
    /// What has not fitted into the pipe yet.
    rest: Vec<u8>,
}

impl Offer {
    pub fn new(claim: &Path, token: &str, env: &Env) -> Result<Self> {
        let pipe = fifo::open_for_writing(&pipe_path(claim, token))?;
        let rest = [serde_json::to_vec(env)?, b"\n".into()].concat();
        let mut offer = Self { claim: claim.into(), token: token.into(), pipe, rest };
        offer.feed();
        Ok(offer)
    }

    /// Writes as much of it as the pipe now takes.
    pub fn feed(&mut self) {
        let written = self.pipe.write(&self.rest).unwrap_or(0);
        self.rest.drain(..written);
    }

    /// The command for the pane.
    pub fn command(&self) -> Result<[String; 4]> {
        Ok([plain(&process::own_binary()?)?, SUBCOMMAND.into(), plain(&self.claim)?, self.token.clone()])
    }

    /// Waits until the pane has taken the claim, or has ended.
    pub fn await_taking(mut self, pane: &Pane) {
        clock::poll(TAKEN_WITHIN, || {
            self.feed();
            let is_taken =
                CLAIMS.open(self.claim.clone()).load().is_some_and(|claim| claim.process.is_some());
            (is_taken || pane.at.process().is_none()).then_some(())
        });
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let _ = store::remove(&pipe_path(&self.claim, &self.token));
    }
}

/// `None` if whoever opened the pane has given up.
fn offered(claim: &Path, token: &str) -> Option<Env> {
    let line = BufReader::new(fifo::open_for_reading(&pipe_path(claim, token)).ok()?).lines().next()?;
    serde_json::from_str(&line.ok()?).ok()
}

/// Runs in the new pane. It returns only if the client was not started, and quietly if the claim is another's.
pub fn take(path: &Path, token: &str) -> Result<()> {
    let Some(offered) = offered(path, token) else { return Ok(()) };
    let me = process::own_id()?;
    let mut start = None;
    CLAIMS.open(path.into()).change(|claim| {
        if claim.token == token && claim.process.is_none() {
            claim.process = Some(me.clone());
            start = claim.start.take();
        }
    })?;
    let Some(Start { program, arguments, variables, folder, setup }) = start else { return Ok(()) };
    // tmux starts a pane in the home folder if its own is missing.
    std::env::set_current_dir(&folder).with_context(|| format!("cannot enter {}", paths::shown(&folder)))?;
    let of_tmux = ["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];
    let of_place = Env::own().only(|name| of_tmux.contains(&name) || process::is_of_login(name));
    let own = offered.only(|name| !process::is_of_pane(name) && !clients::SESSION_VARIABLES.contains(&name));
    let mut command = std::process::Command::new(&program);
    command.env_clear().envs(of_place.iter()).envs(own.iter()).env("PWD", &folder).env("_", &program);
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if let Some(setup) = setup {
        let env: Vec<_> = command.get_envs().filter_map(|(name, value)| Some((name, value?))).collect();
        super::setup::run(&setup, &env, |why| {
            CLAIMS.open(path.into()).change(|claim| claim.failure = Some(why.into()))
        })?;
    }
    Err(command.args(arguments).exec()).with_context(|| format!("cannot start {}", program.display()))
}

pub fn plain(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains('\n'));
    text.map(str::to_owned).with_context(|| format!("tmux cannot take the path {}", paths::shown(path)))
}
