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

use super::files;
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

pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    let file = fd_lock::RwLock::new(files::open_plain(path).ok()?);
    let locked = clock::poll(Duration::from_millis(200), || {
        // Closing the file releases the lock, which saves a call.
        Some(contents(&std::mem::ManuallyDrop::new(file.try_read().ok()?)))
    });
    // A writer that keeps the lock this long is suspended, which cannot happen in the middle of its one write.
    Some(locked.unwrap_or_else(|| contents(&file.into_inner())))
}

/// Stores what `change` makes of the old bytes, unless that is `None`.
pub(super) fn rewrite(path: &Path, may_create: bool, change: &mut Change) -> Result<()> {
    let mut file = fd_lock::RwLock::new(files::open(
        path,
        OpenOptions::new().read(true).write(true).create(may_create),
    )?);
    let mut write = |file: &File| -> Result<()> {
        let old = contents(file);
        let Some(mut new) = change(&old)? else { return Ok(()) };
        ensure!(new.len() <= LIMIT, "it would be too large to read again");
        new.resize(new.len().max(old.len()), b' ');
        if new != old {
            file.write_all_at(&new, 0)?;
        }
        Ok(())
    };
    let written = clock::poll(LOCK_TIMEOUT, || Some(write(&*file.try_write().ok()?)));
    written.context("it stayed locked").flatten().with_context(|| format!("cannot write {}", path.display()))
}

/// Gives the new contents for the old ones, or `None` to leave them.
type Change<'a> = dyn FnMut(&[u8]) -> Result<Option<Vec<u8>>> + 'a;
