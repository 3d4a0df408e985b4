//! One message, as a file in a spool. Users' own scripts write these too.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::message::LIMIT;
use crate::sys::process::ProcessId;
use crate::sys::refusal::refusal;
use crate::sys::{store, text};

/// Room for a message at the limit with every character escaped.
const FILE_LIMIT: u64 = 7 * LIMIT as u64;

#[derive(Serialize, Deserialize)]
pub struct Message {
    /// Ours have it in their file's name, which is what counts.
    #[serde(skip_deserializing)]
    pub id: String,
    pub message: String,
    // Scripts fill these as they like, and no form of them may cost the message.
    #[serde(default)]
    pub timestamp: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub session: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub tool: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub file: Value,
    /// The name and the process of the receiver, unless that is the secretary.
    #[serde(rename = "receiver_name", skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    #[serde(rename = "receiver_process", skip_serializing_if = "Option::is_none")]
    pub receiver: Option<ProcessId>,
    /// An agent's task, better typed: an inbox would present it as another agent's words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_first_prompt: bool,
}

impl Message {
    pub(super) fn new(text: &str, receiver: Option<(String, ProcessId)>) -> Result<Self> {
        let (to, receiver) = receiver.unzip();
        let (id, timestamp) = (format!("m{}", text::random(5)), Timestamp::now().to_string().into());
        Self {
            id,
            message: text.into(),
            timestamp,
            session: Value::Null,
            tool: Value::Null,
            file: Value::Null,
            to,
            receiver,
            is_first_prompt: false,
        }
        .checked()
    }

    fn checked(self) -> Result<Self> {
        ensure!(
            self.message.len() <= LIMIT,
            refusal!("the message is over the limit of 256 KiB").hint("put it in a file, and send the path")
        );
        ensure!(!super::frame::clean(&self.message).is_empty(), "the message is empty");
        Ok(self)
    }

    pub fn read(path: &Path) -> Result<Self> {
        ensure!(path.symlink_metadata()?.is_file(), "it is not a plain file");
        let text = text::decode(&store::read_plain(path, FILE_LIMIT)?).map_err(anyhow::Error::msg)?;
        let value = crate::clients::parse_payload(text.as_bytes()).context("it is not JSON")?;
        ensure!(value["message"].is_string(), "it has no \"message\" text");
        serde_json::from_value::<Self>(value)?.checked()
    }

    /// Its own word on when it was written: RFC 3339, or seconds or milliseconds since 1970.
    pub(super) fn written(&self) -> Option<Timestamp> {
        let epoch =
            |n: f64| Timestamp::from_microsecond((if n < 1e11 { n * 1e6 } else { n * 1e3 }) as i64).ok();
        match &self.timestamp {
            Value::String(text) => text.parse().ok().or_else(|| epoch(text.parse().ok()?)),
            other => epoch(other.as_f64()?),
        }
        .filter(|&at| at > Timestamp::UNIX_EPOCH && at <= Timestamp::now())
    }

    /// The text, with whatever a script said about where it comes from.
    pub(super) fn full_text(&self) -> String {
        let detail = |(name, value): (&str, &Value)| {
            let value =
                value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))?;
            (!self.message.contains(&value)).then(|| format!("{name}: {}", text::line(&value, 500)))
        };
        let details: Vec<String> = [("session", &self.session), ("tool", &self.tool), ("file", &self.file)]
            .into_iter()
            .filter_map(detail)
            .collect();
        if details.is_empty() {
            self.message.clone()
        } else {
            format!("{} ({})", self.message.trim_end(), details.join(", "))
        }
    }
}
