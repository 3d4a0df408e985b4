//! How a client is told to call our hook.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::text;

pub enum Wiring {
    /// Entries in a JSON file that also holds the user's own settings.
    Shared {
        file: PathBuf,
        /// The key of the object that maps events to lists of entries.
        section: &'static str,
        /// What a new file starts as.
        blank: &'static str,
        entries: Vec<Entry>,
    },
    /// A file that is ours alone.
    Own { file: PathBuf, text: String },
}

pub struct Entry {
    pub event: &'static str,
    pub command: String,
    pub value: Value,
}

impl Wiring {
    pub fn file(&self) -> &Path {
        let (Self::Shared { file, .. } | Self::Own { file, .. }) = self;
        file
    }

    /// Entries under `hooks`, the layout that most clients share.
    pub(super) fn hooks(file: PathBuf, entries: impl IntoIterator<Item = Entry>) -> Self {
        Self::Shared { file, section: "hooks", blank: "{}\n", entries: entries.into_iter().collect() }
    }

    /// A file of our own that holds `document`, with the entries added under `hooks`.
    pub(super) fn own_json(
        file: PathBuf,
        mut document: Value,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Self {
        document["hooks"] = entries.into_iter().map(|entry| (entry.event, json!([entry.value]))).collect();
        Self::Own { file, text: format!("{document:#}\n") }
    }
}

impl Entry {
    /// An entry that runs `supervise hook` with `arguments`, in the client's own `shape`.
    pub(super) fn new(
        event: &'static str,
        binary: &Path,
        arguments: &[&str],
        shape: impl Fn(&str) -> Value,
    ) -> Self {
        let command =
            [&[text::quote(&binary.to_string_lossy()).as_str(), "hook"], arguments].concat().join(" ");
        Self { event, value: shape(&command), command }
    }

    /// A matcher group with one command, for every tool.
    pub(super) fn group(event: &'static str, binary: &Path, arguments: &[&str]) -> Self {
        Self::new(
            event,
            binary,
            arguments,
            |command| json!({"hooks": [{"type": "command", "command": command}]}),
        )
    }
}
