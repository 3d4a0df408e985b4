//! Something that has happened to an agent. History, alerts and the log's lines about agents are made from these.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::record::End;
use super::state::State;
use crate::sys::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    /// The agent's id.
    pub agent: AgentId,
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
    /// What a dialog asks for, where its hook was read only after the change. It has that change's time.
    Requested {
        text: String,
    },
    Ended {
        end: End,
    },
    /// With the beginning of the prompt.
    Prompted {
        text: String,
    },
    /// With the beginning of the reply that ended a turn.
    Replied {
        text: String,
        /// Its end, where `text` does not reach that far.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ending: Option<String>,
    },
}

/// The beginning of a prompt or a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub at: Timestamp,
    pub is_reply: bool,
    pub text: String,
    /// The end of a reply, where `text` does not reach that far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<String>,
}

impl Excerpt {
    const LENGTH: usize = 240;

    /// `None` if there are no words.
    pub fn new(at: Timestamp, is_reply: bool, words: &str) -> Option<Self> {
        let text = text::line(words, Self::LENGTH);
        let ending = (is_reply && text.ends_with('…')).then(|| text::ending(words, Self::LENGTH));
        (!text.is_empty()).then_some(Self { at, is_reply, text, ending })
    }

    /// Where a reply has its verdict, or its question.
    pub fn end(&self) -> &str {
        self.ending.as_ref().unwrap_or(&self.text)
    }

    pub fn kind(&self) -> EventKind {
        let text = self.text.clone();
        if self.is_reply {
            EventKind::Replied { text, ending: self.ending.clone() }
        } else {
            EventKind::Prompted { text }
        }
    }
}

/// What an agent's transcript said when a turn had ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastTurn {
    /// The beginning of the state for which it was read. `None` if the client may have had more to write.
    pub read_for: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<u64>,
    /// Its last prompt and reply, if no other source tells of them, as after a resume.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<Excerpt>,
}
