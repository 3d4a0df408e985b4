//! `supervise top`: its state and its loop.

mod draw;
mod keys;
mod mode;
mod preview;
mod requests;
mod review;
mod state;

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Result, ensure};
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::widgets::TableState;

use super::colour;
use crate::api::Host;
use crate::model::id::AgentId;
use crate::model::question::{Screens, Status};
use crate::model::status::Overview;
use crate::sys::refusal::{Refusal, refusal};
use mode::TopMode;
use state::{Top, TopUpdate};

const REFRESH: Duration = Duration::from_millis(250);

fn fetch(host: &dyn Host, selected: Option<AgentId>) -> Result<Overview, Refusal> {
    host.request(Status { screens: Screens::Selected(selected), ..Status::default() })
}

/// Sends an overview at each interval, and at once when another agent is selected.
fn refresh(host: &dyn Host, selections: &Receiver<Option<AgentId>>, updates: &Sender<TopUpdate>) {
    let mut selected = None;
    loop {
        if let Ok(first) = selections.recv_timeout(REFRESH) {
            selected = selections.try_iter().last().unwrap_or(first);
        }
        let update = match fetch(host, selected.clone()) {
            Ok(overview) => TopUpdate::Overview(overview.into()),
            Err(refusal) => TopUpdate::Message(refusal.to_string()),
        };
        if updates.send(update).is_err() {
            return;
        }
    }
}

pub fn run(host: &'static dyn Host) -> Result<()> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    ensure!(
        has_terminal,
        refusal!("top needs a terminal").shell_hint("`supervise status` prints the same once")
    );
    let ((updates, inbox), (select, selections)) = (mpsc::channel(), mpsc::channel());
    let mut top = Top {
        host,
        overview: fetch(host, None)?,
        selected: None,
        table: TableState::default(),
        mode: TopMode::Browsing,
        search: String::new(),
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
        inbox: &Receiver<TopUpdate>,
        select: &Sender<Option<AgentId>>,
    ) -> Result<()> {
        let mut is_stale = true;
        loop {
            let before = self.selected.clone();
            for update in inbox.try_iter() {
                match update {
                    TopUpdate::Overview(overview) => self.overview = *overview,
                    TopUpdate::Message(message) => self.message = message,
                    TopUpdate::Resumable(agents) => self.offer_to_resume(agents),
                    TopUpdate::Diff(diff) => self.show_diff(diff),
                }
                is_stale = true;
            }
            if self.agent().is_none() {
                self.selected = self.listed().first().map(|agent| agent.entry.id.clone());
            }
            if std::mem::take(&mut is_stale) {
                terminal.draw(|frame| draw::draw(frame, self))?;
            }
            if event::poll(Duration::from_millis(30))? {
                is_stale = true;
                match event::read()? {
                    // Pasted text is never taken for keys.
                    Event::Paste(pasted) if let TopMode::Typing { text, .. } = &mut self.mode => {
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
}
