//! The payload on standard input, which may be empty, endless or never closed.

use std::os::fd::AsFd;

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use serde_json::Value;

const LIMIT: usize = 64 << 20;
/// A writer that is silent for this long has finished, though it keeps its end open.
const SILENCE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

pub fn read() -> Result<Value> {
    let (stdin, mut bytes) = (std::io::stdin(), Vec::with_capacity(8192));
    loop {
        // macOS cannot poll every kind of file, and then says so at once.
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&SILENCE)) == Ok(0) {
            break;
        }
        bytes.reserve(4096);
        match rustix::io::read(stdin.as_fd(), rustix::buffer::spare_capacity(&mut bytes)) {
            Ok(0) => break,
            Ok(_) | Err(Errno::INTR | Errno::AGAIN) => {
                ensure!(bytes.len() <= LIMIT, "the payload is over 64 MiB, and was dropped")
            }
            Err(error) => bail!("cannot read the payload: {error}"),
        }
    }
    ensure!(!bytes.trim_ascii().is_empty(), "the payload is empty");
    let payload = crate::clients::parse_payload(&bytes).context("the payload is not JSON")?;
    ensure!(payload.is_object(), "the payload is not a JSON object");
    Ok(payload)
}
