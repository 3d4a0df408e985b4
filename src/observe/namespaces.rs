//! The other hosts and containers that share the state folder. Their files are read here, and never changed.

use serde::{Deserialize, Serialize};

use super::index::{INDEX, Index};
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, ProcessId};
use crate::sys::store::{self, Format, Lock, Place, Writing};

/// The name of the lock that a host's watcher holds.
pub fn watcher_lock(host: &str) -> String {
    format!("watcher-{host}")
}

/// Whether a watcher runs there, as one does for as long as that host has agents.
pub fn is_active(host: &str) -> bool {
    Lock::is_held_by_anyone(&watcher_lock(host))
}

pub fn others() -> impl Iterator<Item = String> {
    let names = store::list(&store::namespace_folder(""))
        .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    names.filter(|host| host != process::namespace())
}

pub fn index_of(host: &str) -> Option<Index> {
    INDEX.open(store::namespace_folder(host).join(INDEX.file().path.file_name()?)).load()
}

/// Who holds the lock of a host's watcher.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub process: ProcessId,
    /// Format 1 calls this `version`. It is empty for that one, which gives way to any other.
    #[serde(default)]
    pub release: Vec<u32>,
    /// When it last began a pass. Format 1 does not say.
    #[serde(default)]
    pub passed: Option<Monotonic>,
}

pub const HOLDERS: Format<Holder, str> =
    Format::json("watcher", Place::Shared("watcher-*.json"), Writing::InPlace);
