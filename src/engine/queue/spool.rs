//! One receiver's messages. Where a file is says what state it is in:
//!
//! | Place | State | A crash leaves |
//! |---|---|---|
//! | `.NAME` | being written | nothing that was accepted |
//! | `NAME.json` | queued; the rename to here is the commit | the message |
//! | `.inflight/NAME.json` | claimed, and perhaps sent | the message; its receipt is looked for first |
//! | `.quarantine/NAME` | set aside | the file |
//! | nowhere | ended | its end, stored before the file was removed |

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Message;
use super::receipts::{self, Manner, MessageEnd};
use crate::model::id::AgentId;
use crate::model::record::RECORDS;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::ProcessId;
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;
use crate::sys::store::{self, Durability, Format, Place, Writing};
use crate::sys::text;

pub const SECRETARY: &str = "secretary";
const MOST: usize = 10_000;
const REREADS: usize = 5;
/// A script that writes in place gets this long to finish.
const SETTLE: Duration = Duration::from_secs(5);
const WRITTEN_WITHIN: Duration = Duration::from_secs(600);

pub struct Spool {
    pub name: String,
}

/// What is queued, as of the folder's last change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tally {
    changed: Option<SystemTime>,
    queued: usize,
    newest: Option<Timestamp>,
}

pub const TALLIES: Format<Tally, str> =
    Format::json("queue-count", Place::Shared("queue/*.count"), Writing::InPlace);

impl Tally {
    fn check_room(&self) -> Result<()> {
        ensure!(
            self.queued < MOST,
            refusal!("the queue is full: 10,000 messages are waiting")
                .shell_hint("`supervise queue` says what for")
        );
        Ok(())
    }
}

#[derive(Clone, PartialEq)]
pub struct SpoolEntry {
    pub path: PathBuf,
    pub id: String,
    pub at: Timestamp,
}

#[derive(Default)]
pub struct Scan {
    /// Oldest first.
    pub sound: Vec<SpoolEntry>,
    /// Files that are no messages, and why.
    pub unsound: Vec<(PathBuf, String)>,
    /// Some file is no message yet, and may become one.
    pub unsettled: bool,
}

impl SpoolEntry {
    fn file_name(at: Timestamp, id: &str) -> String {
        format!("{:016}-{id}.json", at.as_microsecond())
    }

    pub(super) fn manner(&self) -> Manner {
        Message::read(&self.path)
            .map_or(Manner::Framed, |message| receipts::manner(&self.id, &message.message))
    }

    /// A file that we named carries its time and id, and need not be opened.
    fn from_name(path: &Path) -> Option<Self> {
        let (time, id) = path.file_name()?.to_str()?.strip_suffix(".json")?.split_once('-')?;
        let at = Timestamp::from_microsecond(time.parse().ok()?).ok()?;
        (time.len() == 16 && receipts::is_id(id)).then(|| Self { path: path.into(), id: id.into(), at })
    }

    /// A script's file. Its id comes from its inode and time, which a rename keeps.
    pub(super) fn from_file(path: &Path, written: Option<Timestamp>) -> Result<Self> {
        let meta = path.symlink_metadata()?;
        let id = format!(
            "m{}",
            text::digest(format!("{}/{}.{}/{}", meta.ino(), meta.mtime(), meta.mtime_nsec(), path.display()))
        );
        Ok(Self {
            path: path.into(),
            id,
            at: written.unwrap_or(meta.modified()?.try_into()?).max(Timestamp::UNIX_EPOCH),
        })
    }
}

impl Spool {
    pub fn root() -> PathBuf {
        store::home().join("spool")
    }

    pub fn secretary() -> Self {
        Self { name: SECRETARY.into() }
    }

    pub fn of(id: &AgentId) -> Self {
        Self { name: format!("agent-{id}") }
    }

    /// The secretary's first. Folders that other tools keep here are not ours.
    pub fn all() -> Vec<Self> {
        let names =
            store::list(&Self::root()).filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        [Self::secretary()]
            .into_iter()
            .chain(names.filter(|name| name.starts_with("agent-")).map(|name| Self { name }))
            .collect()
    }

    /// `None` for the secretary's queue.
    pub(super) fn agent(&self) -> Option<AgentId> {
        self.name.strip_prefix("agent-").map(AgentId::new)
    }

    pub fn folder(&self) -> PathBuf {
        Self::root().join(&self.name)
    }

    pub(super) fn receiver<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Agent> {
        let mut running = snapshot.agents.iter().filter(|agent| agent.is_running());
        let Some(id) = self.agent() else {
            return running.find(|agent| agent.secretary);
        };
        // A prompt may be queued before its agent has an id, and format 1 knows only processes.
        let has_key = |agent: &&Agent| {
            // A pane may show any of a daemon's conversations.
            let pane = agent.pane.as_ref().filter(|_| agent.hosting.is_none());
            let launcher = pane.and_then(|pane| Some(pane.process.as_ref()?.id()));
            agent.process.iter().chain(&launcher).any(|process| AgentId::first_for_process(process) == id)
        };
        let is_an_id = || snapshot.by_id(&id).is_some() || RECORDS.at(&id).exists();
        running.clone().find(|agent| agent.id == id).or_else(|| running.find(has_key).filter(|_| !is_an_id()))
    }

    /// Whether its receiver is lost, or has ended in a way that is not known yet.
    pub fn awaits_resume(&self, snapshot: &Snapshot) -> bool {
        let (index, id) = (&snapshot.basis.index, &self.agent().unwrap_or_default());
        let is_undecided = index.agents.get(id).is_some_and(|tracked| tracked.ended.is_none());
        snapshot.running(id).is_none() && (is_undecided || index.lost.contains_key(id))
    }

    /// The process that one of its messages was sent to.
    pub(super) fn addressee(&self) -> Option<ProcessId> {
        let in_flight = self.in_flight().into_iter().map(|entry| entry.path);
        in_flight.chain(self.files()).find_map(|path| Message::read(&path).ok()?.receiver)
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        store::list(&self.folder())
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
    }

    /// The files that are never read, since their names do not end in `.json`.
    pub(super) fn misnamed(&self) -> Vec<SpoolEntry> {
        let is_misnamed = |path: &PathBuf| path.extension().is_none_or(|extension| extension != "json");
        store::list(&self.folder())
            .filter(is_misnamed)
            .filter_map(|path| SpoolEntry::from_file(&path, None).ok())
            .collect()
    }

    /// Removes what a writer had begun under a hidden name when it was killed. None of it was ever accepted.
    pub fn remove_unfinished(&self) {
        for path in std::fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_abandoned = is_hidden && path.is_file() && store::age(&path) > Some(WRITTEN_WITHIN);
            if is_abandoned && store::remove(&path).is_ok() {
                log!(INFO, "spool.cleaned", file = path.display());
            }
        }
    }

    /// Runs `read` again if a message was claimed or put back meanwhile, since it could miss that one.
    /// It takes no lock, so a reader that is suspended holds nothing up.
    pub(super) fn consistently<T>(&self, read: impl Fn(&[SpoolEntry]) -> T) -> T {
        let mut before = self.in_flight();
        for _ in 0..REREADS {
            let (result, after) = (read(&before), self.in_flight());
            if after == before {
                return result;
            }
            before = after;
        }
        read(&before)
    }

    pub fn is_empty(&self) -> bool {
        self.consistently(|in_flight| in_flight.is_empty() && self.files().next().is_none())
    }

    pub(super) fn depth(&self) -> usize {
        self.consistently(|in_flight| in_flight.len() + self.tally().queued)
    }

    pub(super) fn changed(&self) -> Option<SystemTime> {
        self.folder().metadata().ok()?.modified().ok()
    }

    /// The stored tally holds while nobody else has changed the folder, so that a long queue costs no more.
    fn tally(&self) -> Tally {
        let stored = TALLIES.at(&self.name).load();
        stored.filter(|tally| tally.changed == self.changed()).unwrap_or_else(|| {
            let time = |path: PathBuf| {
                SpoolEntry::from_name(&path).or_else(|| SpoolEntry::from_file(&path, None).ok())
            };
            let times: Vec<Option<Timestamp>> = self.files().map(|path| Some(time(path)?.at)).collect();
            Tally { changed: self.changed(), queued: times.len(), newest: times.into_iter().max().flatten() }
        })
    }

    /// Changes the queue, and with it the tally.
    fn change(&self, change: impl FnOnce(&mut Tally) -> Result<()>) -> Result<()> {
        store::locked("spool", || {
            let mut tally = self.tally();
            change(&mut tally)?;
            tally.changed = self.changed();
            tally.newest = tally.newest.filter(|_| tally.queued > 0);
            // A tally that cannot be stored is only one to be made again.
            let _ = TALLIES.at(&self.name).save(&tally);
            Ok(())
        })
    }

    pub(super) fn check_room(&self) -> Result<()> {
        self.tally().check_room()
    }

    pub(super) fn accept(&self, message: &Message) -> Result<()> {
        self.change(|tally| {
            tally.check_room()?;
            // The time in its name gives its place, which is last even if the clock has been set back.
            let newest = tally.newest.max(self.in_flight().last().map(|entry| entry.at));
            let just_after = newest.and_then(|at| at.checked_add(Duration::from_micros(1)).ok());
            let at = Timestamp::now().max(just_after.unwrap_or_default());
            tally.queued += 1;
            tally.newest = Some(at);
            store::save(
                &self.folder().join(SpoolEntry::file_name(at, &message.id)),
                message,
                Durability::Synced,
            )
        })?;
        log!(
            INFO,
            "message.queued",
            id = message.id,
            to = message.to.as_deref().unwrap_or(SECRETARY),
            bytes = message.message.len(),
            queue = self.name
        );
        Ok(())
    }

    /// Lists the queue. Scripts' files that are among `known` are not opened again.
    pub(super) fn scan(&self, known: &[SpoolEntry]) -> Scan {
        let (mut scan, known): (Scan, HashMap<&Path, &SpoolEntry>) =
            (Scan::default(), known.iter().map(|e| (&*e.path, e)).collect());
        for path in self.files() {
            let entry =
                SpoolEntry::from_name(&path).or_else(|| known.get(&*path).map(|&entry| entry.clone()));
            match entry.map_or_else(|| SpoolEntry::from_file(&path, Message::read(&path)?.written()), Ok) {
                Ok(entry) => scan.sound.push(entry),
                Err(error) => match path.symlink_metadata() {
                    Ok(meta)
                        if meta.is_file()
                            && store::age(&path) < Some(SETTLE)
                            && (meta.len() < crate::model::message::LIMIT as u64
                                || error.is::<serde_json::Error>()) =>
                    {
                        scan.unsettled = true
                    }
                    Ok(_) => scan.unsound.push((path, format!("{error:#}"))),
                    Err(_) => {}
                },
            }
        }
        scan.sound.sort_by(|a, b| (a.at, &a.path).cmp(&(b.at, &b.path)));
        scan
    }

    fn listed(&self, folder: &str) -> Vec<SpoolEntry> {
        let entry =
            |path: PathBuf| SpoolEntry::from_name(&path).or_else(|| SpoolEntry::from_file(&path, None).ok());
        let mut entries: Vec<SpoolEntry> =
            store::list(&self.folder().join(folder)).filter_map(entry).collect();
        entries.sort_by_key(|entry| (entry.at, entry.id.clone()));
        entries
    }

    pub(super) fn in_flight(&self) -> Vec<SpoolEntry> {
        self.listed(".inflight")
    }

    /// The message with this id, if it is queued or in flight.
    pub(super) fn find(&self, id: &str) -> Option<SpoolEntry> {
        self.in_flight().into_iter().chain(self.scan(&[]).sound).find(|entry| entry.id == id)
    }

    pub(super) fn set_aside_files(&self) -> Vec<SpoolEntry> {
        self.listed(".quarantine")
    }

    /// Moves a file, counting it out of the queue or into it.
    fn shift(&self, from: &Path, to: Option<&Path>) -> Result<()> {
        let is_queued = |path: &Path| {
            isize::from(
                path.parent() == Some(&self.folder()) && path.extension().is_some_and(|end| end == "json"),
            )
        };
        let delta = to.map_or(0, is_queued) - is_queued(from);
        self.change(|tally| {
            tally.queued = tally.queued.saturating_add_signed(delta);
            tally.newest = tally.newest.max(to.and_then(SpoolEntry::from_name).map(|entry| entry.at));
            to.map_or_else(|| store::remove(from), |to| store::rename(from, to))
        })
    }

    /// A script's file gets a name of ours here, so that its next one can never take its place.
    pub(super) fn claim(&self, entry: &SpoolEntry) -> Result<()> {
        self.shift(
            &entry.path,
            Some(&self.folder().join(".inflight").join(SpoolEntry::file_name(entry.at, &entry.id))),
        )
    }

    pub(super) fn put_back(&self, entry: &SpoolEntry) -> Result<SpoolEntry> {
        let path = self.folder().join(SpoolEntry::file_name(entry.at, &entry.id));
        self.shift(&entry.path, Some(&path))?;
        Ok(SpoolEntry { path, ..entry.clone() })
    }

    pub(super) fn end(&self, entry: &SpoolEntry, end: MessageEnd) -> Result<()> {
        receipts::close(&entry.id, end)?;
        log!(INFO, &format!("message.{}", end.name()), id = entry.id, queue = self.name);
        self.shift(&entry.path, None)
    }

    /// Removes a message that has been queued anew.
    pub(super) fn discard(&self, entry: &SpoolEntry) -> Result<()> {
        self.shift(&entry.path, None)
    }

    pub(super) fn set_aside(&self, path: &Path, why: &str) -> Result<()> {
        let mut to = self.folder().join(".quarantine").join(path.file_name().unwrap_or_default());
        if to.symlink_metadata().is_ok() {
            to.set_extension(format!("{}.json", text::random(4)));
        }
        let id = SpoolEntry::from_name(path).map(|entry| entry.id);
        id.iter().try_for_each(|id| receipts::set_aside(id, why))?;
        self.shift(path, Some(&to))?;
        log!(
            WARN,
            "message.quarantined",
            id = id.as_deref().unwrap_or("-"),
            reason = why,
            file = to.display(),
            queue = self.name
        );
        Ok(())
    }

    /// Queues again what was set aside only because its receiver had exited.
    pub(super) fn restore(&self, is_wanted: impl Fn() -> bool) -> Result<()> {
        for entry in
            self.set_aside_files().iter().filter(|entry| receipts::awaits_receiver(&entry.id) && is_wanted())
        {
            receipts::reopen(&entry.id)?;
            self.put_back(entry)?;
            log!(INFO, "message.restored", id = entry.id, queue = self.name);
        }
        Ok(())
    }

    /// Removes the folders of a receiver that is gone, if they are empty.
    pub(super) fn retire(&self) {
        let _ = store::locked("spool", || {
            for folder in [self.folder().join(".inflight"), self.folder().join(".quarantine"), self.folder()]
            {
                let _ = std::fs::remove_dir(folder);
            }
            TALLIES.at(&self.name).remove()
        });
    }
}
