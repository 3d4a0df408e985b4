use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{NameSecretary, Target};
use crate::model::question::Secretary;

#[derive(clap::Args)]
pub struct Args {
    /// The agent to name; without it, say who the secretary is
    target: Option<String>,
    /// Go back to the one agent in a session or window called secretary
    #[arg(long, conflicts_with = "target")]
    clear: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let (target, options) = (args.target.clone().map(Target::Word), Options::dry_run(args.dry_run));
    let report = match target.is_some() || args.clear {
        true => host.request_with(NameSecretary { target }, options)?,
        false => host.request_with(Secretary, options)?,
    };
    let (agent, label) = report.running.unzip();
    if args.json {
        out::json(json!({"secretary": agent, "named": report.named.is_some()}));
        return Ok(Exit::Done);
    }
    match (label, report.named) {
        (_, Some(named)) if args.clear && args.dry_run => say!("{named} would no longer be named secretary."),
        (Some(label), _) => say!("The secretary {} {label}.", if args.dry_run { "would be" } else { "is" }),
        (None, Some(named)) => say!("The secretary, {named}, is not running. Its messages wait."),
        (None, None) => say!(
            "There is no secretary. Name one, or start a single agent in a session or window called secretary."
        ),
    }
    Ok(Exit::Done)
}
