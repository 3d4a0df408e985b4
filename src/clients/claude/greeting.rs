//! SessionStart, the one event at which a hook can speak to the person and to the model.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Claude, settings_files};
use crate::clients::Teams;
use crate::clients::client::Client;
use crate::clients::greeting::{Greeting, SessionStart};
use crate::clients::json::Fields;
use crate::sys::process::{self, Env, Info};

impl Greeting for Claude {
    /// `None` for any other event, after `/clear` or compaction, and where no person would see it.
    fn session_start(&self, payload: &Value, agent: Option<&Info>) -> Option<SessionStart> {
        let source = payload.text("/source");
        if payload.text("/hook_event_name") != "SessionStart" || !matches!(source, "startup" | "resume") {
            return None;
        }
        let (env, argv) = (Env::own(), agent.map_or(Vec::new(), |agent| process::argv(agent.pid)));
        let is_teammate = self.introduction(&argv).is_some()
            || agent.is_some_and(|agent| self.has_marked(&Env::of(agent.pid)));
        // A subagent has no person to greet, and Grok runs the hooks in these settings too.
        let is_foreign = payload["agent_id"].is_string() || env.get("GROK_HOOK_EVENT").is_some();
        let project = env.path("CLAUDE_PROJECT_DIR").or(payload.first(&["/cwd"]).map(PathBuf::from));
        let project = project.or_else(|| std::env::current_dir().ok())?;
        // With both the plugin and an install, the plugin's hook gives way.
        let is_duplicate = env.get("CLAUDE_PLUGIN_ROOT").is_some()
            && settings_files::files(&self.home(&env), &project).iter().any(|file| {
                let settings = crate::sys::store::load::<Value>(file).unwrap_or_default();
                settings["hooks"]["SessionStart"]
                    .to_string()
                    .replace(['\'', '"', '\\'], "")
                    .contains("supervise hook")
            });
        (!is_foreign && !self.is_headless(&argv)).then_some(SessionStart {
            project,
            is_new: source == "startup",
            is_teammate,
            is_duplicate,
        })
    }

    fn response(&self, for_person: &str, for_model: &str) -> String {
        let mut response = json!({"systemMessage": for_person});
        if !for_model.is_empty() {
            response["hookSpecificOutput"] =
                json!({"hookEventName": "SessionStart", "additionalContext": for_model});
        }
        response.to_string()
    }
}
