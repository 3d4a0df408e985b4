//! `[approvals]`. A rule that could be misread is an error, since it lets an agent answer for a person.

use std::time::Duration;

use serde::Deserialize;

use super::Glob;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    #[serde(deserialize_with = "super::values::flag")]
    pub enabled: bool,
    pub rules: Vec<Rule>,
    #[serde(deserialize_with = "super::values::span")]
    pub proposal_expiry: Duration,
}

impl Default for Approvals {
    fn default() -> Self {
        Self { enabled: false, rules: Vec::new(), proposal_expiry: Duration::from_secs(600) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Written")]
pub enum Rule {
    Path {
        tool: String,
        path: Glob,
    },
    /// The whole command, to the letter.
    Command {
        tool: String,
        command: String,
    },
    /// A proposal, for any agent or for those of one team.
    Action {
        action: ActionName,
        team: Option<String>,
    },
}

impl Rule {
    /// Its word with a `*`, where that is no pattern.
    pub fn literal_star(&self) -> Option<&str> {
        let words = match self {
            Self::Path { tool, .. } => vec![tool],
            Self::Command { tool, command } => vec![tool, command],
            Self::Action { team, .. } => Vec::from_iter(team),
        };
        words.into_iter().map(String::as_str).find(|word| word.contains('*'))
    }

    /// The same rule, with the links in its pattern resolved.
    pub fn resolved(&self) -> Self {
        match self {
            Self::Path { tool, path } => Self::Path { tool: tool.clone(), path: path.resolved() },
            other => other.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionName {
    Send,
    Stop,
    Cleanup,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    tool: Option<String>,
    path: Option<Glob>,
    command: Option<String>,
    action: Option<ActionName>,
    team: Option<String>,
}

impl TryFrom<Written> for Rule {
    type Error = &'static str;

    fn try_from(Written { tool, path, command, action, team }: Written) -> Result<Self, Self::Error> {
        match (tool, path, command, action, team) {
            (Some(tool), Some(path), None, None, None) => Ok(Self::Path { tool, path }),
            (Some(tool), None, Some(command), None, None) => {
                Ok(Self::Command { tool, command: command.trim().into() })
            }
            (None, None, None, Some(action), team) => Ok(Self::Action { action, team }),
            _ => Err("a rule has `tool` and `path`, or `tool` and `command`, or `action` and perhaps `team`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approvals_are_off_at_first_and_a_rule_must_be_of_one_kind() {
        assert!(!Approvals::default().enabled);
        let is_rule = |text| toml::from_str::<Rule>(text).is_ok();
        assert!(
            is_rule("tool = 'Bash'\ncommand = 'make'")
                && !is_rule("tool = 'Bash'")
                && !is_rule("team = 'api'")
        );
    }
}
