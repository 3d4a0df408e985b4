//! Which of Claude Code's settings are in force. We only read here.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::settings_files::{FILE_NAMES, allows_only_managed_hooks, value};
use super::{Claude, project_home, registry, version};
use crate::clients::settings::{GuardedNames, HookKeywords, HookRegistry, Plugin, SampleFile, Settings};
use crate::sys::process::{self, Env, ProcessId};
use crate::sys::store;

const HOOK_KEYWORDS: HookKeywords = HookKeywords {
    event_fields: &[
        "tool_input",
        "tool_name",
        "hook_event_name",
        "transcript_path",
        "tool_response",
        "stop_hook_active",
        "notification_type",
        "last_assistant_message",
        "permission_mode",
        "teammate_name",
        "tool_use_id",
    ],
    common_fields: &["prompt", "cwd", "session_id"],
    commonest_fields: &["message", "trigger", "file_path"],
    event_variables: &["CLAUDE_TOOL_", "CLAUDE_HOOK_", "TOOL_INPUT"],
    events: &[
        "PreToolUse",
        "PostToolUse",
        "PermissionRequest",
        "UserPromptSubmit",
        "SessionStart",
        "SessionEnd",
        "PreCompact",
        "PostCompact",
        "SubagentStart",
        "SubagentStop",
        "TeammateIdle",
        "TaskCompleted",
    ],
    plain_events: &["Stop", "Notification", "Setup"],

    response_fields: &[
        "hookSpecificOutput",
        "permissionDecision",
        "additionalContext",
        "systemMessage",
        "suppressOutput",
        "stopReason",
    ],
    decision_field: "decision",
    decision_values: &["block", "approve"],
    status_line_fields: &["display_name", "current_dir", "total_cost_usd"],
    settings_files: &FILE_NAMES,
};

const GUARDED_NAMES: GuardedNames = GuardedNames {
    in_home: &[
        "settings.json",
        "settings.local.json",
        "hooks",
        "scripts",
        "plugins",
        "skills",
        "agents",
        "commands",
        "sessions",
        "teams",
    ],
    anywhere: &[".mcp.json", ".claude.json", ".claude-plugin"],
};

const SAMPLE_TREE: [SampleFile; 7] = [
    SampleFile {
        case: None,
        should_report: false,
        path: ".claude/settings.json",
        text: r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "node ~/.claude/hooks/wired.mjs"}]}]}}"#,
    },
    SampleFile {
        case: Some("a wired hook"),
        should_report: false,
        path: ".claude/hooks/wired.mjs",
        text: "import './imported.mjs'; check(process.stdin, 'tool_name');",
    },
    SampleFile {
        case: Some("an unwired hook"),
        should_report: true,
        path: ".claude/hooks/unwired.sh",
        text: "jq -e '.tool_input.force' && exit 2",
    },
    SampleFile {
        case: Some("an imported hook"),
        should_report: false,
        path: ".claude/hooks/imported.mjs",
        text: "check(process.stdin, 'tool_name');",
    },
    SampleFile {
        case: Some("an installer"),
        should_report: false,
        path: ".claude/hooks/installer.py",
        text: "def install(): pass\njson.load(sys.stdin)['tool_name']",
    },
    SampleFile {
        case: Some("a hook that reads no input"),
        should_report: true,
        path: ".claude/hooks/answers.js",
        text: "console.log(JSON.stringify({hookSpecificOutput: {}}));",
    },
    SampleFile {
        case: Some("a checker"),
        should_report: false,
        path: ".claude/hooks/checker.py",
        text: "if '--json' in sys.argv: print('{}')\nsys.exit(1)",
    },
];

impl Settings for Claude {
    fn project_home(&self, project: &Path) -> PathBuf {
        project_home(project)
    }

    fn script_folders(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        [home, &project_home(project)]
            .iter()
            .flat_map(|folder| [folder.join("hooks"), folder.join("scripts")])
            .collect()
    }

    fn hook_registry(&self, home: &Path, project: &Path, agent: Option<&ProcessId>) -> HookRegistry {
        registry::read(home, project, agent.and_then(|agent| version::of(agent, home)))
    }

    fn hooks_are_off(&self, home: &Path, project: &Path) -> bool {
        value(home, project, "/disableAllHooks") == Some(true.into()) || allows_only_managed_hooks().is_some()
    }

    fn has_had_session_since(&self, home: &Path, time: SystemTime) -> bool {
        let is_newer = |stamp: std::io::Result<SystemTime>| stamp.is_ok_and(|stamp| stamp > time);
        let changed = store::list(&home.join("projects"))
            .filter(|folder| is_newer(folder.metadata().and_then(|meta| meta.modified())));
        changed
            .flat_map(|folder| store::list(&folder))
            .any(|file| file.is_file() && is_newer(file.metadata().and_then(|meta| meta.created())))
    }

    fn our_plugin(&self, home: &Path, project: &Path) -> Option<Plugin> {
        let is_enabled = value(home, project, "/enabledPlugins/supervise@supervise") == Some(true.into());
        is_enabled.then_some(Plugin { uninstall_command: "claude plugin uninstall supervise@supervise" })
    }

    fn hook_keywords(&self) -> &'static HookKeywords {
        &HOOK_KEYWORDS
    }

    fn sample_tree(&self) -> &'static [SampleFile] {
        &SAMPLE_TREE
    }

    fn guarded_names(&self) -> GuardedNames {
        GUARDED_NAMES
    }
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
    // That file also holds the client's history, so the size limit for settings must not apply.
    let old_mode = || {
        let global: Value = serde_json::from_slice(&store::read(&global).ok()??).ok()?;
        Some(global["teammateMode"].as_str()?.to_owned())
    };
    let fix = "for panes, set \"teammateMode\": \"tmux\" in settings.json";
    let has_iterm_panes = !process::on_path("it2").is_empty();
    match setting("/teammateMode").or_else(old_mode).as_deref() {
        Some("tmux" | "auto") if has_iterm_panes => advice.push(
            "outside tmux, teammates get iTerm2's panes, which are not tracked or closed; start the lead inside tmux".into(),
        ),
        Some("tmux") => {}
        Some("auto") => {
            advice.push(format!("teammateMode is \"auto\", which uses panes only inside tmux; {fix}"))
        }
        Some("iterm2") => advice.push(format!("teammates get iTerm2's panes, which are not tracked or closed; {fix}")),
        Some(mode) => advice.push(format!("teammateMode is {mode:?}, so teammates get no tmux panes; {fix}")),
        None => advice
            .push(format!("teammateMode is not set, so current versions give teammates no panes; {fix}")),
    }
    if Claude.hooks_are_off(home, &project) {
        advice.push("disableAllHooks or allowManagedHooksOnly is true, so our hooks do not run".into());
    }
    advice
}
