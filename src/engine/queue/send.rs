//! Sending the oldest messages of a queue: claim first, look last, and send at once.

use anyhow::Result;
use jiff::Timestamp;

use super::drain::{LATER, SOON};
use super::pass::QueuePass;
use super::progress::Flight;
use super::readiness::{self, Preference, Way};
use super::receipts::{self, Arrival, Manner};
use super::spool::Entry;
use super::unframed::Unframed;
use super::{Message, delivery, frame};
use crate::clients::inbox::{self, PostError};
use crate::engine::told;
use crate::observe::agent::Agent;
use crate::sys::clock::{self, Monotonic};
use crate::sys::store::log::log;
use crate::sys::tmux;

/// What one prompt may carry. A single message may be longer.
const BATCH: usize = 25;
const BATCH_BYTES: usize = 32 << 10;

enum Failure {
    /// The receiver was not ready after all, and nothing was sent. That is no attempt.
    NotReady(&'static str),
    NotSent(String),
    /// It may yet arrive, so the messages stay in flight.
    Uncertain(String),
}

impl QueuePass<'_> {
    /// Sends what is older than `oldest_elsewhere`, if the receiver is ready.
    pub fn send(&mut self, oldest_elsewhere: Option<Timestamp>) -> Result<()> {
        while self.withdraw_abandoned(self.cache.waiting.front().cloned())? {
            self.cache.waiting.pop_front();
        }
        let is_due = |entry: &Entry| oldest_elsewhere.is_none_or(|other| entry.at <= other);
        let Some(first) = self.cache.waiting.front().filter(|first| is_due(first)) else { return Ok(()) };
        if let Some(left) = self.progress.backoff_left() {
            self.come_back_in(left);
            return Ok(());
        }
        let Some((agent, receiver)) = self.receiver.and_then(|agent| Some((agent, agent.process.clone()?)))
        else {
            return Ok(());
        };
        let attempt = self.progress.attempts.get(&first.id).unwrap_or(&0) + 1;
        let manner = first.manner();
        let is_task =
            manner.is_unframed() || Message::read(&first.path).is_ok_and(|message| message.is_first_prompt);
        let preference = match manner {
            Manner::Raw => Preference::OnlyPaste,
            // Every third attempt goes the other way, in case the usual one is what fails.
            _ if is_task != attempt.is_multiple_of(3) => Preference::Paste,
            _ => Preference::Inbox,
        };
        let Ok(way) = readiness::way_in(Some(agent), self.snapshot, preference) else {
            // A client's hook reports the end of a turn before its screen does.
            if agent.state.is_at_rest()
                && !clock::has_passed(delivery::MAX_SCREEN_LAG, agent.since, clock::now())
            {
                self.come_back_in(delivery::SCREEN_POLL);
            }
            return Ok(());
        };
        let mut flight = Flight::new(receiver, matches!(way, Way::Paste(_)), attempt);
        let is_expected = manner == Manner::AsUser { is_warned: true };
        if is_task && !flight.is_typed && !is_expected && !readiness::has_drawn(agent) {
            self.come_back_in(SOON);
            return Ok(());
        }
        self.come_back_in(if flight.is_typed { delivery::SCREEN_POLL } else { SOON });
        let batch = self.next_batch(is_due)?;
        let Some(first) = batch.first() else { return Ok(()) };
        // The first may have been withdrawn meanwhile, and another have taken its place.
        if first.manner() != manner {
            batch.into_iter().rev().for_each(|entry| self.cache.waiting.push_front(entry));
            return Ok(());
        }
        if manner != Manner::Framed {
            let arrival = Arrival::now(agent, flight.is_typed, !(manner.is_unframed() && flight.is_typed));
            receipts::set_arrival(&first.id, &arrival)?;
            if !arrival.is_framed {
                let text = Message::read(&first.path)?.message;
                flight.unframed = Some(Unframed::new(&text, manner == Manner::Raw, agent, arrival));
            }
        }
        let entries = self.claim(&batch, agent, &flight)?;
        match self.hand_over(agent, &prompt(&entries, &flight), flight.is_typed, preference) {
            Ok(()) => {
                if manner.is_unframed() && !flight.is_typed && !is_expected {
                    let label = agent.label();
                    told::add_notice(&format!(
                        "typing to {label} was not safe, so your message was labelled as another session's"
                    ));
                }
                let way = if flight.is_typed { "paste" } else { "inbox" };
                for entry in &entries {
                    log!(
                        INFO,
                        "message.sent",
                        id = entry.id,
                        to = agent.label(),
                        way = way,
                        attempt = attempt
                    );
                }
            }
            Err(Failure::NotReady(obstacle)) => self.take_back(&entries, obstacle)?,
            Err(Failure::NotSent(why)) => self.put_back(&entries, &why)?,
            Err(Failure::Uncertain(why)) => {
                log!(ERROR, "message.send-failed", to = agent.label(), error = why)
            }
        }
        Ok(())
    }

    fn next_batch(&mut self, is_due: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(entry) = self
            .cache
            .waiting
            .pop_front_if(|entry| batch.len() < BATCH && bytes < BATCH_BYTES && is_due(entry))
        {
            match Message::read(&entry.path) {
                Ok(message) if receipts::manner(&entry.id, &message.message) != Manner::Framed => {
                    if batch.is_empty() {
                        batch.push(entry)
                    } else {
                        self.cache.waiting.push_front(entry)
                    }
                    break;
                }
                Ok(message) => {
                    bytes += message.message.len();
                    batch.push(entry);
                }
                // Dropped or withdrawn since it was listed.
                Err(_) if !entry.path.exists() => {}
                Err(error) => self.spool.set_aside(&entry.path, &format!("{error:#}"))?,
            }
        }
        Ok(batch)
    }

    fn claim(&mut self, batch: &[Entry], agent: &Agent, flight: &Flight) -> Result<Vec<Entry>> {
        self.listen_to(agent);
        batch.iter().for_each(|entry| *self.progress.attempts.entry(entry.id.clone()).or_default() += 1);
        self.progress.flight = Some(flight.clone());
        self.engaged = Some(flight.receiver.clone());
        let claimed = self.save().and_then(|()| batch.iter().try_for_each(|entry| self.spool.claim(entry)));
        if claimed.is_err() {
            self.uncount(batch);
            self.unclaim(&self.spool.in_flight(), "the rest of its batch could not be claimed")?;
        }
        claimed.map(|()| self.spool.in_flight())
    }

    /// Claiming may have waited for a lock, so the receiver is looked at again, and nothing else comes between.
    fn hand_over(
        &mut self,
        agent: &Agent,
        prompt: &str,
        is_typed: bool,
        preference: Preference,
    ) -> Result<(), Failure> {
        let way = readiness::way_in(Some(agent), self.snapshot, preference).map_err(Failure::NotReady)?;
        let began = Monotonic::now();
        let sent = match way {
            Way::Inbox(format, socket) if !is_typed => inbox::post(&socket, format.encode(prompt).as_bytes())
                .map_err(|error| match error {
                    PostError::Full => Failure::NotReady("its receiver to read its inbox, which is full"),
                    PostError::NotSent(error) => Failure::NotSent(format!("the inbox was closed ({error})")),
                    PostError::Interrupted(error) => Failure::Uncertain(error.to_string()),
                }),
            Way::Paste(look) if is_typed => look.paste(prompt).map_err(|error| match error {
                tmux::Error::Refused => Failure::NotReady("another look: the pane has just changed"),
                error => Failure::Uncertain(error.to_string()),
            }),
            _ => Err(Failure::NotReady("another look: its receiver has just changed")),
        };
        if let Some(flight) = &mut self.progress.flight {
            flight.unseen_at = began;
            flight.last_key_at = Monotonic::now();
        }
        sent
    }

    /// The pause doubles while the receiver stays unready, so that the log is not flooded.
    fn take_back(&mut self, entries: &[Entry], obstacle: &str) -> Result<()> {
        let before = self.progress.backoff.as_ref().filter(|backoff| backoff.waits_for == obstacle);
        let pause = before.map_or(SOON, |backoff| (2 * backoff.length).min(8 * LATER));
        self.progress.back_off(pause, obstacle);
        self.uncount(entries);
        self.unclaim(entries, &format!("it waits for {obstacle}"))
    }

    fn uncount(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.progress
                .attempts
                .entry(entry.id.clone())
                .and_modify(|count| *count = count.saturating_sub(1));
        }
    }
}

/// The prompt that carries these messages in this flight.
pub fn prompt(entries: &[Entry], flight: &Flight) -> String {
    let texts = entries
        .iter()
        .filter_map(|entry| Some((entry.id.as_str(), Message::read(&entry.path).ok()?.full_text())));
    let texts: Vec<(&str, String)> = texts.collect();
    match (&flight.unframed, &texts[..]) {
        (Some(unframed), [(_, text)]) => unframed.typed(text),
        _ => frame::prompt(&texts, flight.attempt, flight.is_typed),
    }
}
