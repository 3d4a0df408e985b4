//! Everything that can be asked about agents.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::action::Target;
use super::id::AgentId;
use super::state::State;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Question {
    Status(Status),
    Count(Count),
    Meant(Meant),
    Explain(Explain),
    Find(Find),
    Screen(Screen),
    FollowScreen(FollowScreen),
    Scrollback(Scrollback),
    Last(Last),
    Remains(Remains),
    OpenRequest(OpenRequest),
    Wait(Wait),
    Queue(Queue),
    Receipt(Receipt),
    Secretary(Secretary),
    Proposals(Proposals),
    Resumable(Resumable),
    Worktrees(Worktrees),
    WorktreeNames(WorktreeNames),
    Diff(Diff),
    History(History),
    Usage(Usage),
    Log(Log),
    FollowLog(FollowLog),
    LaunchDefaults(LaunchDefaults),
    WhoAmI(WhoAmI),
    CheckTmux(CheckTmux),
    Doctor(Doctor),
}

/// Every agent, and whatever else waits for a person. Each field asks for something that costs more.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    /// Measure each agent's memory, which takes a scan of every process.
    pub memory: bool,
    /// Also look for tmux servers in unusual places. Those with agents are remembered from then on.
    pub all_servers: bool,
    /// List the undelivered messages.
    pub messages: bool,
    pub screens: Screens,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Screens {
    #[default]
    None,
    /// Of the agent with this id, or else of the first. If its dialog is in its lead's pane, that is shown.
    Selected(Option<AgentId>),
    /// Of each agent that the last such question listed. They cost no further call to tmux.
    All,
}

/// The ids of the agents, listed or lost, that these targets mean. A team's name means its lead too.
#[derive(Clone, Serialize, Deserialize)]
pub struct Meant {
    pub targets: Vec<Target>,
}

/// What each source says about an agent, and why one won.
#[derive(Clone, Serialize, Deserialize)]
pub struct Explain {
    pub target: Target,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Find {
    pub selector: String,
    /// A `text` term may also read panes that show no agent, which are the user's own.
    pub reads_all_panes: bool,
}

/// The last lines that an agent's pane shows, as plain text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Screen {
    pub target: Target,
    pub lines: usize,
    pub columns: usize,
}

/// An agent's screen at each change, as progress, until the listener has had enough.
#[derive(Clone, Serialize, Deserialize)]
pub struct FollowScreen {
    pub target: Target,
}

/// The history of an agent's pane, as plain text. Only a person may ask.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scrollback {
    pub target: Target,
}

/// What an agent asks. The target may also be the id of its request, or the lead that shows its dialog.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenRequest {
    pub target: Target,
}

/// The last reply of an agent that runs or has ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Last {
    pub target: Target,
}

/// What is left to see of an agent that has no screen any more.
#[derive(Clone, Serialize, Deserialize)]
pub struct Remains {
    pub target: Target,
}

/// Answered once every agent that the targets mean is in one of these states.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wait {
    pub targets: Vec<Target>,
    /// One of them is enough.
    pub any: bool,
    pub until: Vec<State>,
    pub timeout: Option<Duration>,
}

/// The undelivered messages.
#[derive(Clone, Serialize, Deserialize)]
pub struct Queue;

/// How a message ended, if it has by the end of `timeout`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub timeout: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Secretary;

/// The stored proposals, oldest first, or the one with this id.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proposals {
    pub id: Option<String>,
}

/// The agents that have ended and whose clients can resume: the lost ones, and then the latest first.
#[derive(Clone, Serialize, Deserialize)]
pub struct Resumable;

/// The git worktrees that we have made, and the others in the agents' repositories.
#[derive(Clone, Serialize, Deserialize)]
pub struct Worktrees {
    /// The caller's folder, whose repository may have worktrees from format 1, which has no records of them.
    pub folder: std::path::PathBuf,
    /// Also find their ignored files, and the edits that `git status` does not show.
    pub is_thorough: bool,
}

/// Their names alone, which take no call to git.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorktreeNames {
    pub folder: std::path::PathBuf,
}

/// What has been changed where an agent works or has worked, or in a worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct Diff {
    pub target: Target,
    /// How long the patches may be in all. With `None` there are only counts.
    pub most_bytes: Option<usize>,
}

/// What each agent has done, the one that was last active last.
#[derive(Clone, Serialize, Deserialize)]
pub struct History {
    /// An agent that runs or has ended, or a team.
    pub target: Option<String>,
    /// How far back to look. By default it is a day, and for a target all that is kept.
    pub since: Option<Duration>,
}

/// What each agent has spent, and how much of each quota is used.
#[derive(Clone, Serialize, Deserialize)]
pub struct Usage {
    /// How far back to look. By default it is all that is kept.
    pub since: Option<Duration>,
}

/// The last lines of the log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Log {
    pub lines: usize,
    pub team: Option<String>,
    /// An agent that runs or has ended.
    pub agent: Option<String>,
    pub since: Option<Duration>,
}

/// Those lines and all later ones, as progress, until the listener has had enough.
#[derive(Clone, Serialize, Deserialize)]
pub struct FollowLog(pub Log);

/// What a form for starting an agent offers.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchDefaults;

/// Who is running this process.
#[derive(Clone, Serialize, Deserialize)]
pub struct WhoAmI;

/// What the status line shows. It may be the watcher's answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Count;

/// Fails if tmux is not installed.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckTmux;

/// The checks of the host's whole set-up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Doctor {
    /// Also send one alert on every channel that is switched on.
    pub test_alerts: bool,
}
