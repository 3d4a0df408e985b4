//! How it is run, hooked and read.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Copilot, dialog, resume, session};
use crate::clients::client::Client;
use crate::clients::instance::{ClientReport, Instance};
use crate::clients::json::{self, Fields};
use crate::clients::screen::{last_words, lines, ruled_box};
use crate::clients::{Hook, HookEntry, HookEvent, Resumes, Wiring};
use crate::model::activity::{Activity, Stamped};
use crate::model::deed::Deed;
use crate::model::form::Form;
use crate::model::reason::{Dialog, Failure};
use crate::model::screen::Screen;
use crate::sys::process::Env;
use crate::sys::tmux::ansi::Row;

impl Client for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.path("COPILOT_HOME").unwrap_or_else(|| env.home().join(".copilot"))
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        vec![
            home.join("hooks"),
            home.join("config.json"),
            home.join("settings.json"),
            project.join(".github/hooks"),
        ]
    }

    fn added_hook_files(&self, agent: &Instance) -> Vec<PathBuf> {
        [".claude/settings.json", ".claude/settings.local.json"].map(|file| agent.cwd.join(file)).into()
    }

    /// No `preToolUse`: if our binary went missing, its failure would deny every tool.
    fn wiring(&self, home: &Path, binary: &Path) -> Option<Wiring> {
        let shape = |command: &str| json!({"type": "command", "bash": command, "timeoutSec": 5});
        let events = [
            "userPromptSubmitted",
            "notification",
            "postToolUse",
            "agentStop",
            "errorOccurred",
            "sessionEnd",
        ];
        let entries = events.map(|event| HookEntry::new(event, binary, &["copilot", event], shape));
        Some(Wiring::own_json(home.join("hooks/supervise.json"), json!({"version": 1}), entries))
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let event = match event.unwrap_or_default() {
            "userPromptSubmitted" => HookEvent::Prompted(payload.text("/prompt").into()),
            "notification" => {
                HookEvent::notified(payload.text("/notification_type"), payload.text("/message"))
            }
            "postToolUse" => HookEvent::Answered,
            "agentStop" => HookEvent::Finished { background: false, teammates: false },
            "errorOccurred" if payload.text("/errorContext") == "model_call" => {
                HookEvent::Failed(Failure::Other.saying(payload.text("/error/message")))
            }
            "sessionEnd" => HookEvent::Ending,
            _ => HookEvent::Other,
        };
        let deed = payload.first(&["/toolResult/resultType"]).map(|result| {
            let exit = payload.text("/toolResult/textResultForLlm").rsplit_once("with exit code ");
            let has_failed = result != "success" || exit.is_some_and(|(_, code)| !code.starts_with('0'));
            Deed::new(payload.text("/toolName"), &payload["toolArgs"], has_failed)
        });
        // The session is left to `report`: hooks miss `/new`, and also come from sessions in the background.
        Hook { event, deed, subagent: payload.owned("/agentId"), ..Hook::default() }
    }

    fn report(&self, agent: &Instance) -> ClientReport {
        let Some(folder) = session::current(agent) else { return ClientReport::default() };
        let events = json::tail(&session::events(&folder), session::TAIL);
        ClientReport {
            record: events
                .as_deref()
                .and_then(last_turn)
                .filter(|turn| turn.at >= agent.process.start.wall()),
            session: folder.file_name().and_then(|id| id.to_str()).map(String::from),
            has_left_session: events.is_none(),
            ..ClientReport::default()
        }
    }

    fn histories(&self, agent: &Instance) -> Vec<PathBuf> {
        session::current(agent).map(|folder| session::events(&folder)).into_iter().collect()
    }

    fn is_prompt(&self, line: &Value) -> bool {
        line["type"] == "user.message"
    }

    fn sends_osc(&self) -> bool {
        true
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

    /// Its record has the mode too, but late, and not before the first prompt.
    fn shows_mode(&self) -> bool {
        true
    }

    fn conversation(&self) -> Option<&dyn crate::clients::transcript::Transcript> {
        Some(self)
    }

    fn escapes_to_interrupt(&self) -> usize {
        2
    }

    fn form(&self, rows: &[Row]) -> Option<Form> {
        dialog::read(&lines(rows))
    }

    fn screen(&self, rows: &[Row]) -> Screen {
        let lines = lines(rows);
        let found = ruled_box(rows, &lines, "❯");
        // The client's own line comes first below the box, and the user's status line after it.
        let is_own = |line: &String| {
            ["interactive", "plan", "autopilot", "working"].iter().any(|word| line.contains(word))
        };
        let own = found.as_ref().and_then(|found| found.below.first()).map(|line| line.to_lowercase());
        let hints = own.filter(is_own).unwrap_or_else(|| last_words(&lines, 2));
        match found {
            _ if hints.contains("esc to cancel") || hints.contains("esc cancel") => {
                Screen::dialog(Dialog::Other, "dialog")
            }
            Some(found) => {
                let is_ready = hints.contains("/ commands") || hints.contains("@ files");
                let activity = match hints.contains("esc interrupt") {
                    true => Some(Activity::Working),
                    false => is_ready.then_some(Activity::Ready),
                };
                let permission_mode =
                    resume::MODES.into_iter().find(|mode| hints.contains(mode)).map(String::from);
                Screen { permission_mode, ..Screen::prompt(activity, found.input) }
            }
            None => Screen::default(),
        }
    }
}

fn last_turn(events: &str) -> Option<Stamped> {
    let mut closed = Vec::new();
    let mut latest = None;
    // A subagent's dialog blocks the agent, but its other events say nothing of the agent's turn.
    for event in json::newest_first(events) {
        let (own, data) = (event["agentId"].is_null(), &event["data"]);
        let is_open = |key: &str| !closed.contains(&data[key]);
        let stamp = |activity| Some(Stamped { activity, at: event.time("/timestamp")? });
        match event.text("/type") {
            "permission.requested" if is_open("requestId") => {
                let fields = [
                    "/permissionRequest/fullCommandText",
                    "/permissionRequest/fileName",
                    "/permissionRequest/intention",
                ];
                let reason = format!(
                    "{}: {}",
                    data.text("/permissionRequest/kind"),
                    data.first(&fields).unwrap_or_default()
                );
                return stamp(Activity::Waiting(Dialog::Permission.saying(&reason)));
            }
            "tool.execution_start" if data["toolName"] == "ask_user" && is_open("toolCallId") => {
                let question =
                    data.first(&["/arguments/message", "/arguments/question"]).unwrap_or("question");
                return stamp(Activity::Waiting(Dialog::QUESTION.saying(question)));
            }
            kind @ ("permission.completed" | "tool.execution_complete") => {
                closed.push(
                    data[if kind == "permission.completed" { "requestId" } else { "toolCallId" }].clone(),
                );
                latest = latest.or(stamp(Activity::Working));
            }
            "abort" if own => return stamp(Activity::Interrupted),
            "session.error" if own => {
                let kind = Failure::of_status(data["statusCode"].as_u64());
                return stamp(Activity::Failed(kind.saying(data.text("/message"))));
            }
            "assistant.message" if own && data["toolRequests"].as_array().is_none_or(Vec::is_empty) => {
                return stamp(Activity::Finished);
            }
            "assistant.message" | "user.message" if own => return latest.or(stamp(Activity::Working)),
            _ => {}
        }
    }
    latest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_record_follows_a_dialog_and_ignores_a_subagents_end() {
        let mut events = String::new();
        let mut after = |mut event: Value| {
            event["timestamp"] = json!(1);
            events += &format!("{event}\n");
            last_turn(&events).unwrap().activity
        };
        assert_eq!(after(json!({"type": "user.message"})), Activity::Working);
        assert!(after(json!({"type": "permission.requested", "data": {"requestId": "r"}})).is_waiting());
        assert!(
            after(json!({"type": "tool.execution_complete", "data": {"toolCallId": "other"}})).is_waiting()
        );
        assert_eq!(
            after(json!({"type": "permission.completed", "data": {"requestId": "r"}})),
            Activity::Working
        );
        assert_eq!(after(json!({"type": "assistant.message", "agentId": "sub"})), Activity::Working);
        assert_eq!(
            after(json!({"type": "assistant.message", "data": {"toolRequests": []}})),
            Activity::Finished
        );
    }
}
