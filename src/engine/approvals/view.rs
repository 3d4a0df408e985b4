//! A request, as a person sees it before they answer.

use std::time::Duration;

use super::named::NamedCall;
use super::request::HeldRequest;
use super::terms::{READY_WITHIN, where_to_answer, why_off};
use super::{keyless, keys};
use crate::engine::channel;
use crate::engine::config::Config;
use crate::model::choice;
use crate::model::form::{Form, FormKind, Subject};
use crate::model::reason::Dialog;
use crate::model::request::{Call, Permission};
use crate::model::status::RequestView;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::{clock, suggest};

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
        is_unopened: false,
        hint,
        command,
        id,
    };
    let (held, why_off) = (HeldRequest::waiting(&view.id), why_off(config));
    let named = if held.is_none() && why_off.is_none() { NamedCall::of(snapshot, agent) } else { None };
    let form = keys::form(snapshot, agent, named.as_ref());
    if let Ok(Form { kind: FormKind::Permission { .. }, options, .. }) = &form
        && held.is_none()
        && why_off.is_none()
    {
        view.options = options.iter().map(|option| option.label.clone()).collect();
    }
    match (held, why_off, form) {
        (Some(HeldRequest { permission, .. }), ..) => show_whole(&mut view, agent.asked_call(), permission),
        (None, None, form)
            if let Some(named) = named
                && (form.is_ok() || channel::needs_no_keys(agent)) =>
        {
            show_whole(&mut view, Some(&named.call), named.permission);
        }
        (None, None, form) if !form.as_ref().is_ok_and(shows_all) && keyless::is_unopened(agent) => {
            view.is_unopened = true;
            view.hint = "its client tells what it asks once the request is opened".into();
            view.command = Some(suggest::for_target("approve", &agent.full_name()));
        }
        (None, None, Ok(form)) => {
            view.questions = keys::questions(agent, None, &form);
            view.is_question = !view.questions.is_empty();
            view.text = Some(if view.is_question { choice::shown(&view.questions) } else { form.text });
        }
        (None, Some(why), _) => view.hint = format!("{why}; {}", view.hint),
        (None, None, Err(why)) => view.hint = format!("{why}; {}", view.hint),
    }
    if view.is_cut {
        view.hint = format!("{}; {}", super::response::TOO_LONG, view.hint);
    }
    Some(view)
}

/// The same, for a person who is about to answer.
pub fn opened(snapshot: &Snapshot, agent: &Agent, config: &Config) -> anyhow::Result<Option<RequestView>> {
    if why_off(config).is_none() {
        keyless::open(snapshot, agent)?;
    }
    Ok(view(snapshot, agent, config))
}

/// A dialog for an edit names its files, and may not show the change.
fn shows_all(form: &Form) -> bool {
    !matches!(form.kind, FormKind::Permission { subject: Subject::Other, .. })
}

pub(super) fn show_whole(view: &mut RequestView, call: Option<&Call>, permission: Permission) {
    view.questions = call.map_or(Vec::new(), |call| call.questions.clone());
    view.text = Some(permission.shown());
    view.is_question = permission.is_question;
    view.is_cut = permission.is_cut || call.is_some_and(|call| call.is_cut);
    view.always = permission.always.filter(|_| !view.is_cut);
    view.parts = permission.parts;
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
                && view(snapshot, agent, &config).is_some_and(|view| view.text.is_none() && !view.is_unopened)
        })
    };
    while is_early(&snapshot) {
        std::thread::sleep(Duration::from_millis(100));
        snapshot = look();
    }
    snapshot
}
