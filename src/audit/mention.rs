//! A word in a command or a script, and whether it stands for a given file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::source::shell::UNKNOWN;
use super::source::{Source, has_script_extension};
use crate::process::Env;

/// What the words of one command or script are read against.
#[derive(Clone)]
pub struct Place<'a> {
    pub env: &'a Env,
    /// These come before the environment.
    pub variables: HashMap<String, String>,
    /// Where a relative path may start, likeliest first.
    pub bases: Vec<PathBuf>,
}

impl Place<'_> {
    /// Fills in `~` and variables. What cannot be known becomes [`UNKNOWN`].
    pub fn expand(&self, word: &str) -> String {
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
            out += &known.or(fallback.map(|or| self.expand(or))).unwrap_or(UNKNOWN.into());
            rest = after;
        }
        out + rest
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

    /// The file that it certainly stands for.
    pub fn resolve(&self, place: &Place) -> Option<PathBuf> {
        let text = place.expand(&self.text);
        let mut paths = place.bases.iter().filter(|_| !text.contains(UNKNOWN)).map(|base| base.join(&text));
        paths.find(|path| path.exists())?.canonicalize().ok()
    }

    /// Which of `sources` it can stand for. A path that leads somewhere is followed; any other goes by its name.
    pub fn find(&self, place: &Place, sources: &Index) -> Vec<usize> {
        let text = if self.text.contains(['$', '~']) { place.expand(&self.text) } else { self.text.clone() };
        let (folder, name) = text.rsplit_once('/').unwrap_or(("", &text));
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_computed = name.contains(['*', UNKNOWN, '{']);
        match self.kind {
            Kind::Folder => sources.within(&text, place, |_| true),
            // `"$DIR/$name.sh"` may be any script there, and a bare `"$1"` is none.
            _ if is_computed
                && (name.contains('*')
                    || extension.chars().all(char::is_alphabetic) && !extension.is_empty()) =>
            {
                let (start, end) =
                    (name.split(['*', UNKNOWN, '{']).next(), name.rsplit(['*', UNKNOWN, '}']).next());
                let fits =
                    |file: &str| file.starts_with(start.unwrap_or("")) && file.ends_with(end.unwrap_or(""));
                if name == text && !name.contains('.') {
                    Vec::new()
                } else {
                    sources.within(folder, place, fits)
                }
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
                            place
                                .bases
                                .iter()
                                .filter_map(wanted)
                                .any(|folder| sources.folder(n) == Some(&folder))
                        };
                        let there: Vec<usize> = named.clone().filter(is_there).collect();
                        // Python finds a module wherever its path says.
                        let ends_so = |&n: &usize| sources.all[n].path.with_extension("").ends_with(&stem);
                        if there.is_empty() { named.filter(ends_so).collect() } else { there }
                    });
                found.concat()
            }
            Kind::Path => {
                let named = sources.by_name.get(name).cloned().unwrap_or_default();
                // A link may have any name, and costs a look at the disk only if the word is a path.
                let resolved =
                    (!named.is_empty() || text.contains('/')).then(|| self.resolve(place)).flatten();
                resolved.map_or(named, |real| sources.by_real.get(&real).copied().into_iter().collect())
            }
        }
    }
}

/// The scripts that were found, by each way of naming one.
#[derive(Default)]
pub struct Index {
    pub all: Vec<Source>,
    by_real: HashMap<PathBuf, usize>,
    by_name: HashMap<String, Vec<usize>>,
    by_stem: HashMap<String, Vec<usize>>,
}

impl Index {
    /// One file that was found under two names is one script, and answers to both.
    pub fn add(&mut self, path: PathBuf, real: PathBuf, in_tests: bool) -> Option<usize> {
        let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let (name, stem) = (text(path.file_name()), text(path.file_stem()));
        if !self.by_real.contains_key(&real) {
            self.all.push(Source::read(path, real.clone(), in_tests)?);
        }
        let n = *self.by_real.entry(real).or_insert(self.all.len() - 1);
        self.by_name.entry(name).or_default().push(n);
        self.by_stem.entry(stem).or_default().push(n);
        Some(n)
    }

    fn folder(&self, n: usize) -> Option<&Path> {
        self.all[n].real.parent()
    }

    /// The scripts in `folder` whose names fit.
    fn within(&self, folder: &str, place: &Place, fits: impl Fn(&str) -> bool) -> Vec<usize> {
        // What a script computes at the start of a path is nearly always its own folder.
        let known =
            folder.rsplit_once([UNKNOWN, '}']).map_or(folder, |(_, rest)| rest.trim_start_matches('/'));
        let folders: Vec<PathBuf> =
            place.bases.iter().filter_map(|base| base.join(known).canonicalize().ok()).collect();
        let is_in = |source: &Source| {
            let name = source.path.file_name().unwrap_or_default().to_string_lossy();
            fits(&name)
                && source
                    .path
                    .parent()
                    .and_then(|own| own.canonicalize().ok())
                    .is_some_and(|own| folders.contains(&own))
        };
        (0..self.all.len()).filter(|&n| !folders.is_empty() && is_in(&self.all[n])).collect()
    }
}
