//! Removes what is too old, unless the clock that says so has just jumped.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::queue::{self, Spool};
use super::stop::scrollback;
use super::{approvals, recovery, registry, worktrees};
use crate::observe::limit;
use crate::sys::clock;
use crate::sys::store::log::{self, log};
use crate::sys::store::{self, Durability};

/// A longer gap between two looks is a machine that was off, or a clock that is wrong. Nothing tells which.
const LONGEST_GAP: Duration = Duration::from_secs(3 * 24 * 3600);
/// The time that a person then has to see what is there, or to set the clock.
const PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct LastLook {
    at: Timestamp,
    /// When a gap was found, while nothing is removed because of it.
    paused_at: Option<Timestamp>,
}

impl store::Format for LastLook {}

fn look(last: Option<LastLook>, now: Timestamp) -> LastLook {
    let paused_at = last.and_then(|last| match last.paused_at {
        // The clock has been set back again.
        Some(paused_at) if now < paused_at => None,
        Some(paused_at) => (clock::between(paused_at, now) < PAUSE).then_some(paused_at),
        None => (clock::between(last.at, now) > LONGEST_GAP).then_some(now),
    });
    LastLook { at: now, paused_at }
}

/// `announced` is the last event that alerts no longer need.
pub fn run(announced: u64) -> Result<()> {
    let path = store::local("expiry.json");
    let (last, now) = (store::load_own::<LastLook>(&path), clock::now());
    let this = look(last, now);
    if let Some(last) = last.filter(|_| this.paused_at == Some(now)) {
        let gap = crate::sys::text::age(clock::between(last.at, now));
        log!(WARN, "expiry.paused", gap = gap, action = "nothing is removed for its age for a week");
    }
    // A full disk needs the room all the more.
    log::failure("state.failed", store::save_own(&path, &this, Durability::Rebuildable));
    if this.paused_at.is_some() {
        return Ok(());
    }
    scrollback::expire();
    queue::expire_receipts();
    worktrees::kept_files::expire();
    Spool::all().iter().for_each(|spool| spool.remove_unfinished());
    recovery::start::expire();
    approvals::request::expire();
    store::expire(&limit::lifted_folder(), PAUSE);
    registry::expire(announced)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_ahead_pauses_expiry_for_a_week_or_until_it_is_undone() {
        let paused = |days: &[i64]| {
            let times = days.iter().map(|day| Timestamp::from_second(day * 24 * 3600).unwrap());
            times.fold(None, |last, now| Some(look(last, now))).unwrap().paused_at.is_some()
        };
        assert!(!paused(&[10]) && !paused(&[10, 12]) && paused(&[10, 90]) && paused(&[10, 90, 96]));
        assert!(!paused(&[10, 90, 97]) && !paused(&[10, 90, 11]));
    }

    #[test]
    fn the_sample_opens_whole() {
        store::check_sample::<LastLook>("../3/expiry.json");
    }
}
