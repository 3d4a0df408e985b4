//! What came of an agent's use of tools: the calls that keep failing, and the files that it has written.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::request::Call;
use crate::sys::text;

/// A call that has ended.
#[derive(Debug, PartialEq)]
pub struct Deed {
    pub call: Call,
    pub has_failed: bool,
    pub files: Vec<PathBuf>,
    /// Set if `files` are only those that changed while it ran, for this long.
    pub watched_for: Option<Duration>,
    /// It may have written files that nothing names.
    pub may_have_edited: bool,
}

/// An agent that goes round in circles has few different calls.
const MOST_FAILING: usize = 8;
/// After this many other calls, an agent has moved on from one that failed.
const MOVED_ON_AFTER: u32 = 10;

/// The calls that have failed since the last edit.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Failures(Vec<FailingCall>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FailingCall {
    /// Stands for the call and for who makes it.
    key: String,
    /// The client's id for its last use. Hooks that are installed twice report that twice.
    last_use: Option<String>,
    pub tool: String,
    pub subject: String,
    pub times: u32,
    calls_since: u32,
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn note(&mut self, deed: &Deed, id: Option<&str>, subagent: Option<&str>) {
        let key = format!("{}{}", deed.call.fingerprint, subagent.unwrap_or_default());
        if !deed.files.is_empty() || deed.may_have_edited {
            // A call that fails is not excused by its own edits.
            self.0.retain(|failing| failing.key == key && deed.has_failed);
        }
        let before = self.0.extract_if(.., |failing| failing.key == key).last();
        self.0.iter_mut().for_each(|failing| failing.calls_since += 1);
        self.0.retain(|failing| failing.calls_since < MOVED_ON_AFTER);
        if deed.has_failed {
            let is_echo = |before: &FailingCall| id.is_some() && before.last_use.as_deref() == id;
            self.0.drain(..self.0.len().saturating_sub(MOST_FAILING - 1));
            self.0.push(FailingCall {
                key,
                last_use: id.map(str::to_owned),
                tool: deed.call.tool.clone(),
                subject: text::line(&deed.call.subject, 160),
                times: before.map_or(1, |before| before.times.saturating_add(u32::from(!is_echo(&before)))),
                calls_since: 0,
            });
        }
    }

    pub fn worst(&self) -> Option<&FailingCall> {
        self.0.iter().max_by_key(|failing| failing.times)
    }
}

/// One line of an agent's file of writes.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileWrites {
    pub files: Vec<PathBuf>,
    /// The writes fell between these two.
    pub from: Timestamp,
    pub until: Timestamp,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a call: `!` in front for one that fails, and `edit` for an edit.
    fn worst(calls: &str) -> u32 {
        let mut failures = Failures::default();
        for word in calls.split(' ') {
            let name = word.trim_start_matches('!');
            let call = serde_json::json!({"tool": "Bash", "subject": name, "fingerprint": name});
            let (call, files) =
                (serde_json::from_value(call).unwrap(), vec![name.into(); usize::from(name == "edit")]);
            let deed =
                Deed { call, has_failed: name != word, files, watched_for: None, may_have_edited: false };
            failures.note(&deed, None, None);
        }
        failures.worst().map_or(0, |failing| failing.times)
    }

    #[test]
    fn failures_add_up_until_an_edit_a_success_or_much_other_work() {
        assert_eq!(worst("!test read !test !lint !test"), 3);
        assert_eq!(worst("!test !test edit !test"), 1);
        assert_eq!(worst("!test !test test"), 0);
        assert_eq!(worst("!test !test a b c d e f g h i j"), 0);
    }
}
