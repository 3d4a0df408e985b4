//! A client whose hook can speak to the person and to the model when a session starts.

use std::path::PathBuf;

use serde_json::Value;

use crate::sys::process::Info;

pub trait Greeting: Sync {
    /// `None` unless this event starts a session, and a person would see the greeting.
    fn session_start(&self, payload: &Value, agent: Option<&Info>) -> Option<SessionStart>;

    /// What the hook prints. `for_model` may be empty.
    fn response(&self, for_person: &str, for_model: &str) -> String;
}

pub struct SessionStart {
    pub project: PathBuf,
    /// The session is new, and not resumed.
    pub is_new: bool,
    pub is_teammate: bool,
    /// Our hook is registered twice, and the other call reports the audit.
    pub is_duplicate: bool,
}
