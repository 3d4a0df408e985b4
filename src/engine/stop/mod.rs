//! Stopping agents: all at once, one tmux call per server for each round of steps.

mod aftermath;
mod job;
mod machine;
pub mod plan;
mod progress;
mod report;
mod running;
pub mod scrollback;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use crate::observe::processes::occupancy::Occupant;
pub use job::Job;
pub use machine::Step;
pub use progress::{STOPS, StopProgress};
pub use report::{Outcome, Report};

use crate::clients;
use crate::model::id::AgentId;
use crate::model::process::NamedProcess;
use crate::model::profile::full_name;
use crate::observe::kept;
use crate::observe::presence::{self, Presence};
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::suspects::Lifetime;
use crate::sys::process::{self, ProcessId, Signal, Table};
use crate::sys::store::log::{self, log};
use crate::sys::suggest;
use crate::sys::tmux::{self, Action, Capture, Found, Pane, Servers};
use machine::Next;
use running::{Look, RunningStop};

/// Longer than any stop takes, so an owner that is still at it by then has been suspended.
const OWNER_TIMEOUT: Duration = Duration::from_secs(15);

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
    pub id: AgentId,
    pub name: String,
    pub team: Option<String>,
    /// The first release stored none.
    #[serde(default)]
    pub full_name: Option<String>,
    pub reason: String,

    pub occupant: Occupant,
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
    /// Set if it runs under its client's daemon. The occupant of its pane then only shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
}

impl Order {
    /// `alpha@api (%3)`.
    pub fn label(&self) -> String {
        let name = self.full_name.clone().unwrap_or_else(|| full_name(&self.name, self.team.as_deref()));
        let pane = self.occupant.pane.as_ref().map_or(String::new(), |pane| format!(" ({})", pane.id));
        name + &pane
    }

    /// Whether the agent has been marked as kept since the order was given.
    pub fn is_overruled(&self) -> bool {
        kept::since(&self.id, self.process()).is_some_and(|since| Some(since) != self.kept_since)
    }

    /// Whether it is for this run of this agent. A resumed agent keeps its id, and has another process.
    pub fn is_for(&self, id: &AgentId, process: Option<&ProcessId>) -> bool {
        let is_its =
            |process| Some(process) == self.process() || Some(process) == self.occupant.agent.as_ref();
        self.id == *id && (self.process().is_none() || process.is_none_or(is_its))
    }

    /// The process that carries the conversation.
    fn process(&self) -> Option<&ProcessId> {
        self.job.as_ref().map(|job| &job.process).or(self.occupant.agent.as_ref())
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.folder.iter().chain(&self.start_folder).cloned().collect()
    }

    /// `None` if not even the agent's pane is known to have run here.
    fn lifetime(&self) -> Option<Lifetime> {
        let (agent, pane) = (self.process(), self.occupant.pane.as_ref());
        agent.or(pane.map(|pane| &pane.server)).filter(|process| process.is_local())?;
        Some(Lifetime {
            agent_pid: agent.map(|agent| agent.pid),
            from: agent.map(|agent| agent.start).or(pane.and_then(|pane| pane.pane_start))?,
            until: self.occupant.left.or_else(|| Descendants::load(agent?)?.ended),
            folders: self.folders(),
            pane: pane.cloned(),
        })
    }

    fn log(&self, level: &str, event: &str, more: &[(&str, &dyn std::fmt::Display)]) {
        let pane = self.occupant.pane.as_ref().map_or("-".into(), |pane| pane.id.to_string());
        let team = self.team.as_deref().unwrap_or("-");
        log::write(
            level,
            event,
            &[&[("team", &team as _), ("name", &self.name as _), ("pane", &pane as _)], more].concat(),
        );
    }
}

fn ask_servers(stops: &[RunningStop]) -> Servers {
    Servers::ask(stops.iter().filter_map(|stop| Some(&stop.progress.order.occupant.pane.as_ref()?.socket)))
}

/// What `run` would find at its first look. It changes nothing.
pub fn rehearse(orders: Vec<Order>, spare: &[String]) -> Vec<Report> {
    let stops: Vec<RunningStop> =
        orders.into_iter().map(|order| RunningStop::new(StopProgress::new(order))).collect();
    let (servers, table) = (ask_servers(&stops), Table::default());
    let rehearse = |mut stop: RunningStop| {
        let look = stop.look(&servers, &table, spare);
        let outcome = obstacle(&stop, &look).unwrap_or(Outcome::Possible);
        Report::new(stop, outcome)
    };
    let mut reports: Vec<Report> = stops.into_iter().map(rehearse).collect();
    aftermath::name_suspects(&mut reports, &table);
    reports
}

/// Stops every agent in `orders`, and reports in the same order.
pub fn run(orders: Vec<Order>, spare: &[String], driver: Driver) -> Vec<Report> {
    let (began, ids) = (Instant::now(), orders.iter().map(|order| order.id.clone()).collect::<Vec<_>>());
    let me = process::own_lineage().next().map(|info| info.id());
    let (mut waiting, mut stops, mut reports) = (orders, Vec::new(), Vec::new());
    loop {
        // A second stop of one pane waits for the first, and then finds what that one left.
        for order in std::mem::take(&mut waiting) {
            match StopProgress::claim(&order, &me, began.elapsed() > OWNER_TIMEOUT) {
                Ok(Some(progress)) => stops.push(RunningStop::new(progress)),
                Ok(None) => waiting.push(order),
                Err(error) if driver == Driver::Command => {
                    let mut stop = RunningStop::new(StopProgress::unclaimed(order));
                    stop.note_unsaved(PROGRESS, &error);
                    stops.push(stop);
                }
                Err(error) => reports.push(Report::untouched(order, Outcome::Unknown(format!("{error:#}")))),
            }
        }
        let round = Instant::now();
        let outcomes = advance(&mut stops, spare, driver);
        for (stop, outcome) in std::mem::take(&mut stops).into_iter().zip(outcomes) {
            match outcome {
                Some(outcome) => reports.push(conclude(stop, outcome)),
                None => stops.push(stop),
            }
        }
        if waiting.is_empty() && stops.is_empty() {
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

    reports
}

fn forget_members(reports: &mut [Report]) {
    let is_stopped = |report: &&mut Report| matches!(report.outcome, Outcome::Stopped(_));
    let stopped: Vec<&mut Report> = reports.iter_mut().filter(is_stopped).collect();
    let panes: Vec<_> = stopped.iter().filter_map(|report| report.order.occupant.pane.as_ref()).collect();
    if panes.is_empty() {
        return;
    }
    if let Err(error) = crate::engine::teams::records::forget(&panes) {
        log!(ERROR, "state.failed", error = format_args!("{error:#}"));
        for report in stopped {
            report.unsaved.push(format!("the list of teams: {error:#}"));
        }
    }
}

fn obstacle(stop: &RunningStop, look: &Look) -> Option<Outcome> {
    match look.seen.pane {
        machine::PaneIs::Unknown => Some(Outcome::Unknown(look.detail.clone())),
        _ => stop.objection(look).map(Outcome::Refused),
    }
}

/// One look at every stop, and the step that each is due. `Some` for those that are over.
fn advance(stops: &mut [RunningStop], spare: &[String], driver: Driver) -> Vec<Option<Outcome>> {
    let (servers, table) = (ask_servers(stops), Table::default());
    let looks: Vec<Look> = stops.iter_mut().map(|stop| stop.look(&servers, &table, spare)).collect();
    let mut outcomes = begin(stops, &looks, driver);
    let (mut actions, mut interrupts, mut signals) = (Vec::new(), Vec::new(), Vec::new());
    for ((stop, look), outcome) in stops.iter_mut().zip(looks).zip(&mut outcomes) {
        let (Some(step), None, true) = (stop.progress.step, &outcome, stop.has_begun) else { continue };
        let next = machine::next_move(step, stop.since.elapsed(), look.seen);
        *outcome = match next {
            Next::Wait => None,
            Next::Stopped => Some(Outcome::Stopped(step)),
            Next::Survived => Some(Outcome::Survived),
            Next::Defer => Some(Outcome::Unknown(look.detail.clone())),
            Next::Climb(next) => climb(stop, next, &look, driver).err(),
        };
        if outcome.is_some() {
            continue;
        }
        if let (Next::Climb(next), Some(pane)) = (next, look.pane) {
            match next {
                Step::Interrupt | Step::InterruptAgain => {
                    let first = pane.process.as_ref().map(process::Info::id);
                    interrupts.push((pane, stop.progress.order.occupant.agent.clone().or(first)));
                }
                Step::TermAgent => {}
                Step::Exit => actions.push((pane, Action::Exit { shell: look.detail })),
                // Every round of signals tries `kill-pane` again.
                _ => actions.push((pane, Action::Close)),
            }
        }
        for named in stop.unsignalled(next != Next::Wait) {
            stop.signalled.insert(named.process.clone());
            signals.push((stop.progress.order.clone(), stop.progress.step.unwrap_or(step), named));
        }
    }
    actions.extend(guarded_interrupts(&interrupts));
    for ((pane, _), answer) in actions.iter().zip(tmux::perform(&actions)) {
        if let Err(error) = answer {
            log!(ERROR, "stop.step-failed", pane = pane.at.id, error = error);
        }
    }
    signals.iter().for_each(|(order, step, named)| signal(order, *step, named));
    outcomes
}

/// Stores the next step, unless something ends the stop first.
fn climb(stop: &mut RunningStop, next: Step, look: &Look, driver: Driver) -> Result<(), Outcome> {
    if driver == Driver::Watcher
        && (look.pane.is_some() || look.seen.agent)
        && let Some(presence) = find_person(stop)
    {
        return Err(Outcome::Postponed(presence));
    }
    let before = stop.progress.step.replace(next);
    match stop.progress.save() {
        // What is not on disk is not done: a crash would otherwise lose the recorded processes.
        Err(error) if driver == Driver::Watcher => {
            stop.progress.step = before;
            return Err(Outcome::Unknown(format!("{error:#}")));
        }
        Err(error) => stop.note_unsaved(PROGRESS, &error),
        Ok(()) => {}
    }
    let order = &stop.progress.order;
    if let Some(job) = order.job.as_ref().filter(|job| !stop.has_acted && job.process.is_alive()) {
        order.log("INFO", "stop.step", &[("step", &"end-job"), ("job", &job.name)]);
        if let Err(error) = job.end(&order.client) {
            stop.progress.step = before;
            return Err(Outcome::Unknown(format!("{error:#}")));
        }
    }
    stop.since = Instant::now();
    stop.has_acted = true;
    stop.signalled.clear();
    stop.progress.order.log("INFO", "stop.step", &[("step", &next.name())]);
    Ok(())
}

/// Asks tmux again, since saving a long scrollback takes time.
fn find_person(stop: &RunningStop) -> Option<Presence> {
    let occupant = &stop.progress.order.occupant;
    let at = occupant.pane.as_ref().filter(|_| !occupant.released)?;
    let client = clients::stored(&stop.progress.order.client);
    let servers = Servers::ask([&at.socket]);
    match servers.find(at) {
        // Ctrl-C can put an interrupted prompt back into the input box, where it would pass for a draft.
        Found::Same(pane) if stop.has_acted => {
            presence::is_at_terminal(&servers, pane).then_some(Presence::Typing)
        }
        Found::Same(pane) => presence::find(&servers, pane, client, occupant.agent.as_ref()),
        Found::Unknown(_) => Some(Presence::Unknown),
        Found::Gone | Found::Respawned => None,
    }
}

fn signal(order: &Order, step: Step, named: &NamedProcess) {
    let (process, pid) = (&named.name, named.process.pid);
    order.log("INFO", "stop.signal", &[("signal", &step.name()), ("process", process), ("pid", &pid)]);
    if let Err(error) = signals_for(step).iter().try_for_each(|&signal| named.process.signal(signal)) {
        log!(ERROR, "stop.step-failed", process = process, pid = pid, error = error);
    }
}

/// Checks that each stop may go on. For those that are new or just resumed, also saves the scrollback.
fn begin(stops: &mut [RunningStop], looks: &[Look], driver: Driver) -> Vec<Option<Outcome>> {
    let (mut outcomes, mut to_save) = (Vec::new(), Vec::<(usize, &Pane)>::new());
    for (n, (stop, look)) in stops.iter_mut().zip(looks).enumerate() {
        let outcome =
            if stop.has_begun { stop.objection(look).map(Outcome::Refused) } else { obstacle(stop, look) };
        if !stop.has_begun && outcome.is_none() && look.seen.pane != machine::PaneIs::Contested {
            stop.has_begun = true;
            let StopProgress { order, step, processes, .. } = &mut stop.progress;
            let event = if step.is_none() { "stop.begin" } else { "stop.resumed" };
            step.get_or_insert(Step::Record);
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
        outcomes[n] = save_scrollback(&mut stops[n], text, driver).err();
    }
    outcomes
}

fn save_scrollback(stop: &mut RunningStop, text: Option<String>, driver: Driver) -> Result<(), Outcome> {
    let progress = &mut stop.progress;
    match scrollback::save(text, &progress.order.name, &progress.order.id) {
        Ok(path) => {
            progress.order.log("INFO", "stop.scrollback", &[("path", &path.display())]);
            progress.scrollback = Some(path);
        }
        Err(error) => {
            progress.order.log("ERROR", "stop.scrollback-failed", &[("error", &format_args!("{error:#}"))]);
            if driver == Driver::Watcher {
                let command =
                    format!("`{}` stops it anyway", suggest::for_target("stop", &progress.order.id));
                return Err(Outcome::Unknown(format!(
                    "its scrollback could not be saved ({command}): {error:#}"
                )));
            }
            stop.note_unsaved("its scrollback", &error);
        }
    }
    Ok(())
}

/// Each agent is seen in front after tmux has named the program there, so the one that tmux will compare is the agent.
fn guarded_interrupts<'a>(agents: &[(&'a Pane, Option<ProcessId>)]) -> Vec<(&'a Pane, Action)> {
    let programs = tmux::capture(&agents.iter().map(|(pane, _)| *pane).collect::<Vec<_>>(), Capture::Program);
    let interrupt = |((pane, agent), program): (&(&'a Pane, Option<ProcessId>), Option<String>)| {
        agent.as_ref()?.info().filter(process::Info::holds_foreground)?;
        Some((*pane, Action::Interrupt { program: program? }))
    };
    agents.iter().zip(programs).filter_map(interrupt).collect()
}

fn signals_for(step: Step) -> &'static [Signal] {
    match step {
        // A suspended process acts on TERM only once it runs again.
        Step::TermAgent | Step::Term => &[Signal::TERM, Signal::CONT],
        Step::Kill | Step::KillAgain => &[Signal::KILL],
        _ => &[],
    }
}

/// A stop that tmux or a person cut short stays on disk for the watcher. One that never began leaves no trace.
fn conclude(mut stop: RunningStop, outcome: Outcome) -> Report {
    let progress = &mut stop.progress;
    progress.owner = None;
    if matches!(outcome, Outcome::Stopped(_)) {
        log::failure(
            "state.failed",
            super::registry::note_stopped(&progress.order.id, |run| {
                progress.order.is_for(&progress.order.id, run)
            }),
        );
    }
    let is_unfinished =
        matches!(outcome, Outcome::Unknown(_) | Outcome::Postponed(_)) && progress.step > Some(Step::Record);
    log::failure("state.failed", if is_unfinished { progress.save() } else { progress.discard() });
    Report::new(stop, outcome)
}
