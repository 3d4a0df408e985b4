//! Stopping agents: all at once, one tmux call per server for each round of steps.

mod aftermath;
mod machine;
pub mod plan;
mod report;
mod running;
pub mod scrollback;

use std::time::{Duration, Instant};

use super::registry;
use crate::model::record::End;

pub use crate::observe::processes::occupancy::Occupant;
pub use report::{Outcome, Report};

use crate::clients;
use crate::engine::channel::Channel;
use crate::engine::stop_orders::{Order, Step, StopProgress};
use crate::model::process::NamedProcess;
use crate::observe::presence::{self, Presence};
use crate::sys::process::{self, Signal, Table};
use crate::sys::store::log::{self, log};
use crate::sys::suggest;
use crate::sys::tmux::{self, Capture, Found, Pane, PaneCommand, Servers};
use machine::StopNext;
use running::{RunningStop, StopSight};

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

/// For each of the orders that are about to put an agent to sleep, why it must not, if so.
pub type LastCheck<'a> = &'a dyn Fn(&[&Order]) -> Vec<Option<String>>;

/// Stops every agent in `orders`, and reports in the same order.
pub fn run(orders: Vec<Order>, spare: &[String], driver: Driver) -> Vec<Report> {
    // Its secrets have gone with that command.
    let give_up = |orders: &[&Order]| {
        vec![Some("the command that was putting it to sleep has ended".into()); orders.len()]
    };
    run_checked(orders, spare, driver, &give_up)
}

pub fn run_checked(orders: Vec<Order>, spare: &[String], driver: Driver, check: LastCheck) -> Vec<Report> {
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
        let outcomes = advance(&mut stops, spare, driver, check);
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

fn obstacle(stop: &RunningStop, look: &StopSight) -> Option<Outcome> {
    match look.seen.pane {
        machine::PaneIs::Unknown => Some(Outcome::Unknown(look.detail.clone())),
        _ => stop.objection(look).map(Outcome::Refused),
    }
}

/// One look at every stop, and the step that each is due. `Some` for those that are over.
fn advance(
    stops: &mut [RunningStop],
    spare: &[String],
    driver: Driver,
    check: LastCheck,
) -> Vec<Option<Outcome>> {
    let (servers, table) = (ask_servers(stops), Table::default());
    let looks: Vec<StopSight> = stops.iter_mut().map(|stop| stop.look(&servers, &table, spare)).collect();
    let mut outcomes = begin(stops, &looks, driver);
    check_sleepers(stops, &mut outcomes, check);
    let (mut actions, mut interrupts, mut signals) = (Vec::new(), Vec::new(), Vec::new());
    for ((stop, look), outcome) in stops.iter_mut().zip(looks).zip(&mut outcomes) {
        let (Some(step), None, true) = (stop.progress.step, &outcome, stop.has_begun) else { continue };
        let next = machine::next_move(step, stop.since.elapsed(), look.seen);
        *outcome = match next {
            StopNext::Wait => None,
            StopNext::Stopped => Some(Outcome::Stopped(step)),
            StopNext::Survived => Some(Outcome::Survived),
            StopNext::Defer => Some(Outcome::Unknown(look.detail.clone())),
            StopNext::Climb(next) => climb(stop, next, &look, driver).err(),
        };
        if outcome.is_some() {
            continue;
        }
        if let (StopNext::Climb(next), Some(pane)) = (next, look.pane) {
            match next {
                Step::Interrupt | Step::InterruptAgain => {
                    let first = pane.process.as_ref().map(process::Info::id);
                    let order = &stop.progress.order;
                    interrupts.push((order.id.clone(), pane, order.occupant.agent.clone().or(first)));
                }
                Step::TermAgent => {}
                Step::Exit => actions.push((pane, PaneCommand::Exit { shell: look.detail })),
                _ if let Some(start_words) = stop.progress.order.successor.clone() => {
                    actions.push((pane, PaneCommand::Succeed { start_words }))
                }
                // Every round of signals tries `kill-pane` again.
                _ => actions.push((pane, PaneCommand::Close)),
            }
        }
        for named in stop.unsignalled(next != StopNext::Wait) {
            stop.signalled.insert(named.process.clone());
            signals.push((stop.progress.order.clone(), stop.progress.step.unwrap_or(step), named));
        }
    }
    actions.extend(Channel::stop_keys(&interrupts));
    for ((pane, _), answer) in actions.iter().zip(tmux::perform(&actions)) {
        if let Err(error) = answer {
            log!(ERROR, "stop.step-failed", pane = pane.at.id, error = error);
        }
    }
    signals.iter().for_each(|(order, step, named)| signal(order, *step, named));
    outcomes
}

fn check_sleepers(stops: &[RunningStop], outcomes: &mut [Option<Outcome>], check: LastCheck) {
    let is_due = |stop: &RunningStop| {
        stop.progress.order.successor.is_some() && stop.progress.step == Some(Step::Record)
    };
    let due = stops.iter().zip(outcomes).filter(|(stop, outcome)| outcome.is_none() && is_due(stop));
    let (orders, outcomes): (Vec<&Order>, Vec<_>) =
        due.map(|(stop, outcome)| (&stop.progress.order, outcome)).unzip();
    if !orders.is_empty() {
        outcomes
            .into_iter()
            .zip(check(&orders))
            .for_each(|(outcome, why)| *outcome = why.map(Outcome::Refused));
    }
}

/// Stores the next step, unless something ends the stop first.
fn climb(stop: &mut RunningStop, next: Step, look: &StopSight, driver: Driver) -> Result<(), Outcome> {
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
        order.log("ERROR", "stop.step-failed", &[("process", process), ("pid", &pid), ("error", &error)]);
    }
}

/// Checks that each stop may go on. For those that are new or just resumed, also saves the scrollback.
fn begin(stops: &mut [RunningStop], looks: &[StopSight], driver: Driver) -> Vec<Option<Outcome>> {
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
            // A pane that a sleeper takes keeps its history.
            to_save.extend(look.pane.filter(|_| order.successor.is_none()).map(|pane| (n, pane)));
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
    let order = &progress.order;
    match outcome {
        // A sleeper that has lost its pane otherwise is waking its agent.
        Outcome::Stopped(_) if order.is_asleep && stop.left_open.is_some() => {}
        Outcome::Stopped(_) if order.is_asleep => {
            _ = log::failure("state.failed", registry::end_sleep(&order.id, End::Stopped))
        }
        Outcome::Stopped(_) => {
            _ = log::failure(
                "state.failed",
                registry::note_stopped(&order.id, order.end(), |run| order.is_for(&order.id, run)),
            )
        }
        _ => {}
    }
    stop.left_open.take_if(|_| order.successor.is_some());
    let is_unfinished =
        matches!(outcome, Outcome::Unknown(_) | Outcome::Postponed(_)) && progress.step > Some(Step::Record);
    log::failure("state.failed", if is_unfinished { progress.save() } else { progress.discard() });
    Report::new(stop, outcome)
}
