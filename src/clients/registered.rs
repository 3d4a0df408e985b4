//! Commands that some client's settings will run.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sys::{store, text};

/// What clients set, for their hooks, to the folder that the agent was started in.
pub const PROJECT_VARIABLES: [&str; 3] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR"];

/// What the clients call the event at which a hook can block a prompt.
const PROMPT_EVENTS: [&str; 4] =
    ["UserPromptSubmit", "userPromptSubmitted", "BeforeAgent", "beforeSubmitPrompt"];

#[derive(Clone, Default)]
pub struct Registered {
    pub file: PathBuf,
    /// As a shell would be given it.
    pub command: String,
    pub variables: Vec<(String, String)>,
    /// Where a relative path may start, besides the project.
    pub other_base: Option<PathBuf>,
    /// It is known to be a hook, so it must be able to run. Any other command only shows that a script is in use.
    pub is_hook: bool,
}

/// Whether one of these settings files, or a file in one of these folders, has a hook on prompts that is not ours.
pub(super) fn has_prompt_hook(places: Vec<PathBuf>) -> bool {
    let is_ours = |command: &String| command.contains("supervise") && command.contains(" hook");
    let is_others = |hook: &Value| !commands_in(hook).iter().any(is_ours);
    let has_others = |entry: &Value| {
        entry["hooks"].as_array().map_or(is_others(entry), |group| group.iter().any(is_others))
    };
    files_in(places).any(|file| {
        let text = store::read_text(&file).ok().flatten().unwrap_or_default();
        PROMPT_EVENTS.iter().filter(|event| text.contains(**event)).any(|event| {
            // A file that is not plain JSON names the event, and that must do.
            let Ok(settings) = serde_json::from_str::<Value>(&text) else { return true };
            settings["hooks"][event].as_array().is_some_and(|entries| entries.iter().any(has_others))
        })
    })
}

/// Every command in a document whose layout we do not check. Permissions name commands, but run none.
pub(super) fn commands_in(value: &Value) -> Vec<String> {
    let is_command = |key: &str| {
        matches!(key, "command" | "bash" | "args" | "notify" | "script")
            || ["Helper", "Refresh", "Export"].iter().any(|end| key.ends_with(end))
    };
    let command = |(key, value): (&String, &Value)| match value {
        _ if key == "permissions" => Vec::new(),
        Value::String(command) if is_command(key) => vec![command.clone()],
        Value::Array(words) if is_command(key) => vec![join(words)],
        other => commands_in(other),
    };
    match value {
        Value::Object(fields) => fields.iter().flat_map(command).collect(),
        Value::Array(items) => items.iter().flat_map(commands_in).collect(),
        _ => Vec::new(),
    }
}

/// The command line for a list of arguments.
pub(super) fn join<'a>(words: impl IntoIterator<Item = &'a Value>) -> String {
    words.into_iter().filter_map(Value::as_str).map(text::quote).collect::<Vec<_>>().join(" ")
}

/// The commands in a file whose layout we do not check. If it does not parse, each string in it may be one.
pub(super) fn read_loosely(file: &Path) -> Vec<Registered> {
    let text = store::read_text(file).ok().flatten().unwrap_or_default();
    let parsed = serde_json::from_str::<Value>(&text).ok().or_else(|| toml::from_str(&text).ok());
    let commands = parsed
        .as_ref()
        .map_or_else(|| text.split(['"', '\'', '`']).map(str::to_owned).collect(), commands_in);
    let other_base = file.parent().map(Path::to_owned);
    let registered = |command| Registered {
        file: file.into(),
        command,
        other_base: other_base.clone(),
        ..Registered::default()
    };
    commands.into_iter().map(registered).collect()
}

/// The commands in these files, and in the files of these folders. Notes in Markdown run nothing.
pub(super) fn read_all(places: Vec<PathBuf>) -> Vec<Registered> {
    files_in(places)
        .filter(|file| file.extension().is_none_or(|end| end != "md"))
        .flat_map(|file| read_loosely(&file))
        .collect()
}

fn files_in(places: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    places
        .into_iter()
        .flat_map(|place| if place.is_dir() { store::list(&place).collect() } else { vec![place] })
}
