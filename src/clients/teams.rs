//! A client whose agents can lead teammates in panes of their own.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use crate::sys::process::{self, Info, Life, ProcessId, Tick};
use crate::sys::tmux::PaneId;

pub struct Introduction {
    pub name: String,
    pub team: String,
    pub lead_session: Option<String>,
}

/// The client's own record of a team. It names no socket, and we never change it.
#[derive(Clone)]
pub struct TeamFile {
    pub name: String,
    pub lead_session: Option<String>,
    pub lead: Option<RecordedProcess>,
    pub members: Vec<ListedMember>,
}

#[derive(Clone)]
pub struct ListedMember {
    pub name: String,
    pub pane: PaneId,
    pub joined: Option<Timestamp>,
}

pub struct Task {
    pub id: String,
    pub subject: String,
    pub owner: Option<String>,
    pub is_begun: bool,
    pub is_done: bool,
    /// The ids of the tasks that must be done first.
    pub blocked_by: Vec<String>,
}

pub struct LeadSession {
    pub id: String,
    pub process: RecordedProcess,
    pub folder: PathBuf,
}

/// A process as the client wrote it down, which is less exact than a [`ProcessId`].
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedProcess {
    pub pid: u32,
    pub(super) start: Option<Tick>,
    pub running_by: Option<Timestamp>,
    /// It ran on another host, or in another pid namespace.
    pub(super) is_elsewhere: bool,
}

impl RecordedProcess {
    /// The lead that a server is named after, which ran before that server did.
    pub fn owning(server: &ProcessId, pid: u32) -> Self {
        Self { pid, start: None, running_by: Some(server.start.wall()), is_elsewhere: false }
    }

    pub fn may_be(&self, process: &ProcessId) -> bool {
        let in_time = || self.running_by.is_none_or(|by| process.start.wall() - Duration::from_secs(2) <= by);
        !self.is_elsewhere
            && self.pid == process.pid
            && self.start.map_or_else(in_time, |start| start == process.start)
    }

    pub fn life(&self) -> Life {
        match Info::of(self.pid) {
            _ if self.is_elsewhere => Life::Unknown,
            Some(info) if self.may_be(&info.id()) => Life::Alive,
            Some(_) if self.start.is_some() => Life::Gone,
            // Only the wall clock says that this is another process, and clocks get set.
            Some(_) => Life::Unknown,
            None => process::pid_life(self.pid),
        }
    }
}
