//! Something that has happened to an agent. Alerts and the log's lines about agents are made from these.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::End;
use super::state::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    /// The agent's id.
    pub agent: String,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum EventKind {
    /// A run was first seen.
    Began {
        pid: Option<u32>,
    },
    Changed {
        state: State,
        reason: String,
    },
    Ended {
        end: End,
    },
}
