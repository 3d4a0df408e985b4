//! The protocol between a face and a machine. All of it is plain data, so that it can cross a network.

use std::ops::ControlFlow;

use super::context::{Context, Listener, Options};
use super::requests::{Reply, Request, Typed};
use crate::sys::refusal::{Code, Refusal};

/// A machine that runs agents.
pub trait Host: Send + Sync + 'static {
    fn call(&self, request: Request, options: Options, listener: Listener) -> Result<Reply, Refusal>;
}

impl dyn Host {
    pub fn request<R: Typed>(&self, request: R) -> Result<R::Reply, Refusal> {
        self.request_with(request, Options::default())
    }

    pub fn request_with<R: Typed>(&self, request: R, options: Options) -> Result<R::Reply, Refusal> {
        self.follow(request, options, &mut |_| ControlFlow::Continue(()))
    }

    /// Makes a request, and passes its progress to `listener`.
    pub fn follow<R: Typed>(
        &self,
        request: R,
        options: Options,
        listener: Listener,
    ) -> Result<R::Reply, Refusal> {
        let reply = self.call(request.into_request(), options, listener)?;
        R::unwrap_reply(reply)
            .ok_or_else(|| Refusal::new(Code::Failed, "the reply is to another kind of request"))
    }
}

struct Local;

/// This machine.
pub fn local() -> &'static dyn Host {
    &Local
}

impl Host for Local {
    fn call(&self, request: Request, options: Options, listener: Listener) -> Result<Reply, Refusal> {
        Ok(request.run(&mut Context::new(options, listener))?)
    }
}
