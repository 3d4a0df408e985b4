//! What an agent asks permission for, and the answer.

use serde::{Deserialize, Serialize};

use crate::sys::paths;
use crate::sys::text;

/// A use of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The command, file or question, cut to one line.
    pub subject: String,
    pub file: Option<String>,
    /// Equal for the same tool with the same subject, since a permission hook carries no call id.
    pub fingerprint: String,
}

impl Call {
    /// `Bash: cargo test`.
    pub fn summary(&self) -> String {
        if self.subject.is_empty() { self.tool.clone() } else { format!("{}: {}", self.tool, self.subject) }
    }
}

/// A permission request, whole and exact.
#[derive(Clone, Serialize, Deserialize)]
pub struct Permission {
    pub tool: String,
    pub path: Option<std::path::PathBuf>,
    pub command: Option<String>,
    pub cwd: std::path::PathBuf,
    /// Every argument, a line or more each.
    pub text: String,
    /// It takes an answer, for which a yes will not do.
    pub is_question: bool,
}

impl Permission {
    /// All of it, for the person who decides.
    pub fn shown(&self) -> String {
        text::lines(&format!("{} in {}\n{}", self.tool, paths::shown(&self.cwd), self.text))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Approve,
    Deny,
}

impl Decision {
    pub fn past(self) -> &'static str {
        if self == Self::Approve { "approved" } else { "denied" }
    }
}
