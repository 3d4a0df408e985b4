//! Descriptors that become readable when a process ends: a pidfd on Linux, a kqueue on macOS.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::identity::ProcessId;

/// Leaves room under the usual limit of 256 descriptors on macOS. The rest are found by the sweep.
const MOST: usize = 180;

#[derive(Default)]
pub struct Exits(HashMap<ProcessId, OwnedFd>);

impl Exits {
    /// Follows these processes and no others. False if one of them has already gone.
    pub fn follow<'a>(&mut self, processes: impl IntoIterator<Item = &'a ProcessId>) -> bool {
        let (mut old, mut all_there) = (std::mem::take(&mut self.0), true);
        for process in processes.into_iter().take(MOST) {
            if self.0.contains_key(process) {
                continue;
            }
            // The check follows the open, which may have caught a later owner of the pid.
            match old.remove(process).or_else(|| handle(process).ok().filter(|_| process.is_alive())) {
                Some(handle) => drop(self.0.insert(process.clone(), handle)),
                None => all_there &= !process.is_gone(),
            }
        }
        all_there
    }

    /// Sleeps until a process ends, `other` is readable or `limit` has passed. True if `other` is.
    pub fn wait(&self, other: BorrowedFd, limit: Duration) -> bool {
        let all = [other].into_iter().chain(self.0.values().map(AsFd::as_fd));
        let mut fds: Vec<PollFd> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        // An interrupted wait is only an early one.
        let _ = poll(&mut fds, Timespec::try_from(limit).ok().as_ref());
        !fds[0].revents().is_empty()
    }
}

#[cfg(target_os = "linux")]
fn handle(process: &ProcessId) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(process.raw()?, rustix::process::PidfdFlags::empty())?)
}

#[cfg(target_os = "macos")]
fn handle(process: &ProcessId) -> io::Result<OwnedFd> {
    use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
    let queue = kqueue()?;
    let filter = EventFilter::Proc { pid: process.raw()?, flags: ProcessEvents::EXIT };
    let mut no_events: [Event; 0] = [];
    // SAFETY: `kevent` is unsafe for filters that borrow a descriptor, and this one holds none.
    unsafe {
        kevent(&queue, &[Event::new(filter, EventFlags::ADD, std::ptr::null_mut())], &mut no_events, None)?
    };
    Ok(queue)
}
