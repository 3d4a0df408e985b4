//! When each of our hooks last really fired. A running agent's record says; a dead one's is folded in here.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clients::Client;
use crate::observe::hook_record::{Fired, HOOK_RECORDS};
use crate::sys::store::{Format, Place, Writing};

#[derive(Default, Serialize, Deserialize)]
pub struct OfEnded {
    events: Fired,
}

pub const FIRED: Format<OfEnded, str> =
    Format::json("fired", Place::Shared("fired/*.json"), Writing::InPlace)
        .version(1, |_, events| *events = serde_json::json!({"events": events.take()}));

fn merge(mut into: Fired, more: &Fired) -> Fired {
    for (event, &at) in more {
        into.entry(event.clone()).and_modify(|known| *known = at.max(*known)).or_insert(at);
    }
    into
}

pub fn keep(client: &str, fired: &Fired) -> Result<()> {
    FIRED.at(client).edit(|file| file.events = merge(std::mem::take(&mut file.events), fired))
}

pub fn all(client: &dyn Client) -> Fired {
    let records = HOOK_RECORDS.all().into_iter().filter(|record| record.client == client.name());
    records.fold(FIRED.at(client.name()).load().unwrap_or_default().events, |all, record| {
        merge(all, &record.fired)
    })
}
