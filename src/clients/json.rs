//! Forgiving ways into vendors' JSON, whose fields come and go between versions.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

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
        self.first(&[pointer]).map(|text| crate::text::line(text, 1000))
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

/// Parses a hook's input. JavaScript can write half a surrogate pair, which must not cost the event.
pub fn parse_payload(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| {
        let text = String::from_utf8_lossy(bytes);
        serde_json::from_str(&without_lone_surrogates(text.trim_start_matches('\u{feff}')))
    })
}

fn without_lone_surrogates(mut rest: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut out = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        out += &rest[..at];
        rest = &rest[at..];
        let (length, keep) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (12, true),
            (Some(0xd800..=0xdfff), _) => (6, false),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, true),
        };
        out += if keep { &rest[..length] } else { "\u{fffd}" };
        rest = &rest[length..];
    }
    out + rest
}

/// The last `bytes` of a history file. Its first and last lines may be partial.
pub fn tail(path: &Path, bytes: u64) -> Option<String> {
    let length = path.metadata().ok().filter(|meta| meta.is_file())?.len();
    part(path, length.saturating_sub(bytes), bytes)
}

pub fn part(path: &Path, from: u64, bytes: u64) -> Option<String> {
    let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(from)).ok()?;
    file.take(bytes).read_to_end(&mut tail).ok()?;
    Some(String::from_utf8_lossy(&tail).into_owned())
}

/// The whole JSON lines of `text`, newest first.
pub fn newest_first(text: &str) -> impl Iterator<Item = Value> {
    text.lines().rev().filter_map(|line| serde_json::from_str(line).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_does_not_cost_the_event() {
        let payload = parse_payload(br#"{"a":"\ud83d \ud83d\ude00 \\ud83d \ude00"}"#).unwrap();
        assert_eq!(payload["a"], "\u{fffd} 😀 \\ud83d \u{fffd}");
    }

    proptest::proptest! {
        #[test]
        fn repair_leaves_sound_json_alone(text in r#"[\\ud8ec0é"]{0,30}"#) {
            let json = Value::from(text.clone()).to_string();
            assert_eq!(without_lone_surrogates(&json), json);
            without_lone_surrogates(&text);
        }
    }
}
