//! Grok's CLI, from its documented signals.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::client::Client;
use super::instance::Instance;
use super::json::Fields;
use super::{Hook, HookEntry, HookEvent, Wiring};
use crate::model::activity::Activity;
use crate::model::reason::{Dialog, Failure};
use crate::sys::process::Env;

pub struct Grok;

impl Client for Grok {
    fn name(&self) -> &'static str {
        "grok"
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.path("GROK_HOME").unwrap_or_else(|| env.home().join(".grok"))
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        vec![home.join("hooks"), home.join("config.toml"), project.join(".grok/hooks")]
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Wiring {
        let events = [
            "SessionStart",
            "UserPromptSubmit",
            "Notification",
            "PostToolUse",
            "Stop",
            "StopFailure",
            "StopCancelled",
        ];
        let entries =
            events.map(|event| HookEntry::group(event, binary, &["grok", event]).ignoring_failure());
        Wiring::own_json(home.join("hooks/supervise.json"), json!({}), entries)
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        // The payload spells event names in snake case, and the hook file in camel case.
        let name = event.unwrap_or(payload.text("/hookEventName")).replace('_', "").to_lowercase();
        let event = match name.as_str() {
            "sessionstart" => HookEvent::Started { fresh: true },
            "userpromptsubmit" => HookEvent::Prompted(payload.text("/prompt").into()),
            "notification" => {
                HookEvent::notified(payload.text("/notificationType"), payload.text("/message"))
            }
            "posttooluse" => HookEvent::Answered,
            // One more Stop comes at the end of the session, with another reason.
            "stop" if payload.text("/reason") == "end_turn" => {
                HookEvent::Finished { background: false, teammates: false }
            }
            "stopfailure" => HookEvent::Failed(Failure::Other.saying(payload.text("/error"))),
            "stopcancelled" => HookEvent::Interrupted,
            _ => HookEvent::Other,
        };
        Hook {
            event,
            session: payload.owned("/sessionId"),
            subagent: payload.owned("/subagentType"),
            ..Hook::default()
        }
    }

    /// The label blinks, so its absence says nothing.
    fn title(&self, agent: &Instance) -> Option<Activity> {
        agent.title.contains("⚠ Action Required").then(|| Activity::Waiting(Dialog::Other.saying("dialog")))
    }
}
