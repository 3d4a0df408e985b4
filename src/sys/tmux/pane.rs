//! A pane's identity, and what tmux says of it.

use std::fmt;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr};
use serde::{Deserialize, Serialize};

use crate::sys::clock;
use crate::sys::key::key;
use crate::sys::process::{Info, ProcessId, Tick};

const READ_WITHIN: Duration = Duration::from_secs(3);

/// `%3`. The only thing ever passed to `-t`: any other target can land on some other pane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PaneId(u32);

impl std::str::FromStr for PaneId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix('%').filter(|digits| digits.bytes().all(|b| b.is_ascii_digit()));
        digits
            .and_then(|digits| digits.parse().ok())
            .map(Self)
            .ok_or_else(|| format!("{text:?} is no pane id"))
    }
}

impl TryFrom<String> for PaneId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<PaneId> for String {
    fn from(id: PaneId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for PaneId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// One pane, for all time. Ids restart with each server, and a respawn keeps the id.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct PaneRef {
    #[serde(rename = "pane")]
    pub id: PaneId,
    pub socket: PathBuf,
    pub server: ProcessId,
    /// From 3.8 on, tmux gives none for a pane that is dead or empty.
    pub pane_pid: Option<u32>,
    /// `None` if the pane was already dead when first seen.
    pub pane_start: Option<Tick>,
    /// A digest of the command that it was started with, which tells a respawn where there is no pid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pane_command: Option<String>,
}

/// The command is left out, since not every record has it.
impl PartialEq for PaneRef {
    fn eq(&self, other: &Self) -> bool {
        self.same_place(other)
            && (&self.socket, self.pane_pid, self.pane_start)
                == (&other.socket, other.pane_pid, other.pane_start)
    }
}

impl std::hash::Hash for PaneRef {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.id, &self.server).hash(state);
    }
}

key! {
/// Stands for one pane with one first process, for all time.
PaneKey
}

impl PaneRef {
    #[cfg(test)]
    pub fn example(server: ProcessId) -> Self {
        Self {
            id: PaneId(1),
            socket: "/s".into(),
            server,
            pane_pid: Some(1),
            pane_start: None,
            pane_command: None,
        }
    }

    /// The same place in the same server, whatever runs there now.
    pub fn same_place(&self, other: &Self) -> bool {
        self.id == other.id && self.server == other.server
    }

    /// The same pane with the same first process, alive or dead.
    pub fn is(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_none_or(|(a, b)| a == b)
        }
        self.same_place(other)
            && match self.pane_pid.zip(other.pane_pid) {
                Some((own, others)) => own == others && agree(self.pane_start, other.pane_start),
                None => {
                    agree(self.pane_command.as_ref(), other.pane_command.as_ref())
                        && self.process().or_else(|| other.process()).is_none()
                }
            }
    }

    /// Whether this pid is, or was, that of the pane's first process.
    pub fn has_pid(&self, pid: u32) -> bool {
        self.pane_pid == Some(pid)
    }

    /// The pane's first process, if it still runs.
    pub fn process(&self) -> Option<Info> {
        Info::of(self.pane_pid?).filter(|info| self.server.is_local() && Some(info.start) == self.pane_start)
    }

    /// A short name, fit for a file.
    pub fn key(&self) -> PaneKey {
        PaneKey::new(crate::sys::text::digest(format!(
            "{}/{}/{}",
            self.server.key(),
            self.id,
            self.pane_pid.unwrap_or(0)
        )))
    }
}

/// A pane as it was just listed. Acting on a pane takes one of these, and only a listing makes one.
#[derive(Clone, Debug)]
pub struct Pane {
    pub at: PaneRef,
    /// The identity in tmux's own terms, which the server compares again when it acts: a format and its value.
    pub(super) guard: (&'static str, String),
    pub tty: PathBuf,
    /// `None` if the pane is dead.
    pub process: Option<Info>,
    /// How a dead pane's process ended, if with a status that the listing had.
    pub exit_status: Option<i32>,
    /// In copy mode or the like.
    pub in_mode: bool,
    pub input_off: bool,
    pub piped: bool,
    /// The active pane of a focused terminal.
    pub viewed: bool,
    /// The ids of the sessions whose active pane it is.
    pub(super) active_in: Vec<String>,
    /// When its window last had output, in whole seconds of wall time.
    pub activity: i64,
    pub width: u16,
    pub height: u16,
    /// Every session that holds it.
    pub sessions: Vec<String>,
    /// `$1`, of the first of those.
    pub(super) session_id: String,
    /// `@4`.
    pub window_id: String,
    pub window_index: u32,
    pub window: String,
    pub is_renamed_automatically: bool,
    /// `work:2.0`.
    pub place: String,
    pub title: String,
    /// The value of `@supervise_state`.
    pub mark: String,
    /// The value of `@supervise_name`.
    pub given_name: String,
}

impl Pane {
    /// `%3 work:1.2`.
    pub fn label(&self) -> String {
        format!("{} {}", self.at.id, self.place)
    }

    /// `work:2.0`, and the same in each other session that holds it.
    pub fn addresses(&self) -> impl Iterator<Item = String> {
        let index = self.place.rsplit(':').next().unwrap_or_default();
        self.sessions.iter().map(move |session| format!("{session}:{index}")).chain([self.place.clone()])
    }

    /// How a dead pane's process ended, if with a status. One that ended during the listing is asked about again.
    pub fn final_status(&self) -> Option<i32> {
        self.exit_status.or_else(|| self.listed_again()?.exit_status)
    }

    fn listed_again(&self) -> Option<Self> {
        super::list(&self.at.socket).ok()?.panes.remove(&self.at.id).filter(|again| again.at.is(&self.at))
    }

    /// Whether it is so low that a client has to cut off some of its input box or its status.
    pub fn is_short(&self) -> bool {
        self.height < 10
    }

    /// Whether its program has taken the terminal out of line mode, which cuts long input short.
    pub fn is_raw(&self) -> bool {
        self.terminal().and_then(tcgetattr).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
    }

    /// Whether keys are waiting that its program has not read. The screen does not show those yet.
    pub fn has_unread_input(&self) -> bool {
        self.terminal().is_ok_and(|terminal| holds_input(&terminal))
    }

    /// False if its program leaves keys unread for some seconds.
    #[must_use]
    pub fn wait_until_input_is_read(&self) -> bool {
        clock::poll(READ_WITHIN, || (!self.has_unread_input()).then_some(())).is_some()
    }

    /// The last time that its program has written or read. Linux renews it only once in eight seconds.
    pub fn last_used(&self) -> Option<std::time::SystemTime> {
        let terminal = self.tty.metadata().ok()?;
        Some(terminal.modified().ok()?.max(terminal.accessed().ok()?))
    }

    fn terminal(&self) -> rustix::io::Result<OwnedFd> {
        rustix::fs::open(&self.tty, OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())
    }
}

fn holds_input(terminal: &OwnedFd) -> bool {
    // Linux hands a key on to the terminal a moment after tmux has written it, and a poll waits for that.
    let _ = poll(&mut [PollFd::new(terminal, PollFlags::IN)], Some(&Timespec::default()));
    rustix::io::ioctl_fionread(terminal).is_ok_and(|bytes| bytes > 0)
}

#[cfg(test)]
mod tests {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    use rustix::termios::{OptionalActions, tcsetattr};

    use super::*;

    #[test]
    fn a_key_is_unread_from_the_moment_that_it_is_written_until_it_is_read() {
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let path = ptsname(&keyboard, Vec::new()).unwrap();
        let terminal = rustix::fs::open(path, OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let mut modes = tcgetattr(&terminal).unwrap();
        modes.make_raw();
        tcsetattr(&terminal, OptionalActions::Now, &modes).unwrap();

        for key in 0..1000 {
            rustix::io::write(&keyboard, b"x").unwrap();
            assert!(holds_input(&terminal), "key {key} was missed");
            rustix::io::read(&terminal, &mut [0]).unwrap();
            assert!(!holds_input(&terminal), "key {key} still counts after it was read");
        }
    }

    #[test]
    fn a_pane_is_known_by_its_server_and_by_the_pid_and_start_of_its_process() {
        let own = crate::sys::process::own_lineage().next().unwrap();
        let pane = PaneRef {
            id: PaneId(1),
            socket: PathBuf::new(),
            server: own.id(),
            pane_pid: Some(own.pid),
            pane_start: Some(own.start),
            pane_command: Some("agent".into()),
        };
        let mut server = serde_json::json!(pane.server);
        server["space"] = "another host".into();
        assert!(pane.is(&pane) && pane.process().is_some());
        assert!(!pane.is(&PaneRef { id: PaneId(2), ..pane.clone() }));
        for other in [
            PaneRef { server: serde_json::from_value(server).unwrap(), ..pane.clone() },
            PaneRef { pane_pid: Some(0), ..pane.clone() },
            PaneRef { pane_pid: None, pane_start: None, ..pane.clone() },
            PaneRef { pane_start: Some(own.start.plus(Duration::from_secs(1))), ..pane.clone() },
        ] {
            assert!(!pane.is(&other) && other.process().is_none());
        }
        let ended = PaneRef { pane_start: Some(own.start.plus(Duration::from_secs(1))), ..pane };
        let dead = PaneRef { pane_pid: None, pane_start: None, ..ended.clone() };
        assert!(dead.is(&ended) && dead.is(&PaneRef { pane_command: None, ..ended.clone() }));
        assert!(!PaneRef { pane_command: Some("another".into()), ..dead }.is(&ended));
    }
}
