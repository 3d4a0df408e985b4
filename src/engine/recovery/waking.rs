//! What a resume does besides, for an agent that sleeps.
//!
//! Its pane takes no keys from the start of its client until that shows its conversation, so that nothing which was
//! meant for the sleeper answers a dialog.

use std::time::Duration;

use anyhow::{Context, Result};

use super::plan::{self, ResumePlan};
use super::start;
use crate::engine::alerts::{self, Alert};
use crate::engine::config::Config;
use crate::engine::registry;
use crate::engine::stop_orders::STOPS;
use crate::engine::until::until;
use crate::model::id::AgentId;
use crate::model::record::{End, RECORDS};
use crate::model::recovery::{ResumeEntry, ResumeOutcome};
use crate::observe::sleep::{LAST_SCREEN, SLEEPS, WAKE_UP};
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::process::{self, Signal};
use crate::sys::store::log;
use crate::sys::tmux::{self, Pane, PaneCommand, PaneRef};

/// Longer than a stop takes.
const FALLS_ASLEEP_WITHIN: Duration = Duration::from_secs(8);
const STEP_TAKES: Duration = Duration::from_secs(3);

/// A sleeper has its pane a moment before the client has gone.
pub fn await_falling_asleep(id: &AgentId) {
    let is_falling = || {
        SLEEPS
            .at(id)
            .load()
            .is_some_and(|sleep| !sleep.is_waking && (sleep.is_moving() || STOPS.at(id).exists()))
    };
    clock::poll(FALLS_ASLEEP_WITHIN, || (!is_falling()).then_some(()));
}

/// False if another process is waking it.
pub fn begin(id: &AgentId) -> Result<bool> {
    let (me, mut is_ours) = (process::own_id()?, false);
    SLEEPS.at(id).change(|sleep| {
        is_ours = !sleep.is_moving();
        if is_ours {
            (sleep.mover, sleep.is_waking, sleep.failure) = (Some(me.clone()), true, None);
        }
    })?;
    Ok(is_ours)
}

/// For an agent whose client was started in the pane `at`. One whose client has ended gets a sleeper again.
pub fn conclude(mut plan: ResumePlan, at: &PaneRef, entry: &ResumeEntry, snapshot: &Snapshot) {
    let id = &entry.id;
    if entry.outcome != ResumeOutcome::Failed {
        return finish(id, listed_again(at).as_ref());
    }
    // It counts as asleep only if its end is recorded while it is waking.
    until(STEP_TAKES, |snapshot| snapshot.basis.index.agents.get(id)?.ended);
    let was_stopped = RECORDS
        .at(id)
        .load()
        .is_none_or(|record| record.runs.last().is_some_and(|run| run.end == Some(End::Stopped)));
    if was_stopped {
        _ = log::failure("state.failed", registry::end_sleep(id, End::Stopped));
        return;
    }
    if !at.server.is_alive() {
        // It is lost, like all that the server held.
        _ = log::failure("state.failed", SLEEPS.at(id).change(|sleep| sleep.mover = None));
        return;
    }
    let lie_down = plan::sleeper_start(id, &plan.record.launch.folder).and_then(|start| {
        plan.env = plan.env.with(LAST_SCREEN, &plan.last_screen);
        (plan.start, plan.stays_asleep, plan.bed) = (start, true, listed_again(at));
        let at = start::open(&plan, snapshot, false)?.context("it has a sleeper already")?;
        clock::poll(STEP_TAKES, || SLEEPS.at(id).load()?.living_sleeper().map(drop));
        Ok(at)
    });
    unmute(log::failure("sleep.failed", lie_down).and_then(|at| listed_again(&at)).as_ref());
    refuse(entry, snapshot);
}

/// For an agent that is awake. A sleeper that it still has then leaves.
pub fn finish(id: &AgentId, muted: Option<&Pane>) {
    unmute(muted);
    let sleep = SLEEPS.at(id).load();
    log::failure("state.failed", SLEEPS.at(id).remove());
    sleep.iter().for_each(|sleep| sleep.signal(WAKE_UP));
}

/// Says in its pane and in an alert why it stays asleep.
pub fn refuse(entry: &ResumeEntry, snapshot: &Snapshot) {
    let why = entry.cause.clone().unwrap_or(entry.message.clone());
    let noted = SLEEPS.at(&entry.id).change(|sleep| {
        (sleep.mover, sleep.is_waking, sleep.failure) = (None, false, Some(why.clone()));
    });
    log::failure("state.failed", noted);
    SLEEPS.at(&entry.id).load().iter().for_each(|sleep| sleep.signal(Signal::WINCH));
    let alerts = Vec::from_iter(snapshot.by_id(&entry.id).map(|agent| Alert::of_failed_wake(agent, &why)));
    let sending = alerts::send(alerts, &Config::load().alerts, snapshot.servers.live().cloned().collect());
    sending.into_iter().for_each(|channel| drop(channel.join()));
}

pub fn unmute(pane: Option<&Pane>) {
    tmux::perform(&Vec::from_iter(pane.map(|pane| (pane, PaneCommand::Unmute))));
}

fn listed_again(at: &PaneRef) -> Option<Pane> {
    tmux::list(&at.socket).ok()?.panes.remove(&at.id).filter(|pane| pane.at.is(at))
}
