//! Commands that some client's settings will run.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sys::process::Env;
use crate::sys::{store, text};

/// What clients set, for their hooks, to the folder that the agent was started in.
pub const PROJECT_VARIABLES: [&str; 3] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR"];

#[derive(Clone, Default)]
pub struct Registered {
    pub file: PathBuf,
    /// As a shell would be given it.
    pub command: String,
    pub variables: Vec<(String, String)>,
    /// Where a relative path may start, besides the project.
    pub other_base: Option<PathBuf>,
    /// It is known to be a hook's command, and so must be able to run. Any other only vouches for what it names.
    pub is_hook: bool,
}

/// Every command in a document whose layout we do not check. Lists of what is allowed register nothing.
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

/// The commands in such a file. If it does not parse, each string in it may be one.
pub(super) fn loosely(file: &Path) -> Vec<Registered> {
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

/// What every client but the default one runs, for this user and in this project.
pub fn others_hooks(env: &Env, project: &Path) -> Vec<Registered> {
    let places =
        super::ALL.into_iter().skip(1).flat_map(|client| client.hook_files(&client.home(env), project));
    let files =
        places.flat_map(|place| if place.is_dir() { store::list(&place).collect() } else { vec![place] });
    files.flat_map(|file| loosely(&file)).collect()
}
