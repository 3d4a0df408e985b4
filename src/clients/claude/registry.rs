//! Every hook that Claude Code would run in a project, and the entries that it would not.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::version::{self, Version};
use super::{matcher, plugins, project_home, settings};
use crate::clients::Client;
use crate::clients::registered::{self, Registered};
use crate::sys::process::Env;
use crate::sys::store;

/// Fields that only an event has. A script that reads its input and names one is a hook.
pub const EVENT_FIELDS: [&str; 11] = [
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
];
/// Fields of an event that other JSON has too.
pub const COMMON_FIELDS: [&str; 2] = ["prompt", "cwd"];
pub const SESSION_FIELD: &str = "session_id";
/// The older form of a response: its key, and the values that it takes.
pub const DECISION: (&str, [&str; 2]) = ("decision", ["block", "approve"]);
pub const RESPONSE_FIELDS: [&str; 6] = [
    "hookSpecificOutput",
    "permissionDecision",
    "additionalContext",
    "systemMessage",
    "suppressOutput",
    "stopReason",
];
/// A status line reads much the same input, and is no hook.
pub const STATUS_LINE_FIELDS: [&str; 3] = ["display_name", "current_dir", "total_cost_usd"];
pub const SETTINGS_FILES: [&str; 2] = ["settings.json", "settings.local.json"];

/// For `audit --selftest`: what each file stands for, whether it is to be reported, its path and its text.
pub const SAMPLE_TREE: [(&str, bool, &str, &str); 7] = [
    (
        "",
        false,
        ".claude/settings.json",
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "node ~/.claude/hooks/wired.mjs"}]}]}}"#,
    ),
    (
        "a wired hook",
        false,
        ".claude/hooks/wired.mjs",
        "import './imported.mjs'; check(process.stdin, 'tool_name');",
    ),
    ("an unwired hook", true, ".claude/hooks/unwired.sh", "jq -e '.tool_input.force' && exit 2"),
    ("an imported hook", false, ".claude/hooks/imported.mjs", "check(process.stdin, 'tool_name');"),
    (
        "an installer",
        false,
        ".claude/hooks/installer.py",
        "def install(): pass\njson.load(sys.stdin)['tool_name']",
    ),
    (
        "a hook that reads no input",
        true,
        ".claude/hooks/answers.js",
        "console.log(JSON.stringify({hookSpecificOutput: {}}));",
    ),
    ("a checker", false, ".claude/hooks/checker.py", "if '--json' in sys.argv: print('{}')\nsys.exit(1)"),
];

pub enum Fault {
    Matcher,
    Malformed,
    Event,
}

pub struct Flaw {
    pub fault: Fault,
    pub file: PathBuf,
    pub problem: String,
    pub fix: String,
}

#[derive(Default)]
pub struct Registry {
    pub hooks: Vec<Registered>,
    pub flaws: Vec<Flaw>,
    /// Why each settings file that exists could not be read.
    pub unreadable: Vec<String>,
    version: Option<Version>,
}

pub fn script_folders(home: &Path, project: &Path) -> Vec<PathBuf> {
    [home, &project_home(project)]
        .iter()
        .flat_map(|folder| [folder.join("hooks"), folder.join("scripts")])
        .collect()
}

/// The nearest folder at or above this one with settings of its own, or else this one.
pub fn project_around(folder: &Path, env: &Env) -> PathBuf {
    let users = [super::Claude.home(env), project_home(&env.home())].map(|home| home.canonicalize().ok());
    let is_project = |folder: &&Path| {
        project_home(folder).canonicalize().is_ok_and(|own| !users.contains(&Some(own)))
            || folder.join(".git").exists()
    };
    folder.ancestors().take_while(|folder| *folder != env.home()).find(is_project).unwrap_or(folder).into()
}

impl Registry {
    pub fn read(home: &Path, project: &Path, version: Option<Version>) -> Self {
        let mut registry = Self { version, ..Self::default() };
        let mut seen = HashSet::new();
        let mut is_new = |file: &PathBuf| seen.insert(file.canonicalize().unwrap_or(file.clone()));
        let files = settings::files(home, project).into_iter().filter(&mut is_new);
        let documents: Vec<(PathBuf, Value)> =
            files.filter_map(|file| Some((file.clone(), registry.parse(&file)?))).collect();
        let in_force = |key: &str| -> BTreeMap<&String, &Value> {
            documents.iter().filter_map(|(_, document)| document[key].as_object()).flatten().collect()
        };
        let variables = in_force("env")
            .into_iter()
            .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
        let usual = Registered { variables: variables.collect(), ..Registered::default() };
        for (file, document) in &documents {
            registry.add_document(document, &Registered { file: file.clone(), ..usual.clone() }, true);
        }
        [home, &project_home(project)].iter().for_each(|root| registry.add_definitions(root, &usual));
        let enabled = in_force("enabledPlugins").into_iter().filter(|(_, on)| **on != false);
        for root in enabled.flat_map(|(id, _)| plugins::roots(home, id)) {
            let mut usual = usual.clone();
            usual.variables.push(("CLAUDE_PLUGIN_ROOT".into(), root.to_string_lossy().into_owned()));
            for file in plugins::hook_files(&root).into_iter().filter(&mut is_new) {
                match store::load::<Value>(&file) {
                    Some(document) => {
                        registry.add_document(&document, &Registered { file, ..usual.clone() }, false)
                    }
                    None => registry.hooks.extend(registered::loosely(&file)),
                }
            }
            registry.add_definitions(&root, &usual);
        }
        registry.hooks.extend(registered::loosely(&project.join(".mcp.json")));
        registry
    }

    fn parse(&mut self, file: &Path) -> Option<Value> {
        let parse = |text: &str| match serde_json::from_str::<Value>(text) {
            Ok(document) if document.is_object() => Ok(document),
            Ok(_) => Err(format!("{} holds no JSON object", store::shown(file))),
            Err(error) => Err(format!("{} is not valid JSON: {error}", store::shown(file))),
        };
        let text = store::read_text(file).map_err(|error| format!("{error:#}")).transpose()?;
        let text = Some(text).filter(|text| !text.as_ref().is_ok_and(|text| text.trim().is_empty()))?;
        text.and_then(|text| parse(&text)).map_err(|why| self.unreadable.push(why)).ok()
    }

    fn add_definitions(&mut self, root: &Path, usual: &Registered) {
        for file in plugins::definitions(root) {
            let (text, folder) =
                (store::read_text(&file).ok().flatten().unwrap_or_default(), file.with_file_name(""));
            for (command, is_hook) in plugins::front_matter_commands(&text) {
                let mut hook = Registered {
                    file: file.clone(),
                    command,
                    is_hook,
                    other_base: Some(folder.clone()),
                    ..usual.clone()
                };
                hook.variables.push(("CLAUDE_SKILL_DIR".into(), folder.to_string_lossy().into_owned()));
                self.hooks.push(hook);
            }
        }
    }

    /// A plugin is somebody else's, and is written for many versions, so only settings are `judged`.
    fn add_document(&mut self, document: &Value, usual: &Registered, judged: bool) {
        // A status line is no hook, and a broken entry has a finding of its own. Neither script is forgotten.
        let is_in_force = |key: &str| {
            key == "hooks"
                || ["Line", "Suggestion", "Helper", "Refresh", "Export"].iter().any(|end| key.ends_with(end))
        };
        let keys = document.as_object().into_iter().flatten();
        let all = registered::commands_in(
            &keys
                .clone()
                .filter(|(key, _)| is_in_force(key))
                .map(|(key, value)| (key, value.clone()))
                .collect(),
        )
        .into_iter();
        self.hooks.extend(all.map(|command| Registered { command, ..usual.clone() }));
        let (mut flaws, shape) =
            (Vec::new(), r#"write [{"hooks": [{"type": "command", "command": "..."}]}]"#);
        let mut malformed = |place: String, what: &str| {
            flaws.push((Fault::Malformed, format!("{place} {what}"), shape.to_owned()))
        };
        let mut others = Vec::new();
        for (event, _) in keys.filter(|(key, _)| version::is_event(key)) {
            others.push((
                Fault::Malformed,
                format!("{event} stands outside \"hooks\", where it is ignored"),
                "move it in".into(),
            ));
        }
        if !document["hooks"].is_object() && !document["hooks"].is_null() {
            malformed("hooks".into(), "is not an object of events");
        }
        for (event, groups) in document["hooks"].as_object().into_iter().flatten() {
            let unknown = judged.then(|| version::unknown_event(event, self.version)).flatten();
            if !groups.is_array() && unknown.is_none() {
                malformed(format!("hooks.{event}"), "is not a list");
                self.hooks.extend(
                    groups.as_str().map(|command| Registered { command: command.into(), ..usual.clone() }),
                );
            }
            others.extend(unknown.map(|(problem, fix)| (Fault::Event, problem, fix)));
            for (n, group) in groups.as_array().into_iter().flatten().enumerate() {
                let place = format!("hooks.{event}[{n}]");
                match group.get("matcher") {
                    Some(Value::String(text)) => {
                        others.extend(matcher::never_matches(event, text).map(|fix| {
                            (Fault::Matcher, format!("the matcher {text:?} of {place} can never match"), fix)
                        }))
                    }
                    Some(_) => malformed(place.clone(), "has a matcher that is not a string"),
                    None => {}
                }
                if !group["hooks"].is_array() {
                    malformed(place.clone(), "has no \"hooks\" list");
                }
                for (m, hook) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                    match command_of(hook) {
                        Ok(command) => self.hooks.extend(command.map(|command| Registered {
                            command,
                            is_hook: true,
                            ..usual.clone()
                        })),
                        Err(what) => malformed(format!("{place}.hooks[{m}]"), &what),
                    }
                }
            }
        }
        let flaw = |(fault, problem, fix)| Flaw { fault, file: usual.file.clone(), problem, fix };
        self.flaws.extend(flaws.into_iter().chain(others).filter(|_| judged).map(flaw));
    }
}

/// The command of one hook, if it is of the type that has one; or what is wrong with it.
fn command_of(hook: &Value) -> Result<Option<String>, String> {
    let needed = match hook["type"].as_str() {
        Some("command") => "command",
        Some("prompt" | "agent") => "prompt",
        Some("http") => "url",
        Some(other) if hook.get("command").is_some() => {
            return Err(format!("has a command, but the type {other:?}"));
        }
        Some(_) => return Ok(None),
        None => return Err("has no \"type\"".into()),
    };
    let text = hook[needed]
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .ok_or(format!("has no {needed:?} text"))?;
    if hook.get("timeout").is_some_and(|seconds| seconds.as_f64().is_none_or(|seconds| seconds <= 0.0)) {
        return Err("has a timeout that is not a positive number".into());
    }
    Ok(match hook["args"].as_array() {
        _ if needed != "command" || hook["shell"] == "powershell" => None,
        Some(arguments) => Some(registered::join([&hook["command"]].into_iter().chain(arguments))),
        None => Some(text.into()),
    })
}
