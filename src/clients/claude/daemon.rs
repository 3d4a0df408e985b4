//! Left in an empty input box, and `/bg`, move a conversation to a process under the client's daemon, for good.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::Claude;
use super::session::SessionFile;
use crate::clients::client::Client;
use crate::clients::daemon::{Conversation, Daemon, DaemonViewer, Title};
use crate::clients::json::Fields;
use crate::sys::process::{self, Env, Info, ProcessId};
use crate::sys::{clock, store};

/// The daemon starts a job's process well within this time.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// These lead `claude stop` to the right daemon.
const DAEMON_VARIABLES: [&str; 5] =
    ["HOME", "CLAUDE_CONFIG_DIR", "TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"];

fn job_state(home: &Path, job: &str) -> Option<Value> {
    store::load(&store::child(&home.join("jobs"), job)?.join("state.json"))
}

/// The flags that a conversation under the daemon was first started with. Its own process does not show them.
pub fn flags(session: &SessionFile, home: &Path) -> Vec<String> {
    let state = session.job().and_then(|job| job_state(home, job)).unwrap_or_default();
    state["respawnFlags"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

impl Daemon for Claude {
    fn conversations(&self, home: &Path, is_skipped: &dyn Fn(u32) -> bool) -> Vec<Conversation> {
        let pids =
            store::list(&home.join("sessions")).filter_map(|path| path.file_stem()?.to_str()?.parse().ok());
        let conversation = |pid: u32| {
            let process = Info::of(pid)?.id();
            let session = SessionFile::of(&process, home)?;
            let job = session.job()?;
            Some(Conversation {
                moved_from: job_state(home, job).and_then(|state| state.owned("/movedFromSessionId")),
                title: session.0.owned("/name").filter(|_| session.0["unwatched"] != true),
                job: job.into(),
                process,
            })
        };
        pids.filter(|&pid| !is_skipped(pid)).filter_map(conversation).collect()
    }

    fn viewer(&self, process: &ProcessId, home: &Path) -> Option<DaemonViewer> {
        match process::argv(process.pid).as_slice() {
            [_, command, job, ..] if command == "attach" => Some(DaemonViewer::Attached(job.clone())),
            [_, command, ..] if command == "agents" => Some(DaemonViewer::List),
            _ => SessionFile::of(process, home)?.parked_job().map(|job| DaemonViewer::Origin(job.into())),
        }
    }

    fn read_title<'a>(&self, pane_title: &'a str) -> Title<'a> {
        // The conversation puts a mark of its state first. The viewer, which may set the title last, does not.
        let is_mark = |word: &str| word.chars().count() == 1 && !word.chars().any(char::is_alphanumeric);
        let title = pane_title.trim();
        match title.split_once(' ').filter(|(first, _)| is_mark(first)).map_or(title, |(_, name)| name) {
            "" | "Claude Code" => Title::Unnamed,
            list if list.ends_with("claude agents") => Title::Other,
            name => Title::Named(name),
        }
    }

    fn is_taking_over(&self, home: &Path, session: &str) -> bool {
        let is_recent = |path: &Path| store::age(path).is_some_and(|age| age < START_TIMEOUT);
        let files =
            store::list(&home.join("jobs")).map(|job| job.join("state.json")).filter(|path| is_recent(path));
        files.filter_map(|path| store::load::<Value>(&path)).any(|state| {
            state.text("/movedFromSessionId") == session
                && state.text("/state") != "stopped"
                && state
                    .time("/createdAt")
                    .is_some_and(|at| !clock::has_passed(START_TIMEOUT, at, clock::now()))
        })
    }

    fn stop_command(&self, job: &str, process: &ProcessId) -> Command {
        let program =
            process::on_path(self.program()).into_iter().next().or_else(|| process::executable(process.pid));
        let (mut command, env) =
            (Command::new(program.unwrap_or(self.program().into())), Env::of(process.pid));
        command.args(["stop", job]);
        for name in DAEMON_VARIABLES.into_iter().filter(|_| env.get("HOME").is_some()) {
            match env.get(name) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_names_a_conversation_with_or_without_its_mark() {
        for title in ["✳ fix the build", "⠐ fix the build", "fix the build"] {
            assert!(Claude.read_title(title) == Title::Named("fix the build"), "{title}");
        }
        assert!(
            Claude.read_title("✳ Claude Code") == Title::Unnamed && Claude.read_title("") == Title::Unnamed
        );
        assert!(Claude.read_title("1 awaiting input · claude agents") == Title::Other);
    }
}
