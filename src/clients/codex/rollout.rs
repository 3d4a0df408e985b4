//! The file in which Codex records a thread, and which of them is an agent's.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::grammar::resumed_thread;
use super::requests;
use crate::clients::instance::{ClientReport, Instance};
use crate::clients::json::{self, Fields};
use crate::clients::screen::spins;
use crate::clients::version::Version;
use crate::model::activity::{Activity, Stamped};
use crate::model::event::Excerpt;
use crate::model::reason::Failure;
use crate::sys::{process, store, text};

/// A thread's id ends its rollout's name. After a rewind, `_` and the id of the new file follow it.
const ID_LENGTH: usize = 36;
const TAIL: u64 = 1 << 18;

pub fn report(agent: &Instance) -> ClientReport {
    let Some(path) = open_file(agent).or_else(|| named_by_title(agent)) else {
        return ClientReport::default();
    };
    if has_left(agent, &path) {
        return ClientReport { has_left_session: true, ..ClientReport::default() };
    }
    let tail = json::tail(&path, TAIL).unwrap_or_default();
    // A resumed thread ends with turns from before this process.
    let started = agent.process.start.wall();
    let record = last_turn(&tail).filter(|turn| turn.at >= started).map(|turn| match turn.activity {
        Activity::Finished if has_running_child(agent, &path) => {
            Stamped { activity: Activity::Background, ..turn }
        }
        _ => turn,
    });
    let mut excerpts = excerpts(&tail);
    excerpts.retain(|excerpt| excerpt.at >= started);
    let (name, session) = (given_name(agent.home, &path), thread_of(&path).map(String::from));
    let is_in_turn = record.as_ref().is_some_and(|turn| turn.activity == Activity::Working);
    let unanswered = if is_in_turn { requests::unanswered(&tail) } else { Vec::new() };
    ClientReport { record, excerpts, name, session, unanswered, ..ClientReport::default() }
}

/// The name from `/rename`. Codex itself names a thread once, after its first prompt, unless it has a name by then.
fn given_name(home: &Path, rollout: &Path) -> Option<String> {
    let (thread, index) = (thread_of(rollout)?, names(home));
    let mut entries = index.lines().rev().filter(|line| line.contains(thread));
    let last: Value = serde_json::from_str(entries.next()?).ok()?;
    let is_given = entries.next().is_some()
        || first_turn(rollout).is_none_or(|began| last.time("/updated_at") < Some(began));
    is_given.then(|| text::line(last.text("/thread_name"), 100)).filter(|name| !name.is_empty())
}

fn first_turn(rollout: &Path) -> Option<Timestamp> {
    let lines = BufReader::new(store::open_plain(rollout).ok()?.take(1 << 20)).lines().map_while(Result::ok);
    let line = lines.skip(1).find(|line| line.contains("\"task_started\""))?;
    serde_json::from_str::<Value>(&line).ok()?.time("/timestamp")
}

pub fn find(home: &Path, thread: &str) -> Option<PathBuf> {
    all(home).find(|path| thread_of(path) == Some(thread))
}

fn thread_of(rollout: &Path) -> Option<&str> {
    let stem = rollout.file_stem()?.to_str()?.split('_').next()?;
    stem.get(stem.len().checked_sub(ID_LENGTH)?..)
}

/// Without the daemon, the process holds its rollouts open, and writes to the current one.
fn open_file(agent: &Instance) -> Option<PathBuf> {
    let is_rollout =
        |path: &PathBuf| path.starts_with(agent.home.join("sessions")) && parent_thread(path).is_none();
    let open = process::open_files(agent.process.pid).into_iter().filter(is_rollout);
    open.max_by_key(|path| (path.metadata().and_then(|meta| meta.modified()).ok(), path.clone()))
}

pub fn title<'a>(agent: &Instance<'a>) -> &'a str {
    agent.title.trim_start_matches(|c: char| c == ' ' || spins(c.encode_utf8(&mut [0; 4])))
}

/// The latest lines of the file that gives threads their names.
fn names(home: &Path) -> String {
    json::tail(&home.join("session_index.jsonl"), 1 << 16).unwrap_or_default()
}

/// After `/new` there is no rollout until the first prompt. All that tells is that the title has lost the name.
fn has_left(agent: &Instance, rollout: &Path) -> bool {
    let has_name = || thread_of(rollout).is_some_and(|thread| names(agent.home).contains(thread));
    agent.cwd.file_name().is_some_and(|folder| folder == title(agent))
        && has_name()
        && super::config(agent.home)["tui"]["terminal_title"].is_null()
}

/// Under the daemon, only the pane's title tells. Where several threads have that name, it takes one more sign.
fn named_by_title(agent: &Instance) -> Option<PathBuf> {
    let (title, index) = (title(agent), names(agent.home));
    let names = || title.split(" | ").filter(|part| !agent.cwd.ends_with(part));
    let is_shown = |thread: &Value| names().any(|name| name == thread.text("/thread_name"));
    let ids: BTreeSet<String> = json::newest_first(&index)
        .filter(is_shown)
        .filter_map(|thread| thread.owned("/id"))
        .take(16)
        .collect();
    let resumed = resumed_thread(agent.process);
    let known = agent.session.map(String::from).or(resumed.clone().flatten());
    let mut named: Vec<PathBuf> = ids.iter().filter_map(|id| find(agent.home, id)).collect();
    // A title can be left over from the last program in the pane.
    named.retain(|path| {
        resumed.is_some() || agent.may_have_written(path) || thread_of(path) == known.as_deref()
    });
    if named.len() == 1 {
        return named.pop();
    }
    let is_unnamed = named.is_empty();
    if is_unnamed {
        let is_its_own = |path: &PathBuf| {
            agent.may_have_written(path) && folder(path).is_some_and(|folder| agent.cwd == Path::new(&folder))
        };
        named.extend(recent(agent.home).take(16).filter(is_its_own));
    }
    let sole = |fits: &dyn Fn(&Path) -> bool| {
        let mut fitting = named.iter().filter(|path| fits(path));
        fitting.next().filter(|_| fitting.next().is_none()).cloned()
    };
    let agrees_with_osc = |path: &Path| {
        last_turn_in(path).zip(agent.osc).is_some_and(|(turn, osc)| {
            std::mem::discriminant(&turn.activity) == std::mem::discriminant(&osc.activity)
                && turn.at.duration_since(osc.at).abs().as_millis() < 500
        })
    };
    let began_here = |path: &Path| {
        first_line(path).is_some_and(|meta| {
            Path::new(meta.text("/payload/cwd")) == agent.cwd
                && meta.time("/payload/timestamp") >= Some(agent.process.start.wall())
        })
    };
    sole(&agrees_with_osc).or_else(|| match is_unnamed {
        true => find(agent.home, known.as_deref()?),
        false => sole(&|path| thread_of(path) == known.as_deref()).or_else(|| sole(&began_here)),
    })
}

fn first_line(rollout: &Path) -> Option<Value> {
    let line = BufReader::new(store::open_plain(rollout).ok()?.take(1 << 20)).lines().next()?.ok()?;
    serde_json::from_str(&line).ok()
}

/// True if these words were the thread's first prompt.
pub fn opens_with(rollout: &Path, words: &str) -> bool {
    let head = json::part(rollout, 0, 1 << 20).unwrap_or_default();
    let quoted = Value::from(words.trim()).to_string();
    let first =
        head.lines().find(|line| line.contains("\"UserMessage\"") || line.contains("\"user_message\""));
    first.is_some_and(|line| {
        ["text", "message"].iter().any(|field| line.contains(&format!("\"{field}\":{quoted}")))
    })
}

/// The version of Codex that began the thread.
pub fn version(home: &Path, thread: &str) -> Option<Version> {
    Version::parse(first_line(&find(home, thread)?)?.text("/payload/cli_version"))
}

/// Where the thread works.
pub fn folder(rollout: &Path) -> Option<String> {
    first_line(rollout)?.first(&["/payload/cwd"]).map(String::from)
}

fn parent_thread(rollout: &Path) -> Option<String> {
    first_line(rollout)?.owned("/payload/parent_thread_id")
}

/// The rollouts of a thread's subagents, which are among the newest.
pub fn children(home: &Path, parent: &Path) -> impl Iterator<Item = PathBuf> {
    let later = recent(home).take_while(move |path| path != parent).take(16);
    later.filter(|path| parent_thread(path).is_some_and(|id| parent.to_string_lossy().contains(&id)))
}

/// The pane reports `done` while a subagent still runs.
fn has_running_child(agent: &Instance, parent: &Path) -> bool {
    children(agent.home, parent)
        .any(|path| last_turn_in(&path).is_some_and(|turn| turn.activity == Activity::Working))
}

fn last_turn_in(rollout: &Path) -> Option<Stamped> {
    last_turn(&json::tail(rollout, TAIL)?)
}

/// Every rollout, newest first.
fn all(home: &Path) -> impl Iterator<Item = PathBuf> {
    days(home).flat_map(newest_first)
}

/// The rollouts begun in the last sixty days of use, newest first.
pub fn recent(home: &Path) -> impl Iterator<Item = PathBuf> {
    days(home).take(60).flat_map(newest_first)
}

fn days(home: &Path) -> impl Iterator<Item = PathBuf> {
    newest_first(home.join("sessions")).flat_map(newest_first).flat_map(newest_first)
}

fn newest_first(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    store::list(&folder).collect::<BTreeSet<_>>().into_iter().rev()
}

/// The prompts and replies of the last turns, oldest first.
fn excerpts(rollout: &str) -> Vec<Excerpt> {
    let excerpt = |line: Value| {
        let (payload, at) = (&line["payload"], line.time("/timestamp")?);
        match payload.text("/type") {
            "task_complete" => Excerpt::new(at, true, payload.text("/last_agent_message")),
            "item_completed" if payload.text("/item/type") == "UserMessage" => {
                Excerpt::new(at, false, payload.text("/item/content/0/text"))
            }
            "user_message" => Excerpt::new(at, false, payload.text("/message")),
            _ => None,
        }
    };
    let may_be_one =
        |line: &&str| ["task_complete", "UserMessage", "user_message"].iter().any(|word| line.contains(word));
    let lines = rollout.lines().rev().filter(may_be_one).filter_map(|line| serde_json::from_str(line).ok());
    let mut excerpts: Vec<Excerpt> = lines.filter_map(excerpt).take(4).collect();
    excerpts.reverse();
    excerpts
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
