//! What it takes a watcher to find out about agents: whether they are stuck, what they hold, and what they cost.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Excerpt;
use super::id::AgentId;
use super::state::State;
use super::usage::{Quota, Used};
use crate::sys::store::{Format, Place, Writing};

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConcernKind {
    Stalled,
    Looping,
    Memory,
    Collision,
}

impl ConcernKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stalled => "stalled",
            Self::Looping => "looping",
            Self::Memory => "memory",
            Self::Collision => "collision",
        }
    }

    /// Whether it says that the agent's work goes nowhere, and so ends with that work.
    pub fn is_stuck(self) -> bool {
        matches!(self, Self::Stalled | Self::Looping)
    }
}

/// A reason for a person to look at an agent, whatever its state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concern {
    pub kind: ConcernKind,
    pub text: String,
    pub since: Timestamp,
}

/// Orders agents by their need of a person. A concern comes after a dialog and an error.
pub fn need(state: State, concerns: &[Concern]) -> (State, bool) {
    if concerns.is_empty() || state <= State::Error { (state, false) } else { (State::Error, true) }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// All but `usage` is about this process.
    pub pid: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<Concern>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ports: BTreeSet<u16>,
    /// Those of its background tasks that only wait for connections.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub servers: BTreeSet<String>,
    /// The bytes that are its own, if they are many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Used>,
    /// What its lead last asked of it. No hook tells of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Excerpt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<TaskFacts>,
    /// As its last turn left them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<super::worktree::Changes>,
}

/// What its team's task list says.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskFacts {
    /// `2 of 5 tasks done`.
    pub count: String,
    pub own: Option<String>,
    /// The tasks that its own waits for.
    pub waits_for: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkup {
    pub agents: BTreeMap<AgentId, Health>,
    pub quotas: Vec<AccountQuota>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AccountQuota {
    /// The client's folder, which stands for an account.
    pub home: String,
    pub quota: Quota,
    /// The user has been told that it is nearly used up.
    pub is_told: bool,
}

/// Only the watcher writes it.
pub const CHECKUP: Format<Checkup> = Format::json("health", Place::Local("health.json"), Writing::InPlace);

impl Checkup {
    pub fn load() -> Self {
        CHECKUP.file().load().unwrap_or_default()
    }

    /// Those that have not been reset since.
    pub fn current_quotas(&self, now: Timestamp) -> Vec<Quota> {
        self.quotas.iter().map(|known| known.quota.clone()).filter(|quota| quota.holds_at(now)).collect()
    }
}
