//! The branch that a worktree's work is for.

use anyhow::{Context, Result, ensure};

use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::WorkTree;

/// The local branch that a base such as `main` or `origin/main` stands for.
pub fn branch_for(origin: &WorkTree, base: &str) -> Option<String> {
    let is_remote = || origin.commit(&format!("refs/remotes/{base}")).is_some();
    let below_remote = base.split_once('/').map(|(_, name)| name).filter(|_| is_remote());
    [Some(base), below_remote].into_iter().flatten().find(|name| origin.has_branch(name)).map(String::from)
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
    let by_base =
        || record.base.split_last()?.1.first().map(|name| branch_for(tree, name).unwrap_or(name.clone()));
    let name = record.target.clone().or_else(by_base).or_else(|| origin(record, tree).ok()?.branch());
    let name = name.context("it was not made from a branch")?;
    ensure!(tree.branch().as_ref() != Some(&name), "it has {name} itself checked out");
    let commit = tree
        .commit(&format!("refs/heads/{name}"))
        .with_context(|| format!("its base, the branch {name}, is gone"))?;
    Ok((name, commit))
}

/// Whether we have merged this very commit, and the target still has the result. A hook may have reworded the lines.
pub fn has_had_merge(record: &WorktreeRecord, tree: &WorkTree, tip: &str) -> bool {
    record.merged.as_ref().zip(record.merged_as.as_ref()).is_some_and(|((_, commit), result)| {
        tree.commit("HEAD").as_ref() == Some(commit)
            && tree.query(&["merge-base", "--is-ancestor", result, tip]).is_ok()
    })
}
