//! The ways by which a prompt can reach an agent, and which of them are open.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::time::Duration;

use super::needs::{self, Obstacle, Purpose};
use super::sight::{self, Sight};
use crate::clients::inbox::Inbox;
use crate::clients::protocol::Connection;
use crate::model::screen::Input;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;

const DRAWN_WITHIN: Duration = Duration::from_secs(3);
const NO_INBOX: Obstacle = "its receiver's inbox to open";

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Protocol,
    /// The same, into the turn that runs.
    IntoTurn,
    Inbox,
    Keys,
}

/// A route that was seen to be open.
pub enum OpenRoute {
    Protocol { connection: Box<dyn Connection>, joins_turn: bool },
    Inbox,
    Keys,
}

/// The first of `routes` that is open. If none is, the keys say what is waited for.
pub fn first_open(agent: &Agent, snapshot: &Snapshot, routes: &[Route]) -> Result<OpenRoute, Obstacle> {
    let by_protocol = |purpose, joins_turn| {
        needs::check(purpose, &sight::facts(agent, snapshot)).ok()?;
        Some(OpenRoute::Protocol { connection: for_prompts(agent).ok()?, joins_turn })
    };
    // Most of an agent's time is spent like this, and that takes no look at its pane.
    if let Some(obstacle) = needs::turn_or_dialog(agent.state).filter(|_| !agent.is_suspended()) {
        return routes
            .contains(&Route::IntoTurn)
            .then(|| by_protocol(Purpose::Join, true))
            .flatten()
            .ok_or(obstacle);
    }
    let sight = LazyCell::new(|| Sight::of(agent, snapshot));
    let open = |route: &Route| match route {
        Route::Protocol if agent.state == State::Unknown => None,
        Route::Protocol => by_protocol(Purpose::Post, false),
        Route::IntoTurn if agent.state == State::Unknown => by_protocol(Purpose::Join, true),
        Route::IntoTurn => None,
        Route::Inbox => agent.client.inbox().and_then(|_| inbox(&sight).ok()).map(|_| OpenRoute::Inbox),
        Route::Keys => sight.allows(Purpose::Paste).ok().map(|()| OpenRoute::Keys),
    };
    routes.iter().find_map(open).ok_or_else(|| sight.allows(Purpose::Paste).err().unwrap_or(NO_INBOX))
}

/// It fails with why this agent cannot be reached by a protocol of its client's.
pub(super) fn connect(agent: &Agent) -> Result<Box<dyn Connection>, &'static str> {
    let protocol = agent.client.protocol().ok_or("its client has no protocol for that")?;
    if agent.inside.is_some() {
        return Err("it runs in a process namespace of its own");
    }
    protocol.connect(&agent.instance().ok_or("its process is not known")?)
}

fn for_prompts(agent: &Agent) -> Result<Box<dyn Connection>, &'static str> {
    let connection = connect(agent)?;
    connection.refuses_prompts().map_or(Ok(connection), Err)
}

/// Why a prompt cannot reach this agent by its client's protocol, if that is so.
pub fn why_no_protocol(agent: &Agent) -> Option<&'static str> {
    for_prompts(agent).err()
}

/// Its client's format, and the socket.
pub(super) fn inbox(sight: &Sight) -> Result<(&'static dyn Inbox, PathBuf), Obstacle> {
    sight.allows(Purpose::Post)?;
    open_inbox(sight).ok_or(NO_INBOX)
}

fn open_inbox(sight: &Sight) -> Option<(&'static dyn Inbox, PathBuf)> {
    let agent = sight.agent;
    let (inbox, instance) = agent.client.inbox().zip(agent.instance())?;
    let mode = agent.hooks().and_then(|hooks| hooks.permission_mode.as_deref());
    // The socket is named after a pid, which each sandbox gives out anew.
    let is_open = agent.inside.is_none()
        && agent.state != State::Unknown
        && inbox.is_open(&instance, mode, sight.screen());
    Some((inbox, is_open.then(|| inbox.socket(&instance))??))
}

/// The ways other than its protocol, whether or not it is in a turn.
pub struct Fallbacks {
    pub why_not_typed: Option<&'static str>,
    pub has_inbox: bool,
}

pub fn fallbacks(agent: &Agent, snapshot: &Snapshot) -> Fallbacks {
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
    let why_not_typed = reasons.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why);
    Fallbacks { why_not_typed, has_inbox: open_inbox(&sight).is_some() }
}

/// A client opens its inbox before it draws its input box.
pub fn has_drawn(agent: &Agent) -> bool {
    clock::has_passed(DRAWN_WITHIN, agent.since, clock::now())
}
