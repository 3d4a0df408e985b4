//! What a stopped agent leaves in git, which a stop reports and never touches.

use std::collections::HashSet;
use std::time::Duration;

use super::{Outcome, Report};
use crate::git::WorkTree;
use crate::{store, text};

/// Each work tree is spoken of once, with the first agent that was stopped there.
pub(super) fn note(reports: &mut [Report]) {
    let mut seen = HashSet::new();
    for report in reports.iter_mut().filter(|report| matches!(report.outcome, Outcome::Stopped(_))) {
        let tree = report.order.folder.as_deref().and_then(WorkTree::around);
        let Some(tree) = tree.filter(|tree| seen.insert(tree.root.clone())) else { continue };
        // We may have just killed its holder, so a lock of any age counts.
        for lock in tree.stale_locks(Duration::ZERO) {
            report.notes.push(format!(
                "git lock {}: {}; to remove it: {}",
                store::shown(&lock.path),
                lock.problem(),
                lock.command()
            ));
        }
        if tree.is_linked() {
            let work = match tree.uncommitted() {
                Ok(0) => "no uncommitted work".into(),
                Ok(files) => format!("uncommitted work in {}", text::count(files, "file")),
                Err(error) => format!("work that could not be checked ({error:#})"),
            };
            report.notes.push(format!(
                "its worktree stays at {}, and holds {work}",
                text::line(&tree.root.to_string_lossy(), 4096)
            ));
        }
    }
}
