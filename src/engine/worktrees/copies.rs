//! The ignored files, such as `.env`, that a new worktree gets a copy of.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::sys::git::WorkTree;
use crate::sys::{paths, store, text};

const MOST_FILES: usize = 10_000;
/// A larger file is known by its length and the time of its last change.
const LARGEST_READ: u64 = 64 << 20;

pub fn matching(tree: &WorkTree, patterns: &[String]) -> Result<Vec<String>> {
    let mut files = if patterns.is_empty() { Vec::new() } else { tree.ignored(patterns)? };
    // A repository inside an ignored folder is listed as that folder.
    files.retain(|file| !file.ends_with('/'));
    Ok(files)
}

pub fn plan(origin: &WorkTree, patterns: &[String]) -> Result<Vec<String>> {
    let files = matching(origin, patterns)?;
    ensure!(files.len() <= MOST_FILES, "`copy` matches {} files, and the limit is 10,000", files.len());
    Ok(files)
}

/// Returns a digest of each copy. What the branch already has in a file's place stays as it is.
pub fn copy(files: &[String], from: &Path, to: &Path) -> Result<BTreeMap<String, String>> {
    let mut copies = BTreeMap::new();
    for name in files {
        let (source, target) = (from.join(name), to.join(name));
        // The branch may hold a link that leads out of the worktree.
        if target.symlink_metadata().is_ok() || paths::resolve(&target).as_ref() != Some(&target) {
            continue;
        }
        let copy = || {
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            match fs::read_link(&source) {
                Ok(link) => std::os::unix::fs::symlink(link, &target),
                Err(_) => fs::copy(&source, &target).map(drop),
            }
        };
        copy().with_context(|| format!("cannot copy {}", paths::shown(&source)))?;
        copies.extend(digest(&target).map(|digest| (name.clone(), digest)));
    }
    Ok(copies)
}

/// A pattern such as `node_modules/` ignores no link, which the agent would then commit.
pub fn link(name: &str, origin: &WorkTree, tree: &WorkTree) -> Result<()> {
    let link = tree.root.join(name);
    if link.symlink_metadata().is_ok() || paths::resolve(&link).as_ref() != Some(&link) {
        return Ok(());
    }
    link.parent().map_or(Ok(()), fs::create_dir_all)?;
    std::os::unix::fs::symlink(linked_folder(origin, name), &link)
        .with_context(|| format!("cannot link {name}"))?;
    if tree.ignores(name) { Ok(()) } else { tree.exclude(name) }
}

/// A worktree that has only a link itself may go before the one that was made from it.
fn linked_folder(origin: &WorkTree, name: &str) -> PathBuf {
    let own = origin.root.join(name);
    fs::read_link(&own).ok().filter(|to| origin.is_linked() && to.is_absolute()).unwrap_or(own)
}

pub fn is_link_to(origin: &WorkTree, tree: &WorkTree, name: &str) -> bool {
    fs::read_link(tree.root.join(name)).is_ok_and(|to| to == linked_folder(origin, name))
}

/// `None` if the file is not there.
pub fn digest(file: &Path) -> Option<String> {
    let meta = file.symlink_metadata().ok()?;
    Some(match fs::read_link(file) {
        Ok(link) => text::digest(link.as_os_str().as_encoded_bytes()),
        Err(_) => store::read_plain(file, LARGEST_READ).map_or_else(
            |_| text::digest(format!("{} {:?}", meta.len(), meta.modified().ok())),
            text::digest,
        ),
    })
}
