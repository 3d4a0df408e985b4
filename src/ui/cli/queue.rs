use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::engine::queue;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Try a message again now; one that was set aside goes to the secretary if its receiver is gone
    Retry(Which),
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

pub fn run(args: &Args) -> Result<Exit> {
    let (which, done) = match &args.action {
        None => return Ok(list(args.json)),
        Some(Action::Retry(which)) => {
            (which, queue::retry(&which.id, which.dry_run).map(|()| "queued again")?)
        }
        Some(Action::Drop(which)) => {
            (which, queue::drop_message(&which.id, which.dry_run).map(|()| "dropped")?)
        }
    };
    match args.json {
        true => out::json(json!({"id": which.id, "dry_run": which.dry_run})),
        false => say!("{} {} {done}", which.id, if which.dry_run { "would be" } else { "is" }),
    }
    if !which.dry_run {
        super::look();
    }
    Ok(Exit::Done)
}

fn list(json: bool) -> Exit {
    let messages = queue::list(&super::look());
    let row = |m: &queue::Listed| {
        let state = m.state.replace('_', " ");
        [
            m.id.clone(),
            text::line(&m.to, 24),
            text::age(clock::since(m.queued_at)),
            m.attempts.to_string(),
            state,
            m.waits_for.clone(),
            text::line(&m.text, 40),
        ]
    };
    match messages.len() {
        _ if json => out::json(json!({"messages": messages})),
        0 => say!("No messages are queued."),
        _ => out::table(
            [["ID", "TO", "AGE", "TRIES", "STATE", "WAITS FOR", "TEXT"].map(String::from)]
                .into_iter()
                .chain(messages.iter().map(row))
                .collect(),
            "",
        ),
    }
    Exit::Done
}
