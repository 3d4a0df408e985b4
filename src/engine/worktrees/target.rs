//! The branch that a worktree's work is for.

use anyhow::{Context, Result, ensure};

use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::WorkTree;
use crate::sys::refusal::refusal;
use crate::sys::text;

/// The branch that a base such as `main` or `origin/main` stands for. One of a remote's may not exist here yet.
pub fn branch_for(origin: &WorkTree, base: &str) -> Option<String> {
    let is_remote = || origin.commit(&format!("refs/remotes/{base}")).is_some();
    let below_remote =
        || base.split_once('/').map(|(_, name)| name).filter(|name| *name != "HEAD" && is_remote());
    Some(base).filter(|name| origin.has_branch(name)).or_else(below_remote).map(String::from)
}

/// For a new branch. A tag or a commit stands for the branch that is checked out only if that has it.
pub fn for_new(origin: &WorkTree, base: Option<&str>, commit: &str) -> Option<String> {
    let has_it = |_: &String| origin.query(&["merge-base", "--is-ancestor", commit, "HEAD"]).is_ok();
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
    let by_base =
        || record.base.split_last()?.1.first().map(|name| branch_for(tree, name).unwrap_or(name.clone()));
    let name = record.target.clone().or_else(by_base).or_else(|| origin(record, tree).ok()?.branch());
    let name = name.context("it was not made from a branch")?;
    ensure!(tree.branch().as_ref() != Some(&name), "it has {name} itself checked out");
    let commit = tree.commit(&format!("refs/heads/{name}")).with_context(|| {
        let start = record.base.iter().find(|base| tree.commit(base).is_some()).map_or("START", |base| base);
        refusal!("its base, the branch {name}, is gone or was never here").shell_hint(format!(
            "to make it: git branch {} {}",
            text::word(&name),
            text::word(start)
        ))
    })?;
    Ok((name, commit))
}

/// The last commit of the target's upstream, unless that is `tip` too. A pull request is merged there first.
pub fn upstream(tree: &WorkTree, name: &str, tip: &str) -> Option<String> {
    tree.commit(&format!("{name}@{{upstream}}")).filter(|commit| commit != tip)
}

/// Whether this is the branch that was made for it, under whatever name. Any is, if none was made.
pub fn is_own_branch(record: &WorktreeRecord, tree: &WorkTree, branch: &str) -> bool {
    record.new_branch.as_ref().is_none_or(|made| made == branch || !tree.has_branch(made))
}

/// Work that was for a branch which has been merged is now for that one's target.
pub fn pass_on(tree: &WorkTree, branch: &str, target: &str) -> Result<()> {
    let is_stacked = |record: &WorktreeRecord| {
        record.target.as_deref() == Some(branch)
            && record.tree().is_some_and(|it| it.main_root() == tree.main_root())
    };
    for record in WorktreeRecord::all().into_iter().filter(is_stacked) {
        record.file().save(&WorktreeRecord { target: Some(target.into()), ..record })?;
    }
    Ok(())
}

/// Whether we have merged this very commit, and the target still has the result. A hook may have reworded the lines.
pub fn has_had_merge(record: &WorktreeRecord, tree: &WorkTree, tip: &str) -> bool {
    record.merged.as_ref().zip(record.merged_as.as_ref()).is_some_and(|((_, commit), result)| {
        tree.commit("HEAD").as_ref() == Some(commit)
            && tree.query(&["merge-base", "--is-ancestor", result, tip]).is_ok()
    })
}
