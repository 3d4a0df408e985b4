//! What one source says that an agent is doing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::reason::{Dialog, Failure, Reason};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Working,
    Waiting(Reason<Dialog>),
    /// Waiting on a dialog that is shown in its lead's pane.
    WaitingOnLead,
    Background,
    /// Between turns, with no word on how the last one ended.
    Ready,
    Finished,
    Interrupted,
    Failed(Reason<Failure>),
}

impl Activity {
    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Waiting(_) | Self::WaitingOnLead)
    }

    pub fn is_in_turn(&self) -> bool {
        *self == Self::Working || self.is_waiting()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamped {
    pub activity: Activity,
    pub at: Timestamp,
}
