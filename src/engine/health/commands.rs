//! The processes that an agent has started, and what each has done since the last look.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::clients;
use crate::observe::agent::Agent;
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::suspects;
use crate::sys::process::measure::{self, Effort, Listeners};
use crate::sys::process::{self, Env, Info, Table, Tick, kind};
use crate::sys::text;

/// Below this share of a core, a process only keeps its timers going.
const IDLE_SHARE: f64 = 0.02;

/// Every agent's processes at one moment.
pub struct ProcessScan {
    /// By the agent's pid: itself, and then the others.
    trees: HashMap<u32, Vec<Info>>,
    listeners: Listeners,
}

impl ProcessScan {
    /// `None` if the system has listed nothing.
    pub fn take(agents: &[&Agent]) -> Option<Self> {
        let table = Table::default();
        if !agents.is_empty() && table.has_failed() {
            return None;
        }
        let roots: Vec<(&Agent, Info)> =
            agents.iter().filter_map(|agent| Some((*agent, agent.process.as_ref()?.info()?))).collect();
        let own_name = Info::of(std::process::id())?.name;
        let mut trees: HashMap<u32, Vec<Info>> =
            roots.iter().map(|(_, root)| (root.pid, vec![root.clone()])).collect();
        // What `nohup … &` starts loses its parent before the watcher can see it. That is enough to report it by.
        let oldest = roots.iter().min_by_key(|(_, root)| root.start);
        let orphans = oldest
            .into_iter()
            .flat_map(|(agent, root)| suspects::orphans(&table, root.start, agent.at.as_ref()));
        let orphans: Vec<(u32, &Info)> =
            orphans.filter_map(|info| Some((clients::pid_in(&Env::of(info.pid))?, info))).collect();
        for (agent, root) in &roots {
            // Another agent, a daemon that serves several, and our own helpers are nobody's commands.
            let is_own = |info: &Info| {
                roots.iter().all(|(_, other)| other.pid != info.pid)
                    && info.name != own_name
                    && !info.name.starts_with("tmux")
                    && !(info.name == root.name && agent.client.is_daemon(&process::argv(info.pid)))
            };
            let detached =
                Descendants::living_of(&root.id()).into_iter().filter(|info| is_adopted(info, root));
            let by_variable =
                orphans.iter().filter(|(pid, info)| *pid == root.pid && info.start >= root.start);
            let tops = detached
                .chain(by_variable.map(|(_, info)| (*info).clone()))
                .chain(run_by_daemon(agent, root, &table))
                .chain(table.children(root.pid).iter().cloned());
            trees.entry(root.pid).or_default().extend(table.descend(tops.collect(), is_own));
        }
        let commands: Vec<u32> = trees.values().flat_map(|tree| &tree[1..]).map(|info| info.pid).collect();
        Some(Self { listeners: measure::listeners(&commands), trees })
    }
}

/// Its parent has gone, and something from before the agent has taken it in.
fn is_adopted(info: &Info, agent: &Info) -> bool {
    Info::of(info.parent).is_none_or(|parent| parent.start < agent.start)
}

/// The commands that its client's daemon runs for it, which say so in their environment.
fn run_by_daemon(agent: &Agent, root: &Info, table: &Table) -> Vec<Info> {
    let Some(session) =
        agent.session_id().filter(|_| agent.client.protocol().is_some_and(|way| way.replaces_keys()))
    else {
        return Vec::new();
    };
    let daemons = table.all().filter(|info| info.name == root.name && info.terminal.is_none());
    let is_its = |info: &&Info| agent.client.session_in(&Env::of(info.pid)).as_deref() == Some(session);
    daemons.flat_map(|daemon| table.children(daemon.pid)).filter(is_its).cloned().collect()
}

pub struct CommandProcess {
    pub info: Info,
    /// The background task that it belongs to.
    pub task: Option<String>,
    ports: BTreeSet<u16>,
    effort: Effort,
    /// What it has done since the last look. `None` if it is new.
    pub gained: Option<Effort>,
}

#[derive(Default)]
pub struct Commands {
    agent: Option<Info>,
    pub processes: Vec<CommandProcess>,
    /// The time between the last two looks.
    gap: Duration,
    /// For each server that has closed its ports, at how many looks in a row.
    closed: HashMap<String, u32>,
}

impl Commands {
    pub fn update(&mut self, agent: &Agent, scan: &mut ProcessScan, gap: Duration) {
        let mut tree =
            agent.process.as_ref().and_then(|root| scan.trees.remove(&root.pid)).into_iter().flatten();
        let before: HashMap<(u32, Tick), Effort> =
            self.processes.drain(..).map(|old| ((old.info.pid, old.info.start), old.effort)).collect();
        (self.agent, self.gap) = (tree.next(), gap);
        for info in tree {
            // A parent comes before its children.
            let inherited = self
                .processes
                .iter()
                .find(|other| other.info.pid == info.parent)
                .map(|parent| parent.task.clone());
            let effort = if agent.state.is_busy() { Effort::of(&info) } else { Effort::default() };
            let gained = before.get(&(info.pid, info.start)).map(|old| Effort {
                cpu: effort.cpu.saturating_sub(old.cpu),
                bytes: effort.bytes.saturating_sub(old.bytes),
            });
            let task = inherited.flatten().or_else(|| task_of(agent, &info));
            let ports = scan.listeners.remove(&info.pid).unwrap_or_default();
            self.processes.push(CommandProcess { info, task, ports, effort, gained });
        }
    }

    /// With the agent's own process.
    pub fn all(&self) -> impl Iterator<Item = &Info> + Clone {
        self.agent.iter().chain(self.processes.iter().map(|command| &command.info))
    }

    pub fn ports(&self) -> BTreeSet<u16> {
        self.processes.iter().flat_map(|command| &command.ports).copied().collect()
    }

    pub fn uses_cpu(&self, command: &CommandProcess) -> bool {
        // One tick of the clock proves nothing.
        let least = self.gap.mul_f64(IDLE_SHARE).max(Duration::from_millis(20));
        command.gained.is_none_or(|gained| gained.cpu >= least)
    }

    /// False once a task has stopped listening for longer than a server takes to restart.
    pub fn still_serves(&mut self, task: &String) -> bool {
        const MOST_LOOKS: u32 = 2;
        let listens = self
            .processes
            .iter()
            .any(|command| command.task.as_ref() == Some(task) && !command.ports.is_empty());
        let looks =
            self.closed.remove(task).filter(|_| !listens).map_or(u32::from(!listens), |looks| looks + 1);
        self.closed.extend((1..=MOST_LOOKS).contains(&looks).then(|| (task.clone(), looks)));
        looks <= MOST_LOOKS
    }

    /// The tasks that listen on a port and do nothing else. A test run with a server of its own is none of them.
    pub fn servers(&self) -> Vec<String> {
        let is_server = |task: &&String| {
            let mut own = self.processes.iter().filter(|command| command.task.as_ref() == Some(task));
            own.all(|command| !self.uses_cpu(command) && !is_timed_sleep(&command.info))
        };
        let listening = self.processes.iter().filter(|command| !command.ports.is_empty());
        listening.filter_map(|command| command.task.as_ref()).filter(is_server).cloned().collect()
    }
}

/// A background task writes to a file that is named after it.
fn task_of(agent: &Agent, info: &Info) -> Option<String> {
    let tasks = &agent.hooks().filter(|hooks| !hooks.tasks.is_empty())?.tasks;
    let outputs =
        process::open_files(info.pid).into_iter().filter(|file| file.extension() == Some("output".as_ref()));
    outputs
        .filter_map(|file| Some(text::digest(file.file_stem()?.to_str()?)))
        .find(|task| tasks.contains_key(task))
}

/// It will end by itself.
pub fn is_timed_sleep(info: &Info) -> bool {
    info.name == "sleep"
        && kind::arguments(&process::argv(info.pid)).iter().all(|span| !span.starts_with("inf"))
}
