//! The turns in a session's record.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Copilot;
use crate::clients::Resume;
use crate::clients::json::Fields;
use crate::clients::transcript::{Step, Transcript, TurnEnd};
use crate::model::profile::Session;

impl Transcript for Copilot {
    fn file(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        self.transcript(session, home)
    }

    fn steps(&self, line: &Value) -> Vec<Step> {
        let data = &line["data"];
        match line.text("/type") {
            _ if !line["agentId"].is_null() => Vec::new(),
            "user.message" => vec![Step::Prompt(data.text("/content").into())],
            "assistant.message" => {
                let is_last = data["toolRequests"].as_array().is_none_or(Vec::is_empty);
                let said = Step::Said { message: String::new(), text: data.text("/content").into() };
                [said].into_iter().chain(is_last.then_some(Step::End(TurnEnd::Finished))).collect()
            }
            "abort" => vec![Step::End(TurnEnd::Interrupted)],
            "session.error" => vec![Step::End(TurnEnd::Failed(data.text("/message").into()))],
            _ => Vec::new(),
        }
    }
}
