//! A word in a command or a script, and whether it stands for a given file.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::files::AuditedFile;
use super::source::shell::UNKNOWN;
use super::source::{ScriptSource, has_script_extension};

use crate::sys::process::Env;

/// No path is longer than this. Without a limit, a script could double a variable on each line.
const MAX_VALUE_LENGTH: usize = 4096;
const MAX_VARIABLES: usize = 500;
/// How many `${A:-${B:-...}}` may lie within each other.
const MAX_DEPTH: usize = 16;
const BUILD_FOLDERS: [&str; 5] = ["src", "dist", "build", "out", "bin"];

/// The variables and folders with which the words of one command or script are resolved.
#[derive(Clone)]
pub struct Surroundings<'a> {
    pub env: &'a Env,
    /// These come before the environment.
    pub variables: HashMap<String, String>,
    /// Where a relative path may start, likeliest first.
    pub bases: Vec<PathBuf>,
}

impl Surroundings<'_> {
    pub fn assign<'a>(&mut self, assignments: impl Iterator<Item = (&'a str, &'a str)>) {
        for (name, value) in assignments {
            if self.variables.len() < MAX_VARIABLES || self.variables.contains_key(name) {
                self.variables.insert(name.into(), self.expand(value));
            }
        }
    }

    /// Fills in `~` and variables. What cannot be known becomes [`UNKNOWN`].
    pub fn expand(&self, word: &str) -> String {
        self.expand_within(word, MAX_DEPTH).unwrap_or(UNKNOWN.into())
    }

    /// `None` if it is too deep or grows too long.
    fn expand_within(&self, word: &str, depth: usize) -> Option<String> {
        let (mut out, mut rest) = match word.strip_prefix("~/") {
            Some(rest) => (format!("{}/", self.env.home().display()), rest),
            None => (String::new(), word),
        };
        while let Some((before, after)) = rest.split_once('$') {
            let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let (inside, after) = match after.strip_prefix('{') {
                Some(braced) => braced.split_once('}').unwrap_or((braced, "")),
                None => after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len())),
            };
            let (name, fallback) =
                inside.split_once(":-").map_or((inside, None), |(name, or)| (name, Some(or)));
            let known =
                self.variables.get(name).map(String::as_str).or(self.env.get(name)).map(str::to_owned);
            out += before;
            let fallback = || self.expand_within(fallback?, depth.checked_sub(1)?);
            out += &known.or_else(fallback).unwrap_or(UNKNOWN.into());
            if out.len() > MAX_VALUE_LENGTH {
                return None;
            }
            rest = after;
        }
        Some(out + rest).filter(|out| out.len() <= MAX_VALUE_LENGTH)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Path,
    /// A path that may leave out its extension, or give that of the compiled file.
    Module,
    Folder,
}

pub struct Mention {
    kind: Kind,
    text: String,
}

impl Mention {
    pub fn path(text: &str) -> Self {
        Self { kind: Kind::Path, text: text.into() }
    }

    pub fn module(text: &str) -> Self {
        Self { kind: Kind::Module, text: text.into() }
    }

    pub fn folder(text: &str) -> Self {
        Self { kind: Kind::Folder, text: text.trim_end_matches('/').into() }
    }

    pub fn names_script(&self) -> bool {
        has_script_extension(self.text.as_ref())
    }

    /// The scripts that are listed in it, if it is a file of data that a dispatcher reads.
    pub fn listed(&self, context: &Surroundings) -> Vec<Self> {
        let is_data = [".json", ".yaml", ".yml", ".toml", ".conf"].iter().any(|end| self.text.ends_with(end))
            && !self.text.contains("settings");
        let text = is_data
            .then(|| crate::sys::store::read_text(&self.resolve(context)?).ok()?)
            .flatten()
            .unwrap_or_default();
        text.split(|c: char| c.is_whitespace() || "\"',[]".contains(c))
            .filter(|word| has_script_extension(word.as_ref()))
            .map(Self::path)
            .collect()
    }

    /// For a build that is not here, the scripts that it is named after: `dist/gate.js` and `acme-gate` are `gate.ts`.
    pub fn sources(&self, index: &ScriptIndex) -> Vec<usize> {
        let mut parts = self.text.rsplit('/');
        let name = parts.next().unwrap_or_default();
        let stems = match (name.rsplit_once('.'), parts.next()) {
            (Some((stem, _)), Some(folder)) if BUILD_FOLDERS.contains(&folder) => vec![stem],
            (None, None) if !name.starts_with('-') => {
                name.match_indices('-').take(3).map(|(at, _)| &name[at + 1..]).collect()
            }
            _ => Vec::new(),
        };
        stems
            .into_iter()
            .flat_map(|stem| [stem.into(), stem.replace('-', "_")])
            .filter_map(|stem| index.by_stem.get(&stem))
            .flatten()
            .copied()
            .collect()
    }

    /// The file that it certainly stands for.
    pub fn resolve(&self, context: &Surroundings) -> Option<PathBuf> {
        let text = context.expand(&self.text);
        let mut paths = context.bases.iter().filter(|_| !text.contains(UNKNOWN)).map(|base| base.join(&text));
        paths.find(|path| path.exists())?.canonicalize().ok()
    }

    /// Which of `sources` it can stand for. A path that exists is resolved, and any other is matched by name.
    pub fn find(&self, context: &Surroundings, sources: &ScriptIndex) -> Vec<usize> {
        let text =
            if self.text.contains(['$', '~']) { context.expand(&self.text) } else { self.text.clone() };
        let (folder, name) = text.rsplit_once('/').unwrap_or(("", &text));
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        // `"$DIR/$name.sh"` may be any script there, and a bare `"$1"` is none.
        let is_any_script = is_computed(name)
            && (name.contains('*') || has_script_extension(name.as_ref()) || self.kind == Kind::Module);
        match self.kind {
            // A folder of which nothing is known, such as `"$d"`, is no more this one than any other.
            Kind::Folder if text.split('/').all(is_computed) => Vec::new(),
            Kind::Folder => sources.within(&text, context, "*"),
            // The folder of `join(folder, f"check-{name}.sh")` is another string, and the name says enough.
            _ if is_any_script && name == text && name.starts_with(char::is_alphabetic) => {
                (0..sources.all.len()).filter(|&n| fits(name, &sources.all[n].path)).collect()
            }
            _ if is_any_script && (name != text || name.contains('.')) => {
                sources.within(folder, context, name)
            }
            Kind::Module => {
                let stem = if has_script_extension(name.as_ref()) {
                    &text[..text.len() - extension.len() - 1]
                } else {
                    &text
                };
                let found =
                    [stem.to_owned(), format!("{stem}/index"), format!("{stem}/__init__")].map(|stem| {
                        let named = sources.by_stem.get(stem.rsplit('/').next().unwrap_or(&stem));
                        let named = named.map_or(&[][..], Vec::as_slice).iter().copied();
                        let wanted = |base: &PathBuf| base.join(&stem).parent()?.canonicalize().ok();
                        let is_there = |&n: &usize| {
                            context
                                .bases
                                .iter()
                                .filter_map(wanted)
                                .any(|folder| sources.folder(n) == Some(&folder))
                        };
                        let there: Vec<usize> = named.clone().filter(is_there).collect();
                        // Python's search path is unknown, so any file whose path ends like the module's counts.
                        let has_suffix = |&n: &usize| sources.all[n].path.with_extension("").ends_with(&stem);
                        if there.is_empty() { named.filter(has_suffix).collect() } else { there }
                    });
                found.concat()
            }
            Kind::Path => {
                let mut named = sources.by_name.get(name).cloned().unwrap_or_default();
                // `.codex/hooks/gate.sh` is another client's copy, wherever that is.
                if let Some(home) = folder
                    .rsplit('/')
                    .take(2)
                    .find(|part| part.starts_with('.') && part.contains(char::is_alphabetic))
                {
                    named.retain(|&n| sources.all[n].path.iter().any(|part| part == home));
                }
                // A link may have any name, and costs a look at the disk only if the word is a path.
                let resolved =
                    (!named.is_empty() || text.contains('/')).then(|| self.resolve(context)).flatten();
                resolved.map_or(named, |real| sources.by_real.get(&real).copied().into_iter().collect())
            }
        }
    }
}

/// The scripts that were found, by each way of naming one.
#[derive(Default)]
pub struct ScriptIndex {
    pub all: Vec<ScriptSource>,
    by_real: HashMap<PathBuf, usize>,
    by_name: HashMap<String, Vec<usize>>,
    by_stem: HashMap<String, Vec<usize>>,
}

impl ScriptIndex {
    /// One file that was found under two names is one script, and answers to both.
    pub fn add(&mut self, AuditedFile { path, real, place }: AuditedFile) -> Option<usize> {
        let text = |part: Option<&OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let (name, stem) = (text(path.file_name()), text(path.file_stem()));
        if !self.by_real.contains_key(&real) {
            self.all.push(ScriptSource::read(path, real.clone(), place)?);
        }
        let n = *self.by_real.entry(real).or_insert(self.all.len() - 1);
        self.by_name.entry(name).or_default().push(n);
        self.by_stem.entry(stem).or_default().push(n);
        Some(n)
    }

    fn folder(&self, n: usize) -> Option<&Path> {
        self.all[n].real.parent()
    }

    /// The scripts that fit `name`, in the folders that fit `folder`.
    fn within(&self, folder: &str, context: &Surroundings, name: &str) -> Vec<usize> {
        // What a script computes at the start of a path is nearly always its own folder.
        let parts = folder
            .split('/')
            .enumerate()
            .filter(|(n, part)| *n > 0 || !is_computed(part))
            .map(|(_, part)| part);
        let start = if folder.starts_with('/') { vec!["/".into()] } else { context.bases.clone() };
        let step = |folders: Vec<PathBuf>, part: &str| match is_computed(part) {
            true => folders
                .iter()
                .flat_map(|folder| crate::sys::store::list(folder))
                .filter(|path| fits(part, path))
                .take(1000)
                .collect(),
            false => folders.iter().map(|folder| folder.join(part)).collect(),
        };
        let folders: Vec<PathBuf> =
            parts.fold(start, step).iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let is_in = |path: &Path| {
            fits(name, path)
                && path
                    .parent()
                    .and_then(|own| own.canonicalize().ok())
                    .is_some_and(|own| folders.contains(&own))
        };
        (0..self.all.len()).filter(|&n| !folders.is_empty() && is_in(&self.all[n].path)).collect()
    }

    /// The other builds, sources, copies and wrappers of this script: the same name, in folders that say nothing more.
    pub fn other_forms(&self, n: usize) -> impl Iterator<Item = usize> {
        let place =
            |n: usize| self.all[n].path.parent().into_iter().flatten().filter(|part| !is_plain_folder(part));
        let stem = self.all[n].path.file_stem().unwrap_or_default().to_string_lossy();
        self.by_stem
            .get(&*stem)
            .into_iter()
            .flatten()
            .copied()
            .filter(move |&other| other != n && place(other).eq(place(n)))
    }
}

/// Whether any hook could lie in a folder of this name.
fn is_plain_folder(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || BUILD_FOLDERS.contains(&&*name) || name == "hooks" || name == "scripts"
}

fn is_computed(part: &str) -> bool {
    part.contains(['*', UNKNOWN, '{'])
}

/// Whether the last part of `path` begins and ends as a computed name does.
fn fits(pattern: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    pattern.split(['*', UNKNOWN, '{']).next().is_some_and(|start| name.starts_with(start))
        && pattern.rsplit(['*', UNKNOWN, '}']).next().is_some_and(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn every_form_of_a_variable_is_filled_in_and_no_dollar_is_left(value in "[a-z/ ]{1,9}", junk in "[$~/{}:Xé-]{0,20}") {
            let env = Env::with_home("/home".as_ref());
            let context = Surroundings { env: &env, variables: [("X".into(), value.clone())].into(), bases: Vec::new() };
            assert_eq!(context.expand("~/$X/${X}/${Y:-$X}/$Y"), format!("/home/{value}/{value}/{value}/{UNKNOWN}"));
            assert!(!context.expand(&junk).contains('$'));
        }
    }
}
