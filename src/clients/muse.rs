//! Muse Code, from its documented signals. Its hooks get a cleared environment.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client::Client;
use super::{Hook, HookEntry, HookEvent, Wiring};
use crate::sys::process::{Env, kind};
use crate::sys::store::document::Syntax;

pub struct Muse;

impl Client for Muse {
    fn name(&self) -> &'static str {
        "muse"
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        kind::script(argv) == "muse" || kind::script(argv).starts_with("muse-bin")
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.path("XDG_CONFIG_HOME").unwrap_or_else(|| env.home().join(".config")).join("muse")
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        vec![
            home.join("settings.json"),
            project.join(".muse/hooks.json"),
            project.join(".muse/settings.json"),
        ]
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Wiring {
        let events =
            ["UserPromptSubmit", "PermissionRequest", "PostToolUse", "Stop", "StopFailure", "Interrupt"];
        let entries =
            events.map(|event| HookEntry::group(event, binary, &["muse", event]).ignoring_failure()).into();
        Wiring::Shared {
            file: home.join("settings.json"),
            section: "hooks",
            blank: "{\n  \"schema_version\": 1\n}\n",
            syntax: Syntax::Strict,
            entries,
        }
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let hook = super::claude::common_event(event, payload);
        // It is not known to notify only when a dialog is open.
        if matches!(hook.event, HookEvent::Asking(_)) {
            Hook { event: HookEvent::Other, ..hook }
        } else {
            hook
        }
    }

    fn sends_osc(&self) -> bool {
        true
    }
}
