use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{Interrupt, Target};
use crate::model::outcome::Interrupted;

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    target: String,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let interrupt = Interrupt { target: Target::Word(args.target.clone()) };
    let Interrupted { agent, was_running, message } =
        host.request_with(interrupt, Options::dry_run(args.dry_run))?;
    if args.json {
        out::json(
            json!({"dry_run": args.dry_run, "id": agent.id, "name": agent.name, "interrupted": was_running, "message": message}),
        );
    } else {
        say!("{message}");
    }
    Ok(Exit::Done)
}
