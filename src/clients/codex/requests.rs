//! The calls that can open a dialog. The rollout has each direct call whole before it is asked about.
//! A script's call, an MCP tool's and a grant are named only by the daemon: see `asked`.

use std::path::Path;

use serde_json::{Value, json};

use crate::clients::claude;
use crate::clients::json::{self, Fields};
use crate::model::choice;
use crate::model::request::{Call, NamedRequest, Part, PartKind, Permission};
use crate::sys::{paths, text};

pub(super) const COMMAND: &str = "exec_command";
pub(super) const PATCH: &str = "apply_patch";
pub(super) const QUESTION: &str = "request_user_input";
/// Leave to go past the sandbox, asked for with no command.
pub(super) const GRANT: &str = "grant";
pub(super) const MCP_TOOL: &str = "mcp_tool";
/// JavaScript that calls the other tools. OpenAI's own models run every command and patch through it.
const SCRIPT: &str = "exec";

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
        GRANT | MCP_TOOL => {
            let tool = input.first(&["/tool"]).unwrap_or("Permissions");
            let text = claude::fields(input, |name, _| name != "tool");
            let subject = ["/arguments", "/permissions"].iter().find_map(|field| input.pointer(field));
            let call = Call::new(tool, &json!({"description": subject.map(Value::to_string)}));
            (call, Permission { tool: tool.into(), text, ..Permission::default() })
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
    let is_cut = request.is_cut || permission.is_cut;
    Some((call, Permission { cwd: cwd.components().collect(), is_cut, ..permission }))
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
