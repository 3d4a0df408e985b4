//! A client whose hook can answer a permission request while the dialog is shown.

use std::path::Path;

use serde_json::Value;

use crate::model::request::{Permission, Response};
use crate::sys::process::ProcessId;

pub trait Answers: Sync {
    /// `None` where the client would wait for the hook before it shows the dialog, or would show none.
    fn read(&self, payload: &Value, agent: &ProcessId, home: &Path) -> Option<Permission>;

    /// What the hook prints. `message` is what the model is told of a denial.
    fn response(&self, payload: &Value, response: &Response, message: &str) -> String;

    /// What the transcript says of a call that a person refused in the pane.
    fn refused_in_pane(&self) -> &'static str;
}
