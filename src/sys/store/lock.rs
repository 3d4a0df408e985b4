//! Locks that end with the process that holds them. A lock file stays in place while anyone could want it.

use std::fs::{File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::sys::clock;

/// Holders only read and write small files, so this long a wait means that one was suspended.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Lock {
    file: fd_lock::RwLock<File>,
    path: PathBuf,
    inode: u64,
}

impl Lock {
    pub fn open(name: &str) -> Result<Self> {
        let path = super::private(format!("locks/{name}"));
        let file = super::open(&path, OpenOptions::new().read(true).write(true).create(true))?;
        let inode = file.metadata()?.ino();
        Ok(Self { file: fd_lock::RwLock::new(file), path, inode })
    }

    /// Runs `work` under the lock. `None` if someone else held it for all of `timeout`.
    pub fn hold<T>(&mut self, timeout: Duration, work: impl FnOnce() -> T) -> Result<Option<T>> {
        self.take(timeout, |_guard| work())
    }

    /// Takes the lock for as long as the result lives. `None` as for `hold`.
    pub fn keep(mut self, timeout: Duration) -> Result<Option<Self>> {
        // Closing the file unlocks it.
        Ok(self.take(timeout, |guard| std::mem::forget(guard))?.map(|()| self))
    }

    fn take<T>(
        &mut self,
        timeout: Duration,
        work: impl FnOnce(fd_lock::RwLockWriteGuard<File>) -> T,
    ) -> Result<Option<T>> {
        let mut work = Some(work);
        let outcome = clock::poll(timeout, || match self.file.try_write() {
            Ok(guard) => work.take().map(|work| Ok(work(guard))),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => None,
            Err(error) => Some(Err(error)),
        });
        outcome.transpose().with_context(|| format!("cannot lock {}", self.path.display()))
    }

    /// Runs `work` beside other sharers, and after `timeout` even though the lock is held.
    pub fn share<T>(&self, timeout: Duration, work: impl FnOnce() -> T) -> T {
        let _guard = clock::poll(timeout, || self.file.try_read().ok());
        work()
    }

    /// Tests with a shared lock, so that two testers never take each other for the holder.
    pub fn is_held(&self) -> bool {
        self.file.try_read().is_err()
    }

    /// Like `is_held`, but it creates no file.
    pub fn is_held_by_anyone(name: &str) -> bool {
        let file = super::open_plain(&super::private(format!("locks/{name}")));
        file.is_ok_and(|file| fd_lock::RwLock::new(file).try_read().is_err())
    }

    pub fn file(&self) -> LockFile {
        LockFile { path: self.path.clone(), inode: self.inode }
    }
}

/// The very file that a lock is on.
pub struct LockFile {
    path: PathBuf,
    inode: u64,
}

impl LockFile {
    /// False once the state folder has been removed, even if it has been made again: the lock then excludes nobody.
    pub fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|meta| meta.ino() == self.inode)
    }
}

/// Runs `work` under the lock called `name`.
pub fn locked<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut lock = Lock::open(name)?;
    let done = lock.hold(LOCK_TIMEOUT, work)?;
    done.with_context(|| format!("{} is held by a process that is not answering", lock.path.display()))?
}
