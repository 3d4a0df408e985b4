//! Cursor's CLI, from its documented signals. No hook tells of a dialog; only the opt-in title does.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::client::Client;
use super::instance::Instance;
use super::json::Fields;
use super::{Hook, HookEntry, HookEvent, Wiring};
use crate::model::activity::Activity;
use crate::model::reason::{Dialog, Failure};
use crate::sys::process::{Env, kind};
use crate::sys::store::document::Syntax;

pub struct Cursor;

impl Client for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn program(&self) -> &'static str {
        "cursor-agent"
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        kind::script(argv) == self.program()
            || argv.iter().take(3).any(|arg| arg.contains("/cursor-agent/versions/"))
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.home().join(".cursor")
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        vec![
            home.join("hooks.json"),
            home.join("cli-config.json"),
            project.join(".cursor/hooks.json"),
            project.join(".cursor/cli.json"),
        ]
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Wiring {
        let entry =
            |event| HookEntry::new(event, binary, &["cursor", event], |command| json!({"command": command}));
        let entries =
            ["beforeSubmitPrompt", "stop"].map(entry).map(|entry| entry.ignoring_failure().grouped()).into();
        Wiring::Shared {
            file: home.join("hooks.json"),
            section: "hooks",
            blank: "{\n  \"version\": 1\n}\n",
            syntax: Syntax::Strict,
            entries,
        }
    }

    fn advice(&self, _home: &Path) -> Vec<String> {
        vec!["to see when Cursor waits, turn on display.showStatusIndicators in its cli-config.json".into()]
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let event = match (event.unwrap_or(payload.text("/hook_event_name")), payload.text("/status")) {
            ("beforeSubmitPrompt", _) => HookEvent::Prompted(payload.text("/prompt").into()),
            ("stop", "aborted") => HookEvent::Interrupted,
            ("stop", "error") => HookEvent::Failed(Failure::Other.saying("")),
            ("stop", _) => HookEvent::Finished { background: false, teammates: false },
            _ => HookEvent::Other,
        };
        Hook { event, session: payload.owned("/conversation_id"), ..Hook::default() }
    }

    fn title(&self, agent: &Instance) -> Option<Activity> {
        let signs = [
            ("🔐 Waiting", Activity::Waiting(Dialog::Permission.saying("permission"))),
            ("❓ Waiting", Activity::Waiting(Dialog::QUESTION.saying("question"))),
            ("⏳ Working", Activity::Working),
            ("✅ Ready", Activity::Ready),
        ];
        signs.into_iter().find(|(sign, _)| agent.title.contains(sign)).map(|(_, activity)| activity)
    }
}
