//! One look at everything. The commands and the watcher all start from here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::agent::Agent;
use super::discover::{self, Clues};
use super::hook_record::{self, HOOK_RECORDS, HookRecord};
use super::index::{Index, Tracked};
use super::settle;
use super::states::sources;
use super::teams::evidence::{HookEvidence, PaneScan};
use super::teams::file::{self, StoredTeams};
use super::teams::membership;
use super::teams::spawns::{SPAWNS, Spawns};
use crate::model::event::Event;
use crate::model::health::Checkup;
use crate::model::id::AgentId;
use crate::model::record::AgentRecord;
use crate::model::recovery::EndedEntry;
use crate::model::state::State;
use crate::model::team::Team;
use crate::model::usage::Quota;
use crate::observe::sleep::Sleep;
use crate::sys::process::{Env, Info, ProcessId, StatCache, Table};
use crate::sys::tmux::{Inherited, Pane, Servers};
use crate::sys::{clock, paths};

pub struct Snapshot {
    /// Grouped by team; among teams and within each, whoever most needs a person comes first.
    pub agents: Vec<Agent>,
    /// Where each id is among those.
    positions: HashMap<AgentId, usize>,
    pub quotas: Vec<Quota>,
    pub servers: Servers,
    /// Why the teams or the index could not be read or kept current. Nothing is stopped automatically while this is set.
    pub fault: Option<String>,
    /// The fault is only that the teams could not be written, as on a full disk. The view itself is current.
    pub is_unsaved: bool,
    pub basis: Basis,
    /// The events that it shows and that could not be written down, as on a full disk.
    pub unrecorded: Vec<Event>,
    /// The records as they would be if this snapshot had been recorded, where it was not.
    pub unsaved: Vec<AgentRecord>,
    /// Why it could not be recorded, if the disk is the cause.
    pub write_error: Option<String>,
}

/// What a snapshot was made from, which the engine needs in order to record it.
pub struct Basis {
    pub time: jiff::Timestamp,
    pub teams: CurrentTeams,
    pub records: Vec<HookRecord>,
    pub sleeps: BTreeMap<AgentId, Sleep>,
    /// Once the snapshot has been recorded, the index that holds it.
    pub index: Index,
    pub tracked: std::collections::BTreeMap<AgentId, Tracked>,
}

/// What to look at, besides the usual.
#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    /// The processes that the caller knows to have been alive until a moment ago.
    pub watched: Option<&'a HashSet<ProcessId>>,
    /// Panes whose screens are to come with the listing, at no further call to tmux.
    pub screens: &'a [Pane],
    /// Also find the servers whose sockets are in no usual place. That takes a scan of every process.
    pub all_servers: bool,
    /// More servers to ask.
    pub sockets: &'a [PathBuf],
}

/// The teams as they are now, and what it takes to store them.
#[derive(Default)]
pub struct CurrentTeams {
    pub now: Vec<Team>,
    /// As the file had them. `None` if it is damaged.
    pub stored: Option<Vec<Team>>,
    pub changes: Vec<membership::MemberChange>,
    /// What the leads' hooks had said.
    pub spawns: Vec<Spawns>,
    /// The keys of those from which nothing more can come.
    pub finished: Vec<String>,
}

/// Looks at everything, and changes nothing. `engine::sync::refresh` also records what was seen.
pub fn take(query: Query) -> Snapshot {
    let _cache = StatCache::begin();
    let time = clock::now();
    let table = Table::default();
    let (mut index, index_error) = match Index::load() {
        Ok(index) => (index, None),
        Err(error) => (Index::default(), Some(format!("{error:#}"))),
    };
    let records = HOOK_RECORDS.all();
    let stored = file::read();
    let servers = Servers::ask_all(
        sockets(query, &index, &records, stored.iter().flat_map(StoredTeams::teams), &table),
        query.screens,
    );
    let hook_evidence: Vec<_> = records.iter().map(HookEvidence::of).collect();
    let scan = PaneScan::new(&servers, &hook_evidence, Some(&table));
    let (teams, teams_error) = match stored {
        Ok(stored) => (current_teams(stored, &scan, &table, query), None),
        Err(error) => {
            (CurrentTeams { stored: Some(Vec::new()), ..CurrentTeams::default() }, Some(format!("{error:#}")))
        }
    };

    let sleeps = Sleep::all();
    sleeps
        .iter()
        .filter(|(_, sleep)| sleep.living_sleeper().is_some())
        .for_each(|(id, _)| index.add_ended(id));
    let found = discover::agents(&Clues::new(&scan, &teams.now, &records, &index, &table), &sleeps);
    let sightings = sources::read(found, &index, &servers, time);
    let checkup = Checkup::load();
    let quotas = checkup.current_quotas(time);
    let settled = settle::agents(sightings, &index, checkup.agents, &servers, time).into_iter();
    let (tracked, mut agents): (_, Vec<Agent>) =
        settled.map(|(agent, tracked)| ((agent.id.clone(), tracked), agent)).unzip();
    sort(&mut agents);
    Snapshot {
        positions: agents.iter().enumerate().rev().map(|(n, agent)| (agent.id.clone(), n)).collect(),
        agents,
        quotas,
        servers,
        fault: teams_error.or(index_error),
        is_unsaved: false,
        unrecorded: Vec::new(),
        unsaved: Vec::new(),
        write_error: None,
        basis: Basis { time, teams, records, sleeps, index, tracked },
    }
}

/// The servers that are known to have had agents, and those that the query asks for.
fn sockets<'a>(
    query: Query,
    index: &Index,
    records: &[HookRecord],
    teams: impl Iterator<Item = &'a Team>,
    table: &Table,
) -> BTreeSet<PathBuf> {
    let mut panes: Vec<_> = teams.flat_map(|team| &team.members).map(|member| &member.pane).collect();
    panes.extend(index.agents.values().filter_map(|tracked| tracked.run.at.as_ref()));
    let mut sockets = hook_record::sockets(records);
    panes.dedup_by_key(|pane| (&pane.server, pane.socket.as_os_str()));
    sockets.extend(panes.into_iter().filter(|pane| pane.server.is_alive()).map(|pane| pane.socket.clone()));
    sockets.extend(SPAWNS.all().into_iter().map(|spawns| spawns.socket).filter(|socket| socket.exists()));
    sockets.extend(query.sockets.iter().cloned());
    if query.all_servers {
        sockets.extend(unusual_sockets(table));
    }
    sockets
}

fn current_teams(stored: StoredTeams, scan: &PaneScan, table: &Table, query: Query) -> CurrentTeams {
    let mut now = stored.teams().to_vec();
    let spawns = SPAWNS.all();
    let changes =
        membership::update(&mut now, &spawns, scan, table, query.watched.unwrap_or(&HashSet::new()));
    let left: Vec<Team> = now.iter().filter(|team| !team.members.is_empty()).cloned().collect();
    let finished = spawns
        .iter()
        .filter(|spawns| membership::is_finished(spawns, &left, scan))
        .map(|spawns| spawns.key.clone())
        .collect();
    let stored = if let StoredTeams::Sound(teams) = stored { Some(teams) } else { None };
    CurrentTeams { now: left, stored, changes, spawns, finished }
}

/// Finds servers by what their panes have inherited.
fn unusual_sockets(table: &Table) -> Vec<PathBuf> {
    let servers = table.all().filter(|info| info.name.starts_with("tmux"));
    // On macOS the environment of a system shell cannot be read, though that of a program under it can.
    let inherited = |server: &Info| {
        let panes = table.children(server.pid).to_vec();
        let below = table.descend(panes, |info| !info.name.starts_with("tmux"));
        let names_it = |env: &Env| Inherited::from(env).is_some_and(|tmux| tmux.server_pid == server.pid);
        below.iter().map(|info| Env::of(info.pid)).find(names_it)
    };
    let environments = servers.filter_map(inherited);
    let ours = environments.filter(|env| env.path("HOME") == Some(paths::user_home()));
    ours.filter_map(|env| Some(Inherited::from(&env)?.socket)).collect()
}

fn sort(agents: &mut [Agent]) {
    agents.sort_by_cached_key(|agent| (agent.need(), agent.id.clone()));
    let order: Vec<_> = agents.iter().map(|agent| agent.team.clone()).collect();
    agents.sort_by_cached_key(|agent| order.iter().position(|team| *team == agent.team));
}

impl Snapshot {
    /// Why not even a person's command may stop anything.
    pub fn obstacle(&self) -> Option<&String> {
        self.fault.as_ref().filter(|_| !self.is_unsaved)
    }

    pub fn by_id(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.get(*self.positions.get(id)?)
    }

    /// The agent with this id, unless it has exited or sleeps.
    pub fn running(&self, id: &AgentId) -> Option<&Agent> {
        self.by_id(id).filter(|agent| agent.is_running())
    }

    /// The agent with this id, if it sleeps.
    pub fn asleep(&self, id: &AgentId) -> Option<&Agent> {
        self.by_id(id).filter(|agent| agent.is_asleep())
    }

    /// The agent with this id, if it runs or sleeps.
    pub fn present(&self, id: &AgentId) -> Option<&Agent> {
        self.running(id).or(self.asleep(id))
    }

    /// The running agent that has this conversation open.
    pub fn in_session(&self, client: &str, session: &str) -> Option<&Agent> {
        let has_it = |agent: &&Agent| agent.session_id() == Some(session) && agent.client.name() == client;
        self.agents.iter().filter(|agent| agent.is_running()).find(has_it)
    }

    pub fn running_lead(&self, teammate: &Agent) -> Option<&Agent> {
        let lead = teammate.profile.lead.as_ref()?;
        self.agents.iter().find(|agent| agent.process.as_ref() == Some(lead) && agent.is_running())
    }

    /// The running teammate that this lead knows by this name.
    pub fn teammate_named(&self, lead: Option<&ProcessId>, name: Option<&str>) -> Option<&Agent> {
        let (lead, name) = lead.zip(name)?;
        self.agents
            .iter()
            .filter(|agent| agent.is_running())
            .find(|agent| agent.name_in_team() == Some(name) && agent.profile.lead.as_ref() == Some(lead))
    }

    /// The agents that ended when nobody meant them to, and are not back. The latest is first.
    pub fn lost(&self) -> Vec<&EndedEntry> {
        let lost = self.basis.index.lost.iter().filter(|(id, _)| self.is_lost(id));
        let mut entries: Vec<&EndedEntry> = lost.map(|(_, lost)| &lost.entry).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.ended_at));
        entries
    }

    pub fn is_lost(&self, id: &AgentId) -> bool {
        self.basis.index.lost.get(id).is_some_and(|lost| {
            let is_open = |session: &String| self.in_session(&lost.entry.client, session).is_some();
            !lost.has_lost_its_lead()
                && self.by_id(id).is_none_or(|agent| agent.state == State::Exited)
                && self.teammate_named(lost.lead.as_ref(), lost.name_in_team.as_deref()).is_none()
                && !lost.entry.session.as_ref().is_some_and(is_open)
        })
    }

    /// The agent that waits on this request now.
    pub fn asking(&self, id: &str) -> Option<&Agent> {
        let asks = |agent: &&Agent| {
            agent.asks.iter().any(|ask| ask.id == id) || agent.request_id().as_deref() == Some(id)
        };
        self.agents.iter().find(asks)
    }

    /// The teammates whose dialogs are shown in the pane of `lead`.
    pub fn relayed_by<'a>(&'a self, lead: &'a Agent) -> impl Iterator<Item = &'a Agent> {
        let is_relayed =
            |mate: &&Agent| mate.answer_in.as_ref().is_some_and(|pane| Some(&pane.at) == lead.at.as_ref());
        self.agents.iter().filter(is_relayed)
    }

    /// Whether `lead` waits only because a teammate's dialog is shown in its pane.
    pub fn only_relays(&self, lead: &Agent) -> bool {
        lead.state == State::Waiting && lead.asks.is_empty() && self.relayed_by(lead).next().is_some()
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
