//! A proposal, as it is shown.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::text;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProposalState {
    Pending,
    Approved,
    Denied,
    Expired,
    Running,
    /// The process that was carrying it out has gone, so it may be half done.
    Interrupted,
    Done,
    Failed,
}

impl ProposalState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Denied => "denied",
            Self::Expired => "expired",
            Self::Running => "running",
            Self::Interrupted => "interrupted",
            Self::Done => "done",
            Self::Failed => "failed",
        }
    }
}

/// Its form in JSON, on which scripts depend.
#[derive(Serialize, Deserialize)]
pub struct ProposalEntry {
    pub id: String,
    pub state: ProposalState,
    pub by: String,
    pub created: Timestamp,
    pub expires: Timestamp,
    /// What would happen, for the person who decides.
    pub preview: String,
    /// Who decided, or how it came out.
    pub detail: Option<String>,
}

impl ProposalEntry {
    pub fn headline(&self) -> String {
        format!("{} proposes {}: {}", self.by, self.id, text::line(&self.preview, 200))
    }
}
