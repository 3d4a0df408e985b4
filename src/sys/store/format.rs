//! A kind of file that only we write, declared once: where it is, how it is written, and for how long it is kept.
//!
//! Each is empty, plain text, or a JSON object with a version. One of a newer version is left alone.

use std::fmt::Display;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::{self, Durability};
use super::{places, slot};
use crate::sys::refusal::refusal;

pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// A `*` in the path stands for a file's key.
#[derive(Clone, Copy)]
pub enum Place {
    /// Under `supervise/`, for every host that shares the state folder.
    Shared(&'static str),
    /// In this host's own folder.
    Local(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Writing {
    /// Replaced whole, so that it outlasts a power cut.
    Synced,
    /// Replaced whole. A power cut may undo that.
    Replaced,
    /// Rewritten under its own lock, which is the quickest, and which a full disk allows.
    InPlace,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// Whoever writes it decides.
    Own,
    /// Its writer removes it once its process has gone. `cleanup` removes one that is damaged.
    WithProcess,
    /// Its key is an agent's id, and it goes with that agent's record.
    WithAgent,
    /// Counted from when it was last written.
    For(Duration),
}

/// All that is declared of a format, without its type, so that formats can stand in one list.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Also the name of its samples in `tests/formats`.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the test of the samples reads it"))]
    pub name: &'static str,
    pub place: Place,
    pub lifetime: Lifetime,
    writing: Writing,
    version: u64,
    /// Brings a file of an earlier version up to date. Format 1 wrote none, which counts as zero.
    upgrade: Option<fn(u64, &mut Value)>,
    /// Reads a file as its type, and writes that again. `None` unless it is JSON.
    reread: Option<Reread>,
}

/// Files that hold a `T`, one for each `K`.
pub struct Format<T, K: ?Sized = ()> {
    pub layout: Layout,
    types: PhantomData<fn(&K) -> T>,
}

/// The contents of a file that is empty, or is text.
pub enum Plain {}

pub struct File<T> {
    pub path: PathBuf,
    layout: Layout,
    contents: PhantomData<T>,
}

pub enum Stored<T> {
    Missing,
    Damaged,
    Sound(T),
}

type Reread = fn(&Layout, &Path) -> Result<Stored<Value>>;

impl Layout {
    /// The folder, and what a file's name has before and after its key.
    fn pattern(&self) -> (&'static str, &'static str) {
        let (Place::Shared(path) | Place::Local(path)) = self.place;
        path.split_once('*').unwrap_or((path, ""))
    }

    fn path(&self, key: &dyn Display) -> PathBuf {
        let (before, after) = self.pattern();
        match self.place {
            Place::Shared(_) => places::private(format!("{before}{key}{after}")),
            Place::Local(_) => places::local(format!("{before}{key}{after}")),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.path(&"key").parent().map(Path::to_owned).unwrap_or_default()
    }

    /// Each file's key and path, in no order.
    pub fn files(&self) -> Vec<(String, PathBuf)> {
        let (Place::Shared(pattern) | Place::Local(pattern)) = self.place;
        if !pattern.contains('*') {
            return Vec::from_iter(Some((String::new(), self.path(&""))).filter(|(_, path)| path.exists()));
        }
        let (before, after) = self.pattern();
        let before = before.rsplit('/').next().unwrap_or_default();
        let with_key = |path: PathBuf| {
            let key = path.file_name()?.to_str()?.strip_prefix(before)?.strip_suffix(after)?;
            Some((key.into(), path))
        };
        files::list(&self.folder()).filter_map(with_key).collect()
    }

    /// A file as we would write it again. It fails if that is unreadable, or of a newer version.
    pub fn reread(&self, path: &Path) -> Option<Result<Stored<Value>>> {
        self.reread.map(|reread| reread(self, path))
    }

    /// A file's JSON, brought up to the current version.
    pub fn upgraded(&self, bytes: &[u8]) -> Option<Value> {
        let mut value: Value = serde_json::from_slice(bytes).ok()?;
        let version = value["version"].as_u64().unwrap_or(0);
        if let Some(upgrade) = self.upgrade.filter(|_| version < self.version) {
            upgrade(version, &mut value);
        }
        value.as_object_mut()?.insert("version".into(), self.version.into());
        Some(value)
    }

    /// `None` if the bytes are empty or damaged, and an error if a newer release wrote them.
    fn decode<T: DeserializeOwned>(&self, bytes: &[u8], path: &Path) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        // Our own files begin with their version, which saves the hook a second pass.
        if bytes.starts_with(format!("{{\"version\":{},", self.version).as_bytes()) {
            return Ok(serde_json::from_slice(bytes).ok());
        }
        let version = serde_json::from_slice::<Header>(bytes).map_or(0, |header| header.version);
        let what = || {
            format!(
                "{} has version {version}, and this supervise knows only {}",
                path.display(),
                self.version
            )
        };
        ensure!(
            version <= self.version,
            refusal!("{}; the file is left as it is", what()).hint("upgrade supervise")
        );
        // Through text, so that each type needs the code for only one kind of input.
        Ok(self.upgraded(bytes).and_then(|value| serde_json::from_slice(value.to_string().as_bytes()).ok()))
    }

    fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u64,
            #[serde(flatten)]
            value: &'a T,
        }
        Ok(serde_json::to_vec(&Versioned { version: self.version, value })?)
    }
}

impl<T, K: ?Sized> Format<T, K> {
    const fn declare(name: &'static str, place: Place, writing: Writing) -> Self {
        let layout =
            Layout { name, place, lifetime: Lifetime::Own, writing, version: 1, upgrade: None, reread: None };
        Self { layout, types: PhantomData }
    }

    pub const fn kept(mut self, lifetime: Lifetime) -> Self {
        self.layout.lifetime = lifetime;
        self
    }

    pub const fn kept_for(self, span: Duration) -> Self {
        self.kept(Lifetime::For(span))
    }

    /// Raise it with any change that an older release would misread, and add a sample to `tests/formats`.
    pub const fn version(mut self, version: u64, upgrade: fn(u64, &mut Value)) -> Self {
        self.layout.version = version;
        self.layout.upgrade = Some(upgrade);
        self
    }

    pub fn folder(&self) -> PathBuf {
        self.layout.folder()
    }

    /// The file of this format at a path that was listed, or was passed to another process.
    pub fn open(&self, path: PathBuf) -> File<T> {
        File { path, layout: self.layout, contents: PhantomData }
    }
}

impl<K: ?Sized> Format<Plain, K> {
    pub const fn plain(name: &'static str, place: Place, writing: Writing) -> Self {
        Self::declare(name, place, writing)
    }
}

impl<T: Serialize + DeserializeOwned, K: ?Sized> Format<T, K> {
    pub const fn json(name: &'static str, place: Place, writing: Writing) -> Self {
        let mut format = Self::declare(name, place, writing);
        format.layout.reread = Some(|layout, path| {
            Ok(match (File::<T> { path: path.into(), layout: *layout, contents: PhantomData }).inspect()? {
                Stored::Sound(value) => Stored::Sound(serde_json::from_slice(&layout.encode(&value)?)?),
                Stored::Missing => Stored::Missing,
                Stored::Damaged => Stored::Damaged,
            })
        });
        format
    }

    /// Every file that can be understood, with its key.
    pub fn entries(&self) -> impl Iterator<Item = (String, T)> {
        self.layout.files().into_iter().filter_map(|(key, path)| Some((key, self.open(path).load()?)))
    }

    pub fn all(&self) -> Vec<T> {
        self.entries().map(|(_, value)| value).collect()
    }
}

impl<T> Format<T> {
    pub fn file(&self) -> File<T> {
        self.open(self.layout.path(&""))
    }
}

impl<T, K: Display + ?Sized> Format<T, K> {
    pub fn at(&self, key: &K) -> File<T> {
        self.open(self.layout.path(&key))
    }
}

impl<T> Format<T, str> {
    /// For a key from outside, which must be a plain word.
    pub fn named(&self, word: &str) -> Option<File<T>> {
        files::child(Path::new(""), word).map(|_| self.at(word))
    }
}

impl<T> File<T> {
    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn age(&self) -> Option<Duration> {
        files::age(&self.path)
    }

    pub fn written(&self) -> Option<jiff::Timestamp> {
        self.path.metadata().ok()?.modified().ok()?.try_into().ok()
    }

    pub fn remove(&self) -> Result<()> {
        files::remove(&self.path)
    }

    /// For a write that need not outlast a power cut, though others of its format must.
    pub fn unsynced(mut self) -> Self {
        self.layout.writing = Writing::Replaced;
        self
    }

    fn replace(&self, bytes: &[u8]) -> Result<()> {
        let is_synced = self.layout.writing == Writing::Synced;
        files::replace(
            &self.path,
            bytes,
            if is_synced { Durability::Synced } else { Durability::Rebuildable },
        )
    }
}

impl File<Plain> {
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.replace(bytes.as_ref())
    }

    /// For a file that counts by being there.
    pub fn mark(&self) -> Result<()> {
        self.replace(b"")
    }
}

impl<T: Serialize + DeserializeOwned> File<T> {
    /// It fails if the file is unreadable, or of a newer version.
    pub fn inspect(&self) -> Result<Stored<T>> {
        let bytes = match self.layout.writing {
            Writing::InPlace => slot::read(&self.path),
            Writing::Synced | Writing::Replaced => files::read(&self.path)?,
        };
        let Some(bytes) = bytes else { return Ok(Stored::Missing) };
        Ok(self.layout.decode(&bytes, &self.path)?.map_or(Stored::Damaged, Stored::Sound))
    }

    pub fn load(&self) -> Option<T> {
        if let Ok(Stored::Sound(value)) = self.inspect() { Some(value) } else { None }
    }

    /// It fails if the file that is there is of a newer version.
    pub fn save(&self, value: &T) -> Result<()> {
        let mut bytes = self.layout.encode(value)?;
        if self.layout.writing == Writing::InPlace {
            let mut checked =
                |old: &[u8]| self.layout.decode::<T>(old, &self.path).map(|_| Some(bytes.clone()));
            return slot::rewrite(&self.path, true, &mut checked);
        }
        self.inspect()?;
        bytes.push(b'\n');
        self.replace(&bytes)
    }

    /// Stores what `change` makes of the old value, which is `None` if missing or damaged. For `Writing::InPlace`.
    pub fn update(&self, mut change: impl FnMut(Option<T>) -> T) -> Result<T> {
        self.rewrite(true, |old| Some(change(old)))?.context("no value was made")
    }

    /// Changes the value if there is one. A missing file stays missing. For `Writing::InPlace`.
    pub fn change(&self, mut change: impl FnMut(&mut T)) -> Result<()> {
        let changed = |mut value: Option<T>| {
            value.iter_mut().for_each(&mut change);
            value
        };
        if self.exists() { self.rewrite(false, changed).map(drop) } else { Ok(()) }
    }

    fn rewrite(&self, may_create: bool, mut change: impl FnMut(Option<T>) -> Option<T>) -> Result<Option<T>> {
        let mut value = None;
        slot::rewrite(&self.path, may_create, &mut |old| {
            value = change(self.layout.decode(old, &self.path)?);
            value.as_ref().map(|value| self.layout.encode(value)).transpose()
        })?;
        Ok(value)
    }
}

impl<T: Serialize + DeserializeOwned + Default> File<T> {
    /// Changes the value, which begins as the default. For `Writing::InPlace`.
    pub fn edit(&self, mut change: impl FnMut(&mut T)) -> Result<()> {
        let changed = |old: Option<T>| {
            let mut value = old.unwrap_or_default();
            change(&mut value);
            value
        };
        self.update(changed).map(drop)
    }
}

/// For an upgrade: gives a field of an object another name.
pub fn rename_field(object: &mut Value, old: &str, new: &str) {
    if let Some(fields) = object.as_object_mut()
        && let Some(value) = fields.remove(old)
    {
        fields.insert(new.into(), value);
    }
}
