//! How delivery to one receiver stands. Losing this file can cost a repeat, never a message.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::message::Message;
use super::spool::SpoolEntry;
use super::unframed::Unframed;
use super::{Spool, frame};
use crate::engine::channel::OpenRoute;
use crate::sys::clock::Monotonic;
use crate::sys::process::ProcessId;
use crate::sys::store::{Format, Place, Writing};
use crate::sys::text;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueProgress {
    /// Stored before the messages are claimed, and so before anything is sent.
    pub flight: Option<Flight>,
    pub attempts: BTreeMap<String, u32>,
    /// Where a receipt for any attempt so far may turn up: whose hooks, and which files.
    pub listeners: Vec<String>,
    pub histories: BTreeSet<(String, PathBuf)>,
    pub backoff: Option<Backoff>,
    /// Since when messages have waited with none delivered.
    pub waiting_since: Option<Monotonic>,
    /// They have been held on purpose, so their age does not show that the queue is stuck.
    pub was_held: bool,
    /// The user has been told that this queue is stuck.
    pub alerted: bool,
}

pub const PROGRESS: Format<QueueProgress, str> =
    Format::json("queue-progress", Place::Shared("queue/*.json"), Writing::InPlace);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Flight {
    pub receiver: ProcessId,
    pub is_typed: bool,
    /// Its id with its client, if it went by that client's protocol.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
    /// It was to enter a running turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joins_turn: bool,
    pub attempt: u32,
    pub enters: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began: Option<jiff::Timestamp>,
    /// When it was sent, or Enter was last pressed.
    #[serde(default)]
    pub last_key_at: Monotonic,
    /// When the paste was last known not to have shown yet.
    #[serde(default)]
    pub unseen_at: Monotonic,
    /// A digest of the input box as it first showed the paste.
    #[serde(default)]
    pub first_seen: Option<String>,
    pub waits_for: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unframed: Option<Unframed>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    pub began: Monotonic,
    pub length: Duration,
    pub waits_for: String,
}

impl Flight {
    pub fn by(route: &OpenRoute, receiver: ProcessId, attempt: u32) -> Self {
        let flight = Self::new(receiver, matches!(route, OpenRoute::Keys), attempt);
        match *route {
            OpenRoute::Protocol { joins_turn, .. } => {
                Self { order: Some(text::random(8)), joins_turn, ..flight }
            }
            OpenRoute::Inbox | OpenRoute::Keys => flight,
        }
    }

    /// For the log.
    pub fn way(&self) -> &'static str {
        match self.order {
            Some(_) => "protocol",
            None if self.is_typed => "paste",
            None => "inbox",
        }
    }

    pub fn is_by_inbox(&self) -> bool {
        !self.is_typed && self.order.is_none()
    }

    pub fn new(receiver: ProcessId, is_typed: bool, attempt: u32) -> Self {
        let (now, waits_for) = (Monotonic::now(), "a receipt".into());
        Self {
            receiver,
            is_typed,
            order: None,
            joins_turn: false,
            attempt,
            enters: 0,
            began: Some(crate::sys::clock::now()),
            last_key_at: now,
            unseen_at: now,
            first_seen: None,
            waits_for,
            unframed: None,
        }
    }

    /// The prompt that carries these messages in this flight.
    pub fn prompt(&self, entries: &[SpoolEntry]) -> String {
        let texts = entries
            .iter()
            .filter_map(|entry| Some((entry.id.as_str(), Message::read(&entry.path).ok()?.full_text())));
        let texts: Vec<(&str, String)> = texts.collect();
        match (&self.unframed, &texts[..]) {
            (Some(unframed), [(_, text)]) => unframed.prompt(text),
            _ => frame::prompt(&texts, self.attempt, self.is_typed),
        }
    }
}

impl QueueProgress {
    pub fn load(spool: &Spool) -> Self {
        PROGRESS.at(&spool.name).load().unwrap_or_default()
    }

    pub fn save(&self, spool: &Spool) -> Result<()> {
        if *self == Self::default() {
            PROGRESS.at(&spool.name).remove()
        } else {
            PROGRESS.at(&spool.name).save(self)
        }
    }

    pub fn back_off(&mut self, length: Duration, waits_for: &str) {
        self.backoff = Some(Backoff { began: Monotonic::now(), length, waits_for: waits_for.into() });
    }

    /// How much of a back-off is left, if any.
    pub fn backoff_left(&self) -> Option<Duration> {
        self.backoff.as_ref().and_then(|backoff| backoff.length.checked_sub(backoff.began.elapsed()))
    }
}
