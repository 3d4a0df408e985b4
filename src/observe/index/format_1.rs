//! Reads the files in which the first release kept for all hosts together what is now kept for each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use super::Tracked;
use crate::sys::store;

#[derive(Deserialize)]
struct States {
    agents: BTreeMap<String, Tracked>,
}

/// The states, what was announced of them, and the dialogs that the secretary was told of.
pub fn paths() -> [PathBuf; 3] {
    ["states.json", "announced.json", "queue/requests"].map(store::private)
}

fn all_agents() -> BTreeMap<String, Tracked> {
    store::load::<States>(&paths()[0]).map(|states| states.agents).unwrap_or_default()
}

/// This host's agents, under the ids that they had.
pub fn agents() -> BTreeMap<String, Tracked> {
    let announced: BTreeMap<String, Timestamp> = store::load(&paths()[1]).unwrap_or_default();
    let mut agents = all_agents();
    agents.retain(|_, tracked| tracked.is_of_this_host());
    // What was announced gets no event, and so no second alert.
    agents.iter_mut().for_each(|(id, tracked)| tracked.journaled = announced.get(id).copied());
    agents
}

/// The ids of the messages about dialogs, if this host is the one that had the agents.
pub fn relayed() -> Option<BTreeSet<String>> {
    store::load(&paths()[2]).filter(|_| !agents().is_empty())
}
