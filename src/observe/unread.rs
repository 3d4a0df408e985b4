//! The marks that keep an agent `done` until a person has looked at it, whatever its client says.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::model::id::AgentId;
use crate::sys::store::{Format, Lifetime, Place, Plain, Writing};

pub const UNREAD: Format<Plain, AgentId> =
    Format::plain("unread", Place::Shared("unread/*"), Writing::Replaced).kept(Lifetime::WithAgent);

/// When each was made.
pub fn marks() -> HashMap<AgentId, Timestamp> {
    let made = |(id, path): (String, std::path::PathBuf)| {
        Some((AgentId::new(id), path.metadata().ok()?.modified().ok()?.try_into().ok()?))
    };
    UNREAD.layout.files().into_iter().filter_map(made).collect()
}
