//! The ports that are each worktree's own.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use crate::observe::worktrees::WorktreeRecord;

const EACH_GETS: u16 = 10;
/// Above what servers usually take, and below what the system gives to outgoing connections.
const RANGE: Range<u16> = 20_000..32_000;

/// The first of ten on which nothing listens, and which no other worktree has.
pub fn first_free() -> Option<u16> {
    let taken: Vec<u16> = WorktreeRecord::all()
        .iter()
        .filter(|record| record.tree().is_some())
        .filter_map(|record| record.port)
        .collect();
    let is_free = |port: u16| {
        [Ipv4Addr::UNSPECIFIED, Ipv4Addr::LOCALHOST]
            .into_iter()
            .all(|address| TcpListener::bind((address, port)).is_ok())
    };
    RANGE
        .step_by(EACH_GETS.into())
        .find(|first| !taken.contains(first) && (*first..first + EACH_GETS).all(is_free))
}
