//! Waiting until agents are in given states.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::agent;
use super::context::Context;
use crate::model::question::Wait;
use crate::model::report::AgentSummary;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::sys::text;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

struct Awaited {
    agent: AgentSummary,
    /// It has been seen in a turn since the wait began.
    has_worked: bool,
    has_finished_turn: bool,
}

impl Awaited {
    fn new(agent: &Agent) -> Self {
        Self { agent: agent::summary(agent), has_worked: false, has_finished_turn: false }
    }

    fn update(&mut self, snapshot: &Snapshot) {
        let now = snapshot.by_id(&self.agent.id);
        self.has_worked |= !self.agent.state.is_at_rest();
        self.has_finished_turn = self.has_worked && now.is_some_and(Agent::has_finished);
        self.agent.state = now.map_or(State::Exited, |agent| agent.state);
    }

    /// A turn that ends in a pane that is being looked at goes straight to idle, and still counts as done.
    fn has_reached(&self, states: &[State]) -> bool {
        states.contains(&self.agent.state) || self.has_finished_turn && states.contains(&State::Done)
    }
}

pub fn run(cx: &Context, wait: &Wait) -> Result<Vec<AgentSummary>> {
    let (began, snapshot) = (Instant::now(), cx.look());
    let mut all: Vec<Awaited> =
        target::find(&snapshot, &wait.target)?.agents().into_iter().map(Awaited::new).collect();
    while let Some(Awaited { agent, .. }) = all.iter().find(|awaited| !awaited.has_reached(&wait.until)) {
        if agent.state == State::Exited {
            bail!("{} has exited", agent.label);
        }
        if let Some(limit) = wait.timeout.filter(|&limit| began.elapsed() >= limit) {
            bail!("{} is still {} after {}", agent.label, agent.state.name(), text::age(limit));
        }
        std::thread::sleep(POLL_INTERVAL);
        let snapshot = cx.snapshot(Query::default());
        all.iter_mut().for_each(|awaited| awaited.update(&snapshot));
    }
    Ok(all.into_iter().map(|awaited| awaited.agent).collect())
}
