//! Waiting until agents are in given states.

use std::ops::ControlFlow;

use anyhow::{Context as _, Result, anyhow, bail};

use super::agent;
use super::context::Context;
use crate::engine::{queue, until};
use crate::model::id::AgentId;
use crate::model::outcome::Progress;
use crate::model::question::Wait;
use crate::model::report::AgentSummary;
use crate::model::state::State;
use crate::observe::snapshot::Snapshot;
use crate::observe::target;
use crate::sys::text;

struct Awaited {
    agent: AgentSummary,
    /// It has been seen in a turn, or with a message to take, since the wait began.
    has_worked: bool,
    has_finished_turn: bool,
    has_mail: bool,
    /// It sleeps, and was in this state before.
    asleep_in: Option<State>,
}

impl Awaited {
    /// `with_mail` is from before the snapshot, which then shows any turn that a delivered message began.
    fn update(&mut self, snapshot: &Snapshot, with_mail: &[AgentId]) {
        let now = snapshot.by_id(&self.agent.id);
        self.has_mail = with_mail.contains(&self.agent.id);
        let is_held_open = now.is_some_and(|agent| agent.has_finished() && agent.shows_turn());
        self.agent.state =
            now.map_or(State::Exited, |agent| if is_held_open { State::Working } else { agent.state });
        self.asleep_in = now
            .filter(|agent| agent.is_asleep())
            .map(|agent| if agent.is_unread { State::Done } else { State::Idle });
        self.has_worked |= self.has_mail || !self.agent.state.is_at_rest();
        self.has_finished_turn = now
            .filter(|_| !is_held_open)
            .is_some_and(|agent| self.has_worked && agent.has_finished() || agent.is_done_behind_old_tasks());
    }

    /// A turn that ends in a pane that is being looked at goes straight to idle, and still counts as done.
    fn has_reached(&self, states: &[State]) -> bool {
        let is_about_to_work = self.has_mail
            && (self.has_finished_turn
                || matches!(self.agent.state, State::Done | State::Idle | State::Asleep));
        !is_about_to_work
            && (states.contains(&self.agent.state)
                || self.asleep_in.is_some_and(|state| states.contains(&state))
                || self.has_finished_turn && states.contains(&State::Done))
    }
}

/// Returns the agents that are in one of the states.
pub fn run(cx: &mut Context, wait: &Wait) -> Result<Vec<AgentSummary>> {
    let snapshot = cx.look();
    let awaited = |agent| Awaited {
        agent: agent::summary(agent),
        has_worked: false,
        has_finished_turn: false,
        has_mail: false,
        asleep_in: None,
    };
    let mut all: Vec<Awaited> =
        target::find_all(&snapshot, &wait.targets)?.into_iter().map(awaited).collect();
    let mut with_mail = queue::awaiting_mail(&snapshot);
    let outcome = cx.until(wait.timeout, |cx, snapshot| {
        all.iter_mut().for_each(|awaited| awaited.update(snapshot, &with_mail));
        with_mail = queue::awaiting_mail(snapshot);
        match outcome(wait, &all) {
            Some(outcome) => ControlFlow::Break(outcome),
            None if cx.stream(Progress::Quiet).is_break() => {
                ControlFlow::Break(Err(anyhow!("nobody waits any more")))
            }
            None => ControlFlow::Continue(until::USUAL),
        }
    });
    outcome.unwrap_or_else(|| {
        let is_late = |each: &&Awaited| !each.has_reached(&wait.until) && each.agent.state != State::Exited;
        let Awaited { agent, has_mail, .. } =
            all.iter().find(is_late).context("no agent is left to wait for")?;
        let mail = if *has_mail { ", with a message still to take" } else { "" };
        bail!(
            "{} is still {} after {}{mail}",
            agent.label,
            agent.state.phrase(),
            text::age(wait.timeout.unwrap_or_default())
        )
    })
}

/// `None` while there is something to wait for.
fn outcome(wait: &Wait, all: &[Awaited]) -> Option<Result<Vec<AgentSummary>>> {
    let (reached, others): (Vec<&Awaited>, Vec<&Awaited>) =
        all.iter().partition(|each| each.has_reached(&wait.until));
    if others.is_empty() || wait.any && !reached.is_empty() {
        return Some(Ok(reached.into_iter().map(|awaited| awaited.agent.clone()).collect()));
    }
    let has_exited = |each: &&Awaited| each.agent.state == State::Exited;
    let is_hopeless = !wait.any || others.iter().all(has_exited);
    let exited = others.into_iter().find(has_exited).filter(|_| is_hopeless)?;
    Some(Err(anyhow!("{} has exited", exited.agent.label)))
}
