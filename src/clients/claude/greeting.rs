//! SessionStart, the one event at which a hook can speak to the person and to the model.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::settings;
use crate::clients::Client;
use crate::clients::json::Fields;
use crate::clients::teams::Teams;
use crate::sys::process::{self, Env, Info};

pub struct Start {
    pub project: PathBuf,
    /// A new session. A resumed one is a real start only if its process is new.
    pub is_new: bool,
    pub is_teammate: bool,
    /// This is the plugin's hook, and the one in the settings says the same.
    pub is_echo: bool,
}

impl Start {
    /// `None` for any other event, after `/clear` or compaction, and where no person would see it.
    pub fn read(payload: &Value, agent: Option<&Info>) -> Option<Self> {
        let source = payload.text("/source");
        if payload.text("/hook_event_name") != "SessionStart" || !matches!(source, "startup" | "resume") {
            return None;
        }
        let (env, argv) = (Env::own(), agent.map_or(Vec::new(), |agent| process::argv(agent.pid)));
        let is_teammate = super::Claude.introduction(&argv).is_some()
            || agent.is_some_and(|agent| super::Claude.has_marked(&Env::of(agent.pid)));
        let is_foreign = payload["agent_id"].is_string() || env.get("GROK_HOOK_EVENT").is_some();
        let project = env.path("CLAUDE_PROJECT_DIR").or(payload.first(&["/cwd"]).map(PathBuf::from));
        let project = project.or_else(|| std::env::current_dir().ok())?;
        let is_echo = env.get("CLAUDE_PLUGIN_ROOT").is_some()
            && settings::files(&super::Claude.home(&env), &project).iter().any(|file| {
                let settings = crate::sys::store::load::<Value>(file).unwrap_or_default();
                settings["hooks"]["SessionStart"].to_string().contains("supervise' hook")
            });
        (!is_foreign && !is_headless(&argv)).then_some(Self {
            project,
            is_new: source == "startup",
            is_teammate,
            is_echo,
        })
    }
}

pub(super) fn is_headless(argv: &[String]) -> bool {
    argv.iter().any(|arg| arg == "-p" || arg == "--print")
}

pub fn response(for_person: &str, for_model: &str) -> String {
    let mut response = json!({"systemMessage": for_person});
    if !for_model.is_empty() {
        response["hookSpecificOutput"] =
            json!({"hookEventName": "SessionStart", "additionalContext": for_model});
    }
    response.to_string()
}
