//! When each of our hooks last really fired. A running agent's record says; a dead one's is folded in here.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clients::Client;
use crate::observe::hook_record::{Fired, HookRecord};
use crate::sys::store;

#[derive(Default, Serialize, Deserialize)]
struct File {
    events: Fired,
}

impl store::Format for File {
    fn from_unversioned(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().map(|events| Self { events })
    }
}

fn path(client: &str) -> PathBuf {
    store::private(format!("fired/{client}.json"))
}

fn merge(mut into: Fired, more: &Fired) -> Fired {
    for (event, &at) in more {
        into.entry(event.clone()).and_modify(|known| *known = at.max(*known)).or_insert(at);
    }
    into
}

pub fn keep(client: &str, fired: &Fired) -> Result<()> {
    store::update_slot(&path(client), |old: Option<File>| File {
        events: merge(old.unwrap_or_default().events, fired),
    })
    .map(drop)
}

pub fn all(client: &dyn Client) -> Fired {
    let records = HookRecord::all().into_iter().filter(|record| record.client == client.name());
    records.fold(store::read_slot::<File>(&path(client.name())).unwrap_or_default().events, |all, record| {
        merge(all, &record.fired)
    })
}
