//! Merging a commit into the branch that a work tree has checked out.

use anyhow::Result;

use super::WorkTree;
use super::changes::FILES_PER_CALL;
use crate::sys::store;
use anyhow::Context;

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

    /// The folder of its hooks, if each checkout is to have its own.
    pub fn hooks_in_checkout(&self) -> Option<String> {
        let all = self.query(&["config", "--type=path", "--get-all", "core.hooksPath"]).ok()?;
        // The last is the one by which a query switches hooks off.
        let folder = all.lines().nth_back(1).filter(|folder| !folder.starts_with('/'))?;
        Some(folder.trim_start_matches("./").trim_end_matches('/').into())
    }

    /// Commits a merge that is staged already.
    pub fn commit_merge(&self, message: &str) -> Result<()> {
        self.change_whole(&["commit", "--quiet", "--cleanup=whitespace", "-m", message]).map(drop)
    }

    /// `touched` are the files that it changes, none of which has an edit. A failure puts those back.
    pub fn merge_in(&self, commit: &str, message: &str, is_squash: bool, touched: &[String]) -> Result<()> {
        let merge = |more: &[&str]| {
            self.change_whole(&[&["merge", "--quiet", "--no-autostash"], more, &[commit]].concat())
        };
        let merged = match is_squash {
            true => merge(&["--squash", "--ff", "--no-commit"]).and_then(|_| self.commit_merge(message)),
            false => merge(&["--no-squash", "--commit", "--no-edit", "-m", message]).map(drop),
        };
        merged.or_else(|error| {
            self.undo(touched).with_context(|| format!("{error:#}, and it is left half done")).and(Err(error))
        })
    }

    /// A reset would also take away whatever a hook or a person has staged meanwhile.
    fn undo(&self, touched: &[String]) -> Result<()> {
        let staged = self.query(&["diff-index", "--cached", "--name-only", "-z", "HEAD", "--"])?;
        let ours: Vec<&str> =
            staged.split('\0').filter(|path| touched.iter().any(|own| own == path)).collect();
        for paths in ours.chunks(FILES_PER_CALL) {
            self.change_whole(
                &[
                    &["--literal-pathspecs", "restore", "--source=HEAD", "--staged", "--worktree", "--"],
                    paths,
                ]
                .concat(),
            )?;
        }
        self.change_whole(&["merge", "--quit"]).and_then(|_| store::remove(&self.own.join("SQUASH_MSG")))
    }
}
