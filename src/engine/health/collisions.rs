//! The files that two running agents have both written since their work tree's last commit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::clients::transcript;
use crate::engine::writes::WRITES;
use crate::model::deed::FileWrites;
use crate::model::id::AgentId;
use crate::observe::agent::Agent;
use crate::sys::git::WorkTree;
use crate::sys::process::ProcessKey;

/// Of each agent's writes to one file, this many of the last are kept.
const MOST_SPANS: usize = 8;

/// A write fell between these two times.
type Span = (Timestamp, Timestamp);

#[derive(Default)]
pub struct Collisions {
    /// How far each run's file of writes has been read.
    offsets: HashMap<ProcessKey, u64>,
    writes: BTreeMap<PathBuf, HashMap<ProcessKey, Vec<Span>>>,
}

impl Collisions {
    /// The words for each agent that has one.
    pub fn find(&mut self, agents: &[&Agent]) -> HashMap<AgentId, String> {
        let runs: HashMap<ProcessKey, &Agent> = agents
            .iter()
            .filter_map(|agent| Some((agent.inside.as_ref().or(agent.process.as_ref())?.key(), *agent)))
            .collect();
        self.read_on(&runs);
        let mut found = HashMap::<&AgentId, (Vec<String>, BTreeSet<String>)>::new();
        let mut trees = HashMap::new();
        for (file, writers) in self.writes.iter().filter(|(_, writers)| writers.len() > 1) {
            let tree = trees.entry(file.parent()).or_insert_with_key(|folder| {
                WorkTree::around((*folder)?).map(|tree| (tree.last_commit(), tree.root))
            });
            let Some((committed, root)) = tree else { continue };
            let both: Vec<&Agent> =
                writers_since(writers, *committed).filter_map(|run| runs.get(run).copied()).collect();
            for agent in both.iter().filter(|_| both.len() > 1) {
                let (files, others) = found.entry(&agent.id).or_default();
                files.push(file.strip_prefix(&root).unwrap_or(file).display().to_string());
                others
                    .extend(both.iter().filter(|other| other.id != agent.id).map(|other| other.full_name()));
            }
        }
        let words = |(files, others): (Vec<String>, BTreeSet<String>)| {
            format!("{} also written by {}", some_of(files), some_of(others.into_iter().collect()))
        };
        found.into_iter().map(|(id, found)| (id.clone(), words(found))).collect()
    }

    fn read_on(&mut self, runs: &HashMap<ProcessKey, &Agent>) {
        if self.offsets.extract_if(|run, _| !runs.contains_key(run)).count() > 0 {
            self.writes.values_mut().for_each(|writers| writers.retain(|run, _| runs.contains_key(run)));
            self.writes.retain(|_, writers| !writers.is_empty());
        }
        for (run, file) in WRITES.layout.files().into_iter().map(|(run, file)| (ProcessKey::new(run), file)) {
            let Some(agent) = runs.get(&run) else { continue };
            transcript::read_on(&file, self.offsets.entry(run.clone()).or_default(), |lines| {
                for FileWrites { files, from, until } in
                    lines.lines().filter_map(|line| serde_json::from_str(line).ok())
                {
                    for file in files {
                        let writers =
                            self.writes.entry(real_path(&agent.workplace().join(file))).or_default();
                        add(writers, run.clone(), (from, until));
                    }
                }
            });
        }
    }
}

/// It may have been deleted.
fn real_path(file: &Path) -> PathBuf {
    let by_folder = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    file.canonicalize().ok().or_else(by_folder).unwrap_or(file.into())
}

/// A client puts all that changed during a command down to that command, though another agent may have done it.
/// So a write that another's, more exactly timed, can account for does not count.
fn add<K: Eq + Hash>(writers: &mut HashMap<K, Vec<Span>>, run: K, new: Span) {
    let length = |(from, until): &Span| until.duration_since(*from);
    let accounts_for = |a: &Span, b: &Span| length(a) < length(b) && a.0 <= b.1 && b.0 <= a.1;
    let mut is_anothers = false;
    for (_, spans) in writers.iter_mut().filter(|(other, _)| **other != run) {
        spans.retain(|span| !accounts_for(&new, span));
        is_anothers |= spans.iter().any(|span| accounts_for(span, &new));
    }
    let spans = writers.entry(run).or_default();
    spans.drain(..spans.len().saturating_sub(MOST_SPANS - 1));
    spans.extend((!is_anothers).then_some(new));
}

/// A call during which the commit was made has most likely made it.
fn writers_since<K>(
    writers: &HashMap<K, Vec<Span>>,
    committed: Option<Timestamp>,
) -> impl Iterator<Item = &K> {
    writers
        .iter()
        .filter(move |(_, spans)| spans.iter().any(|span| Some(span.0) > committed))
        .map(|(run, _)| run)
}

fn some_of(names: Vec<String>) -> String {
    const MOST_NAMED: usize = 3;
    let more = names.len().checked_sub(MOST_NAMED).filter(|&more| more > 0);
    names[..names.len().min(MOST_NAMED)].join(", ")
        + &more.map_or(String::new(), |more| format!(" and {more} more"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_counts_unless_it_is_committed_or_was_anothers_during_a_long_command() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let count = |spans: [(i64, i64); 2], committed| {
            let mut writers = HashMap::new();
            spans
                .iter()
                .enumerate()
                .for_each(|(n, &(from, until))| add(&mut writers, n, (at(from), at(until))));
            (100..120).for_each(|later| add(&mut writers, 0, (at(later), at(later))));
            writers_since(&writers, Some(at(committed))).count()
        };
        assert_eq!(count([(10, 10), (20, 25)], 5), 2);
        assert_eq!(count([(10, 10), (20, 25)], 30), 1);
        assert_eq!(count([(10, 10), (20, 25)], 22), 1);
        assert_eq!(count([(22, 22), (20, 25)], 5), 1);
    }
}
