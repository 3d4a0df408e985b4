//! What a worktree holds that removing it would lose.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::{copies, target};
use crate::engine::config::Config;
use crate::model::state::State;
use crate::model::worktree::WorktreeEntry;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::{Comparison, WorkTree};
use crate::sys::{paths, process, text};

/// Whether its process runs there. One whose commands have only gone there does not belong.
pub fn belongs_in(record: &WorktreeRecord, agent: &Agent) -> bool {
    // What its process says is current, also after a move.
    let now = agent.process.as_ref().and_then(|process| process::cwd(process.info()?.pid));
    now.iter().chain([&agent.cwd]).any(|folder| is_within(record, folder))
}

fn is_within(record: &WorktreeRecord, folder: &Path) -> bool {
    paths::resolve(folder).is_some_and(|folder| folder.starts_with(&record.path))
}

pub fn agents_in<'a>(record: &WorktreeRecord, snapshot: &'a Snapshot) -> Vec<&'a Agent> {
    let is_in_it = |agent: &&Agent| {
        agent.state != State::Exited && (belongs_in(record, agent) || is_within(record, agent.workplace()))
    };
    snapshot.agents.iter().filter(is_in_it).collect()
}

/// `agents` are the names of those in it. Only `is_thorough` finds its ignored files and its hidden edits.
pub fn describe(
    record: &WorktreeRecord,
    agents: Vec<String>,
    config: &Config,
    is_thorough: bool,
) -> WorktreeEntry {
    let mut entry = WorktreeEntry {
        name: text::line(&record.path.file_name().unwrap_or_default().to_string_lossy(), 300),
        path: record.path.to_string_lossy().into_owned(),
        branch: None,
        agents,
        ours: !record.is_foreign,
        port: record.port,
        target: None,
        conflicts: Vec::new(),
        absorbed: false,
        uncommitted: 0,
        unmerged_commits: 0,
        changed_copies: Vec::new(),
        ignored: Vec::new(),
        error: None,
    };
    entry.error = ask_git(record, config, is_thorough, &mut entry).err().map(|error| format!("{error:#}"));
    entry
}

fn ask_git(
    record: &WorktreeRecord,
    config: &Config,
    is_thorough: bool,
    entry: &mut WorktreeEntry,
) -> Result<()> {
    let tree = WorkTree::at(&record.path).context("it is no worktree any more")?;
    let origin = target::origin(record, &tree)?;
    let by_git = || tree.query(&["symbolic-ref", "--quiet", "HEAD"]).ok();
    entry.branch =
        tree.branch().or_else(|| Some(text::line(by_git()?.trim_start_matches("refs/heads/"), 300)));
    entry.uncommitted = tree.uncommitted_with(is_thorough)?.len();
    let target = target::to_compare(record, &tree).ok();
    entry.target = target.as_ref().map(|(name, _)| name.clone());
    let upstream = target.as_ref().and_then(|(name, tip)| target::upstream(&tree, name, tip));
    let tip = target.map(|(_, commit)| commit);
    // What the first checkout has counts only where there is no target: a person may just be trying the branch there.
    let stand_ins = ["HEAD", "@{upstream}"].into_iter().filter(|_| tip.is_none());
    let names = stand_ins.chain(record.base.iter().map(String::as_str));
    let elsewhere = names.filter_map(|name| origin.commit(name)).chain(tip.clone()).chain(upstream.clone());
    entry.unmerged_commits = tree.commits_not_in(elsewhere)?;

    if let Some(tip) = tip.filter(|_| entry.unmerged_commits > 0) {
        let comparison = Comparison::new(&tree)?;
        entry.absorbed = target::has_had_merge(record, &tree, &tip)
            || [&tip]
                .into_iter()
                .chain(&upstream)
                .any(|commit| comparison.is_absorbed_by(commit).unwrap_or(false));
        if entry.absorbed {
            entry.unmerged_commits = 0;
        } else if let Ok((_, conflicts)) = comparison.merge(&tip, "HEAD") {
            entry.conflicts = conflicts.iter().map(|path| text::line(path, 300)).collect();
        }
    }
    let copied: BTreeSet<String> = copies::matching(&tree, &config.copies(&origin.main_root()))?
        .into_iter()
        .chain(record.copies.keys().cloned())
        .collect();
    let is_changed = |name: &&String| {
        let now = copies::digest(&tree.root.join(name));
        now.is_some()
            && now.as_ref() != record.copies.get(*name)
            && now != copies::digest(&origin.root.join(name))
    };
    entry.changed_copies = copied.iter().filter(is_changed).map(|name| text::line(name, 300)).collect();
    let ignored = if is_thorough { tree.ignored(&[])? } else { Vec::new() };
    let ignored = ignored
        .into_iter()
        .filter(|name| !copied.contains(name) && !copies::is_link_to(&origin, &tree, name));
    entry.ignored = ignored.map(|name| text::line(&name, 300)).collect();
    Ok(())
}
