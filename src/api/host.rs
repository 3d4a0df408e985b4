//! The protocol between a face and a machine. All of it is plain data, so that it can cross a network.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::model::action::{self, Action, Actor};
use crate::model::history::HistoryEntry;
use crate::model::message::{End, MessageEntry};
use crate::model::outcome::{
    Answered, CleanedUp, Drained, Interrupted, Jumped, Launched, Progress, Renamed, Said, Sent, StopResult,
};
use crate::model::proposal::ProposalEntry;
use crate::model::question::{self, Question};
use crate::model::recovery::{Resumable, ResumeEntry};
use crate::model::report::{
    AgentSummary, Explanation, LaunchForm, LogLine, ScreenEntry, SearchResults, SecretaryReport,
};
use crate::model::setup::Check;
use crate::model::status::{Overview, RequestView};
use crate::model::worktree::{RemovedWorktree, WorktreeEntry};
use crate::sys::refusal::{Code, Refusal};

/// A machine that runs agents.
pub trait Host: Send + Sync + 'static {
    fn call(&self, request: Request, options: Options, listener: Listener) -> Result<Reply, Refusal>;
}

/// Hears of a request's progress. By breaking it ends a wait, but never a change that has begun.
pub type Listener<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Action(Action),
    Question(Question),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Options {
    /// Make every check and report what would happen, but change no file, pane or process.
    pub dry_run: bool,
    /// On whose behalf it is asked. With `None`, the host finds out who runs this process.
    pub actor: Option<Actor>,
}

impl Options {
    pub fn dry_run(dry_run: bool) -> Self {
        Self { dry_run, actor: None }
    }
}

/// An action or a question, which knows the type of its reply.
pub trait Typed {
    type Reply;

    fn into_request(self) -> Request;

    fn unwrap_reply(reply: Reply) -> Option<Self::Reply>;
}

macro_rules! replies {
    ($($kind:ident($module:ident::$name:ident) -> $reply:ty;)*) => {
        // Only one exists at a time, so boxing the large ones would save nothing.
        #[allow(clippy::large_enum_variant)]
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Reply {
            $($name($reply),)*
        }

        $(impl Typed for $module::$name {
            type Reply = $reply;

            fn into_request(self) -> Request {
                Request::$kind($kind::$name(self))
            }

            fn unwrap_reply(reply: Reply) -> Option<$reply> {
                if let Reply::$name(reply) = reply { Some(reply) } else { None }
            }
        })*
    };
}

replies! {
    Action(action::Send) -> Sent;
    Action(action::Ask) -> Said;
    Action(action::Interrupt) -> Interrupted;
    Action(action::Answer) -> Answered;
    Action(action::Keys) -> ();
    Action(action::Stop) -> Vec<StopResult>;
    Action(action::Cleanup) -> CleanedUp;
    Action(action::Launch) -> Launched;
    Action(action::RemoveWorktree) -> RemovedWorktree;
    Action(action::Resume) -> Vec<ResumeEntry>;
    Action(action::Forget) -> Vec<ResumeEntry>;
    Action(action::Keep) -> Vec<AgentSummary>;
    Action(action::Rename) -> Renamed;
    Action(action::Jump) -> Jumped;
    Action(action::NameSecretary) -> SecretaryReport;
    Action(action::RetryMessage) -> String;
    Action(action::DropMessage) -> ();
    Action(action::Drain) -> Drained;
    Action(action::Propose) -> ProposalEntry;
    Action(action::Execute) -> ProposalEntry;

    Question(question::Status) -> Overview;
    Question(question::Explain) -> Explanation;
    Question(question::Find) -> SearchResults;
    Question(question::Screen) -> ScreenEntry;
    Question(question::FollowScreen) -> ();
    Question(question::Scrollback) -> String;
    Question(question::Last) -> Said;
    Question(question::OpenRequest) -> RequestView;
    Question(question::Wait) -> Vec<AgentSummary>;
    Question(question::Queue) -> Vec<MessageEntry>;
    Question(question::Receipt) -> Option<End>;
    Question(question::Secretary) -> SecretaryReport;
    Question(question::Proposals) -> Vec<ProposalEntry>;
    Question(question::Resumable) -> Vec<Resumable>;
    Question(question::Worktrees) -> Vec<WorktreeEntry>;
    Question(question::History) -> Vec<HistoryEntry>;
    Question(question::Log) -> Vec<LogLine>;
    Question(question::FollowLog) -> ();
    Question(question::LaunchDefaults) -> LaunchForm;
    Question(question::WhoAmI) -> Actor;
    Question(question::CheckTmux) -> ();
    Question(question::Doctor) -> Vec<Check>;
}

impl dyn Host {
    pub fn request<R: Typed>(&self, request: R) -> Result<R::Reply, Refusal> {
        self.request_with(request, Options::default())
    }

    pub fn request_with<R: Typed>(&self, request: R, options: Options) -> Result<R::Reply, Refusal> {
        self.follow(request, options, &mut |_| ControlFlow::Continue(()))
    }

    /// Makes a request, and passes its progress to `listener`.
    pub fn follow<R: Typed>(
        &self,
        request: R,
        options: Options,
        listener: Listener,
    ) -> Result<R::Reply, Refusal> {
        let reply = self.call(request.into_request(), options, listener)?;
        R::unwrap_reply(reply)
            .ok_or_else(|| Refusal::new(Code::Failed, "the reply is to another kind of request"))
    }
}

#[cfg(test)]
mod tests {
    use crate::model::id::AgentId;
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::model::action::Target;

    fn through_json(request: impl Typed) -> serde_json::Value {
        let sent = serde_json::to_value(request.into_request()).unwrap();
        let received: Request = serde_json::from_value(sent.clone()).unwrap();
        assert_eq!(serde_json::to_value(received).unwrap(), sent);
        sent
    }

    #[test]
    fn every_shape_of_request_survives_json() {
        assert_eq!(through_json(question::Queue), json!({"question": {"kind": "queue"}}));
        through_json(question::FollowLog(question::Log { lines: 1, ..Default::default() }));
        through_json(question::Status { screens: question::Screens::Selected(None), ..Default::default() });
        through_json(action::Drain { timeout: Some(Duration::from_millis(1500)) });
        let targets = vec![Target::Word("%3".into()), Target::Id { id: AgentId::new("a1") }];
        let cleanup = Action::Cleanup(action::Cleanup { targets: Some(targets) });
        let sent = through_json(action::Propose { action: cleanup.into() });
        assert_eq!(sent["action"]["action"], json!({"kind": "cleanup", "targets": ["%3", {"id": "a1"}]}));
    }
}
