//! A request, as a person sees it before they answer.

use std::time::Duration;

use super::keys;
use super::request::HeldRequest;
use super::terms::{READY_WITHIN, where_to_answer, why_off};
use crate::engine::config::Config;
use crate::model::choice;
use crate::model::reason::Dialog;
use crate::model::status::RequestView;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;

/// `None` unless the agent is waiting.
pub fn view(snapshot: &Snapshot, agent: &Agent, config: &Config) -> Option<RequestView> {
    let id = agent.request_id()?;
    let (hint, command) = where_to_answer(agent);
    let mut view = RequestView {
        asker: agent.label(),
        text: None,
        parts: Vec::new(),
        options: Vec::new(),
        is_question: false,
        questions: Vec::new(),
        always: None,
        is_cut: agent.asked_call().is_some_and(|call| call.is_cut),
        is_plan: agent.dialog == Some(Dialog::Plan),
        hint,
        command,
        id,
    };
    match (HeldRequest::waiting(&view.id), why_off(config), keys::form(snapshot, agent)) {
        (Some(HeldRequest { permission, .. }), ..) => {
            view.questions = agent.asked_call().map_or(Vec::new(), |call| call.questions.clone());
            view.text = Some(permission.shown());
            view.is_question = permission.is_question;
            view.is_cut |= permission.is_cut;
            view.always = permission.always.filter(|_| !permission.is_cut);
            view.parts = permission.parts;
        }
        (None, None, Ok(form)) => {
            view.questions = keys::questions(agent, form);
            view.is_question = !view.questions.is_empty();
            view.text =
                Some(if view.is_question { choice::shown(&view.questions) } else { form.text.clone() });
            if !view.is_question {
                view.options = form.options.iter().map(|option| option.label.clone()).collect();
            }
        }
        (None, Some(why), _) => view.hint = format!("{why}; {}", view.hint),
        (None, None, Err(why)) => view.hint = format!("{why}; {}", view.hint),
    }
    if view.is_cut {
        view.hint = format!("{}; {}", super::response::TOO_LONG, view.hint);
    }
    Some(view)
}

/// Waits for an agent that has only just begun to wait, until its request can be answered or plainly cannot.
pub fn settled(
    first: Snapshot,
    agent: impl Fn(&Snapshot) -> Option<&Agent>,
    look: impl Fn() -> Snapshot,
) -> Snapshot {
    let (config, mut snapshot) = (Config::load(), first);
    let is_early = |snapshot: &Snapshot| {
        agent(snapshot).is_some_and(|agent| {
            let is_new = !clock::has_passed(READY_WITHIN, agent.since, clock::now());
            is_new
                && config.approvals.enabled
                && view(snapshot, agent, &config).is_some_and(|view| view.text.is_none())
        })
    };
    while is_early(&snapshot) {
        std::thread::sleep(Duration::from_millis(100));
        snapshot = look();
    }
    snapshot
}
