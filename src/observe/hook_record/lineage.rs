//! Which pane an agent runs in, as its ancestry shows it.

use serde::{Deserialize, Serialize};

use crate::clients::{self, Client};
use crate::sys::process::{self, Env, Info, ProcessId, kind};

/// The way from an agent up to the pane that it runs in.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lineage {
    /// The agent and its ancestors. If one is a pane's first process, that is its pane.
    Direct(Vec<ProcessId>),
    /// It has no terminal, or runs inside another agent: no pane is its own.
    Hidden,
}

impl Lineage {
    pub fn of(agent: &Info, client: &'static dyn Client, has_record: impl Fn(&ProcessId) -> bool) -> Self {
        if agent.terminal.is_none() && !agent.holds_foreground() {
            return Self::Hidden;
        }
        let (mut line, mut in_launchers) = (vec![agent.id()], true);
        for info in agent.clone().lineage().skip(1) {
            let argv = process::argv(info.pid);
            // Above an editor or a multiplexer, the pane is that program's and not the agent's.
            if kind::shared(&info.name, &argv, &[]).is_some() {
                break;
            }
            let running = clients::running(&argv);
            in_launchers &=
                info.group == agent.group && running.is_some_and(|running| running.name() == client.name());
            let is_known = has_record(&info.id())
                || running.is_some() && client.vouches_for(&info.id(), &client.home(&Env::own()));
            if is_known || running.is_some() && !in_launchers {
                return Self::Hidden;
            }
            line.push(info.id());
        }
        Self::Direct(line)
    }

    pub fn processes(&self) -> &[ProcessId] {
        if let Self::Direct(line) = self { line } else { &[] }
    }
}
