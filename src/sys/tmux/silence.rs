//! Knows without waiting that a server will not answer, so that a frozen one costs a single timeout.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketType};

use crate::sys::process::{self, Info, ProcessId};
use crate::sys::store::{self, Format, Place, Plain, Writing};
use crate::sys::{clock, text};

/// How long a server that another process found silent is given to show that it runs again.
const CLOSES_WITHIN: Duration = Duration::from_millis(100);

enum KnownSilence {
    /// Who listens there.
    Server(ProcessId),
    /// It has let a request time out, and was then sent this probe.
    Unanswered(OwnedFd),
}

fn known() -> MutexGuard<'static, BTreeMap<PathBuf, KnownSilence>> {
    static KNOWN: Mutex<BTreeMap<PathBuf, KnownSilence>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The system accepts a connection even while the server does not run, until too many are waiting.
pub(super) fn knock(socket: &Path) -> Result<OwnedFd, Errno> {
    let connection = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&connection, rustix::io::FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&connection, true)?;
    rustix::net::connect(&connection, &SocketAddrUnix::new(socket)?).map(|()| connection)
}

/// A connection with nothing to say, which the server closes as soon as it runs.
fn probe(socket: &Path) -> Option<OwnedFd> {
    knock(socket).ok().filter(|connection| rustix::net::shutdown(connection, Shutdown::Write).is_ok())
}

fn is_closed(probe: &OwnedFd) -> bool {
    rustix::io::read(probe, &mut [0]) != Err(Errno::AGAIN)
}

/// Tells other processes of a timeout, until one of them sees the server run.
pub const SILENT_SERVERS: Format<Plain, str> =
    Format::plain("silent-server", Place::Local("silent-servers/*"), Writing::Replaced);

fn warning(socket: &Path) -> store::File<Plain> {
    SILENT_SERVERS.at(&text::digest(socket.as_os_str().as_encoded_bytes()))
}

pub(super) fn is_silent(socket: &Path) -> bool {
    let warning = warning(socket);
    if !matches!(known().get(socket), Some(KnownSilence::Unanswered(_))) && warning.exists() {
        let probe = probe(socket);
        clock::poll(CLOSES_WITHIN, || probe.as_ref().is_none_or(is_closed).then_some(()));
        remember(socket, probe);
    }
    let mut known = known();
    match known.get(socket) {
        Some(KnownSilence::Unanswered(probe)) if !is_closed(probe) => return true,
        Some(KnownSilence::Unanswered(_)) => drop(warning.remove()),
        // A new server may have taken the socket of one that is suspended.
        Some(KnownSilence::Server(server)) if server.info().is_some_and(|info| !info.suspended) => {
            return false;
        }
        _ => {}
    }
    known.remove(socket);
    let server = match knock(socket) {
        Ok(connection) => process::peer(&connection).and_then(Info::of),
        Err(error) => return error == Errno::AGAIN,
    };
    known.extend(server.as_ref().map(|server| (socket.into(), KnownSilence::Server(server.id()))));
    server.is_some_and(|server| server.suspended)
}

fn remember(socket: &Path, probe: Option<OwnedFd>) {
    match probe {
        Some(probe) => known().insert(socket.into(), KnownSilence::Unanswered(probe)),
        None => known().remove(socket),
    };
}

/// Remembers a timeout in this process, and with `warns_others` in every other one.
pub(super) fn note_timeout(socket: &Path, warns_others: bool) {
    remember(socket, probe(socket));
    if warns_others {
        let _ = warning(socket).mark();
    }
}
