use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::engine::keep;
use crate::engine::sync;
use crate::observe::snapshot::Query;
use crate::observe::target;

#[derive(clap::Args)]
pub struct Args {
    /// An agent, or a team for all of its teammates
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<String>,
    /// Lift the exemption
    #[arg(long)]
    clear: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    // No watcher is started before the marks are set: it might stop the very agents that are to be kept.
    let snapshot = sync::refresh(Query::default());
    let targets =
        args.targets.iter().map(|word| target::resolve(&snapshot, word)).collect::<Result<Vec<_>>>()?;
    let agents: Vec<_> = targets.iter().flat_map(target::Target::agents).collect();
    if !args.dry_run {
        agents.iter().try_for_each(|agent| keep::set(agent, !args.clear))?;
        crate::watcher::ensure()?;
    }
    if args.json {
        let agents: Vec<_> = agents
            .iter()
            .map(|agent| json!({"id": agent.id, "name": agent.name, "kept": !args.clear}))
            .collect();
        out::json(json!({"dry_run": args.dry_run, "agents": agents}));
    } else {
        let verb = if args.dry_run { "would be" } else { "is" };
        agents.iter().for_each(|agent| {
            say!("{} {verb} {}", agent.label(), if args.clear { "no longer kept" } else { "kept" })
        });
    }
    Ok(Exit::Done)
}
