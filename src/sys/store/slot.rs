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
use serde_json::Value;

use super::format::{self, Format, Versioned};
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

fn read_bytes(path: &Path) -> Option<Vec<u8>> {
    let file = fd_lock::RwLock::new(super::open_plain(path).ok()?);
    let locked = clock::poll(Duration::from_millis(200), || Some(contents(&*file.try_read().ok()?)));
    // A writer that keeps the lock this long is suspended, which cannot happen in the middle of its one write.
    Some(locked.unwrap_or_else(|| contents(&file.into_inner())))
}

pub fn read_slot<T: Format>(path: &Path) -> Option<T> {
    format::decode(&read_bytes(path)?, path).ok()?
}

/// Whether it holds no JSON object, whatever its format.
pub fn is_damaged_slot(path: &Path) -> bool {
    let is_object =
        |bytes: Vec<u8>| serde_json::from_slice::<Value>(&bytes).is_ok_and(|value| value.is_object());
    !read_bytes(path).is_some_and(is_object)
}

/// Stores what `change` makes of the old value, which is `None` if missing or damaged.
pub fn update_slot<T: Format>(path: &Path, mut change: impl FnMut(Option<T>) -> T) -> Result<T> {
    let file = super::open(path, OpenOptions::new().read(true).write(true).create(true))?;
    rewrite(file, path, |old| Some(change(old)))?.context("no value was made")
}

/// Changes the value if there is one, and returns it. A missing file stays missing.
pub fn change_slot<T: Format>(path: &Path, mut change: impl FnMut(&mut T)) -> Result<Option<T>> {
    if !path.exists() {
        return Ok(None);
    }
    let file = super::open(path, OpenOptions::new().read(true).write(true))?;
    rewrite(file, path, |mut value| {
        value.iter_mut().for_each(&mut change);
        value
    })
}

fn rewrite<T: Format>(
    file: File,
    path: &Path,
    mut change: impl FnMut(Option<T>) -> Option<T>,
) -> Result<Option<T>> {
    let mut file = fd_lock::RwLock::new(file);
    let mut write = |file: &File| -> Result<Option<T>> {
        let old = contents(file);
        let Some(value) = change(format::decode(&old, path)?) else { return Ok(None) };
        let mut new = serde_json::to_vec(&Versioned::new(&value))?;
        ensure!(new.len() <= LIMIT, "it would be too large to read again");
        new.resize(new.len().max(old.len()), b' ');
        if new != old {
            file.write_all_at(&new, 0)?;
        }
        Ok(Some(value))
    };
    let written = clock::poll(LOCK_TIMEOUT, || Some(write(&*file.try_write().ok()?)));
    written.context("it stayed locked").flatten().with_context(|| format!("cannot write {}", path.display()))
}
