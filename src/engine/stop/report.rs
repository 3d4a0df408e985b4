//! How a stop came out, for the log and for people.

use std::path::PathBuf;

use super::running::RunningStop;
use crate::engine::stop_orders::{Order, Step, StopProgress};
use crate::model::outcome::{ProcessEntry, StopEntry, StopOutcome, StopResult};
use crate::model::process::NamedProcess;
use crate::model::record::RECORDS;
use crate::model::recovery::resume_command;
use crate::model::report::PathText;
use crate::observe::launch::obstacles;
use crate::observe::presence::Presence;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Its processes were seen to be gone after this step, and so was its pane unless that was left open.
    Stopped(Step),
    /// A dry run found nothing in the way.
    Possible,
    Survived,
    /// Its record was dropped on request, with nothing seen or done.
    Forgotten,
    Refused(String),
    /// The watcher waits for a person, and tries again.
    Postponed(Presence),
    /// Nothing is known, and the record is kept.
    Unknown(String),
}

pub struct Report {
    pub order: Order,
    pub outcome: Outcome,
    pub left_open: Option<String>,
    /// Still running: after a dry run, all that a stop would end.
    pub running: Vec<NamedProcess>,
    pub spared: Vec<NamedProcess>,
    /// Still running, and perhaps the agent's.
    pub suspects: Vec<NamedProcess>,
    pub(super) had_processes: bool,
    /// What could not be saved, each with the cause.
    pub unsaved: Vec<String>,
    pub scrollback: Option<PathBuf>,
    /// What it leaves in git.
    pub notes: Vec<String>,
}

impl Report {
    pub(super) fn new(stop: RunningStop, outcome: Outcome) -> Self {
        let running = stop.survivors().cloned().collect();
        let StopProgress { order, mut spared, scrollback, processes, .. } = stop.progress;
        spared.retain(|named| !named.process.is_gone());
        Self {
            left_open: stop.left_open,
            running,
            spared,
            had_processes: !processes.is_empty(),
            unsaved: stop.unsaved.iter().map(|(what, cause)| format!("{what}: {cause}")).collect(),
            scrollback,
            ..Self::untouched(order, outcome)
        }
    }

    pub fn untouched(order: Order, outcome: Outcome) -> Self {
        Self {
            order,
            outcome,
            left_open: None,
            running: Vec::new(),
            spared: Vec::new(),
            suspects: Vec::new(),
            had_processes: false,
            unsaved: Vec::new(),
            scrollback: None,
            notes: Vec::new(),
        }
    }

    /// One line that says how a stop came out.
    pub fn headline(&self) -> String {
        let who = self.order.label();
        match (&self.outcome, &self.left_open) {
            (Outcome::Stopped(Step::Record), Some(why)) => format!("left the pane of {who} open: {why}"),
            (Outcome::Stopped(Step::Record), None) => format!("{who} was already gone"),
            (Outcome::Stopped(step), _) => format!("stopped {who}: ended by {}", step.name()),
            (Outcome::Possible, _) => format!(
                "would stop {who}: {}",
                if self.running.is_empty() {
                    "an empty pane".into()
                } else {
                    NamedProcess::list(&self.running)
                }
            ),
            (Outcome::Survived, _) if self.running.is_empty() => format!("could not close the pane of {who}"),
            (Outcome::Survived, _) => {
                format!("could not stop {who}; still running: {}", NamedProcess::list(&self.running))
            }
            (Outcome::Forgotten, _) => {
                format!("dropped the record of {who}, which cannot be seen from here; nothing was closed")
            }
            (Outcome::Refused(why), _) => format!("did not stop {who}: {why}"),
            (Outcome::Postponed(presence), _) => format!("did not stop {who} yet: {}", presence.describe()),
            (Outcome::Unknown(why), _) => format!("cannot stop {who}, whose record is kept: {why}"),
        }
    }

    /// What is left running, what could not be saved, what the agent leaves in git, and how to undo the stop.
    pub fn details(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.spared.is_empty() && !matches!(self.outcome, Outcome::Refused(_)) {
            lines.push(format!("left running: {}", NamedProcess::list(&self.spared)));
        }
        if !self.suspects.is_empty() {
            lines.push(format!(
                "left running, and may be the agent's: {}",
                NamedProcess::list(&self.suspects)
            ));
        }
        lines.extend(self.unsaved.iter().map(|what| format!("could not save {what}")));
        lines.extend(self.notes.iter().cloned());
        let is_resumable = || {
            let record = RECORDS.at(&self.order.id).load();
            self.order.occupant.agent.is_some()
                && record.is_some_and(|record| obstacles::first(&record).is_none())
        };
        if matches!(self.outcome, Outcome::Stopped(step) if step > Step::Record) && is_resumable() {
            lines.push(format!("to bring it back: {}", resume_command(&self.order.id)));
        }
        lines
    }

    pub fn result(&self) -> StopResult {
        let (outcome, ended_by) = match self.outcome {
            // A pane that is left open is a failure only if that is all that happened.
            Outcome::Stopped(Step::Record) if self.left_open.is_some() => (StopOutcome::Refused, None),
            Outcome::Stopped(Step::Record) => (StopOutcome::Stopped, None),
            Outcome::Stopped(step) => (StopOutcome::Stopped, Some(step.name().into())),
            Outcome::Possible => (StopOutcome::WouldStop, None),
            Outcome::Forgotten => (StopOutcome::Forgotten, None),
            Outcome::Survived => (StopOutcome::Survived, None),
            Outcome::Refused(_) | Outcome::Postponed(_) => (StopOutcome::Refused, None),
            Outcome::Unknown(_) => (StopOutcome::Unknown, None),
        };
        let entries = |all: &[NamedProcess]| all.iter().map(ProcessEntry::from).collect();
        let (order, pane) = (&self.order, self.order.occupant.pane.as_ref());
        let scrollback = self.scrollback.as_deref().map(PathText::of);
        let entry = StopEntry {
            id: order.id.clone(),
            name: order.name.clone(),
            team: order.team.clone(),
            pane: pane.map(|pane| pane.id),
            socket: pane.map(|pane| pane.socket.to_string_lossy().into_owned()),
            reason: order.reason.clone(),
            outcome,
            ended_by,
            message: self.headline(),
            pane_left_open: self.left_open.clone(),
            running: entries(&self.running),
            spared: entries(&self.spared),
            suspected: entries(&self.suspects),
            unsaved: self.unsaved.clone(),
            notes: self.notes.clone(),
            scrollback: scrollback.as_ref().map(|path| path.full.clone()),
        };
        StopResult { entry, scrollback, details: self.details() }
    }

    pub fn log(&self) {
        let order = &self.order;
        for spared in &self.spared {
            order.log(
                "INFO",
                "stop.spared",
                &[("process", &NamedProcess::list(std::slice::from_ref(spared)))],
            );
        }
        for suspect in &self.suspects {
            order.log(
                "WARN",
                "stop.suspected",
                &[("process", &NamedProcess::list(std::slice::from_ref(suspect)))],
            );
        }
        self.notes.iter().for_each(|note| order.log("WARN", "stop.left-in-git", &[("note", note)]));
        if let Some(why) = &self.left_open {
            order.log("WARN", "stop.pane-left-open", &[("reason", why)]);
        }
        match &self.outcome {
            Outcome::Stopped(step) => order.log("INFO", "stop.done", &[("ended_by", &step.name())]),
            Outcome::Survived => {
                order.log("ERROR", "stop.survived", &[("survivors", &NamedProcess::list(&self.running))])
            }
            Outcome::Refused(why) => order.log("WARN", "stop.refused", &[("reason", why)]),
            Outcome::Unknown(why) => order.log("ERROR", "stop.deferred", &[("reason", why)]),
            Outcome::Postponed(presence) => {
                order.log("INFO", "stop.postponed", &[("reason", &presence.describe())])
            }
            Outcome::Forgotten => order.log("WARN", "stop.forgotten", &[]),
            Outcome::Possible => {}
        }
    }
}
