//! How it is run, hooked and read.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Gemini, chats, dialog, mentions, resume};
use crate::clients::client::Client;
use crate::clients::instance::Instance;
use crate::clients::json::Fields;
use crate::clients::screen::{is_rule, last_words, lines, spins};
use crate::clients::{Hook, HookEntry, HookEvent, Resumes, Wiring};
use crate::model::activity::Activity;
use crate::model::deed::Deed;
use crate::model::form::Form;
use crate::model::reason::{Dialog, Failure};
use crate::model::request::Call;
use crate::model::screen::{Input, Screen};
use crate::sys::process::Env;
use crate::sys::store;
use crate::sys::store::document::Syntax;
use crate::sys::tmux::ansi::Row;

impl Client for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    /// For 40 ms after a paste, it takes Enter for part of it.
    fn pause_before_enter(&self, _agent: &Instance) -> Option<Duration> {
        Some(Duration::from_millis(50))
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.path("GEMINI_CLI_HOME").unwrap_or_else(|| env.home()).join(".gemini")
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        vec![home.join("settings.json"), project.join(".gemini/settings.json")]
    }

    fn stopped_by_hook(&self) -> Option<(&'static str, &'static str)> {
        Some(("/content", "Agent execution stopped"))
    }

    fn added_hook_files(&self, agent: &Instance) -> Vec<PathBuf> {
        store::list(&agent.home.join("extensions"))
            .map(|extension| extension.join("hooks/hooks.json"))
            .collect()
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Option<Wiring> {
        let events = ["SessionStart", "BeforeAgent", "Notification", "AfterTool", "AfterAgent", "SessionEnd"];
        // Without a name, the whole command is shown in the status row.
        let shape =
            |command: &str| json!({"hooks": [{"name": "supervise", "type": "command", "command": command}]});
        // Gemini takes a shell's "not found" for a refusal of the prompt.
        let entries =
            events.map(|event| HookEntry::new(event, binary, &["gemini"], shape).ignoring_failure());
        Some(Wiring::Shared {
            file: home.join("settings.json"),
            section: "hooks".into(),
            blank: "{}\n".into(),
            syntax: Syntax::Commented,
            entries: entries.into(),
        })
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let event = match payload.first(&["/hook_event_name"]).or(event).unwrap_or_default() {
            "SessionStart" => HookEvent::Started { fresh: payload.text("/source") != "clear" },
            "BeforeAgent" => HookEvent::Prompted(payload.text("/prompt").into()),
            "Notification" if payload.text("/notification_type") == "ToolPermission" => {
                let call = Call::new(payload.text("/details/type"), &payload["details"]);
                HookEvent::Asking(Dialog::Permission.saying(&call.summary()))
            }
            "AfterTool" => HookEvent::Answered,
            "AfterAgent" => HookEvent::Finished { background: false, teammates: false },
            "SessionEnd" if payload.text("/reason") != "clear" => HookEvent::Ending,
            _ => HookEvent::Other,
        };
        // After `/model set`, hooks may give new ids, while the conversation goes on in its file under the old one.
        let file = Path::new(payload.text("/transcript_path"));
        let is_in_its_file = |id: &String| {
            matches!(event, HookEvent::Started { .. })
                || crate::clients::json::part(file, 0, 4096)
                    .is_none_or(|head| head.is_empty() || head.contains(id))
        };
        let response = &payload["tool_response"];
        let has_failed =
            !response["error"].is_null() || response.text("/llmContent").contains("\nExit Code: ");
        Hook {
            deed: response
                .is_object()
                .then(|| Deed::new(payload.text("/tool_name"), &payload["tool_input"], has_failed)),

            session: payload.owned("/session_id").filter(is_in_its_file),
            event,
            is_blank: matches!(payload.text("/source"), "startup" | "clear"),
            reply: payload.owned("/prompt_response"),
            ..Hook::default()
        }
    }

    fn histories(&self, agent: &Instance) -> Vec<PathBuf> {
        chats(agent.home).filter(|file| agent.may_have_written(file)).take(32).collect()
    }

    fn title(&self, agent: &Instance) -> Option<Activity> {
        match agent.title.chars().next()? {
            '✦' | '⏲' => Some(Activity::Working),
            '✋' => Some(Activity::Waiting(Dialog::Other.saying("dialog"))),
            '◇' => Some(Activity::Ready),
            _ => None,
        }
    }

    fn resume(&self) -> Option<&dyn Resumes> {
        Some(self)
    }

    fn is_headless(&self, arguments: &[String]) -> bool {
        resume::is_headless(arguments)
    }

    fn announces_exit(&self) -> bool {
        true
    }

    fn shows_mode(&self) -> bool {
        true
    }

    fn tells_of_dialogs_early(&self) -> bool {
        true
    }

    fn conversation(&self) -> Option<&dyn crate::clients::transcript::Transcript> {
        Some(self)
    }

    fn would_find(&self, rest: &str, is_in_word: bool, folders: &[&Path]) -> bool {
        mentions::would_find(rest, is_in_word, folders)
    }

    fn form(&self, rows: &[Row]) -> Option<Form> {
        dialog::read(&lines(rows))
    }

    fn screen(&self, rows: &[Row]) -> Screen {
        let lines = lines(rows);
        let has_choices =
            lines.iter().rev().take(20).any(|line| line.trim_start_matches([' ', '│']).starts_with("● "));
        if lines.last().is_some_and(|line| line.ends_with('╯')) && has_choices {
            return Screen::dialog(Dialog::Other, "dialog");
        }
        let Some(rule) = lines.iter().rposition(|line| is_rule(line)) else { return Screen::default() };
        // `!` in place of `>` is shell mode; `*` only says that tools are approved unasked.
        let is_prompt = |line: &String| line.starts_with(" > ") || line.starts_with(" * ");
        let Some(first) = lines[rule..].iter().position(is_prompt).map(|n| rule + n) else {
            return Screen::default();
        };
        let rest = lines[first + 1..].iter().take_while(|line| line.is_empty() || line.starts_with("   "));
        let typed = rest.fold(lines[first][3..].to_owned(), |text, line| text + "\n" + line);
        let input = if typed.trim().starts_with("Type your message or @path") {
            Input::Empty
        } else {
            Input::holding(&typed)
        };
        // The last entry of the conversation, which may run over several lines.
        let entry = lines[..rule]
            .iter()
            .rev()
            .find(|line| line.starts_with(['✕', 'ℹ', '✦']) || line.starts_with(" > "));
        let hint = last_words(&lines[..rule], 1);
        // A reply may end in the same words, but has no spinner so close to the margin.
        let has_spinner =
            lines[..rule].iter().rev().take(3).any(|line| line.strip_prefix(' ').is_some_and(spins));
        let activity = match entry.map_or("", String::as_str) {
            _ if has_spinner && hint.contains("esc to cancel") => Some(Activity::Working),
            entry if entry.starts_with("✕ [API Error") => {
                Some(Activity::Failed(Failure::Other.saying(&entry['✕'.len_utf8()..])))
            }
            entry if entry.starts_with("ℹ This request failed") => {
                Some(Activity::Failed(Failure::Other.saying("API error")))
            }
            entry if entry.starts_with("ℹ Request cancelled") => Some(Activity::Interrupted),
            _ => hint.contains("? for shortcuts").then_some(Activity::Ready),
        };
        let permission_mode =
            lines[rule + 1..first].iter().find_map(|line| approval_mode(line)).map(String::from);
        let model = shown_model(&lines[first..]).filter(|_| activity != Some(Activity::Working));
        Screen { permission_mode, model, ..Screen::prompt(activity, input) }
    }
}

/// The footer is a row of headings over a row of values.
fn shown_model(lines: &[String]) -> Option<String> {
    let mut rows = lines.iter().rev().filter(|line| !line.is_empty());
    let (values, headings) = rows.next().zip(rows.next())?;
    let column = headings
        .split("  ")
        .filter(|cell| !cell.trim().is_empty())
        .position(|cell| cell.trim() == "/model")?;
    values.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).nth(column).map(String::from)
}

/// The mode that a line above the input box shows, as `--approval-mode` names it. The key in it can be rebound.
fn approval_mode(line: &str) -> Option<&'static str> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["plan", ..] => Some("plan"),
        ["auto-accept", "edits", ..] => Some("auto_edit"),
        ["YOLO", ..] => Some("yolo"),
        [_, "to", "accept", "edits", ..] => Some("default"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_id_counts_only_if_the_conversations_file_has_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, r#"{"sessionId":"old"}"#).unwrap();
        let session = |id| {
            Gemini
                .hook(Some("AfterAgent"), &json!({"session_id": id, "transcript_path": file.path()}))
                .session
        };
        assert_eq!([session("old"), session("new")], [Some("old".into()), None]);
    }

    #[test]
    fn the_mode_is_the_one_in_force_and_not_the_one_that_its_key_leads_to() {
        for (line, mode) in [
            (" Shift+Tab to accept edits      1 GEMINI.md file", Some("default")),
            (" auto-accept edits Shift+Tab to plan", Some("auto_edit")),
            (" plan Shift+Tab to manual", Some("plan")),
            (" YOLO Ctrl+Y", Some("yolo")),
            (" shell mode enabled (esc to disable)", None),
        ] {
            assert_eq!(approval_mode(line), mode, "{line}");
        }
    }
}
