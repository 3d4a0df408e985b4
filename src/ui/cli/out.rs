//! Output. A closed pipe is not an error; a full disk is.

use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::model::outcome::Progress;
use crate::model::state::State;
use crate::sys::text;
use crate::ui::colour;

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
pub fn json<T: Serialize>(fields: T) {
    #[derive(Serialize)]
    struct WithVersion<T> {
        version: u32,
        #[serde(flatten)]
        fields: T,
    }
    match serde_json::to_string_pretty(&WithVersion { version: 1, fields }) {
        Ok(report) => print(&(report + "\n")),
        Err(error) => _ = FAILURE.set(error.into()),
    }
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

/// A listener that prints a request's warnings as they come.
pub fn warnings(progress: Progress) -> ControlFlow<()> {
    if let Progress::Warning(message) = progress {
        warn(&message);
    }
    ControlFlow::Continue(())
}

pub fn paint(text: &str, state: State) -> String {
    colour::of(state)
        .filter(|_| colour::is_wanted())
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

/// The width of the terminal, or 80 for a pipe.
pub fn columns() -> usize {
    terminal_columns().unwrap_or(80)
}

/// `None` for a pipe, whose reader may look for a whole sentence.
pub fn terminal_columns() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok();
    size.map(|size| usize::from(size.ws_col)).filter(|&columns| columns >= 40)
}

/// Prints `words` after `head`. With `columns` they are wrapped, and the later lines are indented.
pub fn paragraph(head: &str, words: &str, columns: Option<usize>) {
    let indent = " ".repeat(head.width().max(2));
    // A command between backticks stays on one line, so that it can be copied.
    let parts = words
        .split('`')
        .enumerate()
        .map(|(n, part)| if n % 2 == 1 { part.replace(' ', "\u{a0}") } else { part.into() });
    let words = parts.collect::<Vec<String>>().join("`");
    let lines =
        text::wrap(&words, columns.map_or(usize::MAX, |columns| columns.saturating_sub(indent.len())));
    say!("{head}{}", lines.join(&format!("\n{indent}")).replace('\u{a0}', " "));
}
