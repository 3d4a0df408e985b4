//! Putting our mod in place, and taking it away. It has a folder of its own, so no file of the user's is edited.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::clients::ModFiles;
use crate::model::setup_files::Overwritten;
use crate::sys::store;

#[derive(Clone, Copy, PartialEq)]
pub enum ModStatus {
    Absent,
    Current,
    /// It is another version's, calls another binary, or lacks a file.
    Outdated,
}

pub fn inspect(wanted: &ModFiles) -> ModStatus {
    let texts: Vec<_> = wanted
        .files
        .iter()
        .map(|(name, _)| store::read_text(&wanted.folder.join(name)).ok().flatten())
        .collect();
    if texts.iter().zip(&wanted.files).all(|(found, (_, text))| found.as_ref() == Some(text)) {
        ModStatus::Current
    } else if texts.iter().all(Option::is_none) {
        ModStatus::Absent
    } else {
        ModStatus::Outdated
    }
}

fn ensure_ours(wanted: &ModFiles) -> Result<()> {
    for (name, text) in &wanted.files {
        let (path, sign) =
            (wanted.folder.join(name), if text.contains("supervise") { "supervise" } else { "mod.js" });
        let is_ours = store::read_text(&path)?.is_none_or(|found| found.is_empty() || found.contains(sign));
        ensure!(is_ours, "{} was not written by supervise, and is left as it is", path.display());
    }
    Ok(())
}

pub fn install(wanted: &ModFiles) -> Result<()> {
    ensure_ours(wanted)?;
    if wanted.folder.parent().is_some_and(|parent| !parent.exists()) {
        Overwritten::file(&wanted.folder).save(&Overwritten { created: true, ..Overwritten::default() })?;
    }
    wanted
        .files
        .iter()
        .try_for_each(|(name, text)| store::replace_users_file(&wanted.folder.join(name), text.as_bytes()))
}

/// A folder stays if anything else has been put in it.
pub fn uninstall(wanted: &ModFiles) -> Result<()> {
    ensure_ours(wanted)?;
    let remove_if_empty = |folder: &Path| _ = std::fs::remove_dir(folder);
    for (name, _) in wanted.files.iter().rev() {
        let path = wanted.folder.join(name);
        store::remove(&path)?;
        path.ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&wanted.folder))
            .for_each(remove_if_empty);
    }
    let receipt = Overwritten::file(&wanted.folder);
    if receipt.load().is_some_and(|receipt| receipt.created) {
        wanted.folder.parent().into_iter().for_each(remove_if_empty);
    }
    receipt.remove()
}
