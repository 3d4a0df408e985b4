//! The git worktrees that `new` makes: making one, saying what each holds, and removing one.

mod commits;
mod contents;
mod copies;
pub mod kept_files;
mod new;
mod removal;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use contents::describe;
pub use new::Worktree;
pub use removal::remove;

use crate::sys::git::WorkTree;
use crate::sys::store::{self, Format, Place, Writing};
use crate::sys::text;

/// What git does not remember of a worktree of ours.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub path: PathBuf,
    /// The work tree that it was made from.
    origin: PathBuf,
    /// The branch that was made for it, if one was.
    pub new_branch: Option<String>,
    /// What that branch started from, by name and as a commit.
    base: Vec<String>,
    /// A digest of each file that was copied into it.
    copies: BTreeMap<String, String>,
}

pub const WORKTREES: Format<Record, str> =
    Format::json("worktree", Place::Shared("worktrees/*"), Writing::Synced);

impl Record {
    fn file(path: &Path) -> store::File<Self> {
        WORKTREES.at(&text::digest(path.as_os_str().as_encoded_bytes()))
    }

    fn save(&self) -> Result<()> {
        Self::file(&self.path).save(self)
    }
}

/// Where the worktree for a branch goes: beside the repository, or for a submodule beside the outermost one.
fn path_for(origin: &WorkTree, branch: &str) -> PathBuf {
    let name = |tree: &WorkTree| tree.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let own = format!("{}-{}", name(origin), branch.replace('/', "-"));
    match origin.superproject() {
        Some(outer) => outer.root.with_file_name(format!("{}-{own}", name(&outer))),
        None => origin.root.with_file_name(own),
    }
}

/// Ours that are still there. Format 1 has no records, so in the repository around `here` a worktree
/// also counts if it is where that release would have put it.
pub fn all(here: &Path) -> Vec<Record> {
    let is_there = |record: &Record| WorkTree::at(&record.path).is_some_and(|tree| tree.is_linked());
    let mut records: Vec<Record> = WORKTREES.all().into_iter().filter(is_there).collect();
    let trees = WorkTree::around(here).and_then(|tree| tree.siblings().ok()).unwrap_or_default();
    if let Some(((main, _), others)) = trees.split_first() {
        for (tree, branch) in others {
            let is_known = records.iter().any(|record| record.path == tree.root);
            if !is_known && branch.as_ref().is_some_and(|branch| path_for(main, branch) == tree.root) {
                records.push(Record {
                    path: tree.root.clone(),
                    origin: main.root.clone(),
                    ..Record::default()
                });
            }
        }
    }
    records.sort_by(|a, b| a.path.cmp(&b.path));
    records
}
