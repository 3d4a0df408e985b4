//! Why an agent waits, or why its turn failed: a kind for rules to go by, and words for people.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialog {
    Permission,
    /// `options` is empty where the source does not give them.
    Question {
        options: Vec<String>,
    },
    Plan,
    /// One of the client's own menus, which no tool has asked for.
    Menu {
        options: Vec<String>,
    },
    /// The source does not say.
    #[default]
    Other,
}

impl Dialog {
    /// For a source that does not give the options.
    pub const QUESTION: Self = Self::Question { options: Vec::new() };

    pub fn is_menu(&self) -> bool {
        matches!(self, Self::Menu { .. })
    }

    pub fn saying(self, words: &str) -> Reason<Self> {
        Reason::new(self, words)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// `resets_at` is known for a usage limit, and not for a plain refusal of too many requests.
    RateLimit {
        resets_at: Option<Timestamp>,
    },
    Login,
    Server,
    #[default]
    Other,
}

impl Failure {
    pub fn of_status(http_status: Option<u64>) -> Self {
        match http_status {
            Some(429) => Self::RateLimit { resets_at: None },
            Some(401) => Self::Login,
            Some(500..600) => Self::Server,
            _ => Self::Other,
        }
    }

    pub fn saying(self, words: &str) -> Reason<Self> {
        Reason::new(self, words)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredReason<K>", into = "StoredReason<K>")]
pub struct Reason<K: Clone + Default + PartialEq> {
    pub kind: K,
    /// One printable line.
    pub text: String,
}

impl<K: Clone + Default + PartialEq> Reason<K> {
    fn new(kind: K, words: &str) -> Self {
        Self { kind, text: text::line(words, 600) }
    }
}

/// A reason of no known kind is stored as its words alone, as every reason is in format 1.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredReason<K> {
    Words(String),
    Typed { kind: K, text: String },
}

impl<K: Clone + Default + PartialEq> From<StoredReason<K>> for Reason<K> {
    fn from(stored: StoredReason<K>) -> Self {
        match stored {
            StoredReason::Words(text) => Self { kind: K::default(), text },
            StoredReason::Typed { kind, text } => Self { kind, text },
        }
    }
}

impl<K: Clone + Default + PartialEq> From<Reason<K>> for StoredReason<K> {
    fn from(Reason { kind, text }: Reason<K>) -> Self {
        if kind == K::default() { Self::Words(text) } else { Self::Typed { kind, text } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_read_back_with_its_kind_or_from_its_words_alone() {
        let typed = Dialog::Question { options: vec!["Red".into()] }.saying("Which?");
        assert_eq!(serde_json::from_value::<Reason<Dialog>>(serde_json::json!(typed)).unwrap(), typed);
        assert_eq!(serde_json::from_str::<Reason<Failure>>("\"no\"").unwrap(), Failure::Other.saying("no"));
    }
}
