//! Keeps the wall current: once for all pages, and only while one is open.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::facts;
use super::wall::{Tile, Wall};
use crate::api::{Host, Options};
use crate::model::action::Actor;
use crate::model::id::AgentId;
use crate::model::message::{MessageEnd, MessageEntry, MessageState};
use crate::model::question::{LaunchDefaults, Receipt, Screens, Status};
use crate::model::status::AgentView;
use crate::sys::refusal::Refusal;

const REFRESH: Duration = Duration::from_millis(250);
/// Finding out what messages wait for costs a call to tmux of its own.
const MESSAGES_REFRESH: Duration = Duration::from_secs(1);
/// Finding servers in unusual places, whose orphans a clean-up should offer, costs a scan of every process.
const SERVERS_REFRESH: Duration = Duration::from_secs(10);

/// Saves finding out who asks, for a question that anyone may ask.
const ANYONE: Options = Options { actor: Some(Actor::Agent), dry_run: false };

/// A message that was sent from a page.
struct PageMessage {
    agent: AgentId,
    message: String,
}

/// The handle on the thread that polls.
pub struct Feed {
    walls: watch::Sender<Arc<Wall>>,
    wake: Sender<Option<PageMessage>>,
}

impl Feed {
    pub fn start(host: &'static dyn Host, is_person: bool) -> Self {
        let (walls, (wake, wakes)) = (watch::Sender::new(Arc::default()), mpsc::channel());
        let poller = Poller {
            host,
            walls: walls.clone(),
            is_person,
            sent: HashMap::new(),
            messages: Vec::new(),
            depth: 0,
            messages_due: Instant::now(),
            servers_due: Instant::now(),
        };
        std::thread::spawn(move || poller.run(&wakes));
        Self { walls, wake }
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Wall>> {
        let receiver = self.walls.subscribe();
        self.refresh_now();
        receiver
    }

    pub fn refresh_now(&self) {
        let _ = self.wake.send(None);
    }

    /// Shows on the agent's tile what becomes of the message.
    pub fn follow(&self, agent: AgentId, message: String) {
        let _ = self.wake.send(Some(PageMessage { agent, message }));
    }
}

struct Poller {
    host: &'static dyn Host,
    walls: watch::Sender<Arc<Wall>>,
    is_person: bool,
    /// The last message sent from a page to each agent, by the agent's id.
    sent: HashMap<AgentId, String>,
    /// The undelivered messages, as last listed.
    messages: Vec<MessageEntry>,
    /// How many were queued at the last poll.
    depth: usize,
    messages_due: Instant,
    servers_due: Instant,
}

impl Poller {
    fn run(mut self, wakes: &Receiver<Option<PageMessage>>) {
        let mut pause = Duration::ZERO;
        loop {
            let is_watched = self.walls.receiver_count() > 0;
            let first = if is_watched { wakes.recv_timeout(pause).ok() } else { wakes.recv().ok() };
            if first.is_some() {
                self.messages_due = Instant::now();
            }
            let sent = first.into_iter().chain(wakes.try_iter()).flatten();
            self.sent.extend(sent.map(|sent| (sent.agent, sent.message)));
            if self.walls.receiver_count() > 0 {
                let began = Instant::now();
                // Without a new wall the pages soon say that theirs is out of date, and the next poll may work.
                if let Ok(Ok(wall)) = catch_unwind(AssertUnwindSafe(|| self.poll())) {
                    self.walls.send_replace(wall.into());
                }
                // However many agents there are, polling takes at most half of our time.
                pause = REFRESH.saturating_sub(began.elapsed()).max(began.elapsed());
            }
        }
    }

    fn poll(&mut self) -> Result<Wall, Refusal> {
        let mut overview = self.host.request(Status {
            memory: false,
            all_servers: take_if_due(&mut self.servers_due, SERVERS_REFRESH),
            messages: take_if_due(&mut self.messages_due, MESSAGES_REFRESH),
            screens: Screens::All,
        })?;
        if let Some(messages) = overview.messages.take() {
            self.messages = messages;
        }
        self.sent.retain(|id, _| overview.agents.iter().any(|agent| agent.entry.id == *id));
        if std::mem::replace(&mut self.depth, overview.queue_depth) != self.depth {
            self.messages_due = Instant::now();
        }
        let general =
            facts::general(&overview, &self.messages, self.host.request(LaunchDefaults)?, self.is_person);
        let old = self.walls.borrow().clone();
        let tile = |agent: AgentView| {
            let facts = facts::of_agent(&agent, self.delivery(&agent.entry.id), self.is_person);
            let tile = Tile::new(facts, agent.screen, old.tiles.get(&agent.entry.id));
            (agent.entry.id, tile)
        };
        Ok(Wall { tiles: overview.agents.into_iter().map(tile).collect(), general })
    }

    /// What the agent's oldest message waits for, or else how the last one from a page has fared.
    fn delivery(&self, agent: &AgentId) -> Option<String> {
        let mut its = self.messages.iter().filter(|message| message.agent.as_ref() == Some(agent));
        if let Some(message) =
            its.find(|message| matches!(message.state, MessageState::Queued | MessageState::InFlight))
        {
            return Some(format!("waits for {}", message.waits_for));
        }
        let id = self.sent.get(agent)?;
        match self.host.request_with(Receipt { id: id.clone(), timeout: Duration::ZERO }, ANYONE).ok()? {
            None => Some("queued".into()),
            Some(MessageEnd::Confirmed) => Some("delivered".into()),
            // Once a person has dropped it or sent it again, its end would be taken for a later message's.
            Some(end) => self.messages.iter().any(|message| message.id == *id).then(|| end.name().into()),
        }
    }
}

/// Whether `due` has come. If so, it is moved on by `interval`.
fn take_if_due(due: &mut Instant, interval: Duration) -> bool {
    let now = Instant::now();
    let is_due = now >= *due;
    if is_due {
        *due = now + interval;
    }
    is_due
}
