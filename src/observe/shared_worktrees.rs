//! Agents of different teams in one git work tree, where they overwrite each other's changes.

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
    for (n, agent) in agents.iter().enumerate().filter(|(_, agent)| is_live(agent)) {
        let root = roots.entry(agent.workplace()).or_insert_with_key(|folder| WorkTree::around(folder));
        root.iter().for_each(|tree| groups.entry(tree.root.clone()).or_default().push(n));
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
