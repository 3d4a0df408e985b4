//! Sleeping until a process ends, a file changes, a signal comes or a deadline passes.

use std::collections::{BTreeSet, HashSet};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::engine::queue::{Spool, receipts};
use crate::engine::registry::vouchers;
use crate::model::mod_report::RELAYED;
use crate::observe::hook_record::HOOK_RECORDS;
use crate::observe::sleep::SLEEPS;
use crate::observe::snapshot::Snapshot;
use crate::observe::teams::file;
use crate::observe::teams::spawns::SPAWNS;
use crate::observe::unread::UNREAD;
use crate::observe::{kept, tap};
use crate::sys::process::{Exits, ProcessId};
use crate::sys::store::{self, log};

/// While a person types, the screen is read this often.
const TYPING_PACE: Duration = Duration::from_millis(300);

/// Wakes the watcher from another thread.
#[derive(Clone)]
pub struct WakeHandle(Arc<UnixStream>);

impl WakeHandle {
    pub fn wake(&self) {
        // If the pipe is full, the watcher has been woken already.
        let _ = self.0.as_ref().write(&[0]);
    }

    /// Wakes it once for all the calls of the next moments.
    fn wake_soon(&self, is_due: &Arc<AtomicBool>) {
        if !is_due.swap(true, Ordering::Relaxed) {
            let (handle, is_due) = (self.clone(), is_due.clone());
            std::thread::spawn(move || {
                std::thread::sleep(TYPING_PACE);
                is_due.store(false, Ordering::Relaxed);
                handle.wake();
            });
        }
    }
}

pub struct Waker {
    wakeups: UnixStream,
    pub handle: WakeHandle,
    /// `None` if the system has no watches to spare. We then poll.
    files: Option<RecommendedWatcher>,
    folders: BTreeSet<PathBuf>,
    /// Folders that the system would not watch. macOS allows about twenty, and Linux has a limit per user.
    refused: BTreeSet<PathBuf>,
    terminals: BTreeSet<PathBuf>,
    exits: Exits,
    told: Arc<AtomicBool>,
}

impl Waker {
    pub fn new() -> Result<Self> {
        let (wakeups, handle) = UnixStream::pair()?;
        wakeups.set_nonblocking(true)?;
        handle.set_nonblocking(true)?;
        let told = Arc::default();
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&told))?;
            signal_hook::low_level::pipe::register(signal, handle.try_clone()?)?;
        }
        let handle = WakeHandle(handle.into());
        let handle_for_files = handle.clone();
        // The top of the state folder also holds our log, and the client's own files.
        let matters = |path: &PathBuf| path.parent() != Some(store::home()) || *path == file::path();
        let is_due = Arc::default();
        let on_change = move |event: notify::Result<notify::Event>| {
            let is_output =
                |event: &notify::Event| event.paths.iter().any(|path| path.starts_with("/dev/pts"));
            if event.as_ref().is_ok_and(is_output) {
                handle_for_files.wake_soon(&is_due);
            } else if event.map_or(true, |event| event.need_rescan() || event.paths.iter().any(matters)) {
                handle_for_files.wake();
            }
        };
        let files = RecommendedWatcher::new(
            on_change,
            notify::Config::default().with_event_kinds(EventKindMask::CORE),
        );
        let files = log::failure("watch.polling", files.map_err(Into::into));
        Ok(Self {
            wakeups,
            handle,
            files,
            folders: BTreeSet::new(),
            refused: BTreeSet::new(),
            terminals: BTreeSet::new(),
            exits: Exits::default(),
            told,
        })
    }

    pub fn was_told_to_stop(&self) -> bool {
        self.told.load(Ordering::Relaxed)
    }

    pub fn watch_state(&mut self) {
        for folder in [
            store::home().into(),
            HOOK_RECORDS.folder(),
            tap::HEARD.folder(),
            RELAYED.folder(),
            SPAWNS.folder(),
            kept::KEPT.folder(),
            SLEEPS.folder(),
            UNREAD.folder(),
            Spool::root(),
            Spool::secretary().folder(),
            receipts::RECEIPTS.folder(),
            vouchers::VOUCHERS.folder(),
        ] {
            log::failure("state.failed", store::make_dir(&folder));
            self.watch(folder);
        }
    }

    /// True if this begins the watch, so that a change may have been missed.
    pub fn watch(&mut self, folder: PathBuf) -> bool {
        let Some(files) = self.files.as_mut().filter(|_| !self.folders.contains(&folder)) else {
            return false;
        };
        let answer = files.watch(&folder, RecursiveMode::NonRecursive);
        self.note(folder, answer.is_ok())
    }

    fn note(&mut self, folder: PathBuf, is_watched: bool) -> bool {
        if is_watched {
            self.refused.remove(&folder);
            return self.folders.insert(folder);
        }
        if folder.exists() {
            self.refused.insert(folder);
        }
        false
    }

    /// A watch ends with its folder, which may be made again. Until it is given up, it counts towards the limit.
    fn forget_removed(&mut self) {
        self.refused.retain(|folder| folder.exists());
        for folder in self.folders.extract_if(.., |folder| !folder.exists()) {
            if let Some(files) = &mut self.files {
                let _ = files.unwatch(&folder);
            }
        }
    }

    /// Only its screen tells that an agent at rest has left a wide mode. Linux reports what a terminal is sent.
    fn watch_terminals(&mut self, snapshot: &Snapshot) {
        let Some(files) = self.files.as_mut().filter(|_| cfg!(target_os = "linux")) else { return };
        let at_rest = vouchers::wide_agents(snapshot).filter(|(agent, _)| agent.state.is_at_rest());
        let wanted: BTreeSet<PathBuf> =
            at_rest.filter_map(|(agent, _)| Some(agent.pane.as_ref()?.tty.clone())).collect();
        // Where either call fails, the sweep reads the screen.
        self.terminals.difference(&wanted).for_each(|terminal| _ = files.unwatch(terminal));
        wanted
            .difference(&self.terminals)
            .for_each(|terminal| _ = files.watch(terminal, RecursiveMode::NonRecursive));
        self.terminals = wanted;
    }

    /// What is not watched is polled.
    fn longest_sleep(&self) -> Duration {
        match &self.files {
            None => Duration::from_millis(250),
            Some(_) if !self.refused.is_empty() => Duration::from_secs(1),
            Some(_) => Duration::MAX,
        }
    }

    /// Sleeps for `limit` at most. `work` is how long the last pass took. False if nothing has woken it.
    pub fn wait(
        &mut self,
        snapshot: &Snapshot,
        processes: &HashSet<ProcessId>,
        limit: Duration,
        work: Duration,
    ) -> bool {
        let began = Instant::now();
        let folders = snapshot.agents.iter().filter_map(|agent| agent.client.status_folder(&agent.home));
        let folders: BTreeSet<PathBuf> = folders.chain(Spool::all().iter().map(Spool::folder)).collect();
        self.forget_removed();
        self.watch_terminals(snapshot);
        let is_new = folders.into_iter().filter(|folder| self.watch(folder.clone())).count() > 0;
        if self.exits.follow(processes) && !is_new {
            self.exits.wait(self.wakeups.as_fd(), limit.min(self.longest_sleep()));
        }
        let mut is_woken = began.elapsed() < limit;
        std::thread::sleep(rest(work, limit).saturating_sub(began.elapsed()));
        while self.wakeups.read(&mut [0; 256]).is_ok_and(|length| length > 0) {
            is_woken = true;
        }
        is_woken
    }
}

/// The least time between two passes. However many events come, passes take about a quarter of our time.
/// A step that is due within `limit`, such as the Enter after a paste, is not put off for that.
fn rest(work: Duration, limit: Duration) -> Duration {
    (3 * work).min(limit).clamp(Duration::from_millis(10), Duration::from_millis(200))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rest_ends_when_a_step_is_due_and_is_never_skipped() {
        let rest = |work, limit| rest(Duration::from_millis(work), Duration::from_millis(limit)).as_millis();
        assert_eq!([rest(30, 5000), rest(900, 5000), rest(30, 20), rest(30, 0)], [90, 200, 20, 10]);
    }

    #[test]
    fn a_folder_that_the_system_will_not_watch_is_polled_for_as_long_as_it_exists() {
        let (wakeups, handle) = UnixStream::pair().unwrap();
        let mut waker = Waker {
            wakeups,
            handle: WakeHandle(handle.into()),
            files: Some(notify::recommended_watcher(|_| {}).unwrap()),
            folders: BTreeSet::new(),
            refused: BTreeSet::new(),
            terminals: BTreeSet::new(),
            exits: Exits::default(),
            told: Arc::default(),
        };
        let folder = tempfile::tempdir().unwrap();
        waker.note(folder.path().join("missing"), false);
        assert_eq!(waker.longest_sleep(), Duration::MAX);
        waker.note(folder.path().into(), false);
        assert_eq!(waker.longest_sleep(), Duration::from_secs(1));
        drop(folder);
        waker.forget_removed();
        assert_eq!(waker.longest_sleep(), Duration::MAX);
    }
}
