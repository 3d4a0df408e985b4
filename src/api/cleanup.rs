//! Closing the proven orphans on every server, and naming what is only suspected.

use std::collections::HashSet;

use anyhow::Result;

use super::context::Context;
use super::{agent, stop};
use crate::engine::config::Config;
use crate::engine::stop::Report;
use crate::engine::stop::plan::{self, Abandoned, PickedForStop};
use crate::engine::{self, expiry, stale_files};
use crate::model::action::{Cleanup, Target};
use crate::model::outcome::{Candidate, CleanedUp, LeftRunning, Progress, Suspect};
use crate::model::process::NamedProcess;
use crate::model::report::PathText;
use crate::observe::agent::Agent;
use crate::observe::leftovers::{self, Leftover};
use crate::observe::processes::descendants::DESCENDANTS;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::sys::process::{Info, Table, measure};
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
        let config = Config::load();
        let spare = if cleanup.processes { config.spare()? } else { config.spare().unwrap_or_default() };
        outcome.left_running = left_running(&snapshot, &reports, spare);
        if cleanup.processes {
            end_own(cx, &mut outcome);
        }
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

fn left_running(snapshot: &Snapshot, reports: &[Report], spare: &[String]) -> Vec<LeftRunning> {
    let told: Vec<&NamedProcess> = reports
        .iter()
        .flat_map(|report| [&report.running, &report.spared, &report.suspects])
        .flatten()
        .collect();
    let (mut found, table) = (leftovers::find(snapshot, &told), Table::default());
    let agents: Vec<Info> =
        snapshot.agents.iter().filter_map(|agent| agent.process.as_ref()?.info()).collect();
    let in_use: HashSet<u32> = table.descend(agents, |_| true).iter().map(|info| info.pid).collect();
    let mut own = HashSet::new();
    for file in DESCENDANTS.all() {
        for info in engine::leftovers::own(&file, spare, &table) {
            if !in_use.contains(&info.pid)
                && own.insert(info.pid)
                && found.iter().all(|left| left.process.process != info.id())
            {
                let process = NamedProcess::because(&info, "the agent started it");
                found.push(Leftover { agent: file.name.clone(), agent_pid: file.agent.pid, process });
            }
        }
    }
    let mut listeners =
        measure::listeners(&found.iter().map(|left| left.process.process.pid).collect::<Vec<_>>());
    let entry = |Leftover { agent, agent_pid, process }| {
        let pid = process.process.pid;
        let ports = listeners.remove(&pid).unwrap_or_default();
        LeftRunning {
            process,
            agent,
            agent_pid,
            ports,
            memory_bytes: measure::own_memory(pid),
            is_own: own.contains(&pid),
        }
    };
    found.into_iter().map(entry).collect()
}

fn end_own(cx: &Context, outcome: &mut CleanedUp) {
    if !cx.dry_run {
        let own = outcome.left_running.iter().filter(|left| left.is_own);
        engine::leftovers::end(&own.map(|left| (&*left.agent, left.process.clone())).collect::<Vec<_>>());
    }
    let is_ended = |left: &mut LeftRunning| left.is_own && (cx.dry_run || left.process.process.is_gone());
    outcome.ended = outcome.left_running.extract_if(.., is_ended).collect();
    let survivors = outcome.left_running.iter().filter(|left| left.is_own);
    outcome
        .problems
        .extend(survivors.map(|left| format!("pid {} could not be ended", left.process.process.pid)));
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
