//! Finding the clients' files. A user's file takes the place of ours of the same name.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::description::{Description, IN_CODE};
use crate::sys::{paths, store, text};

/// Each one's name, its program and its file. A file is parsed only once something calls for it.
const SHIPPED: [(&str, &str, &str); 7] = [
    ("cursor", "cursor-agent", include_str!("shipped/cursor.toml")),
    ("antigravity", "agy", include_str!("shipped/antigravity.toml")),
    ("grok", "grok", include_str!("shipped/grok.toml")),
    ("muse", "muse", include_str!("shipped/muse.toml")),
    ("pi", "pi", include_str!("shipped/pi.toml")),
    ("qwen", "qwen", include_str!("shipped/qwen.toml")),
    ("kimi", "kimi", include_str!("shipped/kimi.toml")),
];
const LARGEST_FILE: u64 = 64 << 10;
/// A process that runs for long sees a changed file within this time.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);

struct UsersFile {
    name: String,
    text: Result<String, String>,
    /// An error names the file.
    parsed: Result<Description, String>,
}

pub fn folder() -> PathBuf {
    paths::config_file().with_file_name("clients")
}

fn read(path: &Path) -> Result<String, String> {
    store::read_plain(path, LARGEST_FILE)
        .map_err(|error| error.to_string())
        .and_then(|bytes| text::decode(&bytes))
}

fn parse(name: &str, path: &Path, text: &Result<String, String>) -> Result<Description, String> {
    let file = text::line(&paths::shown(path), 300);
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    match text {
        _ if !name.chars().all(is_plain) => {
            Err(format!("{file}: a client's name has only a to z, digits, - and _"))
        }
        _ if IN_CODE.contains(&name) => Err(format!("{file}: {name} is built in, and no file replaces it")),
        Ok(text) => Description::parse(name, text, Some(path)).map_err(|error| format!("{file}, {error}")),
        Err(error) => Err(format!("{file}: {error}")),
    }
}

/// A client is borrowed for good, so each version of a file stays in memory.
fn users() -> Vec<&'static UsersFile> {
    static KNOWN: Mutex<Option<(Instant, Vec<&'static UsersFile>)>> = Mutex::new(None);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, files)) = known.as_ref().filter(|(at, _)| at.elapsed() < READ_AGAIN_AFTER) {
        return files.clone();
    }
    let before = known.take().map(|(_, files)| files).unwrap_or_default();
    let current = |path: PathBuf| {
        let name = path.file_name()?.to_string_lossy().strip_suffix(".toml")?.to_owned();
        let text = read(&path);
        let same = before.iter().copied().find(|file| file.name == name && file.text == text);
        Some(same.unwrap_or_else(|| {
            Box::leak(Box::new(UsersFile { parsed: parse(&name, &path, &text), name, text }))
        }))
    };
    let mut files: Vec<&UsersFile> = store::list(&folder()).filter_map(current).collect();
    files.sort_by_key(|file| &file.name);
    known.insert((Instant::now(), files)).1.clone()
}

/// The user's, and those of ours that `wanted` picks by name and program.
fn picked(wanted: impl Fn(&str, &str) -> bool) -> Vec<&'static Description> {
    static PARSED: [OnceLock<Option<Description>>; SHIPPED.len()] =
        [const { OnceLock::new() }; SHIPPED.len()];
    let users = users();
    let mut picked: Vec<&Description> = users.iter().filter_map(|file| file.parsed.as_ref().ok()).collect();
    for ((name, program, text), parsed) in SHIPPED.iter().zip(&PARSED) {
        if wanted(name, program) && users.iter().all(|file| file.name != *name) {
            picked.extend(parsed.get_or_init(|| Description::parse(name, text, None).ok()));
        }
    }
    picked
}

pub fn all() -> Vec<&'static Description> {
    picked(|_, _| true)
}

pub fn named(name: &str) -> Option<&'static Description> {
    picked(|ours, _| ours == name).into_iter().find(|client| client.name == name)
}

/// Leaves out those of ours that this command line cannot be running.
pub fn may_run(argv: &[String]) -> Vec<&'static Description> {
    picked(|_, program| argv.iter().any(|word| word.contains(program)))
}

/// Also of those whose files have errors.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<&str> = SHIPPED.iter().map(|(name, ..)| *name).collect();
    let is_new = |name: &&str| SHIPPED.iter().all(|(ours, ..)| ours != name) && !IN_CODE.contains(name);
    names.extend(users().into_iter().map(|file| file.name.as_str()).filter(is_new));
    names
}

/// Each file that cannot be used: its client's name, and why.
pub fn errors() -> Vec<(&'static str, &'static str)> {
    users()
        .into_iter()
        .filter_map(|file| Some((file.name.as_str(), file.parsed.as_ref().err()?.as_str())))
        .collect()
}

/// Stands for a client whose file has gone or is in error. Nothing is known of it.
pub fn unknown() -> Option<&'static Description> {
    static UNKNOWN: LazyLock<Option<Description>> =
        LazyLock::new(|| Description::parse("unknown", "program = ''", None).ok());
    UNKNOWN.as_ref()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_our_files_passes_the_checks_of_a_users() {
        for (name, program, text) in SHIPPED {
            let parsed = Description::parse(name, text, Some(name.as_ref()))
                .unwrap_or_else(|error| panic!("{name}, {error}"));
            assert_eq!(parsed.program.get_ref(), program);
        }
        assert!(unknown().is_some());
    }
}
