//! Running ssh. It is never left to ask for anything, and its checks of host keys are the user's own.

use std::ffi::OsStr;
use std::io;
use std::process::{Child, Command, Stdio};

use super::text::quote;

/// Nothing is forwarded, whatever the user's configuration has for their own logins.
const OPTIONS: [&str; 7] = [
    "-a",
    "-x",
    "-oBatchMode=yes",
    "-oConnectTimeout=10",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oControlMaster=no",
];

/// A login shell runs `command`, since only that has the user's PATH.
fn arguments(terminal: &str, host: &str, command: &str) -> Vec<String> {
    // csh takes -l only as its sole argument, and its users set their PATH for every shell.
    let choice = r#"case $SHELL in *csh) exec "$SHELL" -c "$0";; *) exec "$SHELL" -l -c "$0";; esac"#;
    let login = format!("exec sh -c {} {}", quote(choice), quote(&format!("exec {command}")));
    OPTIONS.into_iter().chain([terminal, "--", host, &login]).map(String::from).collect()
}

/// Runs `command` on `host`, with pipes for all three streams. `agent` is the socket of an ssh-agent.
pub fn connect(host: &str, command: &str, agent: Option<&OsStr>) -> io::Result<Child> {
    let mut ssh = Command::new("ssh");
    // The ssh that reaches a jump host is not given BatchMode, and would open a window to ask in.
    ssh.args(arguments("-T", host, command)).env("SSH_ASKPASS_REQUIRE", "never").env_remove("DISPLAY");
    ssh.envs(agent.map(|socket| ("SSH_AUTH_SOCK", socket)));
    ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

/// The words that run `command` on `host` in a terminal.
pub fn in_terminal(host: &str, command: &str) -> Vec<String> {
    [vec!["ssh".into()], arguments("-t", host, command)].concat()
}
