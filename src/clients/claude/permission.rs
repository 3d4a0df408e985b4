//! PermissionRequest. The dialog is shown while this hook still runs, and the first answer wins.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::session::SessionFile;
use super::{Claude, parts};
use crate::clients::answers::Answers;
use crate::clients::client::Client;
use crate::clients::json::Fields;
use crate::model::choice::{self, AskedQuestion, Picked, QuestionOption};
use crate::model::request::{Call, Decision, Permission, Response};
use crate::sys::process::{self, ProcessId};
use crate::sys::text;

/// In seconds. The client ends a hook after ten minutes unless told otherwise.
pub(super) const TIMEOUT: u32 = 24 * 3600;

const QUESTION: &str = "AskUserQuestion";
const PLAN: &str = "ExitPlanMode";
/// More than the client allows.
const MOST_QUESTIONS: usize = 9;
const MOST_OPTIONS: usize = 20;
/// In bytes. An agent's record must hold those of several open requests.
const LONGEST_QUESTIONS: usize = 32 << 10;

impl Answers for Claude {
    /// It waits for the hook when nobody is asked, and before it shows a subagent's dialog.
    fn read(&self, payload: &Value, agent: &ProcessId, home: &Path) -> Option<Permission> {
        let is_interactive = SessionFile::of(agent, home).is_none_or(|session| {
            matches!(session.0.text("/kind"), "" | "interactive") || session.job().is_some()
        });
        if !is_interactive || payload["agent_id"].is_string() || self.is_headless(&process::argv(agent.pid)) {
            return None;
        }
        let permission =
            describe(payload.text("/tool_name"), &payload["tool_input"], payload.text("/cwd").as_ref());
        let suggestions = payload["permission_suggestions"].as_array().filter(|_| permission.title.is_none());
        let grants = suggestions.and_then(|all| all.iter().map(grant).collect::<Option<Vec<_>>>());
        let always = grants.filter(|all| !all.is_empty()).map(|all| text::lines(&all.join("; and ")));
        Some(Permission { always, ..permission })
    }

    fn response(&self, payload: &Value, response: &Response, message: &str) -> String {
        let decision = match response.decision {
            Decision::Deny => json!({"behavior": "deny", "message": message}),
            // A plan's dialog ignores a bare yes.
            Decision::Approve if payload["tool_name"] == PLAN => {
                json!({"behavior": "allow", "updatedInput": payload["tool_input"]})
            }
            Decision::Approve if !response.picked.is_empty() => {
                json!({"behavior": "allow", "updatedInput": with_answers(&payload["tool_input"], &response.picked)})
            }
            Decision::Approve if response.is_always => {
                json!({"behavior": "allow", "updatedPermissions": payload["permission_suggestions"]})
            }
            Decision::Approve => json!({"behavior": "allow"}),
        };
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
            .to_string()
    }

    fn refused_in_pane(&self) -> &'static str {
        "The user doesn't want to proceed with this tool use"
    }
}

pub(super) fn describe(tool: &str, input: &Value, cwd: &Path) -> Permission {
    let leaves_sandbox = input["dangerouslyDisableSandbox"] == true;
    let Call { title, questions, is_cut, .. } = call(tool, input);
    let text = match tool {
        QUESTION => choice::shown(&questions),
        PLAN if input["plan"].is_string() => input.text("/plan").into(),
        _ => parts::fields(input, |_, _| true),
    };
    Permission {
        tool: tool.into(),
        path: input
            .first(&["/file_path", "/notebook_path"])
            .filter(|_| input.get("command").is_none())
            .map(PathBuf::from),
        command: input.first(&["/command"]).filter(|_| !leaves_sandbox).map(str::to_owned),
        cwd: cwd.into(),
        text,
        is_cut,
        parts: if tool == QUESTION { Vec::new() } else { parts::of(tool, input, cwd) },
        is_question: tool == QUESTION,
        title,
        always: None,
    }
}

pub(super) fn call(tool: &str, input: &Value) -> Call {
    let call = Call::new(tool, input);
    match tool {
        QUESTION => {
            let asked = &input["questions"];
            let is_cut = asked.to_string().len() > LONGEST_QUESTIONS
                || items(asked).count() > MOST_QUESTIONS
                || items(asked).any(|one| items(&one["options"]).count() > MOST_OPTIONS);
            let most = if is_cut { 150 } else { usize::MAX };
            let questions = items(asked).take(MOST_QUESTIONS).map(|one| question(one, most)).collect();
            Call { title: Some("Question".into()), questions, is_cut, ..call }
        }
        PLAN => {
            let first = input
                .text("/plan")
                .lines()
                .map(|line| line.trim_start_matches('#').trim())
                .find(|line| !line.is_empty());
            Call { title: Some("Plan".into()), subject: text::line(first.unwrap_or_default(), 200), ..call }
        }
        _ => call,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each of its texts has at most `most` characters.
fn question(asked: &Value, most: usize) -> AskedQuestion {
    let option = |option: &Value| QuestionOption {
        label: text::line(option.text("/label"), most),
        description: text::line(
            &format!("{} {}", option.text("/description"), option.text("/preview")),
            most,
        ),
    };
    AskedQuestion {
        text: text::line(asked.text("/question"), most),
        options: items(&asked["options"]).take(MOST_OPTIONS).map(option).collect(),
        takes_several: asked["multiSelect"] == true,
    }
}

/// The client goes by each question's very text, so that comes from the payload and not from what was shown.
fn with_answers(input: &Value, picked: &[Picked]) -> Value {
    let answer = |(asked, picked): (&Value, &Picked)| {
        let words = match picked {
            Picked::Text(text) => text.clone(),
            Picked::Options(all) => {
                all.iter().map(|&n| asked["options"][n].text("/label")).collect::<Vec<_>>().join(", ")
            }
        };
        (asked.text("/question").to_owned(), Value::from(words))
    };
    let mut updated = input.as_object().cloned().unwrap_or_default();
    updated.insert("answers".into(), items(&input["questions"]).zip(picked).map(answer).collect());
    updated.into()
}

/// What one of the client's suggestions would allow. `None` for a kind that cannot be put in words.
fn grant(suggestion: &Value) -> Option<String> {
    let rule = |rule: &Value| match rule.first(&["/ruleContent"]) {
        Some(content) => format!("{}({content})", rule.text("/toolName")),
        None => format!("every use of {}", rule.text("/toolName")),
    };
    let what = match (suggestion.text("/type"), suggestion.text("/mode")) {
        ("addRules", _) if suggestion["behavior"] == "allow" => {
            items(&suggestion["rules"]).map(rule).collect::<Vec<_>>().join(", ")
        }
        ("addDirectories", _) => {
            format!(
                "access to {}",
                items(&suggestion["directories"]).filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
            )
        }
        ("setMode", "acceptEdits") => "all edits and common file commands (the mode acceptEdits)".into(),
        ("setMode", mode) => format!("all that the mode {mode} allows"),
        _ => return None,
    };
    let scope = match suggestion.text("/destination") {
        "session" => "for this session",
        "localSettings" => "in this project, by its settings.local.json",
        "projectSettings" => "in this project, by its shared settings.json",
        "userSettings" => "in all your projects",
        _ => return None,
    };
    Some(format!("{what} {scope}"))
}

/// Codex asks its questions in the same form.
pub fn question_call(input: &Value) -> Call {
    call(QUESTION, input)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(payload: Value) -> Permission {
        let own = process::own_lineage().next().unwrap().id();
        Claude.read(&payload, &own, "/nowhere".as_ref()).unwrap()
    }

    #[test]
    fn a_rule_gets_no_path_of_a_command_and_no_command_that_leaves_the_sandbox() {
        let input = json!({"command": "make", "file_path": "/a", "dangerouslyDisableSandbox": true});
        let request = read(json!({"tool_name": "Bash", "tool_input": input}));
        assert_eq!((request.path, request.command), (None, None));
    }

    #[test]
    fn not_to_ask_again_is_offered_only_for_a_tool_and_if_all_of_it_can_be_put_in_words() {
        let always =
            |tool, all: &[&Value]| read(json!({"tool_name": tool, "permission_suggestions": all})).always;
        let rule = |behavior| json!({"type": "addRules", "behavior": behavior, "destination": "session", "rules": [{"toolName": "Bash"}]});
        let (allow, deny) = (rule("allow"), rule("deny"));
        assert_eq!(always("Bash", &[&allow]).unwrap(), "every use of Bash for this session");
        assert_eq!((always("Bash", &[&allow, &deny]), always(PLAN, &[&allow])), (None, None));
    }
}
