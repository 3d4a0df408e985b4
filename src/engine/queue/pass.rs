//! One queue during one pass of the drainer: what waits in it, and how its messages end.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::delivery::{LATER, MAX_ATTEMPTS, REFUSED};
use super::idle_spell::IdleSpell;
use super::progress::QueueProgress;
use super::receipts::{self, MessageEnd};
use super::spool::{SECRETARY, SpoolEntry};
use super::{Message, Spool};
use crate::clients::{self, Client};
use crate::engine::config::Config;
use crate::model::status::{Notice, NoticeCause};
use crate::observe::agent::Agent;
use crate::observe::namespaces;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock::{self, Monotonic};
use crate::sys::process::{self, ProcessId};
use crate::sys::store::log::{self, log};
use crate::sys::text;

/// A queue with more than this is not listed again at every pass.
const LONG_QUEUE: usize = 100;

/// What is worth remembering of one queue between passes.
#[derive(Default)]
pub struct QueueCache {
    pub waiting: VecDeque<SpoolEntry>,
    /// When it was listed, and what the folder's time was then.
    listed: Option<(Instant, Option<SystemTime>)>,
    /// Whether each of those is to enter a running turn.
    pub urgent: HashMap<String, bool>,
    pub idle_spell: Option<IdleSpell>,
    /// How long after the paste in flight it was first seen whole.
    pub paste_seen_after: Option<Duration>,
    /// A receiver that has given no sign of hooks or records has been seen to take a turn on it.
    pub took_turn: bool,
    last_error: Option<String>,
}

pub struct QueuePass<'a> {
    pub spool: Spool,
    pub snapshot: &'a Snapshot,
    pub receiver: Option<&'a Agent>,
    pub cache: QueueCache,
    pub progress: QueueProgress,
    stored: QueueProgress,
    /// Who has had messages in flight during this pass. The view may not show the turn that they began.
    pub engaged: Option<ProcessId>,
    pub next_pass: Option<Duration>,
    pub notices: Vec<Notice>,
    error: Option<String>,
}

impl<'a> QueuePass<'a> {
    pub fn open(cache: QueueCache, spool: Spool, snapshot: &'a Snapshot) -> Self {
        let (progress, receiver) = (QueueProgress::load(&spool), spool.receiver(snapshot));
        Self {
            engaged: progress.flight.as_ref().map(|flight| flight.receiver.clone()),
            stored: progress.clone(),
            next_pass: None,
            notices: Vec::new(),
            error: None,
            spool,
            snapshot,
            receiver,
            cache,
            progress,
        }
    }

    /// Whether this queue is another host's to serve, which nothing here may then change.
    pub fn is_another_namespaces(&self) -> bool {
        let is_elsewhere = |process: &ProcessId| process.namespace() != process::namespace();
        if let Some(flight) = self.progress.flight.as_ref().filter(|flight| is_elsewhere(&flight.receiver)) {
            return self.receiver.is_none() || namespaces::is_active(flight.receiver.namespace());
        }
        match self.receiver {
            Some(_) => false,
            None if self.spool.name == SECRETARY => {
                namespaces::others().any(|host| namespaces::is_active(&host))
            }
            None => self.spool.addressee().is_some_and(|process| is_elsewhere(&process)),
        }
    }

    /// Takes a step. A failure is logged when it begins, and not at every pass.
    pub fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        let Err(error) = step(self) else { return };
        let error = format!("{error:#}");
        if self.cache.last_error.as_ref() != Some(&error) {
            log!(ERROR, "drain.failed", queue = self.spool.name, error = error);
        }
        self.cache.last_error = Some(error.clone());
        self.error = Some(error);
        self.come_back_in(LATER);
    }

    pub fn come_back_in(&mut self, delay: Duration) {
        self.next_pass = Some(self.next_pass.map_or(delay, |next| next.min(delay)));
    }

    pub fn save(&mut self) -> Result<()> {
        if self.progress != self.stored {
            self.progress.save(&self.spool)?;
            self.stored = self.progress.clone();
        }
        Ok(())
    }

    pub fn has_same_receiver(&self, other: &Self) -> bool {
        self.receiver.zip(other.receiver).is_some_and(|(one, other)| one.id == other.id)
    }

    /// Whether this queue keeps `other`, which may be itself, from sending in this pass.
    pub fn engages(&self, other: &Self) -> bool {
        let is_itself = self.spool.name == other.spool.name;
        self.engaged.is_some()
            && (is_itself || other.receiver.is_some_and(|agent| agent.process == self.engaged))
    }

    pub fn oldest_waiting(&self) -> Option<Timestamp> {
        self.cache.waiting.front().map(|entry| entry.at)
    }

    /// Tells the user of a queue that is stuck, and stores how things stand.
    pub fn finish(&mut self, config: &Config) -> Result<()> {
        if self.error.is_none() {
            self.cache.last_error = None;
        }
        let Some(oldest) = self.spool.in_flight().first().map(|entry| entry.at).or(self.oldest_waiting())
        else {
            self.progress = QueueProgress::default();
            if self.spool.name != SECRETARY && self.receiver.is_none() {
                self.spool.retire();
            }
            return self.save();
        };
        let is_limited = self
            .receiver
            .and_then(|agent| agent.profile.limit)
            .is_some_and(|limit| limit.holds_messages(clock::now()));
        if self.progress.flight.is_none() && (is_limited || self.spool.awaits_resume(self.snapshot)) {
            self.progress.was_held = true;
            self.progress.waiting_since = None;
            return self.save();
        }
        self.come_back_in(LATER);
        let waited = self.progress.waiting_since.get_or_insert_with(Monotonic::now).elapsed();
        let waited = if self.progress.was_held { waited } else { waited.max(clock::since(oldest)) };
        if waited > config.queue.stuck_after && !std::mem::replace(&mut self.progress.alerted, true) {
            let cause = match &self.error {
                Some(error) => format!("delivery fails: {error}"),
                None => format!(
                    "it waits for {}",
                    super::listing::obstacle(&self.progress, &self.spool, self.snapshot)
                ),
            };
            let (count, age) = (text::count(self.spool.depth(), "message"), text::age(waited));
            let first = self.spool.in_flight().into_iter().chain(self.cache.waiting.front().cloned()).next();
            self.notices.push(about(
                first.as_ref(),
                &format!("a queue is stuck: {count}, the oldest for {age}; {cause}"),
            ));
        }
        self.save()
    }

    pub fn list(&mut self) {
        let (changed, is_long) = (self.spool.changed(), self.cache.waiting.len() > LONG_QUEUE);
        // What is new goes to the back, so a long queue need not be listed for every message.
        let is_fresh = |(at, then): (Instant, _)| is_long && (then == changed || at.elapsed() < 5 * LATER);
        if self.cache.listed.is_some_and(is_fresh) {
            return;
        }
        let scan = self.spool.scan(if is_long { self.cache.waiting.make_contiguous() } else { &[] });
        self.cache.waiting = scan.sound.into();
        self.cache.listed = Some((Instant::now(), changed));
        for (path, why) in &scan.unsound {
            log::failure("drain.failed", self.spool.set_aside(path, why));
        }
        if scan.unsettled {
            self.come_back_in(LATER);
        }
    }

    /// Notes where this agent's receipts turn up. False if it can give none.
    pub fn listen_to(&mut self, agent: &Agent) -> bool {
        let Some(instance) = agent.instance() else { return false };
        for listener in
            [agent.inside.as_ref().unwrap_or(instance.process).key().to_string(), agent.client.name().into()]
        {
            if !self.progress.listeners.contains(&listener) {
                self.progress.listeners.push(listener);
            }
        }
        let transcript =
            agent.record.as_ref().and_then(|record| record.state.transcript.as_ref()).map(Into::into);
        let files: Vec<_> = agent.client.histories(&instance).into_iter().chain(transcript).collect();
        let can_tell = agent.record.is_some() || !files.is_empty();
        self.progress.histories.extend(files.into_iter().map(|file| (agent.client.name().into(), file)));
        can_tell
    }

    /// Whether a receiver's own record has a line of the wanted kind that holds `mark`.
    pub fn is_recorded(&self, mark: &str, is_wanted: fn(&dyn Client, &Value) -> bool) -> bool {
        self.progress.histories.iter().any(|(client, file)| {
            clients::named(client)
                .is_some_and(|client| clients::history_has(file, mark, |line| is_wanted(client, line)))
        })
    }

    /// Whether a receiver's own record says that a hook has stopped a prompt since then.
    pub fn was_stopped_by_hook(&self, since: Option<Timestamp>) -> bool {
        self.progress.histories.iter().any(|(client, file)| {
            clients::stored(client).stopped_by_hook().is_some_and(|(pointer, words)| {
                clients::history_has(file, words, |line| {
                    line.pointer(pointer).and_then(Value::as_str).is_some_and(|text| text.starts_with(words))
                        && line["timestamp"].as_str().and_then(|at| at.parse().ok()) >= since
                })
            })
        })
    }

    pub fn has_receipt(&self, id: &str) -> bool {
        receipts::was_heard(id, &self.progress.listeners) || self.is_in_record(id)
    }

    /// Unlike a hook's receipt, this also shows that no other hook has blocked it.
    pub fn is_in_record(&self, id: &str) -> bool {
        receipts::end(id) == Some(MessageEnd::Confirmed)
            || self.is_recorded(&format!("{}{id}", receipts::MARK), |client, line| client.is_prompt(line))
    }

    pub fn confirm(&mut self, entry: &SpoolEntry) -> Result<()> {
        self.spool.end(entry, MessageEnd::Confirmed)?;
        self.progress.attempts.remove(&entry.id);
        self.progress.alerted = false;
        self.progress.backoff = None;
        self.progress.waiting_since = None;
        Ok(())
    }

    /// Returns messages to the queue, at the place that they had.
    pub fn unclaim(&mut self, entries: &[SpoolEntry], why: &str) -> Result<()> {
        let attempt = self.progress.flight.take().map_or(1, |flight| flight.attempt);
        self.cache.listed = None;
        for entry in entries.iter().rev() {
            self.cache.waiting.push_front(self.spool.put_back(entry)?);
            log!(
                WARN,
                "message.returned",
                id = entry.id,
                attempt = attempt,
                reason = why,
                queue = self.spool.name
            );
        }
        Ok(())
    }

    /// After an attempt that is known to have failed: tries again later, or gives up.
    pub fn put_back(&mut self, entries: &[SpoolEntry], why: &str) -> Result<()> {
        let attempt = self.progress.flight.as_ref().map_or(1, |flight| flight.attempt);
        let is_spent = |entry: &SpoolEntry| self.progress.attempts.get(&entry.id) >= Some(&MAX_ATTEMPTS);
        let (spent, others): (Vec<SpoolEntry>, Vec<SpoolEntry>) = entries.iter().cloned().partition(is_spent);
        self.set_aside(&spent, &format!("{MAX_ATTEMPTS} attempts failed, the last because {why}"))?;
        // The next attempt after a refusal takes another way, and need not wait.
        let pause = match why {
            REFUSED if attempt == 1 => Duration::ZERO,
            _ => Duration::from_secs(1 << attempt.saturating_sub(1).min(3)),
        };
        self.progress.back_off(pause, &format!("its next attempt; the last failed because {why}"));
        self.unclaim(&others, why)
    }

    pub fn set_aside(&mut self, entries: &[SpoolEntry], why: &str) -> Result<()> {
        for entry in entries {
            self.spool.set_aside(&entry.path, why)?;
            self.progress.attempts.remove(&entry.id);
        }
        if !entries.is_empty() {
            let (count, to) =
                (text::count(entries.len(), "message"), self.receiver.map_or(SECRETARY.into(), Agent::label));
            self.notices.push(about(
                entries.last(),
                &format!("set aside {count} for {to}: {why}; see `supervise queue`"),
            ));
        }
        Ok(())
    }

    /// The secretary's messages wait for its successor, and a lost agent's for its resume.
    pub fn set_aside_if_gone(&mut self) -> Result<()> {
        let is_gone = self.spool.name != SECRETARY && self.receiver.is_none();
        let oldest =
            self.cache.waiting.front().filter(|_| is_gone && !self.spool.awaits_resume(self.snapshot));
        let message = oldest.and_then(|entry| Message::read(&entry.path).ok());
        let addressee = message.and_then(|message| message.to.zip(message.receiver));
        let Some((name, _)) = addressee.filter(|(_, process)| process.is_gone()) else { return Ok(()) };
        let (heard, unheard): (Vec<SpoolEntry>, Vec<SpoolEntry>) =
            self.spool.scan(&[]).sound.into_iter().partition(|entry| self.has_receipt(&entry.id));
        heard.iter().try_for_each(|entry| self.confirm(entry))?;
        for entry in &unheard {
            self.spool.set_aside(&entry.path, "its receiver has exited")?;
            receipts::await_receiver(&entry.id)?;
        }
        self.cache.waiting.clear();
        let count = text::count(unheard.len(), "message");
        self.notices.extend((!unheard.is_empty()).then(|| {
            about(
                unheard.last(),
                &format!("{name} exited with {count} undelivered, now set aside; see `supervise queue`"),
            )
        }));
        Ok(())
    }
}

impl QueuePass<'_> {
    /// Withdraws this prompt if whoever asked it has been killed. True if it did.
    pub fn withdraw_abandoned(&mut self, prompt: Option<SpoolEntry>) -> Result<bool> {
        let is_abandoned =
            |entry: &SpoolEntry| receipts::asker(&entry.id).is_some_and(|asker| asker.is_gone());
        let Some(entry) = prompt.filter(|entry| is_abandoned(entry) && entry.path.exists()) else {
            return Ok(false);
        };
        self.progress.attempts.remove(&entry.id);
        self.spool.withdraw(&entry, self.progress.flight.as_ref()).map(|_| true)
    }
}

/// A notice that goes once this message has arrived, or has been dropped.
fn about(entry: Option<&SpoolEntry>, text: &str) -> Notice {
    Notice::new(text, entry.map(|entry| NoticeCause::Undelivered(entry.id.clone())))
}
