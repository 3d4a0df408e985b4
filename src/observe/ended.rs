//! Reads agents from the registry, where those that have ended are too.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::snapshot::Snapshot;
use crate::model::id::AgentId;
use crate::model::record::{AgentRecord, RECORDS};
use crate::sys::refusal::refusal;
use crate::sys::store::Stored;
use crate::sys::{parallel, paths, suggest};

/// `None` if there is no such agent, and an error if its record cannot be used.
pub fn load(snapshot: &Snapshot, id: &AgentId) -> Result<Option<AgentRecord>> {
    if let Some(record) = snapshot.unsaved.iter().find(|record| record.id == *id) {
        return Ok(Some(record.clone()));
    }
    if AgentId::parse(id.as_str()).is_none() {
        return Ok(None);
    }
    match RECORDS.at(id).inspect()? {
        Stored::Sound(record) => Ok(Some(record)),
        Stored::Missing => Ok(None),
        Stored::Damaged => {
            let forget = suggest::for_target("resume --forget", id);
            let what = refusal!(
                "its record {} is damaged, and is left as it is",
                paths::shown(&RECORDS.at(id).path)
            );
            bail!(
                what.shell_hint(format!("resume it with its client's own command, and then run `{forget}`"))
            )
        }
    }
}

/// Every record that can be read. It takes time, so no snapshot calls it.
pub fn all(snapshot: &Snapshot) -> Vec<AgentRecord> {
    since(snapshot, Timestamp::MIN)
}

/// Those of the agents that are listed, and of those that have started or ended since `from`.
pub fn since(snapshot: &Snapshot, from: Timestamp) -> Vec<AgentRecord> {
    let files = RECORDS.layout.files().into_iter();
    let files: Vec<_> =
        files.map(|(id, path)| (snapshot.by_id(&AgentId::new(id)).is_some(), RECORDS.open(path))).collect();
    let stored = parallel::map(&files, |(is_listed, file)| {
        (*is_listed || from == Timestamp::MIN || file.written() >= Some(from)).then(|| file.load())?
    });
    let stored = stored.into_iter().flatten();
    let by_id: BTreeMap<AgentId, AgentRecord> =
        stored.chain(snapshot.unsaved.iter().cloned()).map(|record| (record.id.clone(), record)).collect();
    let mut records: Vec<AgentRecord> = by_id.into_values().collect();
    records.sort_by_key(|record| Reverse(record.runs.last().map(|run| run.ended.unwrap_or(run.began))));
    records
}
