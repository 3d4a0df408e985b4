//! What has been changed in a work tree: in a worktree since it left its base, and elsewhere since the last commit.

use anyhow::Result;

use super::target;
use crate::model::worktree::{Changes, DiffFile, DiffView};
use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::{Comparison, WorkTree};
use crate::sys::text;

/// The patches come only with `most_bytes`, which is for all of them together.
pub fn of(tree: &WorkTree, most_bytes: Option<usize>) -> Result<DiffView> {
    let (comparison, head) = (Comparison::new(tree)?, tree.commit("HEAD"));
    let record = (tree.is_linked() && head.is_some()).then(|| WorktreeRecord::of(tree));
    let (target, mut note) = match record.as_ref().map(|record| target::to_compare(record, tree)) {
        Some(Err(why)) => (None, Some(format!("{why:#}"))),
        target => (target.and_then(Result::ok), None),
    };
    // What it has pulled from the target's upstream is not its own work.
    let tips: Vec<String> = target
        .iter()
        .flat_map(|(name, tip)| [Some(tip.clone()), target::upstream(tree, name, tip)])
        .flatten()
        .collect();
    let words = ["merge-base", "HEAD"].into_iter().chain(tips.iter().map(String::as_str));
    let fork = target.as_ref().and_then(|_| tree.query(&words.collect::<Vec<_>>()).ok());
    let first = || tree.commit(record.as_ref()?.base.last()?);
    let base = fork.as_ref().map(|fork| fork.trim().to_owned()).or_else(first).or(head.clone());
    let commits = base.clone().map(|base| tree.commits_not_in(tips.into_iter().chain([base]))).transpose()?;
    let base = base.map_or_else(|| comparison.nothing(), Ok)?;
    let files = comparison.files(&base)?;
    let conflicts = target
        .as_ref()
        .filter(|_| fork.is_some())
        .map(|(_, commit)| comparison.conflicts(commit, &base, &files));
    let conflicts = conflicts.transpose().unwrap_or_else(|why| {
        note = Some(format!("{why:#}"));
        None
    });
    let lines = || files.iter().filter_map(|file| file.lines);
    let changes = Changes {
        files: files.len(),
        added: lines().map(|lines| lines.0).sum(),
        removed: lines().map(|lines| lines.1).sum(),
        commits: commits.unwrap_or(0),
        conflicts: conflicts.iter().flatten().map(|path| text::line(path, 300)).collect(),
    };
    let (mut patches, mut room) = (
        most_bytes.map(|_| comparison.patches(&base)).transpose()?.into_iter().flatten(),
        most_bytes.unwrap_or(0),
    );
    let file = |change: crate::sys::git::FileChange| {
        // One that does not fit is left out whole, so that the smaller ones after it still show.
        let patch =
            patches.next().filter(|patch| room.checked_sub(patch.len()).map(|left| room = left).is_some());
        let (added, removed) = change.lines.unzip();
        DiffFile {
            path: text::lines(&change.path).replace('\n', "\\n"),
            added,
            removed,
            patch: patch.as_deref().map(text::without_controls),
        }
    };
    Ok(DiffView {
        path: tree.root.to_string_lossy().into_owned(),
        host: None,
        target: target.map(|(name, _)| name),
        commit: head,
        changes,
        files: files.into_iter().map(file).collect(),
        note,
    })
}
