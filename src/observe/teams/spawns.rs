//! What one lead's hooks have said about its spawns: the evidence that membership is rebuilt from.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::team::{Lead, STARTUP};
use crate::sys::process::{ProcessId, Tick};
use crate::sys::store::{Format, Lifetime, Place, Writing};
use crate::sys::tmux::{Pane, PaneId, PaneKey};

#[derive(Clone, Serialize, Deserialize)]
pub struct Spawns {
    pub key: String,
    /// Empty in format 1.
    #[serde(default)]
    pub client: String,
    pub lead: Lead,
    /// The server that its teammates appear on.
    pub socket: PathBuf,
    pub began: Tick,
    /// When a spawn was last begun.
    pub latest: Option<Tick>,
    /// Spawns begun and not yet reported as ended.
    pub open: usize,
    pub team_names: BTreeSet<String>,
    /// The panes that were there before the current team's first spawn.
    pub before: Option<PaneSet>,
    pub claims: Vec<SpawnClaim>,
    pub deletions: Vec<Deletion>,
    /// Keys of the new panes already logged as nobody's.
    pub unclaimed: BTreeSet<PaneKey>,
}

pub const SPAWNS: Format<Spawns, str> =
    Format::json("spawns", Place::Shared("spawns/*.json"), Writing::InPlace).kept(Lifetime::WithProcess);

#[derive(Clone, Serialize, Deserialize)]
pub struct PaneSet {
    pub server: Option<ProcessId>,
    pub panes: BTreeSet<PaneId>,
}

/// A pane id from the spawn tool's response.
#[derive(Clone, Serialize, Deserialize)]
pub struct SpawnClaim {
    pub call: String,
    pub team: String,
    pub name: String,
    pub pane: PaneId,
    pub socket: PathBuf,
    /// A pane born after this is another one with the same id.
    pub made: Tick,
    /// The server in whose "before" snapshot this id already was.
    pub predated_on: Option<ProcessId>,
    /// Its member has been retired, and must not come back.
    pub spent: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Deletion {
    pub call: String,
    pub team: String,
    pub at: Tick,
}

impl PaneSet {
    pub fn holds(&self, pane: &Pane) -> bool {
        self.server.as_ref() == Some(&pane.at.server) && self.panes.contains(&pane.at.id)
    }
}

impl Spawns {
    pub fn new(key: &str, client: &str, lead: &Lead, socket: PathBuf) -> Self {
        Self {
            key: key.into(),
            client: client.into(),
            lead: lead.clone(),
            socket,
            began: Tick::now(),
            latest: None,
            open: 0,
            team_names: BTreeSet::new(),
            before: None,
            claims: Vec::new(),
            deletions: Vec::new(),
            unclaimed: BTreeSet::new(),
        }
    }

    /// Whether a teammate may yet turn up that no hook has told of.
    pub fn is_expecting(&self) -> bool {
        self.open > 0 && self.lead.process.is_local() && self.latest.is_some_and(|at| at.elapsed() < STARTUP)
    }

    /// Which of the lead's teams called `team` a pane born at `born` belongs to, and whether it is deleted.
    pub fn generation(&self, team: &str, born: Tick) -> (usize, bool) {
        let deletions = || self.deletions.iter().filter(|deletion| deletion.team == team);
        let generation = deletions().filter(|deletion| deletion.at <= born).count();
        (generation, generation < deletions().count())
    }
}
