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

/// Each face shows the parts that suit it. As text it is all of them, a line each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub code: Code,
    /// What failed, and on what.
    #[serde(rename = "message")]
    pub what: String,
    /// What to do next.
    pub hint: Option<String>,
    /// The same, where it takes a command or a flag.
    pub shell_hint: Option<String>,
    /// What else has happened, or may have.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// `refusal!("{name} is not running").hint("start it")`.
macro_rules! refusal {
    ($($what:tt)+) => {
        $crate::sys::refusal::Refusal::new($crate::sys::refusal::Code::Failed, format!($($what)+))
    };
}
pub(crate) use refusal;

impl Refusal {
    pub fn new(code: Code, what: impl Display) -> Self {
        Self { code, what: format!("{what:#}"), hint: None, shell_hint: None, notes: Vec::new() }
    }

    /// An error with all of its causes, and with the code and the hints of the first of them that has any.
    pub fn of(error: &anyhow::Error) -> Self {
        let Some(inner) = error.downcast_ref::<Self>() else { return Self::new(Code::Failed, error) };
        let whole = inner.to_string();
        let causes = error.chain().map(ToString::to_string);
        let parts: Vec<String> =
            causes.map(|cause| if cause == whole { inner.what.clone() } else { cause }).collect();
        Self { what: parts.join(": "), ..inner.clone() }
    }

    pub fn code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn shell_hint(self, hint: impl Into<String>) -> Self {
        Self { shell_hint: Some(hint.into()), ..self }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn reword(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { what: reword(&self.what), ..self }
    }

    /// For someone who has no shell at hand.
    pub fn without_commands(&self) -> String {
        let lines = [&self.what].into_iter().chain(&self.hint).chain(&self.notes);
        lines.map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::of(&error)
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.what)?;
        self.hint.iter().chain(&self.shell_hint).try_for_each(|hint| write!(f, "\nhint: {hint}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {note}"))
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    #[test]
    fn the_parts_outlast_any_context_and_words_that_look_like_a_hint() {
        let inner = refusal!("a; b\nhint: c").code(Code::NotFound).hint("look").shell_hint("supervise log");
        let refusal = Refusal::of(
            &Err::<(), _>(std::io::Error::other("cause")).context(inner).context("outer").unwrap_err(),
        );
        assert_eq!((refusal.code, &*refusal.what), (Code::NotFound, "outer: a; b\nhint: c: cause"));
        assert!(refusal.to_string().ends_with("cause\nhint: look\nhint: supervise log"));
        assert!(refusal.without_commands().ends_with("cause\nlook"));
    }
}
