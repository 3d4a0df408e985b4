//! Bringing agents back. `plan` checks, `start` opens a pane, and `confirm` follows the client until it shows
//! the conversation.
//!
//! An agent is started once, whatever is killed when:
//!
//! | Step | A crash after it leaves |
//! |---|---|
//! | a claim with a new token is stored | a claim that the next resume replaces |
//! | a pane is opened, and is given the token | a pane that takes the claim, or finds it given up and closes |
//! | the pane stores its process in the claim, and becomes the client | an agent that the next snapshot recognises |

mod confirm;
mod entries;
mod environment;
pub mod former_teammates;
mod placement;
mod plan;
pub mod start;
mod vacancy;
pub mod waking;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

pub use plan::{PickedForResume, Terms, check_exact, remedy, sleeper_start};

use super::{queue, registry, sync, until};
use crate::model::id::AgentId;
use crate::model::recovery::{ResumeEntry, ResumeOutcome};
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::{ended, kept};
use crate::sys::process::ProcessId;
use crate::sys::store::log::log;
use crate::sys::tmux::{self, StartedServer};
use confirm::Attempt;
use entries::{entry, failure, placeholder};
use plan::Checked;

/// More clients than this, all starting at once, only slow each other and use up memory.
const AT_A_TIME: usize = 4;
const GO_ON: &str = "Your last turn was cut short when your process ended, and you have been resumed. \
    Check what became of the step that was under way, and go on where you left off.";
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What `run` would do. It changes nothing.
pub fn rehearse(snapshot: &Snapshot, id: &AgentId, terms: Terms) -> ResumeEntry {
    match plan::check(snapshot, id, terms) {
        Checked::Ready(plan) => plan.rehearsed(),
        Checked::UnderWay(record) => entry(&record, ResumeOutcome::AlreadyRunning, "is already starting"),
        Checked::Settled(mut entry) => {
            let is_interrupted = snapshot.running(id).is_some_and(|agent| agent.is_interrupted);
            entry.notes.extend((terms.go_on && is_interrupted).then(|| "it would be told to go on".into()));
            entry
        }
    }
}

/// Resumes these agents, a few at a time, and tells `report` of each as soon as it is settled.
pub fn run(ids: &[AgentId], terms: Terms, report: &mut dyn FnMut(&ResumeEntry)) -> Vec<ResumeEntry> {
    let (mut attempts, mut entries, mut servers) = (Vec::<Attempt>::new(), Vec::new(), Vec::new());
    ids.iter().for_each(waking::await_falling_asleep);
    let mut waiting: VecDeque<&AgentId> = ids.iter().collect();
    let sockets: RefCell<Vec<PathBuf>> = RefCell::default();
    let look = || sync::refresh(Query { sockets: &sockets.borrow(), ..Query::default() });
    until::paced(until::NO_LIMIT, look, |snapshot| {
        let mut settled = Vec::new();
        attempts.retain_mut(|attempt| {
            let Some(entry) = attempt.outcome(snapshot) else { return true };
            if let Some((plan, at)) = attempt.own.take().filter(|(plan, _)| plan.bed.is_some()) {
                waking::conclude(plan, &at, &entry, snapshot);
            }
            settled.push(entry);
            false
        });
        while let Some(id) = waiting.pop_front_if(|_| attempts.len() < AT_A_TIME) {
            match begin(snapshot, id, terms, &mut servers) {
                Ok(attempt) => attempts.push(attempt),
                Err(entry) => {
                    if entry.outcome == ResumeOutcome::Failed && snapshot.asleep(id).is_some() {
                        waking::refuse(&entry, snapshot);
                    }
                    settled.push(*entry);
                }
            }
        }
        for mut entry in settled {
            if terms.go_on {
                have_go_on(snapshot, &mut entry);
            }
            log!(INFO, "agent.resume", name = entry.name, id = entry.id, result = entry.message);
            report(&entry);
            entries.push(entry);
        }
        sockets.replace(attempts.iter().filter_map(Attempt::socket).collect());
        if attempts.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(POLL_INTERVAL) }
    });
    entries
}

/// `servers` are those that this resume has had to start.
fn begin(
    snapshot: &Snapshot,
    id: &AgentId,
    terms: Terms,
    servers: &mut Vec<StartedServer>,
) -> Result<Attempt, Box<ResumeEntry>> {
    let plan = match plan::check(snapshot, id, terms) {
        Checked::Settled(entry) => return Err(entry.into()),
        Checked::UnderWay(record) => return Ok(Attempt::of_another(*record)),
        Checked::Ready(plan) => plan,
    };
    if plan.bed.is_some() && !waking::begin(id).map_err(|error| failure(&plan.record, &error))? {
        return Ok(Attempt::of_another(plan.record));
    }
    let socket = placement::former(&plan).map_or_else(tmux::own_socket, |(pane, _)| pane.socket.clone());
    let had_before = |name: &str| plan.record.launch.server_variables.iter().any(|had| had == name);
    if plan.bed.is_none() {
        servers.extend(tmux::start_server(&socket, &plan.env.only(had_before)));
    }
    // A server that we start may lack their keys, so the user's own hook there may leave its agents to us.
    let is_asked = |server: &StartedServer| server.restore_hook.contains("--in-place");
    match start::open(&plan, snapshot, terms.in_place || servers.iter().any(is_asked)) {
        Ok(Some(pane)) => Ok(Attempt::new(*plan, pane)),
        Ok(None) if plan.bed.is_some() => {
            Err(failure(&plan.record, &anyhow!("its last client is still leaving")).into())
        }
        Ok(None) => Ok(Attempt::of_another(plan.record)),
        Err(error) => Err(failure(&plan.record, &error).into()),
    }
}

/// Tells an agent that is back to go on, if its turn was interrupted. However often that is asked, it is told once.
fn have_go_on(snapshot: &Snapshot, entry: &mut ResumeEntry) {
    let is_promised = entry.notes.iter().any(|note| note == plan::GOES_ON);
    entry.notes.retain(|note| note != plan::GOES_ON);
    let Some(agent) = snapshot.running(&entry.id).filter(|agent| is_promised || agent.is_interrupted) else {
        return;
    };
    let run = agent.process.as_ref().map(ProcessId::key).unwrap_or_default();
    match queue::send_once(agent, &format!("interrupted {run}"), GO_ON) {
        Ok(_) => entry.notes.insert(0, plan::GOES_ON.into()),
        Err(error) => {
            entry.outcome = ResumeOutcome::Failed;
            entry.message += &format!(", but could not be told to go on: {error:#}");
        }
    }
}

/// Drops the record of an agent that has ended. Its messages are then set aside, and its client's files stay.
pub fn forget(snapshot: &Snapshot, id: &AgentId, dry_run: bool) -> ResumeEntry {
    let record = ended::load(snapshot, id).ok().flatten().unwrap_or_else(|| placeholder(snapshot, id));
    let forget = || -> Result<()> {
        ensure!(snapshot.asleep(id).is_none(), "it sleeps, and a stop ends that");
        ensure!(snapshot.running(id).is_none() && record.current_run().is_none(), "it has not ended");
        if !dry_run {
            registry::forget(id)?;
            kept::KEPT.at(id).remove()?;
            log!(INFO, "agent.forgotten", name = record.profile.name, id = id);
        }
        Ok(())
    };
    match (forget(), dry_run) {
        (Ok(()), true) => entry(&record, ResumeOutcome::WouldForget, "would be forgotten"),
        (Ok(()), false) => entry(&record, ResumeOutcome::Forgotten, "is forgotten"),
        (Err(error), _) => entry(&record, ResumeOutcome::Failed, &format!("cannot be forgotten: {error:#}")),
    }
}
