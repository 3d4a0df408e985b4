//! A request that its client names by id, and so can be shown whole whatever its pane shows.

use super::shown;
use crate::clients::protocol::Protocol;
use crate::model::form::{Form, FormKind, Subject};
use crate::model::request::{Call, NamedRequest, Permission};
use crate::observe::agent::Agent;
use crate::observe::preview;
use crate::observe::snapshot::Snapshot;

pub struct NamedCall {
    pub request: NamedRequest,
    pub call: Call,
    pub permission: Permission,
    pub protocol: &'static dyn Protocol,
}

impl NamedCall {
    pub fn of(snapshot: &Snapshot, agent: &Agent) -> Option<Self> {
        let (owner, opened) = (preview::dialog_owner(snapshot, agent), agent.opened());
        let is_it = |request: &&NamedRequest| {
            agent.call_id.as_ref() == Some(&request.id) && !opened.over.contains(&request.id)
        };
        let on_record = owner.on_top().into_iter().chain(&owner.unanswered).find(is_it);
        // A record has every call that runs, and the dialog may be a subagent's.
        let form = owner.form().filter(|_| owner.on_top().is_none());
        let request = opened.request.filter(|_| agent.request_id() == Some(opened.id));
        let opened = request.and_then(|request| Self::pending(request, agent));
        opened.or_else(|| Self::fitting(on_record?.clone(), agent, form))
    }

    /// What the client names does wait for an answer, and no key goes to a dialog that is cut off.
    pub fn pending(request: NamedRequest, agent: &Agent) -> Option<Self> {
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
