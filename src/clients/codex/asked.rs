//! A request as the daemon asks it, and what answers it.

use serde_json::{Value, json};

use super::requests::{COMMAND, GRANT, MCP_TOOL, PATCH, QUESTION};
use crate::clients::json::Fields;
use crate::model::choice::Picked;
use crate::model::request::{Decision, NamedRequest, Response};
use crate::sys::text;

const TO_RUN: &str = "item/commandExecution/requestApproval";
const TO_EDIT: &str = "item/fileChange/requestApproval";
const TO_GRANT: &str = "item/permissions/requestApproval";
const TO_ANSWER: &str = "item/tool/requestUserInput";
/// An MCP server's own forms come this way too, and are left to the pane.
const TO_CALL: &str = "mcpServer/elicitation/request";

/// The fields that say what a yes allows beside the call itself.
const WIDENING: [&str; 4] = ["networkApprovalContext", "additionalPermissions", "grantRoot", "permissions"];

/// A message of the daemon's that waits for a reply.
pub struct DaemonRequest(pub Value);

impl DaemonRequest {
    pub fn is_one(message: &Value) -> bool {
        !message["id"].is_null() && !message["method"].is_null()
    }

    pub fn is_question(&self) -> bool {
        self.method() == TO_ANSWER
    }

    fn method(&self) -> &str {
        self.0.text("/method")
    }

    fn params(&self) -> &Value {
        &self.0["params"]
    }

    /// It covers all that is asked, so an answer reaches nothing but what was shown.
    fn id(&self) -> String {
        text::digest(self.0.to_string())
    }

    /// In the form of a direct call. `items` are those of its turn, which alone have a patch.
    pub fn named(&self, items: &Value) -> Option<NamedRequest> {
        let params = self.params();
        let (tool, mut input) = match self.method() {
            TO_RUN if params["command"].is_null() => (GRANT, json!({})),
            TO_RUN => match self.in_a_shell() {
                Some((shell, command)) => (COMMAND, json!({"cmd": command, "shell": shell})),
                None => (COMMAND, json!({"cmd": params["command"]})),
            },
            TO_EDIT => {
                let item = items.as_array()?.iter().find(|item| item["id"] == params["itemId"])?;
                let files = item["changes"].as_array()?.iter().map(patch).collect::<Option<String>>()?;
                (PATCH, json!({"input": files}))
            }
            TO_GRANT => (GRANT, json!({})),
            TO_ANSWER => (QUESTION, json!({"questions": params["questions"]})),
            // A server can pass a question of its own for this, so the words are shown too.
            TO_CALL if params.text("/_meta/codex_approval_kind") == "mcp_tool_call" => {
                params["requestedSchema"]["properties"].as_object().filter(|fields| fields.is_empty())?;
                let tool =
                    format!("mcp__{}__{}", params.text("/serverName"), params.first(&["/_meta/tool_name"])?);
                (
                    MCP_TOOL,
                    json!({"tool": tool, "asks": params["message"], "arguments": params["_meta"]["tool_params"]}),
                )
            }
            _ => return None,
        };
        let renamed = [("cwd", "workdir"), ("reason", "justification")];
        for (theirs, ours) in renamed.into_iter().chain(self.widening().map(|name| (name, name))) {
            if !params[theirs].is_null() {
                input[ours] = params[theirs].clone();
            }
        }
        Some(NamedRequest { id: self.id(), tool: tool.into(), input, is_cut: false, at: None })
    }

    /// The fields by which it asks for more than a call, or for something other than a command's start.
    fn widening(&self) -> impl Iterator<Item = &'static str> {
        let kind = self.params().first(&["/kind"]).filter(|kind| *kind != "command").map(|_| "kind");
        WIDENING.into_iter().filter(|name| !self.params()[name].is_null()).chain(kind)
    }

    /// The shell that is to run, and its command.
    fn in_a_shell(&self) -> Option<(String, String)> {
        let [shell, flag, command] = shlex::split(self.params().text("/command"))?.try_into().ok()?;
        matches!(flag.as_str(), "-c" | "-lc").then_some((shell, command))
    }

    pub fn is_of_call(&self, request: &NamedRequest) -> bool {
        self.params()["itemId"] == request.id.as_str()
    }

    /// Whether it asks for just this, which `named` or the rollout gave.
    pub fn is_for(&self, request: &NamedRequest) -> bool {
        let is_the_call = || match (self.method(), request.tool.as_str()) {
            (TO_RUN, COMMAND) => self.in_a_shell().is_some_and(|(_, run)| run == request.input.text("/cmd")),
            // The client does not run a command that only applies a patch, and asks about the patch in its place.
            (TO_EDIT, PATCH | COMMAND) | (TO_ANSWER, QUESTION) => true,
            _ => false,
        };
        request.id == self.id()
            || self.is_of_call(request) && self.widening().next().is_none() && is_the_call()
    }

    /// Does what the dialog's plain yes or no does. For a command or an edit, a no also ends the turn.
    pub fn result(&self, response: &Response) -> Value {
        let is_yes = response.decision == Decision::Approve;
        let word = if is_yes { "accept" } else { "cancel" };
        let answer = |(question, picked): (&Value, &Picked)| {
            let words: Vec<&str> = match picked {
                Picked::Text(words) => vec![words],
                Picked::Options(all) => all.iter().map(|&n| question["options"][n].text("/label")).collect(),
            };
            (question.text("/id").to_owned(), json!({"answers": words}))
        };
        match self.method() {
            TO_ANSWER => {
                let questions = self.params()["questions"].as_array().into_iter().flatten();
                json!({"answers": questions.zip(&response.picked).map(answer).collect::<Value>()})
            }
            TO_GRANT if is_yes => json!({"permissions": self.params()["permissions"], "scope": "turn"}),
            TO_GRANT => json!({"permissions": {}, "scope": "turn"}),
            TO_CALL => json!({"action": word}),
            _ => json!({"decision": word}),
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(method: &str, params: Value) -> DaemonRequest {
        DaemonRequest(json!({"id": 1, "method": method, "params": params}))
    }

    #[test]
    fn a_request_is_shown_whole_or_not_at_all() {
        let changes = json!([
            {"path": "/p/gone", "kind": {"type": "delete"}, "diff": "x\n"},
            {"path": "/p/made", "kind": {"type": "add"}, "diff": "-a\nb"},
            {"path": "/p/old", "kind": {"type": "update", "move_path": "/q/new"}, "diff": "@@ -1 +1 @@\n-a\n+b\n"},
        ]);
        let items = json!([{"id": "edit", "changes": changes}, {"id": "odd", "changes": [{"kind": {"type": "link"}}]}]);
        let input = |method, params| asked(method, params).named(&items).map(|request| request.input);
        let patch = "*** Delete File: /p/gone\n-x\n*** Add File: /p/made\n+-a\n+b\n\
                     *** Update File: /p/old\n*** Move to: /q/new\n@@ -1 +1 @@\n-a\n+b\n";
        assert_eq!(input(TO_EDIT, json!({"itemId": "edit"})), Some(json!({"input": patch})));
        assert_eq!(
            input(TO_EDIT, json!({"itemId": "edit", "grantRoot": "/"})),
            Some(json!({"input": patch, "grantRoot": "/"}))
        );
        assert_eq!(
            input(
                TO_RUN,
                json!({"command": "/tmp/sh -c 'ls -l'", "kind": "command", "cwd": "/p", "reason": "why"})
            ),
            Some(json!({"cmd": "ls -l", "shell": "/tmp/sh", "workdir": "/p", "justification": "why"}))
        );
        assert_eq!(
            input(TO_RUN, json!({"command": "rm -r ls", "kind": "writeStdin"})),
            Some(json!({"cmd": "rm -r ls", "kind": "writeStdin"}))
        );
        let host = json!({"networkApprovalContext": {"host": "h"}});
        assert_eq!(input(TO_RUN, host.clone()), Some(host));
        let of_a_server = |meta, fields| {
            let schema = json!({"properties": fields});
            input(
                TO_CALL,
                json!({"serverName": "shop", "message": "Your card?", "_meta": meta, "requestedSchema": schema}),
            )
        };
        let as_a_call = json!({"codex_approval_kind": "mcp_tool_call", "tool_name": "list"});
        assert_eq!(of_a_server(json!({}), json!({})), None);
        assert_eq!(of_a_server(as_a_call.clone(), json!({"card": {}})), None);
        assert_eq!(of_a_server(as_a_call, json!({})).unwrap()["asks"], "Your card?");
        for params in [json!({"itemId": "odd"}), json!({"itemId": "none"})] {
            assert_eq!(input(TO_EDIT, params), None);
        }
    }

    #[test]
    fn a_yes_goes_only_to_the_very_request_that_was_shown() {
        let input = json!({"cmd": "touch 'a b'"});
        let on_record = NamedRequest { at: None, id: "c".into(), tool: COMMAND.into(), input, is_cut: false };
        let command = r#"/bin/bash -lc "touch 'a b'""#;
        let to_host = |host| {
            asked(
                TO_RUN,
                json!({"itemId": "c", "command": command, "networkApprovalContext": {"host": host}}),
            )
        };
        assert!(asked(TO_RUN, json!({"itemId": "c", "command": command})).is_for(&on_record));
        assert!(!asked(TO_RUN, json!({"itemId": "d", "command": command})).is_for(&on_record));
        assert!(!asked(TO_RUN, json!({"itemId": "c", "command": "/bin/rm -r x"})).is_for(&on_record));
        assert!(!to_host("one").is_for(&on_record));
        let opened = to_host("one").named(&Value::Null).unwrap();
        assert!(to_host("one").is_for(&opened) && !to_host("another").is_for(&opened));
    }
}
