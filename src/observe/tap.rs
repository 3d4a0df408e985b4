//! The last OSC 7501 report that a pane's listener has stored.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::activity::Stamped;
use crate::sys::process::ProcessId;
use crate::sys::store;
use crate::sys::tmux::PaneRef;

#[derive(Serialize, Deserialize)]
pub struct Heard {
    /// A report is sent once, so it holds only while its listener has missed nothing.
    pub tap: ProcessId,
    pub latest: Option<Stamped>,
    /// No report has come yet. Otherwise, there is no `latest` only if the agent has cleared it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_silent: bool,
    /// The agent that it listened to until that had ended, after which no report can come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outlived: Option<ProcessId>,
}

impl store::Format for Heard {}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<Heard>("osc.json");
}

pub fn folder() -> PathBuf {
    store::private("osc")
}

pub fn path(pane: &PaneRef) -> PathBuf {
    folder().join(pane.key())
}

pub fn load(pane: &PaneRef) -> Option<Heard> {
    store::read_slot(&path(pane))
}

pub fn latest(pane: &PaneRef) -> Option<Stamped> {
    let heard = load(pane)?;
    heard.latest.filter(|_| heard.tap.is_alive())
}
