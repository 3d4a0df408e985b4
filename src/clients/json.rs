//! Forgiving ways into vendors' JSON, whose fields come and go between versions.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use bstr::ByteVec;
use jiff::Timestamp;
use serde_json::Value;

pub trait Fields {
    /// The first of these JSON pointers that leads to text that is not empty.
    fn first(&self, pointers: &[&str]) -> Option<&str>;

    /// The text at `pointer`, or nothing.
    fn text(&self, pointer: &str) -> &str {
        self.first(&[pointer]).unwrap_or_default()
    }

    fn owned(&self, pointer: &str) -> Option<String> {
        self.first(&[pointer]).map(|text| crate::sys::text::line(text, 1000))
    }

    /// A time, given as RFC 3339 or in milliseconds.
    fn time(&self, pointer: &str) -> Option<Timestamp>;
}

impl Fields for Value {
    fn first(&self, pointers: &[&str]) -> Option<&str> {
        pointers.iter().find_map(|pointer| self.pointer(pointer)?.as_str().filter(|text| !text.is_empty()))
    }

    fn time(&self, pointer: &str) -> Option<Timestamp> {
        match self.pointer(pointer)? {
            Value::String(text) => text.parse().ok(),
            number => Timestamp::from_millisecond(number.as_i64()?).ok(),
        }
    }
}

/// The last `bytes` of a history file. Its first and last lines may be partial.
pub fn tail(path: &Path, bytes: u64) -> Option<String> {
    let length = path.metadata().ok().filter(|meta| meta.is_file())?.len();
    part(path, length.saturating_sub(bytes), bytes)
}

pub fn part(path: &Path, from: u64, most: u64) -> Option<String> {
    Some(bytes(path, from, most)?.into_string_lossy())
}

pub fn bytes(path: &Path, from: u64, most: u64) -> Option<Vec<u8>> {
    let (mut file, mut bytes) = (crate::sys::store::open_plain(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(from)).ok()?;
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The whole JSON lines of `text`, newest first.
pub fn newest_first(text: &str) -> impl Iterator<Item = Value> {
    text.lines().rev().filter_map(|line| serde_json::from_str(line).ok())
}
