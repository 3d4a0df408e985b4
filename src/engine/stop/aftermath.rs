//! What a stopped agent leaves in git, and what it may have left running, which a stop reports and never touches.

use std::collections::HashSet;
use std::time::Duration;

use super::{Outcome, Report};
use crate::sys::git::WorkTree;
use crate::sys::process::Table;
use crate::sys::{paths, text};

/// Leaves out what any of the reports accounts for.
pub(super) fn name_suspects(reports: &mut [Report], table: &Table) {
    let named = reports.iter().flat_map(|report| report.running.iter().chain(&report.spared));
    let named: HashSet<u32> = named.map(|named| named.process.pid).collect();
    for report in reports {
        let is_wanted = matches!(report.outcome, Outcome::Stopped(_) | Outcome::Survived | Outcome::Possible);
        let Some(mut lifetime) =
            report.order.footprint().filter(|_| is_wanted && report.order.successor.is_none())
        else {
            continue;
        };
        // What the agent started can start more after the agent's end, for as long as it runs itself.
        lifetime.until = lifetime.until.filter(|_| !report.had_processes);
        report.suspects = lifetime.suspects(table);
        report.suspects.retain(|suspect| !named.contains(&suspect.process.pid));
    }
}

/// Each work tree is spoken of once, with the first agent that was stopped there.
pub(super) fn note(reports: &mut [Report]) {
    let mut seen = HashSet::new();
    for report in reports
        .iter_mut()
        .filter(|report| matches!(report.outcome, Outcome::Stopped(_)) && report.order.successor.is_none())
    {
        let tree = report.order.folder.as_deref().and_then(WorkTree::around);
        let Some(tree) = tree.filter(|tree| seen.insert(tree.root.clone())) else { continue };
        // We may have just killed its holder, so a lock of any age counts.
        for lock in tree.stale_locks(Duration::ZERO) {
            report.notes.push(format!(
                "git lock {}: {}; to remove it: {}",
                paths::shown(&lock.path),
                lock.problem(),
                lock.command()
            ));
        }
        if tree.is_linked() {
            let work = match tree.uncommitted().map(|files| files.len()) {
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
