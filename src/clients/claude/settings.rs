//! Which of Claude Code's settings are in force. We only read here.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sys::process::Env;
use crate::sys::store;

fn managed_folder() -> &'static Path {
    Path::new(if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode"
    } else {
        "/etc/claude-code"
    })
}

/// The settings files that apply in `project`, weakest first.
pub fn files(home: &Path, project: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in [home.to_owned(), super::project_home(project)] {
        files.extend(["settings.json", "settings.local.json"].map(|name| folder.join(name)));
    }
    files.push(managed_folder().join("managed-settings.json"));
    files.extend(
        store::list(&managed_folder().join("managed-settings.d")).collect::<std::collections::BTreeSet<_>>(),
    );
    files
}

/// The value in force at a JSON pointer.
pub fn value(home: &Path, project: &Path, pointer: &str) -> Option<Value> {
    files(home, project).iter().rev().find_map(|file| store::load::<Value>(file)?.pointer(pointer).cloned())
}

pub fn hooks_are_off(home: &Path, project: &Path) -> bool {
    value(home, project, "/disableAllHooks") == Some(true.into())
}

pub fn has_our_plugin(home: &Path, project: &Path) -> bool {
    value(home, project, "/enabledPlugins/supervise@supervise") == Some(true.into())
}

pub fn plugin_advice(home: &Path, project: &Path) -> Option<String> {
    has_our_plugin(home, project)
        .then(|| "the plugin remains; to remove it: claude plugin uninstall supervise@supervise".into())
}

pub(super) fn team_advice(home: &Path) -> Vec<String> {
    const SWITCH: &str = "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS";
    let (env, project) = (Env::own(), std::env::current_dir().unwrap_or_default());
    let setting = |pointer: &str| {
        value(home, &project, pointer).map(|v| v.as_str().map_or(v.to_string(), str::to_owned))
    };
    let mut advice = Vec::new();
    let switch = setting(&format!("/env/{SWITCH}")).or(env.get(SWITCH).map(str::to_owned));
    if !switch.is_some_and(|value| matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on")) {
        advice.push(format!(
            "agent teams are off; to use them, add \"env\": {{\"{SWITCH}\": \"1\"}} to settings.json"
        ));
    }
    // Older versions keep the mode beside the folder, not in it.
    let global = env.path("CLAUDE_CONFIG_DIR").unwrap_or_else(|| env.home()).join(".claude.json");
    // It also holds the client's history, and can be larger than any settings.
    let old_mode = || {
        let global: Value = serde_json::from_slice(&store::read(&global).ok()??).ok()?;
        Some(global["teammateMode"].as_str()?.to_owned())
    };
    let fix = "for panes, set \"teammateMode\": \"tmux\" in settings.json";
    match setting("/teammateMode").or_else(old_mode).as_deref() {
        Some("tmux") => {}
        Some("auto") => {
            advice.push(format!("teammateMode is \"auto\", which uses panes only inside tmux; {fix}"))
        }
        Some(mode) => advice.push(format!("teammateMode is {mode:?}, so teammates get no tmux panes; {fix}")),
        None => advice
            .push(format!("teammateMode is not set, so current versions give teammates no panes; {fix}")),
    }
    if hooks_are_off(home, &project) {
        advice.push("disableAllHooks is true, so no hook runs, ours included".into());
    }
    advice
}
