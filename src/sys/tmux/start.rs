//! Starting a server, whose configuration may restore sessions and run commands of ours.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::request::Error;
use crate::sys::process::Env;
use crate::sys::{clock, store};

/// A new server first reads the user's configuration.
pub(super) const SERVER_TIMEOUT: Duration = Duration::from_secs(20);
/// tmux-continuum begins to restore a second after the start, and then opens pane after pane.
const RESTORE_BEGINS_WITHIN: Duration = Duration::from_secs(3);
const RESTORE_PAUSES_FOR: Duration = Duration::from_secs(1);
const READY: &str = "supervise-ready";

/// A tmux command that starts the server if need be, and to which more commands can be added.
///
/// A server gives the environment that it was started with to every pane, so it gets only the basics.
pub(super) fn start_command(socket: &Path) -> anyhow::Result<Command> {
    socket.parent().map(store::make_dir).transpose()?;
    let mut command = Command::new("tmux");
    command.env_clear().envs(Env::own().basics().iter());
    command.args(["-u", "-S"]).arg(socket).args(["start-server", ";"]);
    Ok(command)
}

/// A server that we have started. It stays without a session for as long as this lives.
pub struct StartedServer {
    /// It waits for its input to end, which happens even if we are killed.
    client: Child,
    /// What tmux-resurrect is to run after it has restored the sessions.
    pub restore_hook: String,
}

impl Drop for StartedServer {
    fn drop(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}

/// Starts a server unless one runs, and waits until it has read its configuration and restored what it will.
///
/// It gets `variables` besides the basics. Call this with no lock held. If it fails, opening a window says why.
pub fn start_server(socket: &Path, variables: &Env) -> Option<StartedServer> {
    if !matches!(super::list(socket), Err(Error::NoServer)) {
        return None;
    }
    let mut command = start_command(socket).ok()?;
    command.envs(variables.iter());
    for option in ["@continuum-restore", "@resurrect-hook-post-restore-all"] {
        command.args(["show", "-gq", option, ";"]);
    }
    command.args(["list-commands", "-F", READY, "list-commands", ";", "source-file", "-"]);
    let client = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut server = StartedServer { client, restore_hook: String::new() };
    let (output, (tell, told)) = (server.client.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        tell.send(lines.take_while(|line| line != READY).collect::<Vec<_>>())
    });
    let options = told.recv_timeout(SERVER_TIMEOUT).unwrap_or_default();
    if options.iter().any(|line| line == "@continuum-restore on") {
        await_restore(socket);
    }
    server.restore_hook = options.into_iter().find(|line| line.starts_with("@resurrect")).unwrap_or_default();
    Some(server)
}

/// A restore that finds a single pane takes it for an unused one, and kills it.
fn await_restore(socket: &Path) {
    let (mut count, mut changed) = (0, Instant::now());
    clock::poll(SERVER_TIMEOUT, || {
        let now = super::list(socket).map_or(0, |server| server.panes.len());
        if now != count {
            (count, changed) = (now, Instant::now());
        }
        let patience = if count == 0 { RESTORE_BEGINS_WITHIN } else { RESTORE_PAUSES_FOR };
        (changed.elapsed() > patience).then_some(())
    });
}
