//! Processes: who they are, whether they live, and the only code that signals one.

mod births;
mod cache;
pub mod daemon;
mod detach;
mod env;
mod exits;
mod identity;
pub mod kind;
#[cfg(any(target_os = "macos", test))]
mod kinfo;
pub mod measure;
#[cfg(any(target_os = "macos", test))]
mod procargs;
mod run;
pub mod sandbox;
pub mod shell;
pub mod suspension;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;
mod table;

use std::hash::{Hash, Hasher};
use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use rustix::io::Errno;

pub use births::Births;
pub use cache::StatCache;
pub use detach::{in_own_scope, leave_session, spawn_unwatched};
pub use env::{Env, is_of_login, is_of_pane, is_runnable, on_path};
pub use exits::Exits;
pub use identity::{Info, ProcessId, Tick};
pub use run::{Ran, run, run_with_files};
pub use rustix::process::Signal;
pub use system::{
    command_line, cwd, executable, is_confined, is_out_of_sight, open_files, started_as, stdin_is_terminal,
};
pub use table::Table;

use crate::sys::key::key;
use identity::probe;

key! {
/// Stands for one process, for all time.
ProcessKey
}

impl Tick {
    pub fn now() -> Self {
        system::now()
    }

    /// Roughly the moment at which the wall clock showed `time`.
    pub fn at(time: Timestamp) -> Self {
        Self(Self::now().0.saturating_sub(super::clock::since(time).as_micros() as u64))
    }

    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_micros() as u64))
    }

    pub fn elapsed(self) -> Duration {
        Duration::from_micros(Self::now().0.saturating_sub(self.0))
    }

    /// Roughly when this was on the wall clock. Never use it for identity: it moves when the clock is set.
    pub fn wall(self) -> Timestamp {
        super::clock::now() - self.elapsed()
    }
}

/// Gone, alive and unknown are three answers: only `Gone` may lead to closing or forgetting anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Alive,
    Gone,
    Unknown,
}

impl PartialEq for ProcessId {
    fn eq(&self, other: &Self) -> bool {
        (self.pid, self.start, &self.space, &self.boot) == (other.pid, other.start, &other.space, &other.boot)
    }
}

impl Hash for ProcessId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.pid, self.start).hash(state);
    }
}

static BOOT_SESSION: LazyLock<Option<u32>> = LazyLock::new(system::boot_session);

fn here() -> &'static (String, String) {
    identity::HERE.get_or_init(|| {
        let (space, boot) = system::space_and_boot();
        (super::text::digest(space), super::text::digest(boot))
    })
}

/// Names this host and pid namespace.
pub fn namespace() -> &'static str {
    &here().0
}

impl ProcessId {
    pub fn life(&self) -> Life {
        if self.space != here().0 {
            return Life::Unknown;
        }
        match cache::stat(self.pid) {
            _ if !self.is_of_boot(&here().1, *BOOT_SESSION) => Life::Gone,
            Ok(Some(info)) if info.start == self.start && info.exit.is_none() => Life::Alive,
            Ok(_) => Life::Gone,
            Err(_) => Life::Unknown,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.life() == Life::Alive
    }

    pub fn is_gone(&self) -> bool {
        self.life() == Life::Gone
    }

    /// The same, whatever a `StatCache` remembers.
    pub fn is_gone_by_now(&self) -> bool {
        cache::forget(self.pid);
        self.is_gone()
    }

    /// Stands for the host and pid namespace that it ran in.
    pub fn namespace(&self) -> &str {
        &self.space
    }

    /// Whether it ran on this host, in this namespace, since this boot.
    pub fn is_local(&self) -> bool {
        self.space == here().0 && self.is_of_boot(&here().1, *BOOT_SESSION)
    }

    fn is_of_boot(&self, boot: &str, session: Option<u32>) -> bool {
        self.boot == boot && self.boot_session.zip(session).is_none_or(|(then, now)| then == now)
    }

    /// What the system says of it now; `None` unless it is alive.
    pub fn info(&self) -> Option<Info> {
        Info::of(self.pid).filter(|info| self.is_local() && info.start == self.start)
    }

    /// What it knows itself as, if it runs in a pid namespace below ours.
    pub fn inside_sandbox(&self) -> Option<Self> {
        let namespace = sandbox::namespace(self.pid).filter(|_| self.is_alive())?;
        let space = system::space_of(&sandbox::path(self.pid, "/etc/machine-id".as_ref()), &namespace);
        Some(Self {
            pid: sandbox::inner_pid(self.pid)?,
            space: super::text::digest(space).into(),
            ..self.clone()
        })
    }

    /// A short name, fit for a file.
    pub fn key(&self) -> ProcessKey {
        ProcessKey::new(super::text::digest(format!(
            "{}/{}/{}/{}",
            self.space, self.boot, self.pid, self.start.0
        )))
    }

    /// Signals this very process. One that has gone, or whose pid has passed on, is left alone.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        system::signal(self, signal).or_else(|error| if self.is_gone() { Ok(()) } else { Err(error) })
    }

    fn raw(&self) -> io::Result<rustix::process::Pid> {
        let pid = i32::try_from(self.pid).ok().and_then(rustix::process::Pid::from_raw);
        pid.ok_or_else(|| io::ErrorKind::InvalidInput.into())
    }
}

impl Info {
    /// `None` for a zombie too.
    pub fn of(pid: u32) -> Option<Self> {
        cache::stat(pid).ok().flatten().filter(|info| info.exit.is_none())
    }

    pub fn id(&self) -> ProcessId {
        ProcessId {
            pid: self.pid,
            start: self.start,
            space: namespace().into(),
            boot: here().1.as_str().into(),
            boot_session: *BOOT_SESSION,
        }
    }

    /// This process, then its parent, and so on up. Each step is read only when asked for.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        let (mut first, mut above) = (Some(self), 0);
        let next = move || first.take().or_else(|| Self::of(above)).inspect(|info| above = info.parent);
        std::iter::from_fn(next).take(64)
    }

    /// A sandbox may start a new session, which has no terminal of its own and reads that of its launcher.
    pub fn holds_foreground(&self) -> bool {
        if self.terminal.is_some() || sandbox::namespace(self.pid).is_none() {
            return self.foreground == Some(self.group);
        }
        let launcher = self.clone().lineage().find(|above| above.terminal.is_some());
        launcher.is_some_and(|launcher| {
            launcher.holds_foreground() && sandbox::reads_terminal_of(self.pid, &launcher)
        })
    }

    /// Whether it has left its parent's session, or been adopted by a parent in another.
    pub fn is_detached(&self) -> bool {
        self.parent == 1 || Self::of(self.parent).is_none_or(|parent| parent.session != self.session)
    }
}

/// Its command line without the empty words, which are mostly the padding of one that was overwritten.
pub fn argv(pid: u32) -> Vec<String> {
    let mut words = command_line(pid);
    words.retain(|word| !word.is_empty());
    words
}

/// The path of our own program, at which an upgrade may have put a newer one.
pub fn own_binary() -> anyhow::Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find our own binary")?;
    // Linux marks the path of a program that was replaced while it ran.
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}

pub fn own_id() -> anyhow::Result<ProcessId> {
    Ok(Info::of(std::process::id()).context("cannot read our own process")?.id())
}

/// This process and its ancestors.
pub fn own_lineage() -> impl Iterator<Item = Info> {
    Info::of(std::process::id()).into_iter().flat_map(Info::lineage)
}

/// Whether a bare pid names a live process now.
pub fn pid_life(pid: u32) -> Life {
    match cache::stat(pid) {
        Ok(Some(Info { exit: None, .. })) => Life::Alive,
        Ok(_) => Life::Gone,
        Err(_) => Life::Unknown,
    }
}

/// Whether the process with this pid is another user's, such as `sudo`.
pub fn is_other_users(pid: u32) -> bool {
    probe(pid) == Err(Errno::PERM)
}

/// The pid at the other end of a Unix socket. There is none for a process in a pid namespace that cannot be seen.
pub fn peer(connection: &impl std::os::fd::AsRawFd) -> Option<u32> {
    // On both systems the answer begins with the pid.
    let (mut answer, (level, option)) = ([0u32; 3], system::PEER_OPTION);
    let mut length = size_of_val(&answer) as libc::socklen_t;
    // SAFETY: both pointers are to live locals, and `length` is the size of the first. std has no stable way to ask.
    let status = unsafe {
        libc::getsockopt(connection.as_raw_fd(), level, option, answer.as_mut_ptr().cast(), &mut length)
    };
    Some(answer[0]).filter(|&pid| status == 0 && pid != 0)
}

pub fn is_suspended(pid: u32) -> bool {
    Info::of(pid).is_some_and(|info| info.suspended)
}

/// The wait status of a process that has ended and was not yet reaped.
pub fn unreaped_status(pid: u32) -> Option<i32> {
    cache::stat(pid).ok()??.exit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_alone_is_not_an_identity() {
        let me = own_lineage().next().unwrap().id();
        assert_eq!(me.life(), Life::Alive);
        assert_eq!(ProcessId { start: Tick(1), ..me.clone() }.life(), Life::Gone);
        assert_eq!(ProcessId { boot: "other".into(), ..me.clone() }.life(), Life::Gone);
        assert_eq!(ProcessId { space: "other".into(), boot: "other".into(), ..me }.life(), Life::Unknown);
    }

    #[test]
    fn a_boot_session_tells_boots_apart_and_a_record_without_one_keeps_its_identity() {
        let me = own_lineage().next().unwrap().id();
        let old = ProcessId { boot_session: None, ..me.clone() };
        let new = ProcessId { boot_session: Some(1), ..me.clone() };
        assert!(old == new && old.key() == new.key() && old.is_of_boot(&me.boot, Some(2)));
        assert!(new.is_of_boot(&me.boot, Some(1)) && new.is_of_boot(&me.boot, None));
        assert!(!new.is_of_boot(&me.boot, Some(2)));
    }

    #[test]
    fn a_signal_reaches_only_the_process_meant_and_a_zombie_is_gone() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let id = Info::of(child.id()).unwrap().id();
        ProcessId { start: Tick(1), ..id.clone() }.signal(Signal::KILL).unwrap();
        id.signal(Signal::TERM).unwrap();
        assert!(crate::sys::clock::poll(Duration::from_secs(10), || id.is_gone().then_some(())).is_some());
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap()), Some(15));
    }
}
