//! Merging a commit into the branch that a work tree has checked out.

use anyhow::Result;

use super::WorkTree;
use crate::sys::store;

const OPERATIONS: [(&str, &str); 6] = [
    ("MERGE_HEAD", "a merge"),
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("BISECT_LOG", "a bisection"),
];

impl WorkTree {
    /// What git is in the middle of here.
    pub fn operation(&self) -> Option<&'static str> {
        OPERATIONS.iter().find(|(file, _)| self.own.join(file).exists()).map(|(_, words)| *words)
    }

    pub fn is_merging(&self, commit: &str) -> bool {
        store::read_text(&self.own.join("MERGE_HEAD"))
            .is_ok_and(|head| head.is_some_and(|head| head.trim() == commit))
    }

    /// With `is_staged`, an earlier attempt has got as far as the commit. A failure undoes the merge.
    pub fn merge_in(&self, commit: &str, message: &str, is_squash: bool, is_staged: bool) -> Result<()> {
        let merge = |more: &[&str]| {
            self.change_whole(&[&["merge", "--quiet", "--no-autostash"], more, &[commit]].concat())
        };
        let finish = || self.change_whole(&["commit", "--quiet", "--cleanup=whitespace", "-m", message]);
        let merged = match (is_staged, is_squash) {
            (true, _) => finish(),
            (false, true) => merge(&["--squash", "--ff", "--no-commit"]).and_then(|_| finish()),
            (false, false) => merge(&["--no-squash", "--commit", "--no-edit", "-m", message]),
        };
        if merged.is_err() {
            // Unlike a hard reset, this leaves the edits that were there before.
            let _ = self.change_whole(&["reset", "--quiet", "--merge"]);
        }
        merged.map(drop)
    }
}
