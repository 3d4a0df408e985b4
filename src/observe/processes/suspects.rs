//! Processes that an agent may have left behind. Nothing proves it, so they are named and never signalled.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::descendants::{DESCENDANTS, Descendants};
use super::origin::{self, Origin};
use crate::clients;
use crate::model::process::NamedProcess;
use crate::sys::paths;
use crate::sys::process::{self, Env, Info, Table, Tick};
use crate::sys::tmux::PaneRef;

/// When and where an agent ran.
pub struct Footprint {
    pub agent_pid: Option<u32>,
    pub from: Tick,
    /// `None` if it has run until now, or its end is unknown.
    pub until: Option<Tick>,
    pub folders: Vec<PathBuf>,
    pub pane: Option<PaneRef>,
}

/// What can be read of a process that has lost its parent.
struct StrayClues {
    start: Tick,
    client_pid: Option<u32>,
    origin: Origin,
    cwd: Option<PathBuf>,
}

/// The processes since `from` whose parent has gone. Whoever has taken in the pane's server takes those in too.
pub fn orphans<'a>(table: &'a Table, from: Tick, pane: Option<&PaneRef>) -> impl Iterator<Item = &'a Info> {
    let adopter = pane.and_then(|pane| pane.server.info()).map_or(1, |server| server.parent);
    let managers = table.all().filter(|info| info.name == "systemd").map(|info| info.pid);
    let adopters: HashSet<u32> = managers.chain([1, adopter]).collect();
    adopters.into_iter().flat_map(|pid| table.children(pid)).filter(move |info| info.start >= from)
}

impl Footprint {
    pub fn suspects(&self, table: &Table) -> Vec<NamedProcess> {
        let orphans = orphans(table, self.from, self.pane.as_ref());
        let folders: Vec<PathBuf> =
            self.folders.iter().map(|folder| folder.canonicalize().unwrap_or(folder.clone())).collect();
        let judge = |info: &Info| {
            let env = Env::of(info.pid);
            let is_in_session = self.pane.as_ref().is_some_and(|pane| pane.has_pid(info.session));
            let clues = StrayClues {
                start: info.start,
                client_pid: clients::pid_in(&env),
                origin: if is_in_session { Origin::ThisPane } else { origin::of(&env, self.pane.as_ref()) },
                cwd: process::cwd(info.pid),
            };
            self.why(&clues, &folders, &paths::user_home()).map(|why| NamedProcess::because(info, why))
        };
        let mut suspects: Vec<NamedProcess> = orphans.filter_map(judge).collect();
        if !suspects.is_empty() {
            let is_other = |file: &Descendants| Some(file.agent.pid) != self.agent_pid;
            let others = DESCENDANTS.all().into_iter().filter(is_other).flat_map(|file| file.living());
            let explained: Vec<u32> = others.chain(process::own_lineage()).map(|info| info.pid).collect();
            suspects.retain(|suspect| !explained.contains(&suspect.process.pid));
        }
        suspects.sort_by_key(|suspect| suspect.process.pid);
        suspects
    }

    fn why(&self, clues: &StrayClues, folders: &[PathBuf], home: &Path) -> Option<&'static str> {
        let is_in = |folder: &PathBuf| match &clues.cwd {
            // Nearly everything runs below the home folder, and every daemon in `/`.
            Some(cwd) if home.starts_with(folder) => cwd == folder && folder.parent().is_some(),
            Some(cwd) => cwd.starts_with(folder),
            None => false,
        };
        match clues.origin {
            Origin::OtherPane => None,
            _ if clues.client_pid.is_some() && clues.client_pid == self.agent_pid => {
                Some("it has the agent's environment")
            }
            _ if self.until.is_some_and(|until| clues.start > until) => None,
            Origin::ThisPane => Some("it was started from the agent's pane"),
            Origin::Unknown => folders.iter().any(is_in).then_some("it was orphaned in the agent's folder"),
        }
    }
}

impl Descendants {
    /// What an agent that is gone has left running: what it was seen to start, then what is only suspected.
    pub fn left_running(&self, table: &Table) -> Vec<NamedProcess> {
        let mut left: Vec<NamedProcess> =
            self.living().iter().map(|info| NamedProcess::because(info, "the agent started it")).collect();
        let lifetime = Footprint {
            agent_pid: Some(self.agent.pid),
            from: self.agent.start,
            until: self.ended,
            folders: vec![self.folder.clone()],
            pane: self.pane.clone(),
        };
        let mut suspects = lifetime.suspects(table);
        suspects.retain(|suspect| left.iter().all(|known| known.process != suspect.process));
        left.extend(suspects);
        left
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_orphan_with_no_readable_environment_is_suspected_by_its_time_and_folder() {
        let from = Tick::now();
        let at = |seconds| from.plus(Duration::from_secs(seconds));
        let lifetime =
            Footprint { agent_pid: Some(7), from, until: Some(at(10)), folders: Vec::new(), pane: None };
        let is_suspect = |folder: &str, cwd: &str, second, origin| {
            let clues = StrayClues { start: at(second), client_pid: None, origin, cwd: Some(cwd.into()) };
            lifetime.why(&clues, &[folder.into()], "/home/me".as_ref()).is_some()
        };
        assert!(
            is_suspect("/p", "/p/data", 5, Origin::Unknown) && is_suspect("/p", "/", 5, Origin::ThisPane)
        );
        assert!(
            !is_suspect("/p", "/p", 11, Origin::Unknown) && !is_suspect("/p", "/p", 5, Origin::OtherPane)
        );
        for (folder, cwd) in [("/p", "/other"), ("/", "/"), ("/home/me", "/home/me/mail"), ("", "/p")] {
            assert!(!is_suspect(folder, cwd, 5, Origin::Unknown), "{folder} {cwd}");
        }
    }
}
