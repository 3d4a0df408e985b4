//! The marks that `supervise keep` leaves. One empty file each: it cannot be damaged.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::sys::process::ProcessId;
use crate::sys::store;

pub fn folder() -> PathBuf {
    store::private("kept")
}

/// An agent's id changes when it is found to be a teammate, so it is also marked under its process.
pub fn paths(id: &str, process: Option<&ProcessId>) -> Vec<PathBuf> {
    let names = [id.to_owned()].into_iter().chain(process.map(ProcessId::key));
    names.map(|name| folder().join(name)).collect()
}

/// When the agent was last marked, if it is kept.
pub fn since(id: &str, process: Option<&ProcessId>) -> Option<Timestamp> {
    let written = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.try_into().ok();
    paths(id, process).iter().filter_map(written).max()
}
