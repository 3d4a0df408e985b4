//! Moves every queue on by one step, without ever waiting. The watcher and `supervise drain` both call it.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use super::delivery::{self, InputBox, Next, Receiver, Seen};
use super::progress::{Flight, Progress};
use super::reach::{self, Way};
use super::receipts::{self, End};
use super::spool::{Entry, SECRETARY};
use super::{Message, Spool, frame, requests};
use crate::agents::{Agent, State, View};
use crate::config::Config;
use crate::store::Lock;
use crate::store::log::{self, log};
use crate::{clients, clock, text, tmux};

/// Held for each pass, so there is one drainer at a time and any may follow another.
pub(super) const LOCK: &str = "drain";

/// What one prompt may carry. A single message may be longer.
const BATCH: usize = 25;
const BATCH_BYTES: usize = 32 << 10;

const SOON: Duration = Duration::from_millis(100);
const LATER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Drainer {
    lines: HashMap<String, Line>,
    /// What the user should be told.
    pub notices: Vec<String>,
}

/// What is worth remembering of one queue between passes.
#[derive(Default)]
struct Line {
    waiting: VecDeque<Entry>,
    /// When it was listed, and what the folder's time was then.
    listed: Option<(Instant, Option<SystemTime>)>,
    idle_since: Option<Instant>,
    last_error: Option<String>,
}

/// One queue during one pass.
struct Turn<'a> {
    spool: &'a Spool,
    view: &'a View,
    line: &'a mut Line,
    progress: Progress,
    notices: &'a mut Vec<String>,
}

impl Drainer {
    /// Returns how soon another pass is wanted; `None` if every queue is empty.
    pub fn pass(&mut self, view: &View, config: &Config) -> Option<Duration> {
        let mut lock = log::failure("drain.failed", Lock::open(LOCK))?;
        let passed = lock.hold(Duration::ZERO, || {
            let next = log::failure("drain.failed", requests::review(view, config)).flatten();
            let spools = Spool::all();
            self.lines.retain(|name, _| spools.iter().any(|spool| spool.name == *name));
            spools.iter().filter_map(|spool| self.serve(spool, view, config)).chain(next).min()
        });
        log::failure("drain.failed", passed)?.unwrap_or(Some(SOON))
    }

    /// A queue that fails holds up no other.
    fn serve(&mut self, spool: &Spool, view: &View, config: &Config) -> Option<Duration> {
        let (line, before) = (self.lines.entry(spool.name.clone()).or_default(), Progress::load(spool));
        let mut turn = Turn { spool, view, line, progress: before.clone(), notices: &mut self.notices };
        let next = turn.run(config).and_then(|next| {
            if turn.progress == before { Ok(next) } else { turn.progress.save(spool).map(|()| next) }
        });
        let error = next.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|&error| Some(error) != turn.line.last_error.as_ref()) {
            log!(ERROR, "drain.failed", queue = spool.name, error = error);
        }
        turn.line.last_error = error;
        next.unwrap_or(Some(LATER))
    }
}

impl Turn<'_> {
    fn run(&mut self, config: &Config) -> Result<Option<Duration>> {
        let flying = self.follow_flight()?;
        let unsettled = self.list()?;
        let Some(oldest) = self.spool.in_flight().first().or(self.line.waiting.front()).cloned() else {
            self.progress = Progress::default();
            if self.spool.name != SECRETARY && self.spool.receiver(self.view).is_none() {
                self.spool.retire();
            }
            return Ok(unsettled.then_some(LATER));
        };
        if clock::since(oldest.at) > config.queue.stuck_after
            && !std::mem::replace(&mut self.progress.alerted, true)
        {
            let (count, age) =
                (text::count(self.spool.depth(), "message"), text::age(clock::since(oldest.at)));
            self.notices
                .push(format!("a queue is stuck: {count}, the oldest for {age}; `supervise queue` says why"));
        }
        match flying {
            Some(next) => Ok(Some(next)),
            None if self.set_aside_if_gone(&oldest)? => Ok(Some(SOON)),
            None => self.launch().map(Some),
        }
    }

    /// Brings `waiting` up to date. True if a file is still being written.
    fn list(&mut self) -> Result<bool> {
        let changed = self.spool.changed();
        // What is new goes to the back, so a long queue need not be listed for every message.
        let is_fresh = |(at, then): (Instant, _)| {
            self.line.waiting.len() > 4 * BATCH && (then == changed || at.elapsed() < 5 * LATER)
        };
        if self.line.listed.is_some_and(is_fresh) {
            return Ok(false);
        }
        let known =
            if self.line.waiting.len() > 4 * BATCH { self.line.waiting.make_contiguous() } else { &mut [] };
        let scan = self.spool.scan(known);
        (self.line.waiting, self.line.listed) = (scan.sound.into(), Some((Instant::now(), changed)));
        for (path, why) in &scan.unsound {
            log::failure("drain.failed", self.spool.set_aside(path, why));
        }
        Ok(scan.unsettled)
    }

    fn has_receipt(&self, id: &str) -> bool {
        let mark = format!("{}{id}", receipts::MARK);
        let is_recorded = |(client, file): &(String, std::path::PathBuf)| {
            clients::named(client).is_some_and(|client| clients::has_prompt(client, file, &mark))
        };
        receipts::end(id) == Some(End::Confirmed)
            || receipts::was_heard(id, &self.progress.listeners)
            || self.progress.histories.iter().any(is_recorded)
    }

    fn confirm(&mut self, entry: &Entry) -> Result<()> {
        self.spool.end(entry, End::Confirmed)?;
        self.progress.attempts.remove(&entry.id);
        (self.progress.alerted, self.progress.not_before) = (false, None);
        Ok(())
    }

    /// Notes where this agent's receipts turn up. False if it can give none.
    fn listen_to(&mut self, agent: &Agent) -> bool {
        let Some(instance) = agent.instance() else { return false };
        for listener in [instance.process.key(), agent.client.name().into()] {
            if !self.progress.listeners.contains(&listener) {
                self.progress.listeners.push(listener);
            }
        }
        let transcript =
            agent.record.as_ref().and_then(|record| record.said.transcript.as_ref()).map(Into::into);
        let files: Vec<_> = agent.client.histories(&instance).into_iter().chain(transcript).collect();
        let can_tell = agent.record.is_some() || !files.is_empty();
        self.progress.histories.extend(files.into_iter().map(|file| (agent.client.name().into(), file)));
        can_tell
    }

    /// `Some` while messages are still in flight.
    fn follow_flight(&mut self) -> Result<Option<Duration>> {
        let (mut entries, view) = (self.spool.in_flight(), self.view);
        let flight = self.progress.flight.clone();
        let agent = match &flight {
            Some(flight) => view.agents.iter().find(|agent| agent.process.as_ref() == Some(&flight.receiver)),
            None => self.spool.receiver(view),
        };
        let can_tell = !entries.is_empty() && agent.is_some_and(|agent| self.listen_to(agent));
        for entry in entries.extract_if(.., |entry| self.has_receipt(&entry.id)).collect::<Vec<_>>() {
            self.confirm(&entry)?;
        }
        let next = match (flight, entries.is_empty()) {
            (_, true) => Next::Confirm,
            (None, _) => Next::PutBack,
            (Some(flight), _) => delivery::step(self.observe(&flight, agent, &entries, can_tell)),
        };
        match (next, &mut self.progress.flight) {
            (Next::WaitFor(what), Some(flight)) => {
                flight.waits_for = what.into();
                return Ok(Some(if clock::since(flight.last_key) < 2 * LATER { SOON } else { LATER }));
            }
            (Next::PressEnter, Some(flight)) => {
                (flight.enters, flight.last_key) = (flight.enters + 1, clock::now());
                // The key follows the look at once: the time between them is the race that remains.
                let pressed = agent.and_then(|agent| agent.pane.as_ref()).map(tmux::press_enter);
                self.progress.save(self.spool)?;
                pressed.transpose().context("cannot press Enter")?;
                return Ok(Some(SOON));
            }
            (Next::Confirm, _) => entries.iter().try_for_each(|entry| self.confirm(entry))?,
            _ => self.put_back(&entries, "no receipt came")?,
        }
        (self.progress.flight, self.line.idle_since) = (None, None);
        if self.progress.attempts.is_empty() {
            self.progress = Progress { alerted: self.progress.alerted, ..Progress::default() };
        }
        Ok(None)
    }

    fn observe(&mut self, flight: &Flight, agent: Option<&Agent>, entries: &[Entry], can_tell: bool) -> Seen {
        let is_idle = agent.is_some_and(|agent| agent.state.is_at_rest() || agent.state == State::Background);
        self.line.idle_since = is_idle.then(|| self.line.idle_since.unwrap_or_else(Instant::now));
        let (input, shown) = match agent {
            _ if !flight.is_typed => (InputBox::NotUsed, String::new()),
            Some(agent) => reach::input_box(agent, self.view, &prompt(entries, flight)),
            None => (InputBox::Unsafe, String::new()),
        };
        // A quick turn is over before it can be seen, but leaves its prompt above the emptied box.
        let took_turn = agent.is_some_and(|agent| agent.state == State::Working)
            || entries.last().is_some_and(|entry| shown.contains(&entry.id));
        Seen {
            receipt: false,
            receiver: if flight.receiver.is_gone() {
                Receiver::Gone
            } else {
                self.line.idle_since.map_or(Receiver::Occupied, |since| Receiver::IdleFor(since.elapsed()))
            },
            input,
            enters: flight.enters,
            since_last_key: clock::since(flight.last_key),
            turn_is_the_only_sign: !can_tell && took_turn,
        }
    }

    fn put_back(&mut self, entries: &[Entry], why: &str) -> Result<()> {
        let attempt = self.progress.flight.take().map_or(1, |flight| flight.attempt);
        self.progress.not_before =
            Some(clock::now() + Duration::from_secs((1 << (attempt - 1).min(6)).min(60)));
        self.line.listed = None;
        for entry in entries {
            self.spool.put_back(entry)?;
            log!(WARN, "message.returned", id = entry.id, attempt = attempt, reason = why);
        }
        Ok(())
    }

    /// The secretary's messages wait for its successor. Another agent has none.
    fn set_aside_if_gone(&mut self, oldest: &Entry) -> Result<bool> {
        let addressee =
            || Message::read(&oldest.path).ok().and_then(|message| message.to.zip(message.receiver));
        let Some((name, _)) =
            (self.spool.name != SECRETARY).then(addressee).flatten().filter(|(_, process)| process.is_gone())
        else {
            return Ok(false);
        };
        let (heard, unheard): (Vec<Entry>, Vec<Entry>) =
            self.spool.scan(&[]).sound.into_iter().partition(|entry| self.has_receipt(&entry.id));
        heard.iter().try_for_each(|entry| self.confirm(entry))?;
        unheard.iter().try_for_each(|entry| self.spool.set_aside(&entry.path, "its receiver has exited"))?;
        self.line.waiting.clear();
        let count = text::count(unheard.len(), "message");
        self.notices.extend((!unheard.is_empty()).then(|| {
            format!("{name} exited with {count} undelivered, now set aside; see `supervise queue`")
        }));
        Ok(true)
    }

    /// Claims the oldest messages and sends them, if the receiver is ready.
    fn launch(&mut self) -> Result<Duration> {
        // A receipt can come late, and one that has come must prevent the repeat.
        while let Some(entry) = self
            .line
            .waiting
            .front()
            .filter(|entry| self.progress.attempts.contains_key(&entry.id) && self.has_receipt(&entry.id))
            .cloned()
        {
            self.confirm(&entry)?;
            self.line.waiting.pop_front();
        }
        let Some(first) = self.line.waiting.front().filter(|_| !self.progress.is_backing_off()) else {
            return Ok(LATER / 2);
        };
        let (agent, attempt) =
            (self.spool.receiver(self.view), self.progress.attempts.get(&first.id).unwrap_or(&0) + 1);
        // Every third attempt is typed, in case the inbox is what fails.
        let is_task = attempt == 1 && Message::read(&first.path).is_ok_and(|message| message.is_first_prompt);
        let way = reach::way_in(agent, self.view, attempt % 3 == 0 || is_task);
        // A client opens its inbox before it draws its input box.
        if is_task
            && matches!(way, Ok(Way::Inbox(_)))
            && agent.is_some_and(|agent| clock::since(agent.since) < 3 * LATER)
        {
            return Ok(SOON);
        }
        let (Ok(way), Some((agent, receiver))) =
            (way, agent.and_then(|agent| Some((agent, agent.process.clone()?))))
        else {
            return Ok(LATER);
        };
        let is_typed = matches!(way, Way::Paste(_));
        let (flight, batch) = (
            Flight {
                receiver,
                is_typed,
                attempt,
                enters: 0,
                last_key: clock::now(),
                waits_for: "a receipt".into(),
            },
            self.next_batch()?,
        );
        if batch.is_empty() {
            return Ok(SOON);
        }
        self.listen_to(agent);
        batch.iter().for_each(|entry| *self.progress.attempts.entry(entry.id.clone()).or_default() += 1);
        self.progress.flight = Some(flight.clone());
        self.progress.save(self.spool)?;
        batch.iter().try_for_each(|entry| self.spool.claim(entry))?;
        let entries = self.spool.in_flight();
        let sent = match &way {
            Way::Inbox(socket) => agent
                .client
                .post(socket, &prompt(&entries, &flight))
                .map_err(|error| (error.to_string(), true)),
            // After a time-out the paste may yet happen, so the messages stay in flight.
            Way::Paste(pane) => tmux::paste(pane, &prompt(&entries, &flight))
                .map_err(|error| (error.to_string(), error == tmux::Error::Refused)),
        };
        match sent {
            Ok(()) => entries.iter().for_each(|entry| {
                log!(
                    INFO,
                    "message.sent",
                    id = entry.id,
                    to = agent.label(),
                    way = if is_typed { "paste" } else { "inbox" },
                    attempt = attempt
                )
            }),
            Err((why, true)) => self.put_back(&entries, &why)?,
            Err((why, false)) => log!(ERROR, "message.send-failed", to = agent.label(), error = why),
        }
        self.progress.flight.iter_mut().for_each(|flight| flight.last_key = clock::now());
        Ok(if is_typed { delivery::BEFORE_ENTER } else { SOON })
    }

    fn next_batch(&mut self) -> Result<Vec<Entry>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(entry) = self.line.waiting.pop_front_if(|_| batch.len() < BATCH && bytes < BATCH_BYTES)
        {
            match Message::read(&entry.path) {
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
}

fn prompt(entries: &[Entry], flight: &Flight) -> String {
    let texts = entries
        .iter()
        .filter_map(|entry| Some((entry.id.as_str(), Message::read(&entry.path).ok()?.full_text())));
    frame::prompt(&texts.collect::<Vec<_>>(), flight.attempt, flight.is_typed)
}
