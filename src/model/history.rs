//! What agents have done. An `Entry` is a form in JSON, on which scripts depend.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::record::End;
use super::state::State;

#[derive(Serialize, Deserialize)]
pub struct HistoryEntry {
    pub id: AgentId,
    pub name: String,
    pub full_name: String,
    pub team: Option<String>,
    pub client: String,
    pub cwd: String,
    /// `None` on this machine.
    pub host: Option<String>,
    /// `None` once it has ended.
    pub state: Option<State>,
    pub end: Option<End>,
    pub lost: bool,
    /// Why a resume of this lost agent would be refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// The end of its last reply in that time.
    pub outcome: Option<String>,
    /// What a person has to do about it now.
    pub needs: Option<String>,
    pub worked_seconds: u64,
    /// At dialogs, for a person.
    pub waited_seconds: u64,
    /// Oldest first.
    pub steps: Vec<StepEntry>,
    /// How many steps before those were left out.
    pub earlier_steps: usize,
}

impl HistoryEntry {
    pub fn keep_last(&mut self, steps: usize) {
        self.earlier_steps += self.steps.drain(..self.steps.len().saturating_sub(steps)).count();
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StepEntry {
    pub at: Timestamp,
    pub kind: StepKind,
    /// The beginning of a prompt or a reply, the reason for a wait or a failure, or how a run ended.
    pub text: String,
    /// How long after its prompt this reply came, or how long this wait lasted.
    pub seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Started,
    Resumed,
    Asked,
    Said,
    Waited,
    Failed,
    Ended,
}
