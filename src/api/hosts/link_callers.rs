//! The commands of this machine that use a link. Each is a connection to its socket.

use std::io::BufReader;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use anyhow::{Context, Result};

use super::connection::Received;
use super::wire::{self, FromFar, ToFar};
use crate::engine::far_hosts;
use crate::sys::store;

pub enum LinkEvent {
    /// It has the number of its connection, since an old one may still have things to say.
    Far(u64, Received),
    Asked(u64, ToFar, SyncSender<FromFar>),
    Left(u64),
}

/// Passes on one caller's request, and writes back its answers. An empty line finds out whether it is still there.
fn attend(mut stream: UnixStream, serial: u64, events: &SyncSender<LinkEvent>) {
    let request = wire::read_line(&mut BufReader::new(&stream))
        .ok()
        .and_then(|line| serde_json::from_slice(&line).ok());
    let (Some(request), (answer, answers)) = (request, mpsc::sync_channel(16 * BACKLOG)) else { return };
    let _ = events.send(LinkEvent::Asked(serial, request, answer));
    loop {
        let line = match answers.recv_timeout(BUSY_PING) {
            Ok(answer) => wire::encode(&answer),
            Err(RecvTimeoutError::Timeout) => b"\n".into(),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if wire::write(&mut stream, &line).is_err() {
            return drop(events.send(LinkEvent::Left(serial)));
        }
    }
}

pub const BUSY_PING: Duration = Duration::from_millis(250);

/// How many messages may wait for a reader, so that a host cannot fill this machine's memory.
pub const BACKLOG: usize = 16;

pub fn listen(host: &str, events: SyncSender<LinkEvent>) -> Result<()> {
    let path = far_hosts::socket(host);
    store::make_dir(&far_hosts::folder()).and_then(|()| store::remove(&path))?;
    let listener = far_hosts::at_socket(host, |path| UnixListener::bind(path))
        .with_context(|| format!("cannot listen at {}", path.display()))?;
    std::thread::spawn(move || {
        for (stream, serial) in listener.incoming().flatten().zip(1..) {
            let events = events.clone();
            std::thread::spawn(move || attend(stream, serial, &events));
        }
    });
    Ok(())
}
