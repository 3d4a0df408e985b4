use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::engine::sync;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Query;
use crate::observe::target;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// An agent, or a team for all of its teammates
    target: String,
    /// The states to wait for, separated by commas
    #[arg(long, value_name = "STATE", value_delimiter = ',', required = true)]
    until: Vec<State>,
    /// Give up after this long, such as 90 or 5m
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    timeout: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (began, mut snapshot) = (Instant::now(), super::look());
    let wanted: Vec<_> = target::resolve(&snapshot, &args.target)?.agents().into_iter().cloned().collect();
    let mut worked = vec![false; wanted.len()];
    loop {
        // An id changes when its agent turns out to be a teammate, and a process does not.
        let find = |old: &Agent| {
            snapshot
                .agents
                .iter()
                .find(|agent| agent.id == old.id || agent.process.is_some() && agent.process == old.process)
        };
        let states: Vec<State> =
            wanted.iter().map(|old| find(old).map_or(State::Exited, |agent| agent.state)).collect();
        // A turn that ends in a pane that is being looked at goes straight to idle.
        let finished = |n: usize| {
            worked[n]
                && find(&wanted[n]).is_some_and(Agent::has_finished)
                && args.until.contains(&State::Done)
        };
        let Some(late) = (0..wanted.len()).find(|&n| !args.until.contains(&states[n]) && !finished(n)) else {
            let reached = wanted.iter().zip(&states);
            match args.json {
                true => out::json(
                    json!({"agents": reached.map(|(agent, state)| json!({"id": agent.id, "name": agent.name, "state": state})).collect::<Vec<_>>()}),
                ),
                false => reached.for_each(|(agent, state)| say!("{} is {}", agent.label(), state.name())),
            }
            return Ok(Exit::Done);
        };
        match args.timeout {
            _ if states[late] == State::Exited => bail!("{} has exited", wanted[late].label()),
            Some(limit) if began.elapsed() >= limit => {
                bail!("{} is still {} after {}", wanted[late].label(), states[late].name(), text::age(limit))
            }
            _ => std::thread::sleep(Duration::from_millis(200)),
        }
        worked.iter_mut().zip(&states).for_each(|(worked, state)| *worked |= !state.is_at_rest());
        snapshot = sync::refresh(Query::default());
    }
}
