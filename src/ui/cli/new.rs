use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{self, Host, Options};
use crate::model::action::{Launch, NewWorktree};
use crate::model::outcome::Launched;
use crate::model::report::PathText;
use crate::sys::text;

#[derive(clap::Args)]
pub struct Args {
    /// The client to start; by default claude
    #[arg(value_parser = PossibleValuesParser::new(api::client_names()))]
    client: Option<String>,
    /// What to call the agent and its window; by default after the branch, else the client
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Where to start it; by default here, and on another host at the same place below the home folder
    #[arg(long, value_name = "PATH")]
    folder: Option<PathBuf>,
    /// Start it in a new git worktree beside the repository, on a new branch that is by default called after the agent
    #[arg(long, value_name = "BRANCH")]
    worktree: Option<Option<String>>,
    /// Start that branch from this commit, and not from HEAD
    #[arg(long, value_name = "REF", requires = "worktree")]
    base: Option<String>,
    /// Use a branch that exists, and its worktree if it has one
    #[arg(long, requires = "worktree", conflicts_with = "base")]
    reopen: bool,
    /// Its first prompt, which is queued until it is ready
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Type that prompt as it is, so that a command such as /review takes effect
    #[arg(long, requires = "prompt")]
    raw: bool,
    /// Show what would be started, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub(super) on: super::common::OnHost,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Flags for the client
    #[arg(last = true, value_name = "CLIENT-FLAGS")]
    flags: Vec<String>,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let folder = match (&args.folder, &args.on.host) {
        (Some(folder), None) => folder.clone(),
        (folder, Some(_)) => {
            // The shell here has already put this machine's home folder in the place of a tilde.
            let folder = folder.clone().map_or_else(current_folder, Ok)?;
            if folder.is_absolute() { PathText::of(&folder).short.into() } else { folder }
        }
        (None, None) => current_folder()?,
    };
    // In `new --worktree codex`, the last word is the client.
    let mut worktree = args.worktree.clone();
    let is_client = |word: &mut String| args.client.is_none() && api::client_names().any(|name| name == word);
    let named = worktree.as_mut().and_then(|branch| branch.take_if(is_client));
    let launch = Launch {
        client: args.client.clone().or(named).unwrap_or(api::default_client().into()),
        folder,
        name: args.name.clone(),
        worktree: worktree.map(|branch| NewWorktree { branch, base: args.base.clone(), reopen: args.reopen }),
        flags: args.flags.clone(),
        prompt: args.prompt.clone(),
        raw: args.raw,
    };
    let Launched { entry, headline, notes } = host.request_with(launch, Options::dry_run(args.dry_run))?;
    notes.iter().for_each(|note| out::warn(note));
    match (args.json, args.dry_run) {
        (true, false) => out::json(entry),
        (true, true) => {
            let mut report = json!(entry);
            report["dry_run"] = true.into();
            out::json(report);
        }
        (false, false) => say!(
            "{headline}\n  to go there: supervise jump {}",
            text::word(&args.on.host.iter().chain([&entry.name]).cloned().collect::<Vec<_>>().join("/"))
        ),
        (false, true) => say!("{headline}"),
    }
    Ok(Exit::Done)
}

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().context("cannot find the current folder")
}
