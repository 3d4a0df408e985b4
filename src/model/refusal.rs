//! Why a request was not carried out.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// The part of a refusal that programs go by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    BadArguments,
    NotFound,
    NoTmux,
    Refused,
    Failed,
    NotApproved,
    AlreadyApproved,
    Denied,
    Expired,
    AlreadyExecuted,
    /// Another host does not answer, and nothing was done there.
    Unreachable,
    /// Another host was asked, and its answer was lost.
    OutcomeUnknown,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
}

impl Refusal {
    /// An error's causes become part of the message.
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, message: format!("{message:#}") }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let code = error.downcast_ref::<Self>().map_or(Code::Failed, |refusal| refusal.code);
        Self::new(code, error)
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
