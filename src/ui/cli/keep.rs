use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{Keep, Target};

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

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let (targets, kept) = (args.targets.iter().cloned().map(Target::Word).collect(), !args.clear);
    let agents = host.request_with(Keep { targets, kept }, Options::dry_run(args.dry_run))?;
    if args.json {
        let agents: Vec<_> =
            agents.iter().map(|agent| json!({"id": agent.id, "name": agent.name, "kept": kept})).collect();
        out::json(json!({"dry_run": args.dry_run, "agents": agents}));
    } else {
        let verb = if args.dry_run { "would be" } else { "is" };
        for agent in &agents {
            say!("{} {verb} {}", agent.label, if kept { "kept" } else { "no longer kept" });
        }
    }
    Ok(Exit::Done)
}
