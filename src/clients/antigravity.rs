//! Antigravity's CLI, from its documented signals. Only OSC 7501 tells of a dialog.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::client::Client;
use super::json::Fields;
use super::{Hook, HookEntry, HookEvent, Wiring};
use crate::model::reason::Failure;
use crate::sys::process::Env;
use crate::sys::store::document::Syntax;

pub struct Antigravity;

impl Client for Antigravity {
    fn name(&self) -> &'static str {
        "antigravity"
    }

    fn program(&self) -> &'static str {
        "agy"
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.home().join(".gemini/antigravity-cli")
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        vec![
            home.with_file_name("config").join("hooks.json"),
            home.join("settings.json"),
            project.join(".agents/hooks.json"),
        ]
    }

    /// The file maps a name of one's choice to events, and these two take bare handlers.
    fn wiring(&self, home: &Path, binary: &Path) -> Wiring {
        let shape = |command: &str| json!({"type": "command", "command": command});
        let entries = ["PreInvocation", "Stop"]
            .map(|event| HookEntry::new(event, binary, &["antigravity", event], shape).ignoring_failure());
        let file = home.with_file_name("config").join("hooks.json");
        Wiring::Shared {
            file,
            section: "supervise",
            blank: "{}\n",
            syntax: Syntax::Strict,
            entries: entries.into(),
        }
    }

    fn advice(&self, _home: &Path) -> Vec<String> {
        vec!["to see when Antigravity waits, export AGY_CLI_OSC7501=on".into()]
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let reason = payload.text("/terminationReason").to_lowercase();
        let event = match event.unwrap_or_default() {
            "PreInvocation" => HookEvent::Busy,
            "Stop" if reason.contains("error") => {
                HookEvent::Failed(Failure::Other.saying(payload.text("/error")))
            }
            "Stop" if reason.contains("cancel") => HookEvent::Interrupted,
            "Stop" => HookEvent::Finished { background: payload["fullyIdle"] == false, teammates: false },
            _ => HookEvent::Other,
        };
        Hook { event, session: payload.owned("/conversationId"), ..Hook::default() }
    }

    fn sends_osc(&self) -> bool {
        true
    }
}
