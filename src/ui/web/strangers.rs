//! The connections that have not shown the token. Only so many stay open, or they would use up our descriptors.

use std::collections::VecDeque;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A browser opens six at a time.
const MOST: usize = 48;

#[derive(Default)]
pub struct Strangers(Mutex<VecDeque<(SocketAddr, TcpStream)>>);

impl Strangers {
    fn all(&self) -> MutexGuard<'_, VecDeque<(SocketAddr, TcpStream)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a new connection, and ends the oldest if there are too many.
    pub fn add(&self, stream: &tokio::net::TcpStream) -> std::io::Result<()> {
        let mut all = self.all();
        if all.len() >= MOST {
            let _ = all.pop_front().map(|(_, oldest)| oldest.shutdown(Shutdown::Both));
        }
        all.push_back((stream.peer_addr()?, stream.as_fd().try_clone_to_owned()?.into()));
        Ok(())
    }

    pub fn admit(&self, peer: SocketAddr) {
        self.all().retain(|(known, _)| *known != peer);
    }
}
