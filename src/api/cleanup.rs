//! Closing the proven orphans on every server, and naming what is only suspected.

use anyhow::Result;

use super::context::Context;
use super::{agent, stop};
use crate::engine::stop::Report;
use crate::engine::stop::plan::{self, Abandoned, PickedForStop};
use crate::engine::{expiry, stale_files};
use crate::model::action::{Cleanup, Target};
use crate::model::outcome::{Candidate, CleanedUp, LeftRunning, Progress, Suspect};
use crate::model::report::PathText;
use crate::observe::agent::Agent;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::{leftovers, target};
use crate::sys::process::Table;
use crate::sys::store::log::log;
use crate::sys::{store, suggest};

/// Orphans from before the hooks were installed may be on a server that nothing of ours has recorded.
pub fn query() -> Query<'static> {
    Query { all_servers: true, ..Query::default() }
}

pub fn run(cx: &mut Context, cleanup: &Cleanup) -> Result<CleanedUp> {
    let (snapshot, table) = (cx.look_or_fail(query())?, Table::default());
    let is_meant = |agent: &&Agent| {
        let is_it = |target| target::find_one(&snapshot, target).is_ok_and(|meant| meant.id == agent.id);
        cleanup.targets.as_ref().is_none_or(|targets| targets.iter().any(is_it))
    };
    let (mut outcome, mut plans) = (CleanedUp::default(), Vec::new());
    for agent in snapshot.agents.iter().filter(is_meant) {
        match plan::abandoned(&snapshot, agent) {
            None => {}
            Some(Abandoned::Closable(why)) => {
                plans.push(plan::plan(&snapshot, agent, PickedForStop::ByRule, &why));
                outcome.orphans.push(candidate(agent, why, &table));
            }
            Some(Abandoned::Suspect(why)) => outcome.suspects.push(Suspect {
                agent: agent::entry(&snapshot, agent, Some(&table)),
                candidate: candidate(agent, why, &table),
                command: stop_command(&snapshot, agent),
            }),
        }
    }
    if !outcome.orphans.is_empty() {
        cx.report(Progress::Closing(outcome.orphans.clone()));
    }
    let reports = stop::carry_out(cx, plans)?;
    outcome.results = reports.iter().map(Report::result).collect();
    outcome.problems = snapshot.unreachable();
    outcome.fault = snapshot.fault.clone();
    if cleanup.targets.is_none() {
        outcome.left_running = left_running(&snapshot, &reports);
        remove_stale_files(cx, &snapshot, &mut outcome);
        if !cx.dry_run {
            expiry::files();
        }
    }
    Ok(outcome)
}

fn candidate(agent: &Agent, reason: String, table: &Table) -> Candidate {
    let pane = agent.teammate().map(|teammate| &teammate.member.pane).filter(|pane| pane.server.is_local());
    Candidate {
        full_name: agent.full_name(),
        whereabouts: agent.whereabouts(),
        reason,
        age: pane.and_then(|pane| pane.pane_start).map(|start| start.elapsed()),
        memory_bytes: agent.memory(table),
    }
}

/// `%3` reads better than an id, but may name a pane on each of two servers.
fn stop_command(snapshot: &Snapshot, agent: &Agent) -> String {
    let is_unambiguous = |pane: &String| {
        target::find_one(snapshot, &Target::Word(pane.clone())).is_ok_and(|found| found.id == agent.id)
    };
    let pane = agent.at.as_ref().map(|at| at.id.to_string()).filter(is_unambiguous);
    let force = if agent.is_beyond_reach() { " --force" } else { "" };
    suggest::for_target("stop", &pane.unwrap_or(agent.id.to_string())) + force
}

fn left_running(snapshot: &Snapshot, reports: &[Report]) -> Vec<LeftRunning> {
    let told =
        reports.iter().flat_map(|report| [&report.running, &report.spared, &report.suspects]).flatten();
    let found = leftovers::find(snapshot, &told.collect::<Vec<_>>()).into_iter();
    found
        .map(|left| LeftRunning { process: left.process, agent: left.agent, agent_pid: left.agent_pid })
        .collect()
}

fn remove_stale_files(cx: &Context, snapshot: &Snapshot, outcome: &mut CleanedUp) {
    let just_closed = !cx.dry_run && !outcome.results.is_empty();
    for path in stale_files::find(snapshot, just_closed) {
        if !cx.dry_run {
            if let Err(error) = store::remove(&path) {
                outcome.problems.push(format!("{error:#}"));
                continue;
            }
            log!(INFO, "cleanup.removed", path = path.display());
        }
        outcome.removed.push(PathText::of(&path));
    }
}
