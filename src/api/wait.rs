//! Waiting until agents are in given states.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::agent;
use super::context::Context;
use crate::engine::queue;
use crate::model::id::AgentId;
use crate::model::outcome::Progress;
use crate::model::question::Wait;
use crate::model::report::AgentSummary;
use crate::model::state::State;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::sys::text;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

struct Awaited {
    agent: AgentSummary,
    /// It has been seen in a turn, or with a message to take, since the wait began.
    has_worked: bool,
    has_finished_turn: bool,
    has_mail: bool,
}

impl Awaited {
    /// `with_mail` is from before the snapshot, which then shows any turn that a delivered message began.
    fn update(&mut self, snapshot: &Snapshot, with_mail: &[AgentId]) {
        let now = snapshot.by_id(&self.agent.id);
        self.has_mail = with_mail.contains(&self.agent.id);
        let is_held_open = now.is_some_and(|agent| agent.has_finished() && agent.shows_turn());
        self.agent.state =
            now.map_or(State::Exited, |agent| if is_held_open { State::Working } else { agent.state });
        self.has_worked |= self.has_mail || !self.agent.state.is_at_rest();
        self.has_finished_turn = now
            .filter(|_| !is_held_open)
            .is_some_and(|agent| self.has_worked && agent.has_finished() || agent.is_done_behind_old_tasks());
    }

    /// A turn that ends in a pane that is being looked at goes straight to idle, and still counts as done.
    fn has_reached(&self, states: &[State]) -> bool {
        let is_about_to_work = self.has_mail
            && (self.has_finished_turn || matches!(self.agent.state, State::Done | State::Idle));
        !is_about_to_work
            && (states.contains(&self.agent.state) || self.has_finished_turn && states.contains(&State::Done))
    }
}

/// Returns the agents that are in one of the states.
pub fn run(cx: &mut Context, wait: &Wait) -> Result<Vec<AgentSummary>> {
    let (began, mut snapshot) = (Instant::now(), cx.look());
    let awaited = |agent| Awaited {
        agent: agent::summary(agent),
        has_worked: false,
        has_finished_turn: false,
        has_mail: false,
    };
    let mut all: Vec<Awaited> =
        target::find_all(&snapshot, &wait.targets)?.into_iter().map(awaited).collect();
    loop {
        let with_mail = queue::awaiting_mail(&snapshot);
        snapshot = cx.snapshot(Query::default());
        all.iter_mut().for_each(|awaited| awaited.update(&snapshot, &with_mail));
        let (reached, others): (Vec<&Awaited>, Vec<&Awaited>) =
            all.iter().partition(|each| each.has_reached(&wait.until));
        if others.is_empty() || wait.any && !reached.is_empty() {
            return Ok(reached.into_iter().map(|awaited| awaited.agent.clone()).collect());
        }
        let (exited, running): (Vec<&Awaited>, Vec<&Awaited>) =
            others.into_iter().partition(|each| each.agent.state == State::Exited);
        if let Some(Awaited { agent, .. }) = exited.first().filter(|_| !wait.any || running.is_empty()) {
            bail!("{} has exited", agent.label);
        }
        if let Some((limit, late)) =
            wait.timeout.filter(|&limit| began.elapsed() >= limit).zip(running.first())
        {
            let mail = if late.has_mail { ", with a message still to take" } else { "" };
            bail!(
                "{} is still {} after {}{mail}",
                late.agent.label,
                late.agent.state.phrase(),
                text::age(limit)
            );
        }
        ensure!(cx.stream(Progress::Quiet).is_continue(), "nobody waits any more");
        std::thread::sleep(POLL_INTERVAL);
    }
}
