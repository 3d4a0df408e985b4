//! A request that its client names by id, and so can be shown whole whatever its pane shows.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::request::{HeldRequest, Stage};
use super::shown;
use crate::clients::protocol::Protocol;
use crate::engine::channel::{self, Channel};
use crate::model::form::{Form, FormKind, Subject};
use crate::model::id::AgentId;
use crate::model::request::{Call, NamedRequest, Permission, Response};
use crate::observe::agent::Agent;
use crate::observe::preview;
use crate::observe::snapshot::Snapshot;
use crate::sys::store::{DAY, Format, Place, Writing};

/// What a client said that it asks, when a person opened its request. An answer goes to the very one that was shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedByClient {
    /// Our id for it.
    id: String,
    /// `None` if the client had none that can be shown.
    request: Option<NamedRequest>,
}

pub const ASKED: Format<NamedByClient, AgentId> =
    Format::json("asked", Place::Shared("asked/*.json"), Writing::InPlace).kept_for(DAY);

pub struct NamedCall {
    pub request: NamedRequest,
    pub call: Call,
    pub permission: Permission,
    pub protocol: &'static dyn Protocol,
}

impl NamedCall {
    pub fn of(snapshot: &Snapshot, agent: &Agent) -> Option<Self> {
        let owner = preview::dialog_owner(snapshot, agent);
        let is_it = |request: &&NamedRequest| agent.call_id.as_ref() == Some(&request.id);
        let on_record = owner.on_top().into_iter().chain(&owner.unanswered).find(is_it);
        // A record has every call that runs, and the dialog may be a subagent's.
        let form = owner.form().filter(|_| owner.on_top().is_none());
        let opened = opened(agent).and_then(|opened| Self::pending(opened.request?, agent));
        opened.or_else(|| Self::fitting(on_record?.clone(), agent, form))
    }

    /// What the client names does wait for an answer, and no key goes to a dialog that is cut off.
    fn pending(request: NamedRequest, agent: &Agent) -> Option<Self> {
        Self::fitting(request, agent, agent.form().filter(|form| form.is_whole))
    }

    fn fitting(request: NamedRequest, agent: &Agent, form: Option<&Form>) -> Option<Self> {
        let of_subagent = agent.hooks().and_then(|hooks| hooks.calls.get(&request.id)?.folder.as_deref());
        let protocol = agent.client.protocol()?;
        let (call, permission) =
            protocol.describe(&request, of_subagent.map_or(agent.workplace(), AsRef::as_ref))?;
        let is_anothers = form.is_some_and(|form| !is_about(form, &call));
        (!is_anothers).then(|| Self { request, call, permission: permission.bounded(), protocol })
    }

    /// The form by which keys answer it, given what the screen shows. `None` unless its mod can say when it is on top.
    pub fn form(&self, shown: Option<&Form>) -> Option<Form> {
        let is_of_its_kind =
            |form: &&Form| matches!(form.kind, FormKind::Permission { .. }) == self.call.questions.is_empty();
        match shown {
            _ if self.protocol.replaces_keys() => None,
            Some(form) => Some(form).filter(is_of_its_kind).cloned(),
            None => self.protocol.usual_form(&self.call),
        }
    }

    /// Answers with no key. Where that fails no key may follow, since the dialog may ask for more than was shown.
    pub fn answer(&self, snapshot: &Snapshot, agent: &Agent, id: &str, response: &Response) -> Result<()> {
        let channel = Channel::open(agent)?;
        let (mut connection, process) = channel
            .protocol(agent, snapshot)?
            .zip(agent.process.as_ref())
            .context("its client does not answer; nothing was sent")?;
        ensure!(HeldRequest::claim_for_keys(id, process)?, "request {id} has already been given an answer");
        if !connection.answer(&self.request, response)? {
            HeldRequest::advance(id, |_| Some(Stage::Closed))?;
            bail!("its client has not confirmed that request as it was shown; nothing was sent");
        }
        ASKED.at(&agent.id).remove()
    }
}

fn opened(agent: &Agent) -> Option<NamedByClient> {
    agent.client.protocol().filter(|protocol| protocol.replaces_keys())?;
    ASKED.at(&agent.id).load().filter(|asked| agent.request_id().as_ref() == Some(&asked.id))
}

/// Whether `open` may yet learn what it asks.
pub fn is_unopened(agent: &Agent) -> bool {
    opened(agent).is_none() && channel::keyless(agent).is_some_and(|connection| connection.is_asking())
}

/// Asks the client what it asks, and keeps that. It takes a subscription, so only a person's answer may call for it.
/// Returns how many requests the dialog could be, of which the oldest is kept, or 0 if one was kept before.
pub fn open(snapshot: &Snapshot, agent: &Agent) -> usize {
    let is_named = |asked: &NamedByClient| asked.request.is_some();
    let Some(id) = agent.request_id().filter(|_| !opened(agent).as_ref().is_some_and(is_named)) else {
        return 0;
    };
    let Some(mut connection) = channel::keyless(agent) else { return 0 };
    let mut pending = connection.pending(NamedCall::of(snapshot, agent).map(|it| it.request).as_ref());
    pending.retain(|request| NamedCall::pending(request.clone(), agent).is_some());
    let count = pending.len();
    let new = NamedByClient { id, request: pending.into_iter().next().map(NamedRequest::bounded) };
    // Of two that ask at once, both show what the first was told.
    let _ = ASKED
        .at(&agent.id)
        .update(|first| first.filter(|it| it.id == new.id && is_named(it)).unwrap_or(new.clone()));
    count
}

/// A dialog whose subject cannot be read must at least name the call's file.
fn is_about(form: &Form, call: &Call) -> bool {
    match &form.kind {
        FormKind::Permission { subject: Subject::Other, .. } => {
            let name = call.file.as_ref().and_then(|file| file.rsplit('/').next());
            name.is_some_and(|name| form.text.contains(name))
        }
        _ => !shown::contradicts(form, call),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edits_dialog_is_not_taken_for_a_command_that_runs_beside_it() {
        let kind = FormKind::Permission { subject: Subject::Other, yes: 0, no: 1 };
        let text = "Would you like to make the following edits?\nsrc/cart.js (+1 -0)".into();
        let form = Form { kind, text, is_whole: true, owner: None, options: Vec::new(), selected: 0 };
        let is_about = |subject: &str, file: Option<&str>| {
            let call = json!({"tool": "T", "subject": subject, "file": file, "fingerprint": ""});
            is_about(&form, &serde_json::from_value(call).unwrap())
        };
        assert!(is_about("/p/src/cart.js", Some("/p/src/cart.js")));
        assert!(!is_about("cargo test", None) && !is_about("/p/pay.js", Some("/p/pay.js")));
    }
}
