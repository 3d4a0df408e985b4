//! Starting a process that owes nothing to its starter.

use std::io;
use std::os::fd::BorrowedFd;
use std::process::{Child, Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};

/// Starts `command` with none of our standard streams: an agent waits for whoever holds its hook's pipes.
pub fn spawn_unwatched(command: &mut Command) -> io::Result<Child> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Moves to a new session, and keeps every inherited descriptor from our children.
pub fn leave_session() {
    // It fails only for a group leader, which no freshly spawned process is.
    let _ = rustix::process::setsid();
    let Ok(mut entries) = std::fs::read_dir("/dev/fd") else { return };
    for entry in entries.by_ref().flatten() {
        if let Some(fd @ 3..) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            // SAFETY: an inherited descriptor has no owner to borrow from. It was just listed, and this
            // process has one thread, so it stays open for the call.
            let _ = fcntl_setfd(unsafe { BorrowedFd::borrow_raw(fd) }, FdFlags::CLOEXEC);
        }
    }
}
