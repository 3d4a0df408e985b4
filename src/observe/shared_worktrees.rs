//! Each agent's git work tree, and the agents of other teams in it, who may overwrite its changes.

use std::collections::HashMap;
use std::path::PathBuf;

use super::agent::{Agent, Neighbour};
use crate::model::state::State;
use crate::sys::git::WorkTree;

/// Enough to act on, however many there are.
const MOST_NAMED: usize = 5;

pub fn mark(agents: &mut [Agent]) {
    let (mut roots, mut groups) = (HashMap::new(), HashMap::<PathBuf, Vec<usize>>::new());
    let is_live =
        |agent: &Agent| agent.state != State::Exited && agent.process.as_ref().is_some_and(|p| p.is_local());
    for (n, agent) in agents.iter_mut().enumerate().filter(|(_, agent)| is_live(agent)) {
        let read = |folder: &PathBuf| WorkTree::around(folder).map(|tree| (tree.branch(), tree.root));
        if let Some((branch, root)) = roots.entry(agent.workplace().to_owned()).or_insert_with_key(read) {
            groups.entry(root.clone()).or_default().push(n);
            agent.branch = branch.clone();
            agent.work_tree = Some(root.clone());
        }
    }
    for group in groups.values() {
        for &n in group {
            let is_stranger = |&&other: &&usize| {
                other != n && (agents[n].team.is_none() || agents[n].team != agents[other].team)
            };
            let neighbour =
                |&other: &usize| Neighbour { id: agents[other].id.clone(), label: agents[other].label() };
            agents[n].shares_tree_with =
                group.iter().filter(is_stranger).take(MOST_NAMED).map(neighbour).collect();
        }
    }
}
