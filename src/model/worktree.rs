//! Git worktrees, and what has been changed in them. An `Entry` is a form in JSON, on which scripts depend.

use serde::{Deserialize, Serialize};

use crate::sys::text;

#[derive(Clone, Serialize, Deserialize)]
pub struct WorktreeEntry {
    /// The name of its folder.
    pub name: String,
    pub path: String,
    /// `None` while its HEAD is detached.
    pub branch: Option<String>,
    /// The branch that it would be merged into.
    pub target: Option<String>,
    /// `new` has made it.
    pub ours: bool,
    /// The first of its ten ports.
    pub port: Option<u16>,
    /// The names of the agents that run in it.
    pub agents: Vec<String>,
    /// How many files are changed or untracked.
    pub uncommitted: usize,
    /// How many of its commits are neither in the main checkout, nor in that one's upstream, nor in its base.
    pub unmerged_commits: usize,
    /// Its target has its changes, though not its commits, which therefore count as merged.
    pub absorbed: bool,
    /// The files in which its commits conflict with its target.
    pub conflicts: Vec<String>,
    /// The files from `copy` that have been changed since.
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
    pub last_commit: Option<String>,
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

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub files: usize,
    pub added: u64,
    pub removed: u64,
    pub commits: usize,
    /// The files that would conflict with its target.
    pub conflicts: Vec<String>,
}

impl Changes {
    /// `3 files +40 -2`, or nothing.
    pub fn brief(&self) -> String {
        if self.files == 0 {
            String::new()
        } else {
            format!("{} +{} -{}", text::count(self.files, "file"), self.added, self.removed)
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct DiffView {
    /// The root of the work tree.
    pub path: String,
    /// `None` on this machine.
    pub host: Option<String>,
    /// The branch that it can be merged into.
    pub target: Option<String>,
    /// Its last commit.
    pub commit: Option<String>,
    pub changes: Changes,
    pub files: Vec<DiffFile>,
    /// Why it is compared with less than its target.
    pub note: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct DiffFile {
    pub path: String,
    /// `None` for a binary or a huge file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
    /// `None` if it was not asked for, or is too long.
    pub patch: Option<String>,
}

impl DiffFile {
    pub fn counts(&self) -> String {
        self.added
            .zip(self.removed)
            .map_or("binary or huge".into(), |(added, removed)| format!("+{added} -{removed}"))
    }

    pub fn shown(&self) -> String {
        self.patch
            .clone()
            .unwrap_or_else(|| format!("{}: {}, too long to show here\n", self.path, self.counts()))
    }
}

impl DiffView {
    pub fn summary(&self) -> String {
        let Changes { files, commits, conflicts, .. } = &self.changes;
        let against = self.target.as_ref().map_or(String::new(), |target| format!(" since {target}"));
        let parts = [
            Some(if *files == 0 { "no changes".into() } else { self.changes.brief() } + &against),
            (*commits > 0).then(|| text::count(*commits, "commit")),
            (!conflicts.is_empty()).then(|| format!("conflicts in {}", conflicts.join(", "))),
            self.note.clone(),
        ];
        text::line(&parts.into_iter().flatten().collect::<Vec<_>>().join("; "), 1000)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Merged {
    /// What was done, in one line.
    pub message: String,
    /// The names of the agents that were stopped.
    pub stopped: Vec<String>,
    /// `None` in a dry run, and if an earlier run had removed it.
    pub removed: Option<RemovedWorktree>,
}
