//! How it is run, hooked and read.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::{Codex, form, rollout};
use crate::clients::client::Client;
use crate::clients::instance::{ClientReport, Instance};
use crate::clients::screen::{last_entry, last_words, lines, ruled_box, spins};
use crate::clients::version::Version;
use crate::clients::{Hook, HookEntry, HookEvent, Resumes, Wiring};
use crate::model::activity::Activity;
use crate::model::form::Form;
use crate::model::reason::{Dialog, Failure};
use crate::model::screen::Screen;
use crate::sys::process::{self, Env};
use crate::sys::tmux::ansi::Row;

const FIRST_WITH_OSC: Version = Version([0, 163, 0]);

impl Client for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        matches!(process::kind::script(argv), "codex" | "codex.js")
    }

    fn pause_before_enter(&self, _agent: &Instance) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn is_daemon(&self, argv: &[String]) -> bool {
        argv.iter().skip(1).take(3).any(|word| word == "app-server")
    }

    fn home(&self, env: &Env) -> PathBuf {
        env.path("CODEX_HOME").unwrap_or_else(|| env.home().join(".codex"))
    }

    fn hook_files(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        [home, &project.join(".codex")]
            .iter()
            .flat_map(|folder| ["hooks.json", "config.toml"].map(|name| folder.join(name)))
            .collect()
    }

    fn wiring(&self, home: &Path, binary: &Path) -> Option<Wiring> {
        let events = ["UserPromptSubmit", "PermissionRequest", "PostToolUse", "Stop", "Interrupt"];
        Some(Wiring::hooks(
            home.join("hooks.json"),
            events.map(|event| HookEntry::group(event, binary, &["codex"])),
        ))
    }

    fn sleep_tool(&self) -> Option<&'static str> {
        Some("sleep")
    }

    fn advice(&self, _home: &Path) -> Vec<String> {
        vec!["Codex asks once whether to trust new hooks; its states show either way".into()]
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let hook = crate::clients::claude::common_event(event, payload);
        // SessionStart comes with the first prompt, and says nothing about the turn.
        if matches!(hook.event, HookEvent::Started { .. }) {
            Hook { event: HookEvent::Other, ..hook }
        } else {
            hook
        }
    }

    fn report(&self, agent: &Instance) -> ClientReport {
        rollout::report(agent)
    }

    fn protocol(&self) -> Option<&dyn crate::clients::protocol::Protocol> {
        Some(self)
    }

    fn resume(&self) -> Option<&dyn Resumes> {
        Some(self)
    }

    fn conversation(&self) -> Option<&dyn crate::clients::transcript::Transcript> {
        Some(self)
    }

    fn is_headless(&self, arguments: &[String]) -> bool {
        super::grammar::GRAMMAR
            .parse(arguments)
            .map_or(arguments.first().cloned(), |line| line.operands.first().cloned())
            .is_some_and(|command| matches!(command.as_str(), "exec" | "e" | "review"))
    }

    fn histories(&self, agent: &Instance) -> Vec<PathBuf> {
        let known = agent.session.and_then(|thread| rollout::find(agent.home, thread));
        let recent = rollout::recent(agent.home).filter(|file| agent.may_have_written(file)).take(32);
        recent.chain(known).collect()
    }

    fn is_prompt(&self, line: &Value) -> bool {
        line["payload"]["role"] == "user" || line["payload"]["type"] == "user_message"
    }

    fn session_in(&self, env: &Env) -> Option<String> {
        env.get("CODEX_THREAD_ID").map(Into::into)
    }

    fn leaves_work_to_daemon(&self, agent: &Instance) -> bool {
        super::daemon::may_run(agent)
    }

    fn sends_osc(&self) -> bool {
        true
    }

    fn clears_osc_at_exit(&self) -> bool {
        true
    }

    fn session_has_osc(&self, home: &Path, session: &str) -> bool {
        rollout::version(home, session).is_some_and(|version| version >= FIRST_WITH_OSC)
    }

    fn title(&self, agent: &Instance) -> Option<Activity> {
        let folder = agent.cwd.file_name()?.to_str()?;
        match agent.title {
            title if title.starts_with(['[']) && title.contains("] Action Required") => {
                Some(Activity::Waiting(Dialog::Other.saying("dialog")))
            }
            title if spins(title) => Some(Activity::Working),
            title => (title.starts_with("Ready |") || title.rsplit(" | ").next() == Some(folder))
                .then_some(Activity::Ready),
        }
    }

    fn form(&self, rows: &[Row]) -> Option<Form> {
        form::read(&lines(rows))
    }

    fn screen(&self, rows: &[Row]) -> Screen {
        let lines = lines(rows);
        let found = ruled_box(rows, &lines, "›");
        let hints = last_words(found.as_ref().map_or(&lines, |found| hint_lines(rows, found.below)), 2);
        let offers = [
            "enter to confirm",
            "enter to submit",
            "enter select",
            "enter continue",
            "enter confirm",
            "r retry",
        ];
        if offers.iter().any(|offer| hints.contains(offer)) {
            let command = lines.iter().rev().take(12).find_map(|line| line.strip_prefix("  $ "));
            return match command {
                Some(command) => Screen::dialog(Dialog::Permission, &format!("Bash: {command}")),
                None => Screen::dialog(Dialog::Other, "dialog"),
            };
        }
        let Some(found) = found else { return Screen::default() };
        let entry = last_entry(found.above);
        // A reply begins like the line that times a turn, but only that line has these words dim.
        let is_timer = |row: &Row| {
            row.text().trim() == entry
                && row.0.iter().any(|(style, text)| style.dim && text.contains("interrupt"))
        };
        let activity = match entry.strip_prefix("■ ") {
            _ if hints.contains("esc to interrupt")
                || entry.contains("esc to interrupt") && rows.iter().any(is_timer) =>
            {
                Some(Activity::Working)
            }
            Some(said) if said.starts_with("Conversation interrupted") => Some(Activity::Interrupted),
            Some(error) => Some(Activity::Failed(Failure::Other.saying(error))),
            None => hints.contains("? for shortcuts").then_some(Activity::Ready),
        };
        let is_unused = entry.is_empty() && found.above.iter().any(|line| line.contains(">_ OpenAI Codex"));
        Screen { is_unused, ..Screen::prompt(activity, found.input) }
    }
}

/// The lines below the box without the status line, which shows the name that a model gave the thread.
fn hint_lines<'a>(rows: &[Row], below: &'a [String]) -> &'a [String] {
    let first = rows.get(rows.len() - below.len());
    let is_coloured = first.is_some_and(|row| {
        row.cells().find(|(_, c)| *c != ' ').is_some_and(|(style, _)| style.foreground.is_some())
    });
    let is_status_line =
        below.first().is_some_and(|line| line.contains(" · ")) && (is_coloured || below.len() > 1);
    &below[usize::from(is_status_line)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_that_it_has_not_set_says_nothing() {
        let (process, cwd) = (&process::own_lineage().next().unwrap().id(), "/src/api".as_ref());
        let read =
            |title| Codex.title(&Instance { process, home: cwd, cwd, title, session: None, osc: None });
        assert_eq!((read("a task | api"), read("a shell")), (Some(Activity::Ready), None));
    }
}
