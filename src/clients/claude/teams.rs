//! What the client leaves to be read about its teams: flags, team files and socket names.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Claude;
use super::session::{SessionFile, recorded_process};
use crate::clients::Teams;
use crate::clients::json::Fields;
use crate::clients::teams::{Introduction, LeadSession, ListedMember, Task, TeamFile};
use crate::sys::process::ProcessId;
use crate::sys::{store, text, tmux};

const SERVER_PREFIX: &str = "claude-swarm-";

impl Teams for Claude {
    /// Versions up to 2.1.112 overwrite their command line.
    fn introduction(&self, argv: &[String]) -> Option<Introduction> {
        let value =
            |flag: &str| argv.windows(2).find(|pair| pair[0] == flag).map(|pair| text::line(&pair[1], 1000));
        value("--agent-id")?;
        Some(Introduction {
            name: value("--agent-name")?,
            team: value("--team-name")?,
            lead_session: value("--parent-session-id"),
        })
    }

    fn files(&self, home: &Path) -> Vec<TeamFile> {
        let read = |folder: PathBuf| team_file(&store::load(&folder.join("config.json"))?);
        store::list(&home.join("teams")).filter_map(read).collect()
    }

    fn lead_sessions(&self, home: &Path) -> Vec<LeadSession> {
        let read = |session: &SessionFile| {
            let (id, folder) = (session.id().into(), session.0.text("/cwd").into());
            Some(LeadSession { id, folder, process: session.owner()? })
        };
        SessionFile::all(home).iter().filter_map(read).collect()
    }

    /// Teammates have no session file.
    fn may_lead(&self, process: &ProcessId, home: &Path) -> bool {
        SessionFile::of(process, home).is_some()
    }

    fn own_server(&self, lead_pid: u32) -> PathBuf {
        tmux::socket_folder().join(format!("{SERVER_PREFIX}{lead_pid}"))
    }

    fn server_owner(&self, socket: &Path) -> Option<u32> {
        socket.file_name()?.to_str()?.strip_prefix(SERVER_PREFIX)?.parse().ok()
    }

    fn tasks(&self, home: &Path, team: &str) -> Vec<Task> {
        let files =
            store::child(&home.join("tasks"), team).into_iter().flat_map(|folder| store::list(&folder));
        let mut tasks: Vec<Task> = files.take(1000).filter_map(|file| task(&store::load(&file)?)).collect();
        tasks.sort_by_key(|task| task.id.parse::<u64>().ok());
        tasks
    }
}

/// The client also lists each teammate as a task, which it hides.
fn task(file: &Value) -> Option<Task> {
    let blockers = file["blockedBy"].as_array().into_iter().flatten();
    let is_shown = file["metadata"]["_internal"] != true && file["status"] != "deleted";
    Some(Task {
        id: file.owned("/id").filter(|_| is_shown)?,
        subject: text::line(file.first(&["/subject"])?, 120),
        owner: file.owned("/owner"),
        is_begun: file["status"] == "in_progress",
        is_done: file["status"] == "completed",
        blocked_by: blockers.filter_map(|id| id.owned("")).collect(),
    })
}

fn team_file(config: &Value) -> Option<TeamFile> {
    let listed = |member: &Value| {
        let pane = member.text("/tmuxPaneId").parse().ok()?;
        Some(ListedMember { name: member.owned("/name")?, pane, joined: member.time("/joinedAt") })
    };
    Some(TeamFile {
        name: config.owned("/name")?,
        lead_session: config.owned("/leadSessionId"),
        lead: recorded_process(&config["leadProcess"], "/pidSpace", "/claimedAt"),
        members: config["members"].as_array()?.iter().filter_map(listed).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_teammate_has_an_id_beside_its_name_and_team() {
        let introduces = |line: &str| {
            Claude.introduction(&line.split(' ').map(String::from).collect::<Vec<_>>()).is_some()
        };
        assert!(
            introduces("claude --agent-id a@t --agent-name a --team-name t")
                && !introduces("claude --agent-name a --team-name t")
        );
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_pid_of_another_host_or_namespace_is_elsewhere() {
        use crate::clients::claude::session::is_elsewhere;

        let own = std::fs::read_link("/proc/self/ns/pid").unwrap().display().to_string();
        assert!(
            !is_elsewhere(&own) && is_elsewhere(&format!("another.example#{own}")) && is_elsewhere("pid:[1]")
        );
    }
}
