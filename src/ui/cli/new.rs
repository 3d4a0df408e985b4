use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use super::Exit;
use super::out::{self, say};
use crate::engine::launch::{self, LaunchRequest, Launched};
use crate::observe::caller;
use crate::sys::{store, text};
use crate::{clients, watcher};

#[derive(clap::Args)]
pub struct Args {
    /// The client to start
    #[arg(default_value = clients::DEFAULT.name(), value_parser = PossibleValuesParser::new(clients::ALL.map(|client| client.name())))]
    client: String,
    /// What to call the agent and its window; by default after the branch, else the client
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Start it in a new git worktree beside the repository, on a new branch that is by default called after the agent
    #[arg(long, value_name = "BRANCH")]
    worktree: Option<Option<String>>,
    /// Its first prompt, which is queued until it is ready
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let launched = start(&LaunchRequest {
        client: clients::named(&args.client).context("no such client")?,
        name: args.name.as_deref(),
        worktree: args.worktree.as_ref().map(Option::as_deref),
        prompt: args.prompt.as_deref(),
        folder: &std::env::current_dir().context("cannot find the current folder")?,
    })?;
    if args.json {
        out::json(to_json(&launched));
    } else {
        say!("{}\n  to go there: supervise jump {}", headline(&launched), text::word(&launched.name));
    }
    Ok(Exit::Done)
}

pub fn start(request: &LaunchRequest) -> Result<Launched> {
    anyhow::ensure!(
        !caller::is_sandboxed(),
        "no agent can be started from inside another's sandbox\nhint: run this from your own shell"
    );
    launch::launch(request).inspect(|_| _ = store::log::failure("watch.failed", watcher::ensure()))
}

pub fn headline(Launched { name, pane, worktree, message, .. }: &Launched) -> String {
    let tree = worktree
        .iter()
        .map(|tree| format!(", in {} on the branch {}", store::shown(&tree.path), tree.branch));
    let prompt = message.iter().map(|id| format!("; its prompt is queued as {id}"));
    format!("started {name} ({}){}", pane.label(), tree.chain(prompt).collect::<String>())
}

fn to_json(Launched { name, pane, agent, worktree, message }: &Launched) -> Value {
    json!({
        "id": agent.as_ref().map(|agent| &agent.id),
        "name": name,
        "pane": pane.at.id,
        "socket": pane.at.socket.to_string_lossy(),
        "worktree": worktree.as_ref().map(|tree| tree.path.to_string_lossy()),
        "branch": worktree.as_ref().map(|tree| &tree.branch),
        "message_id": message,
    })
}
