//! Finds new processes for the price of one listing: each process is read only when it is first seen.

use std::collections::HashMap;

use super::identity::{Info, ProcessId};
use super::system;

#[derive(Default)]
pub struct Births(HashMap<u32, Option<Info>>);

impl Births {
    /// The processes that have appeared since the last call. `None` if the system listed nothing.
    pub fn refresh(&mut self) -> Option<Vec<Info>> {
        let pids = system::pids();
        if pids.is_empty() {
            return None;
        }
        let mut old = std::mem::replace(&mut self.0, HashMap::with_capacity(pids.len()));
        let mut born = Vec::new();
        for pid in pids {
            let info = old.remove(&pid).unwrap_or_else(|| {
                let info = Info::of(pid);
                born.extend(info.clone());
                info
            });
            self.0.insert(pid, info);
        }
        Some(born)
    }

    /// Every process, with the parent that it had when first seen.
    pub fn all(&self) -> impl Iterator<Item = &Info> {
        self.0.values().flatten()
    }

    /// Whether its pid was in the last listing.
    pub fn lists(&self, process: &ProcessId) -> bool {
        self.0.contains_key(&process.pid)
    }
}
