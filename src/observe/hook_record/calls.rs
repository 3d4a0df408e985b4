//! The uses of tools that have begun and not ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clients::{Hook, HookEvent};
use crate::model::request::Call;

const MOST_OPEN: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct OpenCall {
    /// The client's own id.
    pub id: String,
    pub fingerprint: String,
    #[serde(default)]
    pub tool: String,
    #[serde(default)]
    pub subject: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// Where a subagent works.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    pub at: Timestamp,
}

/// Oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OpenCalls(pub Vec<OpenCall>);

impl OpenCalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn apply(&mut self, hook: &Hook, now: Timestamp) {
        match (&hook.event, &hook.call_id) {
            (HookEvent::ToolStarted(call), Some(id)) if self.get(id).is_none() => {
                self.0.drain(..self.0.len().saturating_sub(MOST_OPEN - 1));
                self.0.push(OpenCall {
                    id: id.clone(),
                    fingerprint: call.fingerprint.clone(),
                    tool: call.tool.clone(),
                    subject: crate::sys::text::line(&call.subject, 160),
                    subagent: hook.subagent.clone(),
                    folder: hook.subagent.as_ref().and(hook.cwd.clone()),
                    at: now,
                });
            }
            (HookEvent::ToolEnded(_), Some(id)) => self.0.retain(|open| open.id != *id),
            // No hook ends a call that was refused or interrupted.
            (
                HookEvent::Started { .. }
                | HookEvent::Finished { .. }
                | HookEvent::Interrupted
                | HookEvent::Failed(_),
                _,
            ) => self.0.retain(|open| open.subagent != hook.subagent),
            _ => {}
        }
    }

    pub fn get(&self, id: &str) -> Option<&OpenCall> {
        self.0.iter().find(|open| open.id == id)
    }

    /// The id of the call that a permission hook is about, which that hook does not give.
    pub(super) fn id_of(&self, call: &Call, subagent: &Option<String>) -> Option<String> {
        let is_it = |open: &&OpenCall| open.fingerprint == call.fingerprint && open.subagent == *subagent;
        self.0.iter().rfind(is_it).map(|open| open.id.clone())
    }
}
