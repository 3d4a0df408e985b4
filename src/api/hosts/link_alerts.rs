//! A far host's alerts, given on this machine.

use std::time::{Duration, Instant};

use crate::engine::alerts::{self, Alert};
use crate::engine::config::Config;
use crate::engine::told;
use crate::model::host::Announcement;
use crate::model::state::State;
use crate::model::status::Overview;
use crate::sys::store::log;
use crate::sys::tmux::Servers;
use crate::watcher;

const BETWEEN_ALERTS: Duration = Duration::from_millis(500);

/// Of the alerts that were given while there was no connection, only these are still news.
pub fn still_holds(told: &Announcement, overview: &Overview) -> bool {
    match told.state {
        _ if let Some(kind) = told.concern => {
            let mut agents = overview.agents.iter().map(|agent| &agent.entry);
            agents
                .any(|agent| agent.id == told.id && agent.concerns.iter().any(|concern| concern.kind == kind))
        }
        None => false,
        Some(State::Exited) => overview.lost.iter().any(|lost| lost.id == told.id),
        Some(state) => {
            overview.in_state(state).any(|agent| agent.entry.id == told.id && agent.entry.since <= told.at)
        }
    }
}

#[derive(Default)]
pub struct RelayedAlerts {
    due: Vec<Alert>,
    given_at: Option<Instant>,
}

impl RelayedAlerts {
    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    pub fn add<'a>(&mut self, host: &str, announced: impl Iterator<Item = &'a Announcement>) {
        self.due.extend(announced.map(|told| Alert::of_host(host, told)));
        self.due.truncate(told::MOST_ALERTS);
    }

    pub fn give_due(&mut self) {
        if self.due.is_empty() || self.given_at.is_some_and(|at| at.elapsed() < BETWEEN_ALERTS) {
            return;
        }
        self.given_at = Some(Instant::now());
        let batch = std::mem::take(&mut self.due);
        std::thread::spawn(move || {
            let servers = Servers::ask_all(Default::default(), &[]).live().cloned().collect();
            alerts::send(batch, &Config::load().alerts, servers)
                .into_iter()
                .for_each(|channel| drop(channel.join()));
            // It is the watcher that tries a push again.
            if alerts::outbox::count() > 0 {
                log::failure("watch.failed", watcher::ensure());
            }
        });
    }
}
