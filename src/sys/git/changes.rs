//! The files of a work tree that hold work which is not committed.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use super::WorkTree;
use crate::sys::store;

pub(super) const FILES_PER_CALL: usize = 500;

impl WorkTree {
    /// Their paths, also in submodules. A folder of untracked files counts as one.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        self.uncommitted_with(true)
    }

    /// Without `hidden`, it spares a second reading of the index, and misses the edits that `git status` misses.
    pub fn uncommitted_with(&self, hidden: bool) -> Result<Vec<String>> {
        let mut settings = filters_off(&self.config_keys()?)?;
        let has_filters = !settings.is_empty();
        // A listing has a git on every core already.
        settings.extend((!hidden).then(|| "core.preloadIndex=false".into()));
        let (status, mut files, mut edited) = (self.status(&settings)?, Vec::new(), Vec::new());
        for (state, path) in status.split_terminator('\0').filter_map(|entry| entry.split_at_checked(3)) {
            if state == " M " { &mut edited } else { &mut files }.push(path.to_owned());
        }
        if hidden {
            edited.extend(self.hidden_edits(&settings)?);
        }
        if has_filters {
            let untouched: BTreeSet<String> =
                edited.chunks(FILES_PER_CALL).flat_map(|paths| self.untouched(paths)).collect();
            edited.retain(|path| !untouched.contains(path));
        }
        files.extend(self.without_untouched_large_files(edited));
        let has_submodules = hidden || self.root.join(".gitmodules").exists();
        for (path, submodule) in if has_submodules { self.submodules()? } else { Vec::new() } {
            match submodule {
                Some(tree) => files.extend(tree.uncommitted()?.iter().map(|file| format!("{path}/{file}"))),
                // git never looks into the folder of a submodule that is not checked out.
                None if self.root.join(&path).read_dir().is_ok_and(|mut all| all.next().is_some()) => {
                    files.push(path + "/");
                }
                None => {}
            }
        }
        Ok(files)
    }

    /// The files that have been changed or removed since they were staged.
    pub fn only_staged(&self) -> Result<Vec<String>> {
        let status = self.status(&filters_off(&self.config_keys()?)?)?;
        let entries = status.split_terminator('\0').filter_map(|entry| entry.split_at_checked(3));
        let is_superseded = |state: &str| matches!(state.as_bytes(), [b'A' | b'M', b'M' | b'D' | b'T', _]);
        Ok(entries.filter(|(state, _)| is_superseded(state)).map(|(_, path)| path.into()).collect())
    }

    /// git would enter each submodule under that one's own configuration, so it is kept out of those.
    fn status(&self, settings: &[String]) -> Result<String> {
        let status = "status --porcelain -z --untracked-files=normal --no-renames --ignore-submodules=dirty";
        self.query_with(settings, &status.split(' ').collect::<Vec<_>>())
    }

    /// The edits to files marked skip-worktree or assume-unchanged, which `git status` does not show.
    fn hidden_edits(&self, settings: &[String]) -> Result<Vec<String>> {
        let index = self.query(&["ls-files", "--stage", "-v", "-z"])?;
        let marked = index.split_terminator('\0').filter_map(|entry| {
            let (fields, path) = entry.split_once('\t')?;
            let ["S" | "s" | "h", "100644" | "100755", blob, _] = fields.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            self.root.join(path).is_file().then_some((path, blob))
        });
        let mut edited = Vec::new();
        for files in marked.collect::<Vec<_>>().chunks(FILES_PER_CALL) {
            let args: Vec<&str> =
                ["hash-object", "--"].into_iter().chain(files.iter().map(|file| file.0)).collect();
            let blobs = self.query_with(settings, &args)?;
            let differing = files.iter().zip(blobs.lines()).filter(|((_, then), now)| then != now);
            edited.extend(differing.map(|((path, _), _)| (*path).to_owned()));
        }
        Ok(edited)
    }

    /// The files that go through a filter which `settings` switch off, and are as the index last saw them.
    pub(super) fn untouched_with_filters(&self, settings: &[String]) -> Vec<String> {
        let filters =
            settings.iter().filter_map(|setting| setting.strip_prefix("filter.")?.strip_suffix(".clean="));
        let listings = filters
            .filter_map(|name| self.query(&["ls-files", "-z", &format!(":(attr:filter={name})")]).ok());
        let paths: Vec<String> =
            listings.collect::<String>().split_terminator('\0').map(String::from).collect();
        paths.chunks(FILES_PER_CALL).flat_map(|paths| self.untouched(paths)).collect()
    }

    /// Those of these files that are as the index last saw them.
    ///
    /// git compares times to the second, so it reads a file that is as new as the index. With its filter off, that differs.
    fn untouched(&self, paths: &[String]) -> Vec<String> {
        let words = ["--literal-pathspecs", "ls-files", "--debug", "-z", "--"];
        let args: Vec<&str> = words.into_iter().chain(paths.iter().map(String::as_str)).collect();
        let indexed =
            self.own.join("index").metadata().map_or((0, 0), |index| (index.mtime(), index.mtime_nsec()));
        let listing = format!("\n{}", self.query(&args).unwrap_or_default());
        let is_untouched = |path: &&String| {
            let Ok(file) = self.root.join(path).symlink_metadata() else { return false };
            let entry =
                listing.split_once(&format!("\n{path}\0  ctime: {}:{}\n", file.ctime(), file.ctime_nsec()));
            // git sets the size to zero where it has seen a change that the time does not show.
            let size =
                entry.and_then(|(_, rest)| rest.split_once("size: ")?.1.split_once('\t')?.0.parse().ok());
            size == Some(file.len()) && (file.ctime(), file.ctime_nsec()) < indexed
        };
        paths.iter().filter(is_untouched).cloned().collect()
    }

    /// With the filters off, an LFS file differs from its pointer. The pointer has the digest of its content.
    fn without_untouched_large_files(&self, mut edited: Vec<String>) -> Vec<String> {
        let search = "grep --cached -a -z --no-color --no-line-number --no-column --no-recurse-submodules -e";
        let args: Vec<&str> = search.split(' ').chain(["^oid sha256:", "--", ":(attr:filter=lfs)"]).collect();
        let pointers = if edited.is_empty() { String::new() } else { self.query(&args).unwrap_or_default() };
        let digests: std::collections::HashMap<&str, &str> =
            pointers.lines().filter_map(|line| line.split_once("\0oid sha256:")).collect();
        edited.retain(|path| {
            digests
                .get(&**path)
                .is_none_or(|&digest| sha256(&self.root.join(path)).as_deref() != Some(digest))
        });
        edited
    }

    pub(super) fn config_keys(&self) -> Result<BTreeSet<String>> {
        Ok(self.query(&["config", "--list", "--name-only", "-z"])?.split('\0').map(String::from).collect())
    }
}

/// The settings that switch off each filter, which git would run on any file that has been touched.
pub(super) fn filters_off(keys: &BTreeSet<String>) -> Result<Vec<String>> {
    let filters = keys.iter().filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0));
    let mut settings = Vec::new();
    for name in filters.collect::<BTreeSet<_>>() {
        ensure!(!name.contains(['=', '\u{fffd}']), "the repository has a filter that cannot be switched off");
        settings.extend(
            ["clean=", "smudge=", "process=", "required=false"].map(|off| format!("filter.{name}.{off}")),
        );
    }
    Ok(settings)
}

fn sha256(file: &Path) -> Option<String> {
    let mut hash = Sha256::new();
    std::io::copy(&mut store::open_plain(file).ok()?, &mut hash).ok()?;
    Some(format!("{:x}", hash.finalize()))
}
