//! The one way to reach an agent. Prompts, answers, interrupts, a person's keys and a stop's all go through here.

mod needs;
mod route;
mod sight;

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

pub use needs::{DRAFT, IN_USE, NO_BOX, NO_PANE, NOT_RUNNING, Obstacle, Purpose, SUSPENDED};
pub use route::{Fallbacks, OpenRoute, Route, fallbacks, first_open, has_drawn, why_no_protocol};
pub use sight::{Sight, has_helpers};

use crate::clients::inbox::{self, PostError};
use crate::clients::protocol::{Connection, Submission};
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

impl From<PostError> for NotHandedOver {
    fn from(error: PostError) -> Self {
        match error {
            PostError::Full => Self::NotReady("its receiver to read its inbox, which is full"),
            PostError::NotSent(error) => Self::NotSent(format!("its receiver did not take it ({error})")),
            PostError::Interrupted(error) => Self::Uncertain(error.to_string()),
        }
    }
}

/// A connection for reading, if an answer or an interrupt would reach this agent with no key.
pub fn keyless(agent: &Agent) -> Option<Box<dyn Connection>> {
    agent
        .client
        .protocol()
        .filter(|protocol| protocol.replaces_keys())
        .and_then(|_| route::connect(agent).ok())
}

pub fn needs_no_keys(agent: &Agent) -> bool {
    keyless(agent).is_some()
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

    /// Its client's protocol, for an answer or an interrupt. `None` if that is not open.
    pub fn protocol(&self, agent: &Agent, snapshot: &Snapshot) -> Result<Option<Box<dyn Connection>>> {
        ensure!(agent.id == self.agent, no_key(agent, IN_USE));
        check(Purpose::Control, agent, snapshot).map(|()| route::connect(agent).ok())
    }

    /// Looks a last time, and hands the prompt over with nothing in between. A paste still needs its Enter.
    pub fn hand_over(
        &self,
        agent: &Agent,
        snapshot: &Snapshot,
        route: OpenRoute,
        prompt: Submission,
    ) -> Result<(), NotHandedOver> {
        match route {
            OpenRoute::Protocol { mut connection, joins_turn } => {
                let purpose = if joins_turn { Purpose::Join } else { Purpose::Post };
                needs::check(purpose, &sight::facts(agent, snapshot)).map_err(NotHandedOver::NotReady)?;
                Ok(connection.submit(&Submission { joins_turn, ..prompt })?)
            }
            OpenRoute::Inbox => {
                let (format, socket) =
                    route::inbox(&Sight::of(agent, snapshot)).map_err(NotHandedOver::NotReady)?;
                Ok(inbox::post(&socket, format.encode(prompt.text).as_bytes())?)
            }
            OpenRoute::Keys => {
                let sight = Sight::of(agent, snapshot);
                let keys = self.keys(Purpose::Paste, &sight).map_err(NotHandedOver::NotReady)?;
                keys.paste(prompt.text).map_err(|error| match error {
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
