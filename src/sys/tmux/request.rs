//! Running tmux, and how that can fail.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use super::silence;
use crate::sys::{process, text};

/// Set for a tmux client that runs in a window of another machine's tmux.
pub const NESTED: &str = "SUPERVISE_NESTED";

/// A server that takes longer is taken for stopped, and what was asked of it for unknown.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub static SHORT_TIMEOUT: OnceLock<Duration> = OnceLock::new();

/// For a hook, whose agent waits for it. What it then misses, the watcher takes up.
pub fn use_short_timeout() {
    let _ = SHORT_TIMEOUT.set(Duration::from_millis(750));
}

/// Why tmux gave no answer. None of these proves that a pane is gone.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    NotInstalled,
    /// Nothing listens on the socket. Its server may still run, if the file was removed.
    NoServer,
    TimedOut,
    /// The pane was not as it had been listed, so nothing was done.
    Refused,
    Failed(String),
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::NotInstalled => "tmux is not on PATH; install tmux 3.2a or later",
            Self::NoServer => {
                "no server listens there; if it still runs, SIGUSR1 makes it recreate its socket"
            }
            Self::TimedOut => "the server does not answer; it may be stopped",
            Self::Refused => "the pane has just changed",
            Self::Failed(text) if text.contains("server exited unexpectedly") => {
                "the server hung up; it may be newer than the tmux on PATH"
            }
            Self::Failed(text) => text,
        })
    }
}

impl std::error::Error for Error {}

/// Runs one tmux request. Output comes back even when a command in it failed, with the complaint.
pub fn request(socket: &Path, args: &[&str], input: &[u8]) -> Result<(String, Option<Error>), Error> {
    if silence::is_silent(socket) {
        return Err(Error::TimedOut);
    }
    let mut command = Command::new("tmux");
    // Without -u, tabs and non-ASCII text come back as underscores. -N never starts a server.
    command.args(["-u", "-N", "-S"]).arg(socket).args(args).env_remove("TMUX").env_remove("TMUX_PANE");
    let ran = process::run(&mut command, input, *SHORT_TIMEOUT.get().unwrap_or(&REQUEST_TIMEOUT)).map_err(
        |error| match error.kind() {
            ErrorKind::NotFound => Error::NotInstalled,
            ErrorKind::TimedOut => {
                // A server that is only busy can miss the short timeout.
                silence::note_timeout(socket, SHORT_TIMEOUT.get().is_none());
                Error::TimedOut
            }
            _ => Error::Failed(format!("cannot run tmux: {error}")),
        },
    )?;
    let complaint = (!ran.success).then(|| match text::line(&ran.stderr, 200) {
        text if text.starts_with("no server running") || text.ends_with("(No such file or directory)") => {
            Error::NoServer
        }
        text if text.is_empty() => Error::Failed("tmux failed without saying why".into()),
        text => Error::Failed(text),
    });
    Ok((ran.stdout, complaint))
}

/// Runs one command per line, in one call. A line that fails does not stop the next.
pub fn script(socket: &Path, lines: &str) -> Result<String, Error> {
    match request(socket, &["source-file", "-"], lines.as_bytes())? {
        (output, Some(complaint)) if output.is_empty() => Err(complaint),
        (output, _) => Ok(output),
    }
}

/// Text that tmux will show as it is, where it would otherwise expand formats and run `#(...)`.
pub fn literal(text: &str) -> String {
    text::line(text, 4096).replace('#', "##")
}
