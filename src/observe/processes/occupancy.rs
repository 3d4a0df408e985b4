//! Which processes are an agent's, and whether its pane is still its own.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::descendants::Descendants;
use super::origin::{self, Origin};
use crate::clients;
use crate::model::process::NamedProcess;
use crate::model::team::{Member, STARTUP};
use crate::sys::process::{self, Env, Info, Life, ProcessId, Table, Tick, kind};
use crate::sys::tmux::{Pane, PaneRef};

/// An agent and the pane it runs or ran in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Occupant {
    pub pane: Option<PaneRef>,
    pub agent: Option<ProcessId>,
    /// When the pane was made for it, if it was. Otherwise it is a guest in the user's own pane.
    pub joined: Option<Tick>,
    pub under_shell: bool,
    /// When it was seen to leave.
    pub left: Option<Tick>,
    /// The pane is no longer its own.
    pub released: bool,
    /// The programs between the pane and the agent, which may outlive it for a moment.
    #[serde(default)]
    pub launchers: Vec<NamedProcess>,
}

impl From<&Member> for Occupant {
    fn from(member: &Member) -> Self {
        Self {
            pane: Some(member.pane.clone()),
            agent: member.agent.clone(),
            joined: Some(member.joined).filter(|_| !member.guest),
            under_shell: member.under_shell,
            left: member.exit.and_then(|exit| exit.witnessed),
            released: member.released,
            launchers: member.launchers.clone().unwrap_or_default(),
        }
    }
}

impl Occupant {
    /// For an agent in a pane of the user's own.
    pub fn guest(pane: Option<PaneRef>, agent: Option<ProcessId>) -> Self {
        Self {
            pane,
            agent,
            joined: None,
            under_shell: false,
            left: None,
            released: false,
            launchers: Vec::new(),
        }
    }

    /// Whether the teammate may be yet to start, behind a shell that is slow to read its own files.
    pub fn is_starting(&self) -> bool {
        self.agent.is_none() && !self.released && self.joined.is_some_and(|joined| joined.elapsed() < STARTUP)
    }

    /// What the watcher saw the agent start, and still runs.
    pub fn recorded(&self) -> Vec<Info> {
        self.agent.as_ref().map(Descendants::living_of).unwrap_or_default()
    }

    /// `exec` keeps the pid, so a launcher under a new name has become some other program.
    pub fn is_launcher(&self, info: &Info) -> bool {
        self.launchers.iter().any(|named| named.process == info.id() && named.name == info.name)
    }
}

/// The agent's ancestors within its pane, up to the shell that a person started them from.
pub fn launchers(agent: &Info, pane: &PaneRef) -> Vec<NamedProcess> {
    let is_launcher =
        |info: &Info| info.terminal.is_some() && info.pid != pane.server.pid && !takes_commands(info);
    let above = agent.clone().lineage().skip(1);
    above.take_while(is_launcher).map(|info| NamedProcess::of(&info)).collect()
}

fn takes_commands(info: &Info) -> bool {
    let argv = process::argv(info.pid);
    kind::is_interactive_shell(&argv) || kind::is_editor(&argv)
}

/// What has become of an occupant's pane.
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
    /// The agent has left, and what launched it is still finishing.
    Launcher,
    /// A person has put it to other use. `since` is when the intruder started, unless it is plainly theirs.
    Taken { why: String, since: Option<Tick> },
}

/// What the pane is used for, and the processes in it that go with the agent.
pub fn examine(occupant: &Occupant, pane: &Pane, table: &Table) -> (Use, Vec<Info>) {
    let Some(first) = pane.process.clone() else {
        let is_hidden = |&pid: &u32| pane.exit_status.is_none() && process::pid_life(pid) == Life::Unknown;
        return (pane.at.pane_pid.filter(is_hidden).map_or(Use::Remains, taken_by_hidden), Vec::new());
    };
    let (argv, agent) = (process::argv(first.pid), occupant.agent.as_ref().and_then(ProcessId::info));
    if let Some((host, job)) =
        agent.as_ref().filter(|_| occupant.joined.is_none()).and_then(|agent| inner_host(agent, &first))
    {
        return (Use::Taken { why: runs_there(&host), since: None }, vec![job]);
    }
    if !kind::is_interactive_shell(&argv) {
        // `exec` keeps the pid, so a shell that outlived the agent may have become anything.
        let outlived = occupant.agent.as_ref().is_some_and(|id| id.pid != first.pid) && agent.is_none();
        // A process on its way out shows no command line, and on macOS neither does another user's.
        let is_leaving = argv.is_empty() && !process::is_other_users(first.pid);
        let is_scaffolding = is_leaving || kind::is_shell(&argv) || kind::is_wrapper(&argv);
        return match agent.as_ref().unwrap_or(&first) {
            _ if outlived && occupant.is_launcher(&first) => after_agent(vec![first], pane, table),
            _ if kind::is_editor(&argv) || outlived && (occupant.under_shell || !is_scaffolding) => {
                (taken(&first), Vec::new())
            }
            front if front.holds_foreground() && !outlived => (Use::Agent, vec![first]),
            _ => (Use::Remains, vec![first]),
        };
    }
    let above_agent: Vec<u32> =
        agent.clone().into_iter().flat_map(Info::lineage).map(|info| info.pid).collect();
    // A teammate's shell ran nothing but its own start-up before the teammate.
    let began = occupant
        .joined
        .map(|joined| occupant.agent.as_ref().map_or(joined.plus(Duration::from_secs(1)), |id| id.start));
    let is_agents = |job: &Info| {
        above_agent.contains(&job.pid)
            || occupant.is_launcher(job)
            || agent.as_ref().is_some_and(|agent| agent.group == job.group)
            || began.is_some_and(|began| job.start <= began) && !kind::is_editor(&process::argv(job.pid))
    };
    // An agent that has left since the table was read is still in it, and is no intruder.
    let jobs =
        table.children(first.pid).iter().filter(|job| agent.is_some() || Some(job.id()) != occupant.agent);
    let (mut own, others): (Vec<Info>, Vec<Info>) = jobs.cloned().partition(is_agents);
    if let Some(intruder) = others.iter().min_by_key(|job| job.start) {
        own.retain(|job| above_agent.contains(&job.pid));
        return (taken(intruder), own);
    }
    if let Some(group) = hidden_foreground(&first, table) {
        own.retain(|job| above_agent.contains(&job.pid));
        return (taken_by_hidden(group), own);
    }
    if agent.is_none() && own.iter().any(|job| occupant.is_launcher(job)) {
        let (found, mut own) = after_agent(own, pane, table);
        own.extend((found == Use::Launcher).then_some(first));
        return (found, own);
    }
    let found = match &agent {
        Some(agent) if agent.holds_foreground() => Use::Agent,
        None if own.is_empty() && first.holds_foreground() => Use::BareShell(kind::program(&argv).into()),
        None if occupant.agent.is_none() && !first.holds_foreground() => Use::Agent,
        _ => Use::Remains,
    };
    own.push(first);
    (found, own)
}

fn runs_there(program: &Info) -> String {
    format!("{} (pid {}) runs in its pane", program.name, program.pid)
}

fn taken(by: &Info) -> Use {
    Use::Taken { why: runs_there(by), since: (!kind::is_editor(&process::argv(by.pid))).then_some(by.start) }
}

/// The group that holds the shell's terminal, if none of its processes can be seen, as root's may not be.
fn hidden_foreground(shell: &Info, table: &Table) -> Option<u32> {
    shell.foreground.filter(|&group| group != shell.group && table.all().all(|info| info.group != group))
}

/// A process that has just ended looks the same, so this counts as new at every look.
fn taken_by_hidden(pid: u32) -> Use {
    Use::Taken {
        why: format!("a program that cannot be seen (pid {pid}) runs in its pane"),
        since: Some(Tick::now()),
    }
}

/// A shell or editor of the user's between the pane's first process and the agent, and its job that is the agent's.
fn inner_host(agent: &Info, first: &Info) -> Option<(Info, Info)> {
    let is_inside = |info: &Info| info.pid != first.pid && info.terminal.is_some();
    let line: Vec<Info> = agent.clone().lineage().take_while(is_inside).collect();
    line.windows(2).find(|pair| takes_commands(&pair[1])).map(|pair| (pair[1].clone(), pair[0].clone()))
}

/// Tells launchers that are tidying up from those that have gone on to serve a person.
fn after_agent(jobs: Vec<Info>, pane: &Pane, table: &Table) -> (Use, Vec<Info>) {
    let is_persons = |info: &Info| {
        let (argv, is_alone) = (process::argv(info.pid), table.children(info.pid).is_empty());
        if kind::is_shell(&argv) {
            kind::is_interactive_shell(&argv) && !is_alone
        } else {
            // A file manager or a menu that started the agent goes back to reading single keys.
            let reads_keys = is_alone && jobs.iter().any(|job| job.pid == info.pid) && pane.is_raw();
            info.holds_foreground() && (kind::is_editor(&argv) || reads_keys)
        }
    };
    match table.descend(jobs.clone(), |_| true).into_iter().find(is_persons) {
        // An agent that was killed also leaves the terminal raw, so the launcher gets a moment to end.
        Some(program) => (Use::Taken { why: runs_there(&program), since: Some(Tick::now()) }, Vec::new()),
        None => (Use::Launcher, jobs),
    }
}

/// What an agent started that has since lost its parent, and with it the trail of ancestry.
///
/// Such a process has been adopted by the system, is younger than the agent, and still has the session or
/// the environment of its pane. That is proof if its environment also names the agent's process. In a pane
/// that was made for a teammate, it is proof if the process began while the teammate ran, or during its
/// stop, which began at `stop_began`.
pub fn leftovers(occupant: &Occupant, hold: Hold, stop_began: Option<Tick>, table: &Table) -> Vec<Info> {
    let Some(pane) = occupant.pane.as_ref().filter(|pane| pane.server.is_local()) else { return Vec::new() };
    let Some(from) = occupant.agent.as_ref().map(|agent| agent.start).or(pane.pane_start).or(occupant.joined)
    else {
        return Vec::new();
    };
    let pane_is_intact = hold == Hold::Intact;
    let is_running =
        occupant.agent.as_ref().map_or(pane.process().is_some() && pane_is_intact, ProcessId::is_alive);
    let is_pane_proof = occupant.joined.is_some()
        && (is_running && !occupant.released || pane_is_intact || occupant.left.is_some());
    // Where a person may have used the pane meanwhile, it also takes the client's own mark.
    // Any shell is such a place, since nothing records a Ctrl-Z that is over.
    let needs_mark = hold == Hold::Shared
        || occupant.under_shell
        || !is_running && occupant.left.is_none() && pane.process().is_some();
    let stop_began = stop_began.filter(|_| hold != Hold::Shared && !occupant.released);
    let adopter = pane.server.info().map_or(1, |server| server.parent);
    let is_leftover = |info: &&Info| {
        if ![1, adopter].contains(&info.parent) || info.start < from {
            return false;
        }
        let env = Env::of(info.pid);
        let is_from_pane = pane.has_pid(info.session)
            || info.terminal.is_none() && origin::of(&env, Some(pane)) == Origin::ThisPane;
        let names_agent =
            occupant.agent.as_ref().is_some_and(|agent| clients::pid_in(&env) == Some(agent.pid));
        let is_marked = clients::is_marked(&env);
        let is_in_time = occupant.left.is_none_or(|left| info.start <= left)
            || stop_began.is_some_and(|began| info.start >= began);
        is_from_pane && (names_agent || is_pane_proof && is_in_time && (is_marked || !needs_mark))
    };
    table.all().filter(is_leftover).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_whose_foreground_job_cannot_be_seen_is_not_empty() {
        let mut shell = process::own_lineage().next().unwrap();
        let mut sudo = shell.clone();
        sudo.group = shell.group + 1;
        shell.foreground = Some(sudo.group);
        assert_eq!(hidden_foreground(&shell, &Table::of([shell.clone()])), Some(sudo.group));
        assert_eq!(hidden_foreground(&shell, &Table::of([shell.clone(), sudo])), None);
        shell.foreground = Some(shell.group);
        assert_eq!(hidden_foreground(&shell, &Table::of([])), None);
    }

    #[test]
    fn a_scan_that_lists_nothing_has_failed() {
        assert!(Table::of([]).has_failed() && !Table::default().has_failed());
    }
}
