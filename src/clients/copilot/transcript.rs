//! The turns in a session's record.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Copilot;
use crate::clients::Resumes;
use crate::clients::json::Fields;
use crate::clients::transcript::{Transcript, TurnEnd, TurnStep};
use crate::model::profile::Session;

impl Transcript for Copilot {
    fn file(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        self.transcript(session, home)
    }

    fn steps(&self, line: &Value) -> Vec<TurnStep> {
        let data = &line["data"];
        match line.text("/type") {
            _ if !line["agentId"].is_null() => Vec::new(),
            "user.message" => vec![TurnStep::Prompt(data.text("/content").into())],
            "assistant.message" => {
                let is_last = data["toolRequests"].as_array().is_none_or(Vec::is_empty);
                let said = TurnStep::Said { message: String::new(), text: data.text("/content").into() };
                [said].into_iter().chain(is_last.then_some(TurnStep::End(TurnEnd::Finished))).collect()
            }
            "abort" => vec![TurnStep::End(TurnEnd::Interrupted)],
            "session.error" => vec![TurnStep::End(TurnEnd::Failed(data.text("/message").into()))],
            _ => Vec::new(),
        }
    }
}
