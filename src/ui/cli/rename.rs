use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{Rename, Target};
use crate::model::outcome::Renamed;

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    target: String,
    /// Its new name
    #[arg(required_unless_present = "clear")]
    name: Option<String>,
    /// Take away the name that this command gave it
    #[arg(long, conflicts_with = "name")]
    clear: bool,
    /// Only check that it could be done
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let rename = Rename { target: Target::Word(args.target.clone()), name: args.name.clone() };
    let Renamed { before, name } = host.request_with(rename, Options::dry_run(args.dry_run))?;
    match (&name, args.dry_run) {
        _ if args.json => out::json(json!({"dry_run": args.dry_run, "id": before.id, "name": name})),
        (Some(name), false) => say!("{} is now called {name}", before.label),
        (Some(name), true) => say!("{} would be called {name}", before.label),
        (None, _) => say!("{} would lose the name that it was given", before.label),
    }
    Ok(Exit::Done)
}
