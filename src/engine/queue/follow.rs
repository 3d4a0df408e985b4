//! Following messages that have been sent: gathers the evidence, and does what `delivery::step` makes of it.

use crate::model::activity::Activity;
use std::time::Duration;

use anyhow::{Context, Result};

use super::delivery::{self, DeliveryNext, DeliverySeen, InputBox, LATER, ReceiverState, SOON, SentCopy};
use super::frame::{self, Match};
use super::idle_spell::IdleSpell;
use super::pass::QueuePass;
use super::progress::{Flight, QueueProgress};
use super::receipts::{self, Manner};
use super::spool::SpoolEntry;
use super::{Message, input_box, unframed};
use crate::engine::channel::{self, Channel, Purpose, Sight};
use crate::model::mod_report::Fate;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, Signal, kind};
use crate::sys::tmux;

/// Our prompt hook runs beside the user's own, which may block the prompt. Any later hook shows that none has.
fn may_be_blocked(agent: &Agent, flight: &Flight) -> bool {
    let has_gone_on = agent.hooks().is_some_and(|hooks| {
        // A client may tell of its start only after a prompt that came early.
        let turn = hooks.turn.as_ref().filter(|turn| turn.activity != Activity::Ready);
        hooks.prompted >= flight.began && turn.map(|turn| turn.at) > hooks.prompted
    });
    !has_gone_on && may_block_prompts(agent)
}

fn may_block_prompts(agent: &Agent) -> bool {
    agent.instance().is_some_and(|instance| agent.client.may_block_prompts(&instance))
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

/// The messages that are in flight, and what the prompts that their receiver has taken say of them.
struct InFlight {
    entries: Vec<SpoolEntry>,
    /// The receiver has hooks or records, and so can give a receipt.
    can_tell: bool,
    sign: Option<SentCopy>,
}

impl QueuePass<'_> {
    pub fn follow_flight(&mut self) -> Result<()> {
        let entries = self.spool.in_flight();
        // If the record of the flight was lost, the copy is looked for all the same.
        let assumed = || Some(Flight::new(self.receiver?.process.clone()?, false, 1));
        let flight = self.progress.flight.clone().or_else(assumed).filter(|_| !entries.is_empty());
        let is_its = |agent: &&Agent| {
            flight.as_ref().is_some_and(|flight| agent.process.as_ref() == Some(&flight.receiver))
        };
        let agent = self.snapshot.agents.iter().find(is_its);
        let mut left = self.confirm_arrivals(entries, flight.as_ref(), agent)?;
        if self.withdraw_abandoned(left.entries.first().cloned())? {
            left.entries.remove(0);
        }
        match flight {
            _ if left.entries.is_empty() => {}
            None => self.unclaim(&left.entries, "its receiver is not running")?,
            Some(flight) => {
                self.engaged = Some(flight.receiver.clone());
                if matches!(
                    self.advance(flight, agent, &left)?,
                    DeliveryNext::WaitFor(_) | DeliveryNext::PressEnter
                ) {
                    return Ok(());
                }
            }
        }
        self.end_flight();
        Ok(())
    }

    /// Confirms the messages that have a receipt, and returns the others.
    fn confirm_arrivals(
        &mut self,
        mut entries: Vec<SpoolEntry>,
        flight: Option<&Flight>,
        agent: Option<&Agent>,
    ) -> Result<InFlight> {
        let can_tell = agent.is_some_and(|agent| self.listen_to(agent));
        let unframed = flight.and_then(|flight| flight.unframed.as_ref());
        let [told, recorded] = unframed.map(|unframed| unframed.prompts_since(agent)).unwrap_or_default();
        // Read once: a receipt that came between two readings would skip the check for a blocking hook.
        let has_receipt = |entry: &&SpoolEntry| {
            receipts::was_heard(&entry.id, &self.progress.listeners) || is_among(&told, entry)
        };
        let heard: Vec<String> = entries.iter().filter(has_receipt).map(|entry| entry.id.clone()).collect();
        let is_heard = |entry: &SpoolEntry| heard.contains(&entry.id);
        let is_recorded = |entry: &SpoolEntry| is_among(&recorded, entry) || self.is_in_record(&entry.id);
        let fate = agent.zip(flight).and_then(|(agent, flight)| {
            agent.client.protocol()?.fate(&agent.instance()?, flight.order.as_ref()?)
        });
        let joins_turn = flight.is_some_and(|flight| flight.joins_turn);
        let may_be_blocked = !joins_turn
            && entries.iter().any(is_heard)
            && (fate == Some(Fate::Dropped)
                || agent.zip(flight).is_some_and(|(agent, flight)| may_be_blocked(agent, flight)));
        let has_arrived = |entry: &mut SpoolEntry| match fate {
            Some(Fate::Entered) => true,
            Some(Fate::Dropped) => false,
            // A hook may hear a prompt that is only queued, and that Esc then takes away.
            _ if joins_turn => is_recorded(entry),
            _ if may_be_blocked => {
                is_recorded(entry) && !self.was_stopped_by_hook(flight.and_then(|flight| flight.began))
            }
            _ => is_heard(entry) || is_recorded(entry),
        };
        for entry in entries.extract_if(.., has_arrived).collect::<Vec<_>>() {
            self.confirm(&entry)?;
        }
        // Only what is typed can be edited on its way.
        let may_be_edited =
            flight.is_some_and(|flight| flight.is_typed) && !(told.is_empty() && recorded.is_empty());
        let sign = match fate {
            Some(Fate::Held) => Some(SentCopy::Held),
            _ if may_be_blocked => Some(SentCopy::Heard),
            Some(Fate::Dropped) => Some(SentCopy::Refused),
            _ => may_be_edited.then_some(SentCopy::Doubtful),
        };
        Ok(InFlight { entries, can_tell, sign })
    }

    fn end_flight(&mut self) {
        if self.engaged.is_some() {
            self.come_back_in(Duration::ZERO);
        }
        self.progress.flight = None;
        self.cache.idle_spell = None;
        self.cache.paste_seen_after = None;
        self.cache.took_turn = false;
        if self.progress.attempts.is_empty() {
            let QueueProgress { alerted, waiting_since, was_held, .. } = self.progress;
            self.progress = QueueProgress { alerted, waiting_since, was_held, ..QueueProgress::default() };
        }
    }

    /// Looks, takes the next step, and says which that was.
    fn advance(
        &mut self,
        mut flight: Flight,
        agent: Option<&Agent>,
        left: &InFlight,
    ) -> Result<DeliveryNext> {
        let typed_to = agent.filter(|_| flight.is_typed);
        let channel =
            typed_to.map(|agent| Channel::open_within(&agent.id, Duration::ZERO)).transpose()?.flatten();
        let mut sight = typed_to.map(|agent| Sight::of(agent, self.snapshot));
        if flight.unframed.as_ref().is_some_and(|unframed| unframed.is_raw) {
            sight.iter_mut().for_each(Sight::take_command_for_draft);
        }
        let seen = self.see(&mut flight, agent, sight.as_ref(), left);
        let next = delivery::step(seen);
        if flight.is_typed && seen.enters == 0 {
            if seen.since_last_key < delivery::MAX_SCREEN_LAG {
                let until_enter = seen.first_pause.checked_sub(seen.since_last_key).unwrap_or(Duration::MAX);
                self.come_back_in(until_enter.min(delivery::SCREEN_POLL));
            }
            if seen.receiver == ReceiverState::Gone && flight.first_seen.is_none() {
                agent.into_iter().for_each(clear_shells_line);
            }
        }
        self.come_back_in(if seen.since_last_key < 2 * LATER || next == DeliveryNext::PressEnter {
            SOON
        } else {
            LATER
        });

        let (flight, entries) = (self.progress.flight.insert(flight), &left.entries);
        match next {
            DeliveryNext::WaitFor(obstacle) => flight.waits_for = obstacle.into(),
            DeliveryNext::PressEnter => press_enter(flight, channel.as_ref().zip(sight.as_ref()))?,
            DeliveryNext::Confirm => entries.iter().try_for_each(|entry| self.confirm(entry))?,
            DeliveryNext::PutBack(why) => {
                if flight.joins_turn {
                    entries.iter().try_for_each(|entry| receipts::unhear(&entry.id))?;
                }
                self.put_back(entries, why)?;
            }
            DeliveryNext::SetAside(why) => {
                if seen.copy == SentCopy::Heard {
                    entries.iter().try_for_each(|entry| receipts::unhear(&entry.id))?;
                }
                self.set_aside(entries, why)?;
            }
        }
        Ok(next)
    }

    /// `sight` is there if the messages were typed, and their receiver is listed.
    fn see(
        &mut self,
        flight: &mut Flight,
        agent: Option<&Agent>,
        sight: Option<&Sight>,
        left: &InFlight,
    ) -> DeliverySeen {
        let sent = flight.prompt(&left.entries);
        // It is read once: a draft that passed for a paste still arriving must not also be found due for Enter.
        let since_last_key = flight.last_key_at.elapsed();
        let input = match sight {
            Some(sight) => input_box::read(flight, sight, &sent, since_last_key),
            None if flight.is_typed => InputBox::Unsafe(channel::NO_PANE),
            None => InputBox::NotUsed,
        };
        let has_unread_keys = sight.is_some_and(|sight| sight.facts.pane.has_unread_input);
        let receiver = self.receiver_state(flight, agent, has_unread_keys);
        let has_read = match (agent, &mut self.cache.idle_spell) {
            (Some(agent), Some(idle_spell)) => flight.is_typed || idle_spell.has_read_inbox(agent),
            _ => false,
        };
        let is_raw = left.entries.first().is_some_and(|entry| entry.manner() == Manner::Raw);
        let copy = match left.sign {
            _ if is_raw => SentCopy::Raw,
            Some(sign) => sign,
            None if !left.can_tell && flight.enters > 0 && !has_unread_keys => SentCopy::Untraceable,
            None if has_read => self.copy_once_read(flight, agent, &sent),
            None => SentCopy::Unread,
        };
        // A quick turn is over before it can be seen, but leaves its prompt above the emptied box.
        let shown: String =
            sight.iter().flat_map(|sight| &sight.rows).map(|row| frame::letters(&row.text())).collect();
        let shows_prompt = left.entries.iter().any(|entry| shown.contains(&entry.id))
            || flight.unframed.is_some() && frame::shows_end_of(&shown, &sent);
        self.cache.took_turn |= copy == SentCopy::Untraceable
            && (shows_prompt || agent.is_some_and(|agent| agent.state == State::Working));
        // A client may show its first turn before it has fired a hook or begun a record, and then block the prompt.
        let took_turn = self.cache.took_turn
            && (since_last_key >= delivery::RECEIPT_TIMEOUT || !agent.is_some_and(may_block_prompts));
        let first_pause = self.first_pause(sight, &sent, since_last_key);
        DeliverySeen { receiver, input, copy, enters: flight.enters, since_last_key, first_pause, took_turn }
    }

    /// What has become of a copy that its receiver has read, and given no receipt for.
    fn copy_once_read(&self, flight: &Flight, agent: Option<&Agent>, sent: &str) -> SentCopy {
        let mark = sent.split_inclusive(']').next().unwrap_or_default();
        match flight.unframed {
            // Its transcript would have the very words.
            Some(_) if flight.order.is_some() && agent.is_some_and(|agent| agent.transcript().is_some()) => {
                SentCopy::Dropped
            }
            // A turn has run since, though none of the records that we know of shows it.
            Some(_) if agent.map(|agent| agent.since) > flight.began => SentCopy::Doubtful,
            None if flight.order.is_none()
                && self.is_recorded(mark, |client, line| client.is_held_prompt(line)) =>
            {
                SentCopy::Held
            }
            _ => SentCopy::Dropped,
        }
    }

    /// How long after the paste the first Enter is due. Some clients are known to take it soon after they have drawn that.
    fn first_pause(&mut self, sight: Option<&Sight>, sent: &str, since_last_key: Duration) -> Duration {
        let drawn_by =
            sight.filter(|sight| input_box::compare(sight, sent) == Match::Certain).map(|sight| sight.agent);
        match drawn_by.and_then(|agent| agent.client.pause_before_enter(&agent.instance()?)) {
            Some(pause) => *self.cache.paste_seen_after.get_or_insert(since_last_key) + pause,
            None => delivery::BEFORE_ENTER,
        }
    }

    fn receiver_state(
        &mut self,
        flight: &Flight,
        agent: Option<&Agent>,
        has_unread_keys: bool,
    ) -> ReceiverState {
        let idle_spell = self.cache.idle_spell.take();
        match agent {
            _ if flight.receiver.is_gone() => ReceiverState::Gone,
            // It has handed its conversation to a daemon, or ran in a container that this host has taken over from.
            None if self
                .receiver
                .is_some_and(|agent| agent.is_or_was(&flight.receiver) || !flight.receiver.is_local()) =>
            {
                ReceiverState::Gone
            }
            Some(agent) if agent.is_suspended() => ReceiverState::Suspended,
            Some(agent)
                if (agent.state.is_at_rest() || agent.state == State::Background) && !has_unread_keys =>
            {
                ReceiverState::IdleFor(
                    self.cache.idle_spell.insert(idle_spell.unwrap_or_else(IdleSpell::begin)).since.elapsed(),
                )
            }
            _ => ReceiverState::Occupied,
        }
    }
}

/// The key follows the look at once, and tmux refuses it if the pane has changed since.
fn press_enter(flight: &mut Flight, way: Option<(&Channel, &Sight)>) -> Result<()> {
    let keys = way.ok_or(channel::IN_USE).and_then(|(channel, sight)| channel.keys(Purpose::Submit, sight));
    match keys.map(tmux::Look::press_enter) {
        Err(obstacle) => flight.waits_for = obstacle.into(),
        Ok(Err(tmux::Error::Refused)) => {}
        Ok(pressed) => {
            flight.enters += 1;
            flight.last_key_at = Monotonic::now();
            pressed.context("cannot press Enter")?;
        }
    }
    Ok(())
}

fn is_among(prompts: &[String], entry: &SpoolEntry) -> bool {
    let holds = |sent: Message| prompts.iter().any(|prompt| unframed::holds(prompt, &sent.message));
    !prompts.is_empty() && Message::read(&entry.path).is_ok_and(holds)
}
