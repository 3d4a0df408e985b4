//! One agent during its stop: looking at what is left of it.

use std::time::{Duration, Instant};

use super::machine::{PaneIs, Seen};
use super::{Journal, Named};
use crate::clients;
use crate::process::{self, Env, Info, Table, Tick, kind};
use crate::teams::tenancy::{self, Hold, Use};
use crate::tmux::{Found, Inherited, Pane, Servers};

/// How long a newcomer must stay in a pane to count as a person's work.
const CONTEST: Duration = Duration::from_secs(1);

pub struct Subject {
    pub journal: Journal,
    /// When the last rung was climbed.
    pub since: Instant,
    /// Why the pane is left open, once that is settled.
    pub left_open: Option<String>,
    contested: Option<Instant>,
    was_running: bool,
}

pub struct Look<'a> {
    pub seen: Seen,
    /// The pane, while it is the agent's.
    pub pane: Option<&'a Pane>,
    /// The shell's name if it is bare, or why the pane is unknown.
    pub detail: String,
}

impl Subject {
    pub fn new(journal: Journal) -> Self {
        Self { journal, since: Instant::now(), left_open: None, contested: None, was_running: false }
    }

    /// Looks at the pane, and adds to the journal every process that has become the agent's.
    pub fn look<'a>(&mut self, servers: &'a Servers, table: &Table, spare: &[String]) -> Look<'a> {
        let tenant = &mut self.journal.order.tenant;
        let agent = tenant.agent.as_ref().and_then(|agent| agent.info());
        let is_running = agent.is_some()
            || tenant.agent.is_none() && tenant.pane.as_ref().is_some_and(|pane| pane.process().is_some());
        if std::mem::replace(&mut self.was_running, is_running) && !is_running {
            tenant.left = Some(Tick::now());
        }
        let tenant = tenant.clone();
        let (mut roots, mut detail, mut own_pane) = (Vec::from_iter(agent.clone()), String::new(), None);
        let state = match tenant.pane.as_ref().map(|pane| servers.find(pane)) {
            Some(Found::Unknown(why)) => {
                detail = why;
                PaneIs::Unknown
            }
            None | Some(Found::Gone) => PaneIs::Lost,
            Some(Found::Respawned) => self.leave("it was respawned".into()),
            Some(Found::Same(_)) if tenant.released => self.leave("it was put to other use".into()),
            Some(Found::Same(_)) if self.left_open.is_some() => PaneIs::Lost,
            Some(Found::Same(pane)) => {
                let (usage, own) = tenancy::examine(&tenant, pane, table);
                let contested = self.contested.take().unwrap_or_else(Instant::now);
                roots.extend(own);
                own_pane = Some(pane);
                match usage {
                    Use::Agent => PaneIs::Agents,
                    Use::Remains => PaneIs::Remains,
                    Use::BareShell(shell) => {
                        detail = shell;
                        PaneIs::BareShell
                    }
                    Use::Taken { since: Some(since), .. }
                        if since.elapsed().max(contested.elapsed()) < CONTEST =>
                    {
                        self.contested = Some(contested);
                        PaneIs::Contested
                    }
                    Use::Taken { why, .. } => self.leave(why),
                }
            }
        };
        let is_own = matches!(state, PaneIs::Agents | PaneIs::Remains | PaneIs::BareShell);
        if state != PaneIs::Unknown {
            let is_shared = self.left_open.is_some() || state == PaneIs::Contested;
            let hold = if is_own {
                Hold::Intact
            } else if is_shared {
                Hold::Shared
            } else {
                Hold::Closed
            };
            roots.extend(tenancy::leftovers(&tenant, hold, table));
            self.record(roots, is_own, table, spare);
        }
        let processes = self.survivors().next().is_some();
        let agent = if tenant.agent.is_some() { agent.is_some() } else { state == PaneIs::Agents };
        Look { seen: Seen { pane: state, agent, processes }, pane: own_pane.filter(|_| is_own), detail }
    }

    /// Gives the pane up, and with it the shell, whose children are a person's from here on.
    fn leave(&mut self, why: String) -> PaneIs {
        let tenant = &self.journal.order.tenant;
        let is_shell = |named: &Named| {
            tenant.pane.as_ref().is_some_and(|pane| pane.pane_pid == named.process.pid)
                && tenant.agent.as_ref().is_some_and(|agent| *agent != named.process)
        };
        self.journal.processes.retain(|named| !is_shell(named));
        self.left_open.get_or_insert(why);
        PaneIs::Lost
    }

    fn record(&mut self, mut roots: Vec<Info>, pane_is_own: bool, table: &Table, spare: &[String]) {
        let Journal { order, processes, spared, .. } = &mut self.journal;
        let pane_pid = order.tenant.pane.as_ref().map(|pane| pane.pane_pid);
        // While the pane is in doubt, what starts under its shell may be a person's.
        let recorded = processes.iter().filter(|named| {
            pane_is_own || Some(named.process.pid) != pane_pid || !is_shell(named.process.pid)
        });
        roots.extend(recorded.filter_map(|named| named.process.info()));
        let mut added = Vec::new();
        table.descend(roots, |info| {
            let id = info.id();
            if spared.iter().any(|named| named.process == id) {
                return false;
            }
            let is_target = order.tenant.agent.as_ref() == Some(&id) || Some(info.pid) == pane_pid;
            // Asked at every look: a fork becomes a watcher or an ssh master only when it execs.
            let why = if is_target { None } else { why_shared(info, spare) };
            let named = Named { process: id, name: info.name.clone(), why: why.map(String::from) };
            if why.is_some() {
                processes.retain(|known| known.process != named.process);
                spared.push(named);
            } else if processes.iter().all(|known| known.process != named.process) {
                added.push(named);
            }
            why.is_none()
        });
        processes.extend(added);
    }

    pub fn survivors(&self) -> impl Iterator<Item = &Named> {
        self.journal.processes.iter().filter(|named| !named.process.is_gone())
    }

    /// Why this stop must not begin, if there is a reason.
    pub fn objection(&self, look: &Look) -> Option<String> {
        let tenant = &self.journal.order.tenant;
        let is_named_by_env = |pane: &Pane| {
            Inherited::from(&Env::own())
                .is_some_and(|own| own.server_pid == pane.at.server.pid && own.pane == Some(pane.at.id))
        };
        let is_ancestor = |info: Info| self.journal.processes.iter().any(|named| named.process == info.id());
        if look.pane.is_some_and(is_named_by_env) || process::own_lineage().any(is_ancestor) {
            return Some("this command runs inside it".into());
        }
        if let Some(why) = self.left_open.as_ref().filter(|_| tenant.is_starting()) {
            return Some(format!("{why}, and the teammate has yet to start"));
        }
        let terminal = tenant.agent.as_ref().and_then(|agent| agent.info()?.terminal);
        let is_in_use = |info: &Info| {
            terminal.is_some()
                && info.terminal == terminal
                && process::stdin_is_terminal(info.pid)
                && kind::is_editor(&process::argv(info.pid))
        };
        let editor = self.journal.spared.iter().filter_map(|named| named.process.info()).find(is_in_use);
        editor.map(|editor| format!("an editor ({}, pid {}) is open in its pane", editor.name, editor.pid))
    }
}

fn is_shell(pid: u32) -> bool {
    kind::is_interactive_shell(&process::argv(pid))
}

fn why_shared(info: &Info, spare: &[String]) -> Option<&'static str> {
    let argv = process::argv(info.pid);
    let is_daemon = clients::running(&argv).is_some_and(|client| client.is_daemon(&argv));
    kind::shared(&info.name, &argv, spare).or(is_daemon.then_some("a client's daemon"))
}
