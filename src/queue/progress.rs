//! How delivery to one receiver stands. Losing this file can cost a repeat, never a message.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Spool;
use crate::process::ProcessId;
use crate::{clock, store};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Stored before the messages are claimed, and so before anything is sent.
    pub flight: Option<Flight>,
    pub attempts: BTreeMap<String, u32>,
    /// Where a receipt for any attempt so far may turn up: whose hooks, and which files.
    pub listeners: Vec<String>,
    pub histories: BTreeSet<(String, PathBuf)>,
    pub not_before: Option<Timestamp>,
    /// The user has been told that this queue is stuck.
    pub alerted: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Flight {
    pub receiver: ProcessId,
    pub is_typed: bool,
    pub attempt: u32,
    pub enters: u32,
    pub last_key: Timestamp,
    pub waits_for: String,
}

impl Progress {
    pub fn folder() -> PathBuf {
        store::private("queue")
    }

    fn path(spool: &Spool) -> PathBuf {
        Self::folder().join(format!("{}.json", spool.name))
    }

    pub fn load(spool: &Spool) -> Self {
        store::read_slot(&Self::path(spool)).unwrap_or_default()
    }

    pub fn save(&self, spool: &Spool) -> Result<()> {
        if *self == Self::default() {
            store::remove(&Self::path(spool))
        } else {
            store::update_slot(&Self::path(spool), |_| self.clone()).map(drop)
        }
    }

    /// No back-off is over a minute, so a longer one means that the clock was set back.
    pub fn is_backing_off(&self) -> bool {
        self.not_before
            .is_some_and(|until| (1..=60_000).contains(&clock::between(clock::now(), until).as_millis()))
    }
}
