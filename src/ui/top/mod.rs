//! `supervise top`: its state and its loop.

mod draw;
mod keys;
mod list;
mod mode;
mod preview;
mod requests;
mod review;
mod starting;
mod state;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mode::TopMode;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::crossterm::terminal;
use ratatui::widgets::ListState;
use state::{Top, TopUpdate};
use tui_input::Input;

use super::colour;
use crate::api::Host;
use crate::model::id::AgentId;
use crate::model::question::{Screens, Status};
use crate::model::status::Overview;
use crate::sys::refusal::{Refusal, refusal};

const REFRESH: Duration = Duration::from_millis(250);
/// Measuring memory takes a scan of every process.
const MEMORY_REFRESH: Duration = Duration::from_secs(3);

fn fetch(host: &dyn Host, selected: Option<AgentId>, memory: bool) -> Result<Overview, Refusal> {
    host.request(Status { screens: Screens::Selected(selected), memory, ..Status::default() })
}

/// Sends an overview at each interval, and at once when another agent is selected.
fn refresh(host: &dyn Host, selections: &Receiver<Option<AgentId>>, updates: &Sender<TopUpdate>) {
    let (mut selected, mut measured, mut measure_at) = (None, HashMap::new(), Instant::now());
    loop {
        if let Ok(first) = selections.recv_timeout(REFRESH) {
            selected = selections.try_iter().last().unwrap_or(first);
        }
        let is_wide = || terminal::size().is_ok_and(|(columns, _)| columns >= list::WIDE);
        let measures = Instant::now() >= measure_at && is_wide();
        let update = match fetch(host, selected.clone(), measures) {
            Ok(mut overview) => {
                if measures {
                    measure_at = Instant::now() + MEMORY_REFRESH;
                    measured = overview
                        .agents
                        .iter()
                        .map(|agent| (agent.entry.id.clone(), (agent.entry.memory_bytes, agent.entry.usage)))
                        .collect();
                }
                for entry in overview.agents.iter_mut().map(|agent| &mut agent.entry) {
                    (entry.memory_bytes, entry.usage) = measured.get(&entry.id).copied().unwrap_or_default();
                }
                TopUpdate::Overview(overview.into())
            }
            Err(refusal) => TopUpdate::Message(refusal.to_string()),
        };
        if updates.send(update).is_err() {
            return;
        }
    }
}

pub fn run(host: &'static dyn Host, stays: bool) -> Result<()> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    ensure!(
        has_terminal,
        refusal!("top needs a terminal").shell_hint("`supervise status` prints the same once")
    );
    crate::api::pin_terminal();
    let ((updates, inbox), (select, selections)) = (mpsc::channel(), mpsc::channel());
    let mut top = Top {
        host,
        overview: fetch(host, None, false)?,
        stays,
        scrolled_back: 0,
        selected: None,
        list: ListState::default(),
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
                        let pasted = pasted.replace("\r\n", "\n").replace('\r', "\n");
                        let (before, after) = text.value().split_at(
                            text.value()
                                .char_indices()
                                .nth(text.cursor())
                                .map_or(text.value().len(), |(at, _)| at),
                        );
                        *text = Input::new(format!("{before}{pasted}{after}"))
                            .with_cursor(text.cursor() + pasted.chars().count());
                    }
                    Event::Key(key) if key.kind == KeyEventKind::Press && !self.press(key) => {
                        return Ok(());
                    }
                    _ => {}
                }
            }
            if self.selected != before {
                self.scrolled_back = 0;
                select.send(self.selected.clone())?;
            }
        }
    }
}
