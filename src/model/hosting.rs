//! A conversation that runs under its client's daemon.

use serde::{Deserialize, Serialize};

use crate::sys::process::ProcessId;

/// How an agent under a daemon is tied to it, and to a pane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hosting {
    /// The daemon's name for the conversation.
    pub job: String,
    /// The session that it was before it moved.
    pub moved_from: Option<String>,
    /// The process that handed it over, if that one stayed to show it.
    pub origin: Option<ProcessId>,
    /// The process in its pane.
    pub viewer: Option<ProcessId>,
    /// That process shows this conversation now, and not the list of them.
    pub is_shown: bool,
}

impl Hosting {
    /// The processes that only show it, or did.
    pub fn viewers(&self) -> impl Iterator<Item = &ProcessId> {
        self.origin.iter().chain(&self.viewer)
    }
}
