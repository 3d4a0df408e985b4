use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::model::activity::Activity;
use crate::observe::agent::Agent;
use crate::observe::merge::{Reading, Source};
use crate::observe::target;
use crate::sys::process::Table;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    target: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let snapshot = super::look();
    let agent = target::resolve_one(&snapshot, &args.target)?;
    let sources = agent.sources.all();
    if args.json {
        let source = |(source, reading): &(Source, Option<Reading>)| json!({"source": source.name(), "says": reading.as_ref().map(|r| says(&r.activity)), "at": reading.as_ref().and_then(|r| r.at)});
        out::json(
            json!({"agent": agent.to_json(&Table::default()), "why": agent.why, "sources": sources.iter().map(source).collect::<Vec<_>>()}),
        );
        return Ok(Exit::Done);
    }
    let reason = if agent.reason.is_empty() { String::new() } else { format!(": {}", agent.reason) };
    say!(
        "{} has been {} for {}{reason}",
        agent.label(),
        out::paint(agent.state.name(), agent.state),
        text::age(clock::since(agent.since))
    );
    say!("{}\n", agent.why);
    let row = |(source, reading): (Source, Option<Reading>)| match reading {
        Some(reading) => [
            source.name().into(),
            reading.at.map_or("now".into(), |at| text::age(clock::since(at)) + " ago"),
            says(&reading.activity),
        ],
        None => [source.name().into(), "-".into(), silence(source, agent).into()],
    };
    out::table(sources.map(row).into(), "  ");
    Ok(Exit::Done)
}

fn says(activity: &Activity) -> String {
    match activity {
        Activity::Working => "working".into(),
        Activity::Waiting(reason) => format!("waiting: {}", text::line(reason, 100)),
        Activity::WaitingOnLead => "waiting, in its lead's pane".into(),
        Activity::Background => "background work runs".into(),
        Activity::Ready => "between turns".into(),
        Activity::Finished => "finished a turn".into(),
        Activity::Interrupted => "interrupted".into(),
        Activity::Failed(reason) => format!("failed: {}", text::line(reason, 100)),
    }
}

fn silence(source: Source, agent: &Agent) -> &'static str {
    match source {
        Source::Osc if !agent.client.sends_osc() => "this client sends none",
        Source::Hooks if agent.record.is_none() => "none has been tied to this process",
        Source::Screen if agent.screen.is_none() => "not read",
        _ => "says nothing",
    }
}
