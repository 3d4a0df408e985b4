//! Reads the files in which format 1 kept for all hosts together what is now kept for each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;

use super::tracked::{self, Tracked};
use crate::model::id::AgentId;
use crate::sys::store;

/// The states, what was announced of them, and the dialogs that the secretary was told of.
pub fn paths() -> [PathBuf; 3] {
    ["states.json", "announced.json", "queue/requests"].map(store::private)
}

/// This host's agents, under the ids that they had.
pub fn agents() -> BTreeMap<AgentId, Tracked> {
    let announced: BTreeMap<AgentId, Timestamp> = store::load(&paths()[1]).unwrap_or_default();
    let Some(mut states) = store::load::<serde_json::Value>(&paths()[0]) else { return BTreeMap::new() };
    tracked::upgrade_all(0, &mut states);
    let mut agents: BTreeMap<AgentId, Tracked> =
        serde_json::from_str(&states["agents"].to_string()).unwrap_or_default();
    agents.retain(|_, tracked| tracked.is_of_this_namespace());
    // What was announced gets no event, and so no second alert.
    agents.iter_mut().for_each(|(id, tracked)| tracked.journaled = announced.get(id).copied());
    agents
}

/// The ids of the messages about dialogs, if this host is the one that had the agents.
pub fn relayed() -> Option<BTreeSet<String>> {
    store::load(&paths()[2]).filter(|_| !agents().is_empty())
}
