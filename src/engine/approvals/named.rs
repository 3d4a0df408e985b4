//! A request that its client names by id, and so can be shown whole whatever its pane shows.

use anyhow::{Context, Result, bail, ensure};

use super::request::{HeldRequest, Stage};
use super::shown;
use crate::clients::protocol::Protocol;
use crate::engine::channel::Channel;
use crate::model::form::{Form, FormKind, Subject};
use crate::model::request::{Call, NamedRequest, Permission, Response};
use crate::observe::agent::Agent;
use crate::observe::preview;
use crate::observe::snapshot::Snapshot;

pub struct NamedCall<'a> {
    pub request: &'a NamedRequest,
    pub call: Call,
    pub permission: Permission,
    pub protocol: &'static dyn Protocol,
}

impl<'a> NamedCall<'a> {
    pub fn of(snapshot: &'a Snapshot, agent: &'a Agent) -> Option<Self> {
        let (id, owner) = (agent.call_id.as_ref()?, preview::dialog_owner(snapshot, agent));
        let request =
            owner.on_top().into_iter().chain(&owner.unanswered).find(|request| request.id == *id)?;
        let of_subagent = agent.hooks().and_then(|hooks| hooks.calls.get(id)?.folder.as_deref());
        let protocol = agent.client.protocol()?;
        let (call, permission) =
            protocol.describe(request, of_subagent.map_or(agent.workplace(), AsRef::as_ref))?;
        // A record has every call that runs, and the dialog may be a subagent's.
        let is_anothers = owner.on_top().is_none() && owner.form().is_some_and(|form| !is_about(form, &call));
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
        if !connection.answer(self.request, response)? {
            HeldRequest::advance(id, |_| Some(Stage::Closed))?;
            bail!("its client has not confirmed that request as it was shown; nothing was sent");
        }
        Ok(())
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
