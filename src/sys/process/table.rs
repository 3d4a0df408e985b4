//! Every process at one moment.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::identity::Info;

/// Scans the system on first use, so that a caller that never asks never pays.
#[derive(Default)]
pub struct Table(OnceLock<HashMap<u32, Vec<Info>>>);

fn index(processes: impl IntoIterator<Item = Info>) -> HashMap<u32, Vec<Info>> {
    let mut by_parent = HashMap::<u32, Vec<Info>>::new();
    for info in processes {
        by_parent.entry(info.parent).or_default().push(info);
    }
    by_parent
}

impl Table {
    fn by_parent(&self) -> &HashMap<u32, Vec<Info>> {
        self.0.get_or_init(|| index(super::system::pids().into_iter().filter_map(Info::of)))
    }

    #[cfg(test)]
    pub fn of(processes: impl IntoIterator<Item = Info>) -> Self {
        Self(index(processes).into())
    }

    /// A scan that missed this very process has failed, and shows nothing about any other.
    pub fn has_failed(&self) -> bool {
        self.all().all(|info| info.pid != std::process::id())
    }

    pub fn all(&self) -> impl Iterator<Item = &Info> {
        self.by_parent().values().flatten()
    }

    pub fn children(&self, pid: u32) -> &[Info] {
        self.by_parent().get(&pid).map_or(&[], Vec::as_slice)
    }

    /// `roots` and all below them, each once. A process that `enter` refuses is left out with its subtree.
    pub fn descend(&self, roots: Vec<Info>, mut enter: impl FnMut(&Info) -> bool) -> Vec<Info> {
        let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), roots);
        while let Some(info) = pending.pop() {
            if seen.insert(info.pid) && enter(&info) {
                // The scan is not instant: a child older than its parent belongs to an earlier owner of the pid.
                pending.extend(self.children(info.pid).iter().filter(|c| c.start >= info.start).cloned());
                found.push(info);
            }
        }
        found
    }

    /// Resident bytes of `root` and all below it.
    pub fn memory(&self, root: Info) -> u64 {
        self.descend(vec![root], |_| true).iter().map(|info| info.memory).sum()
    }
}
