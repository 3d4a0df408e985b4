//! The other hosts and containers that share the state folder. Their files are read here, and never changed.

use serde::Deserialize;
use serde::Serialize;

use super::index::Index;
use crate::observe::index::INDEX;
use crate::sys::clock::Monotonic;
use crate::sys::process;
use crate::sys::process::ProcessId;
use crate::sys::store::Format;
use crate::sys::store::Place;
use crate::sys::store::Writing;
use crate::sys::store::{self, Lock};

/// The name of the lock that a host's watcher holds.
pub fn watcher_lock(host: &str) -> String {
    format!("watcher-{host}")
}

/// Whether a watcher runs there, as one does for as long as that host has agents.
pub fn is_active(host: &str) -> bool {
    Lock::is_held_by_anyone(&watcher_lock(host))
}

pub fn others() -> impl Iterator<Item = String> {
    let names =
        store::list(&store::host_folder("")).filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    names.filter(|host| host != process::space())
}

pub fn index_of(host: &str) -> Option<Index> {
    INDEX.open(store::host_folder(host).join(INDEX.file().path.file_name()?)).load()
}

/// Who holds the lock of a host's watcher.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub process: ProcessId,
    /// The first release called this `version`. It is empty for that one, which gives way to any other.
    #[serde(default)]
    pub release: Vec<u32>,
    /// When it last began a pass. The first release did not say.
    #[serde(default)]
    pub passed: Option<Monotonic>,
}

pub const HOLDERS: Format<Holder, str> =
    Format::json("watcher", Place::Shared("watcher-*.json"), Writing::InPlace);
