//! What the registry holds of one agent. An agent is a conversation, so its record outlives each of its processes.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::limit::Limit;
use crate::sys::process::ProcessId;
use crate::sys::store;
use crate::sys::tmux::{Pane, PaneRef};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub id: String,
    pub client: String,
    pub name: String,
    /// The name that its pane's option or its client gave it.
    #[serde(default)]
    pub given_name: Option<String>,
    /// The name of its lead, if it is a teammate.
    #[serde(default)]
    pub lead_name: Option<String>,
    pub team: Option<String>,
    pub launch: Launch,
    pub session: Option<Session>,
    /// Oldest first. Only the last can be going on.
    pub runs: Vec<Run>,
    /// It has been seen in a turn, or at the end of one.
    #[serde(default)]
    pub has_worked: bool,
    /// The process of its lead, if it is a teammate.
    #[serde(default)]
    pub lead: Option<ProcessId>,
    /// The ids of the teammates that it had when it ended, until it has been told what became of them.
    #[serde(default)]
    pub teammates: Vec<String>,
    #[serde(default)]
    pub limit: Option<Limit>,
    /// The end that has left it lost, until it is back.
    #[serde(default)]
    pub lost: Option<End>,
}

impl store::Format for AgentRecord {}

/// `alpha@api` for a teammate of `api`, and any other agent's name.
pub fn full_name(name: &str, lead_name: Option<&str>) -> String {
    lead_name.map_or(name.into(), |lead| format!("{name}@{lead}"))
}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<AgentRecord>("agent-record.json");
}

/// How an agent was started. It has no `Debug`, because a command line may hold keys.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub folder: PathBuf,
    /// Where its client keeps its files.
    pub config_folder: PathBuf,
    /// `None` if its process was never seen alive.
    pub command: Option<Vec<String>>,
    /// The command line that could be read is not the one that it was started with.
    pub hides_flags: bool,
    /// A variable named the config folder. A client may lay its files out differently then.
    pub has_config_variable: bool,
    /// The names, never the values, of the variables that choose its provider, account and limits.
    pub provider_variables: Vec<String>,
    /// What it ran under, if that may have been a sandbox.
    pub wrapper: Option<String>,
    /// Its pane has a shell for people, and so outlives it.
    pub under_shell: bool,
    /// It was started to answer one prompt and leave.
    pub is_headless: bool,
}

/// The conversation as its client knows it. `/clear` and `/resume` change it, and the agent stays the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub transcript: Option<String>,
    pub permission_mode: Option<String>,
    /// Where it last worked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Whether it is still without a prompt, where that is known. Without hooks, `id` is then the one before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_blank: Option<bool>,
}

/// Where a pane is, by the names that a person knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub session: String,
    pub window: String,
    pub index: u32,
    /// `@4`, which holds for as long as the server runs.
    pub window_id: String,
    /// tmux keeps the window's name in step with what runs in it.
    #[serde(default)]
    pub is_renamed_automatically: bool,
}

impl Place {
    pub fn of(pane: &Pane) -> Self {
        Self {
            session: pane.sessions.first().cloned().unwrap_or_default(),
            window: pane.window.clone(),
            index: pane.window_index,
            window_id: pane.window_id.clone(),
            is_renamed_automatically: pane.is_renamed_automatically,
        }
    }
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
    #[serde(default)]
    pub place: Option<Place>,
    /// It got past its start-up, so its end is the end of an agent at work.
    #[serde(default)]
    pub has_started: bool,
    /// Its last turn was not finished.
    #[serde(default)]
    pub was_interrupted: bool,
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
    /// Whether nobody meant an agent to end like this.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Crashed | Self::ServerLost | Self::Reboot)
    }

    /// As it follows an agent's name.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Quit => "quit",
            Self::Closed => "ended when its pane was closed",
            Self::Stopped => "was stopped",
            Self::Crashed => "crashed",
            Self::ServerLost => "went with its tmux server",
            Self::Reboot => "ended when the machine restarted",
            Self::Moved => "went on in another process",
            Self::Unknown => "ended",
        }
    }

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
    pub fn new(id: &str, client: &str) -> Self {
        Self { id: id.into(), client: client.into(), ..Self::default() }
    }

    pub fn folder() -> PathBuf {
        store::private("registry")
    }

    pub fn path(id: &str) -> PathBuf {
        Self::folder().join(format!("{id}.json"))
    }

    pub fn full_name(&self) -> String {
        full_name(&self.name, self.lead_name.as_deref())
    }

    /// The last run that got past its start-up, else the last of all. A resume that failed is no such run.
    pub fn last_real_run(&self) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.has_started).or(self.runs.last())
    }

    /// The run that has not been seen to end, if there is one.
    pub fn current_run(&self) -> Option<&Run> {
        self.runs.last().filter(|run| run.end.is_none())
    }
}
