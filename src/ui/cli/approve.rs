use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::dialog;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{Answer, Target};
use crate::model::outcome::Answered;
use crate::model::question::OpenRequest;
use crate::model::request::Decision;
use crate::model::status::RequestView;

#[derive(clap::Args)]
pub struct Args {
    /// A request or a proposal; or an agent, whose dialog is then shown first
    id: String,
    /// Only check that it could be answered, and show what it asks
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Approval {
    #[command(flatten)]
    args: Args,
    /// Show what the client offers to allow from now on, and on a yes have it not ask again
    #[arg(long)]
    always: bool,
}

#[derive(clap::Args)]
pub struct Denial {
    #[command(flatten)]
    args: Args,
    /// What to tell the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

pub fn approve(host: &dyn Host, Approval { args, always }: &Approval) -> Result<Exit> {
    let answer = match (open_request(host, args, *always)?, always) {
        (Some(request), true) => dialog::confirm_always(&request)?,
        (Some(request), false) => dialog::ask(&request)?,
        (None, _) => Answer::new(args.id.clone(), Decision::Approve, String::new()),
    };
    give(host, answer, args.dry_run, args.json)
}

pub fn deny(host: &dyn Host, Denial { args, reason }: &Denial) -> Result<Exit> {
    let request = open_request(host, args, false)?;
    request.iter().try_for_each(dialog::confirm_denial)?;
    let id = request.map_or(args.id.clone(), |request| request.id);
    give(host, Answer::new(id, Decision::Deny, reason.clone().unwrap_or_default()), args.dry_run, args.json)
}

/// The request to show first. An id needs no showing: whoever has it has seen what it stands for.
fn open_request(host: &dyn Host, args: &Args, must_show: bool) -> Result<Option<RequestView>> {
    let question = OpenRequest { target: Target::Word(args.id.clone()) };
    let is_shown = must_show || !is_id(&args.id) && dialog::is_possible();
    Ok(is_shown.then(|| host.request_with(question, Options::dry_run(args.dry_run))).transpose()?)
}

fn is_id(word: &str) -> bool {
    word.strip_prefix(['r', 'p'])
        .is_some_and(|hex| hex.len() >= 8 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn give(host: &dyn Host, answer: Answer, dry_run: bool, json: bool) -> Result<Exit> {
    let (id, decision) = (answer.id.clone(), answer.choices.is_empty().then_some(answer.decision));
    let Answered { message, text } = host.request_with(answer, Options::dry_run(dry_run))?;
    if json {
        out::json(
            json!({"id": id, "decision": decision, "dry_run": dry_run, "message": message, "text": text}),
        );
    } else {
        out::paragraph("", &message, out::terminal_columns());
        text.iter().flat_map(|text| text.lines()).for_each(|line| say!("  {line}"));
    }
    Ok(Exit::Done)
}
