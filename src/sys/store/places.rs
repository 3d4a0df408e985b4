//! Where the state folder and its parts are.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::sys::paths::{env_path, user_home};

/// The state folder.
pub fn home() -> &'static Path {
    static HOME: LazyLock<PathBuf> =
        LazyLock::new(|| env_path("SUPERVISE_HOME").unwrap_or_else(|| user_home().join(".claude")));
    &HOME
}

/// A path under `supervise/`, the part of the state folder that is ours alone.
pub fn private(name: impl AsRef<Path>) -> PathBuf {
    home().join("supervise").join(name)
}

/// The folder of what belongs to one host and pid namespace. Only processes that run there write to it.
pub fn namespace_folder(host: &str) -> PathBuf {
    private("hosts").join(host)
}

/// A path in this host's folder.
pub fn local(name: impl AsRef<Path>) -> PathBuf {
    namespace_folder(crate::sys::process::namespace()).join(name)
}

/// Says so if the state folder's disk has no room left for us. It writes nothing.
pub fn lack_of_room() -> Option<String> {
    let disk = rustix::fs::statvfs(private("")).ok()?;
    let is_root = rustix::process::geteuid().is_root();
    let (blocks, files) = if is_root { (disk.f_bfree, disk.f_ffree) } else { (disk.f_bavail, disk.f_favail) };
    // A file system that sets no limit reports none of either.
    let is_full = disk.f_blocks > 0 && blocks == 0 || disk.f_files > 0 && files == 0;
    is_full.then(|| format!("the disk of {} is full", crate::sys::paths::shown(home())))
}
