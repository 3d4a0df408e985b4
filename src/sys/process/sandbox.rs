//! Processes in a pid namespace below ours, as seen from outside. Only Linux has such, and elsewhere none is found.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::identity::Info;

/// A sandbox is among the first few processes below the one that a person started.
const MOST_VISITED: usize = 32;

/// `pid:[4026531836]`, unless that is our own namespace.
pub fn namespace(pid: u32) -> Option<String> {
    static OWN: LazyLock<Option<PathBuf>> = LazyLock::new(|| fs::read_link("/proc/self/ns/pid").ok());
    let (own, its) = (OWN.as_ref()?, fs::read_link(format!("/proc/{pid}/ns/pid")).ok()?);
    (*own != its).then(|| its.to_string_lossy().into_owned())
}

/// The pid that it knows itself by.
pub fn inner_pid(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("NSpid:"))?.split_whitespace().last()?.parse().ok()
}

/// The way from here to a file as it sees that.
pub fn path(pid: u32, inner: &Path) -> PathBuf {
    Path::new(&format!("/proc/{pid}/root")).join(inner.strip_prefix("/").unwrap_or(inner))
}

/// The pids below this one that are in another namespace, nearest first. It takes no scan of all processes.
pub fn pids_below(top: u32) -> Vec<u32> {
    let (mut found, mut pending) = (Vec::new(), VecDeque::from([top]));
    for _ in 0..MOST_VISITED {
        let Some(pid) = pending.pop_front() else { break };
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
        pending.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        found.extend((pid != top && namespace(pid).is_some()).then_some(pid));
    }
    found
}

/// Whether its input is the terminal of `other`.
pub(super) fn reads_terminal_of(pid: u32, other: &Info) -> bool {
    fs::metadata(format!("/proc/{pid}/fd/0")).is_ok_and(|input| Some(input.rdev()) == other.terminal)
}
