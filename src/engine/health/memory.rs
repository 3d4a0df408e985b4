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
/// The machine is about to run out with less than this share left. Agents that hold less together are not the cause.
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
        let least = (self.limit(limit) as f64 * SLACK) as u64;
        if !is_short && processes.clone().map(|info| info.memory).sum::<u64>() < least.min(MUCH) {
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

    /// The agent that answers for a machine that is about to run out. One that is of concern already stays so.
    pub fn culprit(&self, is_of_concern: impl Fn(&AgentId) -> bool) -> Option<AgentId> {
        let slack = |id| if is_of_concern(id) { SLACK } else { 1.0 };
        let (id, _) =
            self.agents.iter().max_by_key(|(id, holding)| (holding.bytes as f64 / slack(id)) as u64)?;
        let together: u64 = self.agents.values().map(|holding| holding.bytes).sum();
        (self.machine.available < self.share(LAST_SHARE / slack(id))
            && together >= self.share(LAST_SHARE * slack(id)))
        .then(|| id.clone())
    }

    pub fn judge(&self, id: &AgentId, is_last_straw: bool, health: &mut Health, limit: MemoryLimit) {
        let holding = self.agents.get(id);
        let slack = if health.concern(ConcernKind::Memory).is_some() { SLACK } else { 1.0 };
        let text = holding.filter(|_| limit != MemoryLimit::Never).and_then(|Holding { bytes, largest }| {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn holdings(available: u64, sizes: &[u64]) -> Holdings {
        let holding = |(n, &bytes): (usize, &u64)| {
            (AgentId::new(n.to_string()), Holding { bytes, largest: "node".into() })
        };
        Holdings {
            machine: MachineMemory { total: 1000, available },
            agents: sizes.iter().enumerate().map(holding).collect(),
        }
    }

    #[test]
    fn of_many_small_agents_on_a_full_machine_one_is_of_concern_and_stays_the_one() {
        let (first, second) = (AgentId::new("0"), AgentId::new("1"));
        let full = holdings(40, &[20, 21, 19]);
        assert_eq!(full.culprit(|_| false), Some(second.clone()));
        assert_eq!(full.culprit(|id| *id == first), Some(first));
        assert_eq!(holdings(60, &[20, 21, 19]).culprit(|_| false), None);
        assert_eq!(holdings(40, &[20, 21]).culprit(|_| false), None, "something else fills the machine");

        let mut health = Health::default();
        full.judge(&second, true, &mut health, MemoryLimit::Percent(25.0));
        assert!(health.concerns[0].text.contains("the machine has"));
    }
}
