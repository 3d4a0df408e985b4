use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{Stop, Target};
use crate::model::outcome::StopResult;
use crate::sys::text;

#[derive(clap::Args)]
pub struct Args {
    /// An agent, or a team for all of its teammates
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<String>,
    /// Stop a lead that is named itself, or drop the record of a teammate from another host or container
    #[arg(long)]
    force: bool,
    /// Show what would be stopped, and stop nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let targets = args.targets.iter().cloned().map(Target::Word).collect();
    let stop = Stop { targets, as_team: false, force: args.force, reason: "asked for by name".into() };
    let results = host.follow(stop, Options::dry_run(args.dry_run), &mut out::warnings)?;
    if args.json {
        let entries: Vec<_> = results.iter().map(|result| &result.entry).collect();
        out::json(json!({"dry_run": args.dry_run, "results": entries}));
    } else {
        results.iter().for_each(print);
    }
    Ok(Exit::done_if(results.iter().all(StopResult::went_well)))
}

pub(super) fn print(result: &StopResult) {
    let entry = &result.entry;
    if result.went_well() {
        say!("{}", entry.message);
        entry.pane_left_open.iter().for_each(|why| say!("  its pane stays open: {}", text::line(why, 200)));
    } else {
        out::error(&anyhow::Error::msg(entry.message.clone()));
    }
    result.scrollback.iter().for_each(|path| say!("  scrollback: {}", path.short));
    result.details.iter().for_each(|line| say!("  {line}"));
}
