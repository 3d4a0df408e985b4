//! The git worktrees that we have made. An `Entry` is a form in JSON, on which scripts depend.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct WorktreeEntry {
    /// The name of its folder.
    pub name: String,
    pub path: String,
    /// `None` while its HEAD is detached.
    pub branch: Option<String>,
    /// The names of the agents that run in it.
    pub agents: Vec<String>,
    /// How many files are changed or untracked.
    pub uncommitted: usize,
    /// How many of its commits are neither in the main checkout, nor in that one's upstream, nor in its base.
    pub unmerged_commits: usize,
    /// The files from `[worktree] copy` that have been changed since.
    pub changed_copies: Vec<String>,
    /// The other ignored files and folders.
    pub ignored: Vec<String>,
    /// Why git could not say, in which case the counts mean nothing.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct RemovedWorktree {
    pub worktree: WorktreeEntry,
    pub is_branch_deleted: bool,
    /// The files and folders that cannot be made again, and the folder that has them for a week.
    #[serde(default)]
    pub kept: Vec<String>,
    pub kept_in: Option<String>,
    #[serde(default)]
    pub rescued: Vec<RescuedCommit>,
}

/// A commit that only the worktree held, and the branch that was made for it.
#[derive(Serialize, Deserialize)]
pub struct RescuedCommit {
    pub commit: String,
    pub branch: String,
    pub repository: String,
}
