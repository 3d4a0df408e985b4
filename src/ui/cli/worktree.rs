use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{MergeWorktree, RemoveWorktree};
use crate::model::question::Worktrees;
use crate::model::worktree::{Merged, RemovedWorktree, RescuedCommit, WorktreeEntry};
use crate::sys::refusal::Refusal;
use crate::sys::text;

const MOST_NAMED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Verb>,
    #[command(flatten)]
    pub(super) on: super::common::OnHost,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the worktrees, with their agents, changes and conflicts (the default)
    List,
    /// Merge a worktree into the branch that it was made from, stop its agent, and remove it with its branch
    Merge {
        /// Its name, its branch, its path or its agent
        name: String,
        /// Make one commit of all its commits
        #[arg(long)]
        squash: bool,
        /// Make every check, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove worktrees, unless that would lose work or something runs in them
    Remove {
        /// Their names, branches or paths
        #[arg(value_name = "NAME", required_unless_present = "merged")]
        names: Vec<String>,
        /// Remove all that new has made, and that are merged, clean and without an agent
        #[arg(long, conflicts_with_all = ["names", "force"])]
        merged: bool,
        /// Remove it all the same; every commit stays on a branch, and uncommitted files are kept for a week
        #[arg(long)]
        force: bool,
        /// Make every check, and remove nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    // A folder of this machine means nothing on another.
    let folder = if args.on.host.is_some() {
        PathBuf::new()
    } else {
        std::env::current_dir().context("cannot find the current folder")?
    };
    let all = |is_thorough| host.request(Worktrees { folder: folder.clone(), is_thorough });
    match &args.action {
        None | Some(Verb::List) => list(&all(args.json)?, args.json),
        Some(Verb::Merge { name, squash, dry_run }) => {
            let merge = MergeWorktree { name: name.clone(), folder, squash: *squash, commit: None };
            let Merged { message, stopped, removed } =
                host.follow(merge, Options::dry_run(*dry_run), &mut out::warnings)?;
            if args.json {
                out::json(
                    json!({"dry_run": dry_run, "message": message, "stopped": stopped, "removed": removed.map(|it| to_json(&it, false))}),
                );
            } else {
                say!("{}", text::lines(&message));
                removed.iter().for_each(|removed| say_rest(removed, false));
            }
        }
        Some(Verb::Remove { names, merged, force, dry_run }) => {
            let is_spent = |it: &WorktreeEntry| {
                it.ours
                    && it.error.is_none()
                    && it.agents.is_empty()
                    && it.uncommitted + it.unmerged_commits == 0
            };
            let names = if *merged {
                all(false)?.into_iter().filter(is_spent).map(|it| it.path).collect()
            } else {
                names.clone()
            };
            let remove = |name| {
                host.request_with(
                    RemoveWorktree { name, folder: folder.clone(), force: *force },
                    Options::dry_run(*dry_run),
                )
            };
            let is_one = !merged && names.len() == 1;
            return report(names.into_iter().map(remove), is_one, args.json, *dry_run);
        }
    }
    Ok(Exit::Done)
}

/// One that is refused does not keep the others from going.
fn report(
    results: impl Iterator<Item = Result<RemovedWorktree, Refusal>>,
    is_one: bool,
    json: bool,
    dry_run: bool,
) -> Result<Exit> {
    let (mut entries, mut all_went) = (Vec::new(), true);
    for result in results {
        match result {
            Err(refusal) if is_one => return Err(refusal.into()),
            Err(refusal) => {
                out::error(&refusal.into());
                all_went = false;
            }
            Ok(removed) => {
                entries.push(to_json(&removed, dry_run));
                if !json {
                    say!(
                        "{} {}",
                        if dry_run { "would remove" } else { "removed" },
                        text::line(&removed.worktree.path, 4096)
                    );
                    say_rest(&removed, dry_run);
                }
            }
        }
    }
    match (json, is_one) {
        (true, true) => out::json(entries.pop()),
        (true, false) => out::json(json!({"dry_run": dry_run, "removed": entries})),
        (false, _) if entries.is_empty() && all_went => {
            say!("No worktree is merged, clean and without an agent.")
        }
        (false, _) => {}
    }
    Ok(Exit::done_if(all_went))
}

fn to_json(removed: &RemovedWorktree, dry_run: bool) -> serde_json::Value {
    let RemovedWorktree { worktree, is_branch_deleted, last_commit, kept, kept_in, rescued } = removed;
    json!({
        "dry_run": dry_run, "worktree": worktree, "branch_deleted": is_branch_deleted, "last_commit": last_commit,
        "kept": kept, "kept_in": kept_in, "rescued": rescued,
    })
}

fn say_rest(removed: &RemovedWorktree, dry_run: bool) {
    let RemovedWorktree { worktree, is_branch_deleted, last_commit, kept, kept_in, rescued } = removed;
    let is_kept =
        |name: &&String| kept.iter().any(|it| *name == it || it.ends_with('/') && name.starts_with(it));
    say_names("with these ignored files", worktree.ignored.iter().filter(|name| !is_kept(name)).collect());
    if let Some(folder) = kept_in {
        say_names("these are kept for a week", kept.iter().collect());
        // Each run has a folder of its own, so a dry run knows only where that will be.
        let folder = Path::new(&folder);
        say!(
            "    in {}",
            text::line(&folder.parent().filter(|_| dry_run).unwrap_or(folder).to_string_lossy(), 4096)
        );
    }
    for RescuedCommit { branch, repository, .. } in rescued {
        say!("  commits that only it held stay on the branch {branch} in {}", text::line(repository, 4096));
    }
    match &worktree.branch {
        Some(branch) if *is_branch_deleted && worktree.absorbed => say!(
            "  with its branch {branch}, whose changes are merged; it was at {:.10}",
            last_commit.as_deref().unwrap_or_default()
        ),
        Some(branch) if *is_branch_deleted => {
            say!("  with its branch {branch}, which holds nothing unmerged")
        }
        Some(branch) => say!("  its branch {branch} stays"),
        None => {}
    }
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
            [
                (!entry.conflicts.is_empty())
                    .then(|| format!("conflicts in {}", text::line(&entry.conflicts.join(", "), 60))),
                (!entry.ours).then(|| "not made by new".into()),
            ]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; "),
        ]
    };
    let header = ["NAME", "BRANCH", "AGENT", "CHANGED", "UNMERGED", ""].map(String::from);
    out::table([header].into_iter().chain(worktrees.iter().map(row)).collect(), "");
    worktrees.iter().for_each(|entry| {
        entry.error.iter().for_each(|error| out::warn(&format!("{}: {error}", entry.name)))
    });
}
