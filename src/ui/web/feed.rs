//! Keeps the wall current: once for all pages, and only while one is open.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::wall::{Tile, Wall};
use crate::api::Host;
use crate::model::message::{End, MessageEntry};
use crate::model::question::{LaunchDefaults, Receipt, Screens, Status};
use crate::model::refusal::Refusal;
use crate::model::status::AgentView;
use crate::sys::text;

const REFRESH: Duration = Duration::from_millis(250);
/// Finding out what messages wait for costs a call to tmux of its own.
const MESSAGES_REFRESH: Duration = Duration::from_secs(1);
/// Finding servers in unusual places, whose orphans a clean-up should offer, costs a scan of every process.
const SERVERS_REFRESH: Duration = Duration::from_secs(10);

/// A message that was sent from a page.
struct Sent {
    agent: String,
    message: String,
}

/// The handle on the thread that polls.
pub struct Feed {
    walls: watch::Sender<Arc<Wall>>,
    wake: Sender<Option<Sent>>,
}

impl Feed {
    pub fn start(host: &'static dyn Host, can_answer: bool) -> Self {
        let (walls, (wake, wakes)) = (watch::Sender::new(Arc::default()), mpsc::channel());
        let poller = Poller {
            host,
            walls: walls.clone(),
            can_answer,
            sent: HashMap::new(),
            messages: Vec::new(),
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
    pub fn follow(&self, agent: String, message: String) {
        let _ = self.wake.send(Some(Sent { agent, message }));
    }
}

struct Poller {
    host: &'static dyn Host,
    walls: watch::Sender<Arc<Wall>>,
    can_answer: bool,
    /// The last message sent from a page to each agent, by the agent's id.
    sent: HashMap<String, String>,
    /// The undelivered messages, as last listed.
    messages: Vec<MessageEntry>,
    messages_due: Instant,
    servers_due: Instant,
}

impl Poller {
    fn run(mut self, wakes: &Receiver<Option<Sent>>) {
        let mut pause = Duration::ZERO;
        loop {
            let is_watched = self.walls.receiver_count() > 0;
            let first = if is_watched { wakes.recv_timeout(pause).ok() } else { wakes.recv().ok() };
            let sent = first.into_iter().chain(wakes.try_iter()).flatten();
            self.sent.extend(sent.map(|sent| (sent.agent, sent.message)));
            if self.walls.receiver_count() > 0 {
                let began = Instant::now();
                let wall = self.poll().unwrap_or_else(|refusal| Wall {
                    general: json!({"problems": [refusal.message], "proposals": [], "clients": []}),
                    ..Wall::default()
                });
                self.walls.send_replace(wall.into());
                // However many agents there are, polling takes at most half of our time.
                pause = REFRESH.saturating_sub(began.elapsed()).max(began.elapsed());
            }
        }
    }

    fn poll(&mut self) -> Result<Wall, Refusal> {
        let is_undelivered = self.sent.values().any(|id| self.receipt(id).is_none());
        let mut overview = self.host.request(Status {
            memory: false,
            all_servers: take_if_due(&mut self.servers_due, SERVERS_REFRESH),
            messages: is_undelivered && take_if_due(&mut self.messages_due, MESSAGES_REFRESH),
            screens: Screens::All,
        })?;
        if let Some(messages) = overview.messages.take() {
            self.messages = messages;
        }
        self.sent.retain(|id, _| overview.agents.iter().any(|agent| agent.entry.id == *id));
        let form = self.host.request(LaunchDefaults)?;
        let general = json!({
            "queued": overview.queue_depth,
            "lost": overview.lost_line(),
            "problems": overview.problems,
            "shared_trees": overview.shared_trees,
            "proposals": if self.can_answer { &overview.proposals[..] } else { &[] },
            "clients": form.clients,
            "folder": form.folder.short,
        });
        let old = self.walls.borrow().clone();
        let tile = |agent: AgentView| {
            let tile = Tile::new(self.facts(&agent), agent.screen, old.tiles.get(&agent.entry.id));
            (agent.entry.id, tile)
        };
        Ok(Wall { tiles: overview.agents.into_iter().map(tile).collect(), general })
    }

    fn receipt(&self, id: &str) -> Option<End> {
        self.host.request(Receipt { id: id.into(), timeout: Duration::ZERO }).ok()?
    }

    fn delivery(&self, id: &str) -> String {
        match (self.receipt(id), self.messages.iter().find(|message| message.id == id)) {
            (Some(End::Confirmed), _) => "delivered".into(),
            (Some(end), _) => end.name().into(),
            (None, Some(message)) => format!("waits for {}", message.waits_for),
            (None, None) => "queued".into(),
        }
    }

    fn facts(&self, agent: &AgentView) -> Value {
        let entry = &agent.entry;
        let request = agent.request.as_ref().map(|request| match &request.text {
            Some(text) if self.can_answer => {
                json!({"id": request.id, "text": text, "is_question": request.is_question})
            }
            _ => json!({"id": request.id, "hint": request.hint}),
        });
        json!({
            "name": entry.name,
            "full_name": agent.full_name,
            "team": entry.team,
            "team_label": agent.team_label,
            "group": entry.team.as_ref().map(|team| format!("{team} {:?}", agent.lead_pid)),
            "role": entry.role,
            "client": entry.client,
            "place": agent.whereabouts,
            "width": agent.width,
            "state": entry.state,
            "since": entry.since,
            "reason": text::line(&entry.reason, 600),
            "marks": agent.marks,
            "orphan": agent.is_closable_orphan,
            "relays": entry.only_relays,
            "request": request,
            "message": self.sent.get(&entry.id).map(|id| self.delivery(id)),
        })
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
