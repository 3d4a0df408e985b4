//! Merging a worktree's branch into its target. Each step is found from git's own state, so a second run goes on.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::{copies, target};
use crate::model::action::MergeWorktree;
use crate::model::worktree::WorktreeEntry;
use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::{Comparison, WorkTree};
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;
use crate::sys::{paths, store, suggest, text};

/// It must fit into one argument of a command.
const LONGEST_MESSAGE: usize = 100_000;

pub struct MergePlan {
    tree: WorkTree,
    pub branch: String,
    /// Only then does it go afterwards.
    pub is_own_branch: bool,
    pub commit: String,
    pub target: String,
    /// The commits that the target lacks, the oldest first, each with its whole message.
    pub messages: Vec<String>,
    /// Where the target is checked out, if anywhere.
    checkout: Option<WorkTree>,
    /// An earlier run has left the merge there, all but its commit.
    is_staged: bool,
    /// The files that it changes in the target.
    touched: Vec<String>,
}

/// Makes every check, and changes nothing.
pub fn plan(record: &WorktreeRecord, entry: &WorktreeEntry, action: &MergeWorktree) -> Result<MergePlan> {
    let tree = record.tree().context("it is no worktree any more")?;
    if let Some(why) =
        entry.error.clone().or(tree.operation().map(|words| format!("it is in the middle of {words}")))
    {
        bail!(why);
    }
    let branch = entry.branch.clone().context("it is on no branch")?;
    let (commit, (target, tip)) =
        (tree.commit("HEAD").context("it has no commit")?, target::of(record, &tree)?);
    let default = tree.query(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]).unwrap_or_default();
    let is_trunk =
        ["main", "master", default.trim().trim_start_matches("origin/")].contains(&branch.as_str());
    ensure!(
        !is_trunk || record.new_branch.as_ref() == Some(&branch),
        "{branch} is the repository's main branch, which a merge would delete"
    );
    let is_own_branch = target::is_own_branch(record, &tree, &branch);
    ensure!(
        is_own_branch || action.name == branch || action.commit.is_some(),
        refusal!("it is on the branch {branch}, which is not the one that was made for it").shell_hint(
            format!("to merge that into {target}: {}", suggest::for_target("worktree merge", &branch))
        )
    );
    if entry.uncommitted > 0 {
        let names = text::line(&tree.uncommitted()?.join(", "), 300);
        bail!(refusal!("it has uncommitted work: {names}").hint(hand_over(entry, "commit your work")));
    }
    let checkout = tree
        .siblings()?
        .into_iter()
        .find(|(_, has)| has.as_ref() == Some(&target))
        .map(|(checkout, _)| checkout);
    let mut plan = MergePlan {
        tree,
        branch,
        is_own_branch,
        commit,
        target,
        messages: Vec::new(),
        checkout,
        is_staged: false,
        touched: Vec::new(),
    };
    let is_ancestor = plan.tree.is_ancestor(&plan.commit, &tip);
    let comparison = Comparison::new(plan.checkout.as_ref().unwrap_or(&plan.tree))?.with_drivers();
    if is_ancestor
        || target::has_had_merge(record, &plan.tree, &tip)
        || Comparison::new(&plan.tree)?.is_absorbed_by(&tip).unwrap_or(false)
    {
        return Ok(plan);
    }
    check_upstream(&plan, entry, &tip, action.squash)?;
    let (merged, conflicts) = comparison.merge(&tip, &plan.commit)?;
    if !conflicts.is_empty() {
        let (names, target) = (text::line(&conflicts.join(", "), 300), &plan.target);
        let task = format!("merge {target} into your branch, resolve the conflicts, and commit");
        bail!(refusal!("it conflicts with {target} in {names}").hint(hand_over(entry, &task)));
    }
    plan.touched = comparison.paths_between(&tip, &merged, "")?;
    let is_staged = plan
        .checkout
        .as_ref()
        .map(|checkout| check_checkout(checkout, &comparison, &plan.commit, &tip, &merged));
    plan.is_staged = is_staged.transpose()?.unwrap_or(false);
    let log = plan.tree.query(&[
        "log",
        "--reverse",
        "--no-merges",
        "-z",
        "--format=%B",
        &plan.commit,
        "--not",
        &tip,
    ])?;
    plan.messages = log.split_terminator('\0').map(|message| message.trim().to_owned()).collect();
    plan.messages.extend(plan.messages.is_empty().then(|| plan.branch.clone()));
    Ok(plan)
}

/// Fails where the merge would make a second copy of what the target's upstream has.
fn check_upstream(plan: &MergePlan, entry: &WorktreeEntry, tip: &str, is_squash: bool) -> Result<()> {
    let Some(upstream) = target::upstream(&plan.tree, &plan.target, tip) else { return Ok(()) };
    let hint = format!("pull {} first", plan.target);
    ensure!(!entry.absorbed, refusal!("the upstream of {} has its changes already", plan.target).hint(hint));
    let pulled = plan
        .tree
        .commits_not_in([tip.into()])?
        .saturating_sub(plan.tree.commits_not_in([tip.into(), upstream])?);
    ensure!(
        !is_squash || pulled == 0,
        refusal!(
            "that would squash {} of the upstream of {} too",
            text::count(pulled, "commit"),
            plan.target
        )
        .hint(hint)
    );
    Ok(())
}

fn hand_over(entry: &WorktreeEntry, task: &str) -> String {
    match entry.agents.first() {
        Some(agent) => {
            format!("to hand that to its agent: {} {}", suggest::for_target("ask", agent), text::quote(task))
        }
        None => format!(
            "to hand that to an agent: supervise new --reopen --worktree {} --prompt {}",
            text::word(entry.branch.as_deref().unwrap_or_default()),
            text::quote(task)
        ),
    }
}

/// Fails if anything there is in the way of the tree `merged`. True if that is staged already.
fn check_checkout(
    checkout: &WorkTree,
    comparison: &Comparison,
    commit: &str,
    tip: &str,
    merged: &str,
) -> Result<bool> {
    let (place, touched) = (paths::shown(&checkout.root), comparison.paths_between(tip, merged, "")?);
    if !touched.is_empty()
        && comparison.is_staged(merged)
        && (checkout.operation().is_none() || checkout.is_merging(commit))
    {
        return Ok(true);
    }
    if let Some(operation) = checkout.operation() {
        bail!("{place} is in the middle of {operation}");
    }
    ensure!(
        comparison.is_staged(tip),
        refusal!("{place} has staged changes in the way").hint("commit or unstage them")
    );
    // git would overwrite an ignored file without a word, also where it needs a folder of that name.
    let added = comparison.paths_between(tip, merged, "A")?;
    let is_taken = |name: &&String| {
        let mut above = std::path::Path::new(name)
            .ancestors()
            .skip(1)
            .filter(|folder| touched.iter().all(|path| folder.as_os_str() != &**path));
        let holds_others = || {
            !checkout
                .query(&["--literal-pathspecs", "ls-files", "--others", "--", name])
                .is_ok_and(|others| others.is_empty())
        };
        checkout.root.join(name).symlink_metadata().is_ok_and(|there| !there.is_dir() || holds_others())
            || above.any(|folder| {
                checkout.root.join(folder).symlink_metadata().is_ok_and(|there| !there.is_dir())
            })
    };
    let mut in_the_way: Vec<String> = added.iter().filter(is_taken).cloned().collect();
    in_the_way.extend(
        checkout.uncommitted()?.into_iter().filter(|name| touched.contains(name) && !added.contains(name)),
    );
    let names = text::line(&in_the_way.join(", "), 300);
    ensure!(
        names.is_empty(),
        refusal!("{place} has changes in the way: {names}").hint("commit, stash or move them")
    );
    Ok(false)
}

impl MergePlan {
    /// Returns the commit that the target has come to.
    pub fn carry_out(&self, is_squash: bool) -> Result<Option<String>> {
        let merged = if self.messages.is_empty() { Ok(()) } else { self.commit_it(is_squash) };
        if self.spare_checkout().exists() {
            self.tree.change_whole(&[
                "worktree",
                "remove",
                "--force",
                &self.spare_checkout().to_string_lossy(),
            ])?;
        }
        merged.map(|()| self.tree.tip_of(&self.target))
    }

    /// Where a target that no work tree has is checked out for the merge, so that the repository's hooks can run.
    fn spare_checkout(&self) -> PathBuf {
        store::private("merging").join(text::digest(format!(
            "{} {}",
            self.tree.main_root().display(),
            self.target
        )))
    }

    fn commit_it(&self, is_squash: bool) -> Result<()> {
        let checkout = match &self.checkout {
            Some(checkout) => checkout.clone(),
            None => {
                let path = self.spare_checkout();
                path.parent().map(store::make_dir).transpose()?;
                self.tree.change_whole(&[
                    "worktree",
                    "add",
                    "--quiet",
                    &path.to_string_lossy(),
                    &self.target,
                ])?;
                let spare = WorkTree::at(&path).context("git has made no worktree")?;
                // Hooks may be in an ignored folder of the first checkout, as husky's are.
                if let Some((main, hooks)) = WorkTree::at(&spare.main_root()).zip(spare.hooks_in_checkout())
                    && main.root.join(&hooks).is_dir()
                {
                    copies::link(&hooks, &main, &spare)?;
                }
                spare
            }
        };
        let is_squash = if self.is_staged { !checkout.is_merging(&self.commit) } else { is_squash };
        let message =
            if is_squash { self.messages.join("\n\n") } else { format!("Merge branch '{}'", self.branch) };
        let message = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
        match self.is_staged {
            true => checkout.commit_merge(message)?,
            false => checkout.merge_in(&self.commit, message, is_squash, &self.touched)?,
        }
        log!(INFO, "worktree.merged", branch = self.branch, commit = self.commit, target = self.target);
        Ok(())
    }
}

/// For a merge that was killed after its worktree had gone. git deletes the branch only while it is at that commit.
pub fn finish(record: &WorktreeRecord) -> Result<()> {
    if let Some(((branch, commit), origin)) = record.merged.as_ref().zip(WorkTree::at(&record.origin))
        && origin.has_branch(branch)
        && target::is_own_branch(record, &origin, branch)
        && origin.siblings()?.iter().all(|(_, has)| has.as_ref() != Some(branch))
    {
        origin.change(&["update-ref", "-d", &format!("refs/heads/{branch}"), commit])?;
    }
    record.file().remove()
}
