//! What stands for a process, and what is known of one.

use std::borrow::Cow;
use std::hash::Hash;
use std::sync::OnceLock;

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// A moment on the clock that stamps process starts, in microseconds. It orders events within one boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tick(pub(super) u64);

/// One process, for all time.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    pub start: Tick,
    /// Stands for the host and the pid namespace.
    #[serde(deserialize_with = "shared")]
    pub(super) space: Cow<'static, str>,
    #[serde(deserialize_with = "shared")]
    pub(super) boot: Cow<'static, str>,
    /// Part of macOS's boot id. Start times are absolute there, so it is no part of the identity, and a
    /// record without it still names its process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) boot_session: Option<u32>,
}

/// The names of this host and of this boot.
pub(super) static HERE: OnceLock<(String, String)> = OnceLock::new();

/// Nearly every process is of this host and this boot, and is then copied without allocating.
fn shared<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Cow<'static, str>, D::Error> {
    let word = String::deserialize(from)?;
    let known = HERE.get().into_iter().flat_map(|(space, boot)| [space, boot]).find(|known| **known == word);
    Ok(known.map_or(word.into(), Cow::from))
}

/// A process as it was at one look.
#[derive(Clone, Debug)]
pub struct Info {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    /// The controlling terminal's device number.
    pub terminal: Option<u64>,
    /// The process group that holds that terminal's foreground.
    pub foreground: Option<u32>,
    pub start: Tick,
    /// The system's short name for it. Safe to log, unlike its command line.
    pub name: String,
    /// Resident bytes.
    pub memory: u64,
    /// With that of its ended children. It comes with the rest only here.
    #[cfg(target_os = "linux")]
    pub(super) cpu: std::time::Duration,
    pub suspended: bool,
    /// A zombie's wait status.
    pub(super) exit: Option<i32>,
}

/// Asks whether a signal could be sent, and sends none.
pub fn probe(pid: u32) -> Result<(), Errno> {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    rustix::process::test_kill_process(pid.ok_or(Errno::SRCH)?)
}
