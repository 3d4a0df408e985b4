//! The one way to reach an agent. Prompts, answers, interrupts, a person's keys and a stop's all go through here.

mod needs;
mod route;
mod sight;

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

pub use needs::{DRAFT, IN_USE, NO_BOX, NO_PANE, NOT_RUNNING, Obstacle, Purpose, SUSPENDED};
pub use route::{Route, first_open, has_drawn, why_not_typed};
pub use sight::{Sight, has_helpers};

use crate::clients::inbox::{self, PostError};
use crate::model::id::AgentId;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::process::{self, ProcessId};
use crate::sys::refusal::refusal;
use crate::sys::store::{Format, Lifetime, Lock, Place, Plain, Writing};
use crate::sys::tmux::{self, Capture, Look, Pane, PaneCommand};

/// How long a command waits for another to finish with the agent.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a stop does. It is enough for a key that is on its way.
const STOPS_PATIENCE: Duration = Duration::from_millis(200);

pub const LOCKS: Format<Plain, AgentId> =
    Format::plain("channel", Place::Shared("locks/channel-*"), Writing::InPlace).kept(Lifetime::WithAgent);

/// The right to reach one agent. A dialog is answered through the channel of the agent whose pane shows it.
pub struct Channel {
    agent: AgentId,
    _lock: Lock,
}

/// Why a prompt was not handed over.
pub enum NotHandedOver {
    /// The receiver was not ready after all, and nothing was sent. That is no attempt.
    NotReady(Obstacle),
    NotSent(String),
    /// It may yet arrive.
    Uncertain(String),
}

fn lock_name(agent: &AgentId) -> String {
    format!("channel-{agent}")
}

/// Fails for what would keep keys from this agent for more than a moment. It takes no lock, and sends nothing.
pub fn check(purpose: Purpose, agent: &Agent, snapshot: &Snapshot) -> Result<()> {
    let obstacle = needs::lasting_obstacle(purpose, &sight::facts(agent, snapshot));
    obstacle.map_or(Ok(()), |obstacle| Err(no_key(agent, obstacle)))
}

pub fn no_key(agent: &Agent, obstacle: Obstacle) -> anyhow::Error {
    anyhow!("no key was sent to {}: that needs {obstacle}", agent.label())
}

impl Channel {
    pub fn open(agent: &Agent) -> Result<Self> {
        Self::open_within(&agent.id, PATIENCE)?.ok_or_else(|| no_key(agent, IN_USE))
    }

    /// `None` if another has it for all that time.
    pub fn open_within(agent: &AgentId, patience: Duration) -> Result<Option<Self>> {
        let lock = Lock::open(&lock_name(agent))?.keep(patience)?;
        Ok(lock.map(|lock| Self { agent: agent.clone(), _lock: lock }))
    }

    pub fn await_reading(&self, agent: &Agent) -> Result<()> {
        ensure!(
            agent.pane.as_ref().is_none_or(Pane::wait_until_input_is_read),
            refusal!("{} is not reading its keys, so no more were sent", agent.label())
                .hint("look at its pane")
        );
        Ok(())
    }

    /// Looks at the agent once it has read every key so far, since its screen shows none before.
    pub fn look<'a>(&self, agent: &'a Agent, snapshot: &Snapshot) -> Result<Sight<'a>> {
        self.await_reading(agent).map(|()| Sight::of(agent, snapshot))
    }

    /// What keys are sent through, if all that the purpose needs is seen. tmux refuses them if the pane has changed since.
    pub fn keys<'s>(&self, purpose: Purpose, sight: &'s Sight) -> Result<&'s Look<'s>, Obstacle> {
        sight.allows(purpose)?;
        sight.look.as_ref().filter(|_| sight.agent.id == self.agent).ok_or(NO_PANE)
    }

    /// Looks a last time, and hands the prompt over with nothing in between. A paste still needs its Enter.
    pub fn hand_over(
        &self,
        agent: &Agent,
        snapshot: &Snapshot,
        route: Route,
        prompt: &str,
    ) -> Result<(), NotHandedOver> {
        let sight = Sight::of(agent, snapshot);
        match route {
            Route::Inbox => {
                let (format, socket) = route::inbox(&sight).map_err(NotHandedOver::NotReady)?;
                inbox::post(&socket, format.encode(prompt).as_bytes()).map_err(|error| match error {
                    PostError::Full => {
                        NotHandedOver::NotReady("its receiver to read its inbox, which is full")
                    }
                    PostError::NotSent(error) => {
                        NotHandedOver::NotSent(format!("the inbox was closed ({error})"))
                    }
                    PostError::Interrupted(error) => NotHandedOver::Uncertain(error.to_string()),
                })
            }
            Route::Keys => {
                let keys = self.keys(Purpose::Paste, &sight).map_err(NotHandedOver::NotReady)?;
                keys.paste(prompt).map_err(|error| match error {
                    tmux::Error::Refused => {
                        NotHandedOver::NotReady("another look: the pane has just changed")
                    }
                    error => NotHandedOver::Uncertain(error.to_string()),
                })
            }
        }
    }

    /// A Ctrl-C for each of these agents that is at the front of its pane, to be sent together.
    ///
    /// Nothing may hold a stop up, so it takes no lock. It is on disk by now, and every other purpose needs
    /// there to be none. So it is enough to let a key that is on its way go first.
    pub fn stop_keys<'a>(agents: &[(AgentId, &'a Pane, Option<ProcessId>)]) -> Vec<(&'a Pane, PaneCommand)> {
        let is_free = || agents.iter().all(|(id, ..)| !Lock::is_held_by_anyone(&lock_name(id)));
        clock::poll(STOPS_PATIENCE, || is_free().then_some(()));
        let panes: Vec<&Pane> = agents.iter().map(|(_, pane, _)| *pane).collect();
        // Each is seen in front after tmux has named the program there, so the one that tmux will compare is the agent.
        let programs = tmux::capture(&panes, Capture::Program);
        let key =
            |((_, pane, process), program): (&(AgentId, &'a Pane, Option<ProcessId>), Option<String>)| {
                process.as_ref()?.info().filter(process::Info::holds_foreground)?;
                Some((*pane, PaneCommand::Interrupt { program: program? }))
            };
        agents.iter().zip(programs).filter_map(key).collect()
    }
}
