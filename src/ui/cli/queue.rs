use anyhow::Result;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{DropMessage, RetryMessage, Target};
use crate::model::message::{MessageEntry, MessageState};
use crate::model::question::Queue;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Verb>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Try a message again now, also one that was set aside
    Retry {
        #[command(flatten)]
        which: Which,
        /// Send it to this agent instead
        #[arg(long, value_name = "TARGET")]
        to: Option<String>,
    },
    /// Remove a message without delivering it
    Drop(Which),
}

#[derive(clap::Args)]
struct Which {
    /// The message
    id: String,
    /// Only check that it could be done
    #[arg(long)]
    dry_run: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let Some(action @ (Verb::Retry { which, .. } | Verb::Drop(which))) = &args.action else {
        return list(host, args.json);
    };
    let (id, options) = (which.id.clone(), Options::dry_run(which.dry_run));
    let receiver = match action {
        Verb::Retry { to, .. } => {
            Some(host.request_with(RetryMessage { id, to: to.clone().map(Target::Word) }, options)?)
        }
        Verb::Drop(_) => host.request_with(DropMessage { id }, options).map(|()| None)?,
    };
    let done = receiver.as_ref().map_or("dropped".into(), |to| format!("queued again for {to}"));
    if args.json {
        out::json(json!({"id": which.id, "dry_run": which.dry_run, "to": receiver}));
    } else {
        say!("{} {} {done}", which.id, if which.dry_run { "would be" } else { "is" });
    }
    Ok(Exit::Done)
}

fn list(host: &dyn Host, json: bool) -> Result<Exit> {
    let messages = host.request(Queue)?;
    if json {
        out::json(json!({"messages": messages}));
    } else if messages.is_empty() {
        say!("No messages are queued.");
    } else {
        let header = ["ID", "TO", "AGE", "TRIES", "STATE", "WAITS FOR", "TEXT"].map(String::from);
        show([header].into_iter().chain(messages.iter().map(row)).collect());
    }
    Ok(Exit::Done)
}

/// In a terminal that is too narrow for the table, its last two columns go below each row.
fn show(mut rows: Vec<[String; 7]>) {
    out::align(&mut rows);
    let is_too_narrow = |&columns: &usize| rows.iter().any(|row| row.join("  ").width() > columns);
    let Some(columns) = out::terminal_columns().filter(is_too_narrow) else { return out::table(rows, "") };
    for (n, [head @ .., waits_for, text]) in rows.iter().enumerate() {
        say!("{}", head.join("  ").trim_end());
        for (label, words) in [("  waits for ", waits_for.trim_end()), ("  ", text)] {
            if n > 0 && !words.is_empty() {
                out::paragraph(label, words, Some(columns));
            }
        }
    }
}

fn row(message: &MessageEntry) -> [String; 7] {
    [
        message.id.clone(),
        text::line(&message.to, 24),
        text::age(clock::since(message.queued_at)),
        message.attempts.to_string(),
        message.state.name().into(),
        message.waits_for.clone(),
        // A file that is no message has its name and the cause here.
        text::line(
            &message.text,
            if matches!(message.state, MessageState::Damaged | MessageState::SetAside) { 200 } else { 40 },
        ),
    ]
}
