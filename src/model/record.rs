//! What the registry holds of one agent. An agent is a conversation, so its record outlives each of its processes.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::process::ProcessId;
use crate::sys::store;
use crate::sys::tmux::PaneRef;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub id: String,
    pub client: String,
    pub name: String,
    pub team: Option<String>,
    pub launch: Launch,
    pub session: Option<Session>,
    /// Oldest first. Only the last can be going on.
    pub runs: Vec<Run>,
}

impl store::Format for AgentRecord {}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<AgentRecord>("agent-record.json");
}

/// How an agent was started. It has no `Debug`, because a command line may hold keys.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub folder: PathBuf,
    /// Where its client keeps its files.
    pub config_folder: PathBuf,
    /// `None` if its process was never seen alive.
    pub command: Option<Vec<String>>,
}

/// The conversation as its client knows it. `/clear` and `/resume` change it, and the agent stays the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub transcript: Option<String>,
    pub permission_mode: Option<String>,
}

/// One process that has carried an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub host: String,
    /// `None` for a teammate whose pane is there before its process.
    pub process: Option<ProcessId>,
    pub pane: Option<PaneRef>,
    pub began: Timestamp,
    pub ended: Option<Timestamp>,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Quit,
    /// Its pane was closed.
    Closed,
    /// We stopped it.
    Stopped,
    Crashed,
    ServerLost,
    Reboot,
    /// The conversation went on in another process.
    Moved,
    Unknown,
}

impl End {
    pub fn name(self) -> &'static str {
        match self {
            Self::Quit => "quit",
            Self::Closed => "closed",
            Self::Stopped => "stopped",
            Self::Crashed => "crashed",
            Self::ServerLost => "server_lost",
            Self::Reboot => "reboot",
            Self::Moved => "moved",
            Self::Unknown => "unknown",
        }
    }
}

impl AgentRecord {
    pub fn folder() -> PathBuf {
        store::private("registry")
    }

    pub fn path(id: &str) -> PathBuf {
        Self::folder().join(format!("{id}.json"))
    }

    /// The run that has not been seen to end, if there is one.
    pub fn current_run(&self) -> Option<&Run> {
        self.runs.last().filter(|run| run.end.is_none())
    }
}
