//! Another machine whose agents are shown here.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::state::State;

/// Its form in JSON, on which scripts depend.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostEntry {
    pub name: String,
    pub reachable: bool,
    /// When it last answered, if it does not now.
    pub last_seen: Option<Timestamp>,
    pub problem: Option<Problem>,
    /// The same in words.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    Unreachable,
    LoginRefused,
    NotInstalled,
    WrongVersion,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub problem: Problem,
    /// It follows the host's name: "does not answer".
    pub reason: String,
}

impl Trouble {
    pub fn new(problem: Problem, reason: impl Into<String>) -> Self {
        Self { problem, reason: reason.into() }
    }

    pub fn silent() -> Self {
        Self::new(Problem::Unreachable, "does not answer")
    }
}

/// An alert as a host keeps it, for the machines that watch it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    /// It tells this alert from every other.
    pub key: String,
    pub at: Timestamp,
    /// `None` for a notice.
    pub state: Option<State>,
    pub id: AgentId,
    pub name: String,
    pub team: String,
    pub reason: String,
    pub title: String,
    pub audience: Audience,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concern: Option<super::health::ConcernKind>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    #[default]
    All,
    /// A notice that is pushed too.
    AllAndPhone,
    /// The user's command gets every change, and so needs no summary of several.
    People,
    Command,
}
