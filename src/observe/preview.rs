//! When a pane's screen may be shown as an agent's. The shell that an agent has left is the user's own.

use super::agent::Agent;
use super::snapshot::Snapshot;
use crate::sys::tmux::{Capture, Pane};

/// The agent's pane, if what it shows at this moment is the agent's.
pub fn pane(agent: &Agent) -> Option<&Pane> {
    let pane = agent.pane.as_ref()?;
    let was_its_own = agent.teammate().is_some()
        || agent.process.as_ref().is_some_and(|process| pane.at.has_pid(process.pid));
    let is_its_dead_pane = pane.process.is_none() && was_its_own;
    // On its way out, a client uncovers what its shell had shown.
    let is_leaving = agent.hooks().is_some_and(|hooks| hooks.ended.is_some());
    let shows_sleeper = || agent.sleep.as_ref().is_some_and(|sleep| sleep.living_sleeper().is_some());
    (is_its_dead_pane || shows_sleeper() || agent.is_in_front() && !is_leaving).then_some(pane)
}

/// The agent's screen, with its colours. It may exit during the capture, so it is checked before and after.
pub fn capture(agent: &Agent) -> Option<String> {
    let screen = pane(agent)?.capture(Capture::Screen)?;
    pane(agent).map(|_| screen)
}

/// The agent whose pane shows this one's dialog: its lead, or else itself.
pub fn dialog_owner<'a>(snapshot: &'a Snapshot, agent: &'a Agent) -> &'a Agent {
    let Some(elsewhere) = &agent.answer_in else { return agent };
    snapshot.agents.iter().find(|other| other.at.as_ref() == Some(&elsewhere.at)).unwrap_or(agent)
}
