//! Ending a running turn with Esc, which at a dialog would be an answer, and between turns opens menus.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::sync;
use crate::model::activity::Activity;
use crate::model::id::AgentId;
use crate::model::screen::Input;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Query;
use crate::sys::clock;
use crate::sys::refusal::refusal;
use crate::sys::store;
use crate::sys::store::log::log;
use crate::sys::suggest;
use crate::sys::tmux::{self, Key, ansi};

/// tmux refuses the key while the screen keeps changing.
const PRESSED_WITHIN: Duration = Duration::from_secs(3);
const ENDS_WITHIN: Duration = Duration::from_secs(8);
/// Two presses that a client reads closer together count as one key. Copilot forgets the first after half a second.
const BETWEEN_PRESSES: Duration = Duration::from_millis(150);

/// False if it has no turn to end. It fails if Esc could do anything else.
pub fn check(agent: &Agent) -> Result<bool> {
    let label = agent.label();
    match agent.state {
        State::Working => {
            ensure!(agent.is_in_front(), "{label} is not at the front of a pane, so no key can reach it")
        }
        State::Waiting => bail!(
            refusal!("{label} is waiting at a dialog, which Esc would answer")
                .shell_hint(suggest::for_target("deny", &agent.id))
        ),
        State::Unknown => bail!(
            refusal!("it is not known whether {label} is in a turn, so no key was sent")
                .shell_hint(suggest::for_target("explain", &agent.id))
        ),
        State::Exited => bail!("{label} is not running"),
        State::Error | State::Done | State::Background | State::Idle => return Ok(false),
    }
    Ok(true)
}

/// Returns the agent as it is once the turn is seen to be over, or `None` if that ended by itself.
pub fn run(id: &AgentId) -> Result<Option<Agent>> {
    // A second Esc right after the turn would open a menu.
    store::locked(&format!("keys-{id}"), || {
        let pressed = clock::poll(PRESSED_WITHIN, || press(id).transpose());
        let Some(before) =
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
        let after = clock::poll(ENDS_WITHIN, || {
            let snapshot = sync::refresh(Query::default());
            snapshot.by_id(id).filter(|now| now.state != State::Working || now.since != before.since).cloned()
        });
        // It is not sent again, since that could end the turn which follows.
        after.map(Some).with_context(|| {
            refusal!("{} was sent Esc, and still works", before.label())
                .hint("look at its pane, or try again")
        })
    })
}

/// `None` if it should be tried again, and `Some(None)` if no turn runs any more.
fn press(id: &AgentId) -> Result<Option<Option<Agent>>> {
    let snapshot = sync::refresh(Query::default());
    let agent = snapshot.by_id(id).context("that agent is gone")?;
    if !check(agent)? {
        return Ok(Some(None));
    }
    if agent.sources.expects_dialog(clock::now()) {
        return Ok(None);
    }
    let pane = agent.pane.as_ref().context("its pane cannot be reached")?;
    ensure!(
        !pane.in_mode && !pane.input_off,
        "the pane of {} is in copy mode, or takes no input",
        agent.label()
    );
    for press in 0..agent.client.escapes_to_interrupt() {
        ensure!(
            pane.wait_until_input_is_read(),
            refusal!("{} is not reading its keys, so no more were sent", agent.label())
                .hint("look at its pane")
        );
        std::thread::sleep(if press > 0 { BETWEEN_PRESSES } else { Duration::ZERO });
        let Some(look) = tmux::look(pane).filter(|_| agent.is_in_front()) else { return Ok(None) };
        let screen = agent.read_screen(&ansi::parse(&look.screen));
        if screen.input == Input::Absent || screen.activity.is_some_and(|shown| shown != Activity::Working) {
            return Ok(None);
        }
        match look.press(Key::Escape) {
            Err(tmux::Error::Refused) => return Ok(None),
            pressed => pressed?,
        }
    }
    Ok(Some(Some(agent.clone())))
}
