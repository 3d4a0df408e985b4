//! Output. A closed pipe is not an error; a full disk is.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::model::state::State;
use crate::sys::text;

static FAILURE: OnceLock<std::io::Error> = OnceLock::new();

macro_rules! say {
    ($($words:tt)*) => { $crate::ui::cli::out::print(&(format!($($words)*) + "\n")) };
}
pub(crate) use say;

pub fn print(text: &str) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        let _ = FAILURE.set(error);
    }
}

pub fn is_closed() -> bool {
    FAILURE.get().is_some()
}

pub fn finish() -> Result<()> {
    match FAILURE.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => bail!("cannot write the output: {error}"),
        _ => Ok(()),
    }
}

/// Prints a report, with the format's version first.
pub fn json(fields: Value) {
    let mut report = serde_json::json!({"version": 1});
    if let (Value::Object(report), Value::Object(fields)) = (&mut report, fields) {
        report.extend(fields);
    }
    say!("{report:#}");
}

fn complain(kind: &str, message: &str) {
    let lines: Vec<String> = message.lines().map(|line| line.replace(char::is_control, " ")).collect();
    let _ = writeln!(std::io::stderr(), "{kind}: {}", lines.join("\n"));
}

pub fn error(error: &anyhow::Error) {
    complain("error", &format!("{error:#}"));
}

pub fn warn(message: &str) {
    complain("warning", message);
}

pub fn wants_colour() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    std::io::stdout().is_terminal()
        && !is_set("NO_COLOR")
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// A state's colour, as an index into the terminal's own palette.
pub fn colour(state: State) -> Option<u8> {
    match state {
        State::Error => Some(1),
        State::Done => Some(2),
        State::Waiting => Some(3),
        State::Working => Some(4),
        State::Background => Some(6),
        State::Idle | State::Exited | State::Unknown => None,
    }
}

pub fn paint(text: &str, state: State) -> String {
    colour(state)
        .filter(|_| wants_colour())
        .map_or(text.into(), |colour| format!("\x1b[1;3{colour}m{text}\x1b[0m"))
}

/// Pads each column but the last to its widest cell.
pub fn align<const N: usize>(rows: &mut [[String; N]]) {
    for column in 0..N - 1 {
        let width = rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        rows.iter_mut().for_each(|row| row[column] = text::fit(&row[column], width));
    }
}

pub fn table<const N: usize>(mut rows: Vec<[String; N]>, indent: &str) {
    align(&mut rows);
    print(&rows.iter().map(|row| format!("{indent}{}\n", row.join("  ").trim_end())).collect::<String>());
}
