//! Ending a running turn, by its client's protocol or with Esc, which at a dialog would be an answer, and between turns opens menus.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::channel::{self, Channel, Purpose};
use super::until::until;
use crate::model::id::AgentId;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;
use crate::sys::tmux::{self, Key};
use crate::sys::{clock, suggest};

/// tmux refuses the key while the screen keeps changing.
const PRESSED_WITHIN: Duration = Duration::from_secs(3);
const ENDS_WITHIN: Duration = Duration::from_secs(8);
/// Two presses that a client reads closer together count as one key. Copilot forgets the first after half a second.
const BETWEEN_PRESSES: Duration = Duration::from_millis(150);

/// False if it has no turn to end. It fails if Esc could do anything else.
pub fn check(agent: &Agent, snapshot: &Snapshot) -> Result<bool> {
    let label = agent.label();
    match agent.state {
        State::Working if channel::needs_no_keys(agent) => channel::check(Purpose::Control, agent, snapshot)?,
        State::Working => channel::check(Purpose::Interrupt, agent, snapshot)?,
        State::Waiting => bail!(
            refusal!("{label} is waiting at a dialog, which Esc would answer")
                .shell_hint(suggest::for_target("deny", &agent.id))
        ),
        State::Unknown => bail!(
            refusal!("it is not known whether {label} is in a turn, so no key was sent")
                .shell_hint(suggest::for_target("explain", &agent.id))
        ),
        State::Asleep | State::Exited => bail!("{label} is not running"),
        State::Error | State::Done | State::Background | State::Idle => return Ok(false),
    }
    Ok(true)
}

/// Returns the agent as it is once the turn is seen to be over, or `None` if that ended by itself.
pub fn run(agent: &Agent) -> Result<Option<Agent>> {
    // The channel is held until the turn is seen to be over, since a second Esc right after would open a menu.
    let (id, channel) = (&agent.id, Channel::open(agent)?);
    let pressed = until(PRESSED_WITHIN, |snapshot| press(&channel, id, snapshot).transpose());
    let Pressed::In(before) =
        pressed.context("its screen does not plainly show a running turn, so no key was sent")??
    else {
        return Ok(None);
    };
    log!(
        INFO,
        "agent.interrupted",
        team = before.team_name().unwrap_or("-"),
        name = before.profile.name,
        id = id
    );
    let is_over = |now: &&Agent| now.state != State::Working || now.since != before.since;
    // It is not sent again, since that could end the turn which follows.
    until(ENDS_WITHIN, |snapshot| snapshot.by_id(id).filter(is_over).cloned()).map(Some).with_context(|| {
        refusal!("{} was told to end its turn, and still works", before.label())
            .hint("look at its pane, or try again")
    })
}

enum Pressed {
    /// In the turn that the agent was in here.
    In(Box<Agent>),
    /// No turn runs any more.
    NotAtAll,
}

/// `None` if it should be tried again.
fn press(channel: &Channel, id: &AgentId, snapshot: &Snapshot) -> Result<Option<Pressed>> {
    let agent = snapshot.by_id(id).context("that agent is gone")?;
    if !check(agent, snapshot)? {
        return Ok(Some(Pressed::NotAtAll));
    }
    if agent.client.protocol().is_some_and(|protocol| protocol.replaces_keys())
        && let Some(mut connection) = channel.protocol(agent, snapshot)?
    {
        return Ok(Some(if connection.interrupt()? {
            Pressed::In(agent.clone().into())
        } else {
            Pressed::NotAtAll
        }));
    }
    if agent.sources.expects_dialog(clock::now()) {
        return Ok(None);
    }
    for press in 0..agent.client.escapes_to_interrupt() {
        if press > 0 {
            channel.await_reading(agent)?;
            std::thread::sleep(BETWEEN_PRESSES);
        }
        let sight = channel.look(agent, snapshot)?;
        match channel.keys(Purpose::Interrupt, &sight).map(|keys| keys.press(Key::Escape)) {
            Err(_) | Ok(Err(tmux::Error::Refused)) => return Ok(None),
            Ok(pressed) => pressed?,
        }
    }
    Ok(Some(Pressed::In(agent.clone().into())))
}
