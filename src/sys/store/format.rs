//! The files that only we write. Each is a JSON object with a version, and one of a newer version is left alone.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Durability;
use crate::sys::refusal::refusal;

pub trait Format: Serialize + DeserializeOwned {
    /// Raise it with any change that an older release would misread, and add a sample to `tests/formats`.
    const VERSION: u64 = 1;

    /// Reads the form that the first release wrote, which had no version.
    fn from_unversioned(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }
}

#[derive(Serialize)]
pub(super) struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    value: &'a T,
}

impl<'a, T: Format> Versioned<'a, T> {
    pub fn new(value: &'a T) -> Self {
        Self { version: T::VERSION, value }
    }
}

/// `None` if the bytes are empty or damaged, and an error if a newer release wrote them.
pub(super) fn decode<T: Format>(bytes: &[u8], path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Header {
        version: Value,
    }
    // Our own files begin with their version, which saves the hook a second pass.
    let version = match bytes.starts_with(format!("{{\"version\":{},", T::VERSION).as_bytes()) {
        true => Some(T::VERSION),
        false => serde_json::from_slice::<Header>(bytes).ok().and_then(|header| header.version.as_u64()),
    };
    let Some(version) = version else { return Ok(T::from_unversioned(bytes)) };
    ensure!(
        version <= T::VERSION,
        refusal!(
            "{} has version {version}, and this supervise knows only {}; the file is left as it is",
            path.display(),
            T::VERSION
        )
        .hint("upgrade supervise")
    );
    Ok(serde_json::from_slice(bytes).ok())
}

pub enum Stored<T> {
    Missing,
    Damaged,
    Sound(T),
}

/// Reads a file that is replaced whole. It fails if the file is unreadable, or of a newer version.
pub fn inspect<T: Format>(path: &Path) -> Result<Stored<T>> {
    let Some(bytes) = super::read(path)? else { return Ok(Stored::Missing) };
    Ok(decode(&bytes, path)?.map_or(Stored::Damaged, Stored::Sound))
}

/// Reads such a file if it can be understood.
pub fn load_own<T: Format>(path: &Path) -> Option<T> {
    if let Ok(Stored::Sound(value)) = inspect(path) { Some(value) } else { None }
}

/// Replaces such a file, unless it is of a newer version.
pub fn save_own<T: Format>(path: &Path, value: &T, durability: Durability) -> Result<()> {
    inspect::<T>(path)?;
    let mut bytes = serde_json::to_vec(&Versioned::new(value))?;
    bytes.push(b'\n');
    super::replace(path, &bytes, durability)
}

/// Checks that a sample in `tests/formats/2` is read with nothing lost, and refused under a newer version.
#[cfg(test)]
pub fn check_sample<T: Format>(name: &str) {
    fn is_kept(old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), _) => old.iter().all(|(name, old)| is_kept(old, &new[name])),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
            }
            _ => old == new,
        }
    }
    let path = Path::new("tests/formats/2").join(name);
    let read: T = load_own(&path).expect("the sample cannot be read");
    let mut sample: Value = super::load(&path).unwrap();
    let written = serde_json::to_value(Versioned::new(&read)).unwrap();
    assert!(is_kept(&sample, &written), "{sample} became {written}");
    sample["version"] = (T::VERSION + 1).into();
    assert!(decode::<T>(sample.to_string().as_bytes(), &path).is_err());
}
