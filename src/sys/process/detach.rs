//! Starting a process that owes nothing to its starter.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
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

/// A command for a program that is to outlive the pane that we run in. Under systemd each pane is a scope, and one
/// process that runs out of memory there ends them all.
pub fn in_own_scope(program: &Path) -> Command {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    if is_in_panes_scope(&groups) { through_systemd(program) } else { Command::new(program) }
}

fn is_in_panes_scope(groups: &str) -> bool {
    groups.lines().any(|group| group.contains("/tmux-spawn-") && group.ends_with(".scope"))
}

/// Where the user's manager does not answer, the program starts all the same.
fn through_systemd(program: &Path) -> Command {
    let script =
        r#"scope='systemd-run --user --scope --quiet --collect'; $scope true && exec $scope "$@"; exec "$@""#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]).arg(program);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_leaves_a_panes_scope_where_systemd_lets_it() {
        assert!(is_in_panes_scope("0::/user.slice/user-1000.slice/user@1000.service/tmux-spawn-1f.scope\n"));
        assert!(!is_in_panes_scope("0::/user.slice/user-1000.slice/session-2.scope\n"));
        let folder = tempfile::tempdir().unwrap();
        let manager = folder.path().join("systemd-run");
        for (behaviour, said) in [("shift 4; SCOPE=own exec \"$@\"", "own\n"), ("exit 1", "\n")] {
            // A shell writes it, since a file that another thread's child still has open cannot be run.
            let write = ["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#];
            assert!(
                Command::new("/bin/sh").args(write).arg(&manager).arg(behaviour).status().unwrap().success()
            );
            let mut command = through_systemd("/bin/sh".as_ref());
            command
                .args(["-c", "echo $SCOPE"])
                .env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()));
            assert_eq!(command.output().unwrap().stdout, said.as_bytes());
        }
    }
}
