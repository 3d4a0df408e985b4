//! Ends processes that an agent was seen to start, once that agent is gone.

use std::time::Duration;

use crate::clients::Client;
use crate::model::process::NamedProcess;
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::sparing::{self, Rules};
use crate::sys::clock;
use crate::sys::process::{self, Env, Info, ProcessId, Signal, Table, kind, measure};
use crate::sys::store::log::log;

/// As in a stop: time to tidy up after SIGTERM, and then to go after SIGKILL.
const STEPS: [(Signal, &str, Duration); 2] = [
    (Signal::TERM, "SIGTERM", Duration::from_millis(1500)),
    (Signal::KILL, "SIGKILL", Duration::from_secs(1)),
];

/// Whether the agent keeps this process's input open, as it does for an MCP server and for no hook.
/// A client may do the same for its tools' shell and for a command, so those are told apart.
pub fn serves(info: &Info, agent: &ProcessId, client: &dyn Client) -> bool {
    let top = || info.clone().lineage().find(|above| above.parent == agent.pid);
    measure::is_fed_by(info.pid, agent.pid)
        && client.session_in(&Env::of(info.pid)).is_none()
        && top().is_some_and(|top| {
            let argv = process::argv(top.pid);
            !kind::is_shell(&argv)
                || kind::shell_script(&argv).is_some_and(|script| std::path::Path::new(script).is_file())
        })
}

/// Those of `roots` and of their children that are the agent's alone, by the rules of a stop.
pub fn own(file: &Descendants, roots: Vec<Info>, spare: &[String], table: &Table) -> Vec<Info> {
    if table.has_failed() || !file.agent.is_local() || !file.agent.is_gone() {
        return Vec::new();
    }
    // All are judged together, since one that is spared keeps what runs under it.
    let rules = Rules { pane: file.pane.as_ref(), spare, targets: &[], spared: &[] };
    let (mut own, _) = sparing::divide(file.living(), &rules, table);
    let wanted = table.descend(roots, |_| true);
    let ourselves: Vec<u32> = process::own_lineage().map(|info| info.pid).collect();
    own.retain(|info| wanted.iter().any(|root| root.pid == info.pid) && !ourselves.contains(&info.pid));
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
    own(file, file.servers.iter().filter_map(ProcessId::info).filter(is_closed).collect(), spare, &table)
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
