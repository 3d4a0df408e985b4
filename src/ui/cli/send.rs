use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::{Send, Target};
use crate::model::message::{self, End};
use crate::model::question::Receipt;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// The message, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// The agent to send it to, in place of the secretary
    #[arg(long, value_name = "TARGET")]
    to: Option<String>,
    /// Wait this long for the receipt, and fail without it; the message then stays queued
    #[arg(long, value_name = "SECONDS", value_parser = clock::parse_span)]
    wait: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let text = if args.text == "-" { read_input()? } else { args.text.clone() };
    let id = host.request(Send { to: args.to.clone().map(Target::Word), text })?.id.unwrap_or_default();
    if !args.json {
        say!("{id}");
    }
    let end = match args.wait {
        Some(timeout) => host.request(Receipt { id: id.clone(), timeout })?,
        None => None,
    };
    if args.json {
        out::json(json!({"id": id, "state": end.map_or(json!("queued"), |end| json!(end))}));
    }
    match (args.wait, end) {
        (None, _) | (_, Some(End::Confirmed)) => Ok(Exit::Done),
        (_, Some(end)) => bail!("message {id} was {}, not delivered", end.name()),
        (Some(limit), None) => bail!(
            "message {id} is still queued after {}\nhint: `supervise queue` says what it waits for",
            text::age(limit)
        ),
    }
}

fn read_input() -> Result<String> {
    let (mut bytes, most) = (Vec::new(), 2 * message::LIMIT + 4);
    std::io::stdin().take(most as u64 + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    if bytes.len() > most {
        // Cut anywhere, it might not decode; it is refused for its length either way.
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    text::decode(&bytes).map_err(anyhow::Error::msg).context("cannot read the message")
}
