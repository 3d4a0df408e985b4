//! Lists the files in the audited folders, and what each one's place says of it. It reads none of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::clients;

const SKIPPED_FOLDERS: [&str; 6] =
    ["node_modules", "__pycache__", "venv", "site-packages", "vendor", "target"];
const TEST_FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "spec", "fixtures", "testdata"];
const ARCHIVE_WORDS: [&str; 17] = [
    "archive",
    "archives",
    "archived",
    "attic",
    "old",
    "backup",
    "backups",
    "bak",
    "deprecated",
    "disabled",
    "retired",
    "unused",
    "legacy",
    "examples",
    "templates",
    "samples",
    "recipes",
];
pub const LIBRARY_WORDS: [&str; 9] =
    ["lib", "libs", "util", "utils", "helper", "helpers", "shared", "common", "core"];
/// A folder with more entries than this holds something other than hooks.
const MAX_ENTRIES: usize = 20_000;

/// What the folders above a file are for.
#[derive(Clone, Copy, Default)]
pub struct FolderRoles {
    pub is_for_hooks: bool,
    pub is_for_tests: bool,
    pub is_library: bool,
    pub is_archive: bool,
}

impl FolderRoles {
    fn within(self, folder: &str) -> Self {
        let folder = folder.to_lowercase();
        Self {
            is_for_hooks: self.is_for_hooks || folder == "hooks",
            is_for_tests: self.is_for_tests || TEST_FOLDERS.contains(&&*folder),
            is_library: self.is_library || LIBRARY_WORDS.contains(&folder.trim_matches('_')),
            is_archive: self.is_archive
                || folder.split(['-', '_', '.']).any(|word| ARCHIVE_WORDS.contains(&word)),
        }
    }
}

pub struct AuditedFile {
    pub path: PathBuf,
    /// The same, with links resolved.
    pub real: PathBuf,
    pub place: FolderRoles,
}

/// The files below `root`, apart from those in the folders that have been `seen`.
pub fn below(root: &Path, seen: &mut HashSet<PathBuf>) -> Vec<AuditedFile> {
    let (mut found, mut budget) = (Vec::new(), MAX_ENTRIES);
    let place = FolderRoles { is_for_hooks: root.ends_with("hooks"), ..FolderRoles::default() };
    let mut pending = Vec::from_iter(root.canonicalize().map(|real| (root.to_owned(), real, place)));
    while let Some((folder, real, place)) = pending.pop() {
        let entries = seen.insert(real.clone()).then(|| std::fs::read_dir(&folder).ok()).flatten();
        let mut entries: Vec<_> = entries.into_iter().flatten().flatten().take(budget).collect();
        entries.sort_by_cached_key(|entry| {
            (entry.file_type().is_ok_and(|kind| kind.is_symlink()), entry.file_name())
        });
        budget -= entries.len();
        for entry in entries {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let is_project_home =
                || clients::with_settings().any(|(_, settings)| path == settings.project_home(&folder));
            let (target, is_folder) = match entry.file_type() {
                _ if name.starts_with('.') && !is_project_home() || SKIPPED_FOLDERS.contains(&&*name) => {
                    continue;
                }
                Ok(kind) if !kind.is_symlink() => (real.join(entry.file_name()), kind.is_dir()),
                _ => match path.canonicalize() {
                    // A link to a parent folder would pull in everything around this one.
                    Ok(target) if !real.starts_with(&target) => (target, path.is_dir()),
                    _ => continue,
                },
            };
            match is_folder {
                true => pending.push((path, target, place.within(&name))),
                false => found.push(AuditedFile { path, real: target, place }),
            }
        }
    }
    found
}
