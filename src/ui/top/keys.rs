//! What each key does in `top`.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{Mode, Top, Update};
use crate::api::Host;
use crate::model::action::{self, Answer, Jump, Stop, Target};
use crate::model::outcome::{Jumped, StopResult};
use crate::model::refusal::Refusal;
use crate::model::request::Decision;

impl Top {
    /// Returns false when `top` should end.
    pub(super) fn press(&mut self, key: KeyEvent) -> bool {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return key.code != KeyCode::Char('c');
        }
        self.message.clear();
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key.code) {
            (Mode::ConfirmingStop { id, label }, KeyCode::Char('y')) => {
                self.in_background(format!("stopping {label}…"), move |host| stop(host, id))
            }
            (Mode::ConfirmingStop { .. }, _) => {}
            (Mode::Deciding { id, decision: Some(decision), .. }, KeyCode::Char('y')) => {
                self.in_background("answering…".into(), move |host| answer(host, id, decision))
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
                self.in_background("sending…".into(), move |host| send(host, id, text))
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
            (KeyCode::Down | KeyCode::Char('j'), _) => self.move_selection(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.move_selection(-1),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.move_selection(isize::MIN),
            (KeyCode::End | KeyCode::Char('G'), _) => self.move_selection(isize::MAX),
            (KeyCode::Enter, Some(agent)) => {
                let target = Some(Target::Id { id: agent.entry.id.clone() });
                self.message = match self.host.request(Jump { target, announce: false }) {
                    Ok(Jumped::Shown) => return false,
                    Ok(Jumped::Advice(advice) | Jumped::Announced(advice)) => advice,
                    Err(refusal) => refusal.message,
                }
            }
            (KeyCode::Char('a'), _) => self.show_request(Decision::Approve),
            (KeyCode::Char('d'), _) => self.show_request(Decision::Deny),
            (KeyCode::Char('p'), _) => self.show_proposal(),
            (KeyCode::Char('m'), Some(agent)) => {
                let (id, label) = (agent.entry.id.clone(), agent.full_name.clone());
                self.mode = Mode::Composing { id, label, text: String::new() }
            }
            (KeyCode::Char('s' | 'x'), Some(agent)) => {
                self.mode = Mode::ConfirmingStop { id: agent.entry.id.clone(), label: agent.label() }
            }
            _ => {}
        }
        true
    }

    fn move_selection(&mut self, by: isize) {
        let agents = &self.overview.agents;
        let to = self.position().unwrap_or(0).saturating_add_signed(by).min(agents.len().saturating_sub(1));
        self.selected = agents.get(to).map(|agent| agent.entry.id.clone());
    }

    /// Shows the selected agent's request for confirmation, or says why it cannot be answered here.
    fn show_request(&mut self, decision: Decision) {
        let Some(agent) = self.agent() else { return };
        match (self.request(), &agent.request) {
            (Some((id, text)), _) => {
                self.mode = Mode::Deciding {
                    id: id.clone(),
                    title: format!("{} asks", agent.label()),
                    text: text.clone(),
                    decision: Some(decision),
                    scroll: 0,
                }
            }
            (None, Some(request)) if self.overview.approvals_enabled => self.message = request.hint.clone(),
            (None, Some(request)) => {
                self.message = format!("approvals are off (supervise man approvals); {}", request.hint)
            }
            (None, None) => self.message = format!("{} asks for nothing", agent.full_name),
        }
    }

    fn show_proposal(&mut self) {
        let Some(proposal) = self.overview.proposals.first() else { return };
        self.mode = Mode::Deciding {
            id: proposal.id.clone(),
            title: format!("{} proposes", proposal.by),
            text: proposal.preview.clone(),
            decision: None,
            scroll: 0,
        }
    }

    fn in_background(
        &mut self,
        meanwhile: String,
        work: impl FnOnce(&dyn Host) -> Result<String, Refusal> + Send + 'static,
    ) {
        self.message = meanwhile;
        let (host, updates) = (self.host, self.updates.clone());
        std::thread::spawn(move || {
            let message = work(host).unwrap_or_else(|refusal| refusal.message);
            let _ = updates.send(Update::Message(message));
        });
    }
}

fn stop(host: &dyn Host, id: String) -> Result<String, Refusal> {
    StopResult::summarize(&host.request(Stop::one(Target::Id { id }, "asked for in top"))?)
}

fn answer(host: &dyn Host, id: String, decision: Decision) -> Result<String, Refusal> {
    Ok(host.request(Answer::new(id, decision, String::new()))?.message)
}

fn send(host: &dyn Host, id: String, text: String) -> Result<String, Refusal> {
    let sent = host.request(action::Send {
        to: vec![Target::Id { id }],
        text,
        voice: action::Voice::UserIfAllowed,
    })?;
    Ok(sent.summary())
}
