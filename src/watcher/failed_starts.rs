//! Teammates that their leads have spawned, and that never got going.
//!
//! The lead's tool reports success, and the pane may be gone before any snapshot. So this goes by the spawns' claims.

use std::collections::HashSet;
use std::time::Duration;

use crate::engine::alerts::Alert;
use crate::model::profile::full_name;
use crate::model::record::{End, RECORDS};
use crate::model::team::STARTUP;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::observe::teams::membership;
use crate::observe::teams::spawns::{SPAWNS, SpawnClaim};
use crate::sys::process::Tick;
use crate::sys::tmux::PaneId;

/// An older claim has been dealt with by an earlier watcher.
const RECENT: Duration = Duration::from_secs(5);

pub struct FailedStarts {
    began: Tick,
    settled: HashSet<(PaneId, Tick)>,
}

enum StartFate {
    Open,
    /// It runs or has run, or was stopped.
    Known,
    Failed,
}

impl FailedStarts {
    pub fn new() -> Self {
        Self { began: Tick::now(), settled: HashSet::new() }
    }

    pub fn review(&mut self, snapshot: &Snapshot) -> Vec<Alert> {
        let mut alerts = Vec::new();
        for spawns in SPAWNS.all() {
            let is_its = |agent: &&Agent| agent.is_running() && agent.is_or_was(&spawns.lead.process);
            let Some(lead) = snapshot.agents.iter().find(is_its) else { continue };
            for claim in spawns.claims.iter().filter(|claim| claim.made.plus(RECENT) >= self.began) {
                let key = (claim.pane, claim.made);
                if self.settled.contains(&key) {
                    continue;
                }
                match fate(claim, snapshot) {
                    StartFate::Open => continue,
                    StartFate::Known => {}
                    StartFate::Failed => {
                        alerts.push(Alert::of_failed_start(
                            lead,
                            &full_name(&claim.name, Some(&lead.profile.name)),
                            claim.pane,
                        ));
                    }
                }
                self.settled.insert(key);
            }
        }
        alerts
    }
}

fn fate(claim: &SpawnClaim, snapshot: &Snapshot) -> StartFate {
    let mut agents = snapshot.basis.index.agents.iter();
    let teammate =
        agents.find(|(_, tracked)| tracked.run.at.as_ref().is_some_and(|at| membership::names(claim, at)));
    if let Some((id, tracked)) = teammate {
        let record = || RECORDS.at(id).load();
        let was_stopped = || record().and_then(|record| record.runs.last()?.end) == Some(End::Stopped);
        return match (tracked.ended, &tracked.run.process) {
            _ if tracked.run.has_started => StartFate::Known,
            (Some(_), _) if was_stopped() => StartFate::Known,
            (Some(_), _) => StartFate::Failed,
            // Its command was typed into a shell, which is all that is left.
            (None, None) if claim.made.elapsed() > STARTUP => StartFate::Failed,
            (None, _) => StartFate::Open,
        };
    }
    match snapshot.servers.get(&claim.socket) {
        Some(Ok(server)) if server.asked > claim.made && !server.panes.contains_key(&claim.pane) => {
            StartFate::Failed
        }
        _ => StartFate::Open,
    }
}
