//! Stopping agents: all at once, one tmux call per server for each round of steps.

mod aftermath;
mod journal;
mod machine;
pub mod plan;
mod report;
pub mod scrollback;
mod subject;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use crate::observe::processes::occupancy::Tenant;
pub use journal::Journal;
pub use machine::Rung;
pub use report::{Outcome, Report};

use crate::clients;
use crate::model::process::Named;
use crate::observe::kept;
use crate::observe::presence::{self, Presence};
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::suspects::Lifetime;
use crate::sys::process::{self, Signal, Table};
use crate::sys::store::log::{self, log};
use crate::sys::tmux::{self, Action, Capture, Found, Pane, Servers};
use machine::Next;
use subject::{Look, Subject};

/// Longer than any stop takes, so an owner that is still at it by then has been suspended.
const OWNER_PATIENCE: Duration = Duration::from_secs(15);

const PROGRESS: &str = "the progress of the stop";

/// Who carries a stop out.
#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    /// Someone has just asked for it, so it goes ahead even if nothing can be saved.
    Command,
    /// Nobody may be expecting it, so it waits for a person at the pane, and does nothing that is not saved.
    Watcher,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub name: String,
    pub team: Option<String>,
    pub reason: String,
    pub tenant: Tenant,
    /// Where the agent works.
    pub folder: Option<PathBuf>,
    /// The name of its client, whose screen shows whether there is a draft.
    #[serde(default)]
    pub client: String,
    #[serde(default)]
    pub start_folder: Option<PathBuf>,
    /// When the agent was marked as kept, if the order was given in spite of that.
    #[serde(default)]
    pub kept_since: Option<Timestamp>,
    /// The watcher gave the order by its own rules.
    #[serde(default)]
    pub automatic: bool,
}

impl Order {
    /// `alpha@demo (%3)`.
    pub fn label(&self) -> String {
        let team = self.team.as_ref().map_or(String::new(), |team| format!("@{team}"));
        let pane = self.tenant.pane.as_ref().map_or(String::new(), |pane| format!(" ({})", pane.id));
        format!("{}{team}{pane}", self.name)
    }

    /// Whether the agent has been marked as kept since the order was given.
    pub fn is_overruled(&self) -> bool {
        kept::since(&self.id, self.tenant.agent.as_ref()).is_some_and(|since| Some(since) != self.kept_since)
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.folder.iter().chain(&self.start_folder).cloned().collect()
    }

    /// `None` if not even the agent's pane is known to have run here.
    fn lifetime(&self) -> Option<Lifetime> {
        let (agent, pane) = (self.tenant.agent.as_ref(), self.tenant.pane.as_ref());
        agent.or(pane.map(|pane| &pane.server)).filter(|process| process.is_local())?;
        Some(Lifetime {
            agent_pid: agent.map(|agent| agent.pid),
            from: agent.map(|agent| agent.start).or(pane.and_then(|pane| pane.pane_start))?,
            until: self.tenant.left.or_else(|| Descendants::load(agent?)?.ended),
            folders: self.folders(),
            pane: pane.cloned(),
        })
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
    let mut reports: Vec<Report> = subjects.into_iter().map(rehearse).collect();
    aftermath::name_suspects(&mut reports, &table);
    reports
}

/// Stops every agent in `orders`, and reports in the same order.
pub fn run(orders: Vec<Order>, spare: &[String], driver: Driver) -> Vec<Report> {
    let (began, ids) = (Instant::now(), orders.iter().map(|order| order.id.clone()).collect::<Vec<_>>());
    let me = process::own_lineage().next().map(|info| info.id());
    let (mut waiting, mut subjects, mut reports) = (orders, Vec::new(), Vec::new());
    loop {
        // A second stop of one pane waits for the first, and then finds what that one left.
        for order in std::mem::take(&mut waiting) {
            match Journal::claim(&order, &me, began.elapsed() > OWNER_PATIENCE) {
                Ok(Some(journal)) => subjects.push(Subject::new(journal)),
                Ok(None) => waiting.push(order),
                Err(error) if driver == Driver::Command => {
                    let mut subject = Subject::new(Journal::unclaimed(order));
                    subject.note_unsaved(PROGRESS, &error);
                    subjects.push(subject);
                }
                Err(error) => reports.push(Report::untouched(order, Outcome::Unknown(format!("{error:#}")))),
            }
        }
        let round = Instant::now();
        let outcomes = advance(&mut subjects, spare, driver);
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
    forget_members(&mut reports);
    aftermath::name_suspects(&mut reports, &Table::default());
    aftermath::note(&mut reports);
    reports.iter().for_each(Report::log);
    reports.sort_by_key(|report| ids.iter().position(|id| *id == report.order.id));
    scrollback::expire();
    reports
}

fn forget_members(reports: &mut [Report]) {
    let is_stopped = |report: &&mut Report| matches!(report.outcome, Outcome::Stopped(_));
    let stopped: Vec<&mut Report> = reports.iter_mut().filter(is_stopped).collect();
    let panes: Vec<_> = stopped.iter().filter_map(|report| report.order.tenant.pane.as_ref()).collect();
    if panes.is_empty() {
        return;
    }
    if let Err(error) = crate::observe::teams::membership::forget(&panes) {
        log!(ERROR, "state.failed", error = format_args!("{error:#}"));
        for report in stopped {
            report.unsaved.push(format!("the list of teams: {error:#}"));
        }
    }
}

fn obstacle(subject: &Subject, look: &Look) -> Option<Outcome> {
    match look.seen.pane {
        machine::PaneIs::Unknown => Some(Outcome::Unknown(look.detail.clone())),
        _ => subject.objection(look).map(Outcome::Refused),
    }
}

/// One look at every subject, and the step that each is due. `Some` for those that are over.
fn advance(subjects: &mut [Subject], spare: &[String], driver: Driver) -> Vec<Option<Outcome>> {
    let (servers, table) = (ask_servers(subjects), Table::default());
    let looks: Vec<Look> = subjects.iter_mut().map(|subject| subject.look(&servers, &table, spare)).collect();
    let mut outcomes = begin(subjects, &looks, driver);
    let (mut actions, mut signals) = (Vec::new(), Vec::new());
    for ((subject, look), outcome) in subjects.iter_mut().zip(looks).zip(&mut outcomes) {
        let (Some(rung), None, true) = (subject.journal.rung, &outcome, subject.has_begun) else { continue };
        let next = machine::step(rung, subject.since.elapsed(), look.seen);
        *outcome = match next {
            Next::Wait => None,
            Next::Stopped => Some(Outcome::Stopped(rung)),
            Next::Survived => Some(Outcome::Survived),
            Next::Defer => Some(Outcome::Unknown(look.detail.clone())),
            Next::Climb(next) => climb(subject, next, &look, driver).err(),
        };
        if outcome.is_some() {
            continue;
        }
        if let (Next::Climb(next), Some(pane)) = (next, look.pane) {
            actions.extend(action(next, look.detail).map(|action| (pane, action)));
        }
        for named in subject.unsignalled(next != Next::Wait) {
            subject.signalled.insert(named.process.clone());
            signals.push((subject.journal.order.clone(), subject.journal.rung.unwrap_or(rung), named));
        }
    }
    for ((pane, _), answer) in actions.iter().zip(tmux::perform(&actions)) {
        if let Err(error) = answer {
            log!(ERROR, "stop.step-failed", pane = pane.at.id, error = error);
        }
    }
    signals.iter().for_each(|(order, rung, named)| signal(order, *rung, named));
    outcomes
}

/// Stores the next rung, unless something ends the stop first.
fn climb(subject: &mut Subject, next: Rung, look: &Look, driver: Driver) -> Result<(), Outcome> {
    if driver == Driver::Watcher
        && (look.pane.is_some() || look.seen.agent)
        && let Some(presence) = find_person(subject)
    {
        return Err(Outcome::Postponed(presence));
    }
    let before = subject.journal.rung.replace(next);
    match subject.journal.save() {
        // What is not on disk is not done: a crash would otherwise lose the recorded processes.
        Err(error) if driver == Driver::Watcher => {
            subject.journal.rung = before;
            return Err(Outcome::Unknown(format!("{error:#}")));
        }
        Err(error) => subject.note_unsaved(PROGRESS, &error),
        Ok(()) => {}
    }
    subject.since = Instant::now();
    subject.has_acted = true;
    subject.signalled.clear();
    subject.journal.order.log("INFO", "stop.step", &[("step", &next.name())]);
    Ok(())
}

/// Asks tmux again, since saving a long scrollback takes time.
fn find_person(subject: &Subject) -> Option<Presence> {
    let tenant = &subject.journal.order.tenant;
    let at = tenant.pane.as_ref().filter(|_| !tenant.released)?;
    let client = clients::named(&subject.journal.order.client).unwrap_or(clients::DEFAULT);
    let servers = Servers::ask([&at.socket]);
    match servers.find(at) {
        // Ctrl-C can put an interrupted prompt back into the input box, where it would pass for a draft.
        Found::Same(pane) if subject.has_acted => {
            presence::is_at_terminal(&servers, pane).then_some(Presence::Typing)
        }
        Found::Same(pane) => presence::find(&servers, pane, client, tenant.agent.as_ref()),
        Found::Unknown(_) => Some(Presence::Unknown),
        Found::Gone | Found::Respawned => None,
    }
}

fn signal(order: &Order, rung: Rung, named: &Named) {
    let (process, pid) = (&named.name, named.process.pid);
    order.log("INFO", "stop.signal", &[("signal", &rung.name()), ("process", process), ("pid", &pid)]);
    if let Err(error) = signals_for(rung).iter().try_for_each(|&signal| named.process.signal(signal)) {
        log!(ERROR, "stop.step-failed", process = process, pid = pid, error = error);
    }
}

/// Checks that each stop may go on. For those that are new or just resumed, also saves the scrollback.
fn begin(subjects: &mut [Subject], looks: &[Look], driver: Driver) -> Vec<Option<Outcome>> {
    let (mut outcomes, mut to_save) = (Vec::new(), Vec::<(usize, &Pane)>::new());
    for (n, (subject, look)) in subjects.iter_mut().zip(looks).enumerate() {
        let outcome = if subject.has_begun {
            subject.objection(look).map(Outcome::Refused)
        } else {
            obstacle(subject, look)
        };
        if !subject.has_begun && outcome.is_none() && look.seen.pane != machine::PaneIs::Contested {
            subject.has_begun = true;
            let Journal { order, rung, processes, .. } = &mut subject.journal;
            let event = if rung.is_none() { "stop.begin" } else { "stop.resumed" };
            rung.get_or_insert(Rung::Record);
            order.log("INFO", event, &[("reason", &order.reason), ("processes", &processes.len())]);
            // Closing the pane ends most of them, with no signal of ours to log.
            for named in processes {
                order.log("INFO", "stop.found", &[("process", &named.name), ("pid", &named.process.pid)]);
            }
            to_save.extend(look.pane.map(|pane| (n, pane)));
        }
        outcomes.push(outcome);
    }
    let texts =
        tmux::capture(&to_save.iter().map(|(_, pane)| *pane).collect::<Vec<_>>(), Capture::Scrollback);
    for ((n, _), text) in to_save.into_iter().zip(texts) {
        outcomes[n] = save_scrollback(&mut subjects[n], text, driver).err();
    }
    outcomes
}

fn save_scrollback(subject: &mut Subject, text: Option<String>, driver: Driver) -> Result<(), Outcome> {
    let journal = &mut subject.journal;
    match scrollback::save(&journal.order, text) {
        Ok(path) => {
            journal.order.log("INFO", "stop.scrollback", &[("path", &path.display())]);
            journal.scrollback = Some(path);
        }
        Err(error) => {
            journal.order.log("ERROR", "stop.scrollback-failed", &[("error", &format_args!("{error:#}"))]);
            if driver == Driver::Watcher {
                let command = format!("`supervise stop {}` stops it anyway", journal.order.id);
                return Err(Outcome::Unknown(format!(
                    "its scrollback could not be saved ({command}): {error:#}"
                )));
            }
            subject.note_unsaved("its scrollback", &error);
        }
    }
    Ok(())
}

/// Every round of signals tries `kill-pane` again.
fn action(rung: Rung, shell: String) -> Option<Action> {
    match rung {
        Rung::Interrupt | Rung::InterruptAgain => Some(Action::Interrupt),
        Rung::TermAgent => None,
        Rung::Exit => Some(Action::Exit { shell }),
        _ => Some(Action::Close),
    }
}

fn signals_for(rung: Rung) -> &'static [Signal] {
    match rung {
        // A suspended process acts on TERM only once it runs again.
        Rung::TermAgent | Rung::Term => &[Signal::TERM, Signal::CONT],
        Rung::Kill | Rung::KillAgain => &[Signal::KILL],
        _ => &[],
    }
}

/// A stop that tmux or a person cut short stays on disk for the watcher. One that never began leaves no trace.
fn conclude(mut subject: Subject, outcome: Outcome) -> Report {
    let journal = &mut subject.journal;
    journal.owner = None;
    let is_unfinished =
        matches!(outcome, Outcome::Unknown(_) | Outcome::Postponed(_)) && journal.rung > Some(Rung::Record);
    log::failure("state.failed", if is_unfinished { journal.save() } else { journal.discard() });
    Report::new(subject, outcome)
}
