use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::engine::sync;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Query;
use crate::observe::{secretary, target};
use crate::sys::process::Table;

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

pub fn run(args: &Args) -> Result<Exit> {
    if args.clear && !args.dry_run {
        crate::engine::secretary::dismiss()?;
    }
    let snapshot = sync::refresh(Query::default());
    let agent = match &args.target {
        Some(word) => Some(target::resolve_one(&snapshot, word)?),
        None => snapshot.agents.iter().find(|agent| agent.secretary),
    };
    if let Some(agent) = agent.filter(|_| args.target.is_some() && !args.dry_run) {
        crate::engine::secretary::appoint(agent, matches!(Asker::of(&snapshot), Asker::Person))?;
        crate::watcher::ensure()?;
    }
    match (agent, secretary::appointment()) {
        (agent, named) if args.json => out::json(
            json!({"secretary": agent.map(|agent| agent.to_json(&Table::default())), "named": named.is_some()}),
        ),
        (_, Some(named)) if args.clear && args.dry_run => {
            say!("{} would no longer be named secretary.", named.name)
        }
        (Some(agent), _) => {
            say!("The secretary {} {}.", if args.dry_run { "would be" } else { "is" }, agent.label())
        }
        (None, Some(named)) => say!("The secretary, {}, is not running. Its messages wait.", named.name),
        (None, None) => say!(
            "There is no secretary. Name one, or start a single agent in a session or window called secretary."
        ),
    }
    Ok(Exit::Done)
}
