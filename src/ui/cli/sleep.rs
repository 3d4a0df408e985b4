use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::common::{Exit, OnHost};
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{PutToSleep, Target};
use crate::model::sleep::{SleepEntry, SleepOutcome};
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// An agent that is idle or done
    #[arg(value_name = "TARGET", required_unless_present = "idle")]
    targets: Vec<String>,
    /// Every agent that has been idle or done for this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span, conflicts_with = "targets")]
    idle: Option<Duration>,
    /// Make every check, and end nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub(super) on: OnHost,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let targets = args.idle.is_none().then(|| args.targets.iter().cloned().map(Target::Word).collect());
    let entries =
        host.request_with(PutToSleep { targets, idle_for: args.idle }, Options::dry_run(args.dry_run))?;
    // One that was not asked for by name may well stay awake.
    let is_problem = |entry: &SleepEntry| {
        entry.outcome == SleepOutcome::Failed
            || entry.outcome == SleepOutcome::LeftAwake && args.idle.is_none()
    };
    if args.json {
        out::json(json!({"dry_run": args.dry_run, "results": entries}));
    } else {
        for entry in &entries {
            if is_problem(entry) {
                out::error(&anyhow::Error::msg(entry.message.clone()))
            } else {
                say!("{}", entry.message)
            }
        }
        let freed: Vec<u64> =
            entries.iter().map(|entry| entry.freed_bytes).filter(|&bytes| bytes > 0).collect();
        if freed.len() > 1 {
            say!("{} in all", text::size(freed.iter().sum()));
        } else if entries.is_empty() {
            say!("No agent has been idle for that long.");
        }
    }
    Ok(Exit::done_if(!entries.iter().any(is_problem)))
}
