//! What is known here of each other host. Only that host's link writes it.

use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::host::Trouble;
use crate::model::status::Overview;
use crate::sys::store::{Format, Lock, Place, Writing};
use crate::sys::{process, text};

#[derive(Default, Serialize, Deserialize)]
pub struct KnownHost {
    /// `None` while it answers.
    pub trouble: Option<Trouble>,
    pub last_seen: Option<Timestamp>,
    /// The keys of its alerts that have been dealt with.
    pub announced: Vec<String>,
    /// As it last sent it. One in a form that this release cannot read is as good as none.
    #[serde(deserialize_with = "if_readable")]
    pub overview: Option<Overview>,
}

fn if_readable<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Overview>, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(from)?).ok())
}

pub const FAR_HOSTS: Format<KnownHost, str> =
    Format::json("far-host", Place::Shared("far/*.json"), Writing::Replaced);

pub fn folder() -> PathBuf {
    FAR_HOSTS.folder()
}

/// A short word for this host as seen from here: the path of a socket may be only about 100 bytes long.
fn key(host: &str) -> String {
    text::digest(format!("{} {host}", process::namespace()))
}

pub fn socket(host: &str) -> PathBuf {
    folder().join(key(host))
}

/// Calls `work` with a path to that socket. On Linux it is short enough, however deep the state folder is.
pub fn at_socket<T>(host: &str, work: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if !cfg!(target_os = "linux") {
        return work(&socket(host));
    }
    let folder = std::fs::File::open(folder())?;
    work(format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), key(host)).as_ref())
}

pub fn lock_name(host: &str) -> String {
    format!("link-{}", key(host))
}

pub fn has_link(host: &str) -> bool {
    Lock::is_held_by_anyone(&lock_name(host))
}

impl KnownHost {
    pub fn load(host: &str) -> Self {
        FAR_HOSTS.at(&key(host)).load().unwrap_or_default()
    }

    pub fn save(&self, host: &str) -> Result<()> {
        FAR_HOSTS.at(&key(host)).save(self)
    }

    /// For a host that is no longer in the configuration. Its prompts and replies are not kept here.
    pub fn remove(host: &str) -> Result<()> {
        FAR_HOSTS.at(&key(host)).remove()
    }
}
