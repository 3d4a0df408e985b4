//! Agents that sleep.
//!
//! To the registry such an agent is lost, with the end `asleep`. It is listed as asleep only for as long as a process
//! keeps its place. So whatever is killed, it can only be awake, asleep or lost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::event::Excerpt;
use crate::model::health::Health;
use crate::model::id::AgentId;
use crate::sys::process::{ProcessId, Signal};
use crate::sys::store::{Format, Lifetime, Place, Writing};

/// The first argument of the sleeper, which is no command of the user's.
pub const SLEEPER: &str = "sleeper";
/// The variable in which it has the last screen. That may show a key, so it is in no file.
pub const LAST_SCREEN: &str = "SUPERVISE_LAST_SCREEN";
/// Tells a sleeper to wake its agent.
pub const WAKE_UP: Signal = Signal::USR1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sleep {
    /// The process in its pane. Its environment has the agent's secrets, which are nowhere else.
    pub sleeper: Option<ProcessId>,
    /// The process that is putting it to sleep or waking it.
    pub mover: Option<ProcessId>,
    /// Its pane takes no keys, and its client may have been started.
    pub is_waking: bool,
    /// The script that starts the user's shell after the agent, if it had one.
    pub shell: Option<String>,
    /// Why it last could not wake.
    pub failure: Option<String>,
    /// The user has been told that its sleeper has gone.
    pub is_told: bool,
    /// Its last prompt and its last reply.
    pub excerpts: Vec<Excerpt>,
    /// What it has spent and changed.
    pub health: Health,
}

pub const SLEEPS: Format<Sleep, AgentId> =
    Format::json("sleep", Place::Local("asleep/*.json"), Writing::InPlace).kept(Lifetime::WithAgent);

impl Sleep {
    pub fn all() -> BTreeMap<AgentId, Self> {
        SLEEPS.entries().map(|(id, sleep)| (AgentId::new(id), sleep)).collect()
    }

    pub fn living_sleeper(&self) -> Option<&ProcessId> {
        self.sleeper.as_ref().filter(|sleeper| sleeper.is_alive())
    }

    pub fn is_moving(&self) -> bool {
        self.mover.as_ref().is_some_and(ProcessId::is_alive)
    }

    /// Whether its pane may take no keys because of us. tmux can still carry out the order of a mover that was killed.
    pub fn may_be_muted(&self) -> bool {
        self.is_waking || self.mover.is_some()
    }

    pub fn keeps_its_place(&self) -> bool {
        self.living_sleeper().is_some() || self.is_moving()
    }

    /// A sleeper that has gone hears nothing, and its agent is then listed as lost.
    pub fn signal(&self, signal: Signal) {
        self.sleeper.iter().for_each(|sleeper| _ = sleeper.signal(signal));
    }
}
