//! Hook events, in terms that no longer depend on the client.

use serde_json::Value;

use super::json::Fields;
use crate::model::deed::Deed;
use crate::model::reason::{Dialog, Failure, Reason};
use crate::model::request::Call;
use crate::sys::text;
use crate::sys::tmux::PaneId;

/// One hook call.
#[derive(Default)]
pub struct Hook {
    pub event: HookEvent,
    pub team: Option<TeamEvent>,
    pub session: Option<String>,
    /// Set when a subagent, not the agent itself, caused the call.
    pub subagent: Option<String>,
    /// The client's id for the use of a tool.
    pub call_id: Option<String>,
    pub transcript: Option<String>,
    pub cwd: Option<String>,
    pub permission_mode: Option<String>,
    /// The model that a prompt goes to.
    pub model: Option<String>,
    /// With `HookEvent::Ending`: a person told the agent to quit.
    pub is_quitting: bool,
    /// With `HookEvent::Started`: the session has had no prompt yet.
    pub is_blank: bool,
    /// The agent was started to answer one prompt and leave.
    pub is_headless: bool,
    /// With `HookEvent::Prompted`: what a person or a lead has asked, if the prompt holds more than that.
    pub asked: Option<String>,
    /// What came of a call.
    pub deed: Option<Deed>,
    /// With `HookEvent::Finished`: the reply that ended the turn.
    pub reply: Option<String>,
    /// With `HookEvent::Finished`: the ids of the background tasks that still run, other than teammates.
    pub tasks: Vec<String>,
    /// With `HookEvent::Finished`: one of those is of a kind that the client's other reports do not show.
    pub has_hidden_task: bool,
    /// Whether a prompt is scheduled, if the end of a turn says.
    pub has_schedule: Option<bool>,
}

#[derive(Debug, Default, PartialEq)]
pub enum HookEvent {
    /// `fresh` is false when an old session goes on under a new id.
    Started {
        fresh: bool,
    },
    /// The process is on its way out.
    Ending,
    /// This process will send `Ending` at every exit but a crash, as not all of its client's do.
    WillAnnounceExit,
    Prompted(String),
    /// A turn runs, with no word on why.
    Busy,
    ToolStarted(Call),
    ToolEnded(Call),
    /// The client considers asking. Often nobody is asked.
    MayAsk(Call, Dialog),
    /// A dialog is certainly open.
    Asking(Reason<Dialog>),
    /// The dialog of the teammate with this name is open in this agent's pane.
    AskingFor(String),
    Answered,
    Finished {
        background: bool,
        teammates: bool,
    },
    Interrupted,
    Failed(Reason<Failure>),
    /// Says nothing about the agent's state.
    #[default]
    Other,
}

impl HookEvent {
    /// For the clients that have taken over Claude Code's names for notifications.
    pub(super) fn notified(kind: &str, message: &str) -> Self {
        match kind {
            "permission_prompt" => Self::Asking(Dialog::Permission.saying(message)),
            "elicitation_dialog" => Self::Asking(Dialog::QUESTION.saying(message)),
            _ => Self::Other,
        }
    }
}

impl Call {
    pub(super) fn new(tool: &str, input: &Value) -> Self {
        let file = input.first(&["/file_path", "/notebook_path", "/filePath", "/filepath", "/path"]);
        let others = ["/questions/0/question", "/url", "/query", "/pattern", "/message", "/description"];
        let subject =
            input.first(&["/command", "/cmd"]).or(file).or(input.first(&others)).unwrap_or_default();
        Self {
            tool: text::line(tool, 100),
            subject: text::line(subject, 500),
            file: file.map(|file| text::line(file, 1000)),
            fingerprint: text::digest(format!("{tool}\0{subject}")),
            title: None,
            questions: Vec::new(),
            is_cut: false,
        }
    }
}

impl Deed {
    /// For a client that says no more of a call than whether it failed.
    pub(super) fn new(tool: &str, input: &Value, has_failed: bool) -> Self {
        let (mut call, name, command) =
            (Call::new(tool, input), tool.to_lowercase(), input.first(&["/command", "/cmd"]));
        let is_edit = ["write", "edit", "replace", "create", "patch"].iter().any(|verb| name.contains(verb))
            && (call.file.is_some() || name.contains("patch"));
        // Two calls of another tool are the same only if all their arguments are.
        if command.is_none() && (has_failed || !is_edit) {
            call.fingerprint = text::digest(format!("{tool}{input}"));
        }
        // Another server's paths need not be this machine's.
        let file = call.file.as_ref().filter(|_| is_edit && !has_failed && !name.starts_with("mcp"));
        let may_have_edited = if has_failed {
            command.is_some_and(plainly_edits)
        } else {
            is_edit || command.is_some_and(may_edit)
        };
        Self {
            files: Vec::from_iter(file.map(Into::into)),
            call,
            has_failed,
            watched_for: None,
            may_have_edited,
        }
    }
}

fn plainly_edits(command: &str) -> bool {
    let line = command.replace(">&", "").replace(">/dev/null", "").replace("> /dev/null", "");
    [">", "sed -i", "patch", "tee "].iter().any(|sign| line.contains(sign))
}

/// False only for a command line that plainly does no more than look.
fn may_edit(command: &str) -> bool {
    const LOOKING: &str =
        "cat cd curl date diff echo find grep head jq ls ps pwd rg sleep stat tail true wc which";

    let looks = |part: &str| match part.split_whitespace().collect::<Vec<_>>()[..] {
        []
        | ["git", "status" | "diff" | "log" | "show" | "branch", ..]
        | [_, "ls" | "list" | "--version", ..]
        | ["sed", "-n", ..] => true,
        [program, ..] => LOOKING.split(' ').any(|known| known == program),
    };
    plainly_edits(command) || !command.replace("2>&1", "").split([';', '|', '&', '\n']).all(looks)
}

/// What a hook call means for a team. `call` tells a repeated hook from a new one.
#[derive(Debug, PartialEq)]
pub enum TeamEvent {
    Created {
        team: String,
    },
    Spawning {
        team: Option<String>,
    },
    Spawned {
        call: String,
        team: String,
        name: String,
        pane: PaneId,
        own_server: bool,
    },
    /// A teammate that runs inside its lead.
    SpawnedInside {
        name: String,
    },
    /// A plain subagent, or a spawn that failed.
    SpawnedNothing,
    Deleted {
        call: String,
        team: String,
    },
    /// The sender is shown to be a teammate, by its flags as its session begins or by its first `Idle`.
    TeammateIntroduced,
    /// A teammate says who it is, and that its turn is over.
    Idle {
        team: String,
        name: String,
    },
    ShutdownRequested {
        to: String,
        request: String,
    },
    ShutdownRejected {
        request: String,
    },
    /// `to` is `None` for a broadcast.
    Messaged {
        to: Option<String>,
    },
}

/// The client's own name for the event of a hook call.
pub fn event_name(argument: Option<&str>, payload: &Value) -> String {
    text::line(argument.or(payload.first(&["/hook_event_name", "/type"])).unwrap_or("unnamed"), 40)
}
