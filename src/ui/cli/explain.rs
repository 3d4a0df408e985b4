use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::Target;
use crate::model::question::Explain;
use crate::model::report::{Explanation, SourceReport};
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    target: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let Explanation { agent, label, why, sources } =
        host.request(Explain { target: Target::Word(args.target.clone()) })?;
    if args.json {
        let entry =
            |SourceReport { source, says, at }| json!({"source": source, "says": says.ok(), "at": at});
        let sources: Vec<_> = sources.into_iter().map(entry).collect();
        out::json(json!({"agent": agent, "why": why, "sources": sources}));
        return Ok(Exit::Done);
    }
    let reason = if agent.reason.is_empty() { String::new() } else { format!(": {}", agent.reason) };
    let (state, age) = (out::paint(agent.state.name(), agent.state), text::age(clock::since(agent.since)));
    say!("{label} has been {state} for {age}{reason}");
    say!("{why}\n");
    out::table(sources.into_iter().map(row).collect(), "  ");
    Ok(Exit::Done)
}

fn row(SourceReport { source, says, at }: SourceReport) -> [String; 3] {
    match says {
        Ok(says) => [source, at.map_or("now".into(), |at| text::age(clock::since(at)) + " ago"), says],
        Err(why_not) => [source, "-".into(), why_not],
    }
}
