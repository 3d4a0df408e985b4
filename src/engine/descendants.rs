//! Keeps each agent's `Descendants` current, and stops the servers that an agent leaves.
//!
//! A pass costs one listing of the pids, and a read of each new one.

use std::collections::{HashMap, HashSet};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::config::{Config, Grace};
use super::leftovers;
use crate::model::process::NamedProcess;
use crate::observe::agent::Agent;
use crate::observe::processes::descendants::{DESCENDANTS, Descendants};
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{Births, Info, Life, ProcessId, Table, Tick};
use crate::sys::store::log::{self, log};

/// How often the files of agents that are gone are checked for whether anything is left.
const PRUNE_INTERVAL: Duration = Duration::from_secs(600);
/// An agent's children may take this long to follow it out.
const SETTLE: Duration = Duration::from_secs(5);

/// A hook has been given all its input by then, and a server has become the program that it will stay.
const HOOK_READS_WITHIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Recorder {
    births: Births,
    living: HashMap<ProcessId, Descendants>,
    /// The agents whose last save failed.
    unsaved: HashSet<ProcessId>,
    next_prune: Option<Instant>,
    /// The processes that have been checked for whether they serve their agent.
    examined: HashSet<ProcessId>,
    /// The agents that have gone and left servers, and since when that is known.
    bereaved: Vec<(Descendants, Instant)>,
    stopping: Vec<JoinHandle<()>>,
}

impl Recorder {
    /// Says when to be asked again.
    pub fn review(&mut self, snapshot: &Snapshot, config: &Config) -> Option<Duration> {
        if self.next_prune.is_none() {
            // No watcher has seen these end.
            let unseen =
                DESCENDANTS.all().into_iter().filter(|file| file.agent.is_local() && file.agent.is_gone());
            self.bereaved.extend(unseen.map(|file| (file, Instant::now())));
        }
        self.record(snapshot, config.spare().unwrap_or_default());
        self.stop_servers(config)
    }

    pub fn is_busy(&self) -> bool {
        !self.bereaved.is_empty() || !self.stopping.is_empty()
    }

    /// They have the grace of an orphaned teammate, in which most leave by themselves.
    fn stop_servers(&mut self, config: &Config) -> Option<Duration> {
        self.stopping.retain(|thread| !thread.is_finished());
        self.bereaved.retain(|(file, _)| file.servers.iter().any(ProcessId::is_alive));
        let (Grace::After(grace), Ok(spare), None) =
            (config.teams.orphan_grace, config.spare(), &config.error)
        else {
            self.bereaved.clear();
            return None;
        };
        for (file, _) in self.bereaved.extract_if(.., |(_, since)| since.elapsed() >= grace) {
            let servers = leftovers::idle_servers(&file, spare);
            let end = move || {
                leftovers::end(
                    &servers.iter().map(|info| (&*file.name, NamedProcess::of(info))).collect::<Vec<_>>(),
                )
            };
            self.stopping.push(std::thread::spawn(end));
        }
        let waits = self.bereaved.iter().map(|(_, since)| grace.saturating_sub(since.elapsed()));
        waits.chain(self.stopping.first().map(|_| SETTLE / 10)).min()
    }

    /// True if its servers have changed. One that is kept has none, so that nothing of its is stopped.
    fn find_servers(&mut self, file: &mut Descendants, agent: &Agent) -> bool {
        if agent.kept {
            file.recorded().for_each(|process| _ = self.examined.remove(process));
            return !std::mem::take(&mut file.servers).is_empty();
        }
        let is_due = |process: &&ProcessId| {
            process.start.elapsed() >= HOOK_READS_WITHIN && self.examined.insert((*process).clone())
        };
        let due = file
            .recorded()
            .filter(|process| !file.servers.contains(process))
            .filter(is_due)
            .filter_map(ProcessId::info);
        let found: Vec<ProcessId> = due
            .filter(|info| leftovers::serves(info, &file.agent, agent.client))
            .map(|info| info.id())
            .collect();
        file.servers.extend_from_slice(&found);
        !found.is_empty()
    }

    fn record(&mut self, snapshot: &Snapshot, spare: &[String]) {
        let Some(born) = self.births.refresh() else { return };
        self.examined.retain(|process| self.births.lists(process));
        for agent in snapshot.agents.iter().filter(|agent| agent.is_running()) {
            let Some(process) = agent.process.as_ref().filter(|process| process.is_local()) else { continue };
            let before = self.living.remove(process);
            let candidates: Vec<&Info> =
                if before.is_some() { born.iter().collect() } else { self.births.all().collect() };
            let is_new = before.is_none();
            let mut file =
                before.or_else(|| Descendants::load(process)).unwrap_or(Descendants::new(process.clone()));
            let is_renamed = file.name != agent.full_name() || file.pane != agent.at;
            file.name = agent.full_name();
            file.pane = agent.at.clone();
            file.folder = agent.cwd.clone();
            let has_grown = file.add(&candidates, spare, |process| self.births.lists(process));
            let has_new_servers = self.find_servers(&mut file, agent);
            if is_new || is_renamed || has_grown || has_new_servers || self.unsaved.contains(process) {
                self.save(&file);
            }
            self.living.insert(process.clone(), file);
        }
        let ended: Vec<_> = self.living.extract_if(|agent, _| agent.is_gone()).collect();
        for (agent, mut file) in ended {
            file.ended = Some(Tick::now());
            self.save(&file);
            self.unsaved.remove(&agent);
            self.next_prune = Some(Instant::now() + SETTLE);
            self.bereaved.push((file, Instant::now()));
        }
        if self.next_prune.is_none_or(|at| at <= Instant::now()) {
            prune();
            self.next_prune = Some(Instant::now() + PRUNE_INTERVAL);
        }
    }

    /// A failure is logged once, and the save is tried again at each pass.
    fn save(&mut self, file: &Descendants) {
        match save(file) {
            Ok(()) => drop(self.unsaved.remove(&file.agent)),
            Err(error) if self.unsaved.insert(file.agent.clone()) => {
                log!(ERROR, "state.failed", error = format_args!("{error:#}"));
            }
            Err(_) => {}
        }
    }
}

fn save(file: &Descendants) -> anyhow::Result<()> {
    DESCENDANTS.at(&file.agent.key()).save(file)
}

/// Removes the files of the agents that are gone and have left nothing.
fn prune() {
    let table = Table::default();
    for mut file in DESCENDANTS.all().into_iter().filter(|file| file.agent.life() == Life::Gone) {
        let left: Vec<NamedProcess> =
            if file.agent.is_local() { file.left_running(&table) } else { Vec::new() };
        if left.is_empty() && !table.has_failed() {
            log::failure("state.failed", DESCENDANTS.at(&file.agent.key()).remove());
        } else if file.ended.is_none() {
            file.ended = Some(Tick::now());
            log::failure("state.failed", save(&file));
        }
    }
}
