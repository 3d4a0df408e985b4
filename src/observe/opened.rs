//! What a client has said that it asks, when a person opened or answered its request.

use serde::{Deserialize, Serialize};

use crate::clients::Client;
use crate::model::id::AgentId;
use crate::model::request::NamedRequest;
use crate::sys::store::{DAY, Format, Place, Writing};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Opened {
    /// Our id for the request that was opened.
    pub id: String,
    /// `None` if the client had none that can be shown.
    pub request: Option<NamedRequest>,
    /// The client's ids of the last requests that are known to be over. The newest is part of our next id,
    /// since a screen may look the same for two requests.
    #[serde(default)]
    pub over: Vec<String>,
}

pub const OPENED: Format<Opened, AgentId> =
    Format::json("asked", Place::Shared("asked/*.json"), Writing::InPlace).kept_for(DAY);

pub fn of(client: &dyn Client, agent: &AgentId) -> Opened {
    let can_be_opened = client.protocol().is_some_and(|protocol| protocol.replaces_keys());
    can_be_opened.then(|| OPENED.at(agent).load()).flatten().unwrap_or_default()
}
