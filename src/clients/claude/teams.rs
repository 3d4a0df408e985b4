//! What the client leaves to be read about its teams: flags, team files and socket names.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::clients::json::Fields;
use crate::sys::process::{self, Env, Info, Life, ProcessId, Tick};
use crate::sys::tmux::{self, PaneId};
use crate::sys::{store, text};

/// What teammates call their lead.
pub const LEAD_NAME: &str = "team-lead";

const SWARM_PREFIX: &str = "claude-swarm-";

/// The server that a lead outside tmux starts for its teammates.
pub fn swarm_socket(lead_pid: u32) -> PathBuf {
    tmux::socket_folder().join(format!("{SWARM_PREFIX}{lead_pid}"))
}

pub fn swarm_lead_pid(socket: &Path) -> Option<u32> {
    socket.file_name()?.to_str()?.strip_prefix(SWARM_PREFIX)?.parse().ok()
}

/// Set for every teammate, and for a client that a person starts only by accident.
pub fn has_teammate_env(env: &Env) -> bool {
    env.get("CLAUDECODE").is_some()
}

/// Who a teammate's command line says it is. Versions up to 2.1.112 overwrite theirs.
pub struct Flags {
    pub name: String,
    pub team: String,
    pub lead_session: Option<String>,
}

impl Flags {
    pub fn read(argv: &[String]) -> Option<Self> {
        let value =
            |flag: &str| argv.windows(2).find(|pair| pair[0] == flag).map(|pair| text::line(&pair[1], 1000));
        value("--agent-id")?;
        Some(Self {
            name: value("--agent-name")?,
            team: value("--team-name")?,
            lead_session: value("--parent-session-id"),
        })
    }
}

/// A process as the client wrote it down, which is less exact than a [`ProcessId`].
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedProcess {
    pub pid: u32,
    start: Option<Tick>,
    /// It was running by then.
    pub by: Option<Timestamp>,
    elsewhere: bool,
}

impl RecordedProcess {
    pub(super) fn read(value: &Value, space: &str, by: &str) -> Option<Self> {
        Some(Self {
            pid: value["pid"].as_u64()?.try_into().ok()?,
            start: process::started_as(value.text("/procStart")),
            by: value.time(by),
            elsewhere: is_elsewhere(value.text(space)),
        })
    }

    /// The lead that a swarm server is named after, which ran before that server did.
    pub fn of_swarm(pid: u32, server: &ProcessId) -> Self {
        Self { pid, start: None, by: Some(server.start.wall()), elsewhere: false }
    }

    pub fn may_be(&self, process: &ProcessId) -> bool {
        let in_time = || self.by.is_none_or(|by| process.start.wall() - Duration::from_secs(2) <= by);
        !self.elsewhere
            && self.pid == process.pid
            && self.start.map_or_else(in_time, |start| start == process.start)
    }

    pub fn life(&self) -> Life {
        match Info::of(self.pid) {
            _ if self.elsewhere => Life::Unknown,
            Some(info) if self.may_be(&info.id()) => Life::Alive,
            Some(_) if self.start.is_some() => Life::Gone,
            // Only the wall clock says that this is another process, and clocks get set.
            Some(_) => Life::Unknown,
            None => process::pid_life(self.pid),
        }
    }
}

/// Reads `HOST#pid:[N]` and `linux:MACHINE:pid:[N]`.
fn is_elsewhere(space: &str) -> bool {
    let Some(at) = space.find("pid:[") else { return false };
    let own_host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let other_host = space[..at].strip_suffix('#').is_some_and(|host| host != own_host);
    other_host
        || std::fs::read_link("/proc/self/ns/pid").ok().is_none_or(|own| own != Path::new(&space[at..]))
}

/// `teams/<name>/config.json`. It names no socket, and we never change it.
pub struct TeamFile {
    pub name: String,
    pub lead_session: Option<String>,
    pub lead: Option<RecordedProcess>,
    pub members: Vec<Listed>,
}

pub struct Listed {
    pub name: String,
    pub pane: PaneId,
    pub joined: Option<Timestamp>,
}

impl TeamFile {
    pub fn all(home: &Path) -> Vec<Self> {
        store::list(&home.join("teams"))
            .filter_map(|folder| Self::read(&store::load(&folder.join("config.json"))?))
            .collect()
    }

    fn read(config: &Value) -> Option<Self> {
        let listed = |member: &Value| {
            let pane = member.text("/tmuxPaneId").parse().ok()?;
            Some(Listed { name: member.owned("/name")?, pane, joined: member.time("/joinedAt") })
        };
        Some(Self {
            name: config.owned("/name")?,
            lead_session: config.owned("/leadSessionId"),
            lead: RecordedProcess::read(&config["leadProcess"], "/pidSpace", "/claimedAt"),
            members: config["members"].as_array()?.iter().filter_map(listed).collect(),
        })
    }
}
