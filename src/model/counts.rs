//! How many agents need what: all that tmux's status line shows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::health::{Concern, ConcernKind};
use super::state::State;
use crate::sys::store::{Format, Place, Writing};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub states: BTreeMap<State, usize>,
    /// Each agent's most pressing one.
    pub concerns: BTreeMap<ConcernKind, usize>,
    pub longest_waiting: Option<Waiter>,
    pub lost: usize,
    /// Nothing happens automatically.
    pub is_halted: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiter {
    pub since: Timestamp,
    pub name: String,
    /// `work:1.2`.
    pub place: Option<String>,
}

/// What the watcher last counted, and from what.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct LastCounts {
    pub watcher: u32,
    /// When these two files had last been written.
    pub index: Option<Timestamp>,
    pub checkup: Option<Timestamp>,
    pub sockets: BTreeSet<PathBuf>,
    pub counts: Counts,
}

pub const COUNTS: Format<LastCounts> = Format::json("counts", Place::Local("counts.json"), Writing::InPlace);

impl Counts {
    /// Counts one agent. `state` is `None` for a lead that only shows a teammate's dialog, which counts once.
    pub fn add(&mut self, state: Option<State>, concerns: &[Concern], describe: impl FnOnce() -> Waiter) {
        if let Some(state) = state {
            *self.states.entry(state).or_default() += 1;
        }
        if let Some(concern) = concerns.first() {
            *self.concerns.entry(concern.kind).or_default() += 1;
        }
        if state == Some(State::Waiting) {
            let both = self.longest_waiting.take().into_iter().chain([describe()]);
            self.longest_waiting = both.min_by_key(|waiter| waiter.since);
        }
    }
}
