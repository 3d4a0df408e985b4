//! The user's shell: what it sets when it is interactive, and starting it again after an agent.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Env, Info, kind};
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

/// Names the script that runs a program, and then becomes the user's shell.
const THEN_SHELL: &str = "supervise-then-shell";

/// That script, if this process is a shell for people, or will become one by it.
pub fn script_for(first: &Info) -> Option<String> {
    let argv = super::argv(first.pid);
    match &argv[..] {
        [_, _, script, name, ..] if name == THEN_SHELL => Some(script.clone()),
        [name, flags @ ..] if kind::is_interactive_shell(&argv) => {
            let file = super::executable(first.pid).filter(|file| file.exists());
            // A shell may act by the name that it is called by, and an upgrade moves its file.
            let program = Env::of(first.pid)
                .programs(kind::program(&argv))
                .into_iter()
                .find(|path| file.is_none() || path.canonicalize().ok() == file)
                .or(file)?;
            let login = name.starts_with('-').then_some("-l");
            let words = [program.to_str()?].into_iter().chain(flags.iter().map(String::as_str)).chain(login);
            // One that was killed has left its screen, which would pass the shell off as the agent.
            let reset = r"stty sane; printf '\033[H\033[J\033[?7h\033[?25h'";
            Some(format!(
                r#"trap : INT QUIT; "$@" || [ $? -le 128 ] || {{ {reset}; }}; exec {}"#,
                words.map(text::quote).collect::<Vec<_>>().join(" ")
            ))
        }
        _ => None,
    }
}

/// `command`, run by such a script if there is one.
pub fn under(script: Option<&str>, command: &[String]) -> Vec<String> {
    let before = script.into_iter().flat_map(|script| ["/bin/sh", "-c", script, THEN_SHELL]);
    before.map(String::from).chain(command.iter().cloned()).collect()
}
