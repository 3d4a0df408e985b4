//! Keeps each agent's `Descendants` current. A pass costs one listing of the pids, and a read of each new one.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::model::process::NamedProcess;
use crate::model::state::State;
use crate::observe::processes::descendants::{DESCENDANTS, Descendants};
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{Births, Info, Life, ProcessId, Table, Tick};
use crate::sys::store::log::{self, log};

/// How often the files of agents that are gone are checked for whether anything is left.
const PRUNE_INTERVAL: Duration = Duration::from_secs(600);
/// An agent's children may take this long to follow it out.
const SETTLE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Recorder {
    births: Births,
    living: HashMap<ProcessId, Descendants>,
    /// The agents whose last save failed.
    unsaved: HashSet<ProcessId>,
    next_prune: Option<Instant>,
}

impl Recorder {
    pub fn review(&mut self, snapshot: &Snapshot, spare: &[String]) {
        let Some(born) = self.births.refresh() else { return };
        for agent in snapshot.agents.iter().filter(|agent| agent.state != State::Exited) {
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
            if is_new || is_renamed || has_grown || self.unsaved.contains(process) {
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
