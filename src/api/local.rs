//! This machine as a `Host`.

use anyhow::Result;

use super::context::Context;
use super::host::{Host, Listener, Options, Reply, Request};
use super::status::ShownPanes;
use super::{
    answer, ask, cleanup, doctor, drain, explain, find, history, interrupt, jump, keep, keys, last, launch,
    log, proposals, queue, rename, resume, screen, secretary, send, status, stop, wait, worktree,
};
use crate::engine::proposals::is_id;
use crate::model::action::Action;
use crate::model::question::Question;
use crate::sys::refusal::Refusal;

struct Local {
    shown: ShownPanes,
}

pub fn local() -> &'static dyn Host {
    static LOCAL: Local = Local { shown: ShownPanes::new(Vec::new()) };
    &LOCAL
}

impl Host for Local {
    fn call(&self, request: Request, options: Options, listener: Listener) -> Result<Reply, Refusal> {
        let cx = &mut Context::new(options, listener);
        Ok(match request {
            Request::Action(action) => act(cx, &action)?,
            Request::Question(question) => self.answer(cx, &question)?,
        })
    }
}

fn act(cx: &mut Context, action: &Action) -> Result<Reply> {
    match action {
        Action::Send(action) => send::run(cx, action).map(Reply::Send),
        Action::Ask(action) => ask::run(cx, action).map(Reply::Ask),
        Action::Interrupt(action) => interrupt::run(cx, action).map(Reply::Interrupt),
        Action::Answer(action) if is_id(&action.id) => proposals::decide(cx, action).map(Reply::Answer),
        Action::Answer(action) => answer::run(cx, action).map(Reply::Answer),
        Action::Keys(action) => keys::run(cx, action).map(Reply::Keys),
        Action::Stop(action) => stop::run(cx, action).map(Reply::Stop),
        Action::Cleanup(action) => cleanup::run(cx, action).map(Reply::Cleanup),
        Action::Launch(action) => launch::run(cx, action).map(Reply::Launch),
        Action::RemoveWorktree(action) => worktree::remove(cx, action).map(Reply::RemoveWorktree),
        Action::Resume(action) => resume::run(cx, action).map(Reply::Resume),
        Action::Forget(action) => resume::forget(cx, action).map(Reply::Forget),
        Action::Keep(action) => keep::run(cx, action).map(Reply::Keep),
        Action::Rename(action) => rename::run(cx, action).map(Reply::Rename),
        Action::Jump(action) => jump::run(cx, action).map(Reply::Jump),
        Action::NameSecretary(action) => secretary::name(cx, action).map(Reply::NameSecretary),
        Action::RetryMessage(action) => queue::retry(cx, action).map(Reply::RetryMessage),
        Action::DropMessage(action) => queue::drop_message(cx, &action.id).map(Reply::DropMessage),
        Action::Drain(action) => drain::run(cx, action).map(Reply::Drain),
        Action::Propose(action) => proposals::propose(cx, &action.action).map(Reply::Propose),
        Action::Execute(action) => proposals::execute(cx, &action.id).map(Reply::Execute),
    }
}

impl Local {
    fn answer(&self, cx: &mut Context, question: &Question) -> Result<Reply> {
        match question {
            Question::Status(question) => Ok(Reply::Status(status::overview(cx, question, &self.shown))),
            Question::Explain(question) => explain::run(cx, &question.target).map(Reply::Explain),
            Question::Find(question) => find::search(cx, question).map(Reply::Find),
            Question::Screen(question) => find::screen(cx, question).map(Reply::Screen),
            Question::FollowScreen(question) => {
                screen::follow(cx, &question.target);
                Ok(Reply::FollowScreen(()))
            }
            Question::Scrollback(question) => screen::scrollback(cx, &question.target).map(Reply::Scrollback),
            Question::Last(question) => last::run(cx, &question.target).map(Reply::Last),
            Question::OpenRequest(question) => {
                answer::open_request(cx, &question.target).map(Reply::OpenRequest)
            }
            Question::Wait(question) => wait::run(cx, question).map(Reply::Wait),
            Question::Queue(_) => Ok(Reply::Queue(queue::list(cx))),
            Question::Receipt(question) => Ok(Reply::Receipt(queue::receipt(question))),
            Question::Secretary(_) => Ok(Reply::Secretary(secretary::current(cx))),
            Question::Proposals(question) => {
                proposals::list(cx, question.id.as_deref()).map(Reply::Proposals)
            }
            Question::Resumable(_) => Ok(Reply::Resumable(resume::list(cx))),
            Question::Worktrees(question) => Ok(Reply::Worktrees(worktree::list(cx, &question.folder))),
            Question::History(question) => history::run(cx, question).map(Reply::History),
            Question::Log(question) => log::last(cx, question).map(Reply::Log),
            Question::FollowLog(question) => log::follow(cx, &question.0).map(Reply::FollowLog),
            Question::LaunchDefaults(_) => Ok(Reply::LaunchDefaults(launch::defaults())),
            Question::WhoAmI(_) => Ok(Reply::WhoAmI(cx.actor(&cx.look()))),
            Question::CheckTmux(_) => super::context::require_tmux().map(Reply::CheckTmux),
            Question::Doctor(question) => doctor::run(cx, question).map(Reply::Doctor),
        }
    }
}
