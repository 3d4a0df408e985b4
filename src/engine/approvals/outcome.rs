//! Seeing what became of an answer. A key pressed in the pane at the same moment wins, and ours then did nothing.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::terms::HANDOVER_TIMEOUT;
use crate::clients;
use crate::engine::until::until;
use crate::model::activity::Activity;
use crate::model::request::Decision;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::refusal::refusal;

/// How long after its dialog has closed a refusal in the pane may take to reach the transcript.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(700);

pub struct AwaitedOutcome<'a> {
    agent: &'a Agent,
    id: &'a str,
    /// With its length from before the answer.
    transcript: Option<(&'a Path, u64)>,
}

impl<'a> AwaitedOutcome<'a> {
    pub fn of(agent: &'a Agent, id: &'a str) -> Self {
        let file = agent.record.as_ref().and_then(|record| record.state.transcript.as_deref()).map(Path::new);
        Self {
            agent,
            id,
            transcript: file
                .and_then(|file| Some((file, file.metadata().ok().filter(|meta| meta.is_file())?.len()))),
        }
    }

    pub fn see(&self, decision: Decision) -> Result<()> {
        let mut closed = None;
        let seen = until(HANDOVER_TIMEOUT, |snapshot| self.look(snapshot, decision, &mut closed));
        // No hook ends a request that was denied, and it must not stand in front of the next.
        if let Some(process) =
            self.agent.process.as_ref().filter(|_| seen.is_some() || self.agent.asks.len() > 1)
        {
            crate::engine::hook_records::end_ask(process, self.id)?;
        }
        match seen {
            Some(outcome) if outcome == decision => Ok(()),
            Some(outcome) => bail!("request {} was {} in its pane first", self.id, outcome.past()),
            None => bail!(
                refusal!("the answer was handed to {}, which was not seen to act on it", self.agent.label())
                    .hint("look at its pane")
            ),
        }
    }

    /// How the request was decided, once that shows.
    fn look(&self, snapshot: &Snapshot, ours: Decision, closed: &mut Option<Instant>) -> Option<Decision> {
        let now = snapshot.agents.iter().find(|now| now.process == self.agent.process)?;
        let says = |words: &str| {
            self.transcript.is_some_and(|(file, length)| clients::history_gained(file, length, words))
        };
        let is_interrupted = now.state == State::Idle
            && now.sources.hooks.as_ref().is_some_and(|hook| hook.activity != Activity::Finished);
        if now.record.as_ref().is_some_and(|record| record.state.ran.as_deref() == Some(self.id)) {
            return Some(Decision::Approve);
        }
        let is_refused = now.client.answers().is_some_and(|answers| says(answers.refused_in_pane()));
        if says(self.id) || is_refused || is_interrupted {
            return Some(Decision::Deny);
        }
        let is_closed =
            snapshot.asking(self.id).is_none() && !matches!(now.state, State::Exited | State::Unknown);
        let closed_for = is_closed.then(|| closed.get_or_insert_with(Instant::now).elapsed())?;
        // With a transcript, a denial always shows there; a tool that runs long shows nowhere until it ends.
        (self.transcript.is_none() || ours == Decision::Approve && closed_for > TRANSCRIPT_LAG)
            .then_some(ours)
    }
}
