//! Tells for the price of a few system calls that a sweep would find nothing new.

use std::time::{Duration, SystemTime};

use crate::engine::config::Config;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::process::{Births, Info};
use crate::sys::tmux::Pane;

/// For what shows in none of the signs, such as a window's new name.
const LONGEST: Duration = Duration::from_secs(60);
/// A terminal's times may be this much behind.
const COARSENESS: Duration = Duration::from_secs(9);

#[derive(Default)]
pub struct IdleCheck(Births);

impl IdleCheck {
    /// Whether all agents are at rest, and since this snapshot no process has been born and no agent's terminal used.
    pub fn finds_no_change(&mut self, snapshot: &Snapshot) -> bool {
        let age = clock::since(snapshot.basis.time);
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|its_age| its_age > age + COARSENESS);
        let is_still = |agent: &Agent| {
            matches!(agent.state, State::Idle | State::Done | State::Waiting | State::Asleep)
                && agent.pane.as_ref().and_then(Pane::last_used).is_some_and(is_old)
        };
        let is_kernel_thread = |info: &Info| info.session == 0 && info.parent == 2;
        !clock::has_passed(LONGEST, snapshot.basis.time, clock::now())
            && !snapshot.agents.is_empty()
            && snapshot.agents.iter().all(is_still)
            && Config::path().metadata().and_then(|file| file.modified()).ok().is_none_or(is_old)
            && self.0.refresh().is_some_and(|born| born.iter().all(is_kernel_thread))
    }
}
