//! This machine and every other, as one `Host`.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::far::Far;
use super::overview::{self, FarScreens};
use super::route::{HostIndex, Router};
use super::split::split;
use super::{doctor, jump};
use crate::api::context::{Listener, Options};
use crate::api::host::Host;
use crate::api::local;
use crate::api::reach::{Named, Reach};
use crate::api::requests::{Reply, Request};
use crate::engine::config::Config;
use crate::model::action::Action;
use crate::model::message::MessageEnd;
use crate::model::outcome::{Progress, StopResult};
use crate::model::question::{Question, Status};
use crate::observe::search::Selector;
use crate::sys::parallel::at_once;
use crate::sys::refusal::{Code, Refusal};

#[derive(Default)]
pub struct Fleet {
    screens: FarScreens,
    /// The messages that this process has sent to other hosts: each one's host, and its end once that is known.
    sent: Mutex<HashMap<String, (String, Option<MessageEnd>)>>,
}

fn host_at(hosts: &[Far], place: HostIndex) -> &dyn Host {
    place.map_or(local(), |n| &hosts[n])
}

impl Host for Fleet {
    fn call(&self, mut request: Request, options: Options, listener: Listener) -> Result<Reply, Refusal> {
        let hosts: Vec<Far> = Config::load().hosts.into_iter().map(|host| Far { name: host.name }).collect();
        if hosts.is_empty() {
            return local().call(request, options, listener);
        }
        match &request {
            Request::Question(question) if let Some(reply) = self.gather(&hosts, question, options) => {
                return reply;
            }
            Request::Action(Action::Jump(action)) => {
                return jump::run(&hosts, action, options).map(Reply::Jump);
            }
            _ => {}
        }
        let Reach { named, takes_ended, is_drastic } = request.reach();
        if matches!(named, Named::Everything) {
            return ask_all(&hosts, &request, options, listener);
        }
        let router = Router::new(&hosts, takes_ended, is_drastic);
        let parts = split(&router, &mut request)?;
        let with_doubt = |refusal: Refusal| match router.doubt.take() {
            Some(doubt) => refusal.note(format!("it may be on another host, since {doubt}")),
            None => refusal,
        };
        if let (Request::Question(Question::Wait(wait)), 2..) = (&request, parts.len()) {
            return wait_on_several(&hosts, &parts, wait.any, options);
        }
        // As on one machine, a target that means nothing stops the whole action.
        for (place, part) in parts.iter().skip(1) {
            let rehearsal = Options { dry_run: true, ..options };
            match host_at(&hosts, *place).call(part.clone(), rehearsal, &mut |_| ControlFlow::Continue(())) {
                Err(refusal) if !matches!(refusal.code, Code::Unreachable | Code::OutcomeUnknown) => {
                    return Err(refusal);
                }
                _ => {}
            }
        }
        let mut all: Option<Reply> = None;
        for (place, part) in parts {
            let reply = host_at(&hosts, place)
                .call(part, options, listener)
                .map_err(|refusal| with_done(with_doubt(refusal), all.as_ref()))?;
            if let (Reply::Send(sent), Some(n)) = (&reply, place) {
                let ids = sent.messages.iter().filter_map(|message| message.id.clone());
                self.sent().extend(ids.map(|id| (id, (hosts[n].name.clone(), None))));
            }
            all = Some(join(all, reply));
        }
        all.map_or_else(|| local().call(request, options, listener), Ok)
    }
}

impl Fleet {
    fn sent(&self) -> std::sync::MutexGuard<'_, HashMap<String, (String, Option<MessageEnd>)>> {
        self.sent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The answer to a question that is not put to each host as it stands.
    fn gather(&self, hosts: &[Far], question: &Question, options: Options) -> Option<Result<Reply, Refusal>> {
        let ask = |host: &dyn Host| {
            host.call(Request::Question(question.clone()), options, &mut |_| ControlFlow::Continue(()))
        };
        Some(match question {
            Question::Status(status) => {
                overview::of_all(hosts, status, options, &self.screens).map(Reply::Status)
            }
            Question::Count(_) => overview::of_all(hosts, &Status::default(), options, &self.screens)
                .map(|all| Reply::Count(all.counts())),
            Question::Queue(_) => overview::of_all(
                hosts,
                &Status { messages: true, ..Status::default() },
                options,
                &self.screens,
            )
            .map(|all| Reply::Queue(all.messages.unwrap_or_default())),
            Question::Receipt(receipt) => {
                let (name, end) = self.sent().get(&receipt.id).cloned()?;
                let reply =
                    if end.is_some() { Ok(Reply::Receipt(end)) } else { ask(&Far { name: name.clone() }) };
                if let Ok(Reply::Receipt(end)) = &reply {
                    self.sent().insert(receipt.id.clone(), (name, *end));
                }
                reply.map_err(|refusal| {
                    refusal.reword(|what| format!("message {} is accepted there, but {what}", receipt.id))
                })
            }
            Question::Doctor(_) => {
                let (checks, ours) = at_once(hosts, doctor::check, || ask(local()));
                ours.map(|ours| ours.joined_with(Reply::Doctor(checks)))
            }
            _ => return None,
        })
    }
}

fn join(all: Option<Reply>, more: Reply) -> Reply {
    match all {
        Some(all) => all.joined_with(more),
        None => more,
    }
}

/// One host's refusal must not hide what has been done on the others.
fn with_done(refusal: Refusal, done: Option<&Reply>) -> Refusal {
    let done = match done {
        None => return refusal,
        Some(Reply::Send(sent)) => sent.summary(),
        Some(Reply::Stop(results)) => StopResult::summarize(results).unwrap_or_else(|failure| failure.what),
        Some(_) => "the targets on the hosts before it were dealt with".into(),
    };
    refusal.note(done)
}

fn wait_on_several(
    hosts: &[Far],
    parts: &[(HostIndex, Request)],
    any: bool,
    options: Options,
) -> Result<Reply, Refusal> {
    let (is_decided, decisive) = (AtomicBool::new(false), Mutex::new(None));
    let wait = |(place, part): &(HostIndex, Request)| {
        let mut listener = |_| {
            if is_decided.load(Ordering::Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let result = host_at(hosts, *place).call(part.clone(), options, &mut listener);
        // For any, the first success decides; for all, the first failure.
        if result.is_ok() == any && !is_decided.swap(true, Ordering::Relaxed) {
            return decisive.lock().unwrap_or_else(PoisonError::into_inner).replace(result);
        }
        Some(result)
    };
    let (others, ()) = at_once(parts, wait, || ());
    decisive.into_inner().unwrap_or_else(PoisonError::into_inner).unwrap_or_else(|| {
        let all = others
            .into_iter()
            .flatten()
            .try_fold(None, |all, more| more.map(|more| Some(join(all, more))))?;
        all.ok_or_else(|| Refusal::new(Code::Failed, "no host has answered"))
    })
}

/// A far host that does not answer is mentioned, and costs nothing else.
fn ask_all(hosts: &[Far], request: &Request, options: Options, listener: Listener) -> Result<Reply, Refusal> {
    let ask = |host: &dyn Host| host.call(request.clone(), options, &mut |_| ControlFlow::Continue(()));
    let (theirs, ours) = at_once(hosts, |far| ask(far), || ask(local()));
    let missed: Vec<String> =
        theirs.iter().filter_map(|reply| Some(reply.as_ref().err()?.what.clone())).collect();
    let mut all = theirs.into_iter().flatten().fold(ours?, Reply::joined_with);
    if let (Reply::Find(found), Request::Question(Question::Find(find))) = (&mut all, request) {
        found.hits.truncate(find.selector.parse::<Selector>().map_or(0, |selector| selector.limit()));
        found.unreachable.extend(missed);
    } else {
        missed.into_iter().for_each(|why| _ = listener(Progress::Warning(why)));
    }
    Ok(all)
}
