//! How a stop came out, for the log and for people.

use std::path::PathBuf;

use super::subject::Subject;
use super::{Journal, Named, Order, Rung};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Its processes were seen to be gone after this step, and so was its pane unless that was left open.
    Stopped(Rung),
    /// A dry run found nothing in the way.
    Possible,
    Survived,
    /// Its record was dropped on request, with nothing seen or done.
    Forgotten,
    Refused(String),
    /// Nothing is known, and the record is kept.
    Unknown(String),
}

pub struct Report {
    pub order: Order,
    pub outcome: Outcome,
    pub left_open: Option<String>,
    /// Still running: after a dry run, all that a stop would end.
    pub running: Vec<Named>,
    pub spared: Vec<Named>,
    pub scrollback: Option<PathBuf>,
    /// What it leaves in git.
    pub notes: Vec<String>,
}

impl Report {
    pub(super) fn new(subject: Subject, outcome: Outcome) -> Self {
        let running = subject.survivors().cloned().collect();
        let Journal { order, mut spared, scrollback, .. } = subject.journal;
        spared.retain(|named| !named.process.is_gone());
        Self { order, outcome, left_open: subject.left_open, running, spared, scrollback, notes: Vec::new() }
    }

    pub fn untouched(order: Order, outcome: Outcome) -> Self {
        Self {
            order,
            outcome,
            left_open: None,
            running: Vec::new(),
            spared: Vec::new(),
            scrollback: None,
            notes: Vec::new(),
        }
    }

    /// A pane that is left open is a failure only if that is all that happened.
    pub fn went_well(&self) -> bool {
        match self.outcome {
            Outcome::Stopped(Rung::Record) => self.left_open.is_none(),
            Outcome::Stopped(_) | Outcome::Possible | Outcome::Forgotten => true,
            _ => false,
        }
    }

    /// One line that says how a stop came out.
    pub fn headline(&self) -> String {
        let who = self.order.label();
        match (&self.outcome, &self.left_open) {
            (Outcome::Stopped(Rung::Record), Some(why)) => format!("left the pane of {who} open: {why}"),
            (Outcome::Stopped(Rung::Record), None) => format!("{who} was already gone"),
            (Outcome::Stopped(rung), _) => format!("stopped {who}: ended by {}", rung.name()),
            (Outcome::Possible, _) => format!(
                "would stop {who}: {}",
                if self.running.is_empty() { "an empty pane".into() } else { Named::list(&self.running) }
            ),
            (Outcome::Survived, _) if self.running.is_empty() => format!("could not close the pane of {who}"),
            (Outcome::Survived, _) => {
                format!("could not stop {who}; still running: {}", Named::list(&self.running))
            }
            (Outcome::Forgotten, _) => {
                format!("dropped the record of {who}, which cannot be seen from here; nothing was closed")
            }
            (Outcome::Refused(why), _) => format!("did not stop {who}: {why}"),
            (Outcome::Unknown(why), _) => format!("cannot stop {who}, whose record is kept: {why}"),
        }
    }

    /// The headline, with what the agent leaves in git.
    pub fn account(&self) -> String {
        [self.headline()].iter().chain(&self.notes).cloned().collect::<Vec<_>>().join("; ")
    }

    pub fn log(&self) {
        let order = &self.order;
        for spared in &self.spared {
            order.log("INFO", "stop.spared", &[("process", &Named::list(std::slice::from_ref(spared)))]);
        }
        self.notes.iter().for_each(|note| order.log("WARN", "stop.left-in-git", &[("note", note)]));
        if let Some(why) = &self.left_open {
            order.log("WARN", "stop.pane-left-open", &[("reason", why)]);
        }
        match &self.outcome {
            Outcome::Stopped(rung) => order.log("INFO", "stop.done", &[("ended_by", &rung.name())]),
            Outcome::Survived => {
                order.log("ERROR", "stop.survived", &[("survivors", &Named::list(&self.running))])
            }
            Outcome::Refused(why) => order.log("WARN", "stop.refused", &[("reason", why)]),
            Outcome::Unknown(why) => order.log("ERROR", "stop.deferred", &[("reason", why)]),
            Outcome::Forgotten => order.log("WARN", "stop.forgotten", &[]),
            Outcome::Possible => {}
        }
    }
}
