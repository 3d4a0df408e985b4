//! When each of our hooks last really fired. A running agent's record says; a dead one's is folded in here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;

use super::hook_record::HookRecord;
use crate::clients::Client;
use crate::sys::store;

/// By the client's own name for the event.
pub type Fired = BTreeMap<String, Timestamp>;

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
    store::update_slot(&path(client), |old| merge(old.unwrap_or_default(), fired)).map(drop)
}

pub fn all(client: &dyn Client) -> Fired {
    let records = HookRecord::all().into_iter().filter(|record| record.client == client.name());
    records.fold(store::read_slot(&path(client.name())).unwrap_or_default(), |all, record| {
        merge(all, &record.fired)
    })
}
