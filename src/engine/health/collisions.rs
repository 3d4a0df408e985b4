//! The files that two running agents have both written since their work tree's last commit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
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
                sure_writers(writers, *committed).filter_map(|run| runs.get(run).copied()).collect();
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
                        let spans = writers.entry(run.clone()).or_default();
                        spans.drain(..spans.len().saturating_sub(MOST_SPANS - 1));
                        spans.push((from, until));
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
fn sure_writers<K: Eq>(
    writers: &HashMap<K, Vec<Span>>,
    committed: Option<Timestamp>,
) -> impl Iterator<Item = &K> {
    let length = |(from, until): &Span| until.duration_since(*from);
    let is_sure = move |run: &K, own: &Span| {
        let mut others = writers.iter().filter(|(other, _)| *other != run).flat_map(|(_, spans)| spans);
        Some(own.1) > committed
            && !others.any(|other| length(other) < length(own) && other.0 <= own.1 && own.0 <= other.1)
    };
    writers.iter().filter(move |(run, spans)| spans.iter().any(|span| is_sure(run, span))).map(|(run, _)| run)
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
            let writers =
                spans.iter().map(|&(from, until)| vec![(at(from), at(until))]).enumerate().collect();
            sure_writers(&writers, Some(at(committed))).count()
        };
        assert_eq!(count([(10, 10), (20, 25)], 5), 2);
        assert_eq!(count([(10, 10), (20, 25)], 15), 1);
        assert_eq!(count([(22, 22), (20, 25)], 5), 1);
    }
}
