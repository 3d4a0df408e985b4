use std::time::Duration;

use anyhow::Result;

use super::common::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::question::Usage;
use crate::model::usage::Used;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// How far back to count, such as 5h or 7d; by default all that is kept
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    since: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let report = host.follow(Usage { since: args.since }, Default::default(), &mut out::warnings)?;
    if args.json {
        out::json(report.entry());
        return Ok(Exit::Done);
    }
    let agents = report
        .agents
        .iter()
        .map(|agent| row(&agent.full_name, agent.state.map_or("ended", |state| state.name()), agent.usage));
    let teams = report.teams().into_iter().map(|(label, used)| row(label, "team", used));
    let heading = ["AGENT", "", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"].map(String::from);
    match report.agents.is_empty() {
        true => say!("No agent has used any tokens in that time."),
        false => out::table(
            [heading]
                .into_iter()
                .chain(agents)
                .chain(teams)
                .chain([row("total", "", report.total())])
                .collect(),
            "",
        ),
    }
    for (n, quota) in report.quotas.iter().enumerate() {
        say!("{}{}", if n == 0 { "\n" } else { "" }, quota.describe());
    }
    Ok(Exit::Done)
}

fn row(name: &str, state: &str, used: Used) -> [String; 7] {
    let [input, output, read, written] = used.counts().map(text::amount);
    [text::line(name, 60), state.into(), input, output, read, written, used.cost()]
}
