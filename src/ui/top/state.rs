//! What `top` shows, and which agent is selected.

use std::sync::mpsc::Sender;

use ratatui::style::{Color, Style};
use ratatui::widgets::ListState;

use super::mode::{Field, TopMode};
use crate::api::Host;
use crate::model::id::AgentId;
use crate::model::recovery::ResumableAgent;
use crate::model::state::State;
use crate::model::status::{AgentView, Overview};
use crate::model::worktree::DiffView;
use crate::sys::refusal::Refusal;
use crate::ui::colour;

/// What other threads send. They make the requests, so that a stopped server never freezes the keys.
pub enum TopUpdate {
    Overview(Box<Overview>),
    /// The result of an action, or why there is no overview.
    Message(String),
    Resumable(Vec<ResumableAgent>),
    Diff(Box<DiffView>),
}

pub struct Top {
    pub host: &'static dyn Host,
    pub overview: Overview,
    pub selected: Option<AgentId>,
    pub list: ListState,
    pub mode: TopMode,
    /// Only the agents that mention this are listed.
    pub search: String,
    /// The result of the last action.
    pub message: String,
    pub colour: bool,
    /// It stays open after a jump.
    pub stays: bool,
    /// How many rows the preview is scrolled back from the end of the screen.
    pub scrolled_back: usize,
    pub updates: Sender<TopUpdate>,
}

impl Top {
    pub(super) fn listed(&self) -> Vec<&AgentView> {
        let search = if let TopMode::Typing { field: Field::Search, text } = &self.mode {
            text.value()
        } else {
            &self.search
        }
        .to_lowercase();
        let mentions = |agent: &&AgentView| {
            let entry = &agent.entry;
            let texts = [&agent.full_name, &agent.headline, &agent.whereabouts, &entry.client, &entry.cwd]
                .into_iter();
            let texts =
                texts.chain([&entry.branch, &entry.last_prompt, &entry.last_reply].into_iter().flatten());
            search.is_empty()
                || texts
                    .map(String::as_str)
                    .chain([entry.state.name()])
                    .any(|text| text.to_lowercase().contains(&search))
        };
        self.overview.agents.iter().filter(mentions).collect()
    }

    pub(super) fn in_background(
        &mut self,
        meanwhile: String,
        work: impl FnOnce(&dyn Host) -> Result<String, Refusal> + Send + 'static,
    ) {
        self.message = meanwhile;
        let (host, updates) = (self.host, self.updates.clone());
        std::thread::spawn(move || {
            let message = work(host).unwrap_or_else(|refusal| refusal.to_string());
            let _ = updates.send(TopUpdate::Message(message));
        });
    }

    pub(super) fn state_style(&self, state: State) -> Style {
        let style = if state == State::Waiting { Style::new().bold() } else { Style::new() };
        colour::of(state).filter(|_| self.colour).map_or(style, |colour| style.fg(Color::Indexed(colour)))
    }

    pub(super) fn position(&self) -> Option<usize> {
        self.listed().iter().position(|agent| Some(&agent.entry.id) == self.selected.as_ref())
    }

    pub(super) fn agent(&self) -> Option<&AgentView> {
        self.listed().into_iter().find(|agent| Some(&agent.entry.id) == self.selected.as_ref())
    }
}
