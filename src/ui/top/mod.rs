//! `supervise top`: its state and its loop.

mod draw;
mod keys;

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Result, ensure};
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::widgets::TableState;

use super::colour;
use crate::api::Host;
use crate::model::question::{Screens, Status};
use crate::model::refusal::Refusal;
use crate::model::request::Decision;
use crate::model::status::{AgentView, Overview};

const REFRESH: Duration = Duration::from_millis(250);

/// What other threads send. They make the requests, so that a stopped server never freezes the keys.
enum Update {
    Overview(Overview),
    /// The result of an action, or why there is no overview.
    Message(String),
}

/// A mode names its agent by id, because the list may be reordered before the next key.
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
    host: &'static dyn Host,
    overview: Overview,
    selected: Option<String>,
    table: TableState,
    mode: Mode,
    /// The result of the last action.
    message: String,
    colour: bool,
    updates: Sender<Update>,
}

fn fetch(host: &dyn Host, selected: Option<String>) -> Result<Overview, Refusal> {
    host.request(Status { memory: true, screens: Screens::Selected(selected), ..Status::default() })
}

/// Sends an overview at each interval, and at once when another agent is selected.
fn refresh(host: &dyn Host, selections: &Receiver<Option<String>>, updates: &Sender<Update>) {
    let mut selected = None;
    loop {
        if let Ok(first) = selections.recv_timeout(REFRESH) {
            selected = selections.try_iter().last().unwrap_or(first);
        }
        let update = match fetch(host, selected.clone()) {
            Ok(overview) => Update::Overview(overview),
            Err(refusal) => Update::Message(refusal.message),
        };
        if updates.send(update).is_err() {
            return;
        }
    }
}

pub fn run(host: &'static dyn Host) -> Result<()> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    ensure!(has_terminal, "top needs a terminal\nhint: `supervise status` prints the same once");
    let ((updates, inbox), (select, selections)) = (mpsc::channel(), mpsc::channel());
    let mut top = Top {
        host,
        overview: fetch(host, None)?,
        selected: None,
        table: TableState::default(),
        mode: Mode::Browsing,
        message: String::new(),
        colour: colour::is_wanted(),
        updates: updates.clone(),
    };
    std::thread::spawn(move || refresh(host, &selections, &updates));
    let mut terminal = ratatui::try_init()?;
    let _ = ratatui::crossterm::execute!(std::io::stdout(), event::EnableBracketedPaste);
    let ended = top.serve(&mut terminal, &inbox, &select);
    let _ = ratatui::crossterm::execute!(std::io::stdout(), event::DisableBracketedPaste);
    ratatui::restore();
    ended
}

impl Top {
    fn serve(
        &mut self,
        terminal: &mut ratatui::DefaultTerminal,
        inbox: &Receiver<Update>,
        select: &Sender<Option<String>>,
    ) -> Result<()> {
        let mut is_stale = true;
        loop {
            let before = self.selected.clone();
            for update in inbox.try_iter() {
                match update {
                    Update::Overview(overview) => self.overview = overview,
                    Update::Message(message) => self.message = message,
                }
                is_stale = true;
            }
            if self.agent().is_none() {
                self.selected = self.overview.agents.first().map(|agent| agent.entry.id.clone());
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
        self.overview.agents.iter().position(|agent| Some(&agent.entry.id) == self.selected.as_ref())
    }

    fn agent(&self) -> Option<&AgentView> {
        self.overview.agents.get(self.position()?)
    }

    /// The id and the text of the selected agent's request, if it can be answered from here.
    fn request(&self) -> Option<(&String, &String)> {
        let request = self.agent()?.request.as_ref()?;
        Some((&request.id, request.text.as_ref()?))
    }
}
