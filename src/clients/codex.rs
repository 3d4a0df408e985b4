//! Codex. Its hooks usually run under a daemon that many panes share, so they cannot name a pane:
//! OSC 7501, the title and the rollout file carry its state.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::json::{self, Fields};
use super::screen::{last_entry, last_words, lines, ruled_box, spins};
use super::{Client, Entry, Event, Hook, Instance, Report, Wiring};
use crate::model::activity::{Activity, Stamped};
use crate::model::reason::{Dialog, Failure};
use crate::model::screen::Screen;
use crate::sys::process::{self, Env};
use crate::sys::store;
use crate::sys::tmux::ansi::Row;

pub struct Codex;

impl Client for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn runs_as(&self, argv: &[String]) -> bool {
        matches!(process::kind::script(argv), "codex" | "codex.js")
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

    fn wiring(&self, home: &Path, binary: &Path) -> Wiring {
        let events = ["UserPromptSubmit", "PermissionRequest", "PostToolUse", "Stop", "Interrupt"];
        Wiring::hooks(home.join("hooks.json"), events.map(|event| Entry::group(event, binary, &["codex"])))
    }

    fn advice(&self, _home: &Path) -> Vec<String> {
        vec!["Codex asks once whether to trust new hooks; its states show either way".into()]
    }

    fn hook(&self, event: Option<&str>, payload: &Value) -> Hook {
        let hook = super::claude::common_event(event, payload);
        // SessionStart comes with the first prompt, and says nothing about the turn.
        if matches!(hook.event, Event::Started { .. }) { Hook { event: Event::Other, ..hook } } else { hook }
    }

    fn report(&self, agent: &Instance) -> Report {
        let record = rollout(agent).and_then(|path| match last_turn_in(&path)? {
            turn if turn.activity == Activity::Finished && has_running_child(agent, &path) => {
                Some(Stamped { activity: Activity::Background, ..turn })
            }
            turn => Some(turn),
        });
        // A resumed thread ends with turns from before this process.
        Report { record: record.filter(|turn| turn.at >= agent.process.start.wall()), ..Report::default() }
    }

    fn histories(&self, agent: &Instance) -> Vec<PathBuf> {
        recent_rollouts(agent.home).filter(|file| agent.may_have_written(file)).take(32).collect()
    }

    fn is_prompt(&self, line: &Value) -> bool {
        line["payload"]["role"] == "user" || line["payload"]["type"] == "user_message"
    }

    fn sends_osc(&self) -> bool {
        true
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

    fn screen(&self, rows: &[Row]) -> Screen {
        let lines = lines(rows);
        let hints = last_words(&lines, 2);
        let offers =
            ["enter to confirm", "enter to submit", "enter select", "enter continue", "enter confirm"];
        if offers.iter().any(|offer| hints.contains(offer)) {
            let command = lines.iter().rev().take(12).find_map(|line| line.strip_prefix("  $ "));
            return match command {
                Some(command) => Screen::dialog(Dialog::Permission, &format!("Bash: {command}")),
                None => Screen::dialog(Dialog::Other, "dialog"),
            };
        }
        let Some(found) = ruled_box(rows, &lines, "›") else { return Screen::default() };
        let entry = last_entry(found.above);
        let activity = match entry.strip_prefix("■ ") {
            _ if hints.contains("esc to interrupt") || entry.contains("esc to interrupt") => {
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

/// The file that the process holds open; under the daemon, the one thread that its title names.
fn rollout(agent: &Instance) -> Option<PathBuf> {
    let is_rollout =
        |path: &PathBuf| path.starts_with(agent.home.join("sessions")) && parent_thread(path).is_none();
    let open = process::open_files(agent.process.pid).into_iter().filter(is_rollout).max();
    open.or_else(|| {
        let index = json::tail(&agent.home.join("session_index.jsonl"), 1 << 14)?;
        let title = agent.title.trim_start_matches(|c: char| c == ' ' || spins(c.encode_utf8(&mut [0; 4])));
        let is_shown = |thread: &Value| {
            title.split(" | ").any(|part| part == thread.text("/thread_name"))
                && thread.time("/updated_at") >= Some(agent.process.start.wall())
        };
        let mut ids: Vec<String> =
            json::newest_first(&index).filter(is_shown).filter_map(|t| t.owned("/id")).collect();
        ids.dedup();
        let [id] = &ids[..] else { return None };
        recent_rollouts(agent.home).find(|path| path.to_string_lossy().contains(id))
    })
}

fn parent_thread(rollout: &Path) -> Option<String> {
    use std::io::{BufRead, Read};
    let file = std::fs::File::open(Some(rollout).filter(|path| path.is_file())?).ok()?;
    let first = std::io::BufReader::new(file.take(1 << 20)).lines().next()?.ok()?;
    serde_json::from_str::<Value>(&first).ok()?.owned("/payload/parent_thread_id")
}

/// The pane reports `done` while a subagent still runs. Its rollout is among the newest.
fn has_running_child(agent: &Instance, parent: &Path) -> bool {
    let mut later = recent_rollouts(agent.home).take_while(|path| path != parent).take(16);
    later.any(|path| {
        parent_thread(&path).is_some_and(|id| parent.to_string_lossy().contains(&id))
            && last_turn_in(&path).is_some_and(|turn| turn.activity == Activity::Working)
    })
}

fn last_turn_in(rollout: &Path) -> Option<Stamped> {
    last_turn(&json::tail(rollout, 1 << 18)?)
}

/// The rollouts begun in the last sixty days of use, newest first.
fn recent_rollouts(home: &Path) -> impl Iterator<Item = PathBuf> {
    let newest =
        |folder: PathBuf| store::list(&folder).collect::<std::collections::BTreeSet<_>>().into_iter().rev();
    newest(home.join("sessions")).flat_map(newest).flat_map(newest).take(60).flat_map(newest)
}

fn last_turn(rollout: &str) -> Option<Stamped> {
    json::newest_first(rollout).filter(|line| line["type"] == "event_msg").find_map(|line| {
        let activity = match line.text("/payload/type") {
            "task_started" => Activity::Working,
            "task_complete" => match line.first(&["/payload/error/message"]) {
                Some(words) => Activity::Failed(failure(&line["payload"]["error"], rollout).saying(words)),
                None => Activity::Finished,
            },
            "turn_aborted" => Activity::Interrupted,
            _ => return None,
        };
        Some(Stamped { activity, at: line.time("/timestamp")? })
    })
}

fn failure(error: &Value, rollout: &str) -> Failure {
    let info = &error["codex_error_info"];
    match info.as_str() {
        Some("usage_limit_exceeded") => Failure::RateLimit { resets_at: resets_at(rollout) },
        Some("unauthorized") => Failure::Login,
        Some("internal_server_error" | "server_overloaded") => Failure::Server,
        // The other kinds are objects, whose one field may hold a status.
        _ => Failure::of_status(
            info.as_object().and_then(|info| info.values().next()?["http_status_code"].as_u64()),
        ),
    }
}

/// An account has a short window and a long one. Work can go on once each that is used up has been reset.
fn resets_at(rollout: &str) -> Option<Timestamp> {
    let count = json::newest_first(rollout).find(|line| line["payload"]["rate_limits"].is_object())?;
    let windows = ["primary", "secondary"].map(|name| &count["payload"]["rate_limits"][name]);
    let used_up = windows.iter().filter(|window| window["used_percent"].as_f64() >= Some(100.0));
    let second = used_up.filter_map(|window| window["resets_at"].as_i64()).max();
    Timestamp::from_second(second.or(windows[0]["resets_at"].as_i64())?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usage_limit_lasts_until_every_window_that_is_used_up_is_reset() {
        let failure = |weekly: u32| {
            let windows = serde_json::json!({"payload": {"rate_limits": {
                "primary": {"used_percent": 100.0, "resets_at": 60},
                "secondary": {"used_percent": weekly, "resets_at": 900},
            }}});
            failure(&serde_json::json!({"codex_error_info": "usage_limit_exceeded"}), &windows.to_string())
        };
        let until = |second| Failure::RateLimit { resets_at: Timestamp::from_second(second).ok() };
        assert_eq!([failure(40), failure(100)], [until(60), until(900)]);
    }

    #[test]
    fn a_half_written_line_leaves_the_last_whole_one_in_force() {
        let line = r#"{"timestamp":"2026-01-01T00:00:00Z","type":"event_msg","payload":{"type":"task_complete","error":{"message":"no"}}}"#;
        let rollout = format!("{line}\n{{\"type\":\"event_msg\",\"payload\":{{\"type\":\"task_sta");
        assert_eq!(last_turn(&rollout).unwrap().activity, Activity::Failed(Failure::Other.saying("no")));
    }
}
