//! One page's connection. A browser allows a host only six plain connections, which six tabs would use up.
//!
//! The page gets a ticket every second, and shows one with each request. A request whose ticket has grown
//! old was held up on the way, and is refused: by now its sender has given up on it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::ws::{Message, WebSocket};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::actions::PageRequest;
use super::screen::PageScreen;
use super::site::Site;
use super::ticket::Ticket;
use super::typist::{PageInput, Typist};
use super::wall::Wall;
use crate::model::action::Target;
use crate::model::id::AgentId;
use crate::model::outcome::Progress;
use crate::model::question::FollowScreen;
use crate::sys::refusal::Refusal;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A page that is silent for this long has gone, and must not keep tmux being asked.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FromPage {
    /// Asks for a new ticket.
    Ping {
        serial: u64,
    },
    Act {
        serial: u64,
        ticket: u64,
        /// It is read apart, so that a bad one gets an error as its reply.
        action: Value,
        dry_run: bool,
    },
    /// The agent whose tile is enlarged.
    Enlarge(Option<AgentId>),
    Type {
        ticket: u64,
        input: PageInput,
    },
}

/// The screen of the enlarged tile. Its thread ends when this is dropped.
struct Enlarged {
    id: AgentId,
    screens: watch::Receiver<PageScreen>,
    sent: Option<PageScreen>,
}

struct Page {
    site: Arc<Site>,
    opened: Instant,
    replies: mpsc::UnboundedSender<Value>,
    typist: Typist,
    enlarged: Option<Enlarged>,
}

pub async fn serve(site: Arc<Site>, mut socket: WebSocket) {
    let (replies, mut outgoing) = mpsc::unbounded_channel();
    let _ = replies.send(json!({"address_lasts": site.address.is_kept}));
    let (mut walls, mut sent) = (site.feed.subscribe(), None::<Arc<Wall>>);
    let typist = Typist::start(site.clone(), replies.clone());
    let mut page = Page { site, opened: Instant::now(), replies, typist, enlarged: None };
    let (mut heard, mut polled, mut heartbeat) =
        (Instant::now(), Instant::now(), tokio::time::interval(HEARTBEAT));
    heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    while heard.elapsed() < LONGEST_SILENCE {
        let news = tokio::select! {
            received = socket.recv() => {
                heard = Instant::now();
                match received {
                    Some(Ok(Message::Text(text))) if let Ok(request) = serde_json::from_str(&text) => page.take(request),
                    Some(Ok(Message::Ping(_) | Message::Pong(_))) => None,
                    _ => return,
                }
            }
            Ok(()) = walls.changed() => {
                let wall = walls.borrow_and_update().clone();
                polled = Instant::now();
                wall.since(sent.replace(wall.clone()).as_deref()).map(|change| json!({"change": change}))
            }
            Some(frame) = next_frame(&mut page.enlarged) => Some(frame),
            reply = outgoing.recv() => reply,
            _ = heartbeat.tick() => {
                if !send(&mut socket, Message::Ping(Default::default())).await {
                    return;
                }
                Some(json!({"ticket": page.ticket(), "wall_age": polled.elapsed().as_millis()}))
            }
        };
        if let Some(news) = news
            && !send(&mut socket, news.to_string().into()).await
        {
            return;
        }
    }
}

async fn send(socket: &mut WebSocket, message: Message) -> bool {
    matches!(tokio::time::timeout(LONGEST_SILENCE, socket.send(message)).await, Ok(Ok(())))
}

async fn next_frame(enlarged: &mut Option<Enlarged>) -> Option<Value> {
    let Enlarged { id, screens, sent } = enlarged.as_mut()?;
    screens.changed().await.ok()?;
    let screen = screens.borrow_and_update().clone();
    Some(json!({"enlarged": id, "frame": screen.since(sent.replace(screen.clone()).as_ref())}))
}

impl Page {
    /// Milliseconds since the connection opened, so that the browser's clock plays no part.
    fn ticket(&self) -> u128 {
        self.opened.elapsed().as_millis()
    }

    fn read_ticket(&self, millis: u64) -> Ticket {
        Ticket(self.opened + Duration::from_millis(millis).min(self.opened.elapsed()))
    }

    /// Returns the reply, if there is one at once.
    fn take(&mut self, request: FromPage) -> Option<Value> {
        match request {
            FromPage::Ping { serial } => return Some(json!({"serial": serial, "ticket": self.ticket()})),
            FromPage::Act { serial, ticket, action, dry_run } => {
                let (site, replies, ticket) =
                    (self.site.clone(), self.replies.clone(), self.read_ticket(ticket));
                let done = tokio::task::spawn_blocking(move || {
                    ticket.check()?;
                    PageRequest::deserialize(action)?.run(&site, dry_run)
                });
                tokio::spawn(async move {
                    let done = done.await.map_err(anyhow::Error::from).flatten();
                    let mut reply =
                        done.unwrap_or_else(|error| json!({"error": Refusal::of(&error).without_commands()}));
                    reply["serial"] = serial.into();
                    replies.send(reply)
                });
            }
            FromPage::Enlarge(id) => self.enlarged = id.map(|id| self.enlarge(id)),
            FromPage::Type { ticket, input } => self.typist.take(self.read_ticket(ticket), input),
        }
        None
    }

    fn enlarge(&self, id: AgentId) -> Enlarged {
        let ((sender, screens), host) = (watch::channel(PageScreen::default()), self.site.host);
        let question = FollowScreen { target: Target::Id { id: id.clone() } };
        std::thread::spawn(move || {
            let mut listener = |progress| {
                if let Progress::Frame(frame) = progress {
                    sender.send_modify(|screen| *screen = screen.next(frame));
                }
                if sender.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            // It fails only while the agent's host cannot be reached.
            while host.follow(question.clone(), Default::default(), &mut listener).is_err()
                && !sender.is_closed()
            {
                std::thread::sleep(HEARTBEAT);
            }
        });
        Enlarged { id, screens, sent: None }
    }
}
