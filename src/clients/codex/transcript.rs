//! The turns in a rollout.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Codex;
use crate::clients::json::Fields;
use crate::clients::transcript::{LineFact, Transcript, TurnEnd, TurnStep, text_of};
use crate::clients::{Client, Resumes};
use crate::model::deed::Deed;
use crate::model::profile::Session;
use crate::model::usage::{Quota, Used};
use crate::sys::text;

impl Transcript for Codex {
    fn file(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        self.transcript(session, home)
    }

    fn steps(&self, line: &Value) -> Vec<TurnStep> {
        let payload = &line["payload"];
        match payload.text("/type") {
            "task_started" => vec![TurnStep::Prompt(String::new())],
            "user_message" => vec![TurnStep::Interjection(text_of(&payload["message"]))],
            "item_completed" if payload["item"]["type"] == "UserMessage" => {
                vec![TurnStep::Interjection(text_of(&payload["item"]["content"]))]
            }
            "task_complete" => match payload.first(&["/error/message"]) {
                Some(words) => vec![TurnStep::End(TurnEnd::Failed(words.into()))],
                None => {
                    let text = payload.text("/last_agent_message").into();
                    vec![TurnStep::Said { message: String::new(), text }, TurnStep::End(TurnEnd::Finished)]
                }
            },
            "turn_aborted" => vec![TurnStep::End(TurnEnd::Interrupted)],
            _ => Vec::new(),
        }
    }

    fn context_tokens(&self, line: &Value) -> Option<u64> {
        line["payload"]["info"]["last_token_usage"]["input_tokens"].as_u64()
    }

    fn signs_of_facts(&self) -> &'static [&'static str] {
        &["token_count", "CommandExecution", "FileChange"]
    }

    fn facts(&self, line: &Value) -> Vec<LineFact> {
        let payload = &line["payload"];
        match payload.text("/type") {
            "token_count" => {
                let quotas = ["primary", "secondary"].map(|name| quota(&payload["rate_limits"][name]));
                quotas.into_iter().flatten().map(LineFact::Quota).chain(spent(&payload["info"])).collect()
            }
            "item_completed" => Vec::from_iter(deed(&payload["item"]).map(LineFact::Did)),
            _ => Vec::new(),
        }
    }

    fn subagent_files(&self, file: &Path, home: &Path) -> Vec<PathBuf> {
        super::rollout::children(home, file).collect()
    }
}

/// The running total stands for the request, since an interrupt repeats the line.
fn spent(info: &Value) -> Option<LineFact> {
    let last = info["last_token_usage"].as_object()?;
    let [input, output, read, written] =
        ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"]
            .map(|name| last.get(name).and_then(Value::as_u64).unwrap_or(0));
    let used = Used::of([input.saturating_sub(read).saturating_sub(written), output, read, written]);
    Some(LineFact::Spent { request: text::digest(info["total_token_usage"].to_string()), used })
}

fn quota(limit: &Value) -> Option<Quota> {
    let window = match limit["window_minutes"].as_u64()? {
        300 => "five_hour".into(),
        10_080 => "seven_day".into(),
        minutes => format!("{minutes}_minute"),
    };
    let resets_at = limit["resets_at"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
    Some(Quota {
        client: Codex.name().into(),
        window,
        used_percent: limit["used_percent"].as_f64()?,
        resets_at,
        host: None,
    })
}

fn deed(item: &Value) -> Option<Deed> {
    let has_failed = item["status"] == "failed";
    match item.text("/type") {
        "CommandExecution" => {
            Some(Deed::new("Bash", &json!({"cmd": item["command"].as_array()?.last()}), has_failed))
        }
        "FileChange" if item["status"] == "completed" => {
            let files = item["changes"].as_object()?.keys().map(Into::into).collect();
            Some(Deed { files, ..Deed::new("Edit", &Value::Null, false) })
        }
        _ => None,
    }
}
