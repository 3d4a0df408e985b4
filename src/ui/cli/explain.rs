use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::Target;
use crate::model::question::Explain;
use crate::model::report::{Explanation, SourceReport};
use crate::model::state::State;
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
    let Explanation { agent, label, why, sources, reach } =
        host.request(Explain { target: Target::Word(args.target.clone()) })?;
    if args.json {
        let entry =
            |SourceReport { source, says, at }| json!({"source": source, "says": says.ok(), "at": at});
        let sources: Vec<_> = sources.into_iter().map(entry).collect();
        out::json(json!({"agent": agent, "why": why, "sources": sources, "reach": reach}));
        return Ok(Exit::Done);
    }
    let reason = if agent.reason.is_empty() { String::new() } else { format!(": {}", agent.reason) };
    let (paint, age) = (|word| out::paint(word, agent.state), text::age(clock::since(agent.since)));
    match agent.state {
        State::Error => say!("{label} {} {age} ago{reason}", paint("failed")),
        State::Done => say!("{label} was {} {age} ago{reason}", paint("done")),
        State::Exited => say!("{label} {} {age} ago{reason}", paint("exited")),
        State::Background => say!("{label} has had only {} work for {age}{reason}", paint("background")),
        State::Unknown => say!("The state of {label} has been {} for {age}{reason}", paint("unknown")),
        state => say!("{label} has been {} for {age}{reason}", paint(state.name())),
    }
    out::paragraph("", &why, Some(out::columns()));
    for concern in &agent.concerns {
        out::paragraph(&format!("{}: ", concern.kind.name()), &concern.text, Some(out::columns()));
    }
    say!("");
    out::table(sources.into_iter().map(row).collect(), "  ");
    if !reach.is_empty() {
        say!("");
        out::paragraph("", &reach.join(" "), Some(out::columns()));
    }
    Ok(Exit::Done)
}

fn row(SourceReport { source, says, at }: SourceReport) -> [String; 3] {
    match says {
        Ok(says) => [source, at.map_or("now".into(), |at| text::age(clock::since(at)) + " ago"), says],
        Err(why_not) => [source, "-".into(), why_not],
    }
}
