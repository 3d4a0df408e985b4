//! What each key does in `top`.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::mode::{Field, Intent, ShownRequest, TopMode, TopVerb};
use super::requests;
use super::state::{Top, TopUpdate};
use crate::model::action::{Answer, Jump, Target};
use crate::model::outcome::Jumped;
use crate::model::question;
use crate::model::recovery::ResumableAgent;
use crate::model::request::Decision;
use crate::model::state::State;

pub const HELP: [(&str, &str); 18] = [
    ("j k, arrows", "move; g and G go to the first and the last"),
    ("J K, pages", "scroll the preview"),
    ("enter", "jump to the agent, and leave unless --stay was given"),
    ("a", "answer or approve its dialog"),
    ("d", "deny its request, with a reason if you like"),
    ("p", "show the oldest proposal"),
    ("m", "send it a message, as your own words"),
    ("M", "the same, into the turn that is running"),
    ("D", "show what it has changed, and then perhaps merge that"),
    ("i", "interrupt its turn"),
    ("s", "stop it"),
    ("z", "put it to sleep, or wake it"),
    ("u", "mark it as unread"),
    ("r", "rename it"),
    ("n", "start a new agent"),
    ("R", "resume an agent that is lost or has ended"),
    ("/", "search; esc shows all again"),
    ("q", "leave"),
];

const PAGE: usize = 8;

impl Top {
    /// Returns false when `top` should end.
    pub(super) fn press(&mut self, key: KeyEvent) -> bool {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        if is_control && key.code == KeyCode::Char('c') {
            return false;
        }
        if let TopMode::Typing { text, .. } = &mut self.mode
            && (is_control || !matches!(key.code, KeyCode::Enter | KeyCode::Esc))
        {
            text.handle_event(&Event::Key(key));
            return true;
        }
        if is_control {
            return true;
        }
        self.message.clear();
        match (std::mem::replace(&mut self.mode, TopMode::Browsing), key.code) {
            (TopMode::Browsing, code) => return self.browse(code),
            (TopMode::Confirming { verb: TopVerb::Stop, id, label }, KeyCode::Char('y')) => {
                self.in_background(format!("stopping {label}…"), move |host| requests::stop(host, id))
            }
            (TopMode::Confirming { verb: TopVerb::Interrupt, id, label }, KeyCode::Char('y')) => self
                .in_background(format!("interrupting {label}…"), move |host| requests::interrupt(host, id)),
            (TopMode::Typing { field, text }, KeyCode::Enter) => self.submit(field, text.into()),
            (TopMode::Confirming { .. } | TopMode::Help | TopMode::Typing { .. }, _) => {}
            (TopMode::Deciding { subject, intent, scroll }, code) => {
                self.decide(subject, intent, scroll, code)
            }
            (TopMode::Resuming { agents, selected }, code) => self.pick_to_resume(agents, selected, code),
            (TopMode::Reviewing { diff, text, scroll, squash }, code) => {
                self.review(diff, text, scroll, squash, code)
            }
        }
        true
    }

    fn browse(&mut self, key: KeyCode) -> bool {
        match (
            key,
            self.agent().map(|agent| (agent.entry.id.clone(), agent.full_name.clone(), agent.label())),
        ) {
            (KeyCode::Esc, _) if !self.search.is_empty() => self.search.clear(),
            (KeyCode::Char('q') | KeyCode::Esc, _) => return false,
            (KeyCode::Down | KeyCode::Char('j'), _) => self.move_selection(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.move_selection(-1),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.move_selection(isize::MIN),
            (KeyCode::End | KeyCode::Char('G'), _) => self.move_selection(isize::MAX),
            (KeyCode::Char('K'), _) => self.scrolled_back += 1,
            (KeyCode::PageUp, _) => self.scrolled_back += PAGE,
            (KeyCode::Char('J'), _) => self.scrolled_back = self.scrolled_back.saturating_sub(1),
            (KeyCode::PageDown, _) => self.scrolled_back = self.scrolled_back.saturating_sub(PAGE),
            (KeyCode::Char('u'), Some((id, name, _))) => {
                self.in_background(String::new(), move |host| requests::mark_unread(host, id, &name))
            }
            (KeyCode::Char('?'), _) => self.mode = TopMode::Help,
            (KeyCode::Char('/'), _) => self.ask_for(Field::Search),
            (KeyCode::Enter, Some((id, ..))) => {
                self.message =
                    match self.host.request(Jump { target: Some(Target::Id { id }), announce: false }) {
                        Ok(Jumped::Shown) => return self.stays,
                        Ok(Jumped::Advice(advice) | Jumped::Announced(advice)) => advice,
                        Err(refusal) => refusal.to_string(),
                    }
            }
            (KeyCode::Char('a'), _) => self.show_request(Intent::Approve),
            (KeyCode::Char('d'), _) => self.show_request(Intent::Deny),
            (KeyCode::Char('D'), Some((id, ..))) => self.fetch_diff(id),
            (KeyCode::Char('z'), Some((id, name, _))) => {
                match self.agent().is_some_and(|agent| agent.entry.state == State::Asleep) {
                    true => self.in_background(format!("waking {name}…"), move |host| {
                        requests::resume(host, Some(id))
                    }),
                    false => self.in_background(format!("putting {name} to sleep…"), move |host| {
                        requests::sleep(host, id)
                    }),
                }
            }
            (KeyCode::Char('p'), _) => self.show_proposal(),
            (KeyCode::Char(key @ ('m' | 'M')), Some((id, label, _))) => {
                self.ask_for(Field::Message { id, label, now: key == 'M' })
            }
            (KeyCode::Char('r'), Some((id, label, _))) => self.ask_for(Field::Name { id, label }),
            (KeyCode::Char('i'), Some((id, _, label))) => {
                self.mode = TopMode::Confirming { verb: TopVerb::Interrupt, id, label }
            }
            (KeyCode::Char('s' | 'x'), Some((id, _, label))) => {
                self.mode = TopMode::Confirming { verb: TopVerb::Stop, id, label }
            }
            (KeyCode::Char('n'), _) => self.begin_new(),
            (KeyCode::Char('R'), _) => {
                let (host, updates) = (self.host, self.updates.clone());
                let fetch = move || {
                    host.request(question::Resumable)
                        .map_or_else(|refusal| TopUpdate::Message(refusal.to_string()), TopUpdate::Resumable)
                };
                std::thread::spawn(move || drop(updates.send(fetch())));
            }
            _ => {}
        }
        true
    }

    fn ask_for(&mut self, field: Field) {
        self.mode = TopMode::Typing { field, text: Input::default() };
    }

    fn submit(&mut self, field: Field, text: String) {
        match field {
            Field::Search => self.search = text,
            Field::Message { id, now, .. } => {
                self.in_background("sending…".into(), move |host| requests::send(host, id, text, now))
            }
            Field::Name { id, .. } => {
                self.in_background("renaming…".into(), move |host| requests::rename(host, id, text))
            }
            Field::Reason(subject) => self.answer(Answer::new(subject.id, Decision::Deny, text)),
            Field::Choice { request, mut choices } => {
                match request.questions.get(choices.len()).map(|question| question.read(text.trim())) {
                    Some(Ok(choice)) => choices.push(choice),
                    Some(Err(why)) => self.message = why,
                    None => {}
                }
                match choices.len() < request.questions.len() {
                    true => self.ask_for(Field::Choice { request, choices }),
                    false => self.answer(Answer {
                        choices,
                        ..Answer::new(request.id, Decision::Approve, String::new())
                    }),
                }
            }
            Field::New(step, launch) => self.go_on_with_new(step, launch, text),
        }
    }

    fn decide(&mut self, subject: ShownRequest, intent: Option<Intent>, scroll: u16, key: KeyCode) {
        let (intent, scroll) = match (key, intent) {
            (KeyCode::Char('y'), Some(intent)) => {
                let decision = if intent == Intent::Deny { Decision::Deny } else { Decision::Approve };
                let always = subject.always.filter(|_| intent == Intent::Always);
                return self.answer(Answer { always, ..Answer::new(subject.id, decision, String::new()) });
            }
            (KeyCode::Char('r'), _) => return self.ask_for(Field::Reason(subject)),
            (KeyCode::Char('a'), _) => (Some(Intent::Approve), scroll),
            (KeyCode::Char('A'), _) if subject.always.is_some() => (Some(Intent::Always), scroll),
            (KeyCode::Char('d'), _) => (Some(Intent::Deny), scroll),
            (KeyCode::Down | KeyCode::Char('j'), _) => (intent, scroll.saturating_add(1)),
            (KeyCode::Up | KeyCode::Char('k'), _) => (intent, scroll.saturating_sub(1)),
            (KeyCode::PageDown | KeyCode::Char(' '), _) => (intent, scroll.saturating_add(15)),
            _ => return,
        };
        self.mode = TopMode::Deciding { subject, intent, scroll };
    }

    fn answer(&mut self, answer: Answer) {
        self.in_background("answering…".into(), move |host| requests::answer(host, answer));
    }

    pub(super) fn offer_to_resume(&mut self, agents: Vec<ResumableAgent>) {
        match self.mode {
            _ if agents.is_empty() => self.message = "No agent can be resumed.".into(),
            TopMode::Browsing => self.mode = TopMode::Resuming { agents, selected: 0 },
            _ => {}
        }
    }

    fn pick_to_resume(&mut self, agents: Vec<ResumableAgent>, selected: usize, key: KeyCode) {
        let selected = match key {
            KeyCode::Down | KeyCode::Char('j') => (selected + 1).min(agents.len().saturating_sub(1)),
            KeyCode::Up | KeyCode::Char('k') => selected.saturating_sub(1),
            KeyCode::Enter | KeyCode::Char('a') => {
                let id = agents
                    .get(selected)
                    .filter(|_| key == KeyCode::Enter)
                    .map(|agent| agent.entry.id.clone());
                return self.in_background("resuming…".into(), move |host| requests::resume(host, id));
            }
            _ => return,
        };
        self.mode = TopMode::Resuming { agents, selected };
    }

    fn move_selection(&mut self, by: isize) {
        let agents = self.listed();
        let to = self.position().unwrap_or(0).saturating_add_signed(by).min(agents.len().saturating_sub(1));
        self.selected = agents.get(to).map(|agent| agent.entry.id.clone());
    }

    /// Shows the selected agent's request for an answer, or says why it cannot be answered here.
    fn show_request(&mut self, intent: Intent) {
        let Some(agent) = self.agent() else { return };
        let Some(mut request) = agent.request.clone() else {
            self.message = match agent.entry.only_relays {
                true => format!("{} only {}; select that teammate", agent.full_name, agent.headline),
                false => format!("{} asks for nothing", agent.full_name),
            };
            return;
        };
        if request.is_unopened {
            match self.host.request(question::OpenRequest { target: Target::Word(request.id.clone()) }) {
                Ok(opened) => request = opened,
                Err(error) => return self.message = error.to_string(),
            }
        }
        match request.text.clone() {
            None => self.message = request.hint_with_command(),
            Some(_) if intent == Intent::Approve && !request.questions.is_empty() => {
                self.ask_for(Field::Choice { request: request.into(), choices: Vec::new() })
            }
            Some(text) => {
                let subject = ShownRequest {
                    title: format!("{} asks", request.asker),
                    id: request.id,
                    text,
                    always: request.always,
                };
                self.mode = TopMode::Deciding { subject, intent: Some(intent), scroll: 0 };
            }
        }
    }

    fn show_proposal(&mut self) {
        let Some(proposal) = self.overview.proposals.first() else { return };
        let (id, title, text) =
            (proposal.id.clone(), format!("{} proposes", proposal.by), proposal.preview.clone());
        self.mode = TopMode::Deciding {
            subject: ShownRequest { id, title, text, always: None },
            intent: None,
            scroll: 0,
        }
    }
}
