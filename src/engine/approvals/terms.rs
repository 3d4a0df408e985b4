//! When a request can be answered from afar, and how long each step may take.

use std::time::Duration;

use crate::engine::config::Config;
use crate::observe::agent::Agent;
use crate::sys::suggest;

/// How long the hook gets to take an answer, and then the client to act on it.
pub const HANDOVER_TIMEOUT: Duration = Duration::from_secs(8);

/// An agent is seen to wait up to this long before its hook waits, or its dialog is drawn.
pub const READY_WITHIN: Duration = Duration::from_millis(1500);

/// Where else a person can answer, and the command that goes there.
pub fn where_to_answer(agent: &Agent) -> (String, Option<String>) {
    let Some(pane) = agent.pane_to_visit() else {
        return (format!("answer it in the terminal of {}", agent.full_name()), None);
    };
    let whose = if agent.answer_in.is_some() { "its lead's pane" } else { "its pane" };
    (format!("answer it in {whose}, {}", pane.label()), Some(suggest::for_target("jump", &agent.full_name())))
}

pub const OFF: &str = "approvals are off (set enabled = true under [approvals] in the configuration)";

pub fn why_off(config: &Config) -> Option<String> {
    match config.error_in("approvals") {
        Some(error) => Some(format!("nothing is approved while the configuration is in error: {error}")),
        None => (!config.approvals.enabled).then(|| OFF.into()),
    }
}
