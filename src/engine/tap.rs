//! Listens to one pane for OSC 7501. tmux pipes the pane to `supervise tap`, which stores each report.

use std::io::Read;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::clients::{self, osc};
use crate::model::activity::Stamped;
use crate::observe::agent::Agent;
use crate::observe::tap::{HEARD, Heard};
use crate::sys::process::{self, Exits, Info, Tick};
use crate::sys::text::quote;
use crate::sys::tmux::{Pane, PaneCommand, PaneKey};
use crate::sys::{clock, store};

/// What an agent printed last has come through tmux by then.
const LAST_OUTPUT: Duration = Duration::from_millis(250);
/// An agent may have cleared its report just before we began to listen, and Codex can take five seconds
/// more to leave. One that outlasts this was not leaving, so we are sure to hear it if it quits.
const LONGEST_EXIT: Duration = Duration::from_secs(10);

/// What would start listening to this agent, if that is called for. A pipe that exists is never taken over.
pub fn attach<'a>(agent: &'a Agent, binary: &Path) -> Option<(&'a Pane, PaneCommand)> {
    let pane =
        agent.pane.as_ref().filter(|pane| agent.client.sends_osc() && !pane.piped && agent.is_in_front())?;
    let (home, binary) = (quote(store::home().to_str()?), quote(binary.to_str()?));
    let command =
        format!("SUPERVISE_HOME={home} exec {binary} tap {} {}", pane.at.key(), agent.process.as_ref()?.pid);
    Some((pane, PaneCommand::Pipe { command }))
}

/// Reads standard input until the pipe is closed or the agent ends.
pub fn listen(pane_key: &PaneKey, agent_pid: u32) -> Result<()> {
    let agent = Info::of(agent_pid).context("the agent has already gone")?.id();
    let tap = process::own_id()?;
    let file = HEARD.at(pane_key);
    let mut reader = osc::OscReader::default();
    let mut exits = Exits::default();
    // Unbuffered, since what a buffer holds does not wake `poll`.
    let mut input = std::fs::File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut buffer = vec![0; 65536];
    let save = |reader: &osc::OscReader, until: Option<Tick>| {
        let latest = reader.activity().map(|activity| Stamped { activity, at: clock::now() });
        file.save(&Heard {
            tap: tap.clone(),
            latest,
            is_silent: reader.is_silent(),
            outlived: until.map(|_| agent.clone()),
            until,
        })
    };
    let clears =
        clients::running(&process::argv(agent_pid)).is_some_and(|client| client.clears_osc_at_exit());
    let mut silence_counts = clears.then(|| Instant::now() + LONGEST_EXIT);
    let mut ended: Option<Tick> = None;
    while ended.is_none_or(|at| at.elapsed() < LAST_OUTPUT) {
        if ended.is_none() && !(agent.is_alive() && exits.follow([&agent])) {
            (ended, silence_counts) = (Some(Tick::now()), None);
            exits = Exits::default();
        }
        if silence_counts.take_if(|at| *at <= Instant::now()).is_some() && reader.is_silent() {
            save(&reader, None)?;
        }
        let limit = match (ended, silence_counts) {
            (Some(_), _) => LAST_OUTPUT,
            (None, Some(at)) => at.saturating_duration_since(Instant::now()),
            (None, None) => Duration::from_secs(60),
        };
        if !exits.wait(input.as_fd(), limit) {
            continue;
        }
        match input.read(&mut buffer) {
            Ok(0) | Err(_) => break,
            Ok(length) if reader.feed(&buffer[..length]) => save(&reader, None)?,
            Ok(_) => {}
        }
    }
    match file.load().filter(|heard| heard.tap == tap) {
        // Whether it cleared its report tells a crash from an exit.
        Some(_) if agent.is_gone() => save(&reader, Some(ended.unwrap_or_else(Tick::now))),
        Some(_) => file.remove(),
        None => Ok(()),
    }
}
