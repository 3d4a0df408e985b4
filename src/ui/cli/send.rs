use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::common::Exit;
use super::input;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{Send, Target, Voice};
use crate::model::message::MessageEnd;
use crate::model::outcome::Queued;
use crate::model::question::Receipt;
use crate::sys::refusal::refusal;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// The agent or team, which gets it as your own words; or, alone, the message for the secretary or --to
    #[arg(value_name = "TARGET|TEXT", allow_hyphen_values = true)]
    first: String,
    /// The message, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// Add standard input to the message
    #[arg(value_name = "-", value_parser = ["-"], hide_possible_values = true)]
    input: Option<String>,
    /// An agent or a team to send it to, in place of the secretary; may be repeated
    #[arg(long, value_name = "TARGET")]
    to: Vec<String>,
    /// Have it arrive as your own words, with no frame; it stays text
    #[arg(long)]
    as_user: bool,
    /// Type it as it is, once, so that a leading /, ! or @ and a mention of a file take effect
    #[arg(long)]
    raw: bool,
    /// Put it into the turn that is running, after the tool at work; where that cannot be done, nothing is queued
    #[arg(long, conflicts_with = "raw")]
    now: bool,
    /// Wait this long for the receipt, and fail without it; the message then stays queued
    #[arg(long, value_name = "SECONDS", value_parser = clock::parse_span)]
    wait: Option<Duration>,
    /// Only check that it could be queued
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let (to, text, adds_input) = match args.text.as_deref() {
        None => (&args.to[..], args.first.as_str(), false),
        Some(text) if args.to.is_empty() => (std::slice::from_ref(&args.first), text, args.input.is_some()),
        Some("-") => (&args.to[..], args.first.as_str(), true),
        Some(_) => bail!(refusal!("with --to, the message is one argument").shell_hint("put it in quotes")),
    };
    let is_addressed = args.to.is_empty() && args.text.is_some();
    let voice = match (args.raw, args.as_user) {
        (true, _) => Voice::Raw,
        (false, true) => Voice::User,
        (false, false) if is_addressed => Voice::UserIfAllowed,
        (false, false) => Voice::Framed,
    };
    let send = Send {
        to: to.iter().cloned().map(Target::Word).collect(),
        text: input::text(text, adds_input)?,
        voice,
        now: args.now,
    };
    let (began, sent) = (Instant::now(), host.request_with(send, Options::dry_run(args.dry_run))?);
    sent.notes.iter().for_each(|note| out::warn(note));
    for Queued { id, to } in sent.messages.iter().filter(|_| !args.json) {
        say!("{}", id.clone().unwrap_or_else(|| format!("would be queued for {to}")));
    }
    let mut ends = Vec::new();
    for id in sent.messages.iter().map(|message| message.id.clone().unwrap_or_default()) {
        let timeout = args.wait.map(|limit| limit.saturating_sub(began.elapsed()));
        ends.push((
            timeout.map(|timeout| host.request(Receipt { id: id.clone(), timeout })).transpose()?.flatten(),
            id,
        ));
    }
    if args.json {
        let entry = |(Queued { id, to }, (end, _)): (&Queued, &(Option<MessageEnd>, String))| json!({"id": id, "to": to, "state": end.map_or(json!("queued"), |end| json!(end))});
        let messages: Vec<Value> = sent.messages.iter().zip(&ends).map(entry).collect();
        out::json(
            json!({"id": messages[0]["id"], "state": messages[0]["state"], "dry_run": args.dry_run, "messages": messages}),
        );
    }
    match (args.wait, ends.iter().find(|(end, _)| *end != Some(MessageEnd::Confirmed))) {
        (None, _) | (_, None) => Ok(Exit::Done),
        (_, Some((Some(end), id))) => {
            bail!(
                refusal!("message {id} was {}, not delivered", end.name())
                    .shell_hint("`supervise log` says why")
            )
        }
        (Some(limit), Some((None, id))) => bail!(
            refusal!("message {id} is still queued after {}", text::age(limit))
                .shell_hint("`supervise queue` says what it waits for")
        ),
    }
}
