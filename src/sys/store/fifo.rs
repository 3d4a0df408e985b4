//! Named pipes, which carry what must not be on the disk, and tell a reader when their writer has ended.

use std::fs::{File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Makes the pipe unless it is there. Neither it nor the other ways to open one wait for the other end.
pub fn open_for_writing(path: &Path) -> Result<File> {
    path.parent().map(super::make_dir).transpose()?;
    let name = std::ffi::CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the name is a C string that outlives the call. rustix has no such call on macOS.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 && !path.exists() {
        return Err(std::io::Error::last_os_error())
            .with_context(|| format!("cannot write {}", path.display()));
    }
    // Being a reader too, it can be opened and written before any other reader has come.
    open(path, OpenOptions::new().read(true).write(true))
}

/// Opens the pipe for writing alone, which fails unless somebody reads it.
pub fn open_to_reader(path: &Path) -> Result<File> {
    open(path, OpenOptions::new().write(true))
}

/// Reading it waits for as long as there is a writer, and no longer.
pub fn open_for_reading(path: &Path) -> Result<File> {
    let pipe = open(path, OpenOptions::new().read(true))?;
    rustix::io::ioctl_fionbio(&pipe, false)?;
    Ok(pipe)
}

fn open(path: &Path, options: &mut OpenOptions) -> Result<File> {
    options
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}
