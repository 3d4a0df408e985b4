//! Opening a pane for an agent.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::request::{Error, literal};
use super::sockets::Inherited;
use super::start::{SERVER_TIMEOUT, start_command};
use super::{Pane, PaneId, socket_folder};
use crate::sys::clock;
use crate::sys::process::{self, Env};
use crate::sys::text::{self, quote};

/// A running server opens a window at once, and then waits for the user's hooks, which may wait for the user.
const WINDOW_TIMEOUT: Duration = Duration::from_secs(5);
const SEARCH_TIMEOUT: Duration = Duration::from_secs(10);

/// The size of a session that no terminal is attached to yet.
const NEW_SIZE: &str = "-x 160 -y 48";

pub struct Window<'a> {
    pub name: &'a str,
    pub folder: &'a str,
    /// The program and its arguments. They stay in the pane's start command, so they must hold no key.
    pub command: &'a [String],
}

impl Window<'_> {
    /// The end of a tmux command that starts its program. With more than one word, tmux uses no shell of the user's.
    pub fn start_words(&self) -> String {
        self.tagged_start_words("supervise")
    }

    fn tagged_start_words(&self, tag: &str) -> String {
        let command: Vec<String> = self.command.iter().map(|word| quote(word)).collect();
        let folder = quote(&self.folder.replace('#', "##"));
        format!("-c {folder} -- /bin/sh -c 'exec \"$@\"' {tag} {}", command.join(" "))
    }
}

pub enum Placement<'a> {
    /// A new window in our own session. Outside tmux, it is on the default server.
    Here,
    /// A new window in the session of this name, at this index if that is free.
    Session { socket: &'a Path, name: &'a str, index: u32 },
    /// A split of this pane.
    Beside(&'a Pane),
}

/// The socket of our own server. Outside tmux, it is the default one.
pub fn own_socket() -> PathBuf {
    Inherited::from(&Env::own()).map_or_else(|| socket_folder().join("default"), |own| own.socket)
}

/// The socket, the command that opens the pane, and how long that may take.
fn opening(window: &Window, placement: &Placement) -> Result<(PathBuf, String, Duration), Error> {
    let (socket, session) = match *placement {
        Placement::Here => (own_socket(), None),
        Placement::Session { socket, name, index } => (socket.to_owned(), Some((name, index))),
        Placement::Beside(pane) => {
            // A cell is about twice as high as it is wide, and agents need their width.
            let side = if pane.width > 3 * pane.height { "-h" } else { "-v" };
            return Ok((
                pane.at.socket.clone(),
                format!("split-window {side} -t {}", pane.at.id),
                WINDOW_TIMEOUT,
            ));
        }
    };
    let panes: Vec<Pane> = match super::list(&socket) {
        Ok(server) => server.panes.into_values().collect(),
        Err(Error::NoServer) => Vec::new(),
        Err(error) => return Err(Error::Failed(format!("tmux opened no window: {error}"))),
    };
    let in_session =
        || panes.iter().filter(|pane| pane.sessions.first().map(String::as_str) == session.unzip().0);
    let command = match (session, in_session().next()) {
        (Some((_, index)), Some(pane)) => {
            let is_free = in_session().all(|pane| pane.window_index != index);
            let index = if is_free { index.to_string() } else { String::new() };
            format!("new-window -t {}", quote(&format!("{}:{index}", pane.session_id)))
        }
        (Some((name, _)), None) => format!("new-session -s {} {NEW_SIZE}", quote(&literal(name))),
        (None, _) if panes.is_empty() => format!("new-session -s agents {NEW_SIZE}"),
        // tmux finds our session by `TMUX_PANE`.
        (None, _) => "new-window".into(),
    };
    let timeout = if panes.is_empty() { SERVER_TIMEOUT } else { WINDOW_TIMEOUT };
    Ok((socket, format!("{command} -n {}", quote(&literal(window.name))), timeout))
}

/// Opens a pane, and starts its server and its session if need be. The program is the pane's own process.
/// After `TimedOut` the pane may be there, or may yet open.
pub fn open(window: &Window, placement: &Placement) -> Result<(PathBuf, PaneId), Error> {
    match open_once(window, placement) {
        // A tool that restores sessions has made this one since the listing.
        Err(Error::Failed(why)) if why.contains("duplicate session") || why.ends_with(" in use") => {
            open_once(window, placement)
        }
        opened => opened,
    }
}

fn open_once(window: &Window, placement: &Placement) -> Result<(PathBuf, PaneId), Error> {
    let (socket, opening, timeout) = opening(window, placement)?;
    // It stays in the pane's start command, which tells this pane from any other.
    let tag = format!("supervise-{}", text::random(8));
    let script = format!("{opening} -d -P -F '#{{pane_id}} {tag}' {}\n", window.tagged_start_words(&tag));
    let id = match start_and_run(&socket, &script, timeout) {
        Ok((output, _)) if let Some(id) = tagged(&output, &tag) => id,
        Ok((_, complaint)) if !complaint.is_empty() => {
            return Err(Error::Failed(format!("tmux opened no window: {complaint}")));
        }
        // A client that is terminated while it waits says nothing at all.
        Ok(_) | Err(Error::TimedOut) => search(&socket, &tag).ok_or(Error::TimedOut)?,
        Err(error) => return Err(error),
    };
    Ok((socket, id))
}

/// The pane whose line holds `tag`. The user's hooks may print lines of their own.
fn tagged(output: &str, tag: &str) -> Option<PaneId> {
    output.lines().filter(|line| line.contains(tag)).find_map(|line| line.split(' ').next()?.parse().ok())
}

fn search(socket: &Path, tag: &str) -> Option<PaneId> {
    let listing = ["list-panes", "-a", "-F", "#{pane_id} #{pane_start_command}"];
    clock::poll(SEARCH_TIMEOUT, || tagged(&super::request::request(socket, &listing, b"").ok()?.0, tag))
}

/// Returns tmux's output and its complaint.
fn start_and_run(socket: &Path, script: &str, timeout: Duration) -> Result<(String, String), Error> {
    let failed = |error: &dyn std::fmt::Display| Error::Failed(format!("tmux opened no window: {error:#}"));
    let mut command = start_command(socket).map_err(|error| failed(&error))?;
    command.args(["source-file", "-"]);
    match process::run(&mut command, script.as_bytes(), timeout) {
        Ok(ran) => Ok((ran.stdout, text::line(&ran.stderr, 200))),
        Err(error) if error.kind() == ErrorKind::TimedOut => Err(Error::TimedOut),
        Err(error) => Err(failed(&error)),
    }
}
