//! Each agent's git work tree, and the agents of other teams in it, who may overwrite its changes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::agent::Tree;
use super::sighting::Sighting;
use crate::sys::git::WorkTree;

/// Enough to act on, however many there are.
const MOST_NAMED: usize = 5;

pub fn find(agents: &[Sighting]) -> Vec<Tree> {
    let mut by_folder = HashMap::new();
    let mut trees = vec![Tree::default(); agents.len()];
    let mut groups = HashMap::<PathBuf, Vec<usize>>::new();
    let is_live = |agent: &Sighting| {
        (agent.is_running() || agent.sleep.is_some())
            && agent.process.as_ref().is_some_and(|process| process.is_local())
    };
    for (n, agent) in agents.iter().enumerate().filter(|(_, agent)| is_live(agent)) {
        let read = |folder: &&Path| WorkTree::around(folder).map(|tree| (tree.branch(), tree.root));
        if let Some((branch, root)) = by_folder.entry(agent.workplace()).or_insert_with_key(read) {
            groups.entry(root.clone()).or_default().push(n);
            trees[n].branch = branch.clone();
            trees[n].root = Some(root.clone());
        }
    }
    for group in groups.values() {
        for &n in group {
            let is_stranger = |&&other: &&usize| {
                other != n
                    && agents[other].is_running()
                    && (agents[n].team.is_none() || agents[n].team != agents[other].team)
            };
            let strangers = group.iter().filter(is_stranger).take(MOST_NAMED);
            trees[n].shared_with = strangers.map(|&other| agents[other].id.clone()).collect();
        }
    }
    trees
}
