//! What the keys of `top` mean at the moment. A mode names its agent by id, because the list may be reordered.

use tui_input::Input;

use crate::model::action::Launch;
use crate::model::choice::Choice;
use crate::model::id::AgentId;
use crate::model::recovery::ResumableAgent;
use crate::model::status::RequestView;
use crate::model::worktree::DiffView;

pub enum TopMode {
    Browsing,
    Help,
    Confirming {
        verb: TopVerb,
        id: AgentId,
        label: String,
    },
    Typing {
        field: Field,
        text: Input,
    },
    Deciding {
        subject: ShownRequest,
        intent: Option<Intent>,
        scroll: u16,
    },
    Resuming {
        agents: Vec<ResumableAgent>,
        selected: usize,
    },
    /// With `squash`, `y` merges what is shown.
    Reviewing {
        diff: Box<DiffView>,
        text: String,
        scroll: u16,
        squash: Option<bool>,
    },
}

#[derive(Clone, Copy)]
pub enum TopVerb {
    Stop,
    Interrupt,
}

/// A request or a proposal, shown whole. Its text is fixed here, so that a key answers what was read.
pub struct ShownRequest {
    pub id: String,
    pub title: String,
    pub text: String,
    /// What "do not ask again" would allow.
    pub always: Option<String>,
}

/// What `y` would do.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Approve,
    Always,
    Deny,
}

/// What a line that is typed is for.
pub enum Field {
    Search,
    Message {
        id: AgentId,
        label: String,
        /// It is to enter the running turn.
        now: bool,
    },
    Name {
        id: AgentId,
        label: String,
    },
    Reason(ShownRequest),
    /// The answer to the first question that has none yet.
    Choice {
        request: Box<RequestView>,
        choices: Vec<Choice>,
    },
    /// A step of starting an agent, and what the earlier steps have given.
    New(NewStep, Box<Launch>),
}

#[derive(Clone, PartialEq)]
pub enum NewStep {
    Folder,
    Name,
    /// Among these, which are installed.
    Client(Vec<String>),
    Worktree,
    Prompt,
}

impl Field {
    pub fn label(&self) -> String {
        match self {
            Self::Search => "Search".into(),
            Self::Message { label, now: true, .. } => format!("Into the running turn of {label}"),
            Self::Message { label, .. } => format!("To {label}"),
            Self::Name { label, .. } => format!("New name for {label}"),
            Self::Reason(_) => "Deny it, and say why".into(),
            Self::Choice { .. } => "A number, a label or your own words".into(),
            Self::New(NewStep::Folder, _) => "New agent's folder".into(),
            Self::New(NewStep::Client(all), _) => format!("Its client, of {}", all.join(", ")),
            Self::New(NewStep::Worktree, _) => "In a git worktree of its own? y or n".into(),
            Self::New(NewStep::Name, _) => "Its name, if any".into(),
            Self::New(NewStep::Prompt, _) => "Its first prompt, if any".into(),
        }
    }
}
