//! One look at everything. The commands and the watcher all start from here.

use std::collections::HashSet;
use std::path::PathBuf;

use super::agent::Agent;
use super::discover::Discovery;
use super::hook_record::{self, HookRecord};
use super::teams::evidence::PaneScan;
use super::teams::file;
use super::teams::membership::{self, Unsaved};
use super::teams::spawns::Spawns;
use super::tracking::Memory;
use super::{secretary, shared_worktrees, states};
use crate::engine::keep;
use crate::model::team::Team;
use crate::sys::clock;
use crate::sys::process::{Env, Info, ProcessId, StatCache, Table};
use crate::sys::store::log;
use crate::sys::tmux::{Inherited, Pane, Servers};

pub struct Snapshot {
    /// Grouped by team; among teams and within each, whoever most needs a person comes first.
    pub agents: Vec<Agent>,
    pub servers: Servers,
    /// Why the teams could not be read or kept current. Nothing is stopped automatically while this is set.
    pub fault: Option<String>,
    /// The fault is only that the teams could not be written, as on a full disk. The view itself is current.
    pub is_unsaved: bool,
}

pub fn survey() -> Snapshot {
    survey_watching(&HashSet::new())
}

/// `watched` holds the processes that the caller knows to have been alive until a moment ago.
pub fn survey_watching(watched: &HashSet<ProcessId>) -> Snapshot {
    survey_with(watched, Vec::new(), &[])
}

/// Also brings the screens of these panes, at no further call to tmux.
pub fn survey_showing(panes: &[Pane]) -> Snapshot {
    survey_with(&HashSet::new(), Vec::new(), panes)
}

/// Also finds the servers whose sockets are in no usual place, by what their panes have inherited.
pub fn survey_far(table: &Table) -> Snapshot {
    let servers = table.all().filter(|info| info.name.starts_with("tmux"));
    // On macOS the environment of a system shell cannot be read, though that of a program under it can.
    let inherited = |server: &Info| {
        let panes = table.children(server.pid).to_vec();
        let below = table.descend(panes, |info| !info.name.starts_with("tmux"));
        let names_it = |env: &Env| Inherited::from(env).is_some_and(|tmux| tmux.server_pid == server.pid);
        below.iter().map(|info| Env::of(info.pid)).find(names_it)
    };
    let environments = servers.filter_map(inherited);
    let ours = environments.filter(|env| env.path("HOME") == Some(crate::sys::store::user_home()));
    survey_with(&HashSet::new(), ours.filter_map(|env| Some(Inherited::from(&env)?.socket)).collect(), &[])
}

fn survey_with(watched: &HashSet<ProcessId>, more_sockets: Vec<PathBuf>, shown: &[Pane]) -> Snapshot {
    let _cache = StatCache::begin();
    let (time, memory, table) = (clock::now(), Memory::load(), Table::default());
    let (records, spawns) = (HookRecord::all(), Spawns::all());
    let (known, mut fault) = match file::load() {
        Ok(teams) => (teams, None),
        Err(error) => (Vec::new(), Some(format!("{error:#}"))),
    };
    let members = known.iter().flat_map(|team| &team.members).map(|member| &member.pane);
    let panes = members.chain(memory.agents.values().filter_map(|tracked| tracked.at.as_ref()));
    let mut sockets = hook_record::sockets(&records);
    sockets.extend(panes.filter(|pane| pane.server.is_alive()).map(|pane| pane.socket.clone()));
    sockets.extend(spawns.iter().map(|spawns| spawns.socket.clone()).filter(|socket| socket.exists()));
    sockets.extend(more_sockets);
    let servers = Servers::ask_all(sockets, shown);

    let hook_evidence: Vec<_> = records.iter().map(HookRecord::evidence).collect();
    let scan = PaneScan::new(&servers, &hook_evidence, Some(&table));
    let mut is_unsaved = false;
    let teams = match fault {
        Some(_) => known,
        None => {
            membership::reconcile(known, &scan, &table, watched).unwrap_or_else(|Unsaved { teams, error }| {
                fault = Some(format!("{error:#}"));
                is_unsaved = true;
                teams
            })
        }
    };
    let mut agents =
        Discovery { scan: &scan, teams: &teams, records: &records, memory: &memory, table: &table }.agents();
    let tracked = states::settle(&mut agents, &memory, &servers, time);
    keep::mark(&mut agents);
    shared_worktrees::mark(&mut agents);
    secretary::mark(&mut agents, &servers);
    sort(&mut agents);

    // A dead agent's record is still evidence while it has a team, or while a server has not answered.
    let is_evidence = |process: &ProcessId| {
        let is_in = |team: &Team| {
            team.lead.process == *process || team.members.iter().any(|m| m.agent.as_ref() == Some(process))
        };
        teams.iter().any(is_in) || spawns.iter().any(|spawns| spawns.lead.process == *process)
    };
    if log::failure("state.failed", memory.save(tracked, time)).is_some()
        && fault.is_none()
        && servers.failures().next().is_none()
    {
        for record in records.iter().filter(|record| {
            !watched.contains(&record.process) && record.process.is_gone() && !is_evidence(&record.process)
        }) {
            log::failure("state.failed", record.discard());
        }
    }
    Snapshot { agents, servers, fault, is_unsaved }
}

fn sort(agents: &mut [Agent]) {
    agents.sort_by_cached_key(|agent| (agent.state, agent.since, agent.id.clone()));
    let order: Vec<_> = agents.iter().map(|agent| agent.team.clone()).collect();
    agents.sort_by_cached_key(|agent| order.iter().position(|team| *team == agent.team));
}

impl Snapshot {
    /// Why not even a person's command may stop anything.
    pub fn obstacle(&self) -> Option<&String> {
        self.fault.as_ref().filter(|_| !self.is_unsaved)
    }

    pub fn by_id(&self, id: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id == id)
    }

    /// Whether `lead` waits only because a teammate's dialog is shown in its pane.
    pub fn only_relays(&self, lead: &Agent) -> bool {
        let is_relayed =
            |mate: &Agent| mate.answer_in.as_ref().is_some_and(|pane| Some(&pane.at) == lead.at.as_ref());
        lead.state == crate::model::state::State::Waiting
            && lead.asks.is_empty()
            && self.agents.iter().any(is_relayed)
    }

    /// The servers that hold agents, or may, and did not answer.
    pub fn unreachable(&self) -> Vec<String> {
        let lost = self.agents.iter().filter_map(|agent| match self.servers.find(agent.at.as_ref()?) {
            crate::sys::tmux::Found::Unknown(why) => Some(why),
            _ => None,
        });
        let silent = self
            .servers
            .failures()
            .map(|(socket, error)| format!("tmux at {} is unreachable: {error}", socket.display()));
        lost.chain(silent).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}
