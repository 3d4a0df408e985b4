//! `team-panes.log`: one whole line per event, from any number of processes at once.

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tracing_appender::rolling::{RollingFileAppender, Rotation};

use crate::sys::{clock, text};

const NAME: &str = "team-panes.log";
const ROTATE_AT: u64 = 1 << 20;
const OLD_FILES: usize = 4;
const ROTATION_TIMEOUT: Duration = Duration::from_secs(1);

/// `log!(INFO, "team.joined", pane = id, name = name)`. Logging never fails its caller.
macro_rules! log {
    ($level:ident, $event:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::sys::store::log::write(stringify!($level), $event, &[$((stringify!($key), &$value)),*])
    };
}
pub(crate) use log;

pub fn path() -> PathBuf {
    super::home().join(NAME)
}

/// The log's files, oldest first. Some may not exist.
pub fn files() -> Vec<PathBuf> {
    (1..=OLD_FILES).rev().map(|n| super::home().join(format!("{NAME}.{n}"))).chain([path()]).collect()
}

/// Logs a failure that its caller carries on from.
pub fn failure<T>(event: &str, result: Result<T>) -> Option<T> {
    result.inspect_err(|error| log!(ERROR, event, error = format_args!("{error:#}"))).ok()
}

/// For work that is tried again and again: only the first failure of a series is logged.
pub fn first_failure(event: &str, has_failed: &mut bool, result: Result<()>) {
    *has_failed = if *has_failed { result.is_err() } else { failure(event, result).is_none() };
}

pub fn write(level: &str, event: &str, fields: &[(&str, &dyn Display)]) {
    let mut line = format!("{:.3} {level} {event}", clock::now());
    for (key, value) in fields {
        line += &format!(" {key}={}", encode(&value.to_string()));
    }
    line.push('\n');
    let _ = append(&line);
}

fn encode(value: &str) -> String {
    let value = text::line(value, 1000);
    if value.is_empty() || value.contains(|c: char| c.is_whitespace() || "\"\\=".contains(c)) {
        format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
    } else {
        value
    }
}

/// A line of the log, taken apart.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct LogEntry {
    time: String,
    level: String,
    event: String,
    fields: serde_json::Map<String, serde_json::Value>,
}

impl LogEntry {
    pub fn time(&self) -> Option<jiff::Timestamp> {
        self.time.parse().ok()
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.as_str()
    }
}

pub fn parse(line: &str) -> Option<LogEntry> {
    let mut head = line.trim_end().splitn(4, ' ').map(str::to_owned);
    let (time, level, event) = (head.next()?, head.next()?, head.next()?);
    let tail = head.next().unwrap_or_default();
    let (mut rest, mut fields) = (tail.as_str(), serde_json::Map::new());
    while let Some((key, after)) = rest.trim_start().split_once('=') {
        let (value, used) = if after.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(after).into_iter::<String>();
            (strings.next()?.ok()?, strings.byte_offset())
        } else {
            let end = after.find(' ').unwrap_or(after.len());
            (after[..end].to_owned(), end)
        };
        fields.insert(key.to_owned(), value.into());
        rest = &after[used..];
    }
    Some(LogEntry { time, level, event, fields })
}

/// Opens the log for each line, so that no writer holds on to a rotated file.
fn append(line: &str) -> Result<()> {
    let Ok(mut lock) = super::Lock::open("log") else { return write_line(line) };
    if is_full() {
        let _ = lock.hold(ROTATION_TIMEOUT, rotate);
    }
    // No rotation comes between opening and writing, or a follower that had moved on would miss the line.
    lock.share(ROTATION_TIMEOUT, || write_line(line))
}

fn write_line(line: &str) -> Result<()> {
    // The appender would create the file readable by all.
    super::open(&path(), OpenOptions::new().append(true).create(true))?;
    let builder = RollingFileAppender::builder().rotation(Rotation::NEVER).filename_prefix(NAME);
    Ok(builder.build(super::home())?.write_all(line.as_bytes())?)
}

fn is_full() -> bool {
    fs::metadata(path()).is_ok_and(|meta| meta.len() >= ROTATE_AT)
}

fn rotate() {
    // Look again: the last holder of the lock may have just done it.
    if is_full() {
        for pair in files().windows(2) {
            let _ = fs::rename(&pair[1], &pair[0]);
        }
    }
}

/// Moves a damaged file out of the way, and says so in the log.
pub fn set_aside(path: &Path) -> Result<()> {
    let aside = path.with_added_extension(format!("damaged-{}", clock::now().as_millisecond()));
    super::rename(path, &aside)?;
    log!(ERROR, "state.damaged", file = path.display(), kept_as = aside.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn no_value_can_forge_a_field_or_a_line(value in "(?s).{0,40}", other in "[a-z =\"\\\\]{0,12}") {
            let line = format!("t INFO e a={} b={}", encode(&value), encode(&other));
            assert!(!line.contains(char::is_control));
            let fields = parse(&line).unwrap().fields;
            assert_eq!(fields.len(), 2);
            assert_eq!(fields["a"], text::line(&value, 1000));
            assert_eq!(fields["b"], other.trim());
        }
    }
}
