//! What is known before any agent has been found, and an agent as those clues describe it.

use std::collections::{HashMap, HashSet};

use crate::clients::{self, Client};
use crate::model::hosting::Hosting;
use crate::model::team::Team;
use crate::observe::found::{FoundAgent, Role};
use crate::observe::hook_record::{HookRecord, storable};
use crate::observe::index::{Index, Tracked};
use crate::observe::teams::evidence::PaneScan;
use crate::sys::process::{self, Env, ProcessId, Table};
use crate::sys::tmux::{Found, PaneRef};

pub struct Clues<'a> {
    pub scan: &'a PaneScan<'a>,
    pub teams: &'a [Team],
    pub records: &'a [HookRecord],
    pub index: &'a Index,
    pub table: &'a Table,
    tracked_by_process: HashMap<&'a ProcessId, &'a Tracked>,
    record_by_process: HashMap<&'a ProcessId, &'a HookRecord>,
}

/// The agents that have been found so far.
#[derive(Default)]
pub(super) struct Findings {
    agents: Vec<FoundAgent>,
    processes: HashSet<ProcessId>,
    by_pane: HashMap<PaneRef, Vec<usize>>,
}

impl Findings {
    pub fn push(&mut self, agent: FoundAgent) {
        self.processes.extend(agent.process.clone());
        if let Some(at) = &agent.at {
            self.by_pane.entry(at.clone()).or_default().push(self.agents.len());
        }
        self.agents.push(agent);
    }

    pub fn in_pane(&self, at: &PaneRef) -> impl Iterator<Item = &FoundAgent> {
        self.by_pane.get(at).into_iter().flatten().map(|&n| &self.agents[n])
    }

    pub fn into_agents(self) -> Vec<FoundAgent> {
        self.agents
    }
}

impl<'a> Clues<'a> {
    pub fn new(
        scan: &'a PaneScan<'a>,
        teams: &'a [Team],
        records: &'a [HookRecord],
        index: &'a Index,
        table: &'a Table,
    ) -> Self {
        let with_process = |tracked: &'a Tracked| Some((tracked.run.process.as_ref()?, tracked));
        Self {
            scan,
            teams,
            records,
            index,
            table,
            tracked_by_process: index.agents.values().rev().filter_map(with_process).collect(),
            record_by_process: records.iter().map(|record| (&record.process, record)).collect(),
        }
    }

    /// What the index has for this process, or with none for this pane.
    pub(super) fn tracked(&self, process: Option<&ProcessId>, at: Option<&PaneRef>) -> Option<&Tracked> {
        let is_in_pane = |tracked: &&Tracked| tracked.run.process.is_none() && tracked.run.at.as_ref() == at;
        match process {
            Some(process) => self.tracked_by_process.get(process).copied(),
            None => self.index.agents.values().find(is_in_pane),
        }
    }

    /// Adds the agent that this process carries, unless it is among `agents`.
    pub(super) fn add(&self, agents: &mut Findings, client: &str, process: &ProcessId, at: Option<PaneRef>) {
        let Some(client) = clients::named(client) else { return };
        if !agents.processes.contains(process) {
            // While its server does not answer, an agent is where it was last seen.
            let at = at.or_else(|| self.tracked(Some(process), None)?.run.at.clone());
            agents.push(self.solo(client, Some(process.clone()), at));
        }
    }

    /// The agent with this process in this pane, as one that has no team.
    pub(super) fn solo(
        &self,
        client: &'static dyn Client,
        process: Option<ProcessId>,
        at: Option<PaneRef>,
    ) -> FoundAgent {
        let tracked = self.tracked(process.as_ref(), at.as_ref());
        let record_of = |process: Option<&ProcessId>| self.record_by_process.get(process?).copied();
        let own = record_of(process.as_ref());
        let inside = match tracked {
            Some(tracked) => tracked.run.inside.clone(),
            None => process.as_ref().filter(|_| own.is_none()).and_then(ProcessId::inside_sandbox),
        };
        let record = own.or_else(|| record_of(inside.as_ref()));
        let (home, cwd) = match (record, tracked, &process) {
            (Some(record), ..) => (record.home.clone(), record.cwd.clone()),
            (_, Some(tracked), _) => (tracked.run.home.clone(), tracked.run.cwd.clone()),
            (.., Some(process)) => (
                storable(client.home(&Env::of(process.pid))),
                storable(process::cwd(process.pid).unwrap_or_default()),
            ),
            (None, None, None) => Default::default(),
        };
        let pane = match at.as_ref().map(|at| self.scan.servers.find(at)) {
            Some(Found::Same(pane)) => Some(pane.clone()),
            _ => None,
        };
        let hosting = tracked.and_then(|tracked| tracked.hosting.clone());
        FoundAgent {
            client,
            team: None,
            role: Role::Solo,
            process,
            inside,
            at,
            pane,
            cwd,
            home,
            record: record.cloned().map(Box::new),
            session: record.and_then(HookRecord::session).or_else(|| tracked?.profile.session.clone()),
            hosting: hosting.map(|hosting| Hosting { is_shown: false, ..hosting }),
            is_moving: false,
            sleep: None,
        }
    }
}
