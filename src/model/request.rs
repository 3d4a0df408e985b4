//! What an agent asks permission for, and the answer.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::choice::{AskedQuestion, Picked};
use crate::sys::{paths, text};

/// A use of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The command, file or question, cut to one line.
    pub subject: String,
    pub file: Option<String>,
    /// Equal for the same tool with the same subject, since a permission hook carries no call id.
    pub fingerprint: String,
    /// What to say in place of the tool's name, where that means nothing to a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<AskedQuestion>,
    /// Its questions were too long to be kept whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
}

impl Call {
    /// `Bash: cargo test`.
    pub fn summary(&self) -> String {
        let title = self.title.as_ref().unwrap_or(&self.tool);
        if self.subject.is_empty() { title.clone() } else { format!("{title}: {}", self.subject) }
    }
}

/// A request as its client's protocol names it.
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedRequest {
    /// The client's id for the call.
    pub id: String,
    pub tool: String,
    pub input: Value,
    /// Some of the input has been left out.
    #[serde(default)]
    pub is_cut: bool,
    /// When it was made, if the client's record says.
    #[serde(skip)]
    pub at: Option<jiff::Timestamp>,
}

/// A permission request, whole and exact.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Permission {
    pub tool: String,
    pub path: Option<std::path::PathBuf>,
    pub command: Option<String>,
    pub cwd: std::path::PathBuf,
    /// Every argument, a line or more each.
    pub text: String,
    /// Some of that has been left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
    /// It takes an answer, for which a yes will not do.
    pub is_question: bool,
    #[serde(default)]
    pub title: Option<String>,
    /// What "do not ask again" would allow, if the client offers that.
    #[serde(default)]
    pub always: Option<String>,
    /// All of `text` again, by kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub kind: PartKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Heading,
    Command,
    /// Each line begins with `+`, `-` or a space, or is `@@` where lines are left out.
    Diff,
    Markdown,
    Text,
}

/// Keeps a request within what its file holds, however it is escaped.
const MOST_TEXT: usize = 64 << 10;

impl NamedRequest {
    /// Cuts each long text of its input, and leaves enough for `Permission::bounded` to mark the place.
    pub fn bounded(mut self) -> Self {
        fn cut(value: &mut Value) {
            match value {
                Value::String(text) => text.truncate(text.ceil_char_boundary(MOST_TEXT + 1)),
                Value::Array(items) => items.iter_mut().for_each(cut),
                Value::Object(fields) => fields.values_mut().for_each(cut),
                _ => {}
            }
        }
        let whole = self.input.clone();
        cut(&mut self.input);
        self.is_cut |= self.input != whole;
        self
    }
}

impl Permission {
    pub fn bounded(mut self) -> Self {
        if self.text.len() > MOST_TEXT {
            self.text.truncate(self.text.floor_char_boundary(MOST_TEXT));
            self.text += "\n[cut here: only the pane shows the rest]";
            self.is_cut = true;
        }
        if self.parts.iter().map(|part| part.text.len()).sum::<usize>() > MOST_TEXT {
            self.parts.clear();
        }
        self.command.take_if(|command| command.len() > MOST_TEXT);
        self
    }

    /// All of it, for the person who decides.
    pub fn shown(&self) -> String {
        text::lines(&format!(
            "{} in {}\n{}",
            self.title.as_ref().unwrap_or(&self.tool),
            paths::shown(&self.cwd),
            self.text
        ))
    }
}

/// All that goes back to a client.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub decision: Decision,
    pub reason: String,
    /// One for each question.
    #[serde(default)]
    pub picked: Vec<Picked>,
    /// The client is not to ask again.
    #[serde(default)]
    pub is_always: bool,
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
