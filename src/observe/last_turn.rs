//! What only an agent's transcript says. It is read once after each turn, so its size costs a snapshot nothing.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::agent::Agent;
use crate::clients::transcript::{self, Transcript};
use crate::model::event::{Excerpt, LastTurn};
use crate::model::state::State;
use crate::sys::clock;

/// A client has written the end of its turn by then.
const WRITTEN_WITHIN: Duration = Duration::from_secs(2);

pub fn follow(agent: &Agent, before: Option<LastTurn>, time: Timestamp) -> Option<LastTurn> {
    let is_between_turns = agent.state.is_at_rest() || agent.state == State::Background;
    let is_current = before.as_ref().is_some_and(|before| before.read_for == Some(agent.since));
    if !is_between_turns || is_current || agent.session.is_none() {
        return before;
    }
    let read_for = clock::has_passed(WRITTEN_WITHIN, agent.since, time).then_some(agent.since);
    let Some((client, file)) = agent.transcript() else {
        return Some(LastTurn { read_for, context_tokens: None, excerpts: Vec::new() });
    };
    let is_untold = !agent.excerpts().iter().any(|excerpt| excerpt.is_reply);
    let excerpts = if agent.is_interrupted {
        let turns = transcript::last_turns(client, &file).unwrap_or_default();
        vec![(false, turns.into_iter().rev().find_map(|turn| turn.prompt()).unwrap_or_default())]
    } else {
        let turn =
            is_untold.then(|| transcript::last_reply(client, &file, true)).flatten().unwrap_or_default();
        vec![(false, turn.prompt().unwrap_or_default()), (true, turn.reply)]
    };
    Some(LastTurn {
        read_for,
        context_tokens: transcript::context_tokens(client, &file),
        excerpts: excerpts
            .iter()
            .filter_map(|(is_reply, words)| Excerpt::new(agent.since, *is_reply, words))
            .collect(),
    })
}

impl Agent {
    /// The file that holds its current conversation, and how to read it.
    pub fn transcript(&self) -> Option<(&'static dyn Transcript, PathBuf)> {
        let client = self.client.conversation()?;
        Some((client, client.file(self.session.as_ref()?, &self.home)?))
    }

    /// The beginning of its last reply, or of its last prompt.
    pub fn last_said(&self, is_reply: bool) -> Option<&str> {
        let all = self.last_turn.iter().flat_map(|turn| &turn.excerpts).chain(self.excerpts());
        all.rev().find(|excerpt| excerpt.is_reply == is_reply).map(|excerpt| excerpt.text.as_str())
    }
}
