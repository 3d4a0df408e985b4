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
}

impl store::Format for Heard {}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<Heard>("osc.json");
}

pub fn folder() -> PathBuf {
    store::private("osc")
}

pub fn latest(pane: &PaneRef) -> Option<Stamped> {
    let heard: Heard = store::read_slot(&folder().join(pane.key()))?;
    heard.latest.filter(|_| heard.tap.is_alive())
}
