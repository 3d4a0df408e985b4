//! The agents of this host that run or have just ended, with their ids and what no source says of their states.
//!
//! A snapshot reads this one file, so its cost does not grow with the registry, from which it can be rebuilt.

pub mod first_release;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::agent::{Agent, default_name};
use super::history::StateHistory;
use crate::model::hosting::Hosting;
use crate::model::record::{AgentRecord, Session};
use crate::model::screen::Screen;
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, ProcessId};
use crate::sys::store::{self, Stored};
use crate::sys::tmux::PaneRef;

pub const FILE_NAME: &str = "index.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// Counts the times that it was stored, so that a snapshot of an older one is not stored over it.
    /// Zero for one that is not on disk yet.
    pub revision: u64,
    /// The number of the last event in this host's journal.
    pub last_event: u64,
    pub agents: BTreeMap<String, Tracked>,
}

impl store::Format for Index {}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<Index>("index.json");
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    pub client: String,
    pub process: Option<ProcessId>,
    pub at: Option<PaneRef>,
    pub name: String,
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub was_teammate: bool,
    #[serde(alias = "course")]
    pub history: StateHistory,
    /// The last capture, and the second in which it was made.
    pub screen: Option<(i64, Screen)>,
    /// Since when the screen has shown the same conversation and no sign of a turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub still_since: Option<Monotonic>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosting: Option<Hosting>,
    /// The beginning of the last state that has its event in the journal.
    #[serde(default)]
    pub journaled: Option<Timestamp>,
    /// When the end of its run was put in the registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// It is no longer shown, and is kept only so that it would get its id again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden: bool,
}

impl Tracked {
    pub fn of(agent: &Agent, history: StateHistory, before: Option<&Self>) -> Self {
        Self {
            client: agent.client.name().into(),
            process: agent.process.clone(),
            at: agent.at.clone(),
            name: agent.name.clone(),
            home: agent.home.clone(),
            cwd: agent.cwd.clone(),
            was_teammate: agent.teammate().is_some(),
            history,
            screen: None,
            still_since: None,
            team: agent.team_name().map(str::to_owned),
            session: agent.session.clone().or_else(|| before?.session.clone()),
            hosting: agent.hosting.clone(),
            journaled: before.and_then(|before| before.journaled),
            ended: before.filter(|before| before.process == agent.process).and_then(|before| before.ended),
            is_hidden: false,
        }
    }

    /// For an agent that no snapshot has shown.
    pub fn unseen(
        client: &str,
        process: Option<ProcessId>,
        home: PathBuf,
        cwd: PathBuf,
        time: Timestamp,
    ) -> Self {
        Self {
            client: client.into(),
            process,
            at: None,
            name: default_name(client, &cwd),
            home,
            cwd,
            was_teammate: false,
            history: StateHistory::unknown(time),
            screen: None,
            still_since: None,
            team: None,
            session: None,
            hosting: None,
            journaled: None,
            ended: None,
            is_hidden: true,
        }
    }

    /// Whether it runs or ran on this host. Another host's teammates are only shown here.
    pub fn is_of_this_host(&self) -> bool {
        self.process
            .as_ref()
            .or(self.at.as_ref().map(|at| &at.server))
            .is_some_and(|id| id.host() == process::space())
    }
}

impl Index {
    pub fn path() -> PathBuf {
        store::local(FILE_NAME)
    }

    /// It fails only if the file cannot be read, or is of a newer version.
    pub fn load() -> Result<Self> {
        Ok(match store::inspect(&Self::path())? {
            Stored::Sound(index) => index,
            Stored::Missing | Stored::Damaged => {
                // A migration that was cut short has left both, and the older file has the states.
                let agents = Self::from_registry().chain(first_release::agents());
                Self { agents: agents.collect(), ..Self::default() }
            }
        })
    }

    /// The agents whose last runs on this host have not been seen to end.
    fn from_registry() -> impl Iterator<Item = (String, Tracked)> {
        let records =
            store::list(&AgentRecord::folder()).filter_map(|path| store::load_own::<AgentRecord>(&path));
        records.filter_map(|record| {
            let run = record.current_run().filter(|run| run.host == process::space())?.clone();
            let AgentRecord { id, client, name, team, launch, session, .. } = record;
            let unseen =
                Tracked::unseen(&client, run.process, launch.config_folder, launch.folder, run.began);
            Some((id, Tracked { at: run.pane, name, team, session, ..unseen }))
        })
    }

    /// The agent that this process carries, with its id.
    pub fn by_process(&self, process: &ProcessId) -> Option<(&String, &Tracked)> {
        self.agents.iter().find(|(_, tracked)| tracked.process.as_ref() == Some(process))
    }
}
