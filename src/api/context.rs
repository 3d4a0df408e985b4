//! What every request is carried out with: who asked, who listens, and a way to look that suits a dry run.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::engine::{sync, until};
use crate::model::action::Actor;
use crate::model::outcome::Progress;
use crate::observe::caller::Asker;
use crate::observe::snapshot::{Query, Snapshot};
use crate::sys::process::{Env, shell};
use crate::sys::refusal::{Code, Refusal};
use crate::sys::store::log;
use crate::sys::tmux;
use crate::watcher;

/// Set at the far end of a connection, whose shell has not read the files that only an interactive one does.
pub static SERVES_ANOTHER_HOST: AtomicBool = AtomicBool::new(false);

/// Hears of a request's progress. By breaking it ends a wait, but never a change that has begun.
pub type Listener<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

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

pub struct Context<'a> {
    pub dry_run: bool,
    actor: Option<Actor>,
    listener: Listener<'a>,
}

impl<'a> Context<'a> {
    pub fn new(Options { dry_run, actor }: Options, listener: Listener<'a>) -> Self {
        Self { dry_run, actor, listener }
    }

    /// For an action that is carried out as a part of this request.
    pub fn nested(&mut self, dry_run: bool, actor: Option<Actor>) -> Context<'_> {
        Context { dry_run: self.dry_run || dry_run, actor: actor.or(self.actor), listener: self.listener }
    }

    /// Takes a snapshot, and records what it shows unless this is a dry run. It starts no watcher.
    pub fn snapshot(&self, query: Query) -> Snapshot {
        if self.dry_run { sync::preview(query) } else { sync::refresh(query) }
    }

    /// Gives `test` one such snapshot after another, as `until::paced` does.
    pub fn until<T>(
        &mut self,
        limit: Option<Duration>,
        mut test: impl FnMut(&mut Self, &Snapshot) -> ControlFlow<T, Duration>,
    ) -> Option<T> {
        let take = if self.dry_run { sync::preview } else { sync::refresh };
        until::paced(
            limit.unwrap_or(until::NO_LIMIT),
            || take(Query::default()),
            |snapshot| test(self, snapshot),
        )
    }

    pub fn look(&self) -> Snapshot {
        self.look_with(Query::default())
    }

    /// Takes a snapshot, and starts a watcher if there is anything to watch.
    pub fn look_with(&self, query: Query) -> Snapshot {
        let snapshot = self.snapshot(query);
        if watcher::has_work(&snapshot) {
            self.start_watcher();
        }
        snapshot
    }

    /// For the actions that close panes, which must not go by half a picture.
    pub fn look_or_fail(&self, query: Query) -> Result<Snapshot> {
        let snapshot = self.look_with(query);
        if let Some(obstacle) = snapshot.obstacle() {
            bail!("{obstacle}");
        }
        Ok(snapshot)
    }

    /// A failure is only logged: what the request has stored is safe until a watcher runs.
    pub fn start_watcher(&self) {
        if !self.dry_run {
            log::failure("watch.failed", watcher::ensure());
        }
    }

    /// Rules apply only to an agent that is seen here to be the caller, never to one that a request claims.
    pub fn asker<'s>(&self, snapshot: &'s Snapshot) -> Asker<'s> {
        match self.actor {
            None => Asker::of(snapshot),
            // The other machine's word counts only if it has come by ssh, and not from an agent here.
            Some(Actor::Person) if SERVES_ANOTHER_HOST.load(Ordering::Relaxed) => {
                let seen = Asker::of(snapshot);
                if seen.may_be_agent() { seen } else { Asker::Person }
            }
            Some(Actor::Person) => Asker::Person,
            Some(Actor::Secretary | Actor::Agent | Actor::Script) => Asker::Unknown,
        }
    }

    pub fn actor(&self, snapshot: &Snapshot) -> Actor {
        match self.asker(snapshot) {
            Asker::Person => Actor::Person,
            Asker::Agent(agent) if agent.secretary => Actor::Secretary,
            Asker::Agent(_) => Actor::Agent,
            Asker::Script | Asker::Unknown => {
                self.actor.filter(|&actor| actor != Actor::Person).unwrap_or(Actor::Script)
            }
        }
    }

    /// Tells the listener, and says whether it wants more.
    pub fn stream(&mut self, progress: Progress) -> ControlFlow<()> {
        (self.listener)(progress)
    }

    /// Tells the listener. An action goes on whether or not anyone still listens.
    pub fn report(&mut self, progress: Progress) {
        let _ = self.stream(progress);
    }
}

/// The environment of whoever asks, as a pane of theirs would have it.
pub fn callers_environment() -> Env {
    let env = match SERVES_ANOTHER_HOST.load(Ordering::Relaxed) {
        true => log::failure("shell.failed", shell::interactive_environment()).unwrap_or_else(Env::own),
        false => Env::own(),
    };
    // Bytes that are not UTF-8 have been replaced, and a changed value is worse than none.
    env.iter().filter(|(_, value)| !value.contains(char::REPLACEMENT_CHARACTER)).collect()
}

pub fn require_tmux() -> Result<()> {
    Ok(tmux::require().map_err(|error| Refusal::new(Code::NoTmux, error))?)
}

/// Gives an error a code for programs to go by.
pub fn refuse(code: Code) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |error| Refusal::of(&error).code(code).into()
}
