//! One running agent, and what its client has written down about it.

use std::path::Path;

use crate::model::activity::Stamped;
use crate::model::event::Excerpt;
use crate::model::request::NamedRequest;
use crate::sys::process::ProcessId;

/// One running agent, as far as its client needs to know.
pub struct Instance<'a> {
    pub process: &'a ProcessId,
    pub home: &'a Path,
    pub cwd: &'a Path,
    pub title: &'a str,
    /// The session that it was last known to be in.
    pub session: Option<&'a str>,
    /// Its last OSC 7501 report.
    pub osc: Option<&'a Stamped>,
}

impl Instance<'_> {
    /// Whether `file` has been written since this agent started.
    pub(super) fn may_have_written(&self, file: &Path) -> bool {
        crate::sys::store::age(file).is_some_and(|age| age <= self.process.start.elapsed())
    }
}

#[derive(Default)]
pub struct ClientReport {
    /// From a file that the client keeps current.
    pub status: Option<Stamped>,
    /// From its history on disk, which may not show dialogs.
    pub record: Option<Stamped>,
    /// The name that the user gave the session.
    pub name: Option<String>,
    pub session: Option<String>,
    /// It has begun a new conversation, which has had no prompt, and so may have no id yet.
    pub has_left_session: bool,
    /// Its last prompts and replies, oldest first, for a client whose hooks may not give them.
    pub excerpts: Vec<Excerpt>,
    /// The calls that a dialog may be about, for a client that names none as the one on top.
    pub unanswered: Vec<NamedRequest>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterLimit {
    /// It stays where it stopped.
    Stays,
    Continues,
    /// The user has told it not to continue.
    MustStay,
}
