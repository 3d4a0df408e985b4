//! `team-panes.json`: the panes that we have evidence for.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::stop::Named;
use crate::sys::process::{Life, ProcessId, Tick};
use crate::sys::store::log::log;
use crate::sys::store::{self, Durability};
use crate::sys::tmux::PaneRef;
use crate::sys::{clock, text};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    teams: Vec<Team>,
}

/// A team belongs to its lead's process: names and session ids outlive it, or change under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Team {
    pub name: String,
    pub lead: Lead,
    /// How many teams of this name the lead had deleted before this one.
    pub generation: usize,
    pub deleted: bool,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lead {
    #[serde(flatten)]
    pub process: ProcessId,
    /// False if the process is only our best guess, whose end proves nothing.
    pub identified: bool,
}

impl Lead {
    pub fn life(&self) -> Life {
        if self.identified { self.process.life() } else { Life::Unknown }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    #[serde(flatten)]
    pub pane: PaneRef,
    /// The teammate's own process, once seen. It is never replaced: a later one is a person's.
    pub agent: Option<ProcessId>,
    pub joined: Tick,
    /// The pane was there before the teammate, so what else runs in its shell is a person's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guest: bool,
    /// The pane's first process was a shell for people, so anything else under that pid is their doing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub under_shell: bool,
    /// A shutdown request that nothing has cancelled yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shutdown: Option<Timestamp>,
    /// The requests already dealt with, so that a repeated or late hook does not revive one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
    /// The pane has gone or passed to a person, and only processes are left to stop.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
    /// The programs between the pane and the teammate. `None` until the teammate has been seen to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launchers: Option<Vec<Named>>,
}

/// How a teammate's process was found to have ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    /// When, if it was watched at the time. What started later is not the teammate's.
    pub witnessed: Option<Tick>,
    /// When it was found to have just left by a clean exit, with nobody in its pane.
    pub clean: Option<Timestamp>,
}

impl Member {
    pub fn new(name: &str, pane: PaneRef, agent: Option<ProcessId>, joined: Tick) -> Self {
        let name = text::line(name, 1000);
        Self {
            name,
            pane,
            agent,
            joined,
            guest: false,
            under_shell: false,
            shutdown: None,
            requests: Vec::new(),
            exit: None,
            released: false,
            launchers: None,
        }
    }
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
