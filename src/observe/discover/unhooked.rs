//! Agents that only their command lines give away, and the launchers that could pass for them.

use std::collections::HashSet;
use std::time::Duration;

use super::clues::{Clues, Findings};
use crate::clients::Client;
use crate::observe::found::FoundAgent;
use crate::observe::hook_record;
use crate::observe::index::Tracked;
use crate::observe::teams::evidence::Front;
use crate::sys::process::{self, Env, Info, ProcessId, kind};
use crate::sys::tmux::Pane;

/// A launcher has started the real client well within this time.
const LAUNCH: Duration = Duration::from_secs(30);

/// A child has become its own program well within this time, however busy the machine.
const FORKING: Duration = Duration::from_secs(2);

/// Adds the agent at the front of this pane, unless it is among `agents`.
pub fn add(clues: &Clues, agents: &mut Findings, pane: &Pane, front: &Front) {
    let Some(client) = front.client else { return };
    if agents.in_pane(&pane.at).any(|agent| is_surely_in_front(agent, front)) {
        return;
    }
    let info = real_client(clues, client, front.info.clone());
    // A launcher outlives its client for a moment, and is no new agent then.
    let was_launched_by_it = |tracked: &Tracked| {
        let is_later = |process: &ProcessId| process.start > info.start && process.is_gone();
        tracked.run.at.as_ref() == Some(&pane.at)
            && tracked.profile.client == client.name()
            && tracked.run.process.as_ref().is_some_and(is_later)
    };
    if !clues.index.agents.values().any(was_launched_by_it)
        && !hook_record::lineage(&info, client).processes().is_empty()
    {
        clues.add(agents, client.name(), &info.id(), Some(pane.at.clone()));
    }
}

/// True if this agent is what runs at the front, and cannot be a launcher that has yet to start its client.
fn is_surely_in_front(agent: &FoundAgent, front: &Front) -> bool {
    let info = agent.process.as_ref().and_then(ProcessId::info);
    let is_settled =
        agent.record.is_some() || agent.teammate().is_some() || front.info.start.elapsed() > LAUNCH;
    is_settled && info.is_some_and(|info| info.group == front.info.group)
}

/// An npm launcher stays as the parent of the real client, whose pid is the one in its files.
fn real_client(clues: &Clues, client: &dyn Client, mut info: Info) -> Info {
    while !client.vouches_for(&info.id(), &client.home(&Env::of(info.pid))) {
        let is_client = |child: &&Info| {
            let argv = process::argv(info.pid);
            let below = Front::read((*child).clone());
            // Between fork and exec, any helper of the client's has the client's own command line.
            child.group == info.group
                && (child.start.elapsed() > FORKING || below.argv != argv)
                && below.client.is_some_and(|its| its.name() == client.name())
                && may_launch(&argv, &below.argv)
        };
        let Some(child) = clues.table.children(info.pid).iter().find(is_client) else { break };
        info = child.clone();
    }
    info
}

/// A launcher is a script, or passes its arguments on. A client also runs its own program, as in `codex --version`.
fn may_launch(parent: &[String], child: &[String]) -> bool {
    match kind::is_shell(parent) {
        // A script's subshells have its command line.
        true => !kind::is_shell(child),
        false => {
            kind::is_interpreter(kind::program(parent)) || kind::arguments(parent) == kind::arguments(child)
        }
    }
}

/// Drops a launcher that was taken for the agent before it had started the real one.
pub fn without_launchers(mut agents: Vec<FoundAgent>) -> Vec<FoundAgent> {
    let is_bare =
        |agent: &FoundAgent| agent.record.is_none() && agent.hosting.is_none() && agent.teammate().is_none();
    if agents.iter().any(is_bare) {
        let parents: HashSet<u32> =
            agents.iter().filter_map(|agent| Some(agent.process.as_ref()?.info()?.parent)).collect();
        agents.retain(|agent| {
            !is_bare(agent) || agent.process.as_ref().is_none_or(|process| !parents.contains(&process.pid))
        });
    }
    agents
}
