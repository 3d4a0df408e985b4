//! Reading, replacing and removing whole files.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bstr::ByteVec;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::refusal::refusal;

/// Parsed, a file of settings can take forty times its size in memory.
const TEXT_LIMIT: u64 = 4 << 20;

pub fn make_dir(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.with_context(|| format!("cannot create the folder {}", path.display()))
}

/// Opens a plain file for reading. A pipe or a device in its place is an error, not a wait.
pub fn open_plain(path: &Path) -> io::Result<File> {
    Ok(open_with(path, OpenOptions::new().read(true))?.0)
}

/// With its length.
fn open_with(path: &Path, options: &mut OpenOptions) -> io::Result<(File, u64)> {
    let file = options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let meta = file.metadata()?;
    if !meta.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a plain file"));
    }
    Ok((file, meta.len()))
}

/// Opens a private file, and makes its folder if that turns out to be missing.
pub(super) fn open(path: &Path, options: &mut OpenOptions) -> Result<File> {
    let options = options.mode(0o600);
    let file = match (open_with(path, options), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            make_dir(folder)?;
            open_with(path, options)
        }
        (opened, _) => opened,
    };
    file.map(|(file, _)| file).with_context(|| format!("cannot write {}", path.display()))
}

/// Whether a write must outlive a power cut. Sync only what cannot be rebuilt.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    Rebuildable,
}

/// Writes `bytes` beside `path` and has `commit` put them in place: a crash leaves all or nothing.
fn write_aside(
    path: &Path,
    bytes: &[u8],
    durability: Durability,
    commit: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<()> {
    let aside = path.with_file_name(format!(".supervise-{}.tmp", crate::sys::text::random(6)));
    let mut file = open(&aside, OpenOptions::new().write(true).create_new(true))?;
    let synced = durability == Durability::Synced;
    let written = (|| {
        file.write_all(bytes)?;
        if synced {
            file.sync_all()?;
        }
        commit(&aside)?;
        match path.parent() {
            Some(folder) if synced => File::open(folder)?.sync_all(),
            _ => Ok(()),
        }
    })();
    if written.is_err() {
        let _ = fs::remove_file(&aside);
    }
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn replace(path: &Path, bytes: &[u8], durability: Durability) -> Result<()> {
    write_aside(path, bytes, durability, |aside| fs::rename(aside, path))
}

/// Replaces a file of the user's. A symlink stays a symlink, and mode and owner stay as they were.
pub fn replace_users_file(path: &Path, bytes: &[u8]) -> Result<()> {
    use std::os::unix::fs::MetadataExt;
    let target = match (fs::canonicalize(path), fs::read_link(path)) {
        (Ok(real), _) => real,
        (_, Ok(dangling)) => path.with_file_name("").join(dangling),
        _ => path.to_owned(),
    };
    let old = fs::metadata(&target).ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        bail!(
            refusal!("{} is read-only", target.display())
                .hint("make it writable, or edit the file it is generated from")
        );
    }
    write_aside(&target, bytes, Durability::Synced, |aside| {
        if let Some(old) = old {
            // Only root may give a file away, and only root would otherwise take one over.
            let _ = std::os::unix::fs::chown(aside, Some(old.uid()), Some(old.gid()));
            fs::set_permissions(aside, old.permissions())?;
        }
        fs::rename(aside, &target)
    })
}

pub fn save(path: &Path, value: &impl Serialize, durability: Durability) -> Result<()> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    replace(path, &bytes, durability)
}

/// Reads a plain file of at most `limit` bytes.
pub fn read_plain(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, length) = open_with(path, OpenOptions::new().read(true))?;
    if length > limit {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {limit} bytes")));
    }
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a file; `None` if there is none.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    read_up_to(path, 64 << 20)
}

fn read_up_to(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    match read_plain(path, limit) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Reads a file that a person may have saved; `None` if there is none.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let decode = |bytes: Vec<u8>| crate::sys::text::decode(&bytes).map_err(anyhow::Error::msg);
    read_up_to(path, TEXT_LIMIT)?
        .map(decode)
        .transpose()
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The last `length` bytes of a file as text, and whether that is all of it.
pub fn read_end(path: &Path, length: u64) -> Option<(String, bool)> {
    let (mut file, mut bytes) = (open_plain(path).ok()?, Vec::new());
    let start = file.metadata().ok()?.len().saturating_sub(length);
    io::Seek::seek(&mut file, io::SeekFrom::Start(start)).ok()?;
    file.take(length).read_to_end(&mut bytes).ok()?;
    Some((bytes.into_string_lossy(), start == 0))
}

/// Appends whole lines. A line that a full disk has cut short is ended first, so that it spoils no other.
pub fn append_lines(path: &Path, lines: &str) -> Result<()> {
    let is_cut = read_end(path, 1).is_some_and(|(last, _)| !matches!(last.as_str(), "" | "\n"));
    let text = if is_cut { format!("\n{lines}") } else { lines.into() };
    let mut file = open(path, OpenOptions::new().append(true).create(true))?;
    file.write_all(text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

/// Reads JSON that can be done without: missing, half-written and damaged all give `None`.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&read_text(path).ok()??).ok()
}

/// What is in `folder`, dot files aside, in no order. A missing folder is empty.
pub fn list(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).map(|entry| entry.path())
}

/// Moves a file, and makes the folder that it goes to if need be.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    to.parent().map(make_dir).transpose()?;
    fs::rename(from, to).with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// How long ago `path` was last written.
pub fn age(path: &Path) -> Option<Duration> {
    Some(fs::symlink_metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// The file that an id from outside names in `folder`, if it is a plain word.
pub fn child(folder: &Path, id: &str) -> Option<PathBuf> {
    (!id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric())).then(|| folder.join(id))
}
