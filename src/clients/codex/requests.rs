//! The calls that can open a dialog. The rollout has each direct call whole before it is asked about.
//! Of a call that a script makes it has only the script, so that one is read from the daemon.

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
/// JavaScript that calls the other tools. OpenAI's own models run every command and patch through it.
const SCRIPT: &str = "exec";

const ASKS_TO_RUN: &str = "item/commandExecution/requestApproval";
const ASKS_TO_EDIT: &str = "item/fileChange/requestApproval";

/// The calls of the last turn that have no result yet.
pub fn unanswered(rollout: &str) -> Vec<NamedRequest> {
    let (mut answered, mut open, mut ended) = (Vec::new(), Vec::new(), 0);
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
            "item_completed" => {
                ended += 1;
                continue;
            }
            _ => continue,
        };
        if !answered.contains(&id) {
            open.push(NamedRequest {
                // A script may ask several times, and each must pass for a request of its own.
                id: if item["name"] == SCRIPT { format!("{id}/{ended}") } else { id },
                tool: item.text("/name").into(),
                input,
                is_cut: false,
                at: line.time("/timestamp"),
            });
        }
    }
    open
}

/// The daemon's request, in the form of a direct call. `items` are those of its turn.
pub fn named_by_daemon(asked: &Value, items: &Value) -> Option<NamedRequest> {
    let params = Some(&asked["params"]).filter(|params| !asks_more(params))?;
    let (tool, mut input) = match asked.text("/method") {
        ASKS_TO_RUN => {
            let (shell, command) = in_a_shell(params)?;
            (COMMAND, json!({"cmd": command, "shell": shell, "workdir": params["cwd"]}))
        }
        ASKS_TO_EDIT => {
            let item = items.as_array()?.iter().find(|item| item["id"] == params["itemId"])?;
            let files = item["changes"].as_array()?.iter().map(patch).collect::<Option<String>>()?;
            (PATCH, json!({"input": files}))
        }
        _ => return None,
    };
    if let Some(reason) = params.first(&["/reason"]) {
        input["justification"] = reason.into();
    }
    Some(NamedRequest { id: params.owned("/itemId")?, tool: tool.into(), input, is_cut: false, at: None })
}

/// One file's part of a patch. For a file that is added or deleted, the daemon gives the bare content.
fn patch(change: &Value) -> Option<String> {
    let (verb, sign) = match change.text("/kind/type") {
        "add" => ("Add", "+"),
        "delete" => ("Delete", "-"),
        "update" => ("Update", ""),
        _ => return None,
    };
    let lines: String = change["diff"].as_str()?.lines().map(|line| format!("{sign}{line}\n")).collect();
    let moved = change.first(&["/kind/move_path"]).map(|path| format!("*** Move to: {path}\n"));
    Some(format!("*** {verb} File: {}\n{}{lines}", change["path"].as_str()?, moved.unwrap_or_default()))
}

/// The shell that is to run, and its command.
fn in_a_shell(params: &Value) -> Option<(String, String)> {
    let [shell, flag, command] = shlex::split(params.text("/command"))?.try_into().ok()?;
    matches!(flag.as_str(), "-c" | "-lc").then_some((shell, command))
}

/// Whether a yes would allow anything beside the call itself.
fn asks_more(params: &Value) -> bool {
    let extras = ["approvalId", "networkApprovalContext", "additionalPermissions", "grantRoot"];
    extras.iter().any(|name| !params[name].is_null())
}

/// The command that a script spells out, if there is just one.
pub fn guess_from_script(request: &NamedRequest) -> Option<Call> {
    let script = Some(request.input.text("/input")).filter(|_| request.tool == SCRIPT)?;
    let [_, arguments] = script.split("tools.exec_command(").collect::<Vec<_>>().try_into().ok()?;
    let quoted = arguments.split_once("cmd")?.1.trim_start_matches('"').strip_prefix(':')?;
    let command = serde_json::Deserializer::from_str(quoted).into_iter::<String>().next()?.ok()?;
    Some(Call::new("Bash", &json!({"cmd": command})))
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
    let params = Some(&asked["params"]).filter(|params| !asks_more(params))?;
    // Like No in the pane, `cancel` also ends the turn.
    let decision =
        json!({"decision": if response.decision == Decision::Approve { "accept" } else { "cancel" }});
    match (asked.text("/method"), request.tool.as_str()) {
        (ASKS_TO_RUN, COMMAND) => (in_a_shell(params)?.1 == request.input.text("/cmd")).then_some(decision),
        // The client does not run a command that only applies a patch, and asks about the patch in its place.
        (ASKS_TO_EDIT, PATCH | COMMAND) => Some(decision),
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
    fn the_daemons_request_is_shown_whole_or_not_at_all() {
        let changes = json!([
            {"path": "/p/gone", "kind": {"type": "delete"}, "diff": "x\n"},
            {"path": "/p/made", "kind": {"type": "add"}, "diff": "-a\nb"},
            {"path": "/p/old", "kind": {"type": "update", "move_path": "/q/new"}, "diff": "@@ -1 +1 @@\n-a\n+b\n"},
        ]);
        let items = json!([{"id": "edit", "changes": changes}, {"id": "odd", "changes": [{"kind": {"type": "link"}}]}]);
        let input = |method, params| {
            named_by_daemon(&json!({"method": method, "params": params}), &items).map(|request| request.input)
        };
        let patch = "*** Delete File: /p/gone\n-x\n*** Add File: /p/made\n+-a\n+b\n\
                     *** Update File: /p/old\n*** Move to: /q/new\n@@ -1 +1 @@\n-a\n+b\n";
        assert_eq!(input(ASKS_TO_EDIT, json!({"itemId": "edit"})), Some(json!({"input": patch})));
        assert_eq!(
            input(
                ASKS_TO_RUN,
                json!({"itemId": "c", "command": "/tmp/sh -c 'ls -l'", "cwd": "/p", "reason": "why"})
            ),
            Some(json!({"cmd": "ls -l", "shell": "/tmp/sh", "workdir": "/p", "justification": "why"}))
        );
        assert_eq!(input(ASKS_TO_RUN, json!({"itemId": "c", "command": "rm -r ls"})), None);
        for params in
            [json!({"itemId": "edit", "grantRoot": "/"}), json!({"itemId": "odd"}), json!({"itemId": "none"})]
        {
            assert_eq!(input(ASKS_TO_EDIT, params), None);
        }
    }

    #[test]
    fn a_script_is_shown_by_its_one_command_and_is_another_call_after_each_step() {
        let open = |script: &str, after: &str| {
            let call = json!({"payload": {"type": "custom_tool_call", "call_id": "c", "name": SCRIPT, "input": script}});
            unanswered(&format!("{call}\n{after}")).remove(0)
        };
        let guess = |script: &str| guess_from_script(&open(script, "")).map(|call| call.summary());
        let one = r#"text(await tools.exec_command({cmd: "echo \"a\"", workdir: "x"}));"#;
        assert_eq!(guess(one).as_deref(), Some(r#"Bash: echo "a""#));
        assert_eq!((guess(&one.repeat(2)), guess("tools.exec_command({cmd: name})")), (None, None));
        assert_ne!(open(one, "").id, open(one, "{\"payload\": {\"type\": \"item_completed\"}}\n").id);
    }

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
