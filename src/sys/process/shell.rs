//! What the user's shell sets when it is interactive, as in `.zshrc` and `.bashrc`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Env;
use crate::sys::text;

/// The first argument of the process that the shell runs for us. It is no command of the user's.
pub const SUBCOMMAND: &str = "print-environment";
const TIMEOUT: Duration = Duration::from_secs(10);

pub fn print_environment() {
    println!("\n{SUBCOMMAND} {}", serde_json::json!(Env::own()));
}

/// Only the one line is waited for: the user's files may print more, and leave daemons that hold the pipe open.
pub fn interactive_environment() -> Result<Env> {
    let shell = Env::own().path("SHELL").context("SHELL is not set")?;
    let line = format!("{} {SUBCOMMAND}", text::quote(&super::own_binary()?.to_string_lossy()));
    let mut command = Command::new(&shell);
    command.args(["-i", "-c", &line]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().with_context(|| format!("cannot run {}", shell.display()))?;
    let (output, (tell, told)) = (child.stdout.take().context("no pipe")?, mpsc::channel());
    std::thread::spawn(move || {
        let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
        tell.send(
            lines.find_map(|line| serde_json::from_slice(line.strip_prefix(SUBCOMMAND.as_bytes())?).ok()),
        )
    });
    let env = told.recv_timeout(TIMEOUT).ok().flatten();
    let _ = child.kill();
    let _ = child.wait();
    env.with_context(|| format!("`{} -i` did not get as far as running a command", shell.display()))
}
