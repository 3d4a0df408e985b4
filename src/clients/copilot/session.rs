//! The folder in which Copilot keeps a session, and which of them is an agent's.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::clients::instance::Instance;
use crate::clients::json::{self, Fields};
use crate::sys::{process, store};

pub const TAIL: u64 = 1 << 18;
const ID_LENGTH: usize = 36;

pub fn folder(home: &Path, id: &str) -> PathBuf {
    home.join("session-state").join(id)
}

/// The session's record, which its first prompt creates.
pub fn events(folder: &Path) -> PathBuf {
    folder.join("events.jsonl")
}

/// The folder of the session that its pane shows. Others may be open behind it.
pub fn current(agent: &Instance) -> Option<PathBuf> {
    let end = format!("-{}.log", agent.process.pid);
    let log = process::open_files(agent.process.pid)
        .into_iter()
        .find(|file| file.to_string_lossy().ends_with(&end));
    let log = log.and_then(|log| json::tail(&log, TAIL)).unwrap_or_default();
    match in_front(&log) {
        Some(id) => Some(folder(agent.home, id)),
        // The line has only gone out of reach.
        None if log.len() as u64 >= TAIL && agent.session.is_some() => {
            Some(folder(agent.home, agent.session?))
        }
        None => last_locked(agent),
    }
}

fn in_front(log: &str) -> Option<&str> {
    let is_id =
        |id: &&str| id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let announced =
        |line| str::split_once(line, ' ')?.1.strip_prefix("[INFO] Registering foreground session: ");
    log.lines().rev().filter_map(announced).find(is_id)
}

/// For a process that logs less. A resumed session is not locked until its next prompt.
fn last_locked(agent: &Instance) -> Option<PathBuf> {
    let locked = |folder: PathBuf| {
        // A crash leaves its lock behind, and its pid may be used again.
        let lock = Some(folder.join(format!("inuse.{}.lock", agent.process.pid)));
        Some((store::age(&lock.filter(|lock| agent.may_have_written(lock))?)?, folder))
    };
    store::list(&agent.home.join("session-state")).filter_map(locked).min().map(|(_, folder)| folder)
}

/// Where the session works. `/cwd` changes that, and not the folder of the process.
pub fn working_folder(folder: &Path) -> Option<PathBuf> {
    let workspace = store::read_text(&folder.join("workspace.yaml")).ok()??;
    let path = workspace.lines().find_map(|line| line.strip_prefix("cwd: "))?;
    Some(PathBuf::from(path)).filter(|path| path.is_absolute())
}

/// What a resumed session takes from its record.
#[derive(Default)]
pub struct RestoredSession {
    pub mode: Option<String>,
    pub allows_all: bool,
    /// The model that a person has changed to, if any.
    pub model: Option<String>,
    /// Its custom agent, if that limits its tools.
    pub limiting_agent: Option<String>,
}

pub fn restored(folder: &Path) -> RestoredSession {
    let lines =
        store::open_plain(&events(folder)).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    let may_matter = |line: &Vec<u8>| {
        let line = String::from_utf8_lossy(line);
        line.contains("selected\"") || line.contains("_changed\"") || line.contains(".model_change\"")
    };
    let events =
        lines.map_while(Result::ok).filter(may_matter).filter_map(|line| serde_json::from_slice(&line).ok());
    let mut restored = RestoredSession::default();
    for event in events.filter(|event: &Value| event["agentId"].is_null()) {
        let data = &event["data"];
        match event.text("/type") {
            "session.mode_changed" => restored.mode = data.owned("/newMode"),
            "session.model_change" if data["source"] != "startup" => restored.model = data.owned("/newModel"),
            "session.permissions_changed" => restored.allows_all = data["allowAllPermissions"] == true,
            "subagent.selected" | "subagent.deselected" => {
                let is_limited =
                    data["tools"].as_array().is_some_and(|tools| tools.iter().all(|tool| tool != "*"));
                restored.limiting_agent = data.owned("/agentName").filter(|_| is_limited);
            }
            _ => {}
        }
    }
    restored
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_whole_announcement_names_the_session_in_front() {
        let [old, new] = ["a", "b"].map(|digit| digit.repeat(ID_LENGTH));
        let line = |verb: &str, id: &str| format!("12:00Z [INFO] {verb} foreground session: {id}\n");
        let mut log = line("Registering", &old) + &line("Registering", &new) + &line("Unregistering", &old);
        log += &(line("Quoted: [INFO] Registering", &old) + &line("Registering", "aaaa"));
        assert_eq!(in_front(&log), Some(new.as_str()));
    }
}
