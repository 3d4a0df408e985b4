//! Which processes are an agent's, and whether its pane is still its own.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Member;
use crate::clients::claude::teams::has_teammate_env;
use crate::process::{self, Env, Info, ProcessId, Table, Tick, kind};
use crate::tmux::{Inherited, Pane, PaneRef};

/// An agent and the pane it runs or ran in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tenant {
    pub pane: Option<PaneRef>,
    pub agent: Option<ProcessId>,
    /// When the pane was made for it, if it was. Otherwise it is a guest in the user's own pane.
    pub joined: Option<Tick>,
    pub under_shell: bool,
    /// When it was seen to leave.
    pub left: Option<Tick>,
    /// The pane is no longer its own.
    pub released: bool,
}

impl From<&Member> for Tenant {
    fn from(member: &Member) -> Self {
        Self {
            pane: Some(member.pane.clone()),
            agent: member.agent.clone(),
            joined: Some(member.joined).filter(|_| !member.guest),
            under_shell: member.under_shell,
            left: member.exit.and_then(|exit| exit.witnessed),
            released: member.released,
        }
    }
}

impl Tenant {
    /// Whether the teammate may be yet to start, behind a shell that is slow to read its own files.
    pub fn is_starting(&self) -> bool {
        self.agent.is_none()
            && !self.released
            && self.joined.is_some_and(|joined| joined.elapsed() < super::spawns::STARTUP)
    }
}

/// What has become of a tenant's pane.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    Intact,
    Closed,
    /// A person has had the use of it.
    Shared,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Use {
    /// The agent holds the foreground, so keys would reach it.
    Agent,
    /// A shell with no children holds the foreground.
    BareShell(String),
    /// Dead, or holding only what belongs to the agent.
    Remains,
    /// A person has put it to other use. `since` is when the intruder started, unless it is plainly theirs.
    Taken { why: String, since: Option<Tick> },
}

/// What the pane is used for, and the processes in it that go with the agent.
pub fn examine(tenant: &Tenant, pane: &Pane, table: &Table) -> (Use, Vec<Info>) {
    let Some(first) = pane.process.clone() else { return (Use::Remains, Vec::new()) };
    let (argv, agent) = (process::argv(first.pid), tenant.agent.as_ref().and_then(ProcessId::info));
    let taken = |by: &Info| Use::Taken {
        why: format!("{} (pid {}) runs in its pane", by.name, by.pid),
        since: (!kind::is_editor(&process::argv(by.pid))).then_some(by.start),
    };
    if !kind::is_interactive_shell(&argv) {
        // `exec` keeps the pid, so a shell that outlived the agent may have become anything.
        let outlived = tenant.agent.as_ref().is_some_and(|id| id.pid != first.pid) && agent.is_none();
        let is_scaffolding = argv.is_empty() || kind::is_shell(&argv) || kind::is_wrapper(&argv);
        return match agent.as_ref().unwrap_or(&first) {
            _ if kind::is_editor(&argv) || outlived && (tenant.under_shell || !is_scaffolding) => {
                (taken(&first), Vec::new())
            }
            front if front.holds_foreground() && !outlived => (Use::Agent, vec![first]),
            _ => (Use::Remains, vec![first]),
        };
    }
    let above_agent: Vec<u32> =
        agent.clone().into_iter().flat_map(Info::lineage).map(|info| info.pid).collect();
    // A teammate's shell ran nothing but its own start-up before the teammate.
    let began = tenant
        .joined
        .map(|joined| tenant.agent.as_ref().map_or(joined.plus(Duration::from_secs(1)), |id| id.start));
    let is_agents = |job: &Info| {
        above_agent.contains(&job.pid)
            || agent.as_ref().is_some_and(|agent| agent.group == job.group)
            || began.is_some_and(|began| job.start <= began) && !kind::is_editor(&process::argv(job.pid))
    };
    let (mut own, others): (Vec<Info>, Vec<Info>) =
        table.children(first.pid).iter().cloned().partition(is_agents);
    if let Some(intruder) = others.iter().min_by_key(|job| job.start) {
        own.retain(|job| above_agent.contains(&job.pid));
        return (taken(intruder), own);
    }
    let found = match &agent {
        Some(agent) if agent.holds_foreground() => Use::Agent,
        None if own.is_empty() && first.holds_foreground() => Use::BareShell(kind::program(&argv).into()),
        None if tenant.agent.is_none() && !first.holds_foreground() => Use::Agent,
        _ => Use::Remains,
    };
    own.push(first);
    (found, own)
}

/// What a teammate started that has since lost its parent, and with it the trail of ancestry.
///
/// Such a process has been adopted by the system, started while the teammate ran, and still has the
/// session or the environment of the pane that was made for the teammate. All three must hold.
pub fn leftovers(tenant: &Tenant, hold: Hold, table: &Table) -> Vec<Info> {
    let pane_is_intact = hold == Hold::Intact;
    let (Some(pane), Some(joined)) = (&tenant.pane, tenant.joined) else { return Vec::new() };
    let is_running =
        tenant.agent.as_ref().map_or(pane.process().is_some() && pane_is_intact, ProcessId::is_alive);
    if !pane.server.is_local() || !(is_running && !tenant.released || pane_is_intact || tenant.left.is_some())
    {
        return Vec::new();
    }
    let from = tenant.agent.as_ref().map(|agent| agent.start).or(pane.pane_start).unwrap_or(joined);
    // Where a person may have used the pane meanwhile, it also takes the client's own mark.
    let is_suspended = tenant
        .agent
        .as_ref()
        .and_then(ProcessId::info)
        .is_some_and(|agent| pane_is_intact && !agent.holds_foreground());
    let needs_mark = hold == Hold::Shared
        || is_suspended
        || !is_running && tenant.left.is_none() && pane.process().is_some();
    let adopter = pane.server.info().map_or(1, |server| server.parent);
    let own =
        Some(Inherited { socket: pane.socket.clone(), server_pid: pane.server.pid, pane: Some(pane.id) });
    let is_leftover = |info: &&Info| {
        if ![1, adopter].contains(&info.parent)
            || info.start < from
            || tenant.left.is_some_and(|left| info.start > left)
        {
            return false;
        }
        let env = Env::of(info.pid);
        let is_from_pane =
            info.session == pane.pane_pid || info.terminal.is_none() && Inherited::from(&env) == own;
        is_from_pane && (!needs_mark || has_teammate_env(&env))
    };
    table.all().filter(is_leftover).cloned().collect()
}
