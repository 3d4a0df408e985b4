//! Sending the oldest messages of a queue: claim first, look last, and send at once.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::Message;
use super::delivery::{self, LATER, SOON};
use super::pass::{QueueCache, QueuePass};
use super::progress::Flight;
use super::receipts::{self, Arrival, Manner};
use super::spool::SpoolEntry;
use super::unframed::Unframed;
use crate::clients::protocol::Submission;
use crate::engine::channel::{self, Channel, NotHandedOver, Route};
use crate::engine::told;
use crate::model::state::State;
use crate::model::status::Notice;
use crate::observe::agent::Agent;
use crate::sys::clock::{self, Monotonic};
use crate::sys::store::log::log;

/// What one prompt may carry. A single message may be longer.
const BATCH: usize = 25;
const BATCH_BYTES: usize = 32 << 10;

impl QueuePass<'_> {
    /// Sends what is older than `oldest_elsewhere`, if the receiver is ready.
    pub fn send(&mut self, oldest_elsewhere: Option<Timestamp>) -> Result<()> {
        while self.withdraw_abandoned(self.cache.waiting.front().cloned())? {
            self.cache.waiting.pop_front();
        }
        let is_urgent = self.put_urgent_first();
        let is_due = |entry: &SpoolEntry| is_urgent || oldest_elsewhere.is_none_or(|other| entry.at <= other);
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
        let routes = if is_urgent { &[Route::IntoTurn] } else { manner.routes(is_task, attempt) };
        let Ok(route) = channel::first_open(agent, self.snapshot, routes) else {
            // A client's hook reports the end of a turn before its screen does.
            if agent.state.is_at_rest()
                && !clock::has_passed(delivery::MAX_SCREEN_LAG, agent.since, clock::now())
            {
                self.come_back_in(delivery::SCREEN_POLL);
            }
            return Ok(());
        };
        let mut flight = Flight::by(&route, receiver, attempt);
        let is_expected = manner == Manner::AsUser { is_warned: true };
        if is_task && flight.is_by_inbox() && !is_expected && !channel::has_drawn(agent) {
            self.come_back_in(SOON);
            return Ok(());
        }
        self.come_back_in(if flight.is_typed { delivery::SCREEN_POLL } else { SOON });
        let Some(channel) = Channel::open_within(&agent.id, Duration::ZERO)? else { return Ok(()) };
        let batch = self.next_batch(is_due)?;
        let Some(first) = batch.first() else { return Ok(()) };
        // The first may have been withdrawn meanwhile, and another have taken its place.
        if first.manner() != manner {
            batch.into_iter().rev().for_each(|entry| self.cache.waiting.push_front(entry));
            return Ok(());
        }
        if manner != Manner::Framed {
            let arrival = Arrival::now(agent, flight.is_typed, !manner.is_unframed() || flight.is_by_inbox());
            receipts::set_arrival(&first.id, &arrival)?;
            if !arrival.is_framed {
                let text = Message::read(&first.path)?.message;
                flight.unframed = Some(Unframed::new(&text, manner == Manner::Raw, agent, arrival));
            }
        }
        let entries = self.claim(&batch, agent, &flight)?;
        let (prompt, began) = (flight.prompt(&entries), Monotonic::now());
        let order = flight.order.as_deref().unwrap_or_default();
        let prompt = Submission { order, text: &prompt, is_users: is_task, joins_turn: false };
        let handed_over = channel.hand_over(agent, self.snapshot, route, prompt);
        if let Some(flight) = &mut self.progress.flight {
            flight.unseen_at = began;
            flight.last_key_at = Monotonic::now();
        }
        match handed_over {
            Ok(()) => {
                if manner.is_unframed() && flight.is_by_inbox() && !is_expected {
                    let label = agent.label();
                    told::add_notice(&Notice::new(
                        &format!(
                            "typing to {label} was not safe, so your message was labelled as another session's"
                        ),
                        None,
                    ));
                }

                for entry in &entries {
                    log!(
                        INFO,
                        "message.sent",
                        id = entry.id,
                        to = agent.label(),
                        way = flight.way(),
                        attempt = attempt,
                        agent_id = agent.id
                    );
                }
            }
            Err(NotHandedOver::NotReady(obstacle)) => self.take_back(&entries, obstacle)?,
            Err(NotHandedOver::NotSent(why)) => self.put_back(&entries, &why)?,
            Err(NotHandedOver::Uncertain(why)) => {
                log!(ERROR, "message.send-failed", to = agent.label(), id = agent.id, error = why)
            }
        }
        Ok(())
    }

    /// While the receiver may be in a turn, moves the oldest message for that turn to the front. True if there is one.
    fn put_urgent_first(&mut self) -> bool {
        let may_take_one = |agent: &Agent| {
            agent.client.protocol().is_some()
                && matches!(agent.state, State::Working | State::Waiting | State::Unknown)
        };
        let QueueCache { waiting, urgent, .. } = &mut self.cache;
        if waiting.is_empty() || !self.receiver.is_some_and(may_take_one) {
            urgent.clear();
            return false;
        }
        let is_urgent = |entry: &SpoolEntry| {
            *urgent.entry(entry.id.clone()).or_insert_with(|| receipts::is_urgent(&entry.id))
        };
        let found = waiting.iter().position(is_urgent).and_then(|n| waiting.remove(n));
        found.map(|entry| waiting.push_front(entry)).is_some()
    }

    fn next_batch(&mut self, is_due: impl Fn(&SpoolEntry) -> bool) -> Result<Vec<SpoolEntry>> {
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

    fn claim(&mut self, batch: &[SpoolEntry], agent: &Agent, flight: &Flight) -> Result<Vec<SpoolEntry>> {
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

    /// The pause doubles while the receiver stays unready, so that the log is not flooded.
    fn take_back(&mut self, entries: &[SpoolEntry], obstacle: &str) -> Result<()> {
        let before = self.progress.backoff.as_ref().filter(|backoff| backoff.waits_for == obstacle);
        let pause = before.map_or(SOON, |backoff| (2 * backoff.length).min(8 * LATER));
        self.progress.back_off(pause, obstacle);
        self.uncount(entries);
        self.unclaim(entries, &format!("it waits for {obstacle}"))
    }

    fn uncount(&mut self, entries: &[SpoolEntry]) {
        for entry in entries {
            self.progress
                .attempts
                .entry(entry.id.clone())
                .and_modify(|count| *count = count.saturating_sub(1));
        }
    }
}
