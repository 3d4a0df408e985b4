//! What only an agent's transcript says. It is read once after each turn, so its size costs a snapshot nothing.

use std::time::Duration;

use jiff::Timestamp;

use super::history::StateHistory;
use super::sighting::Sighting;
use crate::clients::transcript;
use crate::model::event::{Excerpt, LastTurn};
use crate::model::state::State;
use crate::sys::clock;

/// A client has written the end of its turn by then.
const WRITTEN_WITHIN: Duration = Duration::from_secs(2);

pub fn follow(
    agent: &Sighting,
    now: &StateHistory,
    is_interrupted: bool,
    before: Option<LastTurn>,
    time: Timestamp,
) -> Option<LastTurn> {
    let is_between_turns = now.state.is_at_rest() || now.state == State::Background;
    let is_current = before.as_ref().is_some_and(|before| before.read_for == Some(now.since));
    if !is_between_turns || is_current || agent.session.is_none() {
        return before;
    }
    let read_for = clock::has_passed(WRITTEN_WITHIN, now.since, time).then_some(now.since);
    let Some((client, file)) = agent.transcript() else {
        return Some(LastTurn { read_for, context_tokens: None, excerpts: Vec::new() });
    };
    let switched = agent.hooks().and_then(|hooks| hooks.switched);
    let is_untold = !agent.excerpts().iter().any(|excerpt| excerpt.is_reply && Some(excerpt.at) >= switched);
    let asked = |turn: &transcript::Turn| client.asked(turn.prompt().unwrap_or_default());
    let excerpts = if is_interrupted {
        let turns = transcript::last_turns(client, &file).unwrap_or_default();
        vec![(false, turns.iter().rev().map(asked).find(|words| !words.is_empty()).unwrap_or_default())]
    } else {
        let turn =
            is_untold.then(|| transcript::last_reply(client, &file, true)).flatten().unwrap_or_default();
        vec![(false, asked(&turn)), (true, turn.reply)]
    };
    Some(LastTurn {
        read_for,
        context_tokens: transcript::context_tokens(client, &file),
        excerpts: excerpts
            .iter()
            .filter_map(|(is_reply, words)| Excerpt::new(now.since, *is_reply, words))
            .collect(),
    })
}
