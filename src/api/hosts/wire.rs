//! What crosses a connection: one JSON value to a line. A link and its callers speak the same.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::Options;
use crate::model::host::{Announcement, Trouble};
use crate::model::status::Overview;

/// Raise it with any change to a request or a reply that an older release would misread.
pub const PROTOCOL: u32 = 2;
/// The far end's first line begins with this. A login shell may print lines of its own before it.
pub const GREETING: &str = "supervise-remote ";
pub const LONGEST_LINE: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Handshake {
    pub protocol: u32,
    pub release: String,
}

/// An answer has the serial of its request, and what nobody asked for has zero.
#[derive(Serialize, Deserialize)]
pub struct Numbered<T> {
    pub serial: u64,
    /// What the near machine calls the far one, for the commands that this suggests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub called: Option<String>,
    pub body: T,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToFar {
    Ping,
    /// A ping that is answered once a current view has been sent.
    Look,
    Call {
        request: Value,
        options: Options,
        /// By the far host's own clock, so that the two need not agree.
        expires: Option<Timestamp>,
    },
    Cancel,
    /// For the link itself: the caller's ssh-agent may be newer than its own. With `at_once` it ends its pause.
    Retry {
        agent: Option<String>,
        at_once: bool,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromFar {
    Pong(Timestamp),
    View(Box<View>),
    Progress(Value),
    /// A reply or a refusal.
    Done(Value),
    /// From the link: the request has not been sent.
    NotSent(Trouble),
    /// From the link: the host has stopped answering, and may yet go on.
    Silent,
}

#[derive(Serialize, Deserialize)]
pub struct View {
    pub overview: Overview,
    pub alerts: Vec<Announcement>,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

pub fn write(to: &mut impl Write, line: &[u8]) -> io::Result<()> {
    to.write_all(line).and_then(|()| to.flush())
}

pub fn read_line(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(LONGEST_LINE as u64).read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => Ok(line),
        _ if line.len() == LONGEST_LINE => Err(ErrorKind::FileTooLarge.into()),
        _ => Err(ErrorKind::UnexpectedEof.into()),
    }
}

/// Takes out of every string what a terminal would obey. A screen keeps its colours, since it is only ever parsed.
pub fn make_inert(value: &mut Value) {
    let is_obeyed = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    match value {
        Value::String(text) if text.contains(is_obeyed) => *text = crate::sys::text::without_controls(text),
        Value::Array(items) => items.iter_mut().for_each(make_inert),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "screen").for_each(|(_, value)| make_inert(value));
        }
        _ => {}
    }
}
