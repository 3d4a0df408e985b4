//! The id that an agent gets when it is first seen, and keeps through every run.

use crate::sys::key::key;
use crate::sys::process::ProcessId;
use crate::sys::tmux::PaneRef;

key! {
    /// Its name, queue, marks and history hang on this. Proof for a key or a signal hangs on its current run.
    AgentId
}

/// The fewest characters of an id that are a target.
const SHORTEST_PREFIX: usize = 6;

impl AgentId {
    /// An id is derived and not drawn, so that two looks which are not recorded, as in dry runs, agree on it.
    pub fn first_for_process(process: &ProcessId) -> Self {
        Self::new(process.key().as_str())
    }

    /// For a teammate, whose pane is known before its process.
    pub fn first_for_pane(pane: &PaneRef) -> Self {
        Self::new(pane.key().as_str())
    }

    /// `None` unless a word from outside is plain enough to name a file.
    pub fn parse(word: &str) -> Option<Self> {
        let is_plain =
            (1..=32).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_plain.then(|| Self::new(word))
    }

    /// True if `word` is this id, or enough of its beginning.
    pub fn begins_with(&self, word: &str) -> bool {
        word.len() >= SHORTEST_PREFIX && self.0.starts_with(word)
    }
}
