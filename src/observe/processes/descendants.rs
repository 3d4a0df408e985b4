//! `descendants/`: what each agent was seen to start, noted while ancestry still showed it.
//!
//! Only the watcher writes these files. One stays after its agent's end for as long as anything is left.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::origin::{self, Origin};
use super::sparing;
use crate::model::process::NamedProcess;
use crate::sys::process::{Env, Info, ProcessId, ProcessKey, Tick};
use crate::sys::store::{self, Format, Place, Writing};
use crate::sys::tmux::PaneRef;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Descendants {
    pub agent: ProcessId,
    /// What to call the agent once it is gone.
    pub name: String,
    pub pane: Option<PaneRef>,
    pub folder: PathBuf,
    /// When the agent was first found to be gone.
    pub ended: Option<Tick>,
    pub(super) processes: Vec<NamedProcess>,
    /// Those of them that were seen to serve it over their standard input, and so are of no use without it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<ProcessId>,
}

pub const DESCENDANTS: Format<Descendants, ProcessKey> =
    Format::json("descendants", Place::Shared("descendants/*.json"), Writing::Replaced)
        .kept(store::Lifetime::WithProcess);

impl Descendants {
    pub fn new(agent: ProcessId) -> Self {
        let (name, folder) = Default::default();
        Self { agent, name, pane: None, folder, ended: None, processes: Vec::new(), servers: Vec::new() }
    }

    pub fn load(agent: &ProcessId) -> Option<Self> {
        DESCENDANTS.at(&agent.key()).load()
    }

    /// What the watcher saw this agent start, and still runs.
    pub fn living_of(agent: &ProcessId) -> Vec<Info> {
        Self::load(agent).map(|file| file.living()).unwrap_or_default()
    }

    pub fn recorded(&self) -> impl Iterator<Item = &ProcessId> {
        self.processes.iter().map(|named| &named.process)
    }

    /// The recorded processes that still run.
    pub fn living(&self) -> Vec<Info> {
        self.processes.iter().filter_map(|named| named.process.info()).collect()
    }

    /// Records those of `candidates` that descend from the agent, and forgets those that `is_listed` refuses.
    /// True if any is new.
    pub fn add(
        &mut self,
        candidates: &[&Info],
        spare: &[String],
        is_listed: impl Fn(&ProcessId) -> bool,
    ) -> bool {
        self.processes.retain(|named| is_listed(&named.process));
        self.servers.retain(&is_listed);
        let before = self.processes.len();
        let known = self.processes.iter().map(|named| &named.process).chain([&self.agent]);
        let mut known: HashMap<u32, ProcessId> = known.map(|id| (id.pid, id.clone())).collect();
        // Starts are stamped coarsely, so a child may come before its parent in any order that we choose.
        loop {
            let is_new = |info: &&&Info| known.get(&info.pid).is_none_or(|id| id.start != info.start);
            let candidates = candidates.iter().filter(is_new);
            let found: Vec<_> = candidates.filter(|info| self.is_descendant(info, &known, spare)).collect();
            if found.is_empty() {
                return self.processes.len() > before;
            }
            known.extend(found.iter().map(|info| (info.pid, info.id())));
            self.processes.extend(found.iter().map(|info| NamedProcess::of(info)));
        }
    }

    /// A process descends from its parent, and from the leader of its session. The agent's own session
    /// proves nothing, since it may be the pane's, and so a person's too.
    fn is_descendant(&self, info: &Info, known: &HashMap<u32, ProcessId>, spare: &[String]) -> bool {
        let leader = known.get(&info.session).filter(|leader| **leader != self.agent);
        let passes_on = |ancestor: &ProcessId| {
            // It still runs and is the older one, so the pid that `info` names was never another's.
            let Some(running) = ancestor.info().filter(|running| running.start <= info.start) else {
                return false;
            };
            // What a shared process starts may be for anyone.
            *ancestor == self.agent
                || sparing::by_kind(&running, spare).is_none()
                    && origin::of(&Env::of(running.pid), self.pane.as_ref()) != Origin::OtherPane
        };
        info.pid != std::process::id() && known.get(&info.parent).or(leader).is_some_and(passes_on)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{Read, Write};
    use std::process::{Command, Stdio};

    use super::*;

    fn me() -> Info {
        Info::of(std::process::id()).unwrap()
    }

    /// A process that exists only in the test's own account of things.
    fn child_of(parent: &Info) -> Info {
        let mut child = parent.clone();
        (child.pid, child.parent, child.session) = (u32::MAX, parent.pid, 0);
        child
    }

    fn is_recorded(agent: &Info, candidate: Info) -> bool {
        Descendants::new(agent.id()).add(&[&candidate], &[], |_| true)
    }

    #[test]
    fn neither_the_agents_session_nor_a_reused_pid_makes_a_descendant_and_the_watcher_is_none() {
        let (me, parent) = (me(), Info::of(me().parent).unwrap());
        assert!(is_recorded(&me, child_of(&me)));
        let (mut in_session, mut older) = (child_of(&me), child_of(&me));
        (in_session.parent, in_session.session) = (0, me.pid);
        older.start = serde_json::from_str("0").unwrap();
        assert!(!is_recorded(&me, in_session) && !is_recorded(&me, older) && !is_recorded(&parent, me));
    }

    #[test]
    fn what_a_shared_process_or_one_from_another_pane_starts_is_not_recorded() {
        let is_passed_on = |from_pane: &str, spare: &[String]| {
            let mut command = Command::new("cat");
            command.env("TMUX", format!("/socket,{},0", me().pid)).env("TMUX_PANE", from_pane);
            let mut cat = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            // Its environment can be read once it has answered.
            cat.stdin.as_ref().unwrap().write_all(b"x").unwrap();
            cat.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            let pane =
                serde_json::json!({"pane": "%1", "socket": "/socket", "server": me().id(), "pane_pid": 1});
            let mut file =
                Descendants { pane: serde_json::from_value(pane).unwrap(), ..Descendants::new(me().id()) };
            let child = Info::of(cat.id()).unwrap();
            file.add(&[&child, &child_of(&child)], spare, |_| true);
            cat.wait().unwrap();
            file.processes.len() == 2
        };
        assert!(is_passed_on("%1", &[]) && !is_passed_on("%2", &[]) && !is_passed_on("%1", &["cat".into()]));
    }
}
