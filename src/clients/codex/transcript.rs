//! The turns in a rollout.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Codex;
use crate::clients::Resumes;
use crate::clients::json::Fields;
use crate::clients::transcript::{Transcript, TurnEnd, TurnStep, text_of};
use crate::model::profile::Session;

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
}
