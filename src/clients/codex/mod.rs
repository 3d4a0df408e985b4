//! Codex. Its hooks usually run under a daemon that many panes share, so they cannot name a pane:
//! OSC 7501, the title and the rollout file carry its state.

mod asked;
mod client;
mod daemon;
mod form;
mod grammar;
mod policy;
mod requests;
mod resume;
mod rollout;
mod rpc;
mod transcript;

use std::path::Path;

use serde_json::Value;

pub struct Codex;

fn config(home: &Path) -> Value {
    let text = crate::sys::store::read_text(&home.join("config.toml")).ok().flatten().unwrap_or_default();
    toml::from_str(&text).unwrap_or_default()
}
