//! Looks at each running agent every few seconds, and keeps the `Checkup` current. It reports, and never acts.

mod collisions;
mod commands;
mod memory;
mod meter;
mod quotas;
mod reviewer;
mod stall;
mod tasks;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use collisions::Collisions;
use commands::Commands;
use meter::Meter;
use stall::Stillness;

use super::alerts::Alert;
use super::config::{Config, Grace};
use super::sleep;
use super::usage::account::Charged;
use crate::model::health::{CHECKUP, Checkup, Concern, ConcernKind, Health};
use crate::model::id::AgentId;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::process::ProcessId;
use crate::sys::store::log;

/// Files are looked at this often at most, and processes while a turn has just left some running.
const QUICK: Duration = Duration::from_secs(1);
/// Processes are looked at this often otherwise. It is just under the watcher's own pace, so that it adds no pass.
const USUAL: Duration = Duration::from_millis(4900);
/// A server has opened its port within this time, or is found at the usual pace.
const SERVERS_START_WITHIN: Duration = Duration::from_secs(15);

pub struct Monitor {
    checkup: Checkup,
    is_unsaved: bool,
    patients: HashMap<AgentId, Patient>,
    collisions: Collisions,
    reviewer: reviewer::Reviewer,
    looked: Option<Instant>,
    scanned: Option<Instant>,
    pub alerts: Vec<Alert>,
}

/// What is remembered of one run between looks.
struct Patient {
    process: ProcessId,
    meter: Meter,
    commands: Commands,
    stillness: Stillness,
}

impl Monitor {
    pub fn load() -> Self {
        Self {
            checkup: Checkup::load(),
            is_unsaved: false,
            patients: HashMap::new(),
            collisions: Collisions::default(),
            reviewer: Default::default(),
            looked: None,
            scanned: None,
            alerts: Vec::new(),
        }
    }

    /// Says when to be asked again.
    pub fn review(&mut self, snapshot: &Snapshot, config: &Config) -> Option<Duration> {
        if let Some(left) = self.looked.and_then(|at| QUICK.checked_sub(at.elapsed())) {
            return Some(left);
        }
        let is_here =
            |agent: &&Agent| agent.is_running() && agent.process.as_ref().is_some_and(ProcessId::is_local);
        let mut agents: Vec<&Agent> = snapshot.agents.iter().filter(is_here).collect();
        // What a fork has copied is its parent's.
        agents.sort_by_key(|agent| agent.process.as_ref().map(|process| process.start));
        let before = self.checkup.clone();
        self.admit(&agents);
        self.read_files(&agents, config);
        let is_counting = self.reviewer.review(&agents, &mut self.checkup);
        let pace = pace(&agents, config);
        if self.scanned.is_none_or(|at| at.elapsed() >= pace) {
            self.scan_processes(&agents, config);
        }
        self.looked = Some(Instant::now());
        self.alerts.extend(quotas::alerts(&mut self.checkup.quotas, snapshot));
        let mut has_news = false;
        for agent in &agents {
            let Some(now) = self.checkup.agents.get(&agent.id) else { continue };
            let was = before.agents.get(&agent.id).filter(|was| was.pid == now.pid);
            let is_new =
                |new: &&Concern| was.is_none_or(|was| was.concerns.iter().all(|old| old.kind != new.kind));
            for mut concern in now.concerns.iter().filter(is_new).cloned() {
                if concern.kind == ConcernKind::Memory
                    && let Some(savings) = sleep::savings(snapshot, config.spare().unwrap_or_default())
                {
                    concern.text += &format!("; {savings}");
                }
                self.alerts.push(Alert::of_concern(agent, &concern));
            }
            has_news |= shows_in_snapshot(was.unwrap_or(&Health::default())) != shows_in_snapshot(now);
        }
        if self.is_unsaved || self.checkup != before {
            log::first_failure("state.failed", &mut self.is_unsaved, CHECKUP.file().save(&self.checkup));
        }
        let is_hurried = pace < USUAL && agents.iter().any(|agent| agent.state.is_busy());
        if has_news && !self.is_unsaved {
            Some(Duration::ZERO)
        } else {
            is_counting.then_some(QUICK).or(is_hurried.then_some(pace))
        }
    }

    /// Takes in the runs that are new, and lets go of those that are over.
    fn admit(&mut self, agents: &[&Agent]) {
        let runs: BTreeMap<&AgentId, &ProcessId> =
            agents.iter().filter_map(|agent| Some((&agent.id, agent.process.as_ref()?))).collect();
        self.patients.retain(|id, patient| runs.get(id) == Some(&&patient.process));
        self.checkup
            .agents
            .retain(|id, health| runs.get(id).is_some_and(|process| process.pid == health.pid));
        for (id, process) in runs {
            self.checkup
                .agents
                .entry(id.clone())
                .or_insert_with(|| Health { pid: process.pid, ..Health::default() });
            self.patients.entry(id.clone()).or_insert_with(|| Patient {
                process: process.clone(),
                meter: Meter::load(id),
                commands: Commands::default(),
                stillness: Stillness::default(),
            });
        }
    }

    fn each<'a>(
        &mut self,
        agents: &[&'a Agent],
        mut visit: impl FnMut(&'a Agent, &mut Patient, &mut Health),
    ) {
        for agent in agents {
            if let Some((patient, health)) =
                self.patients.get_mut(&agent.id).zip(self.checkup.agents.get_mut(&agent.id))
            {
                visit(agent, patient, health);
            }
        }
    }

    fn read_files(&mut self, agents: &[&Agent], config: &Config) {
        let (mut charged, mut reported, mut lists) =
            (Charged::default(), Vec::new(), tasks::TaskLists::default());
        self.each(agents, |agent, patient, health| {
            reported.extend(
                patient.meter.read(agent, health, &mut charged).into_iter().map(|quota| (agent, quota)),
            );
            health.tasks = lists.facts(agent);
            let told = agent.hooks().and_then(|hooks| hooks.failures.worst());
            let is_loop = |times: u32| {
                agent.state.is_busy() && config.health.repeats.is_some_and(|repeats| times >= repeats)
            };
            let failing = told.or(patient.meter.failures.worst()).filter(|failing| is_loop(failing.times));
            // A dialog between two attempts does not end a loop.
            if agent.state != State::Waiting {
                let text = failing
                    .map(|call| format!("{} failed {} times: {}", call.tool, call.times, call.subject));
                health.set(ConcernKind::Looping, text);
            }
        });
        quotas::note(&mut self.checkup.quotas, reported);
        let mut collisions = self.collisions.find(agents);
        self.each(agents, |agent, _, health| {
            health.set(ConcernKind::Collision, collisions.remove(&agent.id))
        });
    }

    fn scan_processes(&mut self, agents: &[&Agent], config: &Config) {
        let Some(mut scan) = commands::ProcessScan::take(agents) else { return };
        let gap = self.scanned.replace(Instant::now()).map_or(Duration::ZERO, |at| at.elapsed());
        let mut holdings = memory::Holdings::default();
        self.each(agents, |agent, patient, health| {
            patient.commands.update(agent, &mut scan, gap);
            health.ports = patient.commands.ports();
            health.servers.retain(|task| {
                agent.hooks().is_some_and(|hooks| hooks.tasks.contains_key(task))
                    && patient.commands.still_serves(task)
            });
            health.servers.extend(patient.commands.servers());
            let signs =
                stall::Signs { agent, transcripts: patient.meter.gains, commands: &patient.commands, gap };
            health.set(
                ConcernKind::Stalled,
                patient.stillness.judge(&signs, health, config.health.stalled_after),
            );
            holdings.add(agent, patient.commands.all(), config.health.memory);
        });
        let culprit = holdings.culprit(|id| {
            self.checkup.agents.get(id).is_some_and(|health| health.concern(ConcernKind::Memory).is_some())
        });
        self.each(agents, |agent, _, health| {
            holdings.judge(&agent.id, culprit.as_ref() == Some(&agent.id), health, config.health.memory)
        });
    }
}

/// What the watcher's other duties go by, and so must see at once.
fn shows_in_snapshot(health: &Health) -> impl PartialEq {
    let kinds: Vec<ConcernKind> = health.concerns.iter().map(|concern| concern.kind).collect();
    (kinds, &health.servers, &health.assignment)
}

/// How often to look at the processes.
fn pace(agents: &[&Agent], config: &Config) -> Duration {
    let may_serve = |agent: &&Agent| {
        agent.state == State::Background
            && agent.hooks().is_some_and(|hooks| !hooks.tasks.is_empty())
            && clock::since(agent.since) < SERVERS_START_WITHIN
    };
    match config.health.stalled_after {
        _ if agents.iter().any(may_serve) => QUICK,
        Grace::After(limit) => (limit / 6).clamp(QUICK, USUAL),
        Grace::Never => USUAL,
    }
}

impl Health {
    fn concern(&self, kind: ConcernKind) -> Option<&Concern> {
        self.concerns.iter().find(|concern| concern.kind == kind)
    }

    /// Raises a concern, rewords it, or with no text clears it.
    fn set(&mut self, kind: ConcernKind, text: Option<String>) {
        let since = self.concern(kind).map_or_else(clock::now, |concern| concern.since);
        self.concerns.retain(|concern| concern.kind != kind);
        self.concerns.extend(text.map(|text| Concern {
            kind,
            text: crate::sys::text::line(&text, 300),
            since,
        }));
        self.concerns.sort_by_key(|concern| concern.kind);
    }
}
