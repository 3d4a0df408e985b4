//! Opening a window for a new agent.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Error, Inherited, PaneId, literal, socket_folder};
use crate::process::{self, Env};
use crate::text::{self, quote};

/// tmux sets these for each pane itself.
const PER_PANE: [&str; 9] =
    ["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "PWD", "OLDPWD", "SHLVL", "_"];

pub struct Window<'a> {
    pub name: &'a str,
    pub folder: &'a str,
    pub program: &'a str,
    /// Those of our variables that the program must not inherit.
    pub withheld: &'a [&'a str],
}

/// Opens it on the server that we run in, else on the default one, which is started if need be.
/// The program is the pane's own process, and gets our environment as it would from our shell.
pub fn open(window: &Window) -> Result<(PathBuf, PaneId), Error> {
    let socket =
        Inherited::from(&Env::own()).map_or_else(|| socket_folder().join("default"), |own| own.socket);
    let opening = match super::list(&socket) {
        // tmux finds our session by `TMUX_PANE`.
        Ok(server) if !server.panes.is_empty() => "new-window",
        Ok(_) | Err(Error::NoServer) => "new-session -s agents -x 160 -y 48",
        Err(error) => return Err(error),
    };
    let is_passed = |(name, value): &(String, String)| {
        !PER_PANE.iter().chain(window.withheld).any(|held| held == name) && !value.contains(char::is_control)
    };
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let variables: String = variables
        .filter(is_passed)
        .map(|(name, value)| format!(" -e {}", quote(&format!("{name}={value}"))))
        .collect();
    // With more than one word, tmux starts the command without a shell.
    let script = format!(
        "{opening} -d -P -F '#{{pane_id}}' -n {} -c {}{variables} -- /bin/sh -c 'exec \"$0\"' {}\n",
        quote(&literal(window.name)),
        quote(&window.folder.replace('#', "##")),
        quote(window.program),
    );
    let said = start_and_run(&socket, window.withheld, &script)?;
    Ok((socket, said.trim().parse().map_err(Error::Failed)?))
}

/// The script goes in on standard input, since the variables in it may hold keys.
fn start_and_run(socket: &Path, withheld: &[&str], script: &str) -> Result<String, Error> {
    let failed = |error: &dyn std::fmt::Display| Error::Failed(format!("tmux opened no window: {error:#}"));
    socket.parent().map(crate::store::make_dir).transpose().map_err(|error| failed(&error))?;
    let mut command = Command::new("tmux");
    command.args(["-u", "-S"]).arg(socket).args(["start-server", ";", "source-file", "-"]);
    withheld.iter().chain(&["TMUX"]).for_each(|name| _ = command.env_remove(name));
    let ran = process::run(&mut command, script.as_bytes(), Duration::from_secs(20))
        .map_err(|error| failed(&error))?;
    // A new server may also complain of the user's own configuration.
    let pane = ran.stdout.lines().rfind(|line| line.starts_with('%'));
    pane.map(str::to_owned).ok_or_else(|| failed(&text::line(&ran.stderr, 200)))
}
