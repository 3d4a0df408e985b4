//! What git does not remember of the worktrees that `new` has made, and where each of them is now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sys::git::WorkTree;
use crate::sys::store::{File, Format, Place, Writing};
use crate::sys::text;

/// The variable that has the first of a worktree's ports.
pub const PORT_VARIABLE: &str = "SUPERVISE_PORT";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WorktreeRecord {
    pub path: PathBuf,
    /// The work tree that it was made from.
    pub origin: PathBuf,
    /// The branch that was made for it, if one was.
    pub new_branch: Option<String>,
    /// The branch that was there before it, if it was made for such a one. Format 2 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reopened: Option<String>,
    /// What the new branch started from, by name and as a commit.
    pub base: Vec<String>,
    /// A digest of each file that was copied into it.
    pub copies: BTreeMap<String, String>,
    /// The branch that its work is for. Format 2 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// The folder in which git keeps track of it. Format 2 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registration: Option<PathBuf>,
    /// Where it was made, if it has been moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<PathBuf>,
    /// Its branch and that one's last commit, once a merge is made and only the clearing away is left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<(String, String)>,
    /// The commit that its target came to by that merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_as: Option<String>,
    /// git or a client has made it, so it is touched only by name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
}

pub const WORKTREES: Format<WorktreeRecord, str> =
    Format::json("worktree", Place::Shared("worktrees/*"), Writing::Synced);

impl WorktreeRecord {
    /// With those whose worktrees have gone.
    pub fn all() -> Vec<Self> {
        WORKTREES.all().into_iter().map(Self::followed).collect()
    }

    /// The one of the worktree that has its root here, whoever has made that.
    pub fn of(tree: &WorkTree) -> Self {
        let foreign = || Self {
            path: tree.root.clone(),
            origin: tree.main_root(),
            is_foreign: true,
            ..Self::default()
        };
        Self::all().into_iter().find(|record| record.path == tree.root).unwrap_or_else(foreign)
    }

    pub fn base_name(&self) -> Option<&str> {
        self.base.split_last()?.1.first().map(String::as_str)
    }

    pub fn file(&self) -> File<Self> {
        WORKTREES
            .at(&text::digest(self.moved_from.as_ref().unwrap_or(&self.path).as_os_str().as_encoded_bytes()))
    }

    pub fn tree(&self) -> Option<WorkTree> {
        WorkTree::at(&self.path).filter(WorkTree::is_linked)
    }

    /// git gives a registration out again once it is free, so the branch must be the same too.
    fn followed(self) -> Self {
        let by_name = || Some(WorkTree::at(&self.origin)?.registration_for(&self.path));
        let now = || WorkTree::registered(&self.registration.clone().or_else(by_name)?);
        let is_it = |tree: &WorkTree| {
            self.new_branch.as_ref().is_none_or(|made| tree.branch().is_none_or(|now| now == *made))
        };
        match self.tree().is_none().then(now).flatten().filter(is_it) {
            Some(tree) => Self {
                moved_from: self.moved_from.clone().or(Some(self.path.clone())),
                path: tree.root,
                ..self
            },
            None => self,
        }
    }
}

/// Where this folder is now, if it has gone with a worktree that was moved.
pub fn moved(folder: &Path) -> Option<PathBuf> {
    let now = |record: WorktreeRecord| {
        Some(record.path.iter().chain(folder.strip_prefix(record.moved_from?).ok()?).collect::<PathBuf>())
    };
    (!folder.is_dir()).then(WorktreeRecord::all)?.into_iter().find_map(now)
}

/// The variable for an agent that works in this folder.
pub fn port_variable(folder: &Path) -> Option<(String, Option<String>)> {
    let port = WorktreeRecord::of(&WorkTree::around(folder).filter(WorkTree::is_linked)?).port?;
    Some((PORT_VARIABLE.into(), Some(port.to_string())))
}
