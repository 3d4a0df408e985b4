//! Who is there: members, agents with hooks, agents without, and those that have just exited.

mod hosted;
mod identity;
mod resumed;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use super::agent::{Agent, Names, Role, Teammate, default_name};
use super::hook_record::{HookRecord, Lineage, storable};
use super::index::{Index, Tracked};
use super::teams::evidence::{Front, PaneScan};
use super::teams::untracked;
use crate::clients::{self, Client};
use crate::model::hosting::Hosting;
use crate::model::state::State;
use crate::model::team::{LeadStatus, Team, TeamId};
use crate::sys::clock;
use crate::sys::process::{self, Env, Info, ProcessId, Table, kind};
use crate::sys::tmux::{Found, Pane, PaneRef};

/// How long an agent that has left the user's own pane is still listed.
const EXITED_FOR: Duration = Duration::from_secs(3600);
/// A launcher has started the real client well within this time.
const LAUNCH: Duration = Duration::from_secs(30);
/// A child has become its own program well within this time, however busy the machine.
const FORKING: Duration = Duration::from_secs(2);

pub struct Discovery<'a> {
    pub scan: &'a PaneScan<'a>,
    pub teams: &'a [Team],
    pub records: &'a [HookRecord],
    pub index: &'a Index,
    pub table: &'a Table,
}

impl Discovery<'_> {
    /// Every agent, with its state still unknown.
    pub fn agents(&self) -> Vec<Agent> {
        let mut agents = self.teammates();
        let by_pid: HashMap<u32, &Pane> =
            self.scan.servers.panes().filter_map(|pane| Some((pane.at.pane_pid?, pane))).collect();
        let place = |lineage: &[ProcessId]| {
            let is_first = |pane: &&Pane, id: &ProcessId| {
                id.is_local()
                    && pane
                        .at
                        .pane_start
                        .map_or(id.is_gone() && pane.at.server.start <= id.start, |start| start == id.start)
            };
            lineage
                .iter()
                .find_map(|id| by_pid.get(&id.pid).copied().filter(|pane| is_first(pane, id)))
                .map(|pane| pane.at.clone())
        };
        for record in self.records.iter().filter(|record| record.process.is_local()) {
            let is_lead = self.teams.iter().any(|team| team.lead.process == record.process);
            if is_lead || !record.lineage.processes().is_empty() {
                self.add(&mut agents, &record.client, &record.process, place(record.lineage.processes()));
            }
        }
        for tracked in
            self.index.agents.values().filter(|tracked| !tracked.was_teammate && !tracked.is_hidden)
        {
            let is_ours = |process: &&ProcessId| {
                process.is_local() && (tracked.at.is_some() || tracked.hosting.is_some())
            };
            if let Some(process) = tracked.process.as_ref().filter(is_ours) {
                self.add(&mut agents, &tracked.client, process, tracked.at.clone());
            }
        }
        for (pane, front) in &self.scan.fronts {
            self.add_unhooked(&mut agents, pane, front);
        }
        hosted::follow(self, &mut agents);
        let former: Vec<&ProcessId> =
            self.index.agents.values().flat_map(|tracked| &tracked.former).collect();
        agents.retain(|agent| agent.process.as_ref().is_none_or(|process| !former.contains(&process)));
        let present: Vec<Agent> = agents
            .extract_if(.., |agent| {
                agent.teammate().is_some() || agent.process.as_ref().is_some_and(|p| !p.is_gone())
            })
            .collect();
        let mut all = without_launchers(present);
        agents.sort_by_key(|agent| std::cmp::Reverse(agent.process.as_ref().map(|process| process.start)));
        for mut exited in agents {
            exited.is_moving = self.is_moving(&exited);
            if !has_moved(&exited, &all) && (exited.is_moving || self.still_shows(&exited, &all)) {
                all.push(exited);
            }
        }
        identity::assign(&mut all, self.index);
        mark_leads(&mut all, self.teams);
        all
    }

    fn teammates(&self) -> Vec<Agent> {
        let tracked = self.teams.iter().flat_map(|team| {
            let (lead_status, lead_pid) = (team.lead_status(), Some(team.lead.process.pid));
            team.members.iter().map(move |member| {
                let teammate = Teammate {
                    member: member.clone(),
                    lead_status: lead_status.clone(),
                    lead: Some(team.lead.clone()),
                    deleted: team.deleted,
                };
                (clients::stored(&team.client), TeamId { name: team.name.clone(), lead_pid }, teammate)
            })
        });
        let untracked = untracked::untracked(self.scan, self.teams).into_iter().map(|untracked| {
            let lead_pid = if let LeadStatus::Led(pid) = untracked.lead_status { Some(pid) } else { None };
            (
                untracked.client,
                TeamId { name: untracked.team, lead_pid },
                Teammate {
                    member: untracked.member,
                    lead_status: untracked.lead_status,
                    lead: None,
                    deleted: false,
                },
            )
        });
        let agent = |(client, team, teammate): (&'static dyn Client, TeamId, Teammate)| {
            let member = &teammate.member;
            let mut agent = self.agent(client, member.agent.clone(), Some(member.pane.clone()));
            agent.pane = agent.pane.filter(|_| !member.released);
            Agent {
                names: Names { first_release: member.name.clone(), ..Names::default() },
                team: Some(team),
                role: Role::Teammate(teammate.into()),
                ..agent
            }
        };
        tracked.chain(untracked).map(agent).collect()
    }

    fn add(&self, agents: &mut Vec<Agent>, client: &str, process: &ProcessId, at: Option<PaneRef>) {
        let is_known = agents.iter().any(|agent| agent.process.as_ref() == Some(process));
        if let Some(client) = clients::named(client).filter(|_| !is_known) {
            // While its server does not answer, an agent is where it was last seen.
            let at = at.or_else(|| self.tracked(Some(process), None)?.at.clone());
            agents.push(self.agent(client, Some(process.clone()), at));
        }
    }

    /// An agent that only its command line gives away.
    fn add_unhooked(&self, agents: &mut Vec<Agent>, pane: &Pane, front: &Front) {
        let Some(client) = front.client else { return };
        let is_settled = |agent: &Agent| {
            let in_front = agent
                .process
                .as_ref()
                .and_then(ProcessId::info)
                .is_some_and(|info| info.group == front.info.group);
            in_front
                && (agent.record.is_some()
                    || agent.teammate().is_some()
                    || front.info.start.elapsed() > LAUNCH)
        };
        if agents.iter().any(|agent| agent.at.as_ref() == Some(&pane.at) && is_settled(agent)) {
            return;
        }
        // An npm launcher stays as the parent of the real client, whose pid is the one in its files.
        let mut info = front.info.clone();
        while !client.vouches_for(&info.id(), &client.home(&Env::of(info.pid))) {
            let is_client = |child: &&Info| {
                let (argv, below) = (process::argv(info.pid), Front::read((*child).clone()));
                // Between fork and exec, any helper of the client's has the client's own command line.
                child.group == info.group
                    && (child.start.elapsed() > FORKING || below.argv != argv)
                    && below.client.is_some_and(|c| c.name() == client.name())
                    && may_launch(&argv, &below.argv)
            };
            let Some(child) = self.table.children(info.pid).iter().find(is_client) else { break };
            info = child.clone();
        }
        // A launcher outlives its client for a moment, and is no new agent then.
        let was_launched_by_it = |tracked: &Tracked| {
            let is_later = |process: &ProcessId| process.start > info.start && process.is_gone();
            tracked.at.as_ref() == Some(&pane.at)
                && tracked.client == client.name()
                && tracked.process.as_ref().is_some_and(is_later)
        };
        if !self.index.agents.values().any(was_launched_by_it)
            && !Lineage::of(&info, client).processes().is_empty()
        {
            self.add(agents, client.name(), &info.id(), Some(pane.at.clone()));
        }
    }

    /// An exited agent is listed until its pane is put to other use.
    fn still_shows(&self, exited: &Agent, others: &[Agent]) -> bool {
        let Some(pane) = &exited.pane else { return false };
        let history = self.tracked(exited.process.as_ref(), None).map(|tracked| &tracked.history);
        let is_old = history.is_some_and(|history| {
            history.state == State::Exited && clock::since(history.since) > EXITED_FOR
        });
        let has_successor =
            others.iter().any(|other| other.at.as_ref().is_some_and(|at| at.same_place(&pane.at)));
        !is_old && !has_successor && self.scan.fronts.iter().all(|(other, _)| other.at != pane.at)
    }

    /// Whether an agent's process has left only because its client's daemon is taking the conversation over.
    fn is_moving(&self, exited: &Agent) -> bool {
        let tracked = self.tracked(exited.process.as_ref(), None).filter(|tracked| tracked.ended.is_none());
        let session = tracked.and_then(|tracked| exited.session.as_ref().or(tracked.session.as_ref()));
        exited
            .client
            .daemon()
            .zip(session)
            .is_some_and(|(daemon, session)| daemon.is_taking_over(&exited.home, &session.id))
    }

    /// What the index has for this process, or with none for this pane.
    fn tracked(&self, process: Option<&ProcessId>, at: Option<&PaneRef>) -> Option<&Tracked> {
        let is_it = |tracked: &&Tracked| {
            tracked.process.as_ref() == process && (process.is_some() || tracked.at.as_ref() == at)
        };
        self.index.agents.values().find(is_it)
    }

    /// An agent that has no id and no state yet.
    fn agent(&self, client: &'static dyn Client, process: Option<ProcessId>, at: Option<PaneRef>) -> Agent {
        let record = self.records.iter().find(|record| Some(&record.process) == process.as_ref());
        let tracked = self.tracked(process.as_ref(), at.as_ref());
        let (home, cwd) = match (record, tracked, &process) {
            (Some(record), ..) => (record.home.clone(), record.cwd.clone()),
            (_, Some(tracked), _) => (tracked.home.clone(), tracked.cwd.clone()),
            (.., Some(process)) => (
                storable(client.home(&Env::of(process.pid))),
                storable(process::cwd(process.pid).unwrap_or_default()),
            ),
            _ => (PathBuf::new(), PathBuf::new()),
        };
        let pane = at.as_ref().and_then(|at| {
            if let Found::Same(pane) = self.scan.servers.find(at) { Some(pane.clone()) } else { None }
        });
        let folder = default_name(client.name(), &cwd);
        Agent {
            names: Names { first_release: folder.clone(), ..Names::default() },
            name: folder,
            id: String::new(),
            client,
            team: None,
            role: Role::Solo,
            process,
            at,
            pane,
            cwd,
            home,
            record: record.cloned(),
            session: record.and_then(HookRecord::session).or_else(|| tracked?.session.clone()),
            hosting: tracked
                .and_then(|tracked| tracked.hosting.clone())
                .map(|hosting| Hosting { is_shown: false, ..hosting }),
            is_moving: false,
            resumed_from: None,
            is_interrupted: false,
            kept: false,
            secretary: false,
            shares_tree_with: Vec::new(),
            work_tree: None,
            branch: None,
            state: State::Unknown,
            since: clock::now(),
            reason: String::new(),
            dialog: None,
            asks: Vec::new(),
            answer_in: None,
            limit: None,
            excerpts: Vec::new(),
            last_turn: None,
            sources: Default::default(),
            screen: None,
            why: String::new(),
        }
    }
}

/// Whether the conversation of a process that has ended goes on as one of `running`.
fn has_moved(exited: &Agent, running: &[Agent]) -> bool {
    running.iter().filter_map(|agent| agent.hosting.as_ref()).any(|hosting| {
        exited.hosting.as_ref().is_some_and(|earlier| earlier.job == hosting.job)
            || exited.session.as_ref().is_some_and(|session| Some(&session.id) == hosting.moved_from.as_ref())
    })
}

/// A launcher is a script, or passes its arguments on. A client also runs its own program, as in `codex --version`.
fn may_launch(parent: &[String], child: &[String]) -> bool {
    kind::is_interpreter(kind::program(parent)) || kind::arguments(parent) == kind::arguments(child)
}

/// Drops a launcher that was taken for the agent before it had started the real one.
fn without_launchers(mut agents: Vec<Agent>) -> Vec<Agent> {
    let is_bare =
        |agent: &Agent| agent.record.is_none() && agent.hosting.is_none() && agent.teammate().is_none();
    if agents.iter().any(is_bare) {
        let parents: Vec<u32> =
            agents.iter().filter_map(|agent| Some(agent.process.as_ref()?.info()?.parent)).collect();
        agents.retain(|agent| {
            !is_bare(agent) || agent.process.as_ref().is_none_or(|process| !parents.contains(&process.pid))
        });
    }
    agents
}

fn mark_leads(agents: &mut [Agent], teams: &[Team]) {
    let led = |agent: &Agent| {
        agent
            .team
            .clone()
            .filter(|_| agent.teammate().is_some_and(|mate| matches!(mate.lead_status, LeadStatus::Led(_))))
    };
    let led: Vec<TeamId> = agents.iter().filter_map(led).collect();
    for agent in agents.iter_mut().filter(|agent| agent.teammate().is_none()) {
        let Some((process, client)) = agent.process.as_ref().zip(agent.client.teams()) else { continue };
        let tracked = teams.iter().rfind(|team| agent.is_or_was(&team.lead.process));
        let tracked =
            tracked.map(|team| TeamId { name: team.name.clone(), lead_pid: Some(team.lead.process.pid) });
        if let Some(team) =
            tracked.or_else(|| led.iter().find(|team| team.lead_pid == Some(process.pid)).cloned())
        {
            agent.role = Role::Lead;
            agent.team = Some(team);
            agent.names.first_release = client.lead_name().into();
        }
    }
}
