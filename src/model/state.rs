//! The one state that an agent is in.

use serde::{Deserialize, Serialize};

/// In the order that `status` shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Waiting,
    Error,
    Done,
    Working,
    Background,
    Idle,
    Asleep,
    Exited,
    Unknown,
}

impl State {
    /// What stands for it where there is no room for a word.
    pub fn sign(self) -> &'static str {
        match self {
            Self::Waiting => "?",
            Self::Error => "✗",
            Self::Done => "✓",
            Self::Working => "…",
            _ => "",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Error => "error",
            Self::Done => "done",
            Self::Working => "working",
            Self::Background => "background",
            Self::Idle => "idle",
            Self::Asleep => "asleep",
            Self::Exited => "exited",
            Self::Unknown => "unknown",
        }
    }

    /// What follows "is" in a sentence about an agent.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Error => "stopped by an error",
            Self::Background => "waiting for background work",
            Self::Unknown => "in an unknown state",
            _ => self.name(),
        }
    }

    /// A sleeper whose last reply is unread counts as done.
    pub fn counted(self, is_unread: bool) -> Self {
        if self == Self::Asleep && is_unread { Self::Done } else { self }
    }

    /// It has work under way, and waits for no person.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Working | Self::Background)
    }

    /// Between turns, with nothing running.
    pub fn is_at_rest(self) -> bool {
        matches!(self, Self::Done | Self::Idle | Self::Error)
    }
}
