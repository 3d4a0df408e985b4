//! This host's journal of events: one numbered line each, appended under the lock of the index.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::event::Event;
use crate::model::record::ENDED_KEPT_FOR;
use crate::sys::store::{self, Format, Place, Plain, Writing};
use crate::sys::{clock, parallel};

const VERSION: u64 = 1;
const ROTATE_AT: u64 = 1 << 20;
const ROTATE_AFTER: Duration = Duration::from_secs(24 * 3600);
/// However busy the agents are, the old files take no more than about this many MiB.
const MAX_OLD_FILES: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Line {
    version: u64,
    pub number: u64,
    #[serde(flatten)]
    pub event: Event,
}

pub const JOURNAL: Format<Plain> = Format::plain("events", Place::Local("events.jsonl"), Writing::InPlace);
pub const OLD_JOURNALS: Format<Plain, str> =
    Format::plain("old-events", Place::Local("old-events/*.jsonl"), Writing::InPlace)
        .kept_for(ENDED_KEPT_FOR);

fn path() -> PathBuf {
    JOURNAL.file().path
}

/// The lines that come after the one with this number, oldest first. Only the end of the file is read.
pub fn after(number: u64) -> Vec<Line> {
    let mut length = 8192;
    loop {
        let Some((text, is_whole)) = store::read_end(&path(), length) else { return Vec::new() };
        let lines = text.lines().rev().filter_map(|line| serde_json::from_str::<Line>(line).ok());
        let mut has_older = false;
        let mut newer: Vec<Line> = lines
            .take_while(|line| {
                has_older = line.number <= number;
                !has_older
            })
            .collect();
        if has_older || is_whole {
            newer.retain(|line| line.version <= VERSION);
            newer.reverse();
            return newer;
        }
        length *= 8;
    }
}

/// These agents' events in every file that has been written to since `from`, in the order in which they were written.
pub fn read_back_to(from: Timestamp, agents: &HashSet<&str>) -> impl Iterator<Item = Event> + use<> {
    /// Far quicker to read than the whole line.
    #[derive(Deserialize)]
    struct Whose<'a> {
        agent: &'a str,
    }
    let mut files: Vec<PathBuf> = store::list(&OLD_JOURNALS.folder()).collect();
    files.retain(|file| store::age(file).is_some_and(|age| clock::ago(age) >= from));
    files.sort();
    files.push(path());
    let is_wanted =
        |line: &&str| serde_json::from_str(line).is_ok_and(|Whose { agent }| agents.contains(agent));
    let read = |file: &PathBuf| {
        let (text, _) = store::read_end(file, u64::MAX).unwrap_or_default();
        let lines = text.lines().filter(is_wanted).filter_map(|line| serde_json::from_str::<Line>(line).ok());
        lines.filter(|line| line.version <= VERSION).map(|line| line.event).collect::<Vec<_>>()
    };
    parallel::map(&files, read).into_iter().flatten()
}

/// Numbers the events from `last + 1` on.
pub fn append(events: &[Event], last: u64) -> Result<()> {
    let mut text = String::new();
    for (event, number) in events.iter().zip(last + 1..) {
        text += &serde_json::to_string(&Line { version: VERSION, number, event: event.clone() })?;
        text.push('\n');
    }
    if text.is_empty() { Ok(()) } else { store::append_lines(&path(), &text) }
}

/// Begins a new file if this one is large or a day old, and removes the oldest if there are too many.
pub fn rotate(last: u64) -> Result<()> {
    let is_large = path().metadata().is_ok_and(|meta| meta.len() > ROTATE_AT);
    let is_old = || after(0).first().is_some_and(|first| clock::since(first.event.at) > ROTATE_AFTER);
    if is_large || is_old() {
        store::rename(&path(), &OLD_JOURNALS.at(&format!("{last:012}")).path)?;
    }

    let mut files: Vec<PathBuf> = store::list(&OLD_JOURNALS.folder()).collect();
    files.sort();
    files.iter().rev().skip(MAX_OLD_FILES).try_for_each(|file| store::remove(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_opens_whole() {
        for text in std::fs::read_to_string("tests/formats/2/events.jsonl").unwrap().lines() {
            let line: Line = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_string(&line).unwrap(), text);
        }
    }
}
