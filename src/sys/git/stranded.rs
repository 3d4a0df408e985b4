//! Commits that only one work tree or repository holds, and giving them a branch elsewhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::WorkTree;
use crate::sys::store;

/// The files in which git notes commits while it is paused.
const PAUSED: [&str; 6] = [
    "rebase-merge/orig-head",
    "rebase-merge/autostash",
    "rebase-apply/orig-head",
    "rebase-apply/autostash",
    "MERGE_HEAD",
    "MERGE_AUTOSTASH",
];
/// How the reflog's entries begin that only move HEAD to a commit from elsewhere.
const MOVES: [&str; 3] = ["checkout:", "clone:", "reset:"];

impl WorkTree {
    /// The repository in this folder, apart from any work tree.
    pub fn bare(folder: &Path) -> Option<Self> {
        (folder.join("HEAD").is_file() && folder.join("objects").is_dir()).then(|| Self {
            root: folder.into(),
            own: folder.into(),
            common: folder.into(),
        })
    }

    pub fn create_bare(folder: &Path) -> Result<Self> {
        store::make_dir(folder)?;
        let new = Self { root: folder.into(), own: PathBuf::new(), common: PathBuf::new() };
        new.change(&["init", "--quiet", "--bare"])?;
        Self::bare(folder).context("git made no repository")
    }

    /// Whether its commits are stored in this folder.
    pub fn is_stored_in(&self, folder: &Path) -> bool {
        self.common.starts_with(folder)
    }

    /// Where its submodules' repositories are. Those of a linked worktree go with it, checked out or not.
    pub fn modules_folder(&self) -> PathBuf {
        self.own.join("modules")
    }

    /// The last commit of each line of work that would go with it. A linked worktree leaves its branches behind.
    /// Of a whole repository, only what its remotes have is safe.
    pub fn stranded(&self) -> Result<Vec<String>> {
        let mut tips: BTreeSet<String> = self.detached_tips();
        let notes = PAUSED.iter().filter_map(|file| store::read_text(&self.own.join(file)).ok()?);
        tips.extend(
            notes.flat_map(|note| note.lines().filter_map(|name| self.commit(name)).collect::<Vec<_>>()),
        );
        let (own_refs, safe) = match self.is_linked() {
            true => ("refs/worktree", &["--branches", "--tags", "--remotes"][..]),
            false => ("refs/heads", &["--remotes"][..]),
        };
        tips.extend(
            self.query(&["for-each-ref", "--format=%(objectname)", own_refs])?.lines().map(Into::into),
        );
        if !self.is_linked() {
            tips.extend(self.reflog("refs/stash").into_iter().map(|(commit, _)| commit));
        }
        let args = ["rev-list", "--parents"].into_iter().chain(tips.iter().map(String::as_str));
        let unsafe_commits =
            self.query(&args.chain(["--not"]).chain(safe.iter().copied()).collect::<Vec<_>>())?;
        let parents: BTreeSet<&str> =
            unsafe_commits.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let commits = unsafe_commits.lines().filter_map(|line| line.split(' ').next());
        Ok(commits.filter(|commit| !parents.contains(commit)).map(Into::into).collect())
    }

    /// HEAD, and each commit that was made here on a detached HEAD and then left behind.
    fn detached_tips(&self) -> BTreeSet<String> {
        let reflog = self.reflog("HEAD");
        let is_made_here = |tip: &str| {
            reflog
                .iter()
                .any(|(commit, how)| commit == tip && !MOVES.iter().any(|word| how.starts_with(word)))
        };
        let left = reflog
            .iter()
            .filter_map(|(_, how)| how.strip_prefix("checkout: moving from ")?.split(' ').next());
        // A submodule's HEAD is often a commit that its remote has under no branch.
        let head =
            self.commit("HEAD").filter(|head| self.is_linked() || reflog.is_empty() || is_made_here(head));
        left.filter(|tip| is_made_here(tip)).map(Into::into).chain(head).collect()
    }

    fn reflog(&self, name: &str) -> Vec<(String, String)> {
        let log = self.query(&["log", "--walk-reflogs", "--format=%H %gs", name, "--"]).unwrap_or_default();
        log.lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(commit, how)| (commit.into(), how.into()))
            .collect()
    }

    /// Whether one of its branches or tags has this commit.
    pub fn holds(&self, commit: &str) -> bool {
        let refs =
            ["for-each-ref", "--count=1", "--contains", commit, "refs/heads", "refs/tags", "refs/remotes"];
        self.query(&refs).is_ok_and(|found| !found.is_empty())
    }

    /// Makes a branch for a commit of `from`.
    pub fn adopt(&self, from: &Self, commit: &str, branch: &str) -> Result<()> {
        if from.common == self.common {
            self.change(&["branch", "--", branch, commit])?;
        } else {
            // Only this version of the protocol gives a commit that no ref names.
            let fetch = "-c protocol.version=2 -c protocol.file.allow=always fetch --quiet --no-tags \
                         --no-recurse-submodules --update-shallow --";
            let (source, wanted) = (from.common.to_string_lossy(), format!("{commit}:refs/heads/{branch}"));
            self.change(&fetch.split(' ').chain([&*source, &wanted]).collect::<Vec<_>>())?;
        }
        ensure!(self.holds(commit), "git did not make the branch {branch}");
        Ok(())
    }
}
