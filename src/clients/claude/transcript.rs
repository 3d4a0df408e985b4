//! A session's transcript. Each block of a message is a line of its own.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Claude, wrapping};
use crate::clients::Resumes;
use crate::clients::json::Fields;
use crate::clients::transcript::{LineFact, Transcript, TurnEnd, TurnStep, text_of};
use crate::model::profile::Session;
use crate::model::usage::Used;

impl Transcript for Claude {
    fn file(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        self.transcript(session, home)
    }

    fn steps(&self, line: &Value) -> Vec<TurnStep> {
        let text = text_of(&line["message"]["content"]);
        match line.text("/type") {
            _ if line["isSidechain"] == true => Vec::new(),
            "user" if text.starts_with("[Request interrupted by user") => {
                vec![TurnStep::End(TurnEnd::Interrupted)]
            }
            "user" if line["isMeta"] == true && is_sent_back(&text) => vec![TurnStep::SentBack],
            "user" if is_prompt(line, &text) => vec![TurnStep::Prompt(text)],
            "attachment" if line["attachment"]["type"] == "queued_command" => {
                vec![TurnStep::Interjection(text_of(&line["attachment"]["prompt"]))]
            }
            "assistant" if line["isApiErrorMessage"] == true => vec![TurnStep::End(TurnEnd::Failed(text))],
            "assistant" if line["message"]["model"] != "<synthetic>" => {
                let end = (line["message"]["stop_reason"] == "end_turn").then_some(TurnStep::Replied);
                [TurnStep::Said { message: line.text("/message/id").into(), text }]
                    .into_iter()
                    .chain(end)
                    .collect()
            }
            "system" if matches!(line.text("/subtype"), "stop_hook_summary" | "turn_duration") => {
                vec![TurnStep::End(TurnEnd::Finished)]
            }
            _ => Vec::new(),
        }
    }

    fn asked(&self, prompt: String) -> String {
        wrapping::asked(&prompt).unwrap_or(prompt)
    }

    fn signs_of_facts(&self) -> &'static [&'static str] {
        &["\"usage\"", "totalCostUSD", "<teammate-message"]
    }

    fn facts(&self, line: &Value) -> Vec<LineFact> {
        let message = &line["message"];
        let fact = match line.text("/type") {
            "assistant" => {
                let names = [
                    "input_tokens",
                    "output_tokens",
                    "cache_read_input_tokens",
                    "cache_creation_input_tokens",
                ];
                let used = Used::of(names.map(|name| message["usage"][name].as_u64().unwrap_or(0)));
                Some(LineFact::Spent {
                    request: line.first(&["/message/id", "/uuid"]).unwrap_or_default().into(),
                    used,
                })
            }
            "cost-state" => line["totalCostUSD"].as_f64().map(LineFact::Cost),
            "user" if line["isSidechain"] != true => {
                let text = text_of(&message["content"]);
                text.contains("<teammate-message")
                    .then(|| wrapping::asked(&text))
                    .flatten()
                    .map(LineFact::Assigned)
            }
            _ => None,
        };
        Vec::from_iter(fact)
    }

    fn subagent_files(&self, file: &Path, _home: &Path) -> Vec<PathBuf> {
        let all = walkdir::WalkDir::new(file.with_extension("").join("subagents"))
            .max_depth(3)
            .into_iter()
            .flatten();
        all.map(|entry| entry.into_path()).filter(|path| path.extension() == Some("jsonl".as_ref())).collect()
    }

    fn context_tokens(&self, line: &Value) -> Option<u64> {
        let (message, parts) = (&line["message"], ["cache_read_input_tokens", "cache_creation_input_tokens"]);
        let is_own = line["isSidechain"] != true && message["model"] != "<synthetic>";
        let fresh = message["usage"]["input_tokens"].as_u64().filter(|_| is_own)?;
        Some(parts.iter().filter_map(|part| message["usage"][part].as_u64()).fold(fresh, u64::saturating_add))
    }
}

fn is_sent_back(text: &str) -> bool {
    ["Stop", "TeammateIdle", "TaskCompleted"]
        .iter()
        .any(|event| text.strip_prefix(event).is_some_and(|rest| rest.starts_with(" hook feedback:")))
}

/// The client also speaks as the user within a turn. Such a line begins one only if it says where it comes from.
fn is_prompt(line: &Value, text: &str) -> bool {
    !text.is_empty()
        && line["toolUseResult"].is_null()
        && line["isCompactSummary"] != true
        && (line["isMeta"] != true || line["origin"].is_object())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_reply_is_the_whole_last_message_of_the_last_finished_turn() {
        use serde_json::json;
        let user = |text: &str| json!({"type": "user", "message": {"content": text}});
        let said = |id: &str, text: &str, stop: &str| json!({"type": "assistant", "message": {"id": id, "content": [{"text": text}], "stop_reason": stop}});
        let lines = [
            user("first"),
            said("a", "Let me look.", "tool_use"),
            json!({"type": "user", "isMeta": true, "message": {"content": "a skill"}}),
            said("b", "one", "end_turn"),
            said("b", &"two ".repeat(100_000), "end_turn"),
            user("second"),
            said("c", "half", ""),
            user("[Request interrupted by user]"),
            json!({"type": "system", "subtype": "turn_duration"}),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.map(|line| format!("{line}\n")).concat()).unwrap();
        let turn = crate::clients::transcript::last_reply(&Claude, file.path(), false).unwrap();
        assert_eq!(turn.prompts, ["first"]);
        assert!(turn.reply == format!("one\n\n{}", "two ".repeat(100_000).trim()));
    }
}
