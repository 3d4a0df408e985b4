//! A request that its client names by id, and so can be shown whole whatever its pane shows.

use anyhow::{Result, ensure};

use super::request::{HeldRequest, Stage};
use super::shown;
use crate::clients::protocol::Protocol;
use crate::engine::channel::Channel;
use crate::model::form::{Form, FormKind};
use crate::model::request::{Call, NamedRequest, Permission, Response};
use crate::observe::agent::Agent;
use crate::observe::preview;
use crate::observe::snapshot::Snapshot;

pub struct Named<'a> {
    pub request: &'a NamedRequest,
    pub call: Call,
    pub permission: Permission,
    pub protocol: &'static dyn Protocol,
}

impl<'a> Named<'a> {
    pub fn of(snapshot: &'a Snapshot, agent: &'a Agent) -> Option<Self> {
        let (id, owner) = (agent.call_id.as_ref()?, preview::dialog_owner(snapshot, agent));
        let request =
            owner.on_top().into_iter().chain(&owner.unanswered).find(|request| request.id == *id)?;
        let of_subagent = agent.hooks().and_then(|hooks| hooks.calls.get(id)?.folder.as_deref());
        let protocol = agent.client.protocol()?;
        let (call, permission) =
            protocol.describe(request, of_subagent.map_or(agent.workplace(), AsRef::as_ref))?;
        // A record has every call that runs, and the dialog may be a subagent's.
        let is_anothers =
            owner.on_top().is_none() && owner.form().is_some_and(|form| shown::contradicts(form, &call));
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

    /// Answers with no key. False if the protocol cannot, and nothing was sent.
    pub fn answer(&self, snapshot: &Snapshot, agent: &Agent, id: &str, response: &Response) -> Result<bool> {
        let channel = Channel::open(agent)?;
        let Some((mut connection, process)) = channel.protocol(agent, snapshot)?.zip(agent.process.as_ref())
        else {
            return Ok(false);
        };
        ensure!(HeldRequest::claim_for_keys(id, process)?, "request {id} has already been given an answer");
        let is_answered = connection.answer(self.request, response)?;
        if !is_answered {
            HeldRequest::advance(id, |_| Some(Stage::Closed))?;
        }
        Ok(is_answered)
    }
}
