//! What every connection shares.

use super::feed::Feed;
use super::strangers;
use crate::api::Host;
use crate::api::web_address::Address;
use crate::model::action::Actor;

pub struct Site {
    pub(super) address: Address,
    pub(super) host: &'static dyn Host,
    /// Who started it. Whoever holds the token acts in their name.
    pub(super) actor: Actor,
    pub(super) feed: Feed,
    pub(super) strangers: strangers::Strangers,
}

impl Site {
    pub fn new(host: &'static dyn Host, actor: Actor, address: Address) -> Self {
        Self {
            address,
            host,
            actor,
            feed: Feed::start(host, actor == Actor::Person),
            strangers: Default::default(),
        }
    }

    /// The token is the first part of every path, so the page's relative links carry it.
    pub fn root(&self) -> String {
        format!("/{}/", self.address.token)
    }
}
