//! Everything that can be done to agents.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::sys::tmux::Keystroke;

use super::choice::Choice;
use super::id::AgentId;
use super::request::Decision;
use crate::sys::process::ProcessId;
use crate::sys::tmux::PaneRef;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Send(Send),
    Ask(Ask),
    Interrupt(Interrupt),
    Answer(Answer),
    Keys(Keys),
    Stop(Stop),
    Cleanup(Cleanup),
    Launch(Launch),
    RemoveWorktree(RemoveWorktree),
    MergeWorktree(MergeWorktree),
    Resume(Resume),
    Forget(Forget),
    PutToSleep(PutToSleep),
    Keep(Keep),
    MarkUnread(MarkUnread),
    Rename(Rename),
    Jump(Jump),
    NameSecretary(NameSecretary),
    RetryMessage(RetryMessage),
    DropMessage(DropMessage),
    Drain(Drain),
    Propose(Propose),
    Execute(Execute),
}

/// The actions that an agent can put forward. A proposal stores one, so these names are a file format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Proposable {
    Send(Send),
    Stop(Stop),
    Cleanup(Cleanup),
    Resume(Resume),
    Answer(Answer),
    Merge(MergeWorktree),
}

/// Who asks for an action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// At a terminal that is no agent's.
    Person,
    Secretary,
    Agent,
    /// Neither a person nor a known agent.
    Script,
}

/// How an action names the agents that it is for.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Target {
    /// As a person writes it: an id, a pane, a name, `name@lead` or `@lead`.
    Word(String),
    Run(Box<RunRef>),
    /// An agent that was picked from a list. If it has gone, no agent of that name takes its place.
    Id {
        id: AgentId,
    },
}

/// One run of an agent. A stored action holds this, so that it never reaches a successor.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunRef {
    /// Format 1 does not have it.
    #[serde(default)]
    pub id: Option<AgentId>,
    pub label: String,
    pub process: Option<ProcessId>,
    pub at: Option<PaneRef>,
}

impl Target {
    pub fn label(&self) -> &str {
        match self {
            Self::Word(word) => word,
            Self::Run(run) => &run.label,
            Self::Id { id } => id.as_str(),
        }
    }
}

/// Queues a message for each agent that its targets mean.
#[derive(Clone, Serialize, Deserialize)]
pub struct Send {
    /// With none it is for the secretary, which need not be running.
    #[serde(deserialize_with = "one_or_many")]
    pub to: Vec<Target>,
    pub text: String,
    #[serde(default)]
    pub voice: Voice,
    /// It is to enter the turn that runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub now: bool,
}

/// Format 1 has a single target.
fn one_or_many<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Target>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum OneOrMany {
        Many(Vec<Target>),
        One(Option<Target>),
    }
    Ok(match OneOrMany::deserialize(from)? {
        OneOrMany::Many(targets) => targets,
        OneOrMany::One(target) => target.into_iter().collect(),
    })
}

/// Whose words a message is to pass for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Voice {
    /// It arrives in a frame that holds its id.
    #[default]
    Framed,
    /// The user's own, as text. An agent is refused.
    User,
    /// The user's own, unless an agent asks.
    UserIfAllowed,
    /// The user's own, in which commands and mentions take effect. It is typed once.
    Raw,
}

/// Gives an agent a prompt, and waits for the reply.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ask {
    pub target: Target,
    pub text: String,
    /// Commands and mentions in it take effect.
    #[serde(default)]
    pub raw: bool,
    pub timeout: Option<Duration>,
}

/// Ends an agent's running turn.
#[derive(Clone, Serialize, Deserialize)]
pub struct Interrupt {
    pub target: Target,
}

/// Answers a request, or approves or denies a proposal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    #[serde(rename = "request")]
    pub id: String,
    pub decision: Decision,
    pub reason: String,
    /// One for each question. They take the place of `decision`.
    #[serde(default)]
    pub choices: Vec<Choice>,
    /// Have the client allow this from now on. It holds what the person was shown that this would allow.
    #[serde(default)]
    pub always: Option<String>,
    /// The label of one of a dialog's own options. It takes the place of `decision`.
    #[serde(default)]
    pub option: Option<String>,
}

impl Answer {
    pub fn new(id: String, decision: Decision, reason: String) -> Self {
        Self { id, decision, reason, choices: Vec::new(), always: None, option: None }
    }
}

/// Passes on what a person types, in order. Messages to the agent wait meanwhile.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub target: Target,
    /// The `run` that the agent had when typing began.
    pub run: String,
    /// An empty list begins typing, and `None` ends it.
    pub keystrokes: Option<Vec<Keystroke>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stop {
    pub targets: Vec<Target>,
    /// The targets were picked by their team's name, which spares the secretary.
    pub as_team: bool,
    /// Stops a lead too, or drops the record of a teammate that is beyond reach.
    #[serde(default)]
    pub force: bool,
    /// For the log. A proposal needs none: it is logged as an approved proposal.
    #[serde(default)]
    pub reason: String,
}

impl Stop {
    pub fn one(target: Target, reason: &str) -> Self {
        Self { targets: vec![target], as_team: false, force: false, reason: reason.into() }
    }
}

/// Closes proven orphans.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cleanup {
    /// Also end what agents that are gone were seen to start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub processes: bool,
    /// Only the orphans among these, which someone was shown. With `None`, stale files are removed too.
    pub targets: Option<Vec<Target>>,
}

/// Starts an agent in a new window.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub client: String,
    /// A leading `~` is the host's home folder.
    pub folder: PathBuf,
    pub name: Option<String>,
    pub worktree: Option<NewWorktree>,
    pub prompt: Option<String>,
    /// Commands and mentions in the prompt take effect.
    #[serde(default)]
    pub raw: bool,
    /// For the client. They may hold keys.
    pub flags: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NewWorktree {
    /// By default it is called after the agent.
    pub branch: Option<String>,
    /// Where a new branch starts; by default at HEAD.
    pub base: Option<String>,
    /// Use the branch, and its worktree if it has one, which must then exist.
    pub reopen: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RemoveWorktree {
    /// Its branch, its folder or that folder's name, or an agent in it.
    pub name: String,
    /// The caller's folder, whose repository may have worktrees from format 1, which has no records of them.
    pub folder: PathBuf,
    pub force: bool,
}

/// Merges a worktree's branch into its target, stops its agents, and removes the worktree and the branch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MergeWorktree {
    /// As for `RemoveWorktree`.
    pub name: String,
    pub folder: PathBuf,
    pub squash: bool,
    /// The last commit of the branch as someone was shown it. No other is merged.
    pub commit: Option<String>,
}

/// Brings agents that have ended back.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// `None` is every agent that is lost.
    pub targets: Option<Vec<Target>>,
    /// Accepts the differences that would be refused, and gives them the caller's environment.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    /// Has each take over the bare shell that stands in its old place.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// Tells those whose turns were interrupted to go on. With an empty list of targets, all such that are back.
    #[serde(rename = "continue", skip_serializing_if = "std::ops::Not::not")]
    pub go_on: bool,
}

impl Resume {
    pub fn of(targets: Option<Vec<Target>>) -> Self {
        Self { targets, ..Self::default() }
    }
}

/// Drops the records of agents that have ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Forget {
    /// `None` is every agent that is lost.
    pub targets: Option<Vec<Target>>,
}

/// Ends the clients of agents that would lose nothing by it, and keeps their panes for them.
#[derive(Clone, Serialize, Deserialize)]
pub struct PutToSleep {
    /// `None` is every agent.
    pub targets: Option<Vec<Target>>,
    /// Only those that have been in their states for this long.
    pub idle_for: Option<Duration>,
}

/// Exempts agents from every automatic stop, or lifts the exemption.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keep {
    pub targets: Vec<Target>,
    pub kept: bool,
}

/// Has an agent at rest count as done until a person next looks at it.
#[derive(Clone, Serialize, Deserialize)]
pub struct MarkUnread {
    pub target: Target,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rename {
    pub target: Target,
    /// `None` takes away the name that this action gave.
    pub name: Option<String>,
}

/// Shows an agent's pane in the user's terminal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Jump {
    /// `None` is the next agent that is waiting, has failed or is done.
    pub target: Option<Target>,
    /// When run from a key binding, show any advice in tmux's status line.
    pub announce: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NameSecretary {
    /// `None` goes back to the one agent in a session or window called secretary.
    pub target: Option<Target>,
}

/// Lifts a message's back-off, or queues again one that was set aside.
#[derive(Clone, Serialize, Deserialize)]
pub struct RetryMessage {
    pub id: String,
    /// Another receiver, for a message that has not been sent.
    pub to: Option<Target>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DropMessage {
    pub id: String,
}

/// Delivers messages until none is left.
#[derive(Clone, Serialize, Deserialize)]
pub struct Drain {
    pub timeout: Option<Duration>,
}

/// Stores an action for a person or a rule to approve.
#[derive(Clone, Serialize, Deserialize)]
pub struct Propose {
    pub action: Proposable,
}

/// Carries out an approved proposal, once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Execute {
    pub id: String,
}
