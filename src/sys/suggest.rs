//! The commands that we suggest. For a person on another machine they name this one.

use std::sync::OnceLock;

use super::text;

/// What the machine that we serve calls this one.
static CALLED: OnceLock<String> = OnceLock::new();

/// False if a name was known already.
pub fn set_host_name(name: &str) -> bool {
    CALLED.set(name.into()).is_ok()
}

/// `supervise jump api`, or `supervise jump far/api`.
pub fn for_target(command: &str, target: &dyn std::fmt::Display) -> String {
    let host = CALLED.get().map_or(String::new(), |host| format!("{host}/"));
    format!("supervise {command} {host}{}", text::word(&target.to_string()))
}
