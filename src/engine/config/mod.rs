//! The user's configuration file.

mod approvals;
mod glob;
mod hosts;
mod parse;
mod public_url;
mod repos;
mod values;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;

pub use approvals::{ActionName, Approvals, Rule};
pub use glob::Glob;
pub use hosts::FarHost;
pub use public_url::PublicUrl;
pub use repos::Repo;
pub use values::{Grace, MemoryLimit};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub teams: TeamsConfig,
    pub alerts: Alerts,
    pub queue: QueueConfig,
    pub limits: Limits,
    pub health: HealthConfig,
    pub sleep: SleepConfig,
    pub audit: Audit,
    pub approvals: Approvals,
    pub worktree: WorktreeConfig,
    #[serde(deserialize_with = "values::list")]
    pub repos: Vec<Repo>,
    pub web: Web,
    #[serde(deserialize_with = "hosts::list")]
    pub hosts: Vec<FarHost>,
    /// The first error in the file. While there is one, nothing is stopped or approved automatically.
    #[serde(skip)]
    pub error: Option<String>,
    /// With an error, `None` stands for all of them.
    #[serde(skip)]
    pub sections_in_error: Option<BTreeSet<String>>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeamsConfig {
    pub orphan_grace: Grace,
    pub shutdown_grace: Grace,
    /// `None` if the file has one that could not be read.
    #[serde(deserialize_with = "some_names")]
    spare: Option<Vec<String>>,
}

fn some_names<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    values::names(from).map(Some)
}

impl Default for TeamsConfig {
    fn default() -> Self {
        let seconds = |n| Grace::After(Duration::from_secs(n));
        Self { orphan_grace: seconds(2), shutdown_grace: seconds(30), spare: Some(Vec::new()) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Alerts {
    #[serde(deserialize_with = "values::url")]
    pub ntfy_url: String,
    #[serde(deserialize_with = "values::trimmed")]
    pub ntfy_token: String,
    #[serde(deserialize_with = "values::flag")]
    pub sound: bool,
    #[serde(deserialize_with = "values::flag")]
    pub tmux: bool,
    #[serde(deserialize_with = "values::flag")]
    pub desktop: bool,
    pub command: String,
    /// The changes that people are told of. `command` gets them all.
    #[serde(deserialize_with = "values::choices")]
    pub on: Vec<ConfigChange>,
    /// The changes that are pushed. `None` is those of `on`, but for finished turns.
    #[serde(deserialize_with = "some_choices")]
    pub ntfy_on: Option<Vec<ConfigChange>>,
}

fn some_choices<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Vec<ConfigChange>>, D::Error> {
    values::choices(from).map(Some)
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConfigChange {
    Waiting,
    Error,
    Done,
}

impl Alerts {
    pub fn has_channel(&self) -> bool {
        self.sound || self.tmux || self.desktop || !self.command.is_empty() || !self.ntfy_url.is_empty()
    }
}

impl Default for Alerts {
    fn default() -> Self {
        Self {
            ntfy_url: String::new(),
            ntfy_token: String::new(),
            sound: true,
            tmux: true,
            desktop: true,
            command: String::new(),
            ntfy_on: None,
            on: vec![ConfigChange::Waiting, ConfigChange::Error, ConfigChange::Done],
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct QueueConfig {
    /// Requests for these files are not passed on to the secretary. `None` is the clients' generated files.
    #[serde(deserialize_with = "values::some_list")]
    pub skip: Option<Vec<Glob>>,
    #[serde(deserialize_with = "values::span")]
    pub stuck_after: Duration,
}

impl Default for QueueConfig {
    fn default() -> Self {
        Self { skip: None, stuck_after: Duration::from_secs(600) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Whether an agent is told to go on once its usage limit is reset.
    #[serde(rename = "continue", deserialize_with = "values::flag")]
    pub go_on: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { go_on: true }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct HealthConfig {
    pub stalled_after: Grace,
    /// `None` for never.
    #[serde(deserialize_with = "values::repeats")]
    pub repeats: Option<u32>,
    pub memory: MemoryLimit,
}

impl Default for HealthConfig {
    fn default() -> Self {
        Self {
            stalled_after: Grace::After(Duration::from_secs(300)),
            repeats: Some(5),
            memory: MemoryLimit::Percent(25.0),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SleepConfig {
    pub after: Grace,
}

impl Default for SleepConfig {
    fn default() -> Self {
        Self { after: Grace::Never }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Audit {
    /// More folders of hook scripts. A relative one starts at the project.
    #[serde(deserialize_with = "values::list")]
    pub folders: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct WorktreeConfig {
    /// The ignored files that a new worktree gets a copy of, as patterns from the root of the repository.
    #[serde(deserialize_with = "values::relative_patterns")]
    pub copy: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Web {
    #[serde(deserialize_with = "values::flag")]
    pub keep_token: bool,
    #[serde(deserialize_with = "public_url::read")]
    pub public_url: Option<PublicUrl>,
}

impl Config {
    /// The file's error, unless this section is known to be good.
    pub fn error_in(&self, section: &str) -> Option<&str> {
        self.error
            .as_deref()
            .filter(|_| self.sections_in_error.as_ref().is_none_or(|all| all.contains(section)))
    }

    pub fn repo(&self, root: &std::path::Path) -> Option<&Repo> {
        self.repos.iter().find(|repo| repo.is_at(root))
    }

    /// The patterns of the ignored files that a worktree of this repository gets a copy of.
    pub fn copies(&self, root: &std::path::Path) -> Vec<String> {
        self.repo(root).into_iter().flat_map(|repo| &repo.copy).chain(&self.worktree.copy).cloned().collect()
    }

    /// What a stop must leave running. Without knowing that, there is no stop.
    pub fn spare(&self) -> anyhow::Result<&[String]> {
        let error = self.error.as_deref().unwrap_or_default();
        self.teams
            .spare
            .as_deref()
            .ok_or_else(|| anyhow::anyhow!("nothing is stopped while `spare` cannot be read: {error}"))
    }
}
