//! Who has heard a message, and how it ended.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::channel::Route;
use crate::model::action::Voice;
use crate::sys::process::ProcessId;
use crate::sys::store::{DAY, Format, Place, Writing};
use crate::sys::text;

pub(super) use crate::model::message::MessageEnd;

pub(super) const MARK: &str = "[sv:";
const ID_LENGTH: usize = 11;

#[derive(Default, Serialize, Deserialize)]
pub struct StoredReceipt {
    /// The agents whose own prompt hooks saw its id.
    heard_by: Vec<String>,
    end: Option<MessageEnd>,
    /// It was set aside because its receiver had exited, and is queued again if that one is resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    awaits_receiver: bool,
    /// It is kept here and not in the spool, to which agents and scripts may write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    manner: Option<(Manner, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arrival: Option<Arrival>,
    /// The process that waits for the reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    asker: Option<ProcessId>,
    /// It is to enter the running turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_urgent: bool,
    /// Why it was set aside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    why: Option<String>,
}

/// How a message is to arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manner {
    /// In a frame, perhaps in one prompt with others.
    #[default]
    Framed,
    /// In a frame, and in a prompt of its own, because its sender waits for the reply.
    Alone,
    /// With no frame. `is_warned` says that its sender knows that it may have to go by the inbox.
    AsUser {
        is_warned: bool,
    },
    Raw,
}

impl Manner {
    pub fn of(voice: Voice, is_warned: bool) -> Self {
        match voice {
            Voice::Framed => Self::Framed,
            Voice::User | Voice::UserIfAllowed => Self::AsUser { is_warned },
            Voice::Raw => Self::Raw,
        }
    }

    /// The ways for a message, the best first. A task is better as a prompt than as a word from another session.
    pub(super) fn routes(self, is_task: bool, attempt: u32) -> &'static [Route] {
        use Route::*;
        // Every third attempt goes another way, in case the usual one is what fails.
        match (self, is_task || self.is_unframed(), attempt.is_multiple_of(3)) {
            (Self::Raw, ..) => &[Keys],
            (_, true, false) => &[Protocol, Keys, Inbox],
            (_, false, false) => &[Inbox, Protocol, Keys],
            (_, true, true) => &[Inbox, Keys, Protocol],
            (_, false, true) => &[Keys, Protocol, Inbox],
        }
    }

    pub fn is_unframed(self) -> bool {
        matches!(self, Self::AsUser { .. } | Self::Raw)
    }
}

/// How a message that has a prompt of its own was last sent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// The receiver's transcript, and its length just before.
    pub transcript: Option<(PathBuf, u64)>,
    pub at: Timestamp,
    pub is_typed: bool,
    pub is_framed: bool,
}

pub const RECEIPTS: Format<StoredReceipt, str> =
    Format::json("receipt", Place::Shared("receipts/*"), Writing::InPlace).kept_for(DAY.saturating_mul(7));

pub(super) fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH
        && text.strip_prefix('m').is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn load(id: &str) -> StoredReceipt {
    is_id(id).then(|| RECEIPTS.at(id).load()).flatten().unwrap_or_default()
}

/// Notes each message in a prompt as heard by `listener`: a process's key, or the name of a client's daemon.
pub fn note(prompt: &str, listener: &str) -> Result<()> {
    let ids = prompt.split(MARK).skip(1).filter_map(|rest| rest.get(..ID_LENGTH)).filter(|id| is_id(id));
    ids.take(1000).try_for_each(|id| RECEIPTS.at(id).edit(|receipt| receipt.heard_by.push(listener.into())))
}

pub(super) fn was_heard(id: &str, listeners: &[String]) -> bool {
    load(id).heard_by.iter().any(|heard| listeners.contains(heard))
}

/// The manner holds for this very text only.
pub(super) fn set_manner(id: &str, manner: Manner, text: &str) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| receipt.manner = Some((manner, text::digest(text))))
}

pub(super) fn manner(id: &str, text: &str) -> Manner {
    load(id)
        .manner
        .filter(|(_, digest)| *digest == text::digest(text))
        .map_or(Manner::Framed, |(manner, _)| manner)
}

pub(super) fn set_urgent(id: &str) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| receipt.is_urgent = true)
}

pub(super) fn is_urgent(id: &str) -> bool {
    load(id).is_urgent
}

pub(super) fn set_arrival(id: &str, arrival: &Arrival) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| receipt.arrival = Some(arrival.clone()))
}

pub fn arrival(id: &str) -> Option<Arrival> {
    load(id).arrival
}

pub fn end(id: &str) -> Option<MessageEnd> {
    load(id).end
}

pub(super) fn close(id: &str, end: MessageEnd) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| {
        receipt.end = Some(end);
        receipt.awaits_receiver = false;
    })
}

pub(super) fn await_receiver(id: &str) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| receipt.awaits_receiver = true)
}

pub(super) fn awaits_receiver(id: &str) -> bool {
    load(id).awaits_receiver
}

pub(super) fn set_asker(id: &str, asker: &ProcessId) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| receipt.asker = Some(asker.clone()))
}

pub(super) fn asker(id: &str) -> Option<ProcessId> {
    load(id).asker
}

pub(super) fn set_aside(id: &str, why: &str) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| {
        receipt.end = Some(MessageEnd::SetAside);
        receipt.awaits_receiver = false;
        receipt.why = Some(why.into());
    })
}

pub fn why_set_aside(id: &str) -> Option<String> {
    load(id).why
}

/// For a prompt that a hook has seen and the model has not.
pub(super) fn unhear(id: &str) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| receipt.heard_by.clear())
}

pub(super) fn reopen(id: &str) -> Result<()> {
    RECEIPTS.at(id).edit(|receipt| (receipt.end, receipt.why, receipt.asker) = (None, None, None))
}
