//! What opencode's settings say of its agents and its keys. What a plugin or a server adds to them is not seen.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::clients::json::Fields;
use crate::sys::store;
use crate::sys::store::document::{Document, Syntax};

const BUILT_IN_AGENTS: [&str; 2] = ["build", "plan"];
/// An agent's name may have folders in it.
const MOST_LEVELS: usize = 4;

/// The settings of a user in one folder.
pub struct OpencodeConfig<'a> {
    pub home: &'a Path,
    pub folder: &'a Path,
}

impl OpencodeConfig<'_> {
    /// The names of the agents that are defined and not switched off.
    pub fn agents(&self) -> Vec<String> {
        let mut names = BUILT_IN_AGENTS.map(String::from).to_vec();
        for folder in self.own_folders() {
            names.extend(
                ["agent", "agents"].iter().flat_map(|name| definitions(&folder.join(name), MOST_LEVELS)),
            );
        }
        let settings = self.settings();
        let entries = || settings.iter().filter_map(|settings| settings["agent"].as_object()).flatten();
        names.extend(entries().map(|(name, _)| name.clone()));
        names.retain(|name| !entries().any(|(other, agent)| other == name && agent["disable"] == true));
        names
    }

    pub fn default_agent(&self) -> Option<String> {
        self.settings().iter().find_map(|settings| settings.owned("/default_agent"))
    }

    /// The variables that it names as `{env:NAME}`.
    pub fn variables(&self) -> Vec<String> {
        let named = |text: &str| -> Vec<String> {
            text.split("{env:").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.into())).collect()
        };
        self.files().flat_map(|(_, text)| named(&text)).collect()
    }

    fn own_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.folder.ancestors().map(|folder| folder.join(".opencode")).chain([self.home.into()])
    }

    /// The nearest to the project come first.
    fn files(&self) -> impl Iterator<Item = (PathBuf, String)> {
        let folders = self.folder.ancestors().map(PathBuf::from).chain(self.own_folders());
        let files =
            folders.flat_map(|folder| ["opencode.jsonc", "opencode.json"].map(|name| folder.join(name)));
        files.filter_map(|file| store::read_text(&file).ok()?.map(|text| (file, text)))
    }

    fn settings(&self) -> Vec<Value> {
        let parsed =
            self.files().filter_map(|(file, text)| Document::parse(&text, &file, Syntax::Commented).ok());
        parsed.map(|document| document.value()).collect()
    }
}

/// The Markdown files under `folder`, each by its path from there, without the extension.
fn definitions(folder: &Path, levels: usize) -> Vec<String> {
    let mut names = Vec::new();
    for path in store::list(folder) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.strip_suffix(".md") {
            Some(stem) => names.push(stem.into()),
            None if levels > 1 => {
                names.extend(definitions(&path, levels - 1).iter().map(|inner| format!("{name}/{inner}")))
            }
            None => {}
        }
    }
    names
}
