//! What trips up agents that share a git repository. It is only reported: nothing here is ours to delete.

use std::time::Duration;

use crate::model::setup::{Finding, FindingKind};
use crate::sys::git::WorkTree;
use crate::sys::text;

/// Programs other than git take these locks too, but only for a moment, so a young lock is not reported.
const LOCK_STALE_AFTER: Duration = Duration::from_secs(60);
const TOO_MANY_STASHES: usize = 10;

pub fn check(tree: &WorkTree) -> Vec<Finding> {
    let locks = tree.stale_locks(LOCK_STALE_AFTER).into_iter();
    let mut findings: Vec<Finding> = locks
        .map(|lock| Finding::new(FindingKind::StaleLock, &lock.path, lock.problem(), lock.command()))
        .collect();
    if let stashes @ TOO_MANY_STASHES.. = tree.stashes() {
        let fix =
            format!("look through them: git -C {} stash list", text::word(&tree.root.to_string_lossy()));
        findings.push(Finding::new(
            FindingKind::Stashes,
            &tree.root,
            format!("{stashes} stashes have piled up"),
            fix,
        ));
    }
    findings
}
