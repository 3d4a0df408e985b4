//! The calls that can open a dialog. The rollout has each whole before it is asked about, so showing one takes no subscription.

use std::path::Path;

use serde_json::{Value, json};

use crate::clients::claude;
use crate::clients::json::{self, Fields};
use crate::model::choice::{self, Picked};
use crate::model::request::{Call, Decision, NamedRequest, Part, PartKind, Permission, Response};
use crate::sys::{paths, text};

const COMMAND: &str = "exec_command";
const PATCH: &str = "apply_patch";
const QUESTION: &str = "request_user_input";

/// The calls of the last turn that have no result yet.
pub fn unanswered(rollout: &str) -> Vec<NamedRequest> {
    let (mut answered, mut open) = (Vec::new(), Vec::new());
    for line in json::newest_first(rollout).take_while(|line| line["payload"]["type"] != "task_started") {
        let item = &line["payload"];
        let id = item.text("/call_id").to_owned();
        let input = match item.text("/type") {
            "function_call_output" | "custom_tool_call_output" => {
                answered.push(id);
                continue;
            }
            "function_call" => serde_json::from_str(item.text("/arguments")).unwrap_or_default(),
            "custom_tool_call" => json!({"input": item["input"]}),
            _ => continue,
        };
        if !answered.contains(&id) {
            open.push(NamedRequest {
                id,
                tool: item.text("/name").into(),
                input,
                is_cut: false,
                at: line.time("/timestamp"),
            });
        }
    }
    open
}

pub fn describe(request: &NamedRequest, folder: &Path) -> Option<(Call, Permission)> {
    let (input, cwd) = (&request.input, folder.join(request.input.text("/workdir")));
    let with_parts = |heading: &str, kind, main: &str, field: &str| {
        let part = |kind, text: &str| Part { kind, text: text::lines(text) };
        let rest = claude::fields(input, |name, _| name != field);
        let mut parts =
            vec![part(PartKind::Heading, &format!("{heading} in {}", paths::shown(&cwd))), part(kind, main)];
        parts.extend((!rest.is_empty()).then(|| part(PartKind::Text, &rest)));
        Permission {
            tool: heading.into(),
            text: claude::fields(input, |_, _| true),
            parts,
            ..Permission::default()
        }
    };
    let (call, permission) = match request.tool.as_str() {
        COMMAND => {
            (Call::new("Bash", input), with_parts("Bash", PartKind::Command, input.first(&["/cmd"])?, "cmd"))
        }
        PATCH => {
            let patch = input.first(&["/input"])?;
            let file =
                patch.lines().find_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1));
            (Call::new("Edit", &json!({"path": file})), with_parts("Edit", PartKind::Diff, patch, "input"))
        }
        QUESTION => {
            let call = claude::question_call(input);
            let text = choice::shown(&call.questions);
            let permission = Permission {
                text,
                is_question: true,
                is_cut: call.is_cut,
                title: call.title.clone(),
                ..Permission::default()
            };
            (call, permission)
        }
        _ => return None,
    };
    Some((call, Permission { cwd: cwd.components().collect(), ..permission }))
}

/// What answers the daemon's request. `None` if that asks for something else or more than the call that was shown.
pub fn result(asked: &Value, request: &NamedRequest, response: &Response) -> Option<Value> {
    let params = &asked["params"];
    let asks_more = ["approvalId", "networkApprovalContext", "additionalPermissions", "grantRoot"];
    if asks_more.iter().any(|name| !params[name].is_null()) {
        return None;
    }
    // Like No in the pane, `cancel` also ends the turn.
    let decision =
        json!({"decision": if response.decision == Decision::Approve { "accept" } else { "cancel" }});
    match (asked.text("/method"), request.tool.as_str()) {
        ("item/commandExecution/requestApproval", COMMAND) => {
            let run = shlex::split(params.text("/command"))?;
            (run.last()? == request.input.text("/cmd")).then_some(decision)
        }
        ("item/fileChange/requestApproval", PATCH) => Some(decision),
        ("item/tool/requestUserInput", QUESTION) => {
            let answer = |(question, picked): (&Value, &Picked)| {
                let words: Vec<&str> = match picked {
                    Picked::Text(words) => vec![words],
                    Picked::Options(all) => {
                        all.iter().map(|&n| question["options"][n].text("/label")).collect()
                    }
                };
                (question.text("/id").to_owned(), json!({"answers": words}))
            };
            let answers: Value =
                params["questions"].as_array()?.iter().zip(&response.picked).map(answer).collect();
            Some(json!({"answers": answers}))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_goes_only_to_the_very_command_that_was_shown() {
        let request = NamedRequest {
            at: None,
            id: "c".into(),
            tool: COMMAND.into(),
            input: json!({"cmd": "touch 'a b'"}),
            is_cut: false,
        };
        let yes = Response {
            decision: Decision::Approve,
            reason: String::new(),
            picked: Vec::new(),
            is_always: false,
        };
        let answer = |params| {
            result(
                &json!({"method": "item/commandExecution/requestApproval", "params": params}),
                &request,
                &yes,
            )
        };
        let command = r#"/bin/bash -lc "touch 'a b'""#;
        assert_eq!(answer(json!({"command": command})), Some(json!({"decision": "accept"})));
        assert_eq!(answer(json!({"command": "/bin/rm -r x"})), None);
        assert_eq!(answer(json!({"command": command, "networkApprovalContext": {"host": "h"}})), None);
    }
}
