//! One agent during its stop: looking at what is left of it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::machine::{PaneIs, StopSeen};
use crate::clients;
use crate::engine::stop_orders::{Job, Step, StopProgress};
use crate::model::process::NamedProcess;
use crate::observe::processes::occupancy::{self, Hold, Use};
use crate::observe::processes::sparing::{self, Rules};
use crate::sys::process::{self, Env, Info, ProcessId, Table, Tick, kind};
use crate::sys::tmux::{Found, Inherited, Pane, PaneRef, Servers};

/// How long a newcomer must stay in a pane to count as a person's work.
const CONTEST: Duration = Duration::from_secs(1);

pub struct RunningStop {
    pub progress: StopProgress,
    /// When the last step was taken.
    pub since: Instant,
    /// Why the pane is left open, once that is settled.
    pub left_open: Option<String>,
    /// What could not be written, and why.
    pub unsaved: Vec<(&'static str, String)>,
    /// This run has checked that it may go ahead, and has tried to save the scrollback.
    pub has_begun: bool,
    /// This run has taken a step.
    pub has_acted: bool,
    /// The processes that have had the current step's signal.
    pub signalled: HashSet<ProcessId>,
    began: Tick,
    avoid_keys: bool,
    contested: Option<Instant>,
    was_running: bool,
    had_processes: bool,
}

pub struct StopSight<'a> {
    pub seen: StopSeen,
    /// The pane, while it is the agent's.
    pub pane: Option<&'a Pane>,
    /// It has its first process still, whoever uses it.
    pub is_pane_unchanged: bool,
    /// The shell's name if it is bare, or why the pane is unknown.
    pub detail: String,
}

impl RunningStop {
    pub fn new(mut progress: StopProgress) -> Self {
        let order = &mut progress.order;
        let agent = order.occupant.agent.as_ref().and_then(ProcessId::info);
        if let Some((agent, pane)) = agent.as_ref().zip(order.occupant.pane.as_ref()) {
            order.occupant.launchers = occupancy::launchers(agent, pane);
        }
        // Noted now, because the stop itself ends the shell.
        let first = order.occupant.pane.as_ref().and_then(PaneRef::process);
        order.occupant.under_shell |=
            order.occupant.joined.is_some() && first.is_some_and(|first| is_shell(first.pid));
        // Keys would reach whichever of the daemon's conversations the pane shows by then.
        let avoid_keys = order.job.is_some()
            || agent.is_some_and(|agent| {
                let folders = Vec::from_iter(order.folders().into_iter().chain(process::cwd(agent.pid)));
                clients::stored(&order.client).may_delete_worktree(&process::argv(agent.pid), &folders)
            });
        Self {
            progress,
            since: Instant::now(),
            left_open: None,
            unsaved: Vec::new(),
            has_begun: false,
            has_acted: false,
            signalled: HashSet::new(),
            began: Tick::now(),
            avoid_keys,
            contested: None,
            was_running: false,
            had_processes: false,
        }
    }

    pub fn note_unsaved(&mut self, what: &'static str, error: &anyhow::Error) {
        if self.unsaved.iter().all(|(known, _)| *known != what) {
            self.unsaved.push((what, format!("{error:#}")));
        }
    }

    /// The processes that are due the current step's signal. Only KILL goes to those born since the step
    /// was taken: after TERM, they may be doing the tidying up that it asked for.
    pub fn unsignalled(&self, has_climbed: bool) -> Vec<NamedProcess> {
        let is_due = |named: &&NamedProcess| match self.progress.step {
            Some(Step::TermAgent) => {
                has_climbed && Some(&named.process) == self.progress.order.occupant.agent.as_ref()
            }
            Some(Step::Term) => has_climbed,
            Some(Step::Kill | Step::KillAgain) => self.has_acted && !self.signalled.contains(&named.process),
            _ => false,
        };
        self.survivors().filter(is_due).cloned().collect()
    }

    /// Looks at the pane, and records every process that has become the agent's.
    pub fn look<'a>(&mut self, servers: &'a Servers, table: &Table, spare: &[String]) -> StopSight<'a> {
        let occupant = &mut self.progress.order.occupant;
        let agent = occupant.agent.as_ref().and_then(|agent| agent.info());
        let is_running = agent.is_some()
            || occupant.agent.is_none()
                && occupant.pane.as_ref().is_some_and(|pane| pane.process().is_some());
        if std::mem::replace(&mut self.was_running, is_running) && !is_running {
            occupant.left = Some(Tick::now());
        }
        let occupant = occupant.clone();
        let known = self.progress.processes.len();
        let (mut roots, mut detail, mut own_pane) = (Vec::from_iter(agent.clone()), String::new(), None);
        let state = match occupant.pane.as_ref().map(|pane| servers.find(pane)) {
            _ if table.has_failed() => {
                detail = "the system listed no processes".into();
                PaneIs::Unknown
            }
            Some(Found::Unknown(why)) => {
                detail = why;
                PaneIs::Unknown
            }
            None | Some(Found::Gone) => PaneIs::Lost,
            Some(Found::Respawned) => self.leave("it was respawned".into()),
            Some(Found::Same(_)) if occupant.released => self.leave("it was put to other use".into()),
            Some(Found::Same(_)) if self.left_open.is_some() => PaneIs::Lost,
            Some(Found::Same(pane)) => {
                let (usage, own) = occupancy::examine(&occupant, pane, table);
                let contested = self.contested.take().unwrap_or_else(Instant::now);
                roots.extend(own);
                own_pane = Some(pane);
                match usage {
                    Use::Agent => PaneIs::Agents,
                    Use::Remains => PaneIs::Remains,
                    Use::Launcher => PaneIs::Launcher,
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
        let is_own = matches!(state, PaneIs::Agents | PaneIs::Remains | PaneIs::Launcher | PaneIs::BareShell);
        if state != PaneIs::Unknown {
            let is_shared = self.left_open.is_some() || state == PaneIs::Contested;
            let hold = if is_own {
                Hold::Intact
            } else if is_shared {
                Hold::Shared
            } else {
                Hold::Closed
            };
            roots.extend(occupancy::leftovers(&occupant, hold, Some(self.began), table));
            roots.extend(occupant.recorded());
            roots.extend(self.progress.order.job.iter().flat_map(Job::processes));
            self.record(roots, is_own, table, spare);
        }
        let processes = self.survivors().next().is_some();
        // The scan came before that check, so a process may have started another in between, and then ended.
        let settled = !self.had_processes && self.progress.processes.len() == known;
        self.had_processes = processes;
        let agent = if occupant.agent.is_some() { agent.is_some() } else { state == PaneIs::Agents };
        let order = &self.progress.order;
        let loses_pane_first = order.successor.is_some() || order.is_asleep;
        let is_pane_unchanged =
            matches!(occupant.pane.as_ref().map(|pane| servers.find(pane)), Some(Found::Same(_)));
        let seen = StopSeen {
            pane: state,
            agent,
            processes,
            settled,
            avoid_keys: self.avoid_keys,
            loses_pane_first,
        };
        StopSight { seen, is_pane_unchanged, pane: own_pane.filter(|_| is_own), detail }
    }

    /// Gives the pane up, and with it the shell, whose children are a person's from here on.
    fn leave(&mut self, why: String) -> PaneIs {
        let occupant = &self.progress.order.occupant;
        let is_shell = |named: &NamedProcess| {
            occupant.pane.as_ref().is_some_and(|pane| pane.has_pid(named.process.pid))
                && occupant.agent.as_ref().is_some_and(|agent| *agent != named.process)
        };
        // A launcher that is still there without its agent has gone on to serve the person.
        let has_left = occupant.agent.as_ref().is_some_and(ProcessId::is_gone);
        let is_launcher =
            |named: &NamedProcess| occupant.launchers.iter().any(|known| known.process == named.process);
        self.progress.processes.retain(|named| !(is_shell(named) || has_left && is_launcher(named)));
        self.left_open.get_or_insert(why);
        PaneIs::Lost
    }

    fn record(&mut self, mut roots: Vec<Info>, pane_is_own: bool, table: &Table, spare: &[String]) {
        let StopProgress { order, processes, spared, .. } = &mut self.progress;
        let occupant = &order.occupant;
        let pane_pid = occupant.pane.as_ref().and_then(|pane| pane.pane_pid);
        let launchers =
            || occupant.launchers.iter().filter_map(|named| named.process.info()).map(|info| info.pid);
        // While the pane is in doubt, what starts under its shell or a launcher may be a person's.
        let is_doubtful =
            |pid: u32| Some(pid) == pane_pid && is_shell(pid) || launchers().any(|own| own == pid);
        let recorded = processes.iter().filter_map(|named| named.process.info());
        roots.extend(recorded.filter(|info| pane_is_own || !is_doubtful(info.pid)));
        let agents = occupant.agent.iter().chain(order.process()).filter_map(ProcessId::info);
        let targets: Vec<u32> = agents.map(|agent| agent.pid).chain(pane_pid).chain(launchers()).collect();
        let rules = Rules { pane: occupant.pane.as_ref(), spare, targets: &targets, spared };
        let (own, newly_spared) = sparing::divide(roots, &rules, table);
        spared.extend(newly_spared);
        let tops = spared.iter().filter_map(|named| named.process.info()).collect();
        let staying = table.descend(tops, |info| !targets.contains(&info.pid));
        processes.retain(|named| staying.iter().all(|info| info.id() != named.process));
        for info in own {
            match processes.iter_mut().find(|named| named.process == info.id()) {
                // A process takes its own name only when it execs.
                Some(named) => named.name = info.name,
                None => processes.push(NamedProcess::of(&info)),
            }
        }
    }

    pub fn survivors(&self) -> impl Iterator<Item = &NamedProcess> {
        self.progress.processes.iter().filter(|named| !named.process.is_gone())
    }

    /// Why this stop must not begin, if there is a reason.
    pub fn objection(&self, look: &StopSight) -> Option<String> {
        let occupant = &self.progress.order.occupant;
        if self.progress.order.is_overruled() {
            return Some("it has been marked with `supervise keep` since".into());
        }
        // An agent that is to sleep gets no signal until its sleeper has its pane.
        match self.progress.step {
            _ if self.progress.order.successor.is_none() => {}
            None | Some(Step::Record) if look.seen.pane != PaneIs::Agents => {
                return Some("its pane has just changed".into());
            }
            Some(step) if step > Step::Record && look.is_pane_unchanged => {
                return Some("tmux did not give its pane to a sleeper".into());
            }
            _ => {}
        }
        let is_named_by_env = |pane: &Pane| {
            Inherited::from(&Env::own())
                .is_some_and(|own| own.server_pid == pane.at.server.pid && own.pane == Some(pane.at.id))
        };
        let is_ancestor = |info: Info| self.progress.processes.iter().any(|named| named.process == info.id());
        if look.pane.is_some_and(is_named_by_env) || process::own_lineage().any(is_ancestor) {
            return Some("this command runs inside it".into());
        }
        if let Some(why) = self.left_open.as_ref().filter(|_| occupant.is_starting()) {
            return Some(format!("{why}, and the teammate has yet to start"));
        }
        let terminal = occupant.agent.as_ref().and_then(|agent| agent.info()?.terminal);
        let is_in_use = |info: &Info| {
            terminal.is_some()
                && info.terminal == terminal
                && process::stdin_is_terminal(info.pid)
                && kind::is_editor(&process::argv(info.pid))
        };
        let editor = self.progress.spared.iter().filter_map(|named| named.process.info()).find(is_in_use);
        editor.map(|editor| format!("an editor ({}, pid {}) is open in its pane", editor.name, editor.pid))
    }
}

fn is_shell(pid: u32) -> bool {
    kind::is_interactive_shell(&process::argv(pid))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_that_has_failed_does_not_show_that_an_agent_is_gone() {
        let order = serde_json::json!({
            "id": "a", "name": "a", "reason": "a test", "occupant": {"under_shell": false, "released": false},
        });
        let mut stop = RunningStop::new(StopProgress::new(serde_json::from_value(order).unwrap()));
        assert_eq!(stop.look(&Servers::default(), &Table::of([]), &[]).seen.pane, PaneIs::Unknown);
    }
}
