//! Listing the worktrees that `new` has made, and removing one.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::context::Context;
use crate::engine::config::Config;
use crate::engine::worktrees;
use crate::model::action::RemoveWorktree;
use crate::model::worktree::{RemovedWorktree, WorktreeEntry};
use crate::observe::snapshot::Query;
use crate::sys::refusal::refusal;
use crate::sys::{paths, text};

pub fn list(cx: &Context, folder: &Path) -> Vec<WorktreeEntry> {
    let (snapshot, config) = (cx.look(), Config::load());
    worktrees::all(folder)
        .iter()
        .map(|record| worktrees::describe(record, &snapshot, &config.worktree.copy))
        .collect()
}

pub fn remove(
    cx: &Context,
    RemoveWorktree { name, folder, force }: &RemoveWorktree,
) -> Result<RemovedWorktree> {
    let (snapshot, config) = (cx.look_or_fail(Query::default())?, Config::load());
    if let Some(why) = snapshot.unreachable().first().filter(|_| !force) {
        bail!("it is not known whether an agent runs there: {why}");
    }
    let (records, path) = (worktrees::all(folder), paths::resolve(&folder.join(name)));
    let described =
        records.iter().map(|record| (record, worktrees::describe(record, &snapshot, &config.worktree.copy)));
    let (mut found, others): (Vec<_>, Vec<_>) = described.partition(|(record, entry)| {
        entry.name == *name || entry.branch.as_ref() == Some(name) || path.as_ref() == Some(&record.path)
    });
    if found.is_empty() {
        found.extend(others.into_iter().filter(|(record, entry)| {
            entry.agents.contains(name) || record.new_branch.as_ref() == Some(name)
        }));
    }
    let (name, paths) = (
        text::line(name, 200),
        found.iter().map(|(record, _)| format!("\n  {}", paths::shown(&record.path))),
    );
    ensure!(
        found.len() <= 1,
        refusal!("{name:?} is ambiguous; it could mean:{}", paths.collect::<String>()).hint("give the path")
    );
    let Some((record, entry)) = found.pop() else {
        bail!(
            refusal!("no worktree of ours is called {name:?}").shell_hint("`supervise worktree` lists them")
        )
    };
    worktrees::remove(record, entry, &snapshot, *force, cx.dry_run)
}
