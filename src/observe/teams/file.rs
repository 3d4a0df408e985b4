//! `team-panes.json`: the panes that we have evidence for.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::model::team::Team;
use crate::sys::store::log::log;
use crate::sys::store::{self, Durability};
use crate::sys::{clock, text};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    teams: Vec<Team>,
}

pub fn path() -> PathBuf {
    store::home().join("team-panes.json")
}

enum Stored {
    Sound(Vec<Team>),
    Damaged(serde_json::Error),
}

fn read() -> Result<Stored> {
    let Some(bytes) = store::read(&path())? else { return Ok(Stored::Sound(Vec::new())) };
    let text = text::decode(&bytes).unwrap_or_default();
    let parsed = serde_json::from_str::<File>(&text);
    let version = match &parsed {
        Ok(file) => Some(file.version),
        Err(_) => {
            serde_json::from_str::<serde_json::Value>(&text).ok().and_then(|file| file["version"].as_u64())
        }
    };
    if let Some(version) = version.filter(|&version| version > VERSION) {
        bail!(
            "{} has version {version}, and this supervise knows only {VERSION}; the file is left as it is\n\
             hint: upgrade supervise",
            path().display()
        );
    }
    Ok(parsed.map_or_else(Stored::Damaged, |file| Stored::Sound(file.teams)))
}

/// Why the file is damaged, if it is.
pub fn damage() -> Result<Option<String>> {
    Ok(if let Stored::Damaged(error) = read()? {
        Some(format!("{} is damaged: {error}", path().display()))
    } else {
        None
    })
}

/// The recorded teams. A damaged file is set aside, and the next `reconcile` rebuilds it.
pub fn load() -> Result<Vec<Team>> {
    match read()? {
        Stored::Sound(teams) => Ok(teams),
        Stored::Damaged(_) => update(|teams| Ok(teams.clone())),
    }
}

/// Changes the teams under their lock, which also covers every lead's `Spawns`.
pub fn update<T>(change: impl FnOnce(&mut Vec<Team>) -> Result<T>) -> Result<T> {
    store::locked("teams", || {
        let before = match read()? {
            Stored::Sound(teams) => Some(teams),
            Stored::Damaged(error) => {
                let aside =
                    store::home().join(format!("team-panes.json.damaged-{}", clock::now().as_millisecond()));
                std::fs::rename(path(), &aside)
                    .with_context(|| format!("cannot set {} aside", path().display()))?;
                log!(ERROR, "state.damaged", error = error, kept_as = aside.display());
                None
            }
        };
        let mut teams = before.clone().unwrap_or_default();
        let answer = change(&mut teams)?;
        for team in teams.extract_if(.., |team| team.members.is_empty()) {
            log!(INFO, "team.ended", team = team.name, lead = team.lead.process.pid);
        }
        if Some(&teams) != before.as_ref() {
            store::save(&path(), &File { version: VERSION, teams }, Durability::Synced)?;
        }
        Ok(answer)
    })
}
