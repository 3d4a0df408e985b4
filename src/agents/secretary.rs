//! Which agent is the secretary.

use super::{Agent, State};

const DEFAULT_PLACE: &str = "secretary";

fn is_in_default_place(agent: &Agent) -> bool {
    agent.pane.as_ref().is_some_and(|pane| {
        pane.window == DEFAULT_PLACE || pane.sessions.iter().any(|name| name == DEFAULT_PLACE)
    })
}

/// The one agent that `test` picks. Teammates open beside their lead, so they count only if alone.
fn the_one(agents: &[Agent], test: impl Fn(&Agent) -> bool) -> Option<usize> {
    let running = (0..agents.len()).filter(|&n| agents[n].state != State::Exited && test(&agents[n]));
    let (teammates, others): (Vec<usize>, Vec<usize>) =
        running.partition(|&n| agents[n].teammate().is_some());
    match (&others[..], &teammates[..]) {
        (&[one], _) | ([], &[one]) => Some(one),
        _ => None,
    }
}

pub(super) fn mark(agents: &mut [Agent]) {
    if let Some(n) = the_one(agents, is_in_default_place) {
        agents[n].secretary = true;
    }
}
