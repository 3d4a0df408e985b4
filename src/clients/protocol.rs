//! A client that can be reached by a protocol of its own, with no key.

use std::path::Path;

use anyhow::{Result, bail};

use super::inbox::PostError;
use super::instance::Instance;
use crate::model::form::Form;
use crate::model::mod_report::Fate;
use crate::model::request::{Call, NamedRequest, Permission, Response};
use crate::sys::process::ProcessId;

pub trait Protocol: Sync {
    /// As it follows "by".
    fn name(&self) -> &'static str;

    /// It fails with why this agent cannot be reached so.
    fn connect(&self, agent: &Instance) -> Result<Box<dyn Connection>, &'static str>;

    /// `None` if the client no longer knows of this order, and so only its records can tell.
    fn fate(&self, agent: &Instance, order: &str) -> Option<Fate>;

    /// Whether it also interrupts and answers. If not, those take keys.
    fn replaces_keys(&self) -> bool {
        false
    }

    /// Whether a prompt that begins with `/` stays text.
    fn takes_leading_slash(&self) -> bool;

    /// The request in words. `folder` is where its agent works.
    fn describe(&self, request: &NamedRequest, folder: &Path) -> Option<(Call, Permission)>;

    /// What a call that has not ended is doing. This may be a guess, since it is only shown.
    fn doing(&self, request: &NamedRequest, folder: &Path) -> Option<Call> {
        self.describe(request, folder).map(|(call, _)| call)
    }

    /// The keys that the dialog for this call always has, for when the screen cannot show them.
    fn usual_form(&self, _call: &Call) -> Option<Form> {
        None
    }

    /// `None` if it does not say.
    fn has_draft(&self, _agent: &ProcessId) -> Option<bool> {
        None
    }
}

pub trait Connection {
    /// What keeps a prompt out that would otherwise be welcome.
    fn refuses_prompts(&self) -> Option<&'static str> {
        None
    }

    fn submit(&mut self, prompt: &Submission) -> Result<(), PostError>;

    /// The id of the call whose dialog a key would reach at this instant.
    fn on_top(&mut self) -> Option<String> {
        None
    }

    /// Whether `pending` has anything to tell. This costs the client nothing.
    fn is_asking(&self) -> bool {
        false
    }

    /// The requests that wait for an answer, oldest first. One that asks for just what is `known` is given as that.
    fn pending(&mut self, _known: Option<&NamedRequest>) -> Vec<NamedRequest> {
        Vec::new()
    }

    /// False if no turn runs.
    fn interrupt(&mut self) -> Result<bool> {
        bail!("that takes a key")
    }

    /// Returns once the client says that the request is over. False if it has no such request, and nothing was sent.
    fn answer(&mut self, _request: &NamedRequest, _response: &Response) -> Result<bool> {
        Ok(false)
    }
}

pub struct Submission<'a> {
    /// What `Protocol::fate` knows it by.
    pub order: &'a str,
    pub text: &'a str,
    /// The model is to take it for the user's own.
    pub is_users: bool,
    /// It is to enter the running turn.
    pub joins_turn: bool,
}
