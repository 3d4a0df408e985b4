//! Everything that one vendor's program does its own way: payloads, paths, titles and screens.

pub mod addresses;
pub mod all_settings;
pub mod answers;

#[cfg(test)]
mod captured_screens;
mod claude;
mod client;
mod codex;
mod copilot;

pub mod daemon;
mod described;
#[cfg(test)]
mod doubtful_screens;
mod event;
mod flags;
mod gemini;
pub mod greeting;

pub mod guarded;
pub mod inbox;
mod instance;
mod json;

mod numbered;
mod opencode;
pub mod osc;
mod payload;
pub mod protocol;
mod registered;
pub mod resume;
mod screen;
pub mod settings;
pub mod teams;
pub mod transcript;
pub mod typed;
mod version;
mod wiring;

use std::path::Path;

use serde_json::Value;

pub use client::{Client, Resumes, Teams};
pub use described::{errors as file_errors, folder as file_folder};
pub use event::{Hook, HookEvent, TeamEvent, event_name};
pub use instance::{AfterLimit, Instance};
pub use payload::{Payload, parse_payload};
pub use registered::{PROJECT_VARIABLES, Registered};
pub use screen::is_placeholder_for;
pub use version::version;
pub use wiring::{HookEntry, ModFiles, Wiring, unguarded};

use crate::model::activity::Activity;
use crate::model::screen::Screen;
use crate::sys::process::{Env, kind};
use crate::sys::tmux::ansi::Row;

/// The clients that have code of their own. Only these can have teams, a daemon or settings that we read.
pub const IN_CODE: [&dyn Client; 5] =
    [DEFAULT, &codex::Codex, &copilot::Copilot, &gemini::Gemini, &opencode::Opencode];

/// The client meant when none is named.
pub const DEFAULT: &dyn Client = &claude::Claude;

/// The variable by which Codex, Claude Code or Gemini marks this as an environment inside its sandbox.
/// People use the same names for their own ends, so only the values that the clients set count.
pub fn sandbox_variable(env: &Env) -> Option<&'static str> {
    let is_sign = |name: &&str| match (*name, env.get(name)) {
        ("CODEX_SANDBOX", Some(value)) => matches!(value, "seatbelt" | "landlock" | "seccomp" | "bwrap"),
        ("SANDBOX", Some(value)) => gemini::is_sandbox_name(value),
        (_, value) => value == Some("1"),
    };
    ["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "SANDBOX_RUNTIME", "SANDBOX"]
        .into_iter()
        .find(is_sign)
}

/// What a client tells its own children about its session. A new agent that had them would pass for such a child.
pub const SESSION_VARIABLES: [&str; 11] = [
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_CHILD_SESSION",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
];

pub fn all() -> impl Iterator<Item = &'static dyn Client> {
    IN_CODE.into_iter().chain(described::all().into_iter().map(|client| client as &dyn Client))
}

/// Also of the clients whose files are in error.
pub fn names() -> impl Iterator<Item = &'static str> {
    IN_CODE.into_iter().map(|client| client.name()).chain(described::names())
}

pub fn named(name: &str) -> Option<&'static dyn Client> {
    IN_CODE.into_iter().find(|client| client.name() == name).or_else(|| Some(described::named(name)?))
}

/// It fails with what is wrong with that client's file.
pub fn require(name: &str) -> anyhow::Result<&'static dyn Client> {
    named(name).ok_or_else(|| match file_errors().into_iter().find(|(broken, _)| *broken == name) {
        Some((_, error)) => anyhow::anyhow!(error),
        None => anyhow::anyhow!("{name:?} is no client that supervise knows"),
    })
}

/// The client that a stored team or stop names. Format 1 names none, and has only Claude Code's.
pub fn stored(name: &str) -> &'static dyn Client {
    let unknown = || Some(described::unknown().filter(|_| !name.is_empty())? as &dyn Client);
    named(name).or_else(unknown).unwrap_or(DEFAULT)
}

/// Whether this environment was inherited from any client.
pub fn is_marked(env: &Env) -> bool {
    IN_CODE.iter().any(|client| client.has_marked(env))
}

/// The pid of the client that this environment was inherited from, if it says.
pub fn pid_in(env: &Env) -> Option<u32> {
    IN_CODE.iter().find_map(|client| client.pid_in(env))
}

/// The client that this command line runs. Good for showing a state; never grounds for a stop.
pub fn running(argv: &[String]) -> Option<&'static dyn Client> {
    let by_file = || {
        let is_scaffolding = kind::is_wrapper(argv) || kind::is_interactive_shell(argv);
        let candidates = if is_scaffolding { Vec::new() } else { described::may_run(argv) };
        candidates.into_iter().map(|client| client as &dyn Client).find(|client| client.runs_as(argv))
    };
    IN_CODE.into_iter().find(|client| client.runs_as(argv)).or_else(by_file)
}

/// Whether one of the last lines of a history file holds `mark`, and is of the kind wanted.
pub fn history_has(history: &Path, mark: &str, is_wanted: impl Fn(&Value) -> bool) -> bool {
    let is_wanted = |line: &str| serde_json::from_str(line).is_ok_and(|line| is_wanted(&line));
    json::tail(history, 4 << 20)
        .is_some_and(|text| text.lines().filter(|line| line.contains(mark)).any(is_wanted))
}

/// Whether these words have been added to a history file since it was `length` bytes long.
pub fn history_gained(history: &Path, length: u64, words: &str) -> bool {
    json::part(history, length, 4 << 20).is_some_and(|text| text.contains(words))
}

/// What a screen shows, with the form of any dialog in it.
pub fn read_screen(client: &dyn Client, agent: Option<&Instance>, rows: &[Row]) -> Screen {
    let screen = agent.map_or_else(|| client.screen(rows), |agent| client.screen_of(agent, rows));
    let shows_dialog = matches!(screen.activity, Some(Activity::Waiting(_)));
    Screen { form: shows_dialog.then(|| client.form(rows)).flatten().map(Box::new), ..screen }
}

/// The clients whose settings can be read.
pub fn with_settings() -> impl Iterator<Item = (&'static dyn Client, &'static dyn settings::Settings)> {
    IN_CODE.into_iter().filter_map(|client| Some((client, client.settings()?)))
}

/// The others.
fn without_settings() -> impl Iterator<Item = &'static dyn Client> {
    all().filter(|client| client.settings().is_none())
}

/// The clients that have teams.
pub fn with_teams() -> impl Iterator<Item = &'static dyn Teams> {
    IN_CODE.into_iter().filter_map(|client| client.teams())
}

/// The lead, of any client, that started the server at `socket` for its teammates.
pub fn lead_of_server(socket: &Path) -> Option<u32> {
    with_teams().find_map(|teams| teams.server_owner(socket))
}
