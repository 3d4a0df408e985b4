//! Every action and question, each with all that must be said of it. One that lacks a row or a column does not compile.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::context::{Context, require_tmux};
use super::reach::Reach;
use super::{
    adopt, answer, ask, cleanup, doctor, drain, explain, find, history, interrupt, join, jump, keep, keys,
    last, launch, log, proposals, queue, rename, resume, screen, secretary, send, sleep, status, stop, wait,
    worktree,
};
use crate::model::action::{self, Action, Actor, Proposable, Voice};
use crate::model::counts::Counts;
use crate::model::history::HistoryEntry;
use crate::model::id::AgentId;
use crate::model::message::{MessageEnd, MessageEntry};
use crate::model::outcome::{
    Answered, CleanedUp, Drained, Interrupted, Jumped, LastSight, Launched, Renamed, Said, Sent, StopResult,
};
use crate::model::proposal::ProposalEntry;
use crate::model::question::{self, Question};
use crate::model::recovery::{ResumableAgent, ResumeEntry};
use crate::model::report::{
    AgentSummary, Explanation, LaunchForm, LogLine, ScreenEntry, SearchResults, SecretaryReport,
};
use crate::model::setup::Check;
use crate::model::sleep::SleepEntry;
use crate::model::status::{Overview, RequestView};
use crate::model::usage::UsageReport;
use crate::model::worktree::{DiffView, Merged, RemovedWorktree, WorktreeEntry};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Action(Action),
    Question(Question),
}

/// An action or a question, which knows the type of its reply.
pub trait Typed {
    type Reply;

    fn into_request(self) -> Request;

    fn unwrap_reply(reply: Reply) -> Option<Self::Reply>;
}

trait Reaching {
    fn reach(&mut self) -> Reach<'_>;
}

/// Each row has the request, its reply, how this machine carries it out, which hosts it concerns,
/// how a far host's reply is made fit to be shown here, and how several hosts' replies become one.
macro_rules! requests {
    (|$cx:ident, $it:ident| $(
        $kind:ident($module:ident::$name:ident) -> $reply:ty = $run:expr, $reach:expr, $adopt:path, $join:path;
    )*) => {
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
        }

        impl Reaching for $module::$name {
            fn reach(&mut self) -> Reach<'_> {
                #[allow(unused_variables)]
                let $it = self;
                $reach
            }
        })*

        impl Request {
            #[allow(unused_variables)]
            pub fn run(&self, $cx: &mut Context) -> Result<Reply> {
                match self {
                    $(Self::$kind($kind::$name($it)) => $run.map(Reply::$name),)*
                }
            }

            pub fn reach(&mut self) -> Reach<'_> {
                match self {
                    $(Self::$kind($kind::$name(request)) => request.reach(),)*
                }
            }
        }

        impl Reply {
            pub fn adopted_from(mut self, host: &str) -> Self {
                match &mut self {
                    $(Self::$name(reply) => $adopt(host, reply),)*
                }
                self
            }

            /// A reply to another kind of request is left out.
            pub fn joined_with(mut self, more: Self) -> Self {
                match &mut self {
                    $(Self::$name(all) => if let Self::$name(more) = more { $join(all, more) },)*
                }
                self
            }
        }
    };
}

requests! { |cx, it|
    Action(action::Send) -> Sent = send::run(cx, it),
        Reach::listed(&mut it.to).drastic_if(it.voice == Voice::Raw), adopt::sent, join::sent;
    Action(action::Ask) -> Said = ask::run(cx, it),
        Reach::one(&mut it.target), adopt::said, join::single;
    Action(action::Interrupt) -> Interrupted = interrupt::run(cx, it),
        Reach::one(&mut it.target).drastic(), adopt::interrupted, join::single;
    Action(action::Answer) -> Answered = proposals::answer_or_decide(cx, it),
        Reach::word(Some(&mut it.id)), adopt::answered, join::single;
    Action(action::Keys) -> () = keys::run(cx, it),
        Reach::one(&mut it.target).drastic(), adopt::as_it_is, join::single;
    Action(action::Stop) -> Vec<StopResult> = stop::run(cx, it),
        Reach::each(Some(&mut it.targets)).drastic(), adopt::stopped, join::appended;
    Action(action::Cleanup) -> CleanedUp = cleanup::run(cx, it),
        Reach::each(it.targets.as_mut()).drastic(), adopt::cleaned_up, join::cleaned_up;
    Action(action::Launch) -> Launched = launch::run(cx, it),
        Reach::HERE, adopt::launched, join::single;
    Action(action::RemoveWorktree) -> RemovedWorktree = worktree::remove(cx, it),
        Reach::HERE, adopt::as_it_is, join::single;
    Action(action::MergeWorktree) -> Merged = worktree::merge(cx, it),
        Reach::HERE, adopt::merged, join::single;
    Action(action::Resume) -> Vec<ResumeEntry> = resume::run(cx, it),
        Reach::each(it.targets.as_mut()).or_ended(), adopt::resumed, join::appended;
    Action(action::Forget) -> Vec<ResumeEntry> = resume::forget(cx, it),
        Reach::each(it.targets.as_mut()).or_ended().drastic(), adopt::resumed, join::appended;
    Action(action::PutToSleep) -> Vec<SleepEntry> = sleep::run(cx, it),
        Reach::each(it.targets.as_mut()).drastic(), adopt::asleep, join::appended;
    Action(action::Keep) -> Vec<AgentSummary> = keep::run(cx, it),
        Reach::each(Some(&mut it.targets)), adopt::summaries, join::appended;
    Action(action::MarkUnread) -> () = keep::mark_unread(cx, &it.target),
        Reach::one(&mut it.target), adopt::as_it_is, join::single;
    Action(action::Rename) -> Renamed = rename::run(cx, it),
        Reach::one(&mut it.target), adopt::renamed, join::single;
    Action(action::Jump) -> Jumped = jump::run(cx, it),
        Reach::GATHERED, adopt::as_it_is, join::single;
    Action(action::NameSecretary) -> SecretaryReport = secretary::name(cx, it),
        Reach::HERE, adopt::as_it_is, join::single;
    Action(action::RetryMessage) -> String = queue::retry(cx, it),
        Reach::word(Some(&mut it.id)), adopt::as_it_is, join::single;
    Action(action::DropMessage) -> () = queue::drop_message(cx, &it.id),
        Reach::word(Some(&mut it.id)), adopt::as_it_is, join::single;
    Action(action::Drain) -> Drained = drain::run(cx, it),
        Reach::HERE, adopt::as_it_is, join::single;
    Action(action::Propose) -> ProposalEntry = proposals::propose(cx, &it.action),
        it.action.reach(), adopt::proposal, join::single;
    Action(action::Execute) -> ProposalEntry = proposals::execute(cx, &it.id),
        Reach::word(Some(&mut it.id)), adopt::proposal, join::single;
    Question(question::Status) -> Overview = Ok(status::overview(cx, it)),
        Reach::GATHERED, adopt::overview, join::single;
    Question(question::Count) -> Counts = Ok(status::counts(cx)),
        Reach::GATHERED, adopt::as_it_is, join::single;
    Question(question::Meant) -> Vec<AgentId> = status::meant(cx, &it.targets),
        Reach::each(Some(&mut it.targets)), adopt::as_it_is, join::appended;
    Question(question::Explain) -> Explanation = explain::run(cx, &it.target),
        Reach::one(&mut it.target), adopt::explanation, join::single;
    Question(question::Find) -> SearchResults = find::search(cx, it),
        Reach::EVERYWHERE, adopt::found, join::found;
    Question(question::Screen) -> ScreenEntry = find::screen(cx, it),
        Reach::one(&mut it.target), adopt::screen, join::single;
    Question(question::FollowScreen) -> () = screen::follow(cx, &it.target),
        Reach::one(&mut it.target), adopt::as_it_is, join::single;
    Question(question::Scrollback) -> String = screen::scrollback(cx, &it.target),
        Reach::one(&mut it.target), adopt::as_it_is, join::single;
    Question(question::Last) -> Said = last::run(cx, &it.target),
        Reach::one(&mut it.target).or_ended(), adopt::said, join::single;
    Question(question::Remains) -> LastSight = last::remains(cx, &it.target),
        Reach::one(&mut it.target).or_ended(), adopt::as_it_is, join::single;
    Question(question::OpenRequest) -> RequestView = answer::open_request(cx, &it.target),
        Reach::one(&mut it.target), adopt::request, join::single;
    Question(question::Wait) -> Vec<AgentSummary> = wait::run(cx, it),
        Reach::each(Some(&mut it.targets)), adopt::summaries, join::appended;
    Question(question::Queue) -> Vec<MessageEntry> = Ok(queue::list(cx)),
        Reach::GATHERED, adopt::as_it_is, join::single;
    Question(question::Receipt) -> Option<MessageEnd> = Ok(queue::receipt(it)),
        Reach::GATHERED, adopt::as_it_is, join::single;
    Question(question::Secretary) -> SecretaryReport = Ok(secretary::current(cx)),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::Proposals) -> Vec<ProposalEntry> = proposals::list(cx, it.id.as_deref()),
        Reach::word(it.id.as_mut()), adopt::proposals, join::appended;
    Question(question::Resumable) -> Vec<ResumableAgent> = Ok(resume::list(cx)),
        Reach::EVERYWHERE, adopt::resumable, join::appended;
    Question(question::Worktrees) -> Vec<WorktreeEntry> = Ok(worktree::list(cx, it)),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::WorktreeNames) -> Vec<String> = Ok(worktree::names(cx, &it.folder)),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::Diff) -> DiffView = worktree::diff(cx, it),
        Reach::one(&mut it.target).or_ended(), adopt::diff, join::single;
    Question(question::History) -> Vec<HistoryEntry> = history::run(cx, it),
        Reach::word(it.target.as_mut()).or_ended(), adopt::history, join::history;
    Question(question::Usage) -> UsageReport = Ok(history::usage(cx, it)),
        Reach::EVERYWHERE, adopt::usage, join::usage;
    Question(question::Log) -> Vec<LogLine> = log::last(cx, it),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::FollowLog) -> () = log::follow(cx, &it.0),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::LaunchDefaults) -> LaunchForm = Ok(launch::defaults()),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::WhoAmI) -> Actor = Ok(cx.actor(&cx.look())),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::CheckTmux) -> () = require_tmux(),
        Reach::HERE, adopt::as_it_is, join::single;
    Question(question::Doctor) -> Vec<Check> = doctor::run(cx, it),
        Reach::GATHERED, adopt::checks, join::appended;
}

impl Reaching for Proposable {
    fn reach(&mut self) -> Reach<'_> {
        match self {
            Self::Send(action) => action.reach(),
            Self::Stop(action) => action.reach(),
            Self::Cleanup(action) => action.reach(),
            Self::Resume(action) => action.reach(),
            Self::Answer(action) => action.reach(),
            Self::Merge(action) => action.reach(),
        }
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
        let cleanup = Proposable::Cleanup(action::Cleanup { targets: Some(targets), processes: false });
        let sent = through_json(action::Propose { action: cleanup });
        assert_eq!(sent["action"]["action"], json!({"kind": "cleanup", "targets": ["%3", {"id": "a1"}]}));
    }
}
