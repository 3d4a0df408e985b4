use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::RemoveWorktree;
use crate::model::question::Worktrees;
use crate::model::worktree::{RemovedWorktree, RescuedCommit, WorktreeEntry};
use crate::sys::text;

const MOST_NAMED: usize = 20;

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
    /// Remove a worktree, unless that would lose work or something runs in it
    Remove {
        /// Its name, its branch or its path
        name: String,
        /// Remove it all the same; every commit stays on a branch, and uncommitted files are kept for a week
        #[arg(long)]
        force: bool,
        /// Make every check, and remove nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    let Some(Verb::Remove { name, force, dry_run }) = &args.action else {
        list(&host.request(Worktrees { folder })?, args.json);
        return Ok(Exit::Done);
    };
    let remove = RemoveWorktree { name: name.clone(), folder, force: *force };
    let RemovedWorktree { worktree, is_branch_deleted, kept, kept_in, rescued } =
        host.request_with(remove, Options::dry_run(*dry_run))?;
    if args.json {
        out::json(json!({
            "dry_run": dry_run, "worktree": worktree, "branch_deleted": is_branch_deleted,
            "kept": kept, "kept_in": kept_in, "rescued": rescued,
        }));
        return Ok(Exit::Done);
    }
    say!("{} {}", if *dry_run { "would remove" } else { "removed" }, text::line(&worktree.path, 4096));
    let is_kept =
        |name: &&String| kept.iter().any(|it| *name == it || it.ends_with('/') && name.starts_with(it));
    say_names("with these ignored files", worktree.ignored.iter().filter(|name| !is_kept(name)).collect());
    if let Some(folder) = kept_in {
        say_names("these are kept for a week", kept.iter().collect());
        // Each run has a folder of its own, so a dry run knows only where that will be.
        let folder = Path::new(&folder);
        say!(
            "    in {}",
            text::line(&folder.parent().filter(|_| *dry_run).unwrap_or(folder).to_string_lossy(), 4096)
        );
    }
    for RescuedCommit { branch, repository, .. } in &rescued {
        say!("  commits that only it held stay on the branch {branch} in {}", text::line(repository, 4096));
    }
    match &worktree.branch {
        Some(branch) if is_branch_deleted => say!("  with its branch {branch}, which holds nothing unmerged"),
        Some(branch) => say!("  its branch {branch} stays"),
        None => {}
    }
    Ok(Exit::Done)
}

fn say_names(heading: &str, mut names: Vec<&String>) {
    let more = names.len().saturating_sub(MOST_NAMED);
    names.truncate(MOST_NAMED);
    let names: Vec<String> =
        names.into_iter().cloned().chain((more > 0).then(|| format!("and {more} more"))).collect();
    if !names.is_empty() {
        out::paragraph("  ", &format!("{heading}: {}", names.join(", ")), Some(out::columns()));
    }
}

fn list(worktrees: &[WorktreeEntry], json: bool) {
    if json {
        return out::json(json!({"worktrees": worktrees}));
    }
    if worktrees.is_empty() {
        return say!("There are no worktrees; `supervise new --worktree` makes one.");
    }
    let row = |entry: &WorktreeEntry| {
        let count = |n: usize, noun| {
            if entry.error.is_some() {
                "?".into()
            } else if n == 0 {
                "-".into()
            } else {
                text::count(n, noun)
            }
        };
        [
            entry.name.clone(),
            entry.branch.clone().unwrap_or("(detached)".into()),
            if entry.agents.is_empty() { "-".into() } else { text::line(&entry.agents.join(", "), 24) },
            count(entry.uncommitted + entry.changed_copies.len(), "file"),
            count(entry.unmerged_commits, "commit"),
        ]
    };
    let header = ["NAME", "BRANCH", "AGENT", "CHANGED", "UNMERGED"].map(String::from);
    out::table([header].into_iter().chain(worktrees.iter().map(row)).collect(), "");
    worktrees.iter().for_each(|entry| {
        entry.error.iter().for_each(|error| out::warn(&format!("{}: {error}", entry.name)))
    });
}
