//! Everything that one vendor's program does its own way: payloads, paths, titles and screens.

pub mod addresses;
pub mod answers;
mod antigravity;
mod claude;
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
mod json;
mod muse;
mod numbered;
mod opencode;
pub mod osc;
mod payload;
mod registered;
pub mod resume;
mod screen;
pub mod settings;
pub mod teams;
pub mod transcript;
pub mod typed;
mod version;
mod wiring;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

pub use event::{Event, Hook, TeamEvent, event_name};
pub use payload::{Payload, parse_payload};
pub use registered::{PROJECT_VARIABLES, Registered};
pub use screen::is_placeholder_for;
pub use wiring::{Entry, Wiring, unguarded};

use crate::model::activity::{Activity, Stamped};
use crate::model::event::Excerpt;
use crate::model::form::Form;
use crate::model::limit::Limit;
use crate::model::screen::Screen;
use crate::sys::process::{Env, ProcessId, kind};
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

/// The client that a stored team or stop names. The first release named none, and had only Claude Code's.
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

/// What the client on PATH says its version is.
pub fn version(client: &dyn Client) -> Option<String> {
    let mut command = std::process::Command::new(client.program());
    let ran =
        crate::sys::process::run(command.arg("--version"), b"", std::time::Duration::from_secs(10)).ok()?;
    ran.stdout.lines().next().filter(|_| ran.success).map(|line| crate::sys::text::line(line, 80))
}

/// An agent CLI. Each default says that the client has no such signal.
pub trait Client: Sync {
    fn name(&self) -> &'static str;

    /// The command that starts it.
    fn program(&self) -> &'static str {
        self.name()
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        kind::script(argv) == self.program()
    }

    /// Whether this command line of the client's serves many agents and is none itself.
    fn is_daemon(&self, _argv: &[String]) -> bool {
        false
    }

    /// Where an agent with this environment keeps its files.
    fn home(&self, env: &Env) -> PathBuf;

    fn is_installed(&self, env: &Env) -> bool {
        self.home(env).is_dir() || !crate::sys::process::on_path(self.program()).is_empty()
    }

    /// How to hook it, given the path of our binary.
    fn wiring(&self, home: &Path, binary: &Path) -> Wiring;

    /// The files, and folders of files, that hold its settings and hooks, for the user and in a project.
    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf>;

    /// Where its history says that a hook has kept a recorded prompt from the model, and how that text begins.
    fn stopped_by_hook(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// The files in which its plugins, and other clients' settings that it reads, add hooks.
    fn added_hook_files(&self, _agent: &Instance) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether a hook of the user's sees each prompt, and so may block one that ours has heard.
    fn may_block_prompts(&self, agent: &Instance) -> bool {
        registered::has_prompt_hook(
            [self.hook_files(agent.home, agent.cwd), self.added_hook_files(agent)].concat(),
        )
    }

    /// What the user should know after installing.
    fn advice(&self, _home: &Path) -> Vec<String> {
        Vec::new()
    }

    fn settings(&self) -> Option<&dyn settings::Settings> {
        None
    }

    fn greeting(&self) -> Option<&dyn greeting::Greeting> {
        None
    }

    /// Reads a hook call. `event` is the name on our command line, if the payload lacks one.
    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook;

    /// How long after it has drawn a paste it may take Enter for a line break, if that is known.
    fn pause_before_enter(&self, _agent: &Instance) -> Option<Duration> {
        None
    }

    /// Whether the client itself says that this process is one of its agents.
    fn vouches_for(&self, _process: &ProcessId, _home: &Path) -> bool {
        false
    }

    /// What it has written down about this agent.
    fn report(&self, _agent: &Instance) -> Report {
        Report::default()
    }

    fn inbox(&self) -> Option<&dyn inbox::Inbox> {
        None
    }

    fn answers(&self) -> Option<&dyn answers::Answers> {
        None
    }

    fn daemon(&self) -> Option<&dyn daemon::Daemon> {
        None
    }

    fn teams(&self) -> Option<&dyn teams::Teams> {
        None
    }

    fn resume(&self) -> Option<&dyn resume::Resume> {
        None
    }

    fn conversation(&self) -> Option<&dyn transcript::Transcript> {
        None
    }

    /// Whether a search of its own would find something for a typed `@`, which `rest` follows.
    fn would_find(&self, _rest: &str, _is_in_word: bool, _folders: &[&Path]) -> bool {
        false
    }

    /// How many presses of Esc end a running turn.
    fn escapes_to_interrupt(&self) -> usize {
        1
    }

    /// Whether these arguments have it answer one prompt and leave.
    fn is_headless(&self, _arguments: &[String]) -> bool {
        false
    }

    /// When the usage limit is reset that failed a turn at `hit_at`, for a client whose report does not say.
    fn limit_reset(&self, _hit_at: Timestamp, _words: &str, _transcript: Option<&Path>) -> Option<Timestamp> {
        None
    }

    /// What it does once a usage limit is reset that this very process has hit.
    fn after_limit(&self, _agent: &Instance, _limit: Limit) -> AfterLimit {
        AfterLimit::Stays
    }

    /// Whether this environment has the mark that it gives to all that it starts.
    fn has_marked(&self, _env: &Env) -> bool {
        false
    }

    /// The pid that it has put in the environment of something that it started.
    fn pid_in(&self, _env: &Env) -> Option<u32> {
        None
    }

    /// Whether leaving by Ctrl-C could make it delete its worktree. `folders` are where it is known to work.
    fn may_delete_worktree(&self, _argv: &[String], _folders: &[PathBuf]) -> bool {
        false
    }

    /// Patterns for the files that it and its hooks write for themselves.
    fn generated_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a hook tells of every exit but a crash.
    fn announces_exit(&self) -> bool {
        false
    }

    /// Whether that hook tells a person's quitting from a signal.
    fn announces_quit(&self) -> bool {
        false
    }

    /// The folder in which its status files change.
    fn status_folder(&self, _home: &Path) -> Option<PathBuf> {
        None
    }

    /// Whether it may print OSC 7501 without being asked.
    fn sends_osc(&self) -> bool {
        false
    }

    /// Whether it clears its OSC 7501 report at every exit but a crash.
    fn clears_osc_at_exit(&self) -> bool {
        false
    }

    /// Whether the release that began this session sends OSC 7501. An older one leaves without a report.
    fn session_has_osc(&self, _home: &Path, _session: &str) -> bool {
        false
    }

    fn title(&self, _agent: &Instance) -> Option<Activity> {
        None
    }

    fn screen(&self, _rows: &[Row]) -> Screen {
        Screen::default()
    }

    /// The same for a known agent, whose settings may say which lines are a script's.
    fn screen_of(&self, _agent: &Instance, rows: &[Row]) -> Screen {
        self.screen(rows)
    }

    /// The dialog on a screen that shows one, if keys can answer it.
    fn form(&self, _rows: &[Row]) -> Option<Form> {
        None
    }

    /// Whether its screen names its permission mode, which a person can change between turns.
    fn shows_mode(&self) -> bool {
        false
    }

    /// Whether it opens a dialog only once every hook that it told of it has ended, the user's own included.
    fn tells_of_dialogs_early(&self) -> bool {
        false
    }

    /// The files in which it may be recording this agent's prompts.
    fn histories(&self, _agent: &Instance) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether this line of such a file is a prompt that it took.
    fn is_prompt(&self, line: &Value) -> bool {
        line["type"] == "user"
    }

    /// Whether this line of such a file is a prompt that it has queued, to take later.
    fn is_held_prompt(&self, _line: &Value) -> bool {
        false
    }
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

/// One running agent, as far as its client needs to know.
pub struct Instance<'a> {
    pub process: &'a ProcessId,
    pub home: &'a Path,
    pub cwd: &'a Path,
    pub title: &'a str,
    /// The session that it was last known to be in.
    pub session: Option<&'a str>,
    /// Its last OSC 7501 report.
    pub osc: Option<&'a Stamped>,
}

impl Instance<'_> {
    /// Whether `file` has been written since this agent started.
    fn may_have_written(&self, file: &Path) -> bool {
        crate::sys::store::age(file).is_some_and(|age| age <= self.process.start.elapsed())
    }
}

#[derive(Default)]
pub struct Report {
    /// From a file that the client keeps current.
    pub status: Option<Stamped>,
    /// From its history on disk, which may not show dialogs.
    pub record: Option<Stamped>,
    /// The name that the user gave the session.
    pub name: Option<String>,
    pub session: Option<String>,
    /// It has begun a new conversation, which has had no prompt, and so may have no id yet.
    pub has_left_session: bool,
    /// Its last prompts and replies, oldest first, for a client whose hooks may not give them.
    pub excerpts: Vec<Excerpt>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterLimit {
    /// It stays where it stopped.
    Stays,
    Continues,
    /// The user has told it not to continue.
    MustStay,
}

/// What a screen shows, with the form of any dialog in it.
pub fn read_screen(client: &dyn Client, agent: Option<&Instance>, rows: &[Row]) -> Screen {
    let screen = agent.map_or_else(|| client.screen(rows), |agent| client.screen_of(agent, rows));
    let shows_dialog = matches!(screen.activity, Some(Activity::Waiting(_)));
    Screen { form: shows_dialog.then(|| client.form(rows)).flatten().map(Box::new), ..screen }
}
