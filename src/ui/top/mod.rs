//! `supervise top`: the loop, and what each key does.

mod draw;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Result, ensure};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::widgets::TableState;

use super::cli::{self, Exit, answer, jump, out, status, stop};
use crate::engine::approvals::request::Request;
use crate::engine::config::Config;
use crate::engine::proposals::{self, Proposal};
use crate::engine::{approvals, queue};
use crate::model::request::Decision;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::preview;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::Table;
use crate::sys::tmux::ansi::{self, Row};

const REFRESH: Duration = Duration::from_millis(250);

/// One look at everything, made off the main thread so that a stopped server never freezes the keys.
struct Picture {
    snapshot: Snapshot,
    memory: Vec<Option<u64>>,
    problems: Vec<String>,
    queued: usize,
    /// The whole text of each request that can be answered from here, by its id.
    requests: HashMap<String, String>,
    proposals: Vec<Proposal>,
    /// The screen of the agent with this id.
    preview: Option<(String, Vec<Row>)>,
}

enum News {
    Picture(Box<Picture>),
    Outcome(String),
}

/// A question names its agent by id: the list may be reordered before it is answered.
enum Mode {
    Browsing,
    ConfirmingStop {
        id: String,
        label: String,
    },
    Composing {
        id: String,
        label: String,
        text: String,
    },
    /// A request or a proposal, shown whole. Its text is fixed here, so that a key answers what was read.
    Deciding {
        id: String,
        title: String,
        text: String,
        decision: Option<Decision>,
        scroll: u16,
    },
}

struct Top {
    picture: Picture,
    selected: Option<String>,
    table: TableState,
    mode: Mode,
    /// The result of the last action.
    message: String,
    colour: bool,
    news: Sender<News>,
}

impl Picture {
    fn take(selected: Option<&str>) -> Self {
        let (snapshot, table) = (cli::look(), Table::default());
        let shown = selected.and_then(|id| snapshot.by_id(id)).or(snapshot.agents.first());
        let preview = shown.and_then(|agent| {
            let capture = preview::capture(preview::host(&snapshot, agent))?;
            Some((agent.id.clone(), ansi::parse(&capture)))
        });
        let memory = snapshot.agents.iter().map(|agent| agent.memory(&table)).collect();
        Self {
            memory,
            preview,
            queued: queue::depth(),
            requests: snapshot
                .agents
                .iter()
                .filter_map(Agent::request_id)
                .filter_map(|id| Some((id.clone(), Request::waiting(&id)?.permission.shown())))
                .collect(),
            proposals: proposals::pending(),
            problems: status::problems(&snapshot, &Config::load()),
            snapshot,
        }
    }
}

pub fn run() -> Result<Exit> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    ensure!(has_terminal, "top needs a terminal\nhint: `supervise status` prints the same once");
    let ((news, inbox), (select, selections)) = (mpsc::channel(), mpsc::channel::<Option<String>>());
    let picture = Picture::take(None);
    let selected = picture.snapshot.agents.first().map(|agent| agent.id.clone());
    let (pictures, mut wanted) = (news.clone(), selected.clone());
    std::thread::spawn(move || {
        loop {
            wanted = selections
                .recv_timeout(REFRESH)
                .map_or(wanted, |first| selections.try_iter().last().unwrap_or(first));
            if pictures.send(News::Picture(Picture::take(wanted.as_deref()).into())).is_err() {
                break;
            }
        }
    });
    let mut top = Top {
        picture,
        selected,
        table: TableState::default(),
        mode: Mode::Browsing,
        message: String::new(),
        colour: out::wants_colour(),
        news,
    };
    let mut terminal = ratatui::try_init()?;
    let _ = ratatui::crossterm::execute!(std::io::stdout(), event::EnableBracketedPaste);
    let ended = top.serve(&mut terminal, &inbox, &select);
    let _ = ratatui::crossterm::execute!(std::io::stdout(), event::DisableBracketedPaste);
    ratatui::restore();
    ended.map(|()| Exit::Done)
}

impl Top {
    fn serve(
        &mut self,
        terminal: &mut ratatui::DefaultTerminal,
        inbox: &Receiver<News>,
        select: &Sender<Option<String>>,
    ) -> Result<()> {
        let mut is_stale = true;
        loop {
            let before = self.selected.clone();
            for news in inbox.try_iter() {
                match news {
                    News::Picture(picture) => self.picture = *picture,
                    News::Outcome(message) => self.message = message,
                }
                is_stale = true;
            }
            if self.agent().is_none() {
                self.selected = self.picture.snapshot.agents.first().map(|agent| agent.id.clone());
            }
            if std::mem::take(&mut is_stale) {
                terminal.draw(|frame| draw::draw(frame, self))?;
            }
            if event::poll(Duration::from_millis(30))? {
                is_stale = true;
                match event::read()? {
                    // Pasted text is never taken for keys.
                    Event::Paste(pasted) if let Mode::Composing { text, .. } = &mut self.mode => {
                        text.push_str(&pasted)
                    }
                    Event::Key(key) if key.kind == KeyEventKind::Press && !self.press(key) => {
                        return Ok(());
                    }
                    _ => {}
                }
            }
            if self.selected != before {
                select.send(self.selected.clone())?;
            }
        }
    }

    fn position(&self) -> Option<usize> {
        self.picture.snapshot.agents.iter().position(|agent| Some(&agent.id) == self.selected.as_ref())
    }

    fn agent(&self) -> Option<&Agent> {
        self.picture.snapshot.agents.get(self.position()?)
    }

    /// The id and the text of the selected agent's request, if it can be answered from here.
    fn request(&self) -> Option<(&String, &String)> {
        self.picture.requests.get_key_value(&self.agent()?.request_id()?)
    }

    fn step(&mut self, by: isize) {
        let agents = &self.picture.snapshot.agents;
        let to = self.position().unwrap_or(0).saturating_add_signed(by).min(agents.len().saturating_sub(1));
        self.selected = agents.get(to).map(|agent| agent.id.clone());
    }

    /// False to leave.
    fn press(&mut self, key: KeyEvent) -> bool {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return key.code != KeyCode::Char('c');
        }
        self.message.clear();
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key.code) {
            (Mode::ConfirmingStop { id, label }, KeyCode::Char('y')) => {
                self.in_background(format!("stopping {label}…"), move || stop::one(&id, "asked for in top"))
            }
            (Mode::ConfirmingStop { .. }, _) => {}
            (Mode::Deciding { id, decision: Some(decision), .. }, KeyCode::Char('y')) => {
                self.in_background("answering…".into(), move || {
                    let snapshot = cli::look();
                    answer::give(&snapshot, &Asker::of(&snapshot), &id, decision, "", false)
                })
            }
            (Mode::Deciding { id, title, text, decision, scroll }, code) => {
                let (decision, scroll) = match code {
                    KeyCode::Char('a') => (Some(Decision::Approve), scroll),
                    KeyCode::Char('d') => (Some(Decision::Deny), scroll),
                    KeyCode::Down | KeyCode::Char('j') => (decision, scroll.saturating_add(1)),
                    KeyCode::Up | KeyCode::Char('k') => (decision, scroll.saturating_sub(1)),
                    KeyCode::PageDown | KeyCode::Char(' ') => (decision, scroll.saturating_add(15)),
                    _ => return true,
                };
                self.mode = Mode::Deciding { id, title, text, decision, scroll };
            }
            (Mode::Composing { .. }, KeyCode::Esc) => {}
            (Mode::Composing { id, text, .. }, KeyCode::Enter) => {
                self.in_background("sending…".into(), move || send(&id, &text))
            }
            (Mode::Composing { id, label, mut text }, code) => {
                match code {
                    KeyCode::Char(c) => text.push(c),
                    KeyCode::Backspace => _ = text.pop(),
                    _ => {}
                }
                self.mode = Mode::Composing { id, label, text };
            }
            (Mode::Browsing, code) => return self.browse(code),
        }
        true
    }

    fn browse(&mut self, key: KeyCode) -> bool {
        match (key, self.agent()) {
            (KeyCode::Char('q') | KeyCode::Esc, _) => return false,
            (KeyCode::Down | KeyCode::Char('j'), _) => self.step(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.step(-1),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.step(isize::MIN),
            (KeyCode::End | KeyCode::Char('G'), _) => self.step(isize::MAX),
            (KeyCode::Enter, Some(agent)) => match jump::go(&self.picture.snapshot, agent) {
                Ok(None) => return false,
                Ok(Some(how)) => self.message = how,
                Err(error) => self.message = format!("{error:#}"),
            },
            (KeyCode::Char(key @ ('a' | 'd')), Some(agent)) => match self.request() {
                Some((id, text)) => {
                    let decision = Some(if key == 'a' { Decision::Approve } else { Decision::Deny });
                    self.mode = Mode::Deciding {
                        id: id.clone(),
                        title: format!("{} asks", agent.label()),
                        text: text.clone(),
                        decision,
                        scroll: 0,
                    }
                }
                None if agent.request_id().is_some() => {
                    let off = if Config::load().approvals.enabled {
                        ""
                    } else {
                        "approvals are off (supervise man approvals); "
                    };
                    self.message = format!("{off}{}", approvals::where_to_answer(agent))
                }
                None => self.message = format!("{} asks for nothing", agent.full_name()),
            },
            (KeyCode::Char('p'), _)
                if let Some(Proposal { id, by, preview, .. }) = self.picture.proposals.first() =>
            {
                self.mode = Mode::Deciding {
                    id: id.clone(),
                    title: format!("{by} proposes"),
                    text: preview.clone(),
                    decision: None,
                    scroll: 0,
                }
            }
            (KeyCode::Char('m'), Some(agent)) => {
                self.mode =
                    Mode::Composing { id: agent.id.clone(), label: agent.full_name(), text: String::new() }
            }
            (KeyCode::Char('s' | 'x'), Some(agent)) => {
                self.mode = Mode::ConfirmingStop { id: agent.id.clone(), label: agent.label() }
            }
            _ => {}
        }
        true
    }

    fn in_background(&mut self, meanwhile: String, work: impl FnOnce() -> Result<String> + Send + 'static) {
        self.message = meanwhile;
        let news = self.news.clone();
        std::thread::spawn(move || {
            news.send(News::Outcome(work().unwrap_or_else(|error| format!("{error:#}")))).ok()
        });
    }
}

fn send(id: &str, text: &str) -> Result<String> {
    let message = queue::send(queue::receiver(&cli::look(), id)?, text)?;
    Ok(format!("queued as {message}"))
}
