//! The counts of the watcher's last pass. Each terminal's status line asks every few seconds, and is spared a look of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::launch;
use crate::model::counts::{COUNTS, Counts, LastCounts, Waiter};
use crate::model::health::CHECKUP;
use crate::observe::index::INDEX;
use crate::observe::snapshot::Snapshot;
use crate::sys::tmux::Servers;

/// They count for as long as nothing newer is stored, and only for a caller who sees no other tmux server.
pub fn current() -> Option<Counts> {
    let LastCounts { watcher, index, checkup, sockets, counts } = COUNTS.file().load()?;
    let is_current = index == INDEX.file().written()
        && checkup == CHECKUP.file().written()
        && launch::running() == Some(watcher)
        && launch::stall().is_none()
        && Servers::with_usual(sockets.clone()) == sockets;
    is_current.then_some(counts)
}

#[derive(Default)]
pub struct Counter(Option<LastCounts>);

impl Counter {
    /// `index` is from when the snapshot was recorded.
    pub fn review(&mut self, snapshot: &Snapshot, index: Option<Timestamp>) {
        let sockets: BTreeSet<PathBuf> = snapshot.servers.sockets().cloned().collect();
        let (watcher, checkup) = (std::process::id(), CHECKUP.file().written());
        let now = LastCounts { watcher, index, checkup, sockets, counts: count(snapshot) };
        // Without the file, the status line looks for itself.
        if self.0.as_ref() != Some(&now) && COUNTS.file().save(&now).is_err() {
            return self.withdraw();
        }
        self.0 = Some(now);
    }

    pub fn withdraw(&mut self) {
        self.0 = None;
        _ = COUNTS.file().remove();
    }
}

fn count(snapshot: &Snapshot) -> Counts {
    let mut counts =
        Counts { lost: snapshot.lost().len(), is_halted: snapshot.fault.is_some(), ..Counts::default() };
    for agent in &snapshot.agents {
        let state = Some(agent.state.counted(agent.is_unread)).filter(|_| !snapshot.only_relays(agent));
        counts.add(state, &agent.health.concerns, || Waiter {
            since: agent.since,
            name: agent.full_name(),
            place: agent.pane_to_visit().map(|pane| pane.place.clone()),
        });
    }
    counts
}
