//! What the pages show: looked at once for all of them, and only while one is open.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::engine::approvals::request::Request;
use crate::engine::config::Config;
use crate::engine::queue::{self, receipts};
use crate::engine::sync;
use crate::engine::{approvals, launch, proposals};
use crate::observe::agent::Agent;
use crate::observe::preview;
use crate::observe::snapshot::Query;
use crate::observe::snapshot::Snapshot;
use crate::sys::tmux::{Pane, ansi};
use crate::sys::{store, text};
use crate::ui::cli::status;
use crate::watcher;

const REFRESH: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Wall {
    tiles: BTreeMap<String, Tile>,
    /// What belongs to no tile.
    general: Value,
}

#[derive(Clone)]
struct Tile {
    facts: Value,
    capture: String,
    rows: Arc<Vec<Value>>,
}

impl Wall {
    /// What a page that has `old` lacks; `None` if nothing.
    pub fn since(&self, old: Option<&Self>) -> Option<Value> {
        let mut change = Map::new();
        let tiles = self
            .tiles
            .iter()
            .filter_map(|(id, tile)| Some((id.clone(), tile.since(old.and_then(|old| old.tiles.get(id)))?)));
        let gone = old.iter().flat_map(|old| old.tiles.keys()).filter(|id| !self.tiles.contains_key(*id));
        let tiles: Map<_, _> = tiles.chain(gone.map(|id| (id.clone(), Value::Null))).collect();
        // The browser's clock may be another machine's.
        change.extend(old.is_none().then(|| ("now".into(), json!(crate::sys::clock::now()))));
        change.extend((!tiles.is_empty()).then(|| ("tiles".into(), tiles.into())));
        change.extend(
            old.is_none_or(|old| old.general != self.general)
                .then(|| ("general".into(), self.general.clone())),
        );
        (!change.is_empty()).then(|| change.into())
    }
}

impl Tile {
    fn since(&self, old: Option<&Self>) -> Option<Value> {
        let mut change = Map::new();
        change.extend(
            old.is_none_or(|old| old.facts != self.facts).then(|| ("facts".into(), self.facts.clone())),
        );
        if old.is_none_or(|old| old.capture != self.capture) {
            let is_new = |(n, row): &(usize, &Value)| old.is_none_or(|old| old.rows.get(*n) != Some(row));
            let rows: Map<_, _> = self
                .rows
                .iter()
                .enumerate()
                .filter(is_new)
                .map(|(n, row)| (n.to_string(), row.clone()))
                .collect();
            change.extend([("length".into(), self.rows.len().into()), ("rows".into(), rows.into())]);
        }
        (!change.is_empty()).then(|| change.into())
    }
}

/// `[text, foreground, background, attributes]` for each run, or the text alone where it has no style.
fn encode(row: &ansi::Row) -> Value {
    let colour = |colour| match colour {
        Some(ansi::Colour::Indexed(index)) => json!(index),
        Some(ansi::Colour::Rgb(red, green, blue)) => json!(format!("#{red:02x}{green:02x}{blue:02x}")),
        None => Value::Null,
    };
    let run = |(style, text): &(ansi::Style, String)| {
        let attributes = [
            (style.bold, 'b'),
            (style.dim, 'd'),
            (style.italic, 'i'),
            (style.underline, 'u'),
            (style.inverse, 'r'),
        ];
        let attributes: String =
            attributes.into_iter().filter_map(|(is_on, letter)| is_on.then_some(letter)).collect();
        if *style == ansi::Style::default() {
            json!(text)
        } else {
            json!([text, colour(style.foreground), colour(style.background), attributes])
        }
    };
    row.0.iter().map(run).collect()
}

/// The handle on the thread that looks.
pub struct Feed {
    walls: watch::Sender<Arc<Wall>>,
    /// Wakes it, perhaps with an agent's id and that of a message to follow.
    nudges: Sender<Option<(String, String)>>,
}

impl Feed {
    pub fn start(is_persons: bool) -> Self {
        let (walls, (nudges, nudged)) = (watch::Sender::new(Arc::default()), mpsc::channel());
        let poller = Poller {
            walls: walls.clone(),
            is_persons,
            panes: Vec::new(),
            sent: HashMap::new(),
            progress: None,
        };
        std::thread::spawn(move || poller.run(&nudged));
        Self { walls, nudges }
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Wall>> {
        (self.walls.subscribe(), self.hurry()).0
    }

    pub fn hurry(&self) {
        let _ = self.nudges.send(None);
    }

    pub fn follow(&self, agent: String, message: String) {
        let _ = self.nudges.send(Some((agent, message)));
    }
}

struct Poller {
    walls: watch::Sender<Arc<Wall>>,
    is_persons: bool,
    /// Those of the last look, whose screens come with the next listing.
    panes: Vec<Pane>,
    /// The last message sent from a page to each agent.
    sent: HashMap<String, String>,
    /// What undelivered messages wait for. Finding out costs a call of its own, so it is done less often.
    progress: Option<(Instant, Vec<queue::Listed>)>,
}

impl Poller {
    fn run(mut self, nudged: &Receiver<Option<(String, String)>>) {
        let mut rest = Duration::ZERO;
        loop {
            let is_watched = self.walls.receiver_count() > 0;
            let first = if is_watched { nudged.recv_timeout(rest).ok() } else { nudged.recv().ok() };
            self.sent.extend(first.into_iter().chain(nudged.try_iter()).flatten());
            if self.walls.receiver_count() > 0 {
                let began = Instant::now();
                let wall = self.look();
                self.walls.send_replace(wall.into());
                // However many agents there are, looking takes at most half of our time.
                rest = REFRESH.saturating_sub(began.elapsed()).max(began.elapsed());
            }
        }
    }

    fn look(&mut self) -> Wall {
        let (snapshot, old) =
            (sync::refresh(Query { screens: &self.panes, ..Query::default() }), self.walls.borrow().clone());
        if watcher::running().is_none() && watcher::has_work(&snapshot) {
            store::log::failure("watch.failed", watcher::ensure());
        }
        self.panes = snapshot.agents.iter().filter_map(preview::pane).cloned().collect();
        self.sent.retain(|agent, _| snapshot.by_id(agent).is_some());
        if self.sent.values().any(|id| receipts::end(id).is_none())
            && self.progress.as_ref().is_none_or(|(at, _)| at.elapsed() > 4 * REFRESH)
        {
            self.progress = Some((Instant::now(), queue::list(&snapshot)));
        }
        let tile = |agent: &Agent| {
            let old = old.tiles.get(&agent.id);
            // An agent that has left its pane to the user keeps the last screen that was its own.
            let capture = preview::pane(agent)
                .and_then(|pane| snapshot.servers.screen(pane))
                .or(old.map(|old| &*old.capture))
                .unwrap_or_default();
            let same = old.filter(|old| old.capture == capture).map(|old| old.rows.clone());
            let rows = same.unwrap_or_else(|| Arc::new(ansi::parse(capture).iter().map(encode).collect()));
            (agent.id.clone(), Tile { facts: self.facts(&snapshot, agent), capture: capture.into(), rows })
        };
        let proposals = proposals::pending().into_iter().filter(|_| self.is_persons);
        let general = json!({
            "queued": queue::depth(),
            "problems": status::problems(&snapshot, &Config::load()),
            "proposals": proposals.map(|proposal| proposal.to_json()).collect::<Vec<_>>(),
            "clients": launch::installed().map(|client| client.name()).collect::<Vec<_>>(),
            "folder": store::shown(&std::env::current_dir().unwrap_or_default()),
        });
        Wall { tiles: snapshot.agents.iter().map(tile).collect(), general }
    }

    fn facts(&self, snapshot: &Snapshot, agent: &Agent) -> Value {
        let request = agent.request_id().map(|id| match Request::waiting(&id).filter(|_| self.is_persons) {
            Some(request) => json!({"id": id, "text": request.permission.shown(), "is_question": request.permission.is_question}),
            None => json!({"id": id, "hint": approvals::where_to_answer(agent)}),
        });
        let message = self.sent.get(&agent.id).map(|id| {
            let listed = self.progress.iter().flat_map(|(_, all)| all).find(|message| message.id == *id);
            match (receipts::end(id), listed) {
                (Some(receipts::End::Confirmed), _) => "delivered".into(),
                (Some(end), _) => end.name().into(),
                (None, Some(message)) => format!("waits for {}", message.waits_for),
                (None, None) => "queued".to_owned(),
            }
        });
        json!({
            "name": agent.name,
            "team": agent.team_name(),
            "group": agent.team.as_ref().map(|team| format!("{} {:?}", team.name, team.lead_pid)),
            "role": agent.role_name(),
            "client": agent.client.name(),
            "place": agent.whereabouts(),
            "width": agent.pane.as_ref().map(|pane| pane.width),
            "state": agent.state,
            "since": agent.since,
            "reason": text::line(&agent.reason, 600),
            "marks": status::marks(agent),
            "orphan": agent.is_orphan() && !agent.kept && !agent.secretary,
            "relays": snapshot.only_relays(agent),
            "request": request,
            "message": message,
        })
    }
}
