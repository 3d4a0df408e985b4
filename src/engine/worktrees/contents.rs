//! What a worktree holds that removing it would lose.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Record, copies};
use crate::model::worktree::WorktreeEntry;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::git::WorkTree;
use crate::sys::{paths, text};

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
pub(super) fn origin(record: &Record, tree: &WorkTree) -> Result<WorkTree> {
    let main = || tree.siblings().ok()?.into_iter().map(|(other, _)| other).find(|other| other != tree);
    WorkTree::at(&record.origin).or_else(main).context("the checkout that it was made from is gone")
}

fn ask_git(record: &Record, patterns: &[String], entry: &mut WorktreeEntry) -> Result<()> {
    let tree = WorkTree::at(&record.path).context("it is no worktree any more")?;
    let origin = origin(record, &tree)?;
    entry.branch =
        tree.query(&["symbolic-ref", "--quiet", "--short", "HEAD"]).ok().map(|name| text::line(&name, 300));
    entry.uncommitted = tree.uncommitted()?.len();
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
