//! A small JSON file that is rewritten in place under its own lock.
//!
//! This is the hook's hot path, where a rename would cost more than all the rest. The one write is
//! padded to cover the old text, so a writer that is killed leaves either version whole.

use std::fs::{File, OpenOptions};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::clock;

const LIMIT: usize = 1 << 20;
/// A holder only rewrites a small file. This leaves a hook the time for its other work.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

fn contents(file: &File) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4096);
    // What cannot be read counts as damaged, and is rebuilt.
    let _ = file.take(LIMIT as u64).read_to_end(&mut bytes);
    bytes
}

pub fn read_slot<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = fd_lock::RwLock::new(super::open_plain(path).ok()?);
    let bytes = clock::poll(Duration::from_millis(200), || Some(contents(&*file.try_read().ok()?)))?;
    serde_json::from_slice(&bytes).ok()
}

/// Stores what `change` makes of the old value, which is `None` if missing or damaged.
pub fn update_slot<T: Serialize + DeserializeOwned>(
    path: &Path,
    mut change: impl FnMut(Option<T>) -> T,
) -> Result<T> {
    let file = super::open(path, OpenOptions::new().read(true).write(true).create(true))?;
    let mut file = fd_lock::RwLock::new(file);
    let mut rewrite = |file: &File| -> Result<T> {
        let old = contents(file);
        let value = change(serde_json::from_slice(&old).ok());
        let mut new = serde_json::to_vec(&value)?;
        ensure!(new.len() <= LIMIT, "it would be too large to read again");
        new.resize(new.len().max(old.len()), b' ');
        if new != old {
            file.write_all_at(&new, 0)?;
        }
        Ok(value)
    };
    let written = clock::poll(LOCK_TIMEOUT, || Some(rewrite(&*file.try_write().ok()?)));
    written.context("it stayed locked").flatten().with_context(|| format!("cannot write {}", path.display()))
}
