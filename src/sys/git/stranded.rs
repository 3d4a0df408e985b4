//! Commits that only one work tree or repository holds, and giving them a branch elsewhere.

use std::collections::{BTreeMap, BTreeSet};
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

/// The last commit of each line of work that only one work tree or repository holds.
pub struct Tips {
    /// Those that are checked out, on a branch or in a stash.
    pub current: Vec<String>,
    /// Those that only the reflog still knows of.
    pub left_behind: Vec<String>,
}

/// Whether an entry of the reflog only moves HEAD to a commit that was there before.
fn is_move(how: &str) -> bool {
    ["checkout:", "reset:"].iter().any(|word| how.starts_with(word))
}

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

    /// Its root relative to `folder`, or whole if it lies elsewhere.
    pub fn path_within(&self, folder: &Path) -> &Path {
        self.root.strip_prefix(folder).unwrap_or(&self.root)
    }

    /// Whether its commits are stored in this folder.
    pub fn is_stored_in(&self, folder: &Path) -> bool {
        self.common.starts_with(folder)
    }

    /// Where its submodules' repositories are. Those of a linked worktree go with it, checked out or not.
    pub fn modules_folder(&self) -> PathBuf {
        self.own.join("modules")
    }

    pub fn is_bare(&self) -> bool {
        self.root == self.own
    }

    /// What would go with it. A linked worktree leaves its branches behind.
    /// Of a whole repository, only what has come from a remote or gone to one is safe.
    pub fn stranded(&self) -> Result<Tips> {
        let reflog = self.reflog("HEAD");
        let mut current = Vec::from_iter(self.commit("HEAD"));
        let notes: Vec<String> =
            PAUSED.iter().filter_map(|file| store::read_text(&self.own.join(file)).ok()?).collect();
        current.extend(notes.iter().flat_map(|note| note.lines()).filter_map(|name| self.commit(name)));
        let own_refs = if self.is_linked() { "refs/worktree" } else { "refs/heads" };
        current.extend(
            self.query(&["for-each-ref", "--format=%(objectname)", own_refs])?.lines().map(Into::into),
        );
        let (mut earlier, mut safe): (Vec<String>, Vec<String>) = (Vec::new(), vec!["--remotes".into()]);
        if self.is_linked() {
            safe.extend(["--branches".into(), "--tags".into()]);
            let made = reflog.into_iter().filter(|(_, how)| !is_move(how) && !how.starts_with("rebase"));
            earlier.extend(made.map(|(commit, _)| commit));
        } else {
            current.extend(self.reflog("refs/stash").into_iter().map(|(commit, _)| commit));
            // A remote may have a commit under no branch, and a shallow clone does not see which has it.
            let first_seen: BTreeMap<String, String> = reflog.into_iter().collect();
            for (commit, how) in first_seen {
                let is_given =
                    how.starts_with("clone:") || is_move(&how) && how.ends_with(&format!(" to {commit}"));
                if is_given { &mut safe } else { &mut earlier }.push(commit);
            }
        }
        let current = self.last_of(&current, &safe)?;
        safe.extend(current.iter().cloned());
        let mut left_behind = self.last_of(&earlier, &safe)?;
        if self.is_linked() && !left_behind.is_empty() {
            // What was amended or rebased on a branch was meant to be replaced.
            let on_branches = self.query(&["log", "--walk-reflogs", "--format=%H", "--branches"])?;
            safe.extend(on_branches.lines().collect::<BTreeSet<_>>().into_iter().map(Into::into));
            left_behind = self.last_of(&earlier, &safe)?;
        }
        Ok(Tips { current, left_behind })
    }

    /// Those of `commits` that neither `safe` nor another of them leads to.
    fn last_of(&self, commits: &[String], safe: &[String]) -> Result<Vec<String>> {
        let names =
            commits.iter().map(String::as_str).chain(["--not"]).chain(safe.iter().map(String::as_str));
        let listed = self.query(&["rev-list", "--parents"].into_iter().chain(names).collect::<Vec<_>>())?;
        let parents: BTreeSet<&str> = listed.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let all = listed.lines().filter_map(|line| line.split(' ').next());
        Ok(all.filter(|commit| !parents.contains(commit)).map(Into::into).collect())
    }

    /// Each commit with how it was reached, newest first.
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
