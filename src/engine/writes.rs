//! The files that each agent has written: a line for each call, which its hook or the watcher adds.

use anyhow::Result;
use jiff::Timestamp;

use crate::model::deed::{Deed, FileWrites};
use crate::sys::process::{ProcessId, ProcessKey};
use crate::sys::store::{self, DAY, Format, Place, Plain, Writing};

pub const WRITES: Format<Plain, ProcessKey> =
    Format::plain("writes", Place::Shared("writes/*"), Writing::InPlace).kept_for(DAY.saturating_mul(7));

pub fn note(agent: &ProcessId, deed: &Deed, at: Timestamp) -> Result<()> {
    if deed.files.is_empty() {
        return Ok(());
    }
    let from = at.checked_sub(deed.watched_for.unwrap_or_default()).unwrap_or(at);
    let line = serde_json::to_string(&FileWrites { files: deed.files.clone(), from, until: at })?;
    store::append_lines(&WRITES.at(&agent.key()).path, &(line + "\n"))
}
