//! The agents that sleep, each in the pane of its sleeper.

use std::collections::BTreeMap;

use super::Clues;
use crate::clients;
use crate::model::id::AgentId;
use crate::observe::found::FoundAgent;
use crate::observe::sighting::Identity;
use crate::observe::sleep::Sleep;
use crate::sys::process::ProcessId;
use crate::sys::tmux::Pane;

/// Each takes the place of its last process, unless it has one that runs.
pub fn add(clues: &Clues, sleeps: &BTreeMap<AgentId, Sleep>, agents: &mut Vec<(FoundAgent, Identity)>) {
    for (id, sleep) in sleeps.iter().filter(|(_, sleep)| sleep.keeps_its_place()) {
        let Some(tracked) = clues.index.agents.get(id) else { continue };
        let Some(client) = clients::named(&tracked.profile.client) else { continue };
        if let Some(n) = agents.iter().position(|(_, identity)| identity.id == *id) {
            if !agents[n].0.process.as_ref().is_some_and(ProcessId::is_gone) {
                continue;
            }
            agents.swap_remove(n);
        }
        let sleeper = sleep.sleeper.as_ref().and_then(ProcessId::info);
        let is_its = |pane: &&Pane| match &sleeper {
            Some(sleeper) => pane.at.has_pid(sleeper.session),
            None => tracked.run.at.as_ref().is_some_and(|at| at.same_place(&pane.at)),
        };
        let at =
            clues.scan.servers.panes().find(is_its).map(|pane| pane.at.clone()).or(tracked.run.at.clone());
        let agent = clues.solo(client, tracked.run.process.clone(), at);
        let agent = FoundAgent { record: None, sleep: Some(sleep.clone().into()), ..agent };
        agents.push((agent, Identity { id: id.clone(), resumed_from: None }));
    }
}
