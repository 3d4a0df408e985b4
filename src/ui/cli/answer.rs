use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::engine::{approvals, proposals};
use crate::model::request::Decision;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;

#[derive(clap::Args)]
pub struct Args {
    /// The request or the proposal
    id: String,
    /// Only check that it could be answered, and show what it asks
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Denial {
    #[command(flatten)]
    pub args: Args,
    /// What to tell the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

pub fn run(args: &Args, decision: Decision, reason: &str) -> Result<Exit> {
    let snapshot = super::look();
    let message = give(&snapshot, &Asker::of(&snapshot), &args.id, decision, reason, args.dry_run)?;
    let whole = approvals::request::Request::waiting(&args.id).map(|request| request.permission.shown());
    if args.json {
        out::json(
            json!({"id": args.id, "decision": decision, "dry_run": args.dry_run, "message": message, "text": whole}),
        );
    } else {
        say!("{message}");
        whole.iter().flat_map(|text| text.lines()).for_each(|line| say!("  {line}"));
    }
    Ok(Exit::Done)
}

/// Answers a request or a proposal, whichever `id` names.
pub fn give(
    snapshot: &Snapshot,
    asker: &Asker,
    id: &str,
    decision: Decision,
    reason: &str,
    dry_run: bool,
) -> Result<String> {
    match proposals::is_id(id) {
        true => Ok(proposals::decide(asker, id, decision, reason, dry_run)?),
        false => approvals::answer(snapshot, asker, id, decision, reason, dry_run),
    }
}
