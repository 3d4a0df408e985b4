//! Finds agents in the registry, where those that have ended are too.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail};

use super::snapshot::Snapshot;
use super::{names, target};
use crate::model::action::Target;
use crate::model::record::AgentRecord;
use crate::model::record::RECORDS;
use crate::model::recovery::EndedEntry;
use crate::sys::refusal::refusal;
use crate::sys::store::Stored;
use crate::sys::suggest;
use crate::sys::{clock, paths, text};

const MOST_CANDIDATES: usize = 10;

/// `None` if there is no such agent, and an error if its record cannot be used.
pub fn load(snapshot: &Snapshot, id: &str) -> Result<Option<AgentRecord>> {
    if let Some(record) = snapshot.unsaved.iter().find(|record| record.id == id) {
        return Ok(Some(record.clone()));
    }
    if RECORDS.named(id).is_none() || id.len() > 64 {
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
    let stored = RECORDS.all().into_iter();
    let by_id: BTreeMap<String, AgentRecord> =
        stored.chain(snapshot.unsaved.iter().cloned()).map(|record| (record.id.clone(), record)).collect();
    let mut records: Vec<AgentRecord> = by_id.into_values().collect();
    records.sort_by_key(|record| Reverse(record.runs.last().map(|run| run.ended.unwrap_or(run.began))));
    records
}

/// Every agent that a word may mean, running or not, the latest first. A team's name means all of its agents.
pub fn matching(snapshot: &Snapshot, word: &str) -> Result<Vec<AgentRecord>> {
    if let Some(record) = load(snapshot, word)? {
        return Ok(vec![record]);
    }
    let mut records = all(snapshot);
    records.retain(|record| is_called(record, word) || is_in_team(record, word));
    // A pane, a place or an earlier name means only an agent that is listed.
    if let (true, Ok(agent)) = (records.is_empty(), target::resolve_one(snapshot, word)) {
        records.extend(load(snapshot, &agent.id)?);
    }
    if records.is_empty() {
        bail!(
            refusal!("no agent or team of the last 30 days is called {:?}", text::line(word, 200))
                .shell_hint("`supervise history` lists them")
        );
    }
    Ok(records)
}

fn is_called(record: &AgentRecord, word: &str) -> bool {
    let in_team = record.team.as_ref().map(|team| format!("{}@{team}", record.name));
    [&record.name, &record.full_name()].into_iter().chain(&in_team).any(|name| name == word)
        || names::without_suffix(&record.name, &record.id) == word
        || word.len() >= target::ID_PREFIX && record.id.starts_with(word)
}

fn is_in_team(record: &AgentRecord, word: &str) -> bool {
    let lead = record.lead_name.as_ref().unwrap_or(&record.name);
    record.team.as_ref().is_some_and(|team| team == word || word.strip_prefix('@') == Some(lead))
}

/// The ids that a target means. Of several agents with one name, it means the one that is lost.
pub fn resolve(snapshot: &Snapshot, target: &Target) -> Result<Vec<String>> {
    let word = match target {
        Target::Word(word) => word,
        Target::Id { id } => return Ok(vec![id.clone()]),
        Target::Run(run) => return Ok(vec![run.id.clone().context("that agent has no id")?]),
    };
    // A record that cannot be read is an error for that agent alone.
    if load(snapshot, word).is_err() || snapshot.is_lost(word) {
        return Ok(vec![word.clone()]);
    }
    let (mut named, team): (Vec<AgentRecord>, Vec<AgentRecord>) = matching(snapshot, word)?
        .into_iter()
        .partition(|record| !is_in_team(record, word) || is_called(record, word));
    if named.iter().any(|record| snapshot.is_lost(&record.id)) {
        named.retain(|record| snapshot.is_lost(&record.id));
    }
    match (&named[..], latest_teammates(&team)) {
        ([only], _) => Ok(vec![only.id.clone()]),
        ([], teammates) if !teammates.is_empty() => Ok(teammates),
        ([], _) => bail!("the team {:?} has had no teammate", text::line(word, 200)),
        _ => {
            let candidates: String = named.iter().take(MOST_CANDIDATES).map(describe).collect();
            let word = text::line(word, 200);
            bail!(
                refusal!("{word:?} is ambiguous; it could mean:{candidates}")
                    .hint("use an id from the first column")
            )
        }
    }
}

/// The last teammate of each name under the latest lead. `team` has the latest first.
fn latest_teammates(team: &[AgentRecord]) -> Vec<String> {
    let (lead, mut seen) = (team.iter().find_map(|record| record.lead.as_ref()), HashSet::new());
    let teammates = team.iter().filter(|record| lead.is_some() && record.lead.as_ref() == lead);
    let latest = teammates.filter(|record| seen.insert(names::without_suffix(&record.name, &record.id)));
    latest.map(|record| record.id.clone()).collect()
}

fn describe(record: &AgentRecord) -> String {
    let ended = EndedEntry::of(record).filter(|_| record.current_run().is_none());
    let state = ended.map_or("runs".into(), |ended| {
        format!("{} at {}", ended.end.describe(), clock::local(ended.ended_at))
    });
    format!(
        "\n  {}  {} in {}, which {state}",
        record.id,
        record.full_name(),
        paths::shown(&record.launch.folder)
    )
}
