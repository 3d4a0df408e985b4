//! The other machines whose agents are shown here.

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::values;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(expecting = "a [[hosts]] table with a name")]
pub struct FarHost {
    /// What the user would give to ssh.
    #[serde(deserialize_with = "name")]
    pub name: String,
    /// As it would be typed in a shell there.
    #[serde(default, deserialize_with = "values::trimmed")]
    command: String,
}

impl FarHost {
    pub fn command(&self) -> &str {
        if self.command.is_empty() { "supervise" } else { &self.command }
    }
}

fn name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = values::trimmed(from)?;
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-@:".contains(c));
    if name.is_empty() || name.starts_with('-') || !is_plain {
        return Err(Error::custom(
            "it takes one word, such as far or me@far; ports and options go in ~/.ssh/config",
        ));
    }
    Ok(name)
}

/// `[hosts]` in single brackets can only mean one host.
struct Tables;

impl<'de> Visitor<'de> for Tables {
    type Value = Vec<FarHost>;

    fn expecting(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.write_str("a [[hosts]] table for each host")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(tables))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        FarHost::deserialize(MapAccessDeserializer::new(table)).map(|host| vec![host])
    }
}

pub fn list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<FarHost>, D::Error> {
    let hosts = from.deserialize_any(Tables)?;
    match hosts.iter().enumerate().find(|(n, host)| hosts[..*n].iter().any(|other| other.name == host.name)) {
        Some((_, host)) => Err(Error::custom(format!("{} is named twice", host.name))),
        None => Ok(hosts),
    }
}
