//! Other machines, over ssh.
//!
//! ```text
//! a face ─▶ fleet ─▶ far ──socket──▶ link ──ssh──▶ remote ─▶ that machine's `local`
//! ```
//!
//! `fleet` merges every host's answers, and gives each action to the host that `route` finds for it.
//! A `link` is a process for each host, which keeps the one connection and gives that host's alerts.
//! So the watcher never runs ssh, and nothing on this machine waits for it.

mod connection;
mod doctor;
mod far;
mod far_calls;
mod fleet;
mod jump;
pub mod link;
mod link_alerts;
mod link_callers;
mod overview;
pub mod remote;
mod route;
mod split;
mod wire;

use anyhow::{Context, Result};

use super::Host;
use crate::engine::config::Config;
use crate::sys::refusal::refusal;

/// This machine, together with every host of the configuration.
pub fn all() -> &'static dyn Host {
    static FLEET: std::sync::LazyLock<fleet::Fleet> = std::sync::LazyLock::new(Default::default);
    &*FLEET
}

/// One of those hosts by itself.
pub fn named(name: &str) -> Result<Box<dyn Host>> {
    let config = Config::load();
    let names: Vec<&str> = config.hosts.iter().map(|host| host.name.as_str()).collect();
    names.contains(&name).then(|| Box::new(far::Far { name: name.into() }) as _).with_context(|| {
        let hint = match config.error_in("hosts") {
            Some(error) => error.into(),
            None if names.is_empty() => "`supervise man hosts` says how to add one".into(),
            None => format!("the configuration has {}", names.join(", ")),
        };
        refusal!("there is no host {name:?}").hint(hint)
    })
}
