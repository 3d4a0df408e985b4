//! The branch that a worktree's work is for.

use anyhow::{Context, Result, ensure};

use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::WorkTree;
use crate::sys::refusal::refusal;
use crate::sys::text;

/// The branch that a base such as `main` or `origin/main` stands for. One of a remote's may not exist here yet.
pub fn branch_for(origin: &WorkTree, base: &str) -> Option<String> {
    if origin.has_branch(base) {
        return Some(base.into());
    }
    let whole = origin.query(&["rev-parse", "--verify", "--symbolic-full-name", base]).ok()?;
    let below_remote = || Some(whole.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    Some(whole.strip_prefix("refs/heads/").or_else(below_remote)?.trim_end().into())
}

/// For a new branch. A tag or a commit stands for the branch that is checked out only if that has it.
pub fn for_new(origin: &WorkTree, base: Option<&str>, commit: &str) -> Option<String> {
    let has_it = |_: &String| origin.is_ancestor(commit, "HEAD");
    base.and_then(|base| branch_for(origin, base)).or_else(|| origin.branch().filter(has_it))
}

/// The work tree that it was made from, or if that has gone the main one.
pub fn origin(record: &WorktreeRecord, tree: &WorkTree) -> Result<WorkTree> {
    let main = || tree.siblings().ok()?.into_iter().map(|(other, _)| other).find(|other| other != tree);
    WorkTree::at(&record.origin)
        .filter(|origin| origin != tree)
        .or_else(main)
        .context("the checkout that it was made from is gone")
}

/// Its name and its last commit. Where no record says, it is the branch of the checkout that the worktree belongs to.
pub fn of(record: &WorktreeRecord, tree: &WorkTree) -> Result<(String, String)> {
    let base = record.base_name();
    let name = match (record.target.clone(), base) {
        (Some(name), _) => name,
        (None, Some(base)) => branch_for(tree, base).with_context(|| {
            refusal!("it was made from {base}, which is no branch or is gone").hint("merge it with git")
        })?,
        (None, None) => origin(record, tree)?.branch().context("it was not made from a branch")?,
    };
    ensure!(tree.branch().as_ref() != Some(&name), "it has {name} itself checked out");
    let commit = tree.tip_of(&name).with_context(|| {
        let start = base.filter(|base| tree.commit(base).is_some()).unwrap_or("START");
        refusal!("its base, the branch {name}, is gone or was never here").shell_hint(format!(
            "to make it: git branch {} {}",
            text::word(&name),
            text::word(start)
        ))
    })?;
    Ok((name, commit))
}

/// The same for looking, where a remote's branch will do in place of one that is not here.
pub fn to_compare(record: &WorktreeRecord, tree: &WorkTree) -> Result<(String, String)> {
    let on_remote = || {
        let base = record
            .base_name()
            .filter(|base| record.target.is_some() && branch_for(tree, base) == record.target)?;
        Some((base.into(), tree.commit(base)?))
    };
    of(record, tree).or_else(|error| on_remote().ok_or(error))
}

/// The last commit of the target's upstream, unless the target has that. A pull request is merged there first.
pub fn upstream(tree: &WorkTree, name: &str, tip: &str) -> Option<String> {
    tree.commit(&format!("{name}@{{upstream}}"))
        .filter(|commit| commit != tip && !tree.is_ancestor(commit, tip))
}

/// Whether this is the branch that it was made with, under whatever name. Any is, if no record says.
pub fn is_own_branch(record: &WorktreeRecord, tree: &WorkTree, branch: &str) -> bool {
    let was_called = |first: &str| {
        let log = tree.query(&["reflog", "show", "--format=%gs", &format!("refs/heads/{branch}"), "--"]);
        log.is_ok_and(|log| log.contains(&format!("renamed refs/heads/{first} to ")))
    };
    record
        .new_branch
        .as_ref()
        .or(record.reopened.as_ref())
        .is_none_or(|first| first == branch || was_called(first))
}

/// Work that was for a branch which has been merged is now for that one's target.
pub fn pass_on(tree: &WorkTree, branch: &str, target: &str) -> Result<()> {
    let is_stacked = |record: &WorktreeRecord| {
        record.target.as_deref() == Some(branch)
            && record.tree().is_some_and(|it| it.main_root() == tree.main_root())
    };
    for record in WorktreeRecord::all().into_iter().filter(is_stacked) {
        record.file().save(&WorktreeRecord { target: branch_for(tree, target), ..record })?;
    }
    Ok(())
}

/// Whether we have merged this very commit, and the target still has the result. A hook may have reworded the lines.
pub fn has_had_merge(record: &WorktreeRecord, tree: &WorkTree, tip: &str) -> bool {
    record.merged.as_ref().zip(record.merged_as.as_ref()).is_some_and(|((_, commit), result)| {
        tree.commit("HEAD").as_ref() == Some(commit) && tree.is_ancestor(result, tip)
    })
}
