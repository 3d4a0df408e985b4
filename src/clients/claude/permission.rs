//! PermissionRequest. The dialog is shown while this hook still runs, and the first answer wins.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Claude;
use super::session::Session;
use crate::clients::Client;
use crate::clients::answers::Answers;
use crate::clients::json::Fields;
use crate::model::request::{Decision, Permission};
use crate::sys::process::{self, ProcessId};

/// In seconds. The client ends a hook after ten minutes unless told otherwise.
pub(super) const TIMEOUT: u32 = 24 * 3600;

impl Answers for Claude {
    /// It waits for the hook when nobody is asked, and before it shows a subagent's dialog.
    fn read(&self, payload: &Value, agent: &ProcessId, home: &Path) -> Option<Permission> {
        let is_interactive = Session::of(agent, home).is_none_or(|session| {
            matches!(session.0.text("/kind"), "" | "interactive") || session.job().is_some()
        });
        if !is_interactive || payload["agent_id"].is_string() || self.is_headless(&process::argv(agent.pid)) {
            return None;
        }
        let (tool, input) = (payload.text("/tool_name"), &payload["tool_input"]);
        let field = |(name, value): (&String, &Value)| {
            format!("{name}: {}", value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned))
        };
        let leaves_sandbox = input["dangerouslyDisableSandbox"] == true;
        Some(Permission {
            tool: tool.into(),
            path: input
                .first(&["/file_path", "/notebook_path"])
                .filter(|_| input.get("command").is_none())
                .map(PathBuf::from),
            command: input.first(&["/command"]).filter(|_| !leaves_sandbox).map(str::to_owned),
            cwd: payload.text("/cwd").into(),
            text: input.as_object().into_iter().flatten().map(field).collect::<Vec<_>>().join("\n"),
            is_question: tool == "AskUserQuestion",
        })
    }

    fn response(&self, payload: &Value, decision: Decision, message: &str) -> String {
        let decision = match decision {
            Decision::Deny => json!({"behavior": "deny", "message": message}),
            // A plan's dialog ignores a bare yes.
            Decision::Approve if payload["tool_name"] == "ExitPlanMode" => {
                json!({"behavior": "allow", "updatedInput": payload["tool_input"]})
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
