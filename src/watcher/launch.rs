//! Starting the one watcher, and handing over to a newer one.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::engine::far_hosts;
use crate::observe::caller;
use crate::observe::namespaces::{self, HOLDERS, Holder};
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, Env, ProcessId, Signal};
use crate::sys::store::{Lock, log};
use crate::sys::{paths, text};

/// What the watcher keeps of its starter's environment, which may hold an agent's keys.
const KEPT: &[&str] =
    &["HOME", "PATH", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"];
const KEPT_PREFIXES: &[&str] =
    &["LC_", "XDG_", "DBUS_", "PULSE_", "PIPEWIRE_", "SSH_AUTH_", "KRB5", "SSL_CERT_", "SUPERVISE_"];
/// Resolved first, since the watcher runs in `/`.
const KEPT_PATHS: &[&str] = &["SUPERVISE_HOME", "SUPERVISE_CONFIG", "TMUX_TMPDIR", "SSL_CERT_FILE"];

/// Even an idle watcher shows life every five seconds, and a silent tmux server adds three.
const STALLED_AFTER: Duration = Duration::from_secs(20);

fn version() -> Vec<u32> {
    env!("CARGO_PKG_VERSION").split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

pub(super) fn lock_name() -> String {
    namespaces::watcher_lock(process::namespace())
}

/// Says who the watcher is, and shows that it is making progress.
pub(super) struct Heartbeat(Holder);

impl Heartbeat {
    pub fn start() -> Result<Self> {
        let process = process::own_lineage().next().context("cannot read our own process")?.id();
        let mut heartbeat = Self(Holder { process, release: version(), passed: None });
        heartbeat.store().map(|()| heartbeat)
    }

    pub fn beat(&mut self) {
        // The file is rewritten in place, which even a full disk allows.
        log::failure("state.failed", self.store());
    }

    fn store(&mut self) -> Result<()> {
        self.0.passed = Some(Monotonic::now());
        HOLDERS.at(process::namespace()).save(&self.0)
    }
}

fn holder() -> Option<Holder> {
    let holder: Holder = HOLDERS.at(process::namespace()).load()?;
    (holder.process.is_alive() && namespaces::is_active(process::namespace())).then_some(holder)
}

/// The pid of the watcher, if one runs.
pub fn running() -> Option<u32> {
    holder().map(|holder| holder.process.pid)
}

/// A watcher that holds its lock and does no work.
pub struct Stall {
    pub problem: String,
    /// A command that mends it.
    pub fix: String,
}

pub fn stall() -> Option<Stall> {
    let Holder { process: ProcessId { pid, .. }, passed, .. } = holder()?;
    if process::is_suspended(pid) {
        return Some(Stall {
            problem: format!("is suspended (pid {pid})"),
            fix: format!("kill -CONT {pid}"),
        });
    }
    let idle = passed.map(Monotonic::elapsed).filter(|&idle| idle > STALLED_AFTER)?;
    Some(Stall {
        problem: format!("has made no progress for {} (pid {pid})", text::age(idle)),
        fix: format!("kill -KILL {pid} && supervise watch --detach"),
    })
}

fn older_holder() -> Option<ProcessId> {
    HOLDERS
        .at(process::namespace())
        .load()
        .filter(|holder| holder.release < version())
        .map(|holder| holder.process)
}

/// Asks an older watcher to leave, and says how long to wait for the lock.
pub(super) fn make_way() -> Duration {
    match older_holder().filter(ProcessId::is_alive).map(|older| older.signal(Signal::TERM)) {
        Some(Ok(())) => Duration::from_secs(20),
        // A hook that only tests the lock holds it for an instant.
        _ => Duration::from_millis(200),
    }
}

/// Starts a watcher unless one runs. It returns at once either way.
pub fn ensure() -> Result<()> {
    if Lock::open(&lock_name())?.is_held() && older_holder().is_none() || caller::blindness().is_some() {
        return Ok(());
    }
    start_detached(&["watch", "--detach"]).context("cannot start the watcher")
}

/// Starts the process that keeps the connection to this host, unless one runs. It returns at once either way.
pub fn ensure_link(host: &str) -> Result<()> {
    if far_hosts::has_link(host) || caller::is_sandboxed() {
        return Ok(());
    }
    start_detached(&["link", host, "--detach"]).with_context(|| format!("cannot start the link to {host}"))
}

/// The variables that a watcher is started with.
pub(super) fn kept_environment() -> Env {
    let is_kept = |name: &str| {
        KEPT.contains(&name)
            || KEPT_PREFIXES.iter().any(|p| name.starts_with(p))
            || name.to_lowercase().ends_with("_proxy")
    };
    let own = Env::own().only(is_kept);
    let resolved = |&name: &&'static str| Some((name, paths::env_path(name)?.to_string_lossy().into_owned()));
    own.iter()
        .map(|(name, value)| (name, value.to_owned()))
        .chain(KEPT_PATHS.iter().filter_map(resolved))
        .collect()
}

fn start_detached(arguments: &[&str]) -> Result<()> {
    let mut command = Command::new(Binary::own()?.path);
    command.env_clear().envs(kept_environment().iter());
    // The go-between exits at once, so what it starts is no descendant of the agent that asked.
    Ok(process::spawn_unwatched(command.args(arguments).current_dir("/"))?.wait().map(drop)?)
}

/// Starts the watcher in a session of its own.
pub fn detach(stay: bool) -> Result<()> {
    Binary::own()?.start(stay)
}

/// Our own program file, as it was when we looked.
pub struct Binary {
    path: PathBuf,
    stamp: Option<(u64, i64)>,
}

impl Binary {
    pub fn own() -> Result<Self> {
        let path = process::own_binary()?;
        Ok(Self { stamp: Self::stamp(&path), path })
    }

    fn stamp(path: &Path) -> Option<(u64, i64)> {
        path.metadata().ok().map(|meta| (meta.ino(), meta.mtime()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether an upgrade has put another program in its place, and that one runs.
    pub fn is_replaced(&self) -> bool {
        let runs = || {
            process::run(Command::new(&self.path).arg("--version"), b"", Duration::from_secs(5))
                .is_ok_and(|ran| ran.success)
        };
        Self::stamp(&self.path) != self.stamp && runs()
    }

    pub fn start(&self, stay: bool) -> Result<()> {
        self.start_as(&Vec::from_iter(["watch"].into_iter().chain(stay.then_some("--stay"))))
            .context("cannot start the watcher")
    }

    /// Starts it in a session that has no terminal.
    pub fn start_as(&self, arguments: &[&str]) -> Result<()> {
        process::leave_session();
        Ok(process::spawn_unwatched(process::in_own_scope(&self.path).args(arguments)).map(drop)?)
    }
}
