//! How putting agents to sleep came out. An `Entry` is a form in JSON, on which scripts depend.

use serde::{Deserialize, Serialize};

use super::id::AgentId;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SleepOutcome {
    /// Its client and all that served it were seen to be gone.
    Asleep,
    AlreadyAsleep,
    WouldSleep,
    /// It would have lost something, and nothing was done.
    LeftAwake,
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SleepEntry {
    pub id: AgentId,
    pub name: String,
    pub outcome: SleepOutcome,
    pub message: String,
    /// The memory that was its own.
    pub freed_bytes: u64,
}
