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
mod request;
mod servers;
mod silence;
mod sockets;
mod start;

use std::process::Command;
use std::time::Duration;

pub use act::{AtCursor, Capture, PaneCommand, capture, perform};
pub use keys::Keystroke;
pub use list::{Server, list};
pub use open::{Placement, Window, open, own_socket};
pub use pane::{Pane, PaneId, PaneKey, PaneRef};
pub use paste::{Key, Look, look};
pub use request::{Error, NESTED, literal, use_short_timeout};
pub use servers::{Found, Servers, is_stale};
pub use silence::SILENT_SERVERS;
pub use sockets::{Inherited, socket_folder};
pub use start::{StartedServer, start_server};

use super::{process, text};
use request::script;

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

static PINNED: std::sync::OnceLock<String> = std::sync::OnceLock::new();

/// Has `show` keep to the terminal in which a key has last been pressed by now.
pub fn pin_viewer(socket: &std::path::Path) {
    _ = options::current_terminal(socket).map(|name| PINNED.set(name));
}

/// Makes `pane` the active one of its session, and with `switch` brings a terminal to that session.
/// False if no terminal is attached to bring.
pub fn show(server: &Server, pane: &Pane, switch: bool) -> Result<bool, Error> {
    // The terminal in which a key was last pressed is the one that asked.
    let viewer = server
        .viewers
        .iter()
        .max_by_key(|viewer| (PINNED.get() == Some(&viewer.name), viewer.activity))
        .filter(|_| switch);
    let action = PaneCommand::Show { viewer: viewer.map(|viewer| viewer.name.clone()) };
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
