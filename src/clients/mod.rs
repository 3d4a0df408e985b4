//! Everything that one vendor's program does its own way: payloads, paths, titles and screens.

pub mod addresses;
pub mod all_settings;
pub mod answers;
mod antigravity;
#[cfg(test)]
mod captured_screens;
mod claude;
mod client;
mod codex;
mod copilot;
mod cursor;
pub mod daemon;
#[cfg(test)]
mod doubtful_screens;
mod event;
mod flags;
mod gemini;
pub mod greeting;
mod grok;
pub mod guarded;
pub mod inbox;
mod instance;
mod json;
mod muse;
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
pub use event::{Hook, HookEvent, TeamEvent, event_name};
pub use instance::{AfterLimit, Instance};
pub use payload::{Payload, parse_payload};
pub use registered::{PROJECT_VARIABLES, Registered};
pub use screen::is_placeholder_for;
pub use version::version;
pub use wiring::{HookEntry, ModFiles, Wiring, unguarded};

use crate::model::activity::Activity;
use crate::model::screen::Screen;
use crate::sys::process::Env;
use crate::sys::tmux::ansi::Row;

pub const ALL: [&dyn Client; 9] = [
    DEFAULT,
    &codex::Codex,
    &copilot::Copilot,
    &gemini::Gemini,
    &opencode::Opencode,
    &cursor::Cursor,
    &antigravity::Antigravity,
    &grok::Grok,
    &muse::Muse,
];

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

pub fn named(name: &str) -> Option<&'static dyn Client> {
    ALL.into_iter().find(|client| client.name() == name)
}

/// The client that a stored team or stop names. Format 1 names none, and has only Claude Code's.
pub fn stored(name: &str) -> &'static dyn Client {
    named(name).unwrap_or(&claude::Claude)
}

/// Whether this environment was inherited from any client.
pub fn is_marked(env: &Env) -> bool {
    ALL.iter().any(|client| client.has_marked(env))
}

/// The pid of the client that this environment was inherited from, if it says.
pub fn pid_in(env: &Env) -> Option<u32> {
    ALL.iter().find_map(|client| client.pid_in(env))
}

/// The client that this command line runs. Good for showing a state; never grounds for a stop.
pub fn running(argv: &[String]) -> Option<&'static dyn Client> {
    ALL.into_iter().find(|client| client.runs_as(argv))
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
    ALL.into_iter().filter_map(|client| Some((client, client.settings()?)))
}

/// The others.
fn without_settings() -> impl Iterator<Item = &'static dyn Client> {
    ALL.into_iter().filter(|client| client.settings().is_none())
}

/// The clients that have teams.
pub fn with_teams() -> impl Iterator<Item = &'static dyn Teams> {
    ALL.into_iter().filter_map(|client| client.teams())
}

/// The lead, of any client, that started the server at `socket` for its teammates.
pub fn lead_of_server(socket: &Path) -> Option<u32> {
    with_teams().find_map(|teams| teams.server_owner(socket))
}
