//! Another machine as a `Host`, reached through its link.
//!
//! An action is sent once, right after the host has answered a ping, and expires there a few seconds later.
//! So it has either been refused, or been done by the time that its caller hears anything.

use std::io::BufReader;
use std::ops::ControlFlow;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde_json::json;

use super::link::SILENT_AFTER;
use super::wire::{self, FromFar, ToFar};
use crate::api::adopt;
use crate::api::context::{Listener, Options};
use crate::api::requests::{Reply, Request};
use crate::engine::far_hosts;
use crate::model::action::Actor;
use crate::model::host::{Problem, Trouble};
use crate::model::outcome::Progress;
use crate::model::question::{Question, Wait};
use crate::observe::caller::{self, Asker};
use crate::observe::snapshot::{self, Query};
use crate::sys::clock;
use crate::sys::refusal::{Code, Refusal, refusal};
use crate::watcher;

/// How long after the end of a wait its answer may come.
const GRACE: Duration = Duration::from_secs(2);
const EXPIRES_AFTER: Duration = Duration::from_secs(5);
/// A little more than a link waits, so that it is the link that finds a host silent.
const PING_TIMEOUT: Duration = SILENT_AFTER.saturating_add(Duration::from_millis(300));
/// A link writes to each caller several times a second, unless it is suspended.
const LINK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Far {
    pub name: String,
}

/// One request to a link, and its answers.
pub struct Exchange(BufReader<UnixStream>);

impl Exchange {
    /// `None` is a pause, and an error is the end.
    pub fn next(&mut self) -> std::io::Result<Option<FromFar>> {
        Ok(serde_json::from_slice(&wire::read_line(&mut self.0)?).ok())
    }
}

impl Far {
    /// Starts its link if need be.
    pub fn begin(&self, request: &ToFar) -> Result<Exchange, Trouble> {
        let no_link = |why: String| Trouble::new(Problem::Unreachable, format!("has no connection: {why}"));
        let connect = || far_hosts::at_socket(&self.name, |path| UnixStream::connect(path));
        let mut stream = connect().or_else(|_| {
            if let Err(error) =
                far_hosts::at_socket(&self.name, |path| std::os::unix::net::SocketAddr::from_pathname(path))
                && error.kind() == std::io::ErrorKind::InvalidInput
            {
                return Err(no_link("the path of the state folder is too long for a socket".into()));
            }
            if caller::is_sandboxed() {
                return Err(no_link("none can be opened from an agent's sandbox".into()));
            }
            watcher::ensure_link(&self.name).map_err(|error| no_link(format!("{error:#}")))?;
            clock::poll(LINK_TIMEOUT, || connect().ok())
                .map_or_else(connect, Ok)
                .map_err(|error| no_link(error.to_string()))
        })?;
        let sent =
            (stream.set_read_timeout(Some(LINK_TIMEOUT)).and(stream.set_write_timeout(Some(LINK_TIMEOUT))))
                .and_then(|()| wire::write(&mut stream, &wire::encode(request)));
        sent.map(|()| Exchange(BufReader::new(stream))).map_err(|error| no_link(error.to_string()))
    }

    /// The time on its clock, if it answers within `limit`.
    pub fn ping_with(&self, request: &ToFar, limit: Duration) -> Result<jiff::Timestamp, Trouble> {
        let (began, mut exchange) = (Instant::now(), self.begin(request)?);
        while began.elapsed() < limit {
            match exchange.next() {
                Ok(Some(FromFar::Pong(now))) => return Ok(now),
                Ok(Some(FromFar::NotSent(trouble))) => return Err(trouble),
                Ok(Some(FromFar::Silent)) if !matches!(request, ToFar::Retry { .. }) => break,
                Ok(_) => {}
                Err(_) => break,
            }
        }
        Err(Trouble::silent())
    }

    /// Brings what is known of it up to date.
    pub fn look(&self) -> Result<(), Trouble> {
        let looked = self.ping_with(&ToFar::Look, PING_TIMEOUT).map(drop);
        if looked.as_ref().is_err_and(|trouble| trouble.problem == Problem::LoginRefused) {
            let _ = self.begin(&retry(false));
        }
        looked
    }

    fn not_sent(&self, trouble: &Trouble, is_action: bool) -> Refusal {
        let outcome = if is_action { "; nothing was done there" } else { "" };
        refusal!("{} {}{outcome}", self.name, trouble.reason)
            .shell_hint("supervise doctor")
            .code(Code::Unreachable)
    }

    fn lost(&self, sent: Instant, is_action: bool) -> Refusal {
        if !is_action {
            return self.not_sent(&Trouble::silent(), false);
        }
        // The request may still be on its way, and this must not be said before it has expired.
        std::thread::sleep(EXPIRES_AFTER.saturating_sub(sent.elapsed()));
        let name = &self.name;
        let what = format!(
            "the connection to {name} was lost before it answered, so it is not known whether this was done"
        );
        Refusal::new(Code::OutcomeUnknown, what)
            .hint("do not repeat it blindly, since a message that was accepted is still delivered")
            .shell_hint(format!("once {name} is back, `supervise log --host {name}` shows what happened"))
    }
}

pub fn retry(at_once: bool) -> ToFar {
    ToFar::Retry { agent: std::env::var("SSH_AUTH_SOCK").ok(), at_once }
}

/// Who asks, as another host is to take it. `None` is a script, which is what its far end passes for by itself.
fn actor_there(claimed: Option<Actor>) -> Option<Actor> {
    match claimed {
        Some(Actor::Person) => Some(Actor::Person),
        Some(_) => Some(Actor::Agent),
        None => match Asker::of(&snapshot::take(Query::default())) {
            Asker::Person => Some(Actor::Person),
            Asker::Script => None,
            Asker::Agent(_) | Asker::Unknown => Some(Actor::Agent),
        },
    }
}

impl Far {
    /// A wait keeps its time limit whatever the link does, and is asked for again after a drop.
    pub(super) fn wait(&self, wait: &Wait, options: Options, listener: Listener) -> Result<Reply, Refusal> {
        self.look().map_err(|trouble| self.not_sent(&trouble, false))?;
        let began = Instant::now();
        let is_overdue = || wait.timeout.is_some_and(|limit| began.elapsed() > limit + GRACE);
        let mut listener = |progress| if is_overdue() { ControlFlow::Break(()) } else { listener(progress) };
        loop {
            let timeout = wait
                .timeout
                .map(|limit| limit.saturating_sub(Duration::from_secs(began.elapsed().as_secs())));
            match self.carry(
                Request::Question(Question::Wait(Wait { timeout, ..wait.clone() })),
                options,
                &mut listener,
            ) {
                Err(_) if is_overdue() => return Err(self.not_sent(&Trouble::silent(), false)),
                Err(refusal)
                    if refusal.code == Code::Unreachable && listener(Progress::Quiet).is_continue() =>
                {
                    std::thread::sleep(GRACE / 8);
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) fn carry(
        &self,
        request: Request,
        options: Options,
        listener: Listener,
    ) -> Result<Reply, Refusal> {
        let is_action = matches!(request, Request::Action(_));
        let outlasts_silence =
            is_action || matches!(request, Request::Question(Question::Wait(_) | Question::FollowLog(_)));
        let options = Options { actor: actor_there(options.actor), ..options };
        let now = is_action.then(|| self.ping_with(&ToFar::Ping, PING_TIMEOUT)).transpose();
        let expires = now
            .map_err(|trouble| self.not_sent(&trouble, true))?
            .and_then(|now| now.checked_add(EXPIRES_AFTER).ok());
        let (sent, call) = (Instant::now(), ToFar::Call { request: json!(request), options, expires });
        let mut exchange = self.begin(&call).map_err(|trouble| self.not_sent(&trouble, is_action))?;
        let unreadable = |_| {
            refusal!("the answer of {} cannot be read", self.name)
                .shell_hint("install the same supervise on both machines")
        };
        loop {
            let progress = match exchange.next() {
                Ok(Some(FromFar::Done(result))) => {
                    return match serde_json::from_value::<Result<Reply, Refusal>>(result)
                        .map_err(unreadable)?
                    {
                        Ok(reply) => Ok(Reply::adopted_from(reply, &self.name)),
                        Err(refusal) => Err(refusal.reword(|what| adopt::sentence(&self.name, what))),
                    };
                }
                Ok(Some(FromFar::NotSent(trouble))) => return Err(self.not_sent(&trouble, is_action)),
                Ok(Some(FromFar::Progress(progress))) => serde_json::from_value(progress)
                    .map_or(Progress::Quiet, |progress| adopt::progress(&self.name, progress)),
                Ok(Some(FromFar::Silent)) if !outlasts_silence => return Err(self.lost(sent, is_action)),
                Ok(_) => Progress::Quiet,
                Err(_) => return Err(self.lost(sent, is_action)),
            };
            // Leaving has the far host withdraw the prompt. Any other action is seen through.
            let can_leave =
                !is_action || matches!(request, Request::Action(crate::model::action::Action::Ask(_)));
            if listener(progress).is_break() && can_leave {
                return match request {
                    Request::Question(Question::FollowLog(_)) => Ok(Reply::FollowLog(())),
                    _ => Err(Refusal::new(Code::Failed, "nobody listens any more")),
                };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_here_is_one_there() {
        for actor in [Actor::Secretary, Actor::Agent, Actor::Script] {
            assert!(actor_there(Some(actor)) == Some(Actor::Agent));
        }
    }
}
