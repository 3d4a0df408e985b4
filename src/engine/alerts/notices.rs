//! What the watcher did or found lately. `status` shows it, for a user who was away when it was announced.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::status::Notice;
use crate::sys::clock;
use crate::sys::store::{self, log};

const SHOWN_FOR: Duration = Duration::from_secs(8 * 3600);
const MOST: usize = 10;

#[derive(Default, Serialize, Deserialize)]
struct Recent {
    notices: Vec<Notice>,
}

impl store::Format for Recent {
    fn from_unversioned(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().map(|notices| Self { notices })
    }
}

fn path() -> PathBuf {
    store::private("notices.json")
}

pub fn add(text: &str) {
    let add = |old: Option<Recent>| {
        let mut notices = old.unwrap_or_default().notices;
        notices.push(Notice { at: clock::now(), text: crate::sys::text::line(text, 1000) });
        Recent { notices: notices.split_off(notices.len().saturating_sub(MOST)) }
    };
    log::failure("state.failed", store::update_slot(&path(), add));
}

pub fn recent() -> Vec<Notice> {
    let notices = store::read_slot::<Recent>(&path()).unwrap_or_default().notices;
    notices.into_iter().filter(|notice| clock::since(notice.at) < SHOWN_FOR).collect()
}
