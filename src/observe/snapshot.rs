//! One look at everything. The commands and the watcher all start from here.

use std::collections::HashSet;
use std::path::PathBuf;

use super::agent::Agent;
use super::discover::Discovery;
use super::hook_record::{self, HookRecord};
use super::index::{Index, Tracked};
use super::kept;
use super::teams::evidence::{HookEvidence, PaneScan};
use super::teams::file::{self, Stored};
use super::teams::membership;
use super::{names, secretary, shared_worktrees, states};
use crate::model::event::Event;
use crate::model::record::AgentRecord;
use crate::model::recovery::EndedEntry;
use crate::model::team::Team;
use crate::observe::hook_record::HOOK_RECORDS;
use crate::observe::teams::spawns::SPAWNS;
use crate::sys::clock;
use crate::sys::paths;
use crate::sys::process::{Env, Info, ProcessId, StatCache, Table};
use crate::sys::tmux::{Inherited, Pane, Servers};

pub struct Snapshot {
    /// Grouped by team; among teams and within each, whoever most needs a person comes first.
    pub agents: Vec<Agent>,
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
    pub teams: Vec<Team>,
    pub records: Vec<HookRecord>,
    /// Once the snapshot has been recorded, the index that holds it.
    pub index: Index,
    pub tracked: std::collections::BTreeMap<String, Tracked>,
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

/// The teams as they are now, and why they could not be stored, if that was tried.
pub struct CurrentTeams {
    pub teams: Vec<Team>,
    pub unsaved: Option<String>,
}

/// Looks at everything, and changes nothing. `engine::sync::refresh` also records what was seen.
pub fn take(query: Query) -> Snapshot {
    let in_memory = |stored: Stored, scan: &PaneScan, table: &Table, watched: &HashSet<ProcessId>| {
        let mut teams = stored.teams().to_vec();
        membership::update(&mut teams, &SPAWNS.all(), scan, table, watched);
        CurrentTeams { teams, unsaved: None }
    };
    take_with(query, in_memory)
}

/// `reconcile` brings the stored teams up to date, before the agents in them are listed.
pub fn take_with(
    query: Query,
    reconcile: impl FnOnce(Stored, &PaneScan, &Table, &HashSet<ProcessId>) -> CurrentTeams,
) -> Snapshot {
    let _cache = StatCache::begin();
    let (time, table) = (clock::now(), Table::default());
    let (index, index_error) = match Index::load() {
        Ok(index) => (index, None),
        Err(error) => (Index::default(), Some(format!("{error:#}"))),
    };
    let (records, stored) = (HOOK_RECORDS.all(), file::read());
    let members =
        stored.iter().flat_map(Stored::teams).flat_map(|team| &team.members).map(|member| &member.pane);
    let panes = members.chain(index.agents.values().filter_map(|tracked| tracked.at.as_ref()));
    let mut sockets = hook_record::sockets(&records);
    sockets.extend(panes.filter(|pane| pane.server.is_alive()).map(|pane| pane.socket.clone()));
    sockets.extend(SPAWNS.all().into_iter().map(|spawns| spawns.socket).filter(|socket| socket.exists()));
    sockets.extend(query.sockets.iter().cloned());
    if query.all_servers {
        sockets.extend(unusual_sockets(&table));
    }
    let servers = Servers::ask_all(sockets, query.screens);

    let hook_evidence: Vec<_> = records.iter().map(HookEvidence::of).collect();
    let scan = PaneScan::new(&servers, &hook_evidence, Some(&table));
    let (CurrentTeams { teams, unsaved }, unreadable) = match stored {
        Ok(stored) => (reconcile(stored, &scan, &table, query.watched.unwrap_or(&HashSet::new())), None),
        Err(error) => (CurrentTeams { teams: Vec::new(), unsaved: None }, Some(format!("{error:#}"))),
    };
    let mut agents =
        Discovery { scan: &scan, teams: &teams, records: &records, index: &index, table: &table }.agents();
    let mut tracked = states::settle(&mut agents, &index, &servers, time);
    names::assign(&mut agents, &mut tracked, &index, &servers);
    kept::mark(&mut agents);
    shared_worktrees::mark(&mut agents);
    secretary::mark(&mut agents, &servers);
    sort(&mut agents);
    let (is_unsaved, fault) =
        (unsaved.is_some() && index_error.is_none(), unreadable.or(index_error).or(unsaved));
    Snapshot {
        agents,
        servers,
        fault,
        is_unsaved,
        unrecorded: Vec::new(),
        unsaved: Vec::new(),
        write_error: None,
        basis: Basis { time, teams, records, index, tracked },
    }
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

    /// The agent with this id, unless it has exited.
    pub fn running(&self, id: &str) -> Option<&Agent> {
        self.by_id(id).filter(|agent| agent.is_running())
    }

    /// The running agent that has this conversation open.
    pub fn in_session(&self, client: &str, session: &str) -> Option<&Agent> {
        let has_it = |agent: &&Agent| agent.session_id() == Some(session) && agent.client.name() == client;
        self.agents.iter().filter(|agent| agent.is_running()).find(has_it)
    }

    /// The running teammate that this lead knows by this name.
    pub fn teammate_named(&self, lead: Option<&ProcessId>, name: Option<&str>) -> Option<&Agent> {
        let (lead, name) = lead.zip(name)?;
        self.agents.iter().filter(|agent| agent.is_running()).find(|agent| {
            agent.teammate().is_some_and(|teammate| teammate.member.name == name)
                && self.basis.tracked.get(&agent.id).is_some_and(|now| now.lead.as_ref() == Some(lead))
        })
    }

    /// The agents that ended when nobody meant them to, and are not back. The latest is first.
    pub fn lost(&self) -> Vec<&EndedEntry> {
        let lost = self.basis.index.lost.iter().filter(|(id, _)| self.is_lost(id));
        let mut entries: Vec<&EndedEntry> = lost.map(|(_, lost)| &lost.entry).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.ended_at));
        entries
    }

    pub fn is_lost(&self, id: &str) -> bool {
        self.basis.index.lost.get(id).is_some_and(|lost| {
            let is_open = |session: &String| self.in_session(&lost.entry.client, session).is_some();
            !lost.has_lost_its_lead()
                && self.running(id).is_none()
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
        lead.state == crate::model::state::State::Waiting
            && lead.asks.is_empty()
            && self.relayed_by(lead).next().is_some()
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
