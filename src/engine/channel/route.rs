//! The ways by which a prompt can reach an agent, and which of them are open.

use std::path::PathBuf;
use std::time::Duration;

use super::needs::{self, Obstacle, Purpose};
use super::sight::Sight;
use crate::clients::inbox::Inbox;
use crate::model::screen::Input;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;

const DRAWN_WITHIN: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Inbox,
    Keys,
}

/// The first of `routes` that is open. If none is, the keys say what is waited for.
pub fn first_open(agent: &Agent, snapshot: &Snapshot, routes: &[Route]) -> Result<Route, Obstacle> {
    // Most of an agent's time is spent like this, and that takes no look at its pane.
    if let Some(obstacle) = needs::turn_or_dialog(agent.state).filter(|_| !agent.is_suspended()) {
        return Err(obstacle);
    }
    let sight = Sight::of(agent, snapshot);
    let is_open = |route: &Route| match route {
        Route::Inbox => inbox(&sight).is_ok(),
        Route::Keys => sight.allows(Purpose::Paste).is_ok(),
    };
    routes.iter().copied().find(is_open).ok_or_else(|| sight.allows(Purpose::Paste).err().unwrap_or(NO_INBOX))
}

const NO_INBOX: Obstacle = "its receiver's inbox to open";

/// Its client's format, and the socket.
pub(super) fn inbox(sight: &Sight) -> Result<(&'static dyn Inbox, PathBuf), Obstacle> {
    sight.allows(Purpose::Post)?;
    open_inbox(sight).ok_or(NO_INBOX)
}

fn open_inbox(sight: &Sight) -> Option<(&'static dyn Inbox, PathBuf)> {
    let agent = sight.agent;
    let (inbox, instance) = agent.client.inbox().zip(agent.instance())?;
    let mode = agent.hooks().and_then(|hooks| hooks.permission_mode.as_deref());
    let is_open = agent.state != State::Unknown && inbox.is_open(&instance, mode, sight.screen());
    Some((inbox, is_open.then(|| inbox.socket(&instance))??))
}

/// Why nothing could be typed to this agent even between turns, if that is so, and whether its inbox is open.
pub fn why_not_typed(agent: &Agent, snapshot: &Snapshot) -> Option<(&'static str, bool)> {
    let sight = Sight::of(agent, snapshot);
    let pane = &sight.facts.pane;
    let shows_no_box = pane.screen.input == Input::Absent && agent.state.is_at_rest() && has_drawn(agent);
    let reasons = [
        (!pane.is_reached, "it is in no pane that can be reached"),
        (sight.facts.has_helpers, "a dialog of a teammate or a subagent could open in its pane"),
        (pane.screen.has_draft(), "its input box holds a draft"),
        (pane.is_in_copy_mode || pane.is_input_off, "its pane takes no keys now"),
        (shows_no_box, "its pane shows no input box"),
    ];
    let (_, why) = reasons.into_iter().find(|(holds, _)| *holds)?;
    Some((why, open_inbox(&sight).is_some()))
}

/// A client opens its inbox before it draws its input box.
pub fn has_drawn(agent: &Agent) -> bool {
    clock::has_passed(DRAWN_WITHIN, agent.since, clock::now())
}
