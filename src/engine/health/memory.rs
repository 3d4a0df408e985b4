//! Which agents hold too much memory.

use std::collections::HashMap;

use crate::engine::config::MemoryLimit;
use crate::model::health::{ConcernKind, Health};
use crate::model::id::AgentId;
use crate::observe::agent::Agent;
use crate::sys::process::Info;
use crate::sys::process::measure::{self, MachineMemory};
use crate::sys::text;

/// From here on, an agent's row says how much it holds.
const MUCH: u64 = 1 << 30;
/// The machine is about to run out with less than this share left. An agent that holds less is not the cause.
const LAST_SHARE: f64 = 0.05;
/// A concern ends only this far below where it begins, so that it does not come and go.
const SLACK: f64 = 0.9;

struct Holding {
    bytes: u64,
    /// The name and pid of the process that has the most.
    largest: String,
}

pub struct Holdings {
    machine: MachineMemory,
    agents: HashMap<AgentId, Holding>,
}

impl Default for Holdings {
    fn default() -> Self {
        Self { machine: measure::machine_memory(), agents: HashMap::new() }
    }
}

impl Holdings {
    fn share(&self, share: f64) -> u64 {
        (self.machine.total as f64 * share) as u64
    }

    fn limit(&self, limit: MemoryLimit) -> u64 {
        match limit {
            MemoryLimit::Bytes(bytes) => bytes,
            MemoryLimit::Percent(percent) if self.machine.total > 0 => self.share(percent / 100.0),
            MemoryLimit::Percent(_) | MemoryLimit::Never => u64::MAX,
        }
    }

    /// Each way to measure is dearer and finer than the last, and is taken only if that one leaves a doubt.
    pub fn add<'a>(
        &mut self,
        agent: &Agent,
        processes: impl Iterator<Item = &'a Info> + Clone,
        limit: MemoryLimit,
    ) {
        let is_short = self.machine.available < self.share(LAST_SHARE / SLACK);
        let least = (self.limit(limit).min(if is_short { self.share(LAST_SHARE) } else { u64::MAX }) as f64
            * SLACK) as u64;
        if processes.clone().map(|info| info.memory).sum::<u64>() < least.min(MUCH) {
            return;
        }
        let by = |measure: fn(u32) -> u64| {
            processes.clone().map(|info| (measure(info.pid), info)).collect::<Vec<_>>()
        };
        let total = |sizes: &[(u64, &Info)]| sizes.iter().map(|(bytes, _)| bytes).sum::<u64>();
        let mut sizes = by(measure::own_memory);
        if total(&sizes) >= least && sizes.iter().all(|&(bytes, _)| bytes < least) {
            sizes = by(measure::shared_out_memory);
        }
        if let Some((bytes, info)) = sizes.iter().max_by_key(|(bytes, _)| bytes) {
            let largest = format!("{} in {} (pid {})", text::size(*bytes), info.name, info.pid);
            self.agents.insert(agent.id.clone(), Holding { bytes: total(&sizes), largest });
        }
    }

    pub fn judge(&self, agent: &Agent, health: &mut Health, limit: MemoryLimit) {
        let holding = self.agents.get(&agent.id);
        let slack = if health.concern(ConcernKind::Memory).is_some() { SLACK } else { 1.0 };
        let text = holding.filter(|_| limit != MemoryLimit::Never).and_then(|Holding { bytes, largest }| {
            let is_last_straw = self.machine.available < self.share(LAST_SHARE / slack)
                && *bytes >= self.share(LAST_SHARE * slack)
                && self.agents.values().all(|other| other.bytes as f64 * slack <= *bytes as f64);
            let left = if is_last_straw {
                format!("; the machine has {} left", text::size(self.machine.available))
            } else {
                String::new()
            };
            (is_last_straw || *bytes as f64 > self.limit(limit) as f64 * slack)
                .then(|| format!("holds {}, with {largest}{left}", text::size(*bytes)))
        });
        // Rounded, so that the file is not written for every page.
        health.memory = holding.map(|holding| holding.bytes >> 25 << 25).filter(|&bytes| bytes >= MUCH);
        health.set(ConcernKind::Memory, text);
    }
}
