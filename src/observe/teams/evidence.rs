//! What the processes in panes say about themselves, and whose teammates that makes them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::rules::{self, LeadChoice, LeadFacts};
use super::spawns::{SPAWNS, Spawns};
use crate::clients::teams::{Introduction, LeadSession, ListedMember, TeamFile};
use crate::clients::{self, Client, Teams};
use crate::observe::hook_record::HookRecord;
use crate::sys::process::{self, Env, Info, ProcessId, Table, kind, sandbox};
use crate::sys::tmux::{Pane, Servers};

/// What an agent's own hooks have said about it.
#[derive(Clone)]
pub struct HookEvidence {
    pub process: ProcessId,
    pub client: String,
    /// Where its client keeps its files.
    pub home: PathBuf,
    pub sessions: Vec<String>,
    /// The tmux server that its environment names.
    pub server_pid: Option<u32>,
    /// It and its ancestors, unless it runs inside another agent.
    pub lineage: Vec<ProcessId>,
    /// The team and name that it gave as a teammate.
    pub introduced: Option<(String, String)>,
}

impl HookEvidence {
    pub fn of(record: &HookRecord) -> Self {
        Self {
            process: record.process.clone(),
            client: record.client.clone(),
            home: record.home.clone(),
            sessions: record.state.sessions.clone(),
            server_pid: record.server_pid,
            lineage: record.lineage.processes().to_vec(),
            introduced: record.state.introduced.clone(),
        }
    }

    pub fn ran_in(&self, pane: &crate::sys::tmux::PaneRef) -> bool {
        self.lineage.iter().any(|process| pane.has_pid(process.pid) && Some(process.start) == pane.pane_start)
    }
}

/// The program at the front of a pane, below any shells and wrappers.
pub struct Front {
    pub info: Info,
    pub argv: Vec<String>,
    pub client: Option<&'static dyn Client>,
    env: OnceCell<Env>,
}

impl Front {
    /// Without a `table`, a wrapper hides what it wraps.
    pub fn of(pane: &Pane, table: Option<&Table>) -> Option<Self> {
        let first = pane.process.clone()?;
        let leader = first.foreground.filter(|&group| group != first.group).and_then(Info::of);
        let mut front = Self::read(leader.unwrap_or(first));
        while front.is_scaffolding() {
            let children = table?.children(front.info.pid).iter().filter(|child| child.holds_foreground());
            front = children
                .cloned()
                .map(Self::read)
                .max_by_key(|child| (child.client.is_some(), child.info.start))?;
        }
        if kind::is_interactive_shell(&front.argv) {
            return None;
        }
        Some(front.in_sandbox().unwrap_or(front))
    }

    /// The client that reads this pane from a process namespace below this program, as under bwrap.
    fn in_sandbox(&self) -> Option<Self> {
        let inside = if self.is_agent() { Vec::new() } else { sandbox::pids_below(self.info.pid) };
        inside
            .into_iter()
            .filter_map(Info::of)
            .filter(|info| info.terminal.is_none() || info.terminal == self.info.terminal)
            .filter(Info::holds_foreground)
            .map(Self::read)
            .find(|inner| inner.client.is_some())
    }

    pub fn read(info: Info) -> Self {
        let argv = process::argv(info.pid);
        Self {
            client: clients::running(&argv).filter(|client| !client.is_daemon(&argv)),
            info,
            argv,
            env: OnceCell::new(),
        }
    }

    pub fn is_agent(&self) -> bool {
        self.client.is_some() || self.introduction().is_some()
    }

    fn is_scaffolding(&self) -> bool {
        let is_script = kind::is_shell(&self.argv) && !kind::is_interactive_shell(&self.argv);
        (is_script && self.client.is_none() || kind::is_wrapper(&self.argv)) && self.introduction().is_none()
    }

    /// A tmux server keeps the command line that started it, so flags alone make no teammate.
    fn introduction(&self) -> Option<(&'static dyn Teams, Introduction)> {
        clients::with_teams()
            .find_map(|client| Some((client, client.introduction(&self.argv)?)))
            .filter(|_| kind::shared(&self.info.name, &self.argv, &[]).is_none())
    }
}

/// A process in a pane that passes for a teammate.
pub struct PossibleTeammate<'a> {
    pub pane: &'a Pane,
    pub client: &'static dyn Teams,
    pub agent: ProcessId,
    pub team: String,
    pub name: String,
    pub lead_session: Option<String>,
    /// Where its client keeps its files.
    pub home: PathBuf,
    /// The client's file for that team, if it lists this pane under this name.
    pub listed_in: Option<TeamFile>,
}

/// The panes and what runs in them, at one look.
pub struct PaneScan<'a> {
    pub servers: &'a Servers,
    pub hook_evidence: &'a [HookEvidence],
    pub fronts: Vec<(&'a Pane, Front)>,
    evidence_by_process: HashMap<&'a ProcessId, &'a HookEvidence>,
    /// By the client's folder. Each is read once, however many panes have that folder.
    team_files: RefCell<HashMap<PathBuf, Rc<[TeamFile]>>>,
}

impl<'a> PaneScan<'a> {
    pub fn new(servers: &'a Servers, hook_evidence: &'a [HookEvidence], table: Option<&Table>) -> Self {
        let fronts = servers.panes().filter_map(|pane| Some((pane, Front::of(pane, table)?))).collect();
        let evidence_by_process =
            hook_evidence.iter().map(|evidence| (&evidence.process, evidence)).collect();
        Self { servers, hook_evidence, fronts, evidence_by_process, team_files: RefCell::default() }
    }

    fn team_files(&self, client: &dyn Teams, home: &Path) -> Rc<[TeamFile]> {
        self.team_files.borrow_mut().entry(home.into()).or_insert_with(|| client.files(home).into()).clone()
    }

    /// The teammates in the panes that `wanted` picks.
    pub fn candidates(&self, wanted: impl Fn(&Pane) -> bool) -> Vec<PossibleTeammate<'a>> {
        let fronts = self.fronts.iter().filter(|(pane, _)| wanted(pane));
        let found: Vec<PossibleTeammate> =
            fronts.filter_map(|(pane, front)| self.candidate(pane, front)).collect();
        // A team file names no server, so two panes can fit one entry. Then neither is known.
        let has_twin = |a: &PossibleTeammate| {
            let same_entry = |b: &&PossibleTeammate| {
                (&a.home, &a.team, &a.name, a.pane.at.id) == (&b.home, &b.team, &b.name, b.pane.at.id)
            };
            found.iter().filter(same_entry).count() > 1
        };
        let twins: Vec<bool> = found.iter().map(has_twin).collect();
        let doubt = |(candidate, twin): (PossibleTeammate<'a>, bool)| PossibleTeammate {
            listed_in: candidate.listed_in.filter(|_| !twin),
            ..candidate
        };
        found.into_iter().zip(twins).map(doubt).collect()
    }

    /// A teammate is known by its flags, else by its hooks, else by the one entry in a team file that fits its pane.
    fn candidate(&self, pane: &'a Pane, front: &Front) -> Option<PossibleTeammate<'a>> {
        let agent = front.info.id();
        let evidence = self.evidence_by_process.get(&agent);
        let by_hooks = evidence
            .and_then(|evidence| Some((clients::named(&evidence.client)?, evidence.introduced.clone()?)));
        let (by_flags, introduction) = front.introduction().unzip();
        let client =
            by_flags.or_else(|| by_hooks.as_ref().map(|(client, _)| *client).or(front.client)?.teams())?;
        let env = || front.env.get_or_init(|| Env::of(agent.pid));
        let home = evidence.map_or_else(|| client.home(env()), |evidence| evidence.home.clone());
        let files = self.team_files(client, &home);
        // A lead's hooks pass on the words of the teammates inside its process.
        let is_lead = || SPAWNS.at(agent.key().as_str()).load().is_some() || client.may_lead(&agent, &home);
        let Introduction { team, name, lead_session } = match (introduction, by_hooks) {
            (Some(introduction), _) => introduction,
            (None, Some((_, (team, name)))) if !is_lead() => Introduction { team, name, lead_session: None },
            (None, None) => sole_entry(pane, &files).filter(|_| client.has_marked(env()) && !is_lead())?,
            _ => return None,
        };
        let lists_it = |file: &TeamFile| {
            // Flags name the entry. Without them, it takes the time of joining to tell one `%1` from another.
            let fits = |member: &ListedMember| {
                if lead_session.is_some() { member.pane == pane.at.id } else { is_listed(pane, member) }
            };
            file.name == team && file.members.iter().any(|member| member.name == name && fits(member))
        };
        let listed_in = files.iter().find(|file| lists_it(file)).cloned();
        let lead_session = lead_session.or_else(|| listed_in.as_ref()?.lead_session.clone());
        Some(PossibleTeammate { pane, client, agent, team, name, lead_session, home, listed_in })
    }

    /// The one lead, among those whose hooks we have seen, that this teammate is tied to.
    pub fn lead_of(&self, candidate: &PossibleTeammate, spawns: &[Spawns]) -> Option<&'a HookEvidence> {
        let recorded = candidate.listed_in.as_ref().and_then(|file| file.lead.as_ref());
        let pane = &candidate.pane.at;
        let facts = |lead: &HookEvidence| {
            let has_team = |spawns: &Spawns| {
                spawns.lead.process == lead.process
                    && spawns.team_names.contains(&candidate.team)
                    && Some(spawns.began) <= pane.pane_start
            };
            let is_named = match (recorded, &candidate.lead_session) {
                (Some(recorded), _) => recorded.may_be(&lead.process),
                (None, Some(session)) => lead.sessions.contains(session),
                (None, None) => spawns.iter().any(has_team),
            };
            LeadFacts {
                is_named,
                shares_server: lead.server_pid == Some(pane.server.pid)
                    || candidate.client.server_owner(&pane.socket) == Some(lead.process.pid),
                is_in_pane: lead.ran_in(pane) || lead.process == candidate.agent,
                started: lead.process.is_local().then_some(lead.process.start),
                is_gone: is_named && lead.process.is_gone(),
            }
        };
        let leads: Vec<LeadFacts> = self.hook_evidence.iter().map(facts).collect();
        match rules::choose_lead(&leads, candidate.agent.start)? {
            // A session can be resumed by a lead that has no hooks, and this may be its teammate.
            LeadChoice::Gone(_) if recorded.is_none() && may_have_other_lead(candidate, None) => None,
            LeadChoice::Living(n) | LeadChoice::Gone(n) => self.hook_evidence.get(n),
        }
    }
}

fn sole_entry(pane: &Pane, files: &[TeamFile]) -> Option<Introduction> {
    let entries = files.iter().flat_map(|file| file.members.iter().map(move |member| (file, member)));
    let mut fitting = entries.filter(|(_, member)| is_listed(pane, member));
    let (file, member) = fitting.next().filter(|_| fitting.next().is_none())?;
    Some(Introduction { team: file.name.clone(), name: member.name.clone(), lead_session: None })
}

/// Whether `member` of a team file is this pane: the same id, and born when the member joined.
pub fn is_listed(pane: &Pane, member: &ListedMember) -> bool {
    let close = |(born, joined): (process::Tick, jiff::Timestamp)| {
        born.wall().duration_since(joined).unsigned_abs() < Duration::from_secs(10)
    };
    member.pane == pane.at.id && pane.at.pane_start.zip(member.joined).is_some_and(close)
}

/// The system rounds the start of a process down, by less than this.
const START_ROUNDING: Duration = Duration::from_millis(20);

/// Whether a living lead could have spawned this teammate: one in its session, or one started `after`.
pub fn may_have_other_lead(candidate: &PossibleTeammate, after: Option<jiff::Timestamp>) -> bool {
    candidate.client.lead_sessions(&candidate.home).iter().any(|LeadSession { id, process, .. }| {
        let lead = Info::of(process.pid).filter(|_| process.life() != process::Life::Gone);
        let has_resumed = |lead: &Info| {
            Some(id) == candidate.lead_session.as_ref()
                || after.is_some_and(|after| lead.start.wall() + START_ROUNDING > after)
        };
        lead.is_some_and(|lead| lead.start <= candidate.agent.start && has_resumed(&lead))
    })
}
