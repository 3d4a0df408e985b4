//! A hook's input, parsed into a bounded amount of memory. What is beyond the bounds is skipped.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MOST_FIELDS: usize = 100;
/// For each field of the payload by itself, so that a huge one does not crowd out the rest.
const MOST_VALUES: usize = 5000;
const MOST_LEVELS: usize = 64;
const MOST_TEXT: usize = 4 << 20;

pub struct Payload {
    pub value: Value,
    /// False if anything was skipped or cut.
    pub is_whole: bool,
}

impl Payload {
    /// JavaScript can write half a surrogate pair, which must not cost the event.
    pub fn parse(bytes: Vec<u8>) -> serde_json::Result<Self> {
        Self::parse_strictly(&bytes).or_else(|_| {
            let repaired =
                without_lone_surrogates(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
            drop(bytes);
            Self::parse_strictly(repaired.as_bytes())
        })
    }

    fn parse_strictly(bytes: &[u8]) -> serde_json::Result<Self> {
        let mut parser = serde_json::Deserializer::from_slice(bytes);
        let mut budget = Budget { values: MOST_VALUES, is_whole: true, fields: MOST_FIELDS };
        let value = Bounded { budget: &mut budget, level: None }.deserialize(&mut parser)?;
        parser.end()?;
        Ok(Self { value, is_whole: budget.is_whole })
    }
}

/// Parses JSON that a script has written, as forgivingly as a hook's input.
pub fn parse_payload(bytes: &[u8]) -> serde_json::Result<Value> {
    Payload::parse(bytes.into()).map(|payload| payload.value)
}

struct Budget {
    fields: usize,
    /// How many more values the current field may hold.
    values: usize,
    is_whole: bool,
}

/// Reads one value.
struct Bounded<'a> {
    budget: &'a mut Budget,
    /// How deep it lies in a field of the payload; `None` outside any.
    level: Option<usize>,
}

impl Bounded<'_> {
    fn has_room(&self) -> bool {
        self.budget.values > 0 && self.level < Some(MOST_LEVELS)
    }

    fn inner(&mut self) -> Bounded<'_> {
        self.budget.values -= 1;
        Bounded { budget: self.budget, level: self.level.map(|level| level + 1) }
    }

    fn field(&mut self) -> Bounded<'_> {
        self.budget.fields -= 1;
        self.budget.values = MOST_VALUES;
        Bounded { budget: self.budget, level: Some(0) }
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.budget.is_whole &= text.len() <= MOST_TEXT;
        Ok(text[..text.floor_char_boundary(MOST_TEXT)].into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while self.has_room() {
            match list.next_element_seed(self.inner())? {
                Some(item) => items.push(item),
                None => return Ok(items.into()),
            }
        }
        while list.next_element::<IgnoredAny>()?.is_some() {
            self.budget.is_whole = false;
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Value, A::Error> {
        let (mut fields, is_top) = (Map::new(), self.level.is_none());
        while if is_top { self.budget.fields > 0 } else { self.has_room() } {
            let Some(key) = object.next_key::<String>()? else { return Ok(fields.into()) };
            fields.insert(key, object.next_value_seed(if is_top { self.field() } else { self.inner() })?);
        }
        while object.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {
            self.budget.is_whole = false;
        }
        Ok(fields.into())
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_does_not_cost_the_event() {
        let payload = Payload::parse(br#"{"a":"\ud83d \ud83d\ude00 \\ud83d \ude00"}"#.into()).unwrap().value;
        assert_eq!(payload["a"], "\u{fffd} 😀 \\ud83d \u{fffd}");
    }

    #[test]
    fn an_ordinary_payload_is_whole_and_a_huge_field_costs_only_itself() {
        let ordinary = r#"{"a": [1, -2, 0.5, null, true, {"b": ["\n"]}], "c": {}}"#;
        let payload = Payload::parse(ordinary.into()).unwrap();
        assert!(payload.is_whole);
        assert_eq!(payload.value, serde_json::from_str::<Value>(ordinary).unwrap());
        let long = format!("[{}0]", "0,".repeat(2 * MOST_VALUES));
        let deep = "[".repeat(10_000) + &"]".repeat(10_000);
        for huge in [long, deep, format!("\"{}\"", "秘".repeat(MOST_TEXT / 2))] {
            let payload = Payload::parse(format!(r#"{{"a": {huge}, "b": {{"c": 1}}}}"#).into()).unwrap();
            assert!(!payload.is_whole && payload.value["a"].to_string().len() < huge.len());
            assert_eq!(payload.value["b"]["c"], 1);
        }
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
