//! The only code that runs tmux.

mod act;
pub mod ansi;
mod attention;
mod keys;
mod list;
mod open;
pub mod options;
mod pane;
mod paste;
mod servers;
mod silence;
mod start;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

pub use act::{Action, Capture, capture, perform};
pub use keys::Keystroke;
pub use list::{Server, list};
pub use open::{Placement, Window, open, own_socket};
pub use pane::{Pane, PaneId, PaneKey, PaneRef};
pub use paste::{Key, Look, look};
pub use servers::{Found, Servers, is_stale, socket_folder};
pub use silence::SILENT_SERVERS;
pub use start::{StartedServer, start_server};

use super::process::{self, Env};
use super::text;

/// Set for a tmux client that runs in a window of another machine's tmux.
pub const NESTED: &str = "SUPERVISE_NESTED";

/// A server that takes longer is taken for stopped, and what was asked of it for unknown.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
static SHORT_TIMEOUT: OnceLock<Duration> = OnceLock::new();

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

/// What `TMUX` in an environment claims. It is inherited, so it is a lead to follow and never proof.
#[derive(PartialEq)]
pub struct Inherited {
    pub socket: PathBuf,
    pub server_pid: u32,
    pub pane: Option<PaneId>,
}

impl Inherited {
    pub fn from(env: &Env) -> Option<Self> {
        let mut parts = env.get("TMUX")?.rsplitn(3, ',').skip(1);
        let server_pid = parts.next()?.parse().ok()?;
        let pane = env.get("TMUX_PANE").and_then(|id| id.parse().ok());
        Some(Self { socket: parts.next()?.into(), server_pid, pane })
    }
}

/// Runs one tmux request. Output comes back even when a command in it failed, with the complaint.
fn request(socket: &Path, args: &[&str], input: &[u8]) -> Result<(String, Option<Error>), Error> {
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
fn script(socket: &Path, lines: &str) -> Result<String, Error> {
    match request(socket, &["source-file", "-"], lines.as_bytes())? {
        (output, Some(complaint)) if output.is_empty() => Err(complaint),
        (output, _) => Ok(output),
    }
}

/// tmux 3.3 can miss the end of a pane's process, and then keeps the pane until another child of its own ends.
pub fn reap(server: &Server) {
    let is_missed =
        |pane: &Pane| pane.process.is_none() && pane.at.pane_pid.and_then(process::unreaped_status).is_some();
    if server.panes.values().any(is_missed) {
        let _ = script(&server.socket, "run-shell -b 'sleep 0.2'\n");
    }
}

/// Has the server run a shell script beside its panes. It must print nothing and exit 0, or a pane would show that.
///
/// Only `run-shell -b` will do: the server puts off its own exit for any other kind of job.
pub fn run_beside(server: &Server, shell_script: &str) -> Result<(), Error> {
    let command = format!("exec /bin/sh -c {} >/dev/null 2>&1", text::quote(shell_script));
    script(&server.socket, &format!("run-shell -b {}\n", text::quote(&command.replace('#', "##")))).map(drop)
}

/// Text that tmux will show as it is, where it would otherwise expand formats and run `#(...)`.
pub fn literal(text: &str) -> String {
    text::line(text, 4096).replace('#', "##")
}

/// Shows `message` in the status line of every terminal attached to `server`.
pub fn announce(server: &Server, message: &str) -> Result<(), Error> {
    if server.viewers.is_empty() {
        return Ok(());
    }
    let message = text::quote(&literal(message).replace('%', "%%"));
    // Without -C, which came with 3.6, a message stops the drawing of panes for as long as it is shown.
    let usage = script(&server.socket, "list-commands -F '#{command_list_usage}' display-message\n")?;
    let has_no_freeze = usage.split(' ').next().is_some_and(|flags| flags.contains('C'));
    let command = if has_no_freeze { "display-message -C -d 6000" } else { "display-message -d 750" };
    let line = |viewer: &list::Viewer| format!("{command} -c {} -- {message}\n", text::quote(&viewer.name));
    match script(&server.socket, &server.viewers.iter().map(line).collect::<String>()) {
        // 3.2a cannot read -c, and without it picks the terminal that was used last.
        Ok(text) | Err(Error::Failed(text)) if text.contains("usage: display-message") => {
            script(&server.socket, &format!("{command} -- {message}\n")).map(drop)
        }
        other => other.map(drop),
    }
}

/// Makes `pane` the active one of its session, and with `switch` brings a terminal to that session.
/// False if no terminal is attached to bring.
pub fn show(server: &Server, pane: &Pane, switch: bool) -> Result<bool, Error> {
    // The terminal in which a key was last pressed is the one that asked.
    let viewer = server.viewers.iter().max_by_key(|viewer| viewer.activity).filter(|_| switch);
    let action = Action::Show { viewer: viewer.map(|viewer| viewer.name.clone()) };
    match perform(&[(pane, action)]).pop() {
        Some(Ok(true)) => Ok(viewer.is_some()),
        Some(Err(error)) => Err(error),
        _ => Err(Error::Refused),
    }
}

pub fn require() -> Result<(), Error> {
    if process::on_path("tmux").is_empty() { Err(Error::NotInstalled) } else { Ok(()) }
}

/// What the tmux on PATH calls itself: `tmux 3.3a`.
pub fn version() -> Result<String, Error> {
    let ran = process::run(Command::new("tmux").arg("-V"), b"", Duration::from_secs(3));
    ran.map(|ran| text::line(&ran.stdout, 50)).map_err(|_| Error::NotInstalled)
}

/// A build with no number in its name is taken for a recent one.
pub fn is_supported(version: &str) -> bool {
    let numbers: Vec<u32> =
        version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect();
    numbers.len() < 2 || numbers[..2] > [3, 2][..] || numbers[..2] == [3, 2] && !version.ends_with('2')
}
