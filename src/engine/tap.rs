//! Listens to one pane for OSC 7501. tmux pipes the pane to `supervise tap`, which stores each report.

use std::io::Read;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::clients::osc;
use crate::model::activity::Stamped;
use crate::observe::agent::Agent;
use crate::observe::tap::{Heard, folder};
use crate::sys::process::{self, Exits, Info, ProcessId};
use crate::sys::text::quote;
use crate::sys::tmux::{Action, Pane};
use crate::sys::{clock, store};

/// What an agent printed last has come through tmux by then.
const LAST_OUTPUT: Duration = Duration::from_millis(250);

/// What would start listening to this agent, if that is called for. A pipe that exists is never taken over.
pub fn attach<'a>(agent: &'a Agent, binary: &Path) -> Option<(&'a Pane, Action)> {
    let pane =
        agent.pane.as_ref().filter(|pane| agent.client.sends_osc() && !pane.piped && agent.is_in_front())?;
    let (home, binary) = (quote(store::home().to_str()?), quote(binary.to_str()?));
    let command =
        format!("SUPERVISE_HOME={home} exec {binary} tap {} {}", pane.at.key(), agent.process.as_ref()?.pid);
    Some((pane, Action::Pipe { command }))
}

/// Reads standard input until the pipe is closed or the agent ends.
pub fn listen(pane_key: &str, agent_pid: u32) -> Result<()> {
    let agent = Info::of(agent_pid).context("the agent has already gone")?.id();
    let tap = process::own_lineage().next().context("cannot read our own process")?.id();
    let (path, mut reader, mut exits) = (folder().join(pane_key), osc::Reader::default(), Exits::default());
    // Unbuffered, since what a buffer holds does not wake `poll`.
    let mut input = std::fs::File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut buffer = vec![0; 65536];
    let save = |reader: &osc::Reader, outlived: Option<&ProcessId>| {
        let latest = reader.activity().map(|activity| Stamped { activity, at: clock::now() });
        store::update_slot(&path, |_| Heard {
            tap: tap.clone(),
            latest: latest.clone(),
            outlived: outlived.cloned(),
        })
    };
    let mut ended: Option<Instant> = None;
    while ended.is_none_or(|at| at.elapsed() < LAST_OUTPUT) {
        if ended.is_none() && !(agent.is_alive() && exits.follow([&agent])) {
            ended = Some(Instant::now());
            exits = Exits::default();
        }
        if !exits.wait(input.as_fd(), ended.map_or(Duration::from_secs(60), |_| LAST_OUTPUT)) {
            continue;
        }
        match input.read(&mut buffer) {
            Ok(0) | Err(_) => break,
            Ok(length) if reader.feed(&buffer[..length]) => drop(save(&reader, None)?),
            Ok(_) => {}
        }
    }
    match store::read_slot::<Heard>(&path).filter(|heard| heard.tap == tap) {
        // Whether it cleared its report tells a crash from an exit.
        Some(_) if agent.is_gone() => save(&reader, Some(&agent)).map(drop),
        Some(_) => store::remove(&path),
        None => Ok(()),
    }
}
