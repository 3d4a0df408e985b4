//! The commits that would go with a worktree, and the branches that a forced removal gives them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::model::worktree::RescuedCommit;
use crate::sys::git::WorkTree;
use crate::sys::{store, text};

pub struct Stranded {
    /// What holds it, in words.
    pub place: String,
    /// Only a reflog still knows of it, so it is no reason to refuse.
    pub is_left_behind: bool,
    from: WorkTree,
    /// The repository that gets its branch. One that is not there yet is made.
    home: PathBuf,
    commit: String,
    branch: String,
}

/// The repositories and worktrees in its folder, but for its submodules.
pub fn nested(tree: &WorkTree) -> Vec<WorkTree> {
    let (mut found, mut walk) = (Vec::new(), WalkDir::new(&tree.root).min_depth(2).into_iter());
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let folder = entry.path().parent().unwrap_or(&tree.root);
        if entry.file_name() == ".git" {
            found.extend(WorkTree::at(folder));
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        } else if entry.file_name() == "HEAD" {
            // One that has a remote is a tool's cache, and one that is committed is a test's data.
            let is_cache = |bare: &WorkTree| !bare.query(&["remote"]).is_ok_and(|remotes| remotes.is_empty());
            let is_committed =
                || tree.query(&["ls-files", "--error-unmatch", &entry.path().to_string_lossy()]).is_ok();
            found.extend(WorkTree::bare(folder).filter(|bare| !is_cache(bare) && !is_committed()));
        }
    }
    found.retain(|inner| !inner.is_stored_in(&tree.modules_folder()));
    found
}

/// The repositories in a folder of submodules, and those of their own submodules.
fn modules(folder: &Path) -> Vec<WorkTree> {
    let below = |path: PathBuf| match WorkTree::bare(&path) {
        Some(module) => [modules(&module.modules_folder()), vec![module]].concat(),
        None => modules(&path),
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .flat_map(|it| below(it.path()))
        .collect()
}

pub fn stranded(tree: &WorkTree, origin: &WorkTree, nested: &[WorkTree]) -> Result<Vec<Stranded>> {
    let name = tree.root.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    let shelter = store::private("rescued").join(format!("{name}.git"));

    let mut holders = vec![("it".to_owned(), tree.clone(), origin.root.clone())];
    for inner in nested {
        let home = if inner.is_stored_in(&tree.root) { &shelter } else { &inner.main_root() };
        holders.push((inner.path_within(&tree.root).display().to_string(), inner.clone(), home.clone()));
    }
    for owner in nested.iter().chain([tree]) {
        for module in modules(&owner.modules_folder()) {
            let path = module.path_within(&owner.modules_folder()).to_owned();
            let twin = WorkTree::bare(&origin.modules_folder().join(&path)).filter(|_| owner == tree);
            let home = twin.map_or_else(|| shelter.clone(), |twin| twin.root);
            holders.push((format!("the submodule {}", path.display()), module, home));
        }
    }

    let mut all = Vec::new();
    for (place, from, home) in holders {
        let place = text::line(&place, 300);
        let tips = from.stranded().with_context(|| format!("cannot tell which commits {place} holds"))?;
        let is_at_home = |commit: &String| open(&home).is_some_and(|home| home.holds(commit));
        for commit in
            tips.current.iter().chain(&tips.left_behind).filter(|commit| !is_at_home(commit)).cloned()
        {
            let branch = format!("rescued/{name}-{}", commit.get(..10).unwrap_or(&commit));
            all.push(Stranded {
                place: place.clone(),
                is_left_behind: tips.left_behind.contains(&commit),
                from: from.clone(),
                home: home.clone(),
                commit,
                branch,
            });
        }
    }
    Ok(all)
}

fn open(repository: &Path) -> Option<WorkTree> {
    WorkTree::at(repository).or_else(|| WorkTree::bare(repository))
}

impl Stranded {
    pub fn entry(&self) -> RescuedCommit {
        RescuedCommit {
            commit: self.commit.clone(),
            branch: self.branch.clone(),
            repository: self.home.to_string_lossy().into_owned(),
        }
    }

    pub fn rescue(&self) -> Result<()> {
        let home = open(&self.home).map_or_else(|| WorkTree::create_bare(&self.home), Ok)?;
        if home.commit(&self.branch).as_ref() == Some(&self.commit) {
            return Ok(());
        }
        home.adopt(&self.from, &self.commit, &self.branch)
    }
}
