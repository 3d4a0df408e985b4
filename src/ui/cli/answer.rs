use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::Answer;
use crate::model::outcome::Answered;
use crate::model::request::Decision;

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

pub fn run(host: &dyn Host, args: &Args, decision: Decision, reason: Option<String>) -> Result<Exit> {
    let answer = Answer { id: args.id.clone(), decision, reason: reason.unwrap_or_default() };
    let Answered { message, text } = host.request_with(answer, Options::dry_run(args.dry_run))?;
    if args.json {
        out::json(
            json!({"id": args.id, "decision": decision, "dry_run": args.dry_run, "message": message, "text": text}),
        );
    } else {
        say!("{message}");
        text.iter().flat_map(|text| text.lines()).for_each(|line| say!("  {line}"));
    }
    Ok(Exit::Done)
}
