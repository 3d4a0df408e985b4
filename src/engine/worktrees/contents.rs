//! What a worktree holds that removing it would lose.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::{Record, copies};
use crate::model::worktree::{RemovedWorktree, WorktreeEntry};
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::git::WorkTree;
use crate::sys::store::log::log;
use crate::sys::{paths, store, text};

/// `patterns` are those of `[worktree] copy`.
pub fn describe(record: &Record, snapshot: &Snapshot, patterns: &[String]) -> WorktreeEntry {
    let is_in_it = |agent: &&Agent| {
        let mut folders = [&*agent.cwd, agent.workplace()].into_iter().filter_map(paths::resolve);
        agent.is_running() && folders.any(|folder| folder.starts_with(&record.path))
    };
    let mut entry = WorktreeEntry {
        name: text::line(&record.path.file_name().unwrap_or_default().to_string_lossy(), 300),
        path: record.path.to_string_lossy().into_owned(),
        branch: None,
        agents: snapshot.agents.iter().filter(is_in_it).map(Agent::full_name).collect(),
        uncommitted: 0,
        unmerged_commits: 0,
        changed_copies: Vec::new(),
        ignored: Vec::new(),
        error: None,
    };
    entry.error = ask_git(record, patterns, &mut entry).err().map(|error| format!("{error:#}"));
    entry
}

/// The work tree that it was made from, or if that has gone the main one.
fn origin(record: &Record, tree: &WorkTree) -> Result<WorkTree> {
    let main = || tree.siblings().ok()?.into_iter().map(|(other, _)| other).find(|other| other != tree);
    WorkTree::at(&record.origin).or_else(main).context("the checkout that it was made from is gone")
}

fn ask_git(record: &Record, patterns: &[String], entry: &mut WorktreeEntry) -> Result<()> {
    let tree = WorkTree::at(&record.path).context("it is no worktree any more")?;
    let origin = origin(record, &tree)?;
    entry.branch =
        tree.query(&["symbolic-ref", "--quiet", "--short", "HEAD"]).ok().map(|name| text::line(&name, 300));
    entry.uncommitted = tree.uncommitted()?;
    let elsewhere = ["HEAD", "@{upstream}"].into_iter().chain(record.base.iter().map(String::as_str));
    let elsewhere: Vec<String> = elsewhere.filter_map(|name| origin.commit(name)).collect();
    let count: Vec<&str> = ["rev-list", "--count", "HEAD", "--not"]
        .into_iter()
        .chain(elsewhere.iter().map(String::as_str))
        .collect();
    entry.unmerged_commits = tree.query(&count)?.trim().parse().context("git gave no count of commits")?;

    let copied: BTreeSet<String> =
        copies::matching(&tree, patterns)?.into_iter().chain(record.copies.keys().cloned()).collect();
    let is_changed = |name: &&String| {
        let now = copies::digest(&tree.root.join(name));
        now.is_some()
            && now.as_ref() != record.copies.get(*name)
            && now != copies::digest(&origin.root.join(name))
    };
    entry.changed_copies = copied.iter().filter(is_changed).map(|name| text::line(name, 300)).collect();
    let ignored = tree.ignored(&[])?.into_iter().filter(|name| !copied.contains(name));
    entry.ignored = ignored.map(|name| text::line(&name, 300)).collect();
    Ok(())
}

fn objections(entry: &WorktreeEntry) -> Vec<String> {
    let all = [
        entry.error.as_ref().map(|error| format!("what it holds is not known: {error}")),
        (!entry.agents.is_empty()).then(|| format!("an agent runs in it: {}", entry.agents.join(", "))),
        (entry.uncommitted > 0)
            .then(|| format!("it has {}", text::count(entry.uncommitted, "uncommitted or untracked file"))),
        (entry.unmerged_commits > 0)
            .then(|| format!("it has {}", text::count(entry.unmerged_commits, "unmerged commit"))),
        (!entry.changed_copies.is_empty()).then(|| {
            format!("a copied file has changed: {}", text::line(&entry.changed_copies.join(", "), 300))
        }),
    ];
    all.into_iter().flatten().collect()
}

/// Its branch goes too, but only if we made that and it holds nothing unmerged.
pub fn remove(record: &Record, entry: WorktreeEntry, force: bool, dry_run: bool) -> Result<RemovedWorktree> {
    let objections: String = objections(&entry).iter().map(|why| format!("\n  {why}")).collect();
    if !force && !objections.is_empty() {
        bail!(
            "{} is not removed:{objections}\nhint: --force removes it all the same, and keeps its commits on their branch",
            entry.name
        );
    }
    let branch = record.new_branch.as_ref().filter(|made| entry.branch.as_ref() == Some(made));
    let branch = branch.filter(|_| entry.error.is_none() && entry.unmerged_commits == 0);
    if dry_run {
        return Ok(RemovedWorktree { is_branch_deleted: branch.is_some(), worktree: entry });
    }
    let origin = origin(record, &WorkTree::at(&record.path).context("it is no worktree any more")?)?;
    let args: Vec<&str> =
        ["worktree", "remove"].into_iter().chain(force.then_some("--force")).chain([&*entry.path]).collect();
    origin.change(&args)?;
    store::remove(&Record::file(&record.path))?;
    log!(INFO, "worktree.removed", path = entry.path, forced = force);
    let is_branch_deleted =
        branch.is_some_and(|branch| origin.change(&["branch", "--delete", branch]).is_ok());
    Ok(RemovedWorktree { worktree: entry, is_branch_deleted })
}
