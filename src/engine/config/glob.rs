//! Patterns for paths.

use serde::Deserialize;

use crate::sys::paths;

/// A pattern for paths, in which `*` stays within a folder and `**` does not. It is compiled when used.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(String);

impl Glob {
    fn compile(&self) -> Result<globset::Glob, globset::Error> {
        let home =
            || globset::escape(&paths::user_home().canonicalize().unwrap_or_default().to_string_lossy());
        let pattern = self.0.strip_prefix("~/").map_or(self.0.clone(), |rest| format!("{}/{rest}", home()));
        globset::GlobBuilder::new(&pattern).literal_separator(true).build()
    }

    /// The pattern with the links in its plain beginning resolved, to be matched against a path whose links are.
    pub(super) fn resolved(&self) -> Self {
        let plain = self.0.find(['*', '?', '[', '{', '\\']).unwrap_or(self.0.len());
        let Some((folder, _)) = self.0[..plain].rsplit_once('/').filter(|(folder, _)| !folder.is_empty())
        else {
            return self.clone();
        };
        let real = paths::resolve(&paths::expand_home(folder)).unwrap_or_default();
        Self(globset::escape(&real.to_string_lossy()) + &self.0[folder.len()..])
    }

    pub fn matches(&self, path: &std::path::Path) -> bool {
        self.compile().is_ok_and(|glob| glob.compile_matcher().is_match(path))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if !["/", "~/", "**"].iter().any(|start| text.starts_with(start)) {
            return Err(format!(
                "{text:?} must begin with /, ~/ or **, since it is matched against whole paths"
            ));
        }
        let glob = Self(text);
        glob.compile().map(|_| glob.clone()).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_for_whole_paths_and_one_star_stays_in_its_folder() {
        let glob = Glob::try_from("/project/*.rs".to_owned()).unwrap();
        assert!(glob.matches("/project/a.rs".as_ref()) && !glob.matches("/project/build/a.rs".as_ref()));
        assert!(Glob::try_from("*.rs".to_owned()).is_err());
    }
}
