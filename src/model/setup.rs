//! The outcomes of `install`, `audit` and `doctor`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::report::PathText;
use crate::sys::{paths, text};

/// What an install or an uninstall did to one client's settings.
#[derive(Serialize, Deserialize)]
pub struct SettingsEdit {
    pub client: String,
    pub file: PathText,
    /// One client's failure does not keep the others from being edited.
    pub result: Result<Edited, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Edited {
    /// In a dry run, whether the file would change.
    pub changed: bool,
    pub notes: Vec<String>,
    pub warning: Option<String>,
    /// For a client that loads mods, unless only a project's settings were edited.
    pub of_mod: Option<ModEdit>,
}

#[derive(Serialize, Deserialize)]
pub struct ModEdit {
    pub folder: PathText,
    pub is_wanted: bool,
    /// Whether the folder has changed, or in a dry run would. The hooks work without it, so a failure is only a warning.
    pub changed: Result<bool, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audited {
    Report(AuditReport),
    /// The settings or the ledger cannot be read, so no finding could be trusted.
    Unreadable(String),
}

#[derive(Serialize, Deserialize)]
pub struct AuditReport {
    pub findings: Vec<Finding>,
    pub exceptions: Vec<Exception>,
    pub scripts: usize,
    pub hooks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Unwired,
    Missing,
    NotRunnable,
    BadMatcher,
    Malformed,
    UnknownEvent,
    SwitchedOff,
    StaleLock,
    Stashes,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub problem: String,
    pub fix: String,
}

fn lossy<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}

impl Finding {
    pub fn new(kind: FindingKind, path: &Path, problem: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self {
            kind,
            path: path.into(),
            problem: text::line(problem.as_ref(), 1000),
            fix: text::line(fix.as_ref(), 5000),
        }
    }

    pub fn line(&self) -> String {
        format!("{}: {}", paths::shown(&self.path), self.problem)
    }
}

/// An entry of the ledger of deliberate exceptions.
#[derive(Serialize, Deserialize)]
pub struct Exception {
    pub file: String,
    pub reason: String,
    pub by: Option<String>,
    pub at: Option<String>,
    pub kind: FindingKind,
    /// Why it silences no finding, if it does not.
    pub unused: Option<String>,
}

/// The exception that `audit ignore` recorded.
#[derive(Serialize, Deserialize)]
pub struct Ignored {
    pub file: PathText,
    pub by: String,
    pub ledger: PathText,
}

#[derive(Serialize, Deserialize)]
pub struct SelfTestCase {
    pub name: String,
    pub should_report: bool,
    pub was_reported: bool,
}

impl SelfTestCase {
    pub fn passes(&self) -> bool {
        self.should_report == self.was_reported
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckVerdict {
    Ok,
    /// It is worth knowing, but may be what the user wants.
    Note,
    Problem,
}

/// One line of `doctor`'s report.
#[derive(Serialize, Deserialize)]
pub struct Check {
    pub topic: String,
    pub verdict: CheckVerdict,
    pub text: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(topic: &str, text: impl AsRef<str>) -> Self {
        Self {
            topic: topic.into(),
            verdict: CheckVerdict::Ok,
            text: text::line(text.as_ref(), 2000),
            fix: None,
        }
    }

    pub fn note(topic: &str, text: impl AsRef<str>) -> Self {
        Self { verdict: CheckVerdict::Note, ..Self::ok(topic, text) }
    }

    pub fn problem(topic: &str, text: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { verdict: CheckVerdict::Problem, ..Self::ok(topic, text).fix(fix) }
    }

    pub fn fix(self, fix: impl AsRef<str>) -> Self {
        Self { fix: Some(text::line(fix.as_ref(), 5000)), ..self }
    }
}

/// One thing that `tmux-setup` adds.
#[derive(Serialize, Deserialize)]
pub struct TmuxChange {
    pub what: String,
    pub purpose: String,
    /// Why it was not added, if it was not.
    pub left_because: Option<String>,
}
