//! Paths as people write and read them.

use std::fs;
use std::path::{Path, PathBuf};

/// A variable that names a path; empty counts as unset.
pub fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).and_then(|value| std::path::absolute(value).ok())
}

pub fn user_home() -> PathBuf {
    // Without a home, a path that cannot be created gives a clear error at the first write.
    env_path("HOME").or_else(std::env::home_dir).unwrap_or_else(|| "/dev/null/HOME-is-not-set".into())
}

/// Resolves a leading `~` or `$HOME`.
pub fn expand_home(path: &str) -> PathBuf {
    let rest = ["~", "$HOME", "${HOME}"].into_iter().find_map(|home| Path::new(path).strip_prefix(home).ok());
    rest.map_or_else(|| path.into(), |rest| user_home().join(rest))
}

/// Where a write to `path` would land: links are followed, even to what does not exist yet. `None` for a loop.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    let (mut real, mut links) = (PathBuf::new(), 0);
    let mut rest: Vec<_> = path.iter().rev().map(ToOwned::to_owned).collect();
    while let Some(part) = rest.pop() {
        match fs::read_link(real.join(&part)) {
            _ if part == ".." => _ = real.pop(),
            _ if part == "." => {}
            Ok(_) if links == 40 => return None,
            Ok(target) => {
                links += 1;
                rest.extend(target.iter().rev().map(ToOwned::to_owned));
            }
            Err(_) => real.push(part),
        }
    }
    Some(real)
}

/// A path for people to read, with `~` for the home folder.
pub fn shown(path: &Path) -> String {
    let short =
        path.strip_prefix(user_home()).map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest));
    super::text::line(&short.to_string_lossy(), 4096)
}

pub fn config_file() -> PathBuf {
    let folder = || env_path("XDG_CONFIG_HOME").unwrap_or_else(|| user_home().join(".config"));
    env_path("SUPERVISE_CONFIG").unwrap_or_else(|| folder().join("supervise/config.toml"))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_path_resolves_as_the_system_would(steps in "((a|link|up|\\.|\\.\\.)/){0,6}") {
            let root = tempfile::tempdir().unwrap();
            fs::create_dir_all(root.path().join("a/a")).unwrap();
            std::os::unix::fs::symlink("a/a", root.path().join("link")).unwrap();
            std::os::unix::fs::symlink("..", root.path().join("a/up")).unwrap();
            let path = root.path().join(steps);
            assert!(path.canonicalize().ok().is_none_or(|real| resolve(&path.join("new")) == Some(real.join("new"))));
        }
    }
}
