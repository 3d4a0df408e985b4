//! Ends processes that an agent was seen to start, once that agent is gone.

use std::time::Duration;

use crate::clients::Client;
use crate::model::process::NamedProcess;
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::sparing::{self, Rules};
use crate::sys::clock;
use crate::sys::process::{self, Env, Info, ProcessId, Signal, Table, measure};
use crate::sys::store::log::log;

/// As in a stop: time to tidy up after SIGTERM, and then to go after SIGKILL.
const STEPS: [(Signal, &str, Duration); 2] = [
    (Signal::TERM, "SIGTERM", Duration::from_millis(1500)),
    (Signal::KILL, "SIGKILL", Duration::from_secs(1)),
];

/// Whether the agent talks to this process over its input and output, as it does to an MCP server and to no hook.
/// A client may do the same with its tools' shell and with a command, so those are told apart.
pub fn serves(info: &Info, agent: &ProcessId, client: &dyn Client) -> bool {
    let top = || info.clone().lineage().find(|above| above.parent == agent.pid);
    measure::is_fed_by(info.pid, agent.pid)
        && client.session_in(&Env::of(info.pid)).is_none()
        && top().is_some_and(|top| !client.may_run_tools(&process::argv(top.pid)))
}

/// What it has left that is its alone, by the rules of a stop.
pub fn own(file: &Descendants, spare: &[String], table: &Table) -> Vec<Info> {
    if table.has_failed() || !file.agent.is_local() || !file.agent.is_gone() {
        return Vec::new();
    }
    let rules = Rules { pane: file.pane.as_ref(), spare, targets: &[], spared: &[] };
    let (mut own, _) = sparing::divide(file.living(), &rules, table);

    let ourselves: Vec<u32> = process::own_lineage().map(|info| info.pid).collect();
    own.retain(|info| !ourselves.contains(&info.pid));
    own
}

/// Its servers, with what runs under them. One that also listens on a port may have other users, and stays.
pub fn idle_servers(file: &Descendants, spare: &[String]) -> Vec<Info> {
    let table = Table::default();
    let is_closed = |server: &Info| {
        let tree: Vec<u32> =
            table.descend(vec![server.clone()], |_| true).iter().map(|info| info.pid).collect();
        measure::listeners(&tree).is_empty()
    };
    let servers: Vec<Info> = file.servers.iter().filter_map(ProcessId::info).filter(is_closed).collect();
    // A job that a server has given a session of its own is meant to outlast it.
    let stays_with = |info: &Info| servers.iter().any(|server| server.session == info.session);
    let wanted: Vec<u32> = table.descend(servers.clone(), stays_with).iter().map(|info| info.pid).collect();
    own(file, spare, &table).into_iter().filter(|info| wanted.contains(&info.pid)).collect()
}

/// Returns once they are gone, or have outlasted both signals.
pub fn end(processes: &[(&str, NamedProcess)]) {
    for (signal, name, patience) in STEPS {
        for (agent, NamedProcess { process, name: program, .. }) in
            processes.iter().filter(|(_, named)| named.process.is_alive())
        {
            log!(INFO, "leftover.signal", agent = agent, signal = name, process = program, pid = process.pid);
            // One that cannot be signalled is still there afterwards, and is reported so.
            let _ = process.signal(signal);
        }
        clock::poll(patience, || processes.iter().all(|(_, named)| named.process.is_gone()).then_some(()));
    }
}
