//! The file through which an answer reaches the one hook that waits for it.
//!
//! | Stage | Set by | Means |
//! |---|---|---|
//! | `Open` | the hook | it waits |
//! | `Answered` | whoever answers first | the hook has yet to take it |
//! | `Handed` | the hook | it saw the dialog open, and gave the answer to the client |
//! | `Closed` | either | no answer will be given |

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::request::{Decision, Permission};
use crate::sys::process::ProcessId;
use crate::sys::store;

/// Keeps the file within what a slot holds, however it is escaped.
const MOST_TEXT: usize = 64 << 10;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub decision: Decision,
    pub reason: String,
    pub by: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Open,
    Answered(Answer),
    Handed(Answer),
    Closed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub agent: ProcessId,
    pub(super) hook: ProcessId,
    pub permission: Permission,
    pub(super) stage: Stage,
}

impl store::Format for Request {}

#[test]
fn the_sample_opens_whole() {
    store::check_sample::<Request>("request.json");
}

fn folder() -> PathBuf {
    store::private("requests")
}

pub fn expire() {
    store::expire(&folder(), Duration::from_secs(2 * 24 * 3600));
}

impl Request {
    pub fn load(id: &str) -> Option<Self> {
        store::read_slot(&store::child(&folder(), id)?)
    }

    /// The request, if an answer given now would reach its hook.
    pub fn waiting(id: &str) -> Option<Self> {
        Self::load(id).filter(|request| request.stage == Stage::Open && request.hook.is_alive())
    }

    /// False if another hook has it: ours may be installed twice.
    pub fn open(id: &str, agent: &ProcessId, hook: &ProcessId, mut permission: Permission) -> Result<bool> {
        if permission.text.len() > MOST_TEXT {
            permission.text.truncate(permission.text.floor_char_boundary(MOST_TEXT));
            permission.text += "\n[cut here: only the pane shows the rest]";
        }
        permission.command.take_if(|command| command.len() > MOST_TEXT);
        let new = Self { agent: agent.clone(), hook: hook.clone(), permission, stage: Stage::Open };
        Ok(store::update_slot(&folder().join(id), |old| old.unwrap_or(new.clone()))?.hook == *hook)
    }

    /// Moves to the stage that `next` gives, if it gives one, and returns the stage before.
    pub fn advance(id: &str, next: impl Fn(&Stage) -> Option<Stage>) -> Result<Stage> {
        let mut before = Stage::Closed;
        store::change_slot(&folder().join(id), |request: &mut Self| {
            before = request.stage.clone();
            request.stage = next(&before).unwrap_or(before.clone());
            // What an agent was about to write is kept no longer than it is needed.
            if request.stage != Stage::Open {
                request.permission.text.clear();
                request.permission.command = None;
            }
        })?;
        Ok(before)
    }

    /// Closes it unless an answer has been handed over, and returns that answer.
    pub fn close(id: &str) -> Result<Option<Answer>> {
        let before =
            Self::advance(id, |stage| (!matches!(stage, Stage::Handed(_))).then_some(Stage::Closed))?;
        Ok(if let Stage::Handed(answer) = before { Some(answer) } else { None })
    }

    /// For the hook: takes the answer, if there is one.
    pub fn take(id: &str) -> Result<Option<Answer>> {
        let answer =
            |stage: &Stage| if let Stage::Answered(answer) = stage { Some(answer.clone()) } else { None };
        if Self::load(id).and_then(|request| answer(&request.stage)).is_none() {
            return Ok(None);
        }
        Ok(answer(&Self::advance(id, |stage| answer(stage).map(Stage::Handed))?))
    }
}
