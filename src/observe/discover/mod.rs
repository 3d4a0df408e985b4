//! Who is there: members, agents with hooks, agents without, those that have just exited, and those that sleep.

mod asleep;
mod clues;
mod exited;
mod hosted;
pub mod identity;
mod members;
mod resumed;
mod unhooked;

use std::collections::{BTreeMap, HashMap};

use crate::model::id::AgentId;
use crate::observe::sleep::Sleep;

pub use clues::Clues;
use clues::Findings;

use crate::observe::found::FoundAgent;
use crate::observe::sighting::Identity;
use crate::sys::process::ProcessId;
use crate::sys::tmux::PaneRef;

/// The surest clues come first, and no process is added twice.
pub fn agents(clues: &Clues, sleeps: &BTreeMap<AgentId, Sleep>) -> Vec<(FoundAgent, Identity)> {
    let mut agents = Findings::default();
    members::teammates(clues).into_iter().for_each(|teammate| agents.push(teammate));
    add_hooked(clues, &mut agents);
    add_remembered(clues, &mut agents);
    for (pane, front) in &clues.scan.fronts {
        unhooked::add(clues, &mut agents, pane, front);
    }
    let mut agents = agents.into_agents();
    hosted::follow(clues, &mut agents);

    let former: Vec<&ProcessId> = clues.index.agents.values().flat_map(|tracked| &tracked.former).collect();
    agents.retain(|agent| agent.process.as_ref().is_none_or(|process| !former.contains(&process)));
    let is_present = |agent: &FoundAgent| {
        agent.teammate().is_some() || agent.process.as_ref().is_some_and(|process| !process.is_gone())
    };
    let (present, gone) = agents.into_iter().partition(is_present);
    let mut agents = unhooked::without_launchers(present);
    exited::add(clues, &mut agents, gone);
    members::mark_leads(&mut agents, clues.teams);
    let mut identified = identity::assign(agents, clues.index);
    asleep::add(clues, sleeps, &mut identified);
    identified
}

/// An agent whose hooks have fired is in the pane whose first process is among its ancestors.
fn add_hooked(clues: &Clues, agents: &mut Findings) {
    let by_pid: HashMap<u32, &PaneRef> =
        clues.scan.servers.panes().filter_map(|pane| Some((pane.at.pane_pid?, &pane.at))).collect();
    let pane_begun_by = |process: &ProcessId| {
        by_pid.get(&process.pid).copied().filter(|pane| is_first_process(process, pane))
    };
    for record in clues.records.iter().filter(|record| record.process.is_local()) {
        let lineage = record.lineage.processes();
        let is_lead = clues.teams.iter().any(|team| team.lead.process == record.process);
        if is_lead || !lineage.is_empty() {
            clues.add(
                agents,
                &record.client,
                &record.process,
                lineage.iter().find_map(pane_begun_by).cloned(),
            );
        }
    }
}

/// Of a dead pane's process only the pid is known.
fn is_first_process(process: &ProcessId, pane: &PaneRef) -> bool {
    process.is_local()
        && match pane.pane_start {
            Some(start) => start == process.start,
            None => process.is_gone() && pane.server.start <= process.start,
        }
}

/// The agents that the last snapshot listed in a pane or under a daemon.
fn add_remembered(clues: &Clues, agents: &mut Findings) {
    for tracked in clues.index.agents.values().filter(|tracked| !tracked.was_teammate && !tracked.is_hidden) {
        if let Some(process) = &tracked.run.process
            && process.is_local()
            && (tracked.run.at.is_some() || tracked.hosting.is_some())
        {
            clues.add(agents, &tracked.profile.client, process, tracked.run.at.clone());
        }
    }
}
