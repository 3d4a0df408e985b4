//! `team-panes.json`: the panes that we have evidence for.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::model::team::Team;
use crate::sys::refusal::refusal;
use crate::sys::{store, text};

pub const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct TeamsFile {
    pub version: u64,
    pub teams: Vec<Team>,
}

pub fn path() -> PathBuf {
    store::home().join("team-panes.json")
}

pub enum StoredTeams {
    Sound(Vec<Team>),
    Damaged(serde_json::Error),
}

impl StoredTeams {
    /// A damaged file has none, and its teams are rebuilt from evidence.
    pub fn teams(&self) -> &[Team] {
        if let Self::Sound(teams) = self { teams } else { &[] }
    }
}

pub fn read() -> Result<StoredTeams> {
    let Some(bytes) = store::read(&path())? else { return Ok(StoredTeams::Sound(Vec::new())) };
    let text = text::decode(&bytes).unwrap_or_default();
    let parsed = serde_json::from_str::<TeamsFile>(&text);
    let version = match &parsed {
        Ok(file) => Some(file.version),
        Err(_) => {
            serde_json::from_str::<serde_json::Value>(&text).ok().and_then(|file| file["version"].as_u64())
        }
    };
    if let Some(version) = version.filter(|&version| version > VERSION) {
        bail!(refusal!("{} has version {version}, and this supervise knows only {VERSION}; the file is left as it is", path().display()).hint("upgrade supervise"));
    }
    Ok(parsed.map_or_else(StoredTeams::Damaged, |file| StoredTeams::Sound(file.teams)))
}

/// Why the file is damaged, if it is.
pub fn damage() -> Result<Option<String>> {
    Ok(if let StoredTeams::Damaged(error) = read()? {
        Some(format!("{} is damaged: {error}", path().display()))
    } else {
        None
    })
}
