//! The payload on standard input, which may be empty, endless, slow or never closed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::clients::Payload;

const LIMIT: usize = 64 << 20;
/// A writer that is silent for this long has finished, though it keeps its end open.
const SILENCE: Duration = Duration::from_secs(2);
/// What has not come by then is not waited for.
const READ_TIMEOUT: Duration = Duration::from_secs(3);

pub fn read() -> Result<Payload> {
    let bytes = read_bytes()?;
    ensure!(!bytes.trim_ascii().is_empty(), "the payload is empty");
    let payload = Payload::parse(bytes).context("the payload is not JSON")?;
    ensure!(payload.value.is_object(), "the payload is not a JSON object");
    Ok(payload)
}

fn read_bytes() -> Result<Vec<u8>> {
    let (stdin, began, mut bytes) = (rustix::stdio::stdin(), Instant::now(), Vec::with_capacity(4096));
    while let Some(left) = READ_TIMEOUT.checked_sub(began.elapsed()) {
        let timeout = Timespec::try_from(left.min(SILENCE))?;
        // macOS cannot poll every kind of file, and then says so at once.
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&timeout)) == Ok(0) {
            break;
        }
        if bytes.len() == bytes.capacity() {
            let more = bytes.len().min(LIMIT + 1 - bytes.len());
            bytes.try_reserve_exact(more).context("there is no memory for the payload, so it was dropped")?;
        }
        match rustix::io::read(stdin, rustix::buffer::spare_capacity(&mut bytes)) {
            Ok(0) => break,
            Ok(_) | Err(Errno::INTR | Errno::AGAIN) => {
                ensure!(bytes.len() <= LIMIT, "the payload is over 64 MiB, and was dropped")
            }
            Err(error) => bail!("cannot read the payload: {error}"),
        }
    }
    Ok(bytes)
}
