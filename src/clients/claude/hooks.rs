//! Claude Code's hook payloads. Codex and Muse use the same names for the events they share.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::wrapping;
use crate::clients::json::Fields;
use crate::clients::{Hook, HookEntry, HookEvent, TeamEvent};
use crate::model::deed::Deed;
use crate::model::reason::{Dialog, Failure};
use crate::sys::text;

/// Only events that 2.1.90 knows: there, one unknown name disables the whole settings file.
const EVENTS: [&str; 13] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PermissionDenied",
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "SubagentStop",
    "Stop",
    "StopFailure",
    "TeammateIdle",
    "SessionEnd",
];

pub fn entries(binary: &Path) -> impl Iterator<Item = HookEntry> {
    EVENTS.into_iter().map(|event| {
        let mut entry = HookEntry::group(event, binary, &[]);
        if event == "PermissionRequest" {
            entry.value["hooks"][0]["timeout"] = super::permission::TIMEOUT.into();
        }
        entry
    })
}

pub fn read(event: Option<&str>, payload: &Value) -> Hook {
    // Grok runs these hooks too.
    if std::env::var_os("GROK_HOOK_EVENT").is_some() {
        return Hook::default();
    }
    let name = payload.first(&["/hook_event_name"]).or(event).unwrap_or_default();
    let is_headless = std::env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|way| way.starts_with("sdk"));
    let asked = (name == "UserPromptSubmit").then(|| wrapping::asked(payload.text("/prompt"))).flatten();
    let deed = deed(name, payload);
    Hook { team: team_event(name, payload), is_headless, asked, deed, ..common_event(Some(name), payload) }
}

fn deed(event: &str, payload: &Value) -> Option<Deed> {
    let has_failed = match event {
        "PostToolUse" => false,
        "PostToolUseFailure" if payload["is_interrupt"] != true => true,
        _ => return None,
    };
    let mut deed = Deed::new(payload.text("/tool_name"), &payload["tool_input"], has_failed);
    if let Some(changed) = payload["tool_response"]["bashEditDiff"]["changedFiles"].as_array() {
        deed.files = changed.iter().filter_map(Value::as_str).map(Into::into).collect();
        deed.watched_for = Some(Duration::from_millis(payload["duration_ms"].as_u64().unwrap_or(0)));
    }
    Some(deed)
}

pub fn common_event(event: Option<&str>, payload: &Value) -> Hook {
    let call = || super::permission::call(payload.text("/tool_name"), &payload["tool_input"]);
    let event = match payload.first(&["/hook_event_name"]).or(event).unwrap_or_default() {
        // Compaction can come in the middle of a turn.
        "SessionStart" if payload.text("/source") == "compact" => HookEvent::Other,
        "SessionStart" => HookEvent::Started { fresh: payload.text("/source") != "clear" },
        "SessionEnd" if matches!(payload.text("/reason"), "clear" | "resume") => HookEvent::Other,
        "SessionEnd" => HookEvent::Ending,
        // A shutdown request that arrives as a prompt must not count as the prompt that cancels it.
        "UserPromptSubmit" if is_shutdown_request(payload.text("/prompt")) => HookEvent::Busy,
        "UserPromptSubmit" => HookEvent::Prompted(payload.text("/prompt").to_owned()),
        "PreToolUse" => HookEvent::ToolStarted(call()),
        "PostToolUseFailure" if payload["is_interrupt"] == true => HookEvent::Interrupted,
        "PostToolUse" | "PostToolUseFailure" | "PermissionDenied" => HookEvent::ToolEnded(call()),
        "PermissionRequest" => HookEvent::MayAsk(call(), dialog(payload)),
        "Notification" => match payload.text("/notification_type") {
            "permission_prompt" => HookEvent::Asking(Dialog::Permission.saying("permission prompt")),
            "elicitation_dialog" | "agent_needs_input" => {
                HookEvent::Asking(Dialog::QUESTION.saying("input needed"))
            }
            "worker_permission_prompt" => HookEvent::AskingFor(
                payload.text("/message").split(" needs ").next().unwrap_or_default().into(),
            ),
            "elicitation_response" => HookEvent::Answered,
            _ => HookEvent::Other,
        },
        "Stop" => finished(payload),
        "SubagentStop" if payload["agent_id"].is_string() => finished(payload),
        "StopFailure" => {
            let words = payload.first(&["/last_assistant_message", "/error"]).unwrap_or_default();
            HookEvent::Failed(failure(payload.text("/error")).saying(words))
        }
        "Interrupt" => HookEvent::Interrupted,
        _ => HookEvent::Other,
    };
    Hook {
        event,
        team: None,
        cwd: payload.first(&["/cwd"]).map(str::to_owned),
        session: payload.owned("/session_id"),
        subagent: payload.owned("/agent_id"),
        call_id: payload.owned("/tool_use_id"),
        transcript: payload.first(&["/transcript_path"]).map(str::to_owned),
        permission_mode: payload.owned("/permission_mode"),
        model: None,
        asked: None,
        deed: None,
        is_quitting: matches!(payload.text("/reason"), "prompt_input_exit" | "logout"),
        is_blank: matches!(payload.text("/source"), "startup" | "clear"),
        is_headless: false,
        has_schedule: payload["session_crons"].as_array().map(|schedules| !schedules.is_empty()),
        reply: payload.owned("/last_assistant_message"),
        tasks: running_tasks(payload)
            .filter(|task| !is_teammate(task))
            .take(100)
            .map(|task| text::digest(task.text("/id")))
            .collect(),
        // The status file says `idle` while an MCP call runs in the background.
        has_hidden_task: running_tasks(payload)
            .any(|task| !is_teammate(task) && !matches!(task.text("/type"), "shell" | "subagent" | "")),
    }
}

fn dialog(payload: &Value) -> Dialog {
    match payload.text("/tool_name") {
        "AskUserQuestion" => {
            let options = payload["tool_input"]["questions"][0]["options"].as_array().into_iter().flatten();
            Dialog::Question {
                options: options.take(9).filter_map(|option| option.owned("/label")).collect(),
            }
        }
        "ExitPlanMode" => Dialog::Plan,
        _ => Dialog::Permission,
    }
}

fn failure(error: &str) -> Failure {
    match error {
        "rate_limit" => Failure::RateLimit { resets_at: None },
        "authentication_failed" => Failure::Login,
        "server_error" | "overloaded" => Failure::Server,
        _ => Failure::Other,
    }
}

fn is_shutdown_request(prompt: &str) -> bool {
    prompt.contains("<teammate-message") && prompt.contains("shutdown_request")
}

fn running_tasks(payload: &Value) -> impl Iterator<Item = &Value> {
    let tasks = payload["background_tasks"].as_array().into_iter().flatten();
    tasks.filter(|task| matches!(task.text("/status"), "running" | "pending" | ""))
}

/// A teammate counts as a running task for as long as it exists, so it is told apart.
fn is_teammate(task: &Value) -> bool {
    task.text("/type").ends_with("teammate")
}

fn finished(payload: &Value) -> HookEvent {
    let (teammates, others): (Vec<_>, Vec<_>) = running_tasks(payload).partition(|task| is_teammate(task));
    HookEvent::Finished { background: !others.is_empty(), teammates: !teammates.is_empty() }
}

fn team_event(name: &str, payload: &Value) -> Option<TeamEvent> {
    let (input, response) = (&payload["tool_input"], &payload["tool_response"]);
    let call = || payload.text("/tool_use_id").to_owned();
    Some(match (name, payload.text("/tool_name")) {
        ("TeammateIdle", _) => {
            TeamEvent::Idle { team: payload.owned("/team_name")?, name: payload.owned("/teammate_name")? }
        }
        ("PostToolUse", "TeamCreate") => TeamEvent::Created { team: response.owned("/team_name")? },
        // A refusal, and a call with no team to delete, are PostToolUse too.
        ("PostToolUse", "TeamDelete") if response["success"] == true => {
            TeamEvent::Deleted { call: call(), team: response.owned("/team_name")? }
        }
        ("PreToolUse", "Agent" | "Task") => TeamEvent::Spawning { team: input.owned("/team_name") },
        ("PostToolUse", "Agent" | "Task") => {
            spawned(call(), input, response).unwrap_or(TeamEvent::SpawnedNothing)
        }
        ("PostToolUseFailure", "Agent" | "Task") => TeamEvent::SpawnedNothing,
        ("PreToolUse" | "PostToolUse", "SendMessage") => {
            message(name == "PostToolUse", call(), input, response)?
        }
        _ => return None,
    })
}

fn spawned(call: String, input: &Value, response: &Value) -> Option<TeamEvent> {
    if response.text("/status") != "teammate_spawned" {
        return None;
    }
    // The response has the name in force: a duplicate `alpha` becomes `alpha-2`.
    let name = response.owned("/name").or(input.owned("/name"))?;
    let Ok(pane) = response.text("/tmux_pane_id").parse() else {
        return Some(TeamEvent::SpawnedInside { name });
    };
    let team = response.owned("/team_name").or(input.owned("/team_name"))?;
    Some(TeamEvent::Spawned {
        call,
        team,
        name,
        pane,
        own_server: response.text("/tmux_session_name") == "claude-swarm",
    })
}

/// What keeps a teammate alive counts as soon as it is tried; what may end it, only once it was sent.
fn message(sent: bool, call: String, input: &Value, response: &Value) -> Option<TeamEvent> {
    let structured = input["message"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let body = [structured.as_ref(), Some(&input["message"])]
        .into_iter()
        .flatten()
        .find(|body| body.is_object())
        .unwrap_or(input);
    let to = response.first(&["/target"]).or(input.first(&["/to", "/recipient"])).unwrap_or("*");
    let to = crate::sys::text::line(to.trim_start_matches('@').split('@').next().unwrap_or(to), 1000);
    match body.text("/type") {
        "shutdown_request" => (sent && response["success"] == true).then(|| TeamEvent::ShutdownRequested {
            to,
            request: response.owned("/request_id").unwrap_or(call),
        }),
        "shutdown_response" => (body["approve"] != true && body["approve"] != "true")
            .then(|| TeamEvent::ShutdownRejected { request: body.owned("/request_id").unwrap_or_default() }),
        _ => Some(TeamEvent::Messaged { to: (to != "*").then_some(to) }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(tool: &str, input: Value, response: Value) -> Option<TeamEvent> {
        let payload =
            json!({"tool_name": tool, "tool_use_id": "c", "tool_input": input, "tool_response": response});
        read(Some("PostToolUse"), &payload).team
    }

    #[test]
    fn only_a_successful_delete_of_a_named_team_counts() {
        let delete = |response| after("TeamDelete", json!({}), response);
        assert_eq!(delete(json!({"success": false, "team_name": "t"})), None);
        assert_eq!(delete(json!({"success": true})), None);
        assert!(delete(json!({"success": true, "team_name": "t"})).is_some());
    }

    #[test]
    fn only_a_real_pane_id_is_a_pane() {
        for id in ["in-process", "", "%", "%1;kill-server", "1", "%+1", "leader"] {
            let response =
                json!({"status": "teammate_spawned", "name": "a", "team_name": "t", "tmux_pane_id": id});
            assert_eq!(
                after("Agent", json!({}), response),
                Some(TeamEvent::SpawnedInside { name: "a".into() })
            );
        }
    }

    #[test]
    fn a_subagent_is_no_spawn_and_a_change_of_session_no_ending() {
        let response = json!({"status": "completed", "name": "a", "team_name": "t", "tmux_pane_id": "%1"});
        assert_eq!(after("Agent", json!({}), response), Some(TeamEvent::SpawnedNothing));
        assert_eq!(read(Some("SessionEnd"), &json!({"reason": "clear"})).event, HookEvent::Other);
    }

    #[test]
    fn a_request_that_was_not_sent_starts_no_clock() {
        let input = json!({"to": "a", "message": {"type": "shutdown_request"}});
        assert_eq!(after("SendMessage", input, json!({"success": false})), None);
    }
}
