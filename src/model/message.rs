//! What can be seen of a message from outside the queue.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::AgentId;

/// The longest message, in bytes of text.
pub const LIMIT: usize = 256 << 10;

/// An undelivered message in JSON, on which scripts depend.
#[derive(Serialize, Deserialize)]
pub struct MessageEntry {
    pub id: String,
    pub to: String,
    /// The id of its receiver, while that is running.
    pub agent: Option<AgentId>,
    pub state: MessageState,
    pub queued_at: Timestamp,
    pub attempts: u32,
    pub waits_for: String,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    InFlight,
    Queued,
    Damaged,
    SetAside,
}

impl MessageState {
    pub fn name(self) -> &'static str {
        match self {
            Self::InFlight => "in flight",
            Self::Queued => "queued",
            Self::Damaged => "damaged",
            Self::SetAside => "set aside",
        }
    }
}

/// How a message left the queue.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageEnd {
    Confirmed,
    Withdrawn,
    Dropped,
    SetAside,
}

impl MessageEnd {
    pub fn name(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::Withdrawn => "withdrawn",
            Self::Dropped => "dropped",
            Self::SetAside => "set aside",
        }
    }
}
