use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::Target;
use crate::model::question::Wait;
use crate::model::state::State;
use crate::sys::clock;

#[derive(clap::Args)]
pub struct Args {
    /// An agent, or a team for all of its teammates
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<String>,
    /// Return as soon as one of them is in such a state
    #[arg(long)]
    any: bool,
    /// The states to wait for, separated by commas; done and idle do not count while a message is pending
    #[arg(long, value_name = "STATE", value_delimiter = ',', required = true)]
    until: Vec<State>,
    /// Give up after this long, such as 90 or 5m
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    timeout: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let targets = args.targets.iter().cloned().map(Target::Word).collect();
    let agents =
        host.request(Wait { targets, any: args.any, until: args.until.clone(), timeout: args.timeout })?;
    if args.json {
        let entries =
            agents.iter().map(|agent| json!({"id": agent.id, "name": agent.name, "state": agent.state}));
        out::json(json!({"agents": entries.collect::<Vec<_>>()}));
    } else {
        agents.iter().for_each(|agent| say!("{} is {}", agent.label, agent.state.name()));
    }
    Ok(Exit::Done)
}
