//! The agents of this host that run, have just ended or are lost, with their ids and what no source says of their states.
//!
//! A snapshot reads this one file, so its cost does not grow with the registry, from which it can be rebuilt.

pub mod format_1;
mod tracked;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use tracked::{CurrentRun, Tracked};

use crate::clients;
use crate::model::id::AgentId;
use crate::model::record::{AgentRecord, RECORDS};
use crate::model::recovery::EndedEntry;
use crate::sys::process::{self, ProcessId};
use crate::sys::store::{self, Format, Place, Plain, Stored, Writing};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// Counts the times that it was stored, so that a snapshot of an older one is not stored over it.
    /// Zero for one that is not on disk yet.
    pub revision: u64,
    /// The number of the last event in this host's journal.
    pub last_event: u64,
    pub agents: BTreeMap<AgentId, Tracked>,
    #[serde(default)]
    pub lost: BTreeMap<AgentId, Lost>,
}

pub const INDEX: Format<Index> =
    Format::json("index", Place::Local("index.json"), Writing::Synced).version(2, tracked::upgrade_all);

/// While a new run is in a record and not in the index yet, this lists the ids that the index will have.
pub const PENDING_IDS: Format<Plain> =
    Format::plain("pending-ids", Place::Local("pending-ids"), Writing::Synced);

/// An agent that ended when nobody meant it to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Lost {
    pub entry: EndedEntry,
    /// A teammate is lost only for as long as this process runs.
    pub lead: Option<ProcessId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_in_team: Option<String>,
}

impl Lost {
    /// `None` unless the record says that it is lost.
    pub fn of(record: &AgentRecord) -> Option<Self> {
        let entry = record.lost.and(EndedEntry::of(record))?;
        Some(Self { entry, lead: record.profile.lead.clone(), name_in_team: name_in_team(record) })
    }

    pub fn has_lost_its_lead(&self) -> bool {
        self.lead.as_ref().is_some_and(ProcessId::is_gone)
    }
}

/// The name that a teammate's lead knows it by, whatever a person has renamed it to.
pub fn name_in_team(record: &AgentRecord) -> Option<String> {
    Some(clients::stored(&record.profile.client).teams()?.introduction(record.launch.command.as_ref()?)?.name)
}

impl Index {
    /// It fails only if the file cannot be read, or is of a newer version.
    pub fn load() -> Result<Self> {
        Ok(match INDEX.file().inspect()? {
            Stored::Sound(mut index) => {
                index.add_unindexed();
                index
            }
            Stored::Missing | Stored::Damaged => {
                let mut index = Self::from_records(RECORDS.all());
                // A migration that was cut short has left both, and the older file has the states.
                index.agents.extend(format_1::agents());
                index
            }
        })
    }

    /// Takes in an agent that has ended and is to be listed, as one is that comes back asleep.
    pub fn add_ended(&mut self, id: &AgentId) {
        if !self.agents.contains_key(id)
            && let Some(record) = RECORDS.at(id).load()
            && let Some(run) = record.last_real_run()
        {
            self.agents.insert(id.clone(), Tracked { ended: run.ended, ..Tracked::recorded(&record, run) });
        }
    }

    /// Without this, an agent that ends right after a commit was cut short would never be seen to end.
    fn add_unindexed(&mut self) {
        let ids = store::read_text(&PENDING_IDS.file().path).ok().flatten().unwrap_or_default();
        let records = ids.lines().filter_map(|id| RECORDS.at(&AgentId::new(id)).load()).collect();
        for (id, recorded) in Self::from_records(records).agents {
            // A resumed agent that still runs is recognised afresh, with its past.
            let has_ended_unseen = |known: &Tracked| {
                known.run.process != recorded.run.process
                    && recorded.run.process.as_ref().is_some_and(ProcessId::is_gone)
            };
            if self.agents.get(&id).is_none_or(has_ended_unseen) {
                self.agents.insert(id, recorded);
            }
        }
    }

    /// The agents whose last runs on this host have not been seen to end, and those that are lost.
    fn from_records(records: Vec<AgentRecord>) -> Self {
        let mut index = Self::default();
        for record in records {
            let Some(run) = record.runs.last().filter(|run| run.host == process::namespace()) else {
                continue;
            };
            index.lost.extend(Lost::of(&record).map(|lost| (record.id.clone(), lost)));
            if run.end.is_none() {
                index.agents.insert(record.id.clone(), Tracked::recorded(&record, run));
            }
        }
        index
    }

    /// The agent that this process carries, with its id.
    pub fn by_process(&self, process: &ProcessId) -> Option<(&AgentId, &Tracked)> {
        self.agents.iter().find(|(_, tracked)| tracked.run.process.as_ref() == Some(process))
    }
}
