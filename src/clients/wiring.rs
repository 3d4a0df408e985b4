//! How a client is told to call our hook.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sys::store::document::Syntax;
use crate::sys::text;

/// With this suffix a command succeeds silently, even if its program is missing or cannot run.
const IGNORE_FAILURE: &str = " 2>/dev/null || true";

pub enum Wiring {
    /// Entries in a JSON file that also holds the user's own settings.
    Shared {
        file: PathBuf,
        /// The key of the object that maps events to lists of entries.
        section: String,
        /// What a new file starts as.
        blank: String,
        syntax: Syntax,
        entries: Vec<HookEntry>,
    },
    /// `[[hooks]]` tables, each with an `event` and a `command`, in a TOML file of the user's.
    Tables { file: PathBuf, entries: Vec<HookEntry> },
    /// A file that is ours alone.
    Own {
        file: PathBuf,
        text: String,
        /// A file without this text is of an older form, which must be replaced.
        required: Option<&'static str>,
    },
}

pub struct HookEntry {
    pub event: String,
    pub command: String,
    pub value: Value,
    /// The same command without its guard, if an installed hook may be left in that form.
    pub tolerated: Option<String>,
}

/// A hook's command without the guard against a missing binary, if it has one.
pub fn unguarded(command: &str) -> &str {
    let after_test = || {
        let (tested, call) = command.strip_prefix("[ ! -x ")?.split_once(" ] || exec ")?;
        call.starts_with(tested).then_some(call)
    };
    ungrouped(command).strip_suffix(IGNORE_FAILURE).or_else(after_test).unwrap_or(command)
}

fn ungrouped(command: &str) -> &str {
    command.strip_prefix("{ ").and_then(|rest| rest.strip_suffix("; }")).unwrap_or(command)
}

impl Wiring {
    pub fn file(&self) -> &Path {
        let (Self::Shared { file, .. } | Self::Tables { file, .. } | Self::Own { file, .. }) = self;
        file
    }

    /// Entries under `hooks`, the layout that most clients share.
    pub(super) fn hooks(file: PathBuf, entries: impl IntoIterator<Item = HookEntry>) -> Self {
        let entries = entries.into_iter().collect();
        Self::Shared { file, section: "hooks".into(), blank: "{}\n".into(), syntax: Syntax::Strict, entries }
    }

    /// A file of our own that holds `document`, with the entries added under `hooks`.
    pub(super) fn own_json(
        file: PathBuf,
        mut document: Value,
        entries: impl IntoIterator<Item = HookEntry>,
    ) -> Self {
        let entries: Vec<HookEntry> = entries.into_iter().collect();
        let required = entries.iter().any(HookEntry::needs_guard).then_some(IGNORE_FAILURE);
        document["hooks"] = entries.into_iter().map(|entry| (entry.event, json!([entry.value]))).collect();
        Self::Own { file, text: format!("{document:#}\n"), required }
    }
}

impl HookEntry {
    /// An entry that runs `supervise hook` with `arguments`, in the client's own `shape`.
    pub(super) fn new(event: &str, binary: &Path, arguments: &[&str], shape: impl Fn(&str) -> Value) -> Self {
        let command =
            [&[text::quote(&binary.to_string_lossy()).as_str(), "hook"], arguments].concat().join(" ");
        Self { event: event.into(), value: shape(&command), command, tolerated: None }
    }

    /// For a client that may take a failed hook for a refusal. Without a shell, the guard is only more arguments.
    pub(super) fn ignoring_failure(self) -> Self {
        let command = format!("{}{IGNORE_FAILURE}", self.command);
        self.with_command(command)
    }

    /// For a client that appends the payload to the command, where only the last part of `a || b` would get it.
    pub(super) fn grouped(self) -> Self {
        let command = format!("{{ {}; }}", self.command);
        self.with_command(command)
    }

    /// Whether an installed hook lacks the guard or the braces that this one has.
    pub fn outdates(&self, installed: &str) -> bool {
        let is_grouped = |command: &str| ungrouped(command) != command;
        self.needs_guard() && unguarded(installed) == installed
            || is_grouped(&self.command) && !is_grouped(installed)
    }

    /// For a hook that must replace its shell, so that the client's signals reach it.
    pub(super) fn if_present(self, binary: &Path, tolerates_unguarded: bool) -> Self {
        let command = format!("[ ! -x {} ] || exec {}", text::quote(&binary.to_string_lossy()), self.command);
        let tolerated = tolerates_unguarded.then(|| self.command.clone());
        Self { tolerated, ..self.with_command(command) }
    }

    fn with_command(mut self, command: String) -> Self {
        for pointer in ["/command", "/hooks/0/command"] {
            if let Some(written) = self.value.pointer_mut(pointer) {
                *written = json!(command);
            }
        }
        Self { command, ..self }
    }

    /// Whether the same hook without a guard could block an agent once our binary is missing.
    pub fn needs_guard(&self) -> bool {
        unguarded(&self.command) != self.command && self.tolerated.is_none()
    }

    /// A matcher group with one command, for every tool.
    pub(super) fn group(event: &str, binary: &Path, arguments: &[&str]) -> Self {
        Self::new(
            event,
            binary,
            arguments,
            |command| json!({"hooks": [{"type": "command", "command": command}]}),
        )
    }
}

/// A folder that is ours alone, from which a client loads our mod.
pub struct ModFiles {
    pub folder: PathBuf,
    /// Each path within it, with its text. A running client loads the mod once the last is there.
    pub files: Vec<(&'static str, String)>,
}
