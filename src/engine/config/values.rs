//! Values as people type them. Whatever has only one meaning is accepted.

use std::time::Duration;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::sys::clock;

/// A single value in lower case, whether or not it was quoted.
fn word<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => Ok(text.trim().to_lowercase()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        other => Err(Error::custom(format!("it takes a single value, and no {}", other.type_str()))),
    }
}

pub fn flag<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    match word(from)?.as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        other => Err(Error::custom(format!("{other:?} is neither true nor false"))),
    }
}

pub fn span<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    clock::parse_span(&word(from)?).map_err(Error::custom)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grace {
    After(Duration),
    Never,
}

impl<'de> Deserialize<'de> for Grace {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match word(from)?.as_str() {
            "never" => Ok(Self::Never),
            text => {
                clock::parse_span(text).map(Self::After).map_err(|why| Error::custom(why + ", or \"never\""))
            }
        }
    }
}

pub fn repeats<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    match word(from)?.as_str() {
        "never" => Ok(None),
        text => text
            .parse()
            .ok()
            .filter(|&times| times >= 2)
            .map(Some)
            .ok_or_else(|| Error::custom(format!("{text:?} is no whole number from 2 up, nor \"never\""))),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemoryLimit {
    Bytes(u64),
    /// Of the machine's.
    Percent(f64),
    Never,
}

impl<'de> Deserialize<'de> for MemoryLimit {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = word(from)?;
        let (number, unit) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let power = ["k", "m", "g", "t"].iter().position(|letter| {
            ["", "b", "i", "ib"].contains(&unit.trim().strip_prefix(letter).unwrap_or("?"))
        });
        match (number.parse::<f64>().ok().filter(|&number| number > 0.0), power) {
            _ if text == "never" => Ok(Self::Never),
            (Some(share @ ..=100.0), _) if unit.trim() == "%" => Ok(Self::Percent(share)),
            (Some(number), Some(power)) => {
                Ok(Self::Bytes((number * (1024u64 << (10 * power)) as f64) as u64))
            }
            _ => Err(Error::custom(format!(
                "{text:?} is no size such as \"4 GiB\", no share such as \"25%\", nor \"never\""
            ))),
        }
    }
}

fn items<T: DeserializeOwned, E: Error>(value: Value) -> Result<Vec<T>, E> {
    let list = if value.is_array() { value } else { Value::Array(vec![value]) };
    list.try_into().map_err(|error: toml::de::Error| Error::custom(error.message()))
}

/// A list, or its only item.
pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Vec<T>, D::Error> {
    items(Value::deserialize(from)?)
}

pub fn some_list<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<Vec<T>>, D::Error> {
    list(from).map(Some)
}

/// A list of names, which may also be joined by commas.
pub fn names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let written: Vec<String> = list(from)?;
    let names = written.iter().flat_map(|text| text.split(',')).map(str::trim);
    Ok(names.filter(|name| !name.is_empty()).map(String::from).collect())
}

/// Such a list of the variants of an enum, in any case.
pub fn choices<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Vec<T>, D::Error> {
    items(Value::Array(names(from)?.iter().map(|name| name.to_lowercase().into()).collect()))
}

pub fn trimmed<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(String::deserialize(from)?.trim().into())
}

/// ntfy takes no push for a topic that is followed by a slash.
pub fn url<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let url = trimmed(from)?.trim_end_matches('/').to_owned();
    match url.split_once("://").map(|(scheme, _)| scheme.to_lowercase()).as_deref() {
        _ if url.contains(char::is_whitespace) => Err(Error::custom("a URL cannot hold a space")),
        Some("http" | "https") => Ok(url),
        _ if url.is_empty() => Ok(url),
        _ => Err(Error::custom("it must begin with https:// or http://")),
    }
}

pub fn relative_patterns<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let patterns: Vec<String> = list(from)?;
    let leaves = |pattern: &&String| {
        pattern.is_empty() || pattern.starts_with(['/', '~']) || pattern.split('/').any(|part| part == "..")
    };
    match patterns.iter().find(leaves) {
        Some(pattern) => Err(Error::custom(format!("{pattern:?} is no path within the repository"))),
        None => Ok(patterns),
    }
}
