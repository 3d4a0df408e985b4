//! opencode. It has plugins in place of hooks, so ours passes its events on to `supervise hook`.

mod client;
mod config;
mod dialog;
mod resume;
mod sidebar;

pub struct Opencode;
