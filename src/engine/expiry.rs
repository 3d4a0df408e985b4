//! Removes what is too old, unless the clock that says so has just jumped.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::formats::{self, LAST_EXPIRY, LastLook};
use super::queue::{self, Spool};
use super::{registry, told};
use crate::model::id::AgentId;
use crate::model::record::RECORDS;
use crate::observe::resuming::CLAIMS;
use crate::sys::clock;
use crate::sys::store::log::{self, log};
use crate::sys::store::{self, Lifetime};

/// A longer gap between two looks is a machine that was off, or a clock that is wrong. Nothing tells which.
const LONGEST_GAP: Duration = Duration::from_secs(3 * 24 * 3600);
/// The time that a person then has to see what is there, or to set the clock.
const PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);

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
    if !files() {
        return Ok(());
    }
    told::retire_old_files()?;
    registry::expire(announced)
}

/// Removes the files whose lifetimes are over. False if nothing may be removed for its age now.
pub fn files() -> bool {
    let last = LAST_EXPIRY.file().load();
    let now = clock::now();
    let this = look(last, now);
    if let Some(last) = last.filter(|_| this.paused_at == Some(now)) {
        let gap = crate::sys::text::age(clock::between(last.at, now));
        log!(WARN, "expiry.paused", gap = gap, action = "nothing is removed for its age for a week");
    }
    // A full disk needs the room all the more.
    log::failure("state.failed", LAST_EXPIRY.file().save(&this));
    if this.paused_at.is_some() {
        return false;
    }
    let live_claims =
        CLAIMS.entries().filter(|(_, claim)| claim.running().is_some()).map(|(id, _)| CLAIMS.at(&id).path);
    let in_use: HashSet<PathBuf> = live_claims.chain(queue::receipts_in_use()).collect();
    for layout in formats::ALL {
        for (key, path) in layout.files().into_iter().filter(|(_, path)| !in_use.contains(path)) {
            let is_over = match layout.lifetime {
                Lifetime::For(span) => store::age(&path) > Some(span),
                Lifetime::WithAgent => !RECORDS.at(&AgentId::new(key)).exists(),
                Lifetime::Own | Lifetime::WithProcess => false,
            };
            if is_over {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
            }
        }
    }
    Spool::all().iter().for_each(|spool| spool.remove_unfinished());
    true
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
}
