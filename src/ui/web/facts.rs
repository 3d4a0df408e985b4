//! What the page is told of an agent, and of all that is no agent. `page/types.js` describes the same forms.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api;
use crate::model::message::MessageEntry;
use crate::model::report::LaunchForm;
use crate::model::status::{AgentView, Overview, RequestView};
use crate::model::usage::{Quota, Used};
use crate::sys::text;

/// `message` says what has become of the messages for it.
pub fn of_agent(agent: &AgentView, message: Option<String>, is_person: bool) -> Value {
    let entry = &agent.entry;
    json!({
        "name": entry.name,
        "full_name": agent.full_name,
        "team": entry.team,
        "team_label": agent.team_label,
        "group": agent.group().map(|group| format!("{group:?}")),
        "host": entry.host,
        "role": entry.role,
        "client": entry.client,
        "place": agent.whereabouts,
        "width": agent.width,
        "run": agent.run,
        "state": entry.state,
        "since": entry.since,
        "reason": text::line(&entry.reason, 600),
        "headline": text::line(&agent.headline, 600),
        "prompt": entry.last_prompt,
        "resets_at": entry.resets_at,
        "branch": entry.branch,
        "context_tokens": entry.context_tokens,
        "marks": agent.marks,
        "concern": agent.shown_concern().map(|concern| concern.kind),
        "holds": agent.holds,
        "usage": entry.usage.as_ref().map(Used::summary),
        "team_tasks": agent.team_tasks,
        "orphan": agent.is_closable_orphan,
        "takes_message_now": agent.takes_message_now,

        "request": agent.request.as_ref().map(|request| of_request(request, is_person)),
        "relays": entry.only_relays,
        "has_reply": entry.last_reply.is_some(),
        "has_scrollback": is_person && agent.screen.is_some(),
        "message": message,
    })
}

pub fn of_request(request: &RequestView, is_person: bool) -> Value {
    match &request.text {
        Some(text) if is_person => json!({
            "id": request.id,
            "text": text,
            "is_question": request.is_question,
            "is_plan": request.is_plan,
            "is_cut": request.is_cut,
            "parts": request.parts,
            "questions": request.questions,
            "options": request.options,
            "always": request.always,
        }),
        _ => json!({"id": request.id, "hint": request.hint, "is_unopened": request.is_unopened && is_person}),
    }
}

pub fn general(overview: &Overview, messages: &[MessageEntry], form: LaunchForm, is_person: bool) -> Value {
    let proposals = if is_person { &overview.proposals[..] } else { &[] };
    let lost = overview.lost.iter().map(|lost| {
        let facts = json!({
            "name": lost.name,
            "full_name": lost.full_name,
            "client": lost.client,
            "state": "lost",
            "since": lost.ended_at,
            "headline": match &lost.obstacle {
                Some(why) => format!("It {}, and cannot be resumed as it was: {why}.", lost.end.describe_loss()),
                None => format!("It {}.", lost.end.describe_loss()),
            },
        });
        (lost.id.clone(), facts)
    });
    let why_no_typing = if !is_person {
        Some("Typing needs a page that a person started at a terminal.")
    } else if !overview.approvals_enabled {
        Some(
            "Typing needs approvals, since a key can answer a dialog. Set enabled = true under [approvals] in the configuration.",
        )
    } else {
        None
    };
    // What is installed on another host is not known here.
    let clients = if overview.hosts.is_empty() {
        form.clients
    } else {
        api::client_names().map(String::from).collect()
    };
    json!({
        "queued": overview.queue_depth,
        "messages": messages,
        "lost": overview.lost_line(),
        "lost_agents": lost.collect::<BTreeMap<_, _>>(),
        "problems": overview.problems,
        "quotas": overview.quotas.iter().map(Quota::describe).collect::<Vec<_>>(),
        "proposals": proposals,
        "hosts": overview.hosts.iter().map(|host| &host.name).collect::<Vec<_>>(),
        "clients": clients,
        "folder": form.folder.short,
        "why_no_typing": why_no_typing,
    })
}
