//! The turns in a chat file. It marks no end of a turn, and repeats a message whenever that changes.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Gemini;
use crate::clients::Resumes;
use crate::clients::json::Fields;
use crate::clients::transcript::{Transcript, TurnEnd, TurnStep, text_of};
use crate::model::profile::Session;

impl Transcript for Gemini {
    fn file(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        self.transcript(session, home)
    }

    fn steps(&self, line: &Value) -> Vec<TurnStep> {
        let text = text_of(&line["content"]);
        match line.text("/type") {
            "user" if !text.is_empty() => vec![TurnStep::Prompt(text)],
            "gemini" => {
                let end = (line["toolCalls"].is_null() && !text.is_empty())
                    .then_some(TurnStep::End(TurnEnd::Finished));
                [TurnStep::Said { message: String::new(), text }].into_iter().chain(end).collect()
            }
            "error" => vec![TurnStep::End(TurnEnd::Failed(text))],
            "info" if text.starts_with("Request cancelled") => vec![TurnStep::End(TurnEnd::Interrupted)],
            _ => Vec::new(),
        }
    }

    fn context_tokens(&self, line: &Value) -> Option<u64> {
        line["tokens"]["input"].as_u64()
    }
}
