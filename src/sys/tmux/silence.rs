//! Knows without waiting that a server will not answer, so that a frozen one costs a process one timeout at most.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::io::Errno;
use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketType};

use crate::sys::process::{self, Info, ProcessId};

enum Known {
    /// Who listens there.
    Server(ProcessId),
    /// It has let a request time out. It closes this connection as soon as it runs again.
    Unanswered(OwnedFd),
}

fn known() -> MutexGuard<'static, BTreeMap<PathBuf, Known>> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Known>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The system accepts a connection even while the server does not run, until too many are waiting.
pub(super) fn knock(socket: &Path) -> Result<OwnedFd, Errno> {
    let connection = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&connection, rustix::io::FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&connection, true)?;
    rustix::net::connect(&connection, &SocketAddrUnix::new(socket)?).map(|()| connection)
}

pub(super) fn is_silent(socket: &Path) -> bool {
    let mut known = known();
    match known.get(socket) {
        Some(Known::Unanswered(connection))
            if rustix::io::read(connection, &mut [0]) == Err(Errno::AGAIN) =>
        {
            return true;
        }
        // A new server may have taken the socket of one that is suspended.
        Some(Known::Server(server)) if server.info().is_some_and(|info| !info.suspended) => return false,
        _ => known.remove(socket),
    };
    let server = match knock(socket) {
        Ok(connection) => process::peer(&connection).and_then(Info::of),
        Err(error) => return error == Errno::AGAIN,
    };
    known.extend(server.as_ref().map(|server| (socket.into(), Known::Server(server.id()))));
    server.is_some_and(|server| server.suspended)
}

pub(super) fn note_timeout(socket: &Path) {
    let connection =
        knock(socket).ok().filter(|connection| rustix::net::shutdown(connection, Shutdown::Write).is_ok());
    known().extend(connection.map(|connection| (socket.into(), Known::Unanswered(connection))));
}

#[test]
fn a_server_that_has_timed_out_is_silent_until_it_takes_a_connection() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("s");
    let server = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    note_timeout(&socket);
    assert!(is_silent(&socket));
    server.accept().unwrap().0.shutdown(std::net::Shutdown::Both).unwrap();
    assert!(!is_silent(&socket));
}
