//! What our mod says from inside a client, and the pipe by which it is given orders. `hooks/mod.js` is the other end.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::request::NamedRequest;
use crate::sys::process::{ProcessId, ProcessKey};
use crate::sys::store::{Format, Lifetime, Place, Plain, Writing};

/// The mod's last report, as its relay has stored it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Relayed {
    pub agent: ProcessId,
    /// The client ends this process when it unloads the mod, so the report holds only while it runs.
    pub relay: ProcessId,
    /// The mod has not answered its last order.
    pub is_silent: bool,
    pub report: ModReport,
}

pub const RELAYED: Format<Relayed, ProcessKey> =
    Format::json("mod-report", Place::Shared("mods/*.json"), Writing::Replaced).kept(Lifetime::WithProcess);
pub const ORDERS: Format<Plain, ProcessKey> =
    Format::plain("mod-orders", Place::Shared("mod-orders/*"), Writing::InPlace).kept(Lifetime::WithProcess);

#[derive(Clone, Serialize, Deserialize)]
pub struct ModReport {
    pub state: ModState,
    pub mode: Option<String>,
    /// The last dialog that was drawn. Only a look proves that it still is.
    pub on_top: Option<NamedRequest>,
    /// What has been spent since the mod was loaded, at the millisecond `cost_since`.
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub cost_since: i64,
    #[serde(default)]
    pub quotas: Vec<ModQuota>,
    /// What has become of its last prompts, by the ids of their orders.
    pub prompts: BTreeMap<String, Fate>,
    /// The client has dropped its last prompt, and has begun no turn since.
    pub is_dropping: bool,
    pub look: Option<ModLook>,
}

/// In the words of the client's status file.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModState {
    pub status: String,
    pub waiting_for: Option<String>,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModQuota {
    pub kind: String,
    pub percent_used: f64,
    pub resets_at: Option<Timestamp>,
}

/// What a client says of a prompt that it was given by its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It may yet enter.
    Held,
    Entered,
    Dropped,
}

/// The answer to the order with this id.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModLook {
    pub id: String,
    pub has_draft: bool,
    /// The id of the call whose dialog was on the screen at that instant.
    pub on_top: Option<String>,
}

impl Relayed {
    /// `None` unless this agent has the mod loaded now.
    pub fn of(agent: &ProcessId) -> Option<Self> {
        RELAYED.at(&agent.key()).load().filter(|relayed| relayed.relay.is_alive())
    }
}
