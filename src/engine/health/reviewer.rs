//! Counts what each agent has changed once its turn is over, on a thread, so that nobody else runs git for it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::thread::JoinHandle;

use jiff::Timestamp;

use crate::engine::worktrees::diff;
use crate::model::health::Checkup;
use crate::model::id::AgentId;
use crate::model::state::State;
use crate::model::worktree::Changes;
use crate::observe::agent::Agent;
use crate::sys::git::WorkTree;

const MOST_CONFLICTS: usize = 50;

/// When its state began, and the last commits of its own checkout and of the main one.
type Occasion = (Timestamp, [Option<Timestamp>; 2]);
type Counts = Vec<(Vec<AgentId>, Option<Changes>)>;

#[derive(Default)]
pub struct Reviewer {
    counted_for: HashMap<AgentId, Occasion>,
    thread: Option<JoinHandle<Counts>>,
}

impl Reviewer {
    /// True while a count is under way.
    pub fn review(&mut self, agents: &[&Agent], checkup: &mut Checkup) -> bool {
        let counts = self.thread.take_if(|thread| thread.is_finished()).and_then(|thread| thread.join().ok());
        for (ids, changes) in counts.into_iter().flatten() {
            checkup
                .agents
                .iter_mut()
                .filter(|(id, _)| ids.contains(id))
                .for_each(|(_, health)| health.changes = changes.clone());
        }
        if self.thread.is_none() {
            self.counted_for.retain(|id, _| checkup.agents.contains_key(id));
            let due = self.due(agents);
            let count = |(tree, ids)| (ids, count(&tree));
            self.thread =
                (!due.is_empty()).then(|| std::thread::spawn(move || due.into_values().map(count).collect()));
        }
        self.thread.is_some()
    }

    fn due(&mut self, agents: &[&Agent]) -> HashMap<PathBuf, (WorkTree, Vec<AgentId>)> {
        let (mut due, mut trees) = (HashMap::new(), HashMap::new());
        for agent in
            agents.iter().filter(|agent| agent.state.is_at_rest() || agent.state == State::Background)
        {
            let Some(root) = &agent.tree.root else { continue };
            let known = trees.entry(root).or_insert_with(|| {
                let tree = WorkTree::at(root)?;
                let commits =
                    [tree.last_commit(), WorkTree::at(&tree.main_root()).and_then(|main| main.last_commit())];
                Some((tree, commits))
            });
            // What is in a shared checkout before an agent's first prompt is not its doing.
            let Some((tree, commits)) =
                known.as_ref().filter(|(tree, _)| tree.is_linked() || agent.has_been_prompted())
            else {
                continue;
            };
            let occasion = (agent.since, *commits);
            if self.counted_for.insert(agent.id.clone(), occasion) != Some(occasion) {
                due.entry(root.clone())
                    .or_insert_with(|| (tree.clone(), Vec::new()))
                    .1
                    .push(agent.id.clone());
            }
        }
        due
    }
}

fn count(tree: &WorkTree) -> Option<Changes> {
    let mut changes = diff::of(tree, None).ok()?.changes;
    changes.conflicts.truncate(MOST_CONFLICTS);
    Some(changes)
}
