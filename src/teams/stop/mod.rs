//! Stopping agents: all at once, one tmux call per server for each round of steps.

mod aftermath;
mod journal;
mod machine;
mod report;
pub mod scrollback;
mod subject;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use super::tenancy::Tenant;
pub use journal::Journal;
pub use machine::Rung;
pub use report::{Outcome, Report};

use crate::process::{self, ProcessId, Signal, Table};
use crate::store::log::{self, log};
use crate::tmux::{self, Action, Capture, Pane, Servers};
use machine::Next;
use subject::{Look, Subject};

/// Longer than any stop takes, so an owner that is still at it by then has been suspended.
const OWNER_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub name: String,
    pub team: Option<String>,
    pub reason: String,
    pub tenant: Tenant,
    /// Where the agent works.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub process: ProcessId,
    pub name: String,
    /// Why it is spared.
    pub why: Option<String>,
}

impl Order {
    /// `alpha@demo (%3)`.
    pub fn label(&self) -> String {
        let team = self.team.as_ref().map_or(String::new(), |team| format!("@{team}"));
        let pane = self.tenant.pane.as_ref().map_or(String::new(), |pane| format!(" ({})", pane.id));
        format!("{}{team}{pane}", self.name)
    }

    fn log(&self, level: &str, event: &str, more: &[(&str, &dyn std::fmt::Display)]) {
        let pane = self.tenant.pane.as_ref().map_or("-".into(), |pane| pane.id.to_string());
        let team = self.team.as_deref().unwrap_or("-");
        log::write(
            level,
            event,
            &[&[("team", &team as _), ("name", &self.name as _), ("pane", &pane as _)], more].concat(),
        );
    }
}

impl Named {
    /// `node (pid 12), ssh-agent (pid 14, a key agent)`.
    pub fn list(all: &[Self]) -> String {
        let one = |named: &Self| {
            let why = named.why.as_ref().map_or(String::new(), |why| format!(", {why}"));
            format!("{} (pid {}{why})", crate::text::line(&named.name, 40), named.process.pid)
        };
        all.iter().map(one).collect::<Vec<_>>().join(", ")
    }
}

fn ask_servers(subjects: &[Subject]) -> Servers {
    Servers::ask(
        subjects.iter().filter_map(|subject| Some(&subject.journal.order.tenant.pane.as_ref()?.socket)),
    )
}

/// What `run` would find at its first look. It changes nothing.
pub fn rehearse(orders: Vec<Order>, spare: &[String]) -> Vec<Report> {
    let subjects: Vec<Subject> = orders.into_iter().map(|order| Subject::new(Journal::new(order))).collect();
    let (servers, table) = (ask_servers(&subjects), Table::default());
    let rehearse = |mut subject: Subject| {
        let look = subject.look(&servers, &table, spare);
        let outcome = obstacle(&subject, &look).unwrap_or(Outcome::Possible);
        Report::new(subject, outcome)
    };
    subjects.into_iter().map(rehearse).collect()
}

/// Stops every agent in `orders`, and reports in the same order.
pub fn run(orders: Vec<Order>, spare: &[String]) -> Vec<Report> {
    let (began, ids) = (Instant::now(), orders.iter().map(|order| order.id.clone()).collect::<Vec<_>>());
    let me = process::own_lineage().next().map(|info| info.id());
    let (mut waiting, mut subjects, mut reports) = (orders, Vec::new(), Vec::new());
    loop {
        // A second stop of one pane waits for the first, and then finds what that one left.
        for order in std::mem::take(&mut waiting) {
            match Journal::claim(&order, &me, began.elapsed() > OWNER_PATIENCE) {
                Ok(Some(journal)) => subjects.push(Subject::new(journal)),
                Ok(None) => waiting.push(order),
                Err(error) => reports.push(Report::untouched(order, Outcome::Unknown(format!("{error:#}")))),
            }
        }
        let round = Instant::now();
        let outcomes = advance(&mut subjects, spare);
        for (subject, outcome) in std::mem::take(&mut subjects).into_iter().zip(outcomes) {
            match outcome {
                Some(outcome) => reports.push(conclude(subject, outcome)),
                None => subjects.push(subject),
            }
        }
        if waiting.is_empty() && subjects.is_empty() {
            break;
        }
        std::thread::sleep(
            (began.elapsed() / 10)
                .clamp(Duration::from_millis(15), Duration::from_millis(50))
                .saturating_sub(round.elapsed() / 2),
        );
    }
    let stopped = reports.iter().filter(|report| matches!(report.outcome, Outcome::Stopped(_)));
    let panes: Vec<_> = stopped.filter_map(|report| report.order.tenant.pane.as_ref()).collect();
    if !panes.is_empty() {
        log::failure("state.failed", super::forget(&panes));
    }
    aftermath::note(&mut reports);
    reports.iter().for_each(Report::log);
    reports.sort_by_key(|report| ids.iter().position(|id| *id == report.order.id));
    scrollback::expire();
    reports
}

fn obstacle(subject: &Subject, look: &Look) -> Option<Outcome> {
    match look.seen.pane {
        machine::PaneIs::Unknown => Some(Outcome::Unknown(look.detail.clone())),
        _ => subject.objection(look).map(Outcome::Refused),
    }
}

/// One look at every subject, and the step that each is due. `Some` for those that are over.
fn advance(subjects: &mut [Subject], spare: &[String]) -> Vec<Option<Outcome>> {
    let (servers, table) = (ask_servers(subjects), Table::default());
    let looks: Vec<Look> = subjects.iter_mut().map(|subject| subject.look(&servers, &table, spare)).collect();
    let mut outcomes = begin(subjects, &looks);
    let (mut actions, mut signals) = (Vec::new(), Vec::new());
    for ((subject, look), outcome) in subjects.iter_mut().zip(looks).zip(&mut outcomes) {
        let (Some(rung), None) = (subject.journal.rung, &outcome) else { continue };
        *outcome = match machine::step(rung, subject.since.elapsed(), look.seen) {
            Next::Wait => None,
            Next::Stopped => Some(Outcome::Stopped(rung)),
            Next::Survived => Some(Outcome::Survived),
            Next::Defer => Some(Outcome::Unknown(look.detail)),
            Next::Climb(next) => {
                (subject.journal.rung, subject.since) = (Some(next), Instant::now());
                // What is not on disk is not done: a crash would otherwise lose the recorded processes.
                let failure =
                    subject.journal.save().err().map(|error| Outcome::Unknown(format!("{error:#}")));
                if failure.is_none() {
                    subject.journal.order.log("INFO", "stop.step", &[("step", &next.name())]);
                    actions.extend(look.pane.map(|pane| (pane, action(next, look.detail))));
                    signals.extend(
                        subject
                            .survivors()
                            .flat_map(|named| signals_for(next).iter().map(|&s| (named.clone(), s))),
                    );
                }
                failure
            }
        };
    }
    for ((pane, _), answer) in actions.iter().zip(tmux::perform(&actions)) {
        if let Err(error) = answer {
            log!(ERROR, "stop.step-failed", pane = pane.at.id, error = error);
        }
    }
    for (named, signal) in signals {
        if let Err(error) = named.process.signal(signal) {
            log!(ERROR, "stop.step-failed", pid = named.process.pid, error = error);
        }
    }
    outcomes
}

/// For the subjects that are new: checks that the stop may go ahead, and saves the scrollback.
fn begin(subjects: &mut [Subject], looks: &[Look]) -> Vec<Option<Outcome>> {
    let (mut outcomes, mut to_save) = (Vec::new(), Vec::<(&mut Journal, &Pane)>::new());
    for (subject, look) in subjects.iter_mut().zip(looks) {
        let is_new = subject.journal.rung.is_none();
        let outcome =
            if is_new { obstacle(subject, look) } else { subject.objection(look).map(Outcome::Refused) };
        if is_new && outcome.is_none() && look.seen.pane != machine::PaneIs::Contested {
            let journal = &mut subject.journal;
            journal.rung = Some(Rung::Record);
            journal.order.log(
                "INFO",
                "stop.begin",
                &[("reason", &journal.order.reason), ("processes", &journal.processes.len())],
            );
            to_save.extend(look.pane.map(|pane| (journal, pane)));
        }
        outcomes.push(outcome);
    }
    let texts =
        tmux::capture(&to_save.iter().map(|(_, pane)| *pane).collect::<Vec<_>>(), Capture::Scrollback);
    for ((journal, _), text) in to_save.into_iter().zip(texts) {
        journal.scrollback = log::failure("stop.scrollback-failed", scrollback::save(&journal.order, text));
        journal
            .scrollback
            .iter()
            .for_each(|path| journal.order.log("INFO", "stop.scrollback", &[("path", &path.display())]));
    }
    outcomes
}

/// Every round of signals tries `kill-pane` again.
fn action(rung: Rung, shell: String) -> Action {
    match rung {
        Rung::Interrupt | Rung::InterruptAgain => Action::Interrupt,
        Rung::Exit => Action::Exit { shell },
        _ => Action::Close,
    }
}

fn signals_for(rung: Rung) -> &'static [Signal] {
    match rung {
        // A suspended process acts on TERM only once it runs again.
        Rung::Term => &[Signal::TERM, Signal::CONT],
        Rung::Kill | Rung::KillAgain => &[Signal::KILL],
        _ => &[],
    }
}

/// A stop that tmux cut short stays on disk for the watcher. One that never began leaves no trace.
fn conclude(mut subject: Subject, outcome: Outcome) -> Report {
    let journal = &mut subject.journal;
    journal.owner = None;
    let is_unfinished = matches!(outcome, Outcome::Unknown(_)) && journal.rung > Some(Rung::Record);
    log::failure("state.failed", if is_unfinished { journal.save() } else { journal.discard() });
    Report::new(subject, outcome)
}
