//! Following messages that have been sent: gathers the evidence, and does what `delivery::step` makes of it.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::delivery::{self, InputBox, Next, Receiver, Seen, SentCopy};
use super::drain::{LATER, SOON};
use super::frame::{self, Match};
use super::pass::QueuePass;
use super::progress::{Flight, Progress};
use super::readiness::{self, PaneState};
use super::receipts::{self, Manner};
use super::send::prompt;
use super::spool::Entry;
use super::{Message, unframed};
use crate::clients::inbox::Probe;
use crate::model::screen::Input;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, Signal, kind};
use crate::sys::{text, tmux};

/// A placeholder that first shows later than this after our paste may be a person's own.
const PASTE_SHOWS_WITHIN: Duration = Duration::from_secs(3);
/// Probes go a second apart. After this many answers, a client has had time to write down what it read.
const ENOUGH_PROBES: u32 = 3;

/// A spell in which the receiver has been idle with messages in flight.
pub struct IdleSpell {
    since: Instant,
    /// The probe that is out, if any, and when the last was sent.
    probe: Option<Probe>,
    probed: Instant,
    answers: u32,
}

impl IdleSpell {
    fn begin() -> Self {
        Self { since: Instant::now(), probe: None, probed: Instant::now(), answers: 0 }
    }

    /// Keeps one probe out at a time, so that a client that is not reading gets no pile of them.
    fn has_read_inbox(&mut self, agent: &Agent) -> bool {
        self.answers += u32::from(self.probe.take_if(|probe| probe.is_answered()).is_some());
        if self.probe.is_none() && self.answers < ENOUGH_PROBES && self.probed.elapsed() >= LATER {
            self.probed = Instant::now();
            let socket = agent.instance().and_then(|instance| agent.client.inbox()?.socket(&instance));
            match socket.ok_or(ErrorKind::NotFound.into()).and_then(|socket| Probe::send(&socket)) {
                Ok(probe) => self.probe = Some(probe),
                // What was unread has gone with the socket.
                Err(error) if error.kind() == ErrorKind::NotFound && !agent.is_suspended() => {
                    self.answers += 1
                }
                Err(_) => {}
            }
        }
        self.answers >= ENOUGH_PROBES
    }
}

/// Our prompt hook runs beside the user's own, which may block the prompt. Any later hook shows that none has.
fn may_be_blocked(agent: &Agent, flight: &Flight) -> bool {
    let has_gone_on = agent.hooks().is_some_and(|hooks| {
        hooks.prompted >= flight.began && hooks.turn.as_ref().map(|turn| turn.at) > hooks.prompted
    });
    !has_gone_on && agent.instance().is_some_and(|instance| agent.client.may_block_prompts(&instance))
}

/// A paste that its agent never read is now on its shell's line, where the next Enter would run it.
fn clear_shells_line(agent: &Agent) {
    let shell = agent.at.as_ref().and_then(tmux::PaneRef::process);
    let is_at_prompt = |shell: &process::Info| {
        shell.holds_foreground() && kind::is_interactive_shell(&process::argv(shell.pid))
    };
    if let Some(shell) = shell.filter(is_at_prompt) {
        let _ = shell.id().signal(Signal::INT);
    }
}

impl QueuePass<'_> {
    pub fn follow_flight(&mut self) -> Result<()> {
        let mut entries = self.spool.in_flight();
        // If the record of the flight was lost, the copy is looked for all the same.
        let assumed = || Some(Flight::new(self.receiver?.process.clone()?, false, 1));
        let flight = self.progress.flight.clone().or_else(assumed).filter(|_| !entries.is_empty());
        let is_its =
            |agent: &&Agent| flight.as_ref().is_some_and(|f| agent.process.as_ref() == Some(&f.receiver));
        let agent = self.snapshot.agents.iter().find(is_its);
        let can_tell = agent.is_some_and(|agent| self.listen_to(agent));
        let unframed = flight.as_ref().and_then(|flight| flight.unframed.as_ref());
        let [told, recorded] = unframed.map(|unframed| unframed.prompts_since(agent)).unwrap_or_default();
        let is_among = |prompts: &[String], entry: &Entry| {
            !prompts.is_empty()
                && Message::read(&entry.path)
                    .is_ok_and(|sent| prompts.iter().any(|prompt| unframed::holds(prompt, &sent.message)))
        };
        let is_heard = |entry: &Entry| {
            receipts::was_heard(&entry.id, &self.progress.listeners) || is_among(&told, entry)
        };
        let may_be_blocked = entries.iter().any(is_heard)
            && agent.zip(flight.as_ref()).is_some_and(|(agent, flight)| may_be_blocked(agent, flight));
        let has_arrived = |entry: &mut Entry| {
            let is_recorded = || is_among(&recorded, entry) || self.is_in_record(&entry.id);
            match may_be_blocked {
                true => {
                    is_recorded()
                        && !self.was_stopped_by_hook(flight.as_ref().and_then(|flight| flight.began))
                }
                false => is_heard(entry) || is_recorded(),
            }
        };
        for entry in entries.extract_if(.., has_arrived).collect::<Vec<_>>() {
            self.confirm(&entry)?;
        }
        if self.withdraw_abandoned(entries.first().cloned())? {
            entries.remove(0);
        }
        let sign = match may_be_blocked {
            true => Some(SentCopy::Heard),
            false => (!told.is_empty() || !recorded.is_empty()).then_some(SentCopy::Doubtful),
        };
        match flight {
            _ if entries.is_empty() => {}
            None => self.unclaim(&entries, "its receiver is not running")?,
            Some(flight) => {
                self.engaged = Some(flight.receiver.clone());
                if self.advance(flight, agent, &entries, can_tell, sign)? {
                    return Ok(());
                }
            }
        }
        if self.engaged.is_some() {
            self.come_back_in(Duration::ZERO);
        }
        self.progress.flight = None;
        self.cache.idle_spell = None;
        self.cache.paste_seen_after = None;
        if self.progress.attempts.is_empty() {
            let Progress { alerted, waiting_since, was_held, .. } = self.progress;
            self.progress = Progress { alerted, waiting_since, was_held, ..Progress::default() };
        }
        Ok(())
    }

    /// Takes the next step. `sign` is what the prompts that the receiver has taken say of the copy. True if the messages are still in flight.
    fn advance(
        &mut self,
        mut flight: Flight,
        agent: Option<&Agent>,
        entries: &[Entry],
        can_tell: bool,
        sign: Option<SentCopy>,
    ) -> Result<bool> {
        let sent = prompt(entries, &flight);
        let mut current = agent.filter(|_| flight.is_typed).and_then(PaneState::of);
        if flight.unframed.as_ref().is_some_and(|unframed| unframed.is_raw) {
            current.iter_mut().for_each(PaneState::take_command_for_draft);
        }
        let has_unread_keys = current.as_ref().is_some_and(|current| current.look.pane.has_unread_input());
        let input = match (agent, &current) {
            _ if !flight.is_typed => InputBox::NotUsed,
            (Some(agent), Some(current)) => self.input_box(&mut flight, agent, current, &sent),
            _ => InputBox::Unsafe("its receiver's pane to be reached"),
        };
        let receiver = self.receiver_state(&flight, agent, has_unread_keys);
        let has_read = match (agent, &mut self.cache.idle_spell) {
            (Some(agent), Some(idle_spell)) => flight.is_typed || idle_spell.has_read_inbox(agent),
            _ => false,
        };
        let mark = sent.split_inclusive(']').next().unwrap_or_default();
        let copy = match () {
            () if entries.first().is_some_and(|entry| entry.manner() == Manner::Raw) => SentCopy::Raw,
            () if let Some(copy) = sign => copy,
            () if !can_tell && flight.enters > 0 && !has_unread_keys => SentCopy::Untraceable,
            () if !has_read => SentCopy::Unread,
            // A turn has run since, though none of the records that we know of shows it.
            () if flight.unframed.is_some() && agent.map(|agent| agent.since) > flight.began => {
                SentCopy::Doubtful
            }
            () if flight.unframed.is_some() => SentCopy::Dropped,
            () if self.is_recorded(mark, |client, line| client.is_held_prompt(line)) => SentCopy::Held,
            () => SentCopy::Dropped,
        };
        // A quick turn is over before it can be seen, but leaves its prompt above the emptied box.
        let shows = |entry: &Entry| {
            let mut rows = current.iter().flat_map(|current| &current.rows).map(|row| row.text());
            rows.any(|row| row.contains(&entry.id) || flight.unframed.is_some() && row.contains(sent.trim()))
        };
        let took_turn = agent.is_some_and(|agent| agent.state == State::Working) || entries.iter().any(shows);
        let since_last_key = flight.last_key_at.elapsed();
        let is_drawn = current.as_ref().is_some_and(|current| current.compare_draft(&sent) == Match::Certain);
        let known_pause =
            agent.filter(|_| is_drawn).and_then(|agent| agent.client.pause_before_enter(&agent.instance()?));
        let first_pause = known_pause.map_or(delivery::BEFORE_ENTER, |pause| {
            *self.cache.paste_seen_after.get_or_insert(since_last_key) + pause
        });
        let enters = flight.enters;
        let next =
            delivery::step(Seen { receiver, input, copy, enters, since_last_key, first_pause, took_turn });
        if flight.is_typed && enters == 0 && since_last_key < delivery::MAX_SCREEN_LAG {
            let left = first_pause.checked_sub(since_last_key).unwrap_or(Duration::MAX);
            self.come_back_in(left.min(delivery::SCREEN_POLL));
        }
        if receiver == Receiver::Gone && flight.is_typed && enters == 0 && flight.first_seen.is_none() {
            agent.into_iter().for_each(clear_shells_line);
        }
        self.come_back_in(if since_last_key < 2 * LATER || next == Next::PressEnter { SOON } else { LATER });
        let flight = self.progress.flight.insert(flight);
        match next {
            Next::WaitFor(obstacle) => flight.waits_for = obstacle.into(),
            // The key follows the look at once, and tmux refuses it if the pane has changed since.
            Next::PressEnter => {
                match current.map_or(Err(tmux::Error::Refused), |current| current.look.press_enter()) {
                    Err(tmux::Error::Refused) => {}
                    pressed => {
                        flight.enters += 1;
                        flight.last_key_at = Monotonic::now();
                        pressed.context("cannot press Enter")?;
                    }
                }
            }
            Next::Confirm => entries.iter().try_for_each(|entry| self.confirm(entry))?,
            Next::PutBack(why) => self.put_back(entries, why)?,
            Next::SetAside(why) => {
                if copy == SentCopy::Heard {
                    entries.iter().try_for_each(|entry| receipts::unhear(&entry.id))?;
                }
                self.set_aside(entries, why)?;
            }
        }
        Ok(matches!(next, Next::WaitFor(_) | Next::PressEnter))
    }

    fn receiver_state(&mut self, flight: &Flight, agent: Option<&Agent>, has_unread_keys: bool) -> Receiver {
        let idle_spell = self.cache.idle_spell.take();
        match agent {
            _ if flight.receiver.is_gone() => Receiver::Gone,
            // It has handed its conversation to a daemon, or ran in a container that this host has taken over from.
            None if self
                .receiver
                .is_some_and(|agent| agent.is_or_was(&flight.receiver) || !flight.receiver.is_local()) =>
            {
                Receiver::Gone
            }
            Some(agent) if agent.is_suspended() => Receiver::Suspended,
            Some(agent)
                if (agent.state.is_at_rest() || agent.state == State::Background) && !has_unread_keys =>
            {
                Receiver::IdleFor(
                    self.cache.idle_spell.insert(idle_spell.unwrap_or_else(IdleSpell::begin)).since.elapsed(),
                )
            }
            _ => Receiver::Occupied,
        }
    }

    /// What the input box holds after `sent` was pasted. What only may be ours must look as it did right after that.
    fn input_box(&self, flight: &mut Flight, agent: &Agent, current: &PaneState, sent: &str) -> InputBox {
        let is_prompt = flight.unseen_at.elapsed() < PASTE_SHOWS_WITHIN;
        if is_prompt && (current.screen.input == Input::Absent || current.look.pane.has_unread_input()) {
            flight.unseen_at = Monotonic::now();
        }
        if let Input::Text(shown) = &current.screen.input {
            let shows_all = !current.screen.is_clipped && frame::letters(shown) == frame::letters(sent);
            let digest = text::digest(match shows_all {
                // A busy client takes Enter for a line break, which leaves the words as they were.
                true => shown.trim_end().to_owned(),
                false => format!("{shown} {:?}", current.look.cursor_column()),
            });
            // A client may draw a long paste in stages, until Enter is due.
            let is_arriving = flight.enters == 0 && flight.last_key_at.elapsed() < delivery::BEFORE_ENTER;
            if is_prompt && flight.first_seen.is_none() && !is_arriving {
                flight.first_seen = Some(digest.clone());
            }
            match current.compare_draft(sent) {
                Match::Certain => {}
                Match::Possible if is_arriving || flight.first_seen == Some(digest) => {}
                Match::Possible | Match::No => return InputBox::Other,
            }
        }
        match (&current.screen.input, readiness::may_type(agent, self.snapshot, current)) {
            (Input::Empty, _) if !current.look.pane.has_unread_input() => {
                // Our text has left the box, so whatever looks like it later is somebody else's.
                flight.first_seen.iter_mut().for_each(String::clear);
                InputBox::Empty
            }
            (Input::Absent, _)
                if flight.unframed.is_some()
                    && flight.enters > 0
                    && !current.look.pane.has_unread_input() =>
            {
                InputBox::Gone
            }
            (_, Err(obstacle)) => InputBox::Unsafe(obstacle),
            (Input::Text(_), Ok(())) => InputBox::JustOurs,
            (_, Ok(())) => InputBox::Unsafe("the input box to show it"),
        }
    }
}
