//! A client's inbox socket. The system keeps whatever is posted until the client reads it, however long that takes.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

use super::instance::Instance;
use crate::model::screen::Screen;
use crate::sys::clock;

/// A client whose agents take a message without any key.
pub trait Inbox: Sync {
    fn socket(&self, agent: &Instance) -> Option<PathBuf>;

    /// False if the client would now hold a message behind a dialog, or refuse it.
    fn is_open(&self, agent: &Instance, last_mode: Option<&str>, screen: &Screen) -> bool;

    fn encode(&self, text: &str) -> String;
}

/// A client that is reading takes the longest message well within this time.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

pub enum PostError {
    /// Nothing was sent, because the client has let too many connections pile up.
    Full,
    NotSent(io::Error),
    /// The client may yet read what was written.
    Interrupted(io::Error),
}

/// Never waits: a blocking `connect` to a full inbox does not return until the client reads.
pub(super) fn connect(path: &Path) -> io::Result<UnixStream> {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    Ok(socket.into())
}

pub fn post(path: &Path, bytes: &[u8]) -> Result<(), PostError> {
    let stream = connect(path).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => PostError::Full,
        _ => PostError::NotSent(error),
    })?;
    write(stream, bytes)
}

/// For a socket or a pipe that does not wait.
pub(super) fn write(mut stream: impl Write, mut bytes: &[u8]) -> Result<(), PostError> {
    let written = clock::poll(WRITE_TIMEOUT, || {
        while !bytes.is_empty() {
            match stream.write(bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(()))
    });
    written.unwrap_or(Err(ErrorKind::TimedOut.into())).map_err(PostError::Interrupted)
}

/// An empty connection. The client closes it only after it has read every earlier one.
pub struct Probe(UnixStream);

impl Probe {
    pub fn send(path: &Path) -> io::Result<Self> {
        let stream = connect(path)?;
        stream.shutdown(Shutdown::Write)?;
        Ok(Self(stream))
    }

    pub fn is_answered(&mut self) -> bool {
        !self.0.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}
