//! A far host as a `Host`.

use super::doctor;
use super::far::Far;
use crate::api::context::{Listener, Options};
use crate::api::host::Host;
use crate::api::requests::{Reply, Request};
use crate::model::question::Question;
use crate::sys::refusal::Refusal;

impl Host for Far {
    fn call(&self, request: Request, options: Options, listener: Listener) -> Result<Reply, Refusal> {
        if let Request::Question(Question::Doctor(_)) = request {
            let connection = doctor::check(self);
            let theirs =
                connection.fix.is_none().then(|| self.carry(request, options, listener)).transpose()?;
            let theirs = if let Some(Reply::Doctor(checks)) = theirs { checks } else { Vec::new() };
            return Ok(Reply::Doctor([connection].into_iter().chain(theirs).collect()));
        }
        match request {
            Request::Question(Question::Wait(wait)) => self.wait(&wait, options, listener),
            request => self.carry(request, options, listener),
        }
    }
}
