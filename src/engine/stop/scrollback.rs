//! What a pane showed, kept for a week after its agent was stopped or crashed.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::model::id::AgentId;
use crate::sys::clock;
use crate::sys::store::{self, DAY, Format, Place, Plain, Writing};
use crate::sys::tmux::{Capture, Pane};

pub const SCROLLBACK: Format<Plain, str> =
    Format::plain("scrollback", Place::Shared("scrollback/*.txt"), Writing::Replaced)
        .kept_for(DAY.saturating_mul(7));

/// `text` is what tmux gave for the pane of the agent with this name and id.
pub(super) fn save(text: Option<String>, name: &str, id: &AgentId) -> Result<PathBuf> {
    let text = text.with_context(|| format!("tmux gave no scrollback for {name}"))?;
    let name: String = name.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).take(40).collect();
    let file = SCROLLBACK.at(&format!("{}-{name}-{id}", clock::now().strftime("%Y%m%dT%H%M%SZ")));
    file.write(format!("{}\n", text.trim_end())).map(|()| file.path)
}

pub fn save_pane(pane: &Pane, name: &str, id: &AgentId) -> Result<PathBuf> {
    save(pane.capture(Capture::Scrollback), name, id)
}

/// The last file that was saved for this agent.
pub fn latest(id: &AgentId) -> Option<PathBuf> {
    let is_its = |path: &PathBuf| path.to_string_lossy().ends_with(&format!("-{id}.txt"));
    store::list(&SCROLLBACK.folder()).filter(is_its).max()
}

/// That file, if it is from the last minute.
pub fn just_saved(id: &AgentId) -> Option<PathBuf> {
    latest(id).filter(|path| store::age(path) < Some(Duration::from_secs(60)))
}
