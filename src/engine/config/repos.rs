//! What a new worktree of each repository needs.

use std::path::Path;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::values;
use crate::sys::paths;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repo {
    #[serde(deserialize_with = "whole_path")]
    path: String,
    #[serde(default, deserialize_with = "values::relative_patterns")]
    pub copy: Vec<String>,
    #[serde(default, deserialize_with = "values::relative_patterns")]
    pub link: Vec<String>,
    #[serde(default, deserialize_with = "values::trimmed")]
    pub setup: String,
    #[serde(default, deserialize_with = "words")]
    pub flags: Vec<String>,
    /// The client that `flags` are for. `None` is the default one.
    pub client: Option<String>,
}

impl Repo {
    pub fn is_at(&self, root: &Path) -> bool {
        paths::resolve(&paths::expand_home(&self.path)).as_deref() == Some(root)
    }
}

fn whole_path<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let path = values::trimmed(from)?;
    if path.starts_with(['/', '~']) {
        Ok(path)
    } else {
        Err(Error::custom("a repository's path begins with / or ~"))
    }
}

/// A list, or one line as a shell would split it.
fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(from)? {
        toml::Value::String(line) => {
            shlex::split(&line).ok_or_else(|| Error::custom("a quotation in `flags` is not closed"))
        }
        list => list.try_into().map_err(|error: toml::de::Error| Error::custom(error.message())),
    }
}
