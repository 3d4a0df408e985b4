//! Git worktrees: making one, saying what each holds, merging one, and removing one.

mod commits;
mod contents;
mod copies;
pub mod diff;
pub mod kept_files;
pub mod merge;
mod new;
mod ports;
mod removal;
mod target;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use contents::{agents_in, belongs_in, describe};
pub use new::Worktree;
pub use removal::{Removal, check_removal, remove};

use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::WorkTree;

/// Where the worktree for a branch goes: beside the repository, or for a submodule beside the outermost one.
fn path_for(origin: &WorkTree, branch: &str) -> PathBuf {
    let name = |tree: &WorkTree| tree.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let own = format!("{}-{}", name(origin), branch.replace('/', "-"));
    match origin.superproject() {
        Some(outer) => outer.root.with_file_name(format!("{}-{own}", name(&outer))),
        None => origin.root.with_file_name(own),
    }
}

/// Ours that are still there, and the others of the repositories around these folders.
/// Format 1 has no records, so its worktrees are among those.
pub fn all<'a>(folders: impl Iterator<Item = &'a Path>) -> Vec<WorktreeRecord> {
    let mut records: Vec<WorktreeRecord> =
        WorktreeRecord::all().into_iter().filter(|record| record.tree().is_some()).collect();
    let repositories: BTreeMap<PathBuf, WorkTree> =
        folders.filter_map(WorkTree::around).map(|tree| (tree.main_root(), tree)).collect();
    for trees in repositories.values().filter_map(|tree| tree.siblings().ok()) {
        let Some(((main, _), _)) = trees.split_first() else { continue };
        for (tree, _) in trees.iter().filter(|(tree, _)| tree.is_linked()) {
            if records.iter().all(|record| record.path != tree.root) {
                records.push(WorktreeRecord {
                    path: tree.root.clone(),
                    origin: main.root.clone(),
                    is_foreign: true,
                    ..WorktreeRecord::default()
                });
            }
        }
    }
    records.sort_by(|a, b| a.path.cmp(&b.path));
    records
}
