//! What actions did, or in a dry run would do. An `Entry` is a form in JSON, on which scripts depend.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::process::NamedProcess;
use super::recovery::ResumeEntry;
use super::report::{AgentSummary, Frame, LogLine, PathText};
use super::status::AgentEntry;
use crate::sys::refusal::{Code, Refusal};
use crate::sys::tmux::PaneId;

/// What a request tells while it is still being carried out.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Warning(String),
    /// The orphans that a clean-up is about to close.
    Closing(Vec<Candidate>),
    Log(Vec<LogLine>),
    Frame(Frame),
    /// There is no news. It gives the listener a chance to end the question.
    Quiet,
    /// One of `total` agents has been dealt with.
    Resumed {
        entry: ResumeEntry,
        total: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Sent {
    /// One for each receiver, and never empty.
    pub messages: Vec<Queued>,
    /// What the sender should know, such as that a message will be labelled as another session's.
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Queued {
    /// The id that the message has in the queue. A dry run gives none.
    pub id: Option<String>,
    pub to: String,
}

impl Sent {
    pub fn first_id(&self) -> Option<&str> {
        self.messages.first()?.id.as_deref()
    }

    pub fn summary(&self) -> String {
        let queued = self.messages.iter().map(|Queued { id, to }| match id {
            Some(id) => format!("queued for {to} as {id}"),
            None => format!("would be queued for {to}"),
        });
        queued.chain(self.notes.iter().cloned()).collect::<Vec<_>>().join("; ")
    }
}

/// What tells an agent that has ended from the others.
#[derive(Serialize, Deserialize)]
pub struct LastSight {
    pub folder: String,
    /// The beginning of its last prompt, and the end of its last reply.
    pub prompt: Option<String>,
    pub reply: Option<String>,
    /// The last lines that were saved of its pane. Only a person gets them.
    pub screen: Vec<String>,
}

/// What an agent said at the end of a turn.
#[derive(Serialize, Deserialize)]
pub struct Said {
    /// The agent's id and name.
    pub id: AgentId,
    pub name: String,
    pub reply: String,
    /// False if only its beginning is known.
    pub is_whole: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Interrupted {
    pub agent: AgentSummary,
    /// False if no turn was running.
    pub was_running: bool,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub struct Answered {
    pub message: String,
    /// The whole request, while it still waits, as after a dry run.
    pub text: Option<String>,
}

/// How the stop of one agent came out.
#[derive(Serialize, Deserialize)]
pub struct StopResult {
    pub entry: StopEntry,
    pub scrollback: Option<PathText>,
    /// What is left running, what could not be saved, and what the agent leaves in git.
    pub details: Vec<String>,
}

impl StopResult {
    pub fn went_well(&self) -> bool {
        matches!(self.entry.outcome, StopOutcome::Stopped | StopOutcome::WouldStop | StopOutcome::Forgotten)
    }

    /// A line for each stop. It is an error unless all of them went well.
    pub fn summarize(results: &[Self]) -> Result<String, Refusal> {
        let line = |result: &Self| {
            [std::slice::from_ref(&result.entry.message), &result.details].concat().join("\n  ")
        };
        let summary = results.iter().map(line).collect::<Vec<_>>().join("\n");
        match results.iter().all(Self::went_well) {
            true => Ok(summary),
            false => Err(Refusal::new(Code::Failed, summary)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StopEntry {
    pub id: AgentId,
    pub name: String,
    pub team: Option<String>,
    pub pane: Option<PaneId>,
    pub socket: Option<String>,
    pub reason: String,
    pub outcome: StopOutcome,
    pub ended_by: Option<String>,
    pub message: String,
    pub pane_left_open: Option<String>,
    pub running: Vec<ProcessEntry>,
    pub spared: Vec<ProcessEntry>,
    pub suspected: Vec<ProcessEntry>,
    pub unsaved: Vec<String>,
    pub notes: Vec<String>,
    pub scrollback: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopOutcome {
    Stopped,
    WouldStop,
    Forgotten,
    Survived,
    Refused,
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct ProcessEntry {
    pub pid: u32,
    pub name: String,
    pub reason: Option<String>,
}

impl From<&NamedProcess> for ProcessEntry {
    fn from(named: &NamedProcess) -> Self {
        Self { pid: named.process.pid, name: named.name.clone(), reason: named.why.clone() }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct CleanedUp {
    pub orphans: Vec<Candidate>,
    /// One for each orphan, in the same order.
    pub results: Vec<StopResult>,
    pub suspects: Vec<Suspect>,
    pub left_running: Vec<LeftRunning>,
    pub ended: Vec<LeftRunning>,
    pub removed: Vec<PathText>,
    pub problems: Vec<String>,
    /// Why the teams could not be stored.
    pub fault: Option<String>,
}

/// A teammate that a clean-up considers, with the facts that a person needs in order to judge it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub full_name: String,
    pub whereabouts: String,
    pub reason: String,
    pub age: Option<Duration>,
    pub memory_bytes: Option<u64>,
}

/// A teammate that looks abandoned and is left alone.
#[derive(Serialize, Deserialize)]
pub struct Suspect {
    pub candidate: Candidate,
    pub agent: AgentEntry,
    /// The command that closes it.
    pub command: String,
}

/// A process of an agent that is gone.
#[derive(Serialize, Deserialize)]
pub struct LeftRunning {
    pub process: NamedProcess,
    pub agent: String,
    pub agent_pid: u32,
    pub ports: std::collections::BTreeSet<u16>,
    pub memory_bytes: u64,
    /// It is proved to be that agent's alone, so that it can be ended.
    pub is_own: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Renamed {
    pub before: AgentSummary,
    /// What it is called now. A dry run that takes a name away does not say.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Launched {
    pub entry: LaunchEntry,
    /// One line that says what was started, and where.
    pub headline: String,
    pub notes: Vec<String>,
}

/// A dry run has no id, pane, socket or message.
#[derive(Serialize, Deserialize)]
pub struct LaunchEntry {
    /// Also `None` while a slow launcher has yet to start the client.
    pub id: Option<AgentId>,
    pub name: String,
    pub pane: Option<PaneId>,
    pub socket: Option<String>,
    pub worktree: Option<String>,
    pub branch: Option<String>,
    /// The id of the prompt in the queue.
    pub message_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Jumped {
    /// The terminal shows the pane.
    Shown,
    /// There is no pane to show, or no terminal to show it in. The user has yet to be told this.
    Advice(String),
    /// The same, but tmux's status line has told the user.
    Announced(String),
}

#[derive(Serialize, Deserialize)]
pub struct Drained {
    /// How many messages are still queued, which is none unless it was a dry run.
    pub left: usize,
}
