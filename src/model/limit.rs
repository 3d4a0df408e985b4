//! A usage limit that has stopped an agent's turn.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::sys::clock;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// When the turn failed.
    pub hit_at: Timestamp,
    pub resets_at: Timestamp,
    /// A person has ended the agent since, so it is not to go on by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_called_off: bool,
    /// A person has asked that its messages be tried all the same, as after a change of account.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_lifted: bool,
}

impl Limit {
    pub const fn new(hit_at: Timestamp, resets_at: Timestamp) -> Self {
        Self { hit_at, resets_at, is_called_off: false, is_lifted: false }
    }

    pub fn holds_messages(self, now: Timestamp) -> bool {
        self.holds(now) && !self.is_lifted
    }

    /// When a new turn is worth trying. A limit that is hit after its own reset shows that the clocks differ.
    pub fn ends_at(self) -> Timestamp {
        let (from, seconds) =
            if self.resets_at > self.hit_at { (self.resets_at, 2) } else { (self.hit_at, 20) };
        from.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(from)
    }

    pub fn holds(self, now: Timestamp) -> bool {
        now < self.ends_at()
    }

    /// Whether it is the limit that resets at `other`. A time that was read from words is a minute out at most.
    pub fn resets_with(self, other: Timestamp) -> bool {
        self.resets_at.duration_since(other).abs().as_secs() <= 90
    }

    pub fn describe(self, now: Timestamp) -> String {
        let verb = if now >= self.resets_at { "was reset" } else { "resets" };
        format!("limit {verb} at {}", clock::local(self.resets_at))
    }
}
