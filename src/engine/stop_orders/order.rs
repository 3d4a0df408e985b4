//! What is to be stopped, and on whose word.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::model::id::AgentId;
use crate::model::profile::full_name;
use crate::model::record::End;
use crate::observe::kept;
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::occupancy::Occupant;
use crate::observe::processes::suspects::Footprint;
use crate::sys::process::ProcessId;
use crate::sys::store::log;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: AgentId,
    pub name: String,
    pub team: Option<String>,
    /// Format 1 has none.
    #[serde(default)]
    pub full_name: Option<String>,
    pub reason: String,

    pub occupant: Occupant,
    /// Where the agent works.
    pub folder: Option<PathBuf>,
    /// The name of its client, whose screen shows whether there is a draft.
    #[serde(default)]
    pub client: String,
    #[serde(default)]
    pub start_folder: Option<PathBuf>,
    /// When the agent was marked as kept, if the order was given in spite of that.
    #[serde(default)]
    pub kept_since: Option<Timestamp>,
    /// The watcher gave the order by its own rules.
    #[serde(default)]
    pub automatic: bool,
    /// Set if it runs under its client's daemon. The occupant of its pane then only shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// For an agent that is put to sleep: how tmux is to start its sleeper. Its pane is then not closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
    /// It sleeps already, and the occupant is its sleeper.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_asleep: bool,
}

impl Order {
    /// `alpha@api (%3)`.
    pub fn label(&self) -> String {
        let name = self.full_name.clone().unwrap_or_else(|| full_name(&self.name, self.team.as_deref()));
        let pane = self.occupant.pane.as_ref().map_or(String::new(), |pane| format!(" ({})", pane.id));
        name + &pane
    }

    /// Whether the agent has been marked as kept since the order was given.
    pub fn is_overruled(&self) -> bool {
        kept::since(&self.id, self.process()).is_some_and(|since| Some(since) != self.kept_since)
    }

    /// Whether it is for this run of this agent. A resumed agent keeps its id, and has another process.
    pub fn is_for(&self, id: &AgentId, process: Option<&ProcessId>) -> bool {
        let is_its =
            |process| Some(process) == self.process() || Some(process) == self.occupant.agent.as_ref();
        self.id == *id && (self.process().is_none() || process.is_none_or(is_its))
    }

    /// The end that it gives to the agent's run.
    pub fn end(&self) -> End {
        if self.successor.is_some() { End::Asleep } else { End::Stopped }
    }

    /// The process that carries the conversation.
    pub fn process(&self) -> Option<&ProcessId> {
        self.job.as_ref().map(|job| &job.process).or(self.occupant.agent.as_ref())
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.folder.iter().chain(&self.start_folder).cloned().collect()
    }

    /// `None` if not even the agent's pane is known to have run here.
    pub fn footprint(&self) -> Option<Footprint> {
        let (agent, pane) = (self.process(), self.occupant.pane.as_ref());
        agent.or(pane.map(|pane| &pane.server)).filter(|process| process.is_local())?;
        Some(Footprint {
            agent_pid: agent.map(|agent| agent.pid),
            from: agent.map(|agent| agent.start).or(pane.and_then(|pane| pane.pane_start))?,
            until: self.occupant.left.or_else(|| Descendants::load(agent?)?.ended),
            folders: self.folders(),
            pane: pane.cloned(),
        })
    }

    pub fn log(&self, level: &str, event: &str, more: &[(&str, &dyn std::fmt::Display)]) {
        let pane = self.occupant.pane.as_ref().map_or("-".into(), |pane| pane.id.to_string());
        let team = self.team.as_deref().unwrap_or("-");
        log::write(
            level,
            event,
            &[
                &[("team", &team as _), ("name", &self.name as _), ("pane", &pane as _)],
                more,
                &[("id", &self.id as _)],
            ]
            .concat(),
        );
    }
}
