//! Which agents' screens have to be read, and reading them.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::activity::{Activity, Stamped};
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::observe::index::{Index, Tracked};
use crate::observe::sighting::Sighting;
use crate::sys::clock;
use crate::sys::tmux::{self, Capture, Servers, ansi};

const RETRY_SHOWS_AFTER: Duration = Duration::from_secs(2);

fn is_needed(agent: &Sighting, before: Option<&Tracked>, time: Timestamp) -> bool {
    let was_in_turn =
        before.is_some_and(|before| matches!(before.history.state, State::Working | State::Waiting));
    let is_wanted = agent.weighed.as_ref().is_none_or(|told| match told.reading.activity {
        // Only the screen may say how the turn ended, or what the dialog is about.
        Activity::Ready => {
            told.is_open || was_in_turn || before.is_some_and(|before| before.history.state == State::Error)
        }
        Activity::Background => told.is_open || agent.sources.hooks.is_none(),
        Activity::Waiting(_) => true,
        _ => told.is_open,
    });
    agent.absence.is_none() && (is_wanted || may_show_news(agent, before, time)) && agent.is_in_front()
}

/// Only the screen tells of a request that is tried again, and of a mode that was changed between turns.
fn may_show_news(agent: &Sighting, before: Option<&Tracked>, time: Timestamp) -> bool {
    match &agent.sources.status {
        Some(Stamped { activity: Activity::Working, at }) => {
            let heard = agent.record.as_ref().map_or(*at, |record| record.heard);
            clock::has_passed(RETRY_SHOWS_AFTER, heard, time)
        }
        None if !agent.client.shows_mode() => false,
        _ => agent.pane.as_ref().map(|pane| pane.activity) >= before.and_then(|before| before.screen_read),
    }
}

/// One capture for all, of those whose windows have had output since their last.
pub fn read(
    agents: &[Sighting],

    index: &Index,
    servers: &Servers,
    time: Timestamp,
) -> Vec<Option<(i64, Screen)>> {
    let wanted: Vec<bool> =
        agents.iter().map(|agent| is_needed(agent, index.agents.get(&agent.id), time)).collect();
    let cached = |agent: &Sighting| {
        let (second, screen) =
            *index.agents.get(&agent.id)?.screen.clone().filter(|_| !agent.asks_several())?;
        (agent.pane.as_ref()?.activity < second && second <= time.as_second()).then_some((second, screen))
    };
    let read = |agent: &Sighting, capture: &str| (time.as_second(), agent.read_screen(&ansi::parse(capture)));
    let at_hand =
        |agent: &Sighting| cached(agent).or_else(|| Some(read(agent, servers.screen(agent.pane.as_ref()?)?)));
    let mut screens: Vec<_> =
        agents.iter().zip(&wanted).map(|(agent, wanted)| wanted.then(|| at_hand(agent))?).collect();
    let stale = (0..agents.len()).filter(|&n| wanted[n] && screens[n].is_none());
    let (places, panes): (Vec<usize>, Vec<_>) =
        stale.filter_map(|n| Some((n, agents[n].pane.as_ref()?))).unzip();
    for (n, capture) in places.into_iter().zip(tmux::capture(&panes, Capture::Screen)) {
        screens[n] = capture.map(|capture| read(&agents[n], &capture));
    }
    screens
}
