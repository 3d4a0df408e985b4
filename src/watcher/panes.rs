//! What the watcher keeps on agents' panes: three options, and a listener for OSC 7501.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::engine::tap;
use crate::model::health::ConcernKind;
use crate::model::id::AgentId;
use crate::observe::snapshot::Snapshot;
use crate::sys::tmux::{self, Pane, PaneCommand, PaneRef, Servers};

const OPTION: &str = "@supervise_state";
const CONCERN: &str = "@supervise_concern";
/// Set on the pane of a sleeper that is unread.
const UNREAD: &str = "@supervise_unread";
/// A listener that cannot start is not tried at every pass.
const RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Panes {
    marked: Vec<PaneRef>,
    /// What each pane's `CONCERN` and `UNREAD` were last set to.
    concerns: HashMap<PaneRef, (Option<ConcernKind>, bool)>,
    tapped: HashMap<AgentId, Instant>,
}

impl Panes {
    pub fn review(&mut self, snapshot: &Snapshot, binary: &Path) {
        // Of two agents in one pane, the one that most needs a person comes first, and is kept.
        let states: HashMap<&PaneRef, (&Pane, &str)> = snapshot
            .agents
            .iter()
            .rev()
            .filter_map(|agent| agent.pane.as_ref().map(|pane| (&pane.at, (pane, agent.state.name()))))
            .collect();
        let outdated = states.values().filter(|(pane, state)| pane.mark != *state);
        let mut actions: Vec<_> = outdated
            .map(|(pane, state)| (*pane, PaneCommand::Set { option: OPTION, value: Some((*state).into()) }))
            .collect();
        self.marked.retain(|old| !states.keys().any(|at| at.same_place(old)));
        actions.extend(self.unmark(&snapshot.servers));
        self.marked = states.into_keys().cloned().collect();

        self.concerns.retain(|at, _| self.marked.contains(at));
        let mut seen = HashSet::new();
        for (agent, pane) in snapshot
            .agents
            .iter()
            .filter_map(|agent| Some((agent, agent.pane.as_ref()?)))
            .filter(|(_, pane)| seen.insert(&pane.at))
        {
            let kind = agent.health.concerns.first().map(|concern| concern.kind);
            let is_unread = agent.is_asleep() && agent.is_unread;
            if self.concerns.insert(pane.at.clone(), (kind, is_unread)) != Some((kind, is_unread)) {
                actions
                    .push((pane, PaneCommand::Set { option: UNREAD, value: is_unread.then(|| "1".into()) }));
                actions.push((
                    pane,
                    PaneCommand::Set { option: CONCERN, value: kind.map(|kind| kind.name().into()) },
                ));
            }
        }
        self.tapped.retain(|_, at| at.elapsed() < RETRY);
        for agent in &snapshot.agents {
            if let Some(action) = tap::attach(agent, binary).filter(|_| !self.tapped.contains_key(&agent.id))
            {
                self.tapped.insert(agent.id.clone(), Instant::now());
                actions.push(action);
            }
        }
        // What fails here is still outdated at the next pass.
        tmux::perform(&actions);
    }

    fn unmark<'a>(&self, servers: &'a Servers) -> Vec<(&'a Pane, PaneCommand)> {
        let is_marked = |pane: &&Pane| self.marked.iter().any(|old| old.same_place(&pane.at));
        servers
            .panes()
            .filter(is_marked)
            .flat_map(|pane| {
                [OPTION, CONCERN, UNREAD].map(|option| (pane, PaneCommand::Set { option, value: None }))
            })
            .collect()
    }

    /// A mark that nobody keeps current would be a stuck state.
    pub fn clear(self) {
        let servers = Servers::ask(self.marked.iter().map(|pane| &pane.socket));
        tmux::perform(&self.unmark(&servers));
    }
}
