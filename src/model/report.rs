//! The answers to questions, other than `status`. An `Entry` is a form in JSON, on which scripts depend.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::state::State;
use super::status::AgentEntry;
use crate::sys::paths;
use crate::sys::store::log;
use crate::sys::tmux::PaneId;

/// A path as text. Only the host that it is on knows its short form.
#[derive(Serialize, Deserialize)]
pub struct PathText {
    pub full: String,
    /// With `~` for the home folder, and safe to print.
    pub short: String,
}

impl PathText {
    pub fn of(path: &Path) -> Self {
        Self { full: path.to_string_lossy().into_owned(), short: paths::shown(path) }
    }
}

/// An agent that is only mentioned.
#[derive(Clone, Serialize, Deserialize)]
pub struct AgentSummary {
    pub id: AgentId,
    pub name: String,
    pub label: String,
    pub state: State,
}

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    pub agent: AgentEntry,
    pub label: String,
    pub why: String,
    pub sources: Vec<SourceReport>,
    /// By which ways it is reached, and why.
    pub reach: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SourceReport {
    pub source: String,
    /// What it says, or else why it says nothing.
    pub says: Result<String, String>,
    /// `None` if it was read just now, or says nothing.
    pub at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub struct SearchResults {
    pub selector: String,
    /// How many there were before the limit.
    pub count: usize,
    pub hits: Vec<Hit>,
    /// The servers that could not be searched.
    pub unreachable: Vec<String>,
}

impl SearchResults {
    /// What `find --json` prints.
    pub fn entry(&self) -> impl Serialize {
        serde_json::json!({
            "selector": self.selector,
            "found_count": self.count,
            "returned_count": self.hits.len(),
            "truncated": self.count > self.hits.len(),
            "results": self.hits.iter().map(|hit| &hit.entry).collect::<Vec<_>>(),
        })
    }
}

/// An agent, a pane, or an agent in its pane.
#[derive(Serialize, Deserialize)]
pub struct Hit {
    pub entry: HitEntry,
    pub pane_label: Option<String>,
    pub full_name: Option<String>,
    pub short_cwd: String,
}

#[derive(Serialize, Deserialize)]
pub struct HitEntry {
    pub pane: Option<PaneId>,
    pub socket: Option<String>,
    pub place: Option<String>,
    pub width: Option<u16>,
    pub height: Option<u16>,
    pub title: Option<String>,
    pub cwd: String,
    pub id: Option<AgentId>,
    pub name: Option<String>,
    pub team: Option<String>,
    pub client: Option<String>,
    pub state: Option<State>,
    /// `None` on this machine.
    pub host: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ScreenEntry {
    pub id: AgentId,
    /// `None` on another host.
    pub pane: Option<PaneId>,
    pub state: State,
    pub truncated: bool,
    pub screen: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// With its colours.
    pub screen: String,
    /// Its column and row, unless it is hidden.
    pub cursor: Option<(usize, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct SecretaryReport {
    /// The secretary and its label, if it is running.
    pub running: Option<(AgentEntry, String)>,
    /// The label of the agent that was named, running or not.
    pub named: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct LogLine {
    pub text: String,
    /// `None` if the line is not one of ours.
    pub entry: Option<log::LogEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct LaunchForm {
    /// Those that are installed.
    pub clients: Vec<String>,
    pub folder: PathText,
}
