//! The text of a prompt or a message, from an argument and from standard input.

use std::io::{IsTerminal, Read};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::out;
use crate::model::message;
use crate::sys::text;

/// An argument of `-` stands for standard input.
pub fn text(argument: &str, adds_input: bool) -> Result<String> {
    match (argument, adds_input) {
        ("-", _) => read_input(),
        (_, true) => Ok(format!("{argument}\n\n{}", read_input()?)),
        (_, false) => {
            if has_input() {
                out::warn("standard input is not sent; put - after the text to add it");
            }
            Ok(argument.into())
        }
    }
}

/// It reads nothing, since the input may be that of a script's loop.
fn has_input() -> bool {
    /// The other end of a pipeline starts when we do.
    const WRITTEN_WITHIN: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    let input = std::io::stdin();
    !input.is_terminal()
        && poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&WRITTEN_WITHIN)).is_ok()
        && rustix::io::ioctl_fionread(&input).is_ok_and(|bytes| bytes > 0)
}

fn read_input() -> Result<String> {
    let (mut bytes, most) = (Vec::new(), 2 * message::LIMIT + 4);
    std::io::stdin().take(most as u64 + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    if bytes.len() > most {
        // Cut anywhere, it might not decode; it is refused for its length either way.
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    text::decode(&bytes).map_err(anyhow::Error::msg).context("cannot read the message")
}
