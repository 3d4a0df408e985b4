//! The user's configuration file.

mod approvals;
mod glob;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

pub use approvals::{ActionName, Approvals, Rule};
pub use glob::Glob;

use crate::sys::{clock, paths, store};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub teams: Teams,
    pub alerts: Alerts,
    pub queue: Queue,
    pub limits: Limits,
    pub audit: Audit,
    pub approvals: Approvals,
    pub worktree: Worktree,
    /// While this is set, the rest are mostly defaults, and nothing may happen automatically.
    #[serde(skip)]
    pub error: Option<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Teams {
    pub orphan_grace: Grace,
    pub shutdown_grace: Grace,
    /// `None` if the file has one that could not be read.
    spare: Option<Vec<String>>,
}

impl Default for Teams {
    fn default() -> Self {
        let seconds = |n| Grace::After(Duration::from_secs(n));
        Self { orphan_grace: seconds(2), shutdown_grace: seconds(30), spare: Some(Vec::new()) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Alerts {
    #[serde(deserialize_with = "url")]
    pub ntfy_url: String,
    pub ntfy_token: String,
    pub sound: bool,
    pub tmux: bool,
    pub desktop: bool,
    pub command: String,
    /// The changes that people are told of. `command` gets them all.
    pub on: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Waiting,
    Error,
    Done,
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
            on: vec![Change::Waiting, Change::Error, Change::Done],
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Queue {
    /// Requests for these files are not passed on to the secretary. `None` is the clients' generated files.
    pub skip: Option<Vec<Glob>>,
    #[serde(deserialize_with = "span")]
    pub stuck_after: Duration,
}

impl Default for Queue {
    fn default() -> Self {
        Self { skip: None, stuck_after: Duration::from_secs(600) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Whether an agent is told to go on once its usage limit is reset.
    #[serde(rename = "continue")]
    pub go_on: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { go_on: true }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Audit {
    /// More folders of hook scripts. A relative one starts at the project.
    pub folders: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Worktree {
    /// The ignored files that a new worktree gets a copy of, as patterns from the root of the repository.
    #[serde(deserialize_with = "relative_patterns")]
    pub copy: Vec<String>,
}

fn relative_patterns<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let patterns = Vec::<String>::deserialize(from)?;
    let leaves = |pattern: &&String| {
        pattern.is_empty() || pattern.starts_with(['/', '~']) || pattern.split('/').any(|part| part == "..")
    };
    match patterns.iter().find(leaves) {
        Some(pattern) => {
            Err(serde::de::Error::custom(format!("{pattern:?} is no path within the repository")))
        }
        None => Ok(patterns),
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum Grace {
    After(Duration),
    Never,
}

impl TryFrom<String> for Grace {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "never" {
            Ok(Self::Never)
        } else {
            clock::parse_span(&text).map(Self::After).map_err(|why| why + ", or \"never\"")
        }
    }
}

fn span<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    clock::parse_span(&String::deserialize(from)?).map_err(serde::de::Error::custom)
}

fn url<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let url = String::deserialize(from)?;
    let is_sound = url.is_empty() || url.starts_with("http://") || url.starts_with("https://");
    is_sound.then_some(url).ok_or_else(|| serde::de::Error::custom("it must begin with https:// or http://"))
}

impl Config {
    pub fn path() -> PathBuf {
        let folder =
            || paths::env_path("XDG_CONFIG_HOME").unwrap_or_else(|| paths::user_home().join(".config"));
        paths::env_path("SUPERVISE_CONFIG").unwrap_or_else(|| folder().join("supervise/config.toml"))
    }

    pub fn load() -> Self {
        let path = Self::path();
        match store::read_text(&path) {
            Ok(None) => Self::default(),
            Ok(Some(text)) => Self::parse(&text, &path.display().to_string()),
            Err(error) => Self {
                error: Some(format!("{error:#}")),
                teams: Teams { spare: None, ..Teams::default() },
                ..Self::default()
            },
        }
    }

    /// What a stop must leave running. Without knowing that, there is no stop.
    pub fn spare(&self) -> anyhow::Result<&[String]> {
        let error = self.error.as_deref().unwrap_or_default();
        self.teams
            .spare
            .as_deref()
            .ok_or_else(|| anyhow::anyhow!("nothing is stopped while `spare` cannot be read: {error}"))
    }

    fn parse(text: &str, file: &str) -> Self {
        let mut warnings = Vec::new();
        let mut ignore =
            |key: serde_ignored::Path| warnings.push(format!("{file}: unknown key `{key}` is ignored"));
        let parsed = toml::Deserializer::parse(text).map_err(|error| (None, error)).and_then(|toml| {
            let parsed =
                serde_path_to_error::deserialize(serde_ignored::Deserializer::new(toml, &mut ignore));
            parsed.map_err(|error| (Some(error.path().to_string()), error.into_inner()))
        });
        let (key, error) = match parsed {
            Ok(config) => return Self { warnings, ..config },
            Err(failure) => failure,
        };
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count();
        let written = || {
            text.lines().nth(line).unwrap_or_default().split('=').next().unwrap_or_default().trim().to_owned()
        };
        let error =
            format!("{file}, line {}, key `{}`: {}", line + 1, key.unwrap_or_else(written), error.message());
        // A stop by hand still goes ahead, and must still spare what the user listed.
        let spare = || text.parse::<toml::Table>().ok()?.get("teams")?.get("spare")?.clone().try_into().ok();
        let teams =
            Teams { spare: spare().or_else(|| (!text.contains("spare")).then(Vec::new)), ..Teams::default() };
        Self { error: Some(crate::sys::text::line(&error, 1000)), teams, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_file_line_and_key() {
        for (text, key) in [
            ("[teams]\norphan_grace = \"soon\"", "teams.orphan_grace"),
            ("[teams]\norphan_grace = \"-1s\"", "teams.orphan_grace"),
            ("[teams]\norphan_graze = \"2s\"", "teams.orphan_graze"),
            ("[approvals]\nenable = true", "approvals.enable"),
            ("[alerts]\r\nsound = \"yes\"\r\n", "alerts.sound"),
            ("[teams]\nspare = oops", "spare"),
        ] {
            let error = Config::parse(text, "c.toml").error.unwrap();
            assert!(error.starts_with(&format!("c.toml, line 2, key `{key}`")), "{error}");
        }
    }

    #[test]
    fn other_unknown_keys_only_warn() {
        let config = Config::parse("colour = 1\n[alerts]\nbeep = true\nsound = false", "c.toml");
        assert_eq!((config.error, config.warnings.len(), config.alerts.sound), (None, 2, false));
    }

    #[test]
    fn spare_outlives_an_error_elsewhere() {
        let config = Config::parse("[teams]\nspare = [\"db\"]\norphan_grace = 3", "c.toml");
        assert_eq!((config.error.is_some(), config.spare().unwrap()), (true, &["db".to_owned()][..]));
        assert!(Config::parse("[teams]\nspare = [\"db\"]\norphan_grace = 3s", "c.toml").spare().is_err());
    }

    proptest::proptest! {
        #[test]
        fn a_file_in_error_names_its_line_and_enables_nothing(junk in r#"([a-z=\[\]" \n秘]|spare|rules){1,30}"#) {
            let config = Config::parse(&format!("[approvals]\nenabled = true\n{junk}"), "c.toml");
            assert!(config.error.is_none_or(|error| error.starts_with("c.toml, line ") && !config.approvals.enabled));
        }
    }
}
