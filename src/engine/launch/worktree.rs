//! A new git worktree, on a new branch, beside the repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use crate::sys::git::WorkTree;
use crate::sys::process::{self, Table};
use crate::sys::{paths, text};

pub struct Worktree {
    origin: WorkTree,
    pub path: PathBuf,
    pub branch: String,
    /// The folder that it was planned from, relative to the root of the repository.
    within: PathBuf,
}

fn path_for(origin: &WorkTree, branch: &str) -> PathBuf {
    let repository = origin.root.file_name().unwrap_or_default().to_string_lossy();
    origin.root.with_file_name(format!("{repository}-{}", branch.replace('/', "-")))
}

fn has_branch(origin: &WorkTree, branch: &str) -> bool {
    origin.query(&["show-ref", "--verify", "--quiet", &format!("refs/heads/{branch}")]).is_ok()
}

impl Worktree {
    pub(super) fn is_taken(folder: &Path, branch: &str) -> bool {
        WorkTree::around(folder)
            .is_some_and(|origin| has_branch(&origin, branch) || path_for(&origin, branch).exists())
    }

    /// Checks that it could be made, and makes nothing.
    pub(super) fn plan(folder: &Path, branch: &str) -> Result<Self> {
        let origin = WorkTree::around(folder).with_context(|| {
            format!(
                "{} is not in a git repository\nhint: run this in one, or leave out --worktree",
                folder.display()
            )
        })?;
        origin.query(&["--version"])?;
        let is_valid = !branch.starts_with('-')
            && origin.query(&["check-ref-format", &format!("refs/heads/{branch}")]).is_ok();
        ensure!(is_valid, "{branch:?} is not a valid name for a branch\nhint: give one after --worktree");
        ensure!(
            !has_branch(&origin, branch),
            "the branch {branch:?} is taken\nhint: give another after --worktree"
        );
        ensure!(
            origin.query(&["rev-parse", "--verify", "HEAD"]).is_ok(),
            "the repository has no commit to start a branch from"
        );
        let path = path_for(&origin, branch);
        ensure!(
            path.symlink_metadata().is_err(),
            "{} is in the way of the worktree\nhint: choose another branch",
            paths::shown(&path)
        );
        let within = folder.canonicalize()?.strip_prefix(&origin.root)?.to_owned();
        Ok(Self { origin, path, branch: branch.into(), within })
    }

    /// Makes it, and returns the folder in it that matches the one that it was planned from.
    pub(super) fn add(&self) -> Result<PathBuf> {
        let path = self.path.to_string_lossy();
        let added = self.origin.change(&["worktree", "add", "--quiet", "-b", &self.branch, &path]);
        added.map_err(|error| self.undo(error))?;
        let same: PathBuf = self.path.iter().chain(&self.within).collect();
        Ok(if same.is_dir() { same } else { self.path.clone() })
    }

    /// For a launch that failed with `error`. If the worktree has to stay, the error then says so.
    pub(super) fn undo(&self, error: Error) -> Error {
        match self.remove() {
            Ok(()) => error,
            Err(why) => self.keep(error, &format!("{why:#}")),
        }
    }

    /// Adds to `error` that the worktree stays, and why.
    pub(super) fn keep(&self, error: Error, why: &str) -> Error {
        let (path, branch) = (text::word(&self.path.to_string_lossy()), text::word(&self.branch));
        anyhow!(
            "{error:#}\nhint: the worktree and its branch stay, since {why}; to remove them: \
             git worktree remove {path}; git branch -d {branch}"
        )
    }

    /// Nothing is forced, so git refuses if any work has got into it.
    fn remove(&self) -> Result<()> {
        if let Ok(real) = self.path.canonicalize() {
            let table = Table::default();
            let mut users =
                table.all().filter(|info| process::cwd(info.pid).is_some_and(|cwd| cwd.starts_with(&real)));
            if let Some(user) = users.next() {
                bail!("{} (pid {}) runs in it", text::line(&user.name, 100), user.pid);
            }
            self.origin.change(&["worktree", "remove", &self.path.to_string_lossy()])?;
        }
        if has_branch(&self.origin, &self.branch) {
            self.origin.change(&["branch", "--delete", &self.branch])?;
        }
        Ok(())
    }
}
