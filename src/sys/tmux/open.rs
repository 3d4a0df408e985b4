//! Opening a pane for an agent.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Error, Inherited, Pane, PaneId, literal, socket_folder};
use crate::sys::clock;
use crate::sys::process::{self, Env};
use crate::sys::text::{self, quote};

/// tmux sets these for each pane itself.
const PER_PANE: [&str; 9] =
    ["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "PWD", "OLDPWD", "SHLVL", "_"];

/// A running server opens a window at once, and then waits for the user's hooks, which may wait for the user.
const WINDOW_TIMEOUT: Duration = Duration::from_secs(5);
/// A new server first reads the user's configuration.
const SERVER_TIMEOUT: Duration = Duration::from_secs(20);
const SEARCH_TIMEOUT: Duration = Duration::from_secs(10);

/// The size of a session that no terminal is attached to yet.
const NEW_SIZE: &str = "-x 160 -y 48";

pub struct Window<'a> {
    pub name: &'a str,
    pub folder: &'a str,
    /// The program and its arguments. They stay in the pane's start command, so they must hold no key.
    pub command: &'a [String],
    /// Those of our variables that the program must not inherit.
    pub withheld: &'a [&'a str],
}

pub enum Placement<'a> {
    /// A new window in our own session. Outside tmux, it is on the default server.
    Here,
    /// A new window in the session of this name, at this index if that is free.
    Session { socket: &'a Path, name: &'a str, index: u32 },
    /// A split of this pane.
    Beside(&'a Pane),
}

/// The socket, the command that opens the pane, and how long that may take.
fn opening(window: &Window, placement: &Placement) -> Result<(PathBuf, String, Duration), Error> {
    let (socket, session) = match *placement {
        Placement::Here => {
            let own = Inherited::from(&Env::own());
            (own.map_or_else(|| socket_folder().join("default"), |own| own.socket), None)
        }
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

/// Opens a pane, and starts its server and its session if need be.
/// The program is the pane's own process, and gets our environment as it would from our shell.
/// After `TimedOut` the pane may be there, or may yet open.
pub fn open(window: &Window, placement: &Placement) -> Result<(PathBuf, PaneId), Error> {
    let (socket, opening, timeout) = opening(window, placement)?;
    let is_passed = |(name, value): &(String, String)| {
        !PER_PANE.iter().chain(window.withheld).any(|held| held == name) && !value.contains(char::is_control)
    };
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let variables: String = variables
        .filter(is_passed)
        .map(|(name, value)| format!(" -e {}", quote(&format!("{name}={value}"))))
        .collect();
    // It stays in the pane's start command, which tells this pane from any other.
    let tag = format!("supervise-{}", text::random(8));
    // With more than one word, tmux starts the command without a shell.
    let script = format!(
        "{opening} -d -P -F '#{{pane_id}} {tag}' -c {}{variables} -- /bin/sh -c 'exec \"$@\"' {tag} {}\n",
        quote(&window.folder.replace('#', "##")),
        window.command.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
    );
    let id = match start_and_run(&socket, window.withheld, &script, timeout) {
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
    clock::poll(SEARCH_TIMEOUT, || tagged(&super::request(socket, &listing, b"").ok()?.0, tag))
}

/// Returns tmux's output and its complaint. The script goes in on standard input, since it may hold keys.
fn start_and_run(
    socket: &Path,
    withheld: &[&str],
    script: &str,
    timeout: Duration,
) -> Result<(String, String), Error> {
    let failed = |error: &dyn std::fmt::Display| Error::Failed(format!("tmux opened no window: {error:#}"));
    socket.parent().map(crate::sys::store::make_dir).transpose().map_err(|error| failed(&error))?;
    let mut command = Command::new("tmux");
    command.args(["-u", "-S"]).arg(socket).args(["start-server", ";", "source-file", "-"]);
    withheld.iter().chain(&["TMUX"]).for_each(|name| _ = command.env_remove(name));
    match process::run(&mut command, script.as_bytes(), timeout) {
        Ok(ran) => Ok((ran.stdout, text::line(&ran.stderr, 200))),
        Err(error) if error.kind() == ErrorKind::TimedOut => Err(Error::TimedOut),
        Err(error) => Err(failed(&error)),
    }
}
