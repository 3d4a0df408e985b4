//! What the registry holds of one agent. An agent is a conversation, so its record outlives each of its processes.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::environment::Environment;
use super::id::AgentId;
use super::profile::{LastMode, Profile};
use crate::sys::process::ProcessId;
use crate::sys::store::{self, DAY, Format, Writing};
use crate::sys::tmux::{Pane, PaneRef};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub id: AgentId,
    #[serde(flatten)]
    pub profile: Profile,
    pub launch: LaunchRecord,
    /// Oldest first. Only the last can be going on.
    pub runs: Vec<Run>,
    /// The teammates that it had when it ended, until it has been told what became of them.
    #[serde(default)]
    pub teammates: Vec<AgentId>,
    /// The end that has left it lost, until it is back.
    #[serde(default)]
    pub lost: Option<End>,
}

/// How long ended agents and their events are kept.
pub const ENDED_KEPT_FOR: Duration = DAY.saturating_mul(30);

pub const RECORDS: Format<AgentRecord, AgentId> =
    Format::json("agent-record", store::Place::Shared("registry/*.json"), Writing::Synced);

/// How an agent was started. It has no `Debug`, because a command line may hold keys.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchRecord {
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
    /// Those of them that its tmux server had too. Its teammates get theirs from there, and not from it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub server_variables: Vec<String>,
    /// What it ran under, if that may have been a sandbox.
    pub wrapper: Option<String>,
    /// Its pane has a shell for people, and so outlives it.
    pub under_shell: bool,
    /// It was started to answer one prompt and leave.
    pub is_headless: bool,
    /// `None` in format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invocation: Option<Invocation>,
}

/// What was run to start an agent, but for its client's own flags.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    /// `None` if it could not be told.
    pub program: Option<PathBuf>,
    /// The words between the program and the client's flags: an interpreter's script, or a wrapper's own flags.
    pub words: Vec<String>,
    /// `None` if it could not be read.
    pub environment: Option<Environment>,
    /// Set if the program is the wrapper that the client ran under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrapping: Option<Wrapping>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Wrapping {
    /// The wrapper's own folder, which need not be the agent's.
    pub folder: PathBuf,
    /// If it is a script, that file and a digest of it. An agent may be able to edit it.
    pub script: Option<(PathBuf, String)>,
    /// It sets where the client's requests go, which the stored environment therefore does not show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chooses_provider: bool,
}

/// Where a pane is, by the names that a person knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowPlace {
    pub session: String,
    pub window: String,
    pub index: u32,
    /// `@4`, which holds for as long as the server runs.
    pub window_id: String,
    /// tmux keeps the window's name in step with what runs in it.
    #[serde(default)]
    pub is_renamed_automatically: bool,
    /// Its number in the window. Format 2 does not have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pane_index: Option<u32>,
}

impl WindowPlace {
    pub fn of(pane: &Pane) -> Self {
        Self {
            session: pane.sessions.first().cloned().unwrap_or_default(),
            window: pane.window.clone(),
            index: pane.window_index,
            window_id: pane.window_id.clone(),
            is_renamed_automatically: pane.is_renamed_automatically,
            pane_index: pane.place.rsplit_once('.').and_then(|(_, index)| index.parse().ok()),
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
    pub place: Option<WindowPlace>,
    /// It got past its start-up, so its end is the end of an agent at work.
    #[serde(default)]
    pub has_started: bool,
    /// Its last turn was not finished.
    #[serde(default)]
    pub was_interrupted: bool,
    /// Whether a change of its permission mode would have been seen up to its end. Format 2 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was_mode_watched: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Quit,
    /// Its pane was closed.
    Closed,
    /// We stopped it.
    Stopped,
    /// We ended it to free its memory.
    Asleep,
    Crashed,
    ServerLost,
    Reboot,
    /// The conversation went on in another process.
    Moved,
    Unknown,
}

impl End {
    /// Whether an agent that has ended like this is meant to come back.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Asleep | Self::Crashed | Self::ServerLost | Self::Reboot)
    }

    /// As it follows the name of an agent that is lost.
    pub fn describe_loss(self) -> &'static str {
        if self == Self::Asleep { "has lost the pane that it slept in" } else { self.describe() }
    }

    /// As it follows an agent's name.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Quit => "quit",
            Self::Closed => "ended when its pane was closed",
            Self::Stopped => "was stopped",
            Self::Asleep => "fell asleep",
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
            Self::Asleep => "asleep",
            Self::Crashed => "crashed",
            Self::ServerLost => "server_lost",
            Self::Reboot => "reboot",
            Self::Moved => "moved",
            Self::Unknown => "unknown",
        }
    }
}

impl AgentRecord {
    pub fn full_name(&self) -> String {
        self.profile.full_name()
    }

    /// The last run that got past its start-up, else the last of all. A resume that failed is no such run.
    pub fn last_real_run(&self) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.has_started).or(self.runs.last())
    }

    pub fn last_mode(&self) -> LastMode<'_> {
        let mode = self.profile.last_mode();
        match self.last_real_run().and_then(|run| run.was_mode_watched) {
            Some(was_watched) => LastMode { was_watched, ..mode },
            // Format 2 did not tell a report from words on the screen.
            None => LastMode { reported: None, shown: mode.latest(), was_watched: true },
        }
    }

    /// The run that has not been seen to end, if there is one.
    pub fn current_run(&self) -> Option<&Run> {
        self.runs.last().filter(|run| run.end.is_none())
    }
}
