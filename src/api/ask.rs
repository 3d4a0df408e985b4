//! Giving an agent a prompt, and waiting for the reply to that very prompt.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};

use super::context::Context;
use super::send;
use crate::clients::transcript::{Transcript, TranscriptReader, Turn, TurnEnd};
use crate::engine::queue::receipts::{self, Arrival, Manner};
use crate::engine::queue::{self, Withdrawal};
use crate::engine::sleep;
use crate::model::action::{Ask, Voice};
use crate::model::id::AgentId;
use crate::model::message::{MessageEnd, MessageState};
use crate::model::outcome::{Progress, Said};
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::sys::refusal::{Refusal, refusal};
use crate::sys::{suggest, text};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A client that is between turns has written down how the last one ended by then.
const WRITTEN_WITHIN: Duration = Duration::from_secs(3);

enum AskOutcome {
    Reply(String),
    Failed(anyhow::Error),
    Cancelled,
}

struct Asked<'a> {
    message: String,
    text: &'a str,
    /// A command is recorded in other words, so its turn is the first that follows it.
    is_raw: bool,
    client: &'static dyn Transcript,
    /// Set once the message has arrived.
    arrival: Option<Arrival>,
    reader: Option<TranscriptReader>,
    at_rest_since: Option<Instant>,
    /// The last thing that the caller was told of.
    mentioned: String,
    is_warned: bool,
}

pub fn run(cx: &mut Context, ask: &Ask) -> Result<Said> {
    queue::check(&ask.text)?;
    let snapshot = cx.look();
    let agent = target::find_one(&snapshot, &ask.target)?;
    let (id, name) = (agent.id.clone(), agent.full_name());
    ensure!(agent.state != State::Exited, "{} is not running", agent.label());
    let is_caller =
        matches!(cx.asker(&snapshot), crate::observe::caller::Asker::Agent(caller) if caller.id == id);
    ensure!(!is_caller, "{name} cannot ask itself, since its turn would never end");
    let Some(client) = agent.client.conversation() else {
        bail!(
            refusal!("the replies of {} cannot be read", agent.client.name())
                .shell_hint("use `supervise send --as-user`, and look at its pane")
        );
    };
    let voice = send::allowed_voice(cx, &snapshot, if ask.raw { Voice::Raw } else { Voice::UserIfAllowed })?;
    if ask.raw {
        send::check_raw(agent, &snapshot)?;
    }
    let (manner, note) = send::manner(voice, Some(agent), &snapshot);
    note.into_iter()
        .chain(send::slash_note(&ask.text, voice))
        .for_each(|note| cx.report(Progress::Warning(note)));
    let manner = if manner == Manner::Framed { Manner::Alone } else { manner };
    if cx.dry_run {
        return Ok(Said { id, name, reply: String::new(), is_whole: true });
    }
    let message = queue::ask(agent, &ask.text, manner)?;
    sleep::nudge(&id);
    cx.start_watcher();
    let is_warned = manner != Manner::AsUser { is_warned: false };
    let mut asked = Asked {
        message,
        text: &ask.text,
        is_raw: ask.raw,
        client,
        arrival: None,
        reader: None,
        at_rest_since: None,
        mentioned: String::new(),
        is_warned,
    };
    let outcome = cx.until(ask.timeout, |cx, snapshot| match asked.step(cx, &id, snapshot) {
        Ok(ControlFlow::Continue(_)) if cx.stream(Progress::Quiet).is_break() => {
            ControlFlow::Break(AskOutcome::Cancelled)
        }
        Ok(step) => step.map_break(AskOutcome::Reply),
        Err(error) => ControlFlow::Break(AskOutcome::Failed(error)),
    });
    let has_given_up = !matches!(outcome, Some(AskOutcome::Failed(_)));
    let error = match outcome {
        Some(AskOutcome::Reply(reply)) => return Ok(Said { id, name, reply, is_whole: true }),
        Some(AskOutcome::Failed(error)) => error,
        Some(AskOutcome::Cancelled) => anyhow!("the wait for its reply was cancelled"),
        None => anyhow!("no reply came within {}", text::age(ask.timeout.unwrap_or_default())),
    };
    let obstacle =
        queue::list(&cx.snapshot(Query::default())).into_iter().find(|queued| queued.id == asked.message);
    let mut refusal = Refusal::of(&error);
    // Nobody would hear the reply to a prompt that went in later.
    let fate = match (queue::withdraw(&id, &asked.message, Duration::from_secs(5)), obstacle) {
        (Ok(Withdrawal::Whole), _) if cx.look().asleep(&id).is_some() => "; the prompt is withdrawn".into(),
        (Ok(Withdrawal::Whole), Some(queued)) if queued.state != MessageState::SetAside => {
            format!("; the prompt waited for {}, and is withdrawn", queued.waits_for)
        }
        (Ok(Withdrawal::LeftInBox), _) => {
            "; the prompt is withdrawn, and stands unsent in its input box".into()
        }
        (Ok(Withdrawal::TooLate), _) if has_given_up => {
            refusal =
                refusal.shell_hint(format!("`{}` ends its turn", suggest::for_target("interrupt", &name)));
            "; the prompt has gone in, and may run to its end".into()
        }
        (Err(why), _) => format!("; the prompt could not be withdrawn yet: {why:#}"),
        _ => String::new(),
    };
    bail!(refusal.reword(|what| format!("{name}: {what}{fate}")))
}

impl Asked<'_> {
    /// The reply once there is one, and until then the longest pause before the next look.
    fn step(
        &mut self,
        cx: &mut Context,
        id: &AgentId,
        snapshot: &Snapshot,
    ) -> Result<ControlFlow<String, Duration>> {
        match receipts::end(&self.message) {
            Some(MessageEnd::Confirmed)
                if self.arrival.is_none()
                    && let Some(arrival) = receipts::arrival(&self.message) =>
            {
                // What follows needs a snapshot that is newer than the arrival.
                self.arrival = Some(arrival);
                return Ok(ControlFlow::Continue(Duration::ZERO));
            }
            Some(MessageEnd::Confirmed) | None => {}
            Some(MessageEnd::SetAside) if let Some(why) = receipts::why_set_aside(&self.message) => {
                bail!("the prompt was set aside, since {why}; see `supervise queue`")
            }
            Some(end) => bail!("the prompt was {}, and not delivered; see `supervise queue`", end.name()),
        }
        if self.arrival.is_none() {
            cx.start_watcher();
        }
        if let Some(sleep) = snapshot.asleep(id).and_then(|agent| agent.sleep.as_ref()) {
            return match &sleep.failure {
                Some(why) => bail!("it cannot wake: {why}"),
                None => Ok(ControlFlow::Continue(POLL_INTERVAL)),
            };
        }
        let agent = snapshot.running(id);
        if self.arrival.as_ref().is_some_and(|arrival| arrival.is_framed)
            && !std::mem::replace(&mut self.is_warned, true)
        {
            cx.report(Progress::Warning(
                "typing was not safe, so the prompt was labelled as another session's".into(),
            ));
        }
        agent.iter().for_each(|agent| self.mention(cx, agent, snapshot));
        let state = agent.map_or(State::Exited, |agent| agent.state);
        let is_in_turn =
            matches!(state, State::Working | State::Waiting) || agent.is_some_and(|agent| agent.shows_turn());
        let is_over =
            self.arrival.is_some() && !is_in_turn && (state.is_at_rest() || state == State::Background);
        self.at_rest_since = is_over.then(|| self.at_rest_since.unwrap_or_else(Instant::now));
        let is_written = self.at_rest_since.is_some_and(|since| since.elapsed() >= WRITTEN_WITHIN);
        let is_told_early = agent.is_some_and(|agent| agent.ends_turns_by_hook());
        // A command such as /clear begins no turn, and so has no reply.
        let may_have_no_turn = self.is_raw && self.text.starts_with(['/', '!']);
        match self.turn(agent) {
            Some((Turn { end: Some(TurnEnd::Finished), reply, is_settled, .. }, is_last))
                if !is_last || !is_in_turn && (is_settled || is_written || !is_told_early) =>
            {
                return Ok(ControlFlow::Break(reply));
            }
            Some((Turn { end: Some(TurnEnd::Failed(why)), .. }, _)) => {
                bail!("its turn failed: {}", text::line(&why, 300))
            }
            Some((Turn { end: None, .. }, false)) if may_have_no_turn => {}
            Some((Turn { end: Some(TurnEnd::Interrupted), .. }, _) | (Turn { end: None, .. }, false)) => {
                bail!("its turn was interrupted")
            }
            _ => {}
        }
        let Some(agent) = agent else { bail!("it has exited") };
        match state {
            _ if !is_written => Ok(ControlFlow::Continue(POLL_INTERVAL)),
            State::Error => bail!("its turn failed: {}", agent.reason),
            _ if may_have_no_turn => Ok(ControlFlow::Break(String::new())),
            _ if agent.has_finished() => {
                bail!("its turn is over, but its transcript shows no reply to this prompt")
            }
            _ => bail!("its turn was interrupted"),
        }
    }

    /// The turn that the message began, and whether none has begun since.
    fn turn(&mut self, agent: Option<&Agent>) -> Option<(Turn, bool)> {
        let arrival = self.arrival.as_ref()?;
        let is_ours = |turn: &Turn| {
            turn.prompts.iter().any(|prompt| self.is_raw || arrival.is_in(prompt, &self.message, self.text))
        };
        if !self.reader.as_ref().is_some_and(|reader| reader.turns.iter().any(is_ours)) {
            self.reader = arrival.reader(agent);
        }
        let reader = self.reader.as_mut()?;
        reader.catch_up(self.client);
        let n = reader.turns.iter().position(is_ours)?;
        Some((reader.turns[n].clone(), n + 1 == reader.turns.len()))
    }

    /// Tells the caller, once, of each thing that holds the reply up.
    fn mention(&mut self, cx: &mut Context, agent: &Agent, snapshot: &Snapshot) {
        let asker =
            snapshot.relayed_by(agent).next().filter(|_| snapshot.only_relays(agent)).unwrap_or(agent);
        let name = asker.full_name();
        let (key, news) = match (asker.request_id(), agent.profile.limit) {
            (_, Some(_)) if self.arrival.is_none() => {
                (agent.reason.clone(), format!("{name} has to wait: {}", agent.reason))
            }
            (Some(request), _) if !asker.reason.is_empty() => {
                let news = refusal!("{name} is waiting at a dialog: {}", asker.reason);
                (request, news.shell_hint(suggest::for_target("jump", &name)).to_string())
            }
            _ => return,
        };
        if std::mem::replace(&mut self.mentioned, key.clone()) != key {
            cx.report(Progress::Warning(news));
        }
    }
}
