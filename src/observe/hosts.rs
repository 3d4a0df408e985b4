//! The other hosts and containers that share the state folder. Their files are read here, and never changed.

use super::index::{self, Index};
use crate::sys::process;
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
    store::load_own(&store::host_folder(host).join(index::FILE_NAME))
}
