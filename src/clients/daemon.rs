//! A client whose daemon can take a conversation over from the process in the pane.

use std::path::Path;
use std::process::Command;

use crate::sys::process::ProcessId;

pub trait Daemon: Sync {
    /// The conversations that it is running. The pids that `is_skipped` picks are not looked at.
    fn conversations(&self, home: &Path, is_skipped: &dyn Fn(u32) -> bool) -> Vec<Conversation>;

    /// What this process shows, if it only shows the daemon's conversations and has none of its own.
    fn viewer(&self, process: &ProcessId, home: &Path) -> Option<DaemonViewer>;

    fn read_title<'a>(&self, pane_title: &'a str) -> Title<'a>;

    /// Whether it has just been handed this session, and may not have started its process yet.
    fn is_taking_over(&self, home: &Path, session: &str) -> bool;

    /// Ends one conversation for good. A signal would not, since the daemon starts its process again.
    fn stop_command(&self, job: &str, process: &ProcessId) -> Command;
}

pub struct Conversation {
    pub process: ProcessId,
    /// The daemon's name for it.
    pub job: String,
    /// The session that it was before it moved.
    pub moved_from: Option<String>,
    /// How the title of a pane that shows it ends; `None` while no terminal does.
    pub title: Option<String>,
}

pub enum DaemonViewer {
    /// It handed this job to the daemon.
    Origin(String),
    /// It was started to show this job.
    Attached(String),
    List,
}

/// What the title of a viewer's pane says of the conversation that it shows.
#[derive(PartialEq)]
pub enum Title<'a> {
    Named(&'a str),
    /// It shows one that has yet to be given a title.
    Unnamed,
    Other,
}
