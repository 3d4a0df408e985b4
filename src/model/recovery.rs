//! Agents that have ended, and how bringing them back came out. An `Entry` is a form in JSON, on which scripts depend.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::record::{AgentRecord, End};
use crate::sys::refusal::{Code, Refusal, refusal};
use crate::sys::suggest;
use crate::sys::tmux::PaneId;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EndedEntry {
    pub id: AgentId,
    pub name: String,
    #[serde(default)]
    pub full_name: String,
    pub team: Option<String>,
    pub client: String,
    pub cwd: String,
    pub end: End,
    /// Where nothing watched it end, when it was last known to run.
    pub ended_at: Timestamp,
    pub session: Option<String>,
    /// `None` on this machine.
    #[serde(default)]
    pub host: Option<String>,
    /// Why a resume would be refused, where that has been looked at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
}

impl EndedEntry {
    /// `None` unless it has ended.
    pub fn of(record: &AgentRecord) -> Option<Self> {
        let run = record.last_real_run()?;
        Some(Self {
            id: record.id.clone(),
            name: record.profile.name.clone(),
            full_name: record.full_name(),
            team: record.profile.team.clone(),
            client: record.profile.client.clone(),
            cwd: record.launch.folder.to_string_lossy().into_owned(),
            end: record.lost.or(run.end)?,
            ended_at: run.ended?,
            session: record.profile.session.as_ref().map(|session| session.id.clone()),
            host: None,
            obstacle: None,
        })
    }
}

/// The command that brings an agent back.
pub fn resume_command(id: &AgentId) -> String {
    suggest::for_target("resume", id)
}

#[derive(Serialize, Deserialize)]
pub struct ResumableAgent {
    #[serde(flatten)]
    pub entry: EndedEntry,
    pub lost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResumeOutcome {
    /// Its client shows its conversation.
    Resumed,
    /// It had never had a prompt, so there was no conversation to bring back.
    StartedAfresh,
    AlreadyRunning,
    /// It slept when it was lost, and has its pane again.
    Asleep,
    WouldResume,
    Forgotten,
    WouldForget,
    /// Its client shows a start-up dialog.
    Waiting,
    /// Its client runs, and has not shown the conversation in time.
    Unconfirmed,
    Skipped,
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ResumeEntry {
    pub id: AgentId,
    pub name: String,
    pub outcome: ResumeOutcome,
    pub message: String,
    /// Why it has failed, as the end of `message` says.
    #[serde(skip)]
    pub cause: Option<String>,
    /// What to do next, at a shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    pub pane: Option<PaneId>,
    pub socket: Option<String>,
    /// What is not as it was, or is not known.
    pub notes: Vec<String>,
}

impl ResumeEntry {
    /// A line for each agent. It is an error unless all of them went well.
    pub fn summarize(entries: &[Self]) -> Result<String, Refusal> {
        let line = |entry: &Self| [std::slice::from_ref(&entry.message), &entry.notes].concat().join("; ");
        let summary = entries.iter().map(line).collect::<Vec<_>>().join("\n");
        if entries.iter().all(Self::went_well) {
            Ok(summary)
        } else {
            Err(Refusal::new(Code::Failed, summary))
        }
    }

    /// Its message, and its hint on a line of its own.
    pub fn told(&self) -> String {
        Refusal { shell_hint: self.hint.clone(), ..refusal!("{}", self.message) }.to_string()
    }

    pub fn went_well(&self) -> bool {
        use ResumeOutcome::*;
        !matches!(self.outcome, Waiting | Unconfirmed | Skipped | Failed)
    }
}
