//! The messages that told the secretary of this host's dialogs, and may have to be withdrawn.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::sys::store;

#[derive(Default, Serialize, Deserialize)]
struct Relayed {
    messages: BTreeSet<String>,
}

impl store::Format for Relayed {}

fn path() -> PathBuf {
    store::local("relayed.json")
}

pub fn load() -> BTreeSet<String> {
    store::read_slot::<Relayed>(&path()).unwrap_or_default().messages
}

pub fn save(messages: &BTreeSet<String>) -> Result<()> {
    store::update_slot(&path(), |_| Relayed { messages: messages.clone() }).map(drop)
}

/// Takes over the list that the first release kept.
pub fn adopt(messages: BTreeSet<String>) -> Result<()> {
    store::update_slot(&path(), |old| old.unwrap_or(Relayed { messages: messages.clone() })).map(drop)
}
