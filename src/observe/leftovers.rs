//! What agents that are gone have left running.

use super::processes::descendants::{DESCENDANTS, Descendants};
use super::processes::suspects::Footprint;
use super::snapshot::Snapshot;
use crate::clients::teams::LeadSession;
use crate::clients::{self, Teams};
use crate::model::process::NamedProcess;
use crate::sys::process::{self, Env, Info, Life, Table, Tick};

pub struct Leftover {
    /// The agent that it is put down to.
    pub agent: String,
    pub agent_pid: u32,
    pub process: NamedProcess,
}

/// Leaves out what `reports` have already named.
pub fn find(snapshot: &Snapshot, told: &[&NamedProcess]) -> Vec<Leftover> {
    let (table, files) = (Table::default(), DESCENDANTS.all());
    let mut found = Vec::new();
    let mut add = |agent: &str, agent_pid, processes: Vec<NamedProcess>| {
        found.extend(processes.into_iter().map(|process| Leftover {
            agent: agent.into(),
            agent_pid,
            process,
        }));
    };
    for file in files.iter().filter(|file| file.agent.is_local() && file.agent.is_gone()) {
        add(&file.name, file.agent.pid, file.left_running(&table));
    }
    for client in clients::with_teams() {
        for session in client.lead_sessions(&client.home(&Env::own())) {
            add(client.name(), session.process.pid, left_by_killed(client, &session, &files, &table));
        }
    }
    let servers = snapshot.agents.iter().filter_map(|agent| Some(agent.at.as_ref()?.server.pid));
    let mut named: std::collections::HashSet<u32> =
        told.iter().map(|named| named.process.pid).chain(servers).collect();
    // A client's daemon, and what it runs, serve whichever agents there are.
    let is_daemon = |info: Info| {
        let argv = process::argv(info.pid);
        clients::running(&argv).is_some_and(|client| client.is_daemon(&argv))
    };
    let is_shared =
        |left: &Leftover| left.process.process.info().is_some_and(|info| info.lineage().any(is_daemon));
    found.retain(|left| named.insert(left.process.process.pid) && !is_shared(left));
    found
}

/// No watcher saw such a session end, so its time has no limit, and only the client's own children count.
fn left_by_killed(
    client: &dyn Teams,
    LeadSession { process, folder, .. }: &LeadSession,
    files: &[Descendants],
    table: &Table,
) -> Vec<NamedProcess> {
    let Some(started) = process.running_by.filter(|_| process.life() == Life::Gone) else {
        return Vec::new();
    };
    let lifetime = Footprint {
        agent_pid: Some(process.pid),
        from: Tick::at(started),
        until: None,
        folders: vec![folder.clone()],
        pane: None,
    };
    let mut suspects = lifetime.suspects(table);
    suspects.retain(|suspect| {
        let env = Env::of(suspect.process.pid);
        let is_cleared = env.get("PATH").is_none();
        let is_clients = client.has_marked(&env) && client.pid_in(&env).is_none_or(|pid| pid == process.pid);
        is_clients || is_cleared && files.iter().all(|file| file.agent.pid != process.pid)
    });
    suspects
}
