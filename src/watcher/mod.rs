//! The watcher: compares what is wanted with what is true, and closes the gap.
//!
//! It keeps nothing that matters in memory. A grace period that a restart cuts short starts again.

mod alerter;
mod auto_stop;
pub mod counts;
mod ctrl_z;
mod failed_starts;
mod idle_check;
mod launch;
mod panes;
pub mod sentinel;
mod sleepers;
mod team_done;
mod wake;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use launch::{Binary, Stall, detach, ensure, ensure_link, running, stall};

use crate::engine::alerts::Alert;
use crate::engine::config::Config;
use crate::engine::descendants::Recorder;
use crate::engine::health::Monitor;
use crate::engine::limits::Continuer;
use crate::engine::queue::{Drainer, Spool};
use crate::engine::recovery::former_teammates::TeammateNews;
use crate::engine::registry::vouchers;
use crate::engine::stop_orders::StopProgress;
use crate::engine::{expiry, sync};
use crate::model::state::State;
use crate::model::status::Notice;
use crate::observe::agent::Agent;
use crate::observe::hook_record::HOOK_RECORDS;
use crate::observe::index::{INDEX, Tracked};
use crate::observe::merge;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::teams::spawns::{SPAWNS, Spawns};
use crate::sys::clock;
use crate::sys::process::ProcessId;
use crate::sys::store::log::{self, log};
use crate::sys::store::{Lock, LockFile};
use wake::Waker;

/// The safety net, for whatever nothing woke us for.
const SWEEP: Duration = Duration::from_secs(5);
/// For agents whose changes nothing announces.
const POLL: Duration = Duration::from_secs(1);

enum Leaving {
    NoWork,
    Replaced,
    Told,
}

/// Watches until there is nothing to watch. False if another watcher is at it.
pub fn run(stay: bool) -> Result<bool> {
    std::panic::set_hook(Box::new(|panic| log!(ERROR, "watch.panicked", error = panic)));
    let (mut lock, mut waker, binary) = (Lock::open(&launch::lock_name())?, Waker::new()?, Binary::own()?);
    let lock_file = lock.file();
    loop {
        match lock.hold(launch::make_way(), || serve(&mut waker, &binary, &lock_file, stay))?.transpose()? {
            None => return Ok(false),
            // Look again after unlocking: a hook may have committed work while we held the lock.
            Some(Leaving::NoWork) if has_work(&sync::refresh(Query::default())) => {}
            Some(Leaving::Replaced) => return binary.start(stay).map(|()| true),
            Some(Leaving::NoWork | Leaving::Told) => return Ok(true),
        }
    }
}

fn serve(waker: &mut Waker, binary: &Binary, lock_file: &LockFile, stay: bool) -> Result<Leaving> {
    let mut heartbeat = launch::Heartbeat::start()?;
    log!(INFO, "watch.started", pid = std::process::id(), version = env!("CARGO_PKG_VERSION"));
    let (mut stopper, mut alerter, mut panes) =
        (auto_stop::AutoStopper::default(), alerter::Alerter::load(), panes::Panes::default());
    let (mut watched, mut troubles, mut tidied) = (HashSet::new(), Vec::new(), None::<Instant>);
    let (mut drainer, mut counter) = (Drainer::default(), counts::Counter::default());
    let (mut continuer, mut teller) = (Continuer::load(), TeammateNews::default());
    let (mut recorder, mut monitor) = (Recorder::default(), Monitor::load());
    let mut failed_starts = failed_starts::FailedStarts::new();
    let (mut sentinel, mut sleepers) = (sentinel::Sentinel::default(), sleepers::Sleepers::default());
    let (mut linked, mut idle_check) = (None::<Instant>, idle_check::IdleCheck::default());
    log::failure("watch.failed", sentinel.brief(stay));
    waker.watch_state();
    let leaving = loop {
        if !lock_file.is_in_place() {
            // The state folder has been removed, and even a log line would bring it back.
            return Ok(Leaving::Told);
        }
        // At a shutdown, the agents end in no order, and one look too many would record them as closed.
        if waker.was_told_to_stop() && !stopper.is_busy() && !alerter.is_busy() {
            break Leaving::Told;
        }
        heartbeat.beat();
        let began = Instant::now();
        let (config, snapshot) =
            (Config::load(), sync::refresh(Query { watched: Some(&watched), ..Query::default() }));
        let recorded = INDEX.file().written();
        report_new(
            &mut troubles,
            config.error.iter().chain(&snapshot.fault).cloned().chain(snapshot.unreachable()).collect(),
        );
        let mut notices: Vec<Notice> = stopper.collect().iter().map(|text| Notice::new(text, None)).collect();
        // Stops come first, so that no message begins a turn in an agent that is due to go.
        let stops = stopper.review(&snapshot, &config, waker);
        let limits = continuer.review(&snapshot, &config);
        teller.review(&snapshot);
        let delivery = drainer.pass(&snapshot, &config, &stopper.stopping());
        notices.append(&mut drainer.notices);
        let checkup = monitor.review(&snapshot, &config);
        // What the monitor has just found is only in the next snapshot, which then follows at once.
        if checkup == Some(Duration::ZERO) {
            counter.withdraw()
        } else {
            counter.review(&snapshot, recorded)
        }
        let bedtime = sleepers.review(&snapshot, &config, waker);
        let mut others = failed_starts.review(&snapshot);
        others.append(&mut sleepers.alerts);
        others.append(&mut monitor.alerts);
        others.extend(continuer.alerts.drain(..).chain(Alert::of_configuration(&config)));
        let alerts = alerter.review(&snapshot, &config, notices, others);

        snapshot.servers.live().for_each(crate::sys::tmux::reap);
        panes.review(&snapshot, binary.path());
        ctrl_z::undo(&snapshot);
        log::failure("watch.failed", sentinel.review(&snapshot, stay));
        let leftovers = recorder.review(&snapshot, &config);
        let due = [stops, alerts, limits, delivery, checkup, leftovers, bedtime].into_iter().flatten().min();
        if config.alerts.has_channel() && linked.is_none_or(|at| at.elapsed() >= SWEEP) {
            config.hosts.iter().for_each(|host| _ = log::failure("link.failed", ensure_link(&host.name)));
            linked = Some(began);
        }
        if let Some(announced) = alerter.caught_up()
            && tidied.is_none_or(|at| at.elapsed() > Duration::from_secs(3600))
        {
            log::failure("state.failed", expiry::run(announced));
            tidied = Some(began);
        }
        let is_busy = stopper.is_busy() || sleepers.is_busy() || alerter.is_busy();
        if !is_busy {
            if waker.was_told_to_stop() {
                break Leaving::Told;
            }
            if binary.is_replaced() {
                break Leaving::Replaced;
            }
            if !stay && !recorder.is_busy() && !sleepers.is_in_doubt() && !has_work(&snapshot) {
                break Leaving::NoWork;
            }
        }
        watched = processes(&snapshot);
        let (pause, work) = (due.unwrap_or(SWEEP).min(pace(&snapshot)), began.elapsed());
        let is_settled = troubles.is_empty() && stopper.has_no_plans() && !has_doubtful_end(&snapshot);
        let may_skip = due.is_none() && pause == SWEEP && is_settled;
        while !waker.wait(&snapshot, &watched, pause, work)
            && may_skip
            && lock_file.is_in_place()
            && !binary.is_replaced()
            && !sentinel.is_lost()
            && idle_check.finds_no_change(&snapshot)
        {
            heartbeat.beat();
        }
    };
    if matches!(leaving, Leaving::NoWork) {
        sentinel.dismiss();
    }
    if !matches!(leaving, Leaving::Replaced) {
        panes.clear();
    }
    alerter.finish();
    log::write("INFO", "watch.ended", &[("pid", &std::process::id())]);
    Ok(leaving)
}

/// Logs each trouble when it begins, not at every pass.
fn report_new(known: &mut Vec<String>, current: Vec<String>) {
    for trouble in current.iter().filter(|trouble| !known.contains(trouble)) {
        log!(ERROR, "watch.blocked", error = trouble, action = "nothing it affects is stopped");
    }
    *known = current;
}

/// The living processes whose end matters, leads first.
fn processes(snapshot: &Snapshot) -> HashSet<ProcessId> {
    let leads =
        snapshot.agents.iter().filter_map(|agent| Some(agent.teammate()?.lead.as_ref()?.process.clone()));
    let agents =
        snapshot.agents.iter().filter(|agent| agent.is_running()).filter_map(|agent| agent.process.clone());
    let sleepers = snapshot
        .basis
        .sleeps
        .values()
        .flat_map(|sleep| [sleep.sleeper.clone(), sleep.mover.clone()])
        .flatten();
    let stoppers = StopProgress::all().into_iter().filter_map(|progress| progress.owner);
    leads
        .filter(ProcessId::is_alive)
        .chain(agents)
        .chain(stoppers.chain(sleepers).filter(ProcessId::is_alive))
        .collect()
}

/// True while an agent's end may yet turn out to be part of a shutdown.
fn has_doubtful_end(snapshot: &Snapshot) -> bool {
    snapshot.write_error.is_none()
        && snapshot.basis.index.agents.values().any(|tracked| tracked.doubtful_end.is_some())
}

pub fn has_work(snapshot: &Snapshot) -> bool {
    let is_work = |agent: &Agent| match agent.teammate() {
        Some(teammate) if teammate.lead.is_some() => teammate.member.pane.server.is_local(),
        _ => agent.is_asleep() || agent.process.as_ref().is_some_and(ProcessId::is_alive),
    };
    // Its pane's listener or its launcher has yet to say how it ended.
    let is_ending = |tracked: &Tracked| {
        let is_gone = tracked.ended.is_none() && tracked.run.process.as_ref().is_some_and(ProcessId::is_gone);
        is_gone
            && snapshot.unsaved.is_empty()
            && tracked.run.at.as_ref().is_some_and(|at| at.server.is_alive())
    };
    snapshot.agents.iter().any(is_work)
        || snapshot.basis.index.agents.values().any(is_ending)
        || has_doubtful_end(snapshot)
        || !StopProgress::all().is_empty()
        || crate::engine::alerts::outbox::count() > 0
        || Spool::all().iter().any(|spool| !spool.is_empty() && !spool.awaits_resume(snapshot))
        || SPAWNS.all().iter().any(Spawns::is_expecting)
        || HOOK_RECORDS.all().iter().any(|record| record.process.is_alive())
}

/// How soon to look again if nothing wakes us.
fn pace(snapshot: &Snapshot) -> Duration {
    let has_viewers = snapshot.servers.live().any(|server| !server.viewers.is_empty());
    let needs_polling = |agent: &Agent| {
        let sources = &agent.sources;
        let is_announced = sources.osc.is_some() && agent.state != State::Background
            || sources.status.is_some() && !(sources.leads && agent.state == State::Working);
        // A fresh hook may yet be overruled by the screen.
        let is_fresh =
            sources.hooks.as_ref().is_some_and(|hook| clock::since(hook.at) < 2 * merge::REDRAW + POLL);
        let is_unstarted = agent
            .teammate()
            .is_some_and(|mate| mate.member.agent.is_none() && mate.member.joined.elapsed() < 60 * POLL);
        match agent.state {
            State::Asleep => agent.is_unread && has_viewers,
            State::Exited => false,
            _ if is_fresh || is_unstarted => true,
            State::Waiting if agent.asks_several() => true,
            // Only tmux knows when a person looks at the pane.
            State::Done if has_viewers => true,
            _ if is_announced || agent.pane.is_none() => false,
            state => sources.hooks.is_none() || matches!(state, State::Working | State::Waiting),
        }
    };
    // Only the screen tells that a wide mode was left. On Linux, the terminal of an agent at rest wakes us.
    let may_narrow_unseen =
        |agent: &Agent| !agent.state.is_at_rest() || !cfg!(target_os = "linux") && has_viewers;
    if snapshot.agents.iter().any(needs_polling)
        || vouchers::wide_agents(snapshot).any(|(agent, _)| may_narrow_unseen(agent))
        || SPAWNS.all().iter().any(Spawns::is_expecting)
    {
        POLL
    } else {
        SWEEP
    }
}
