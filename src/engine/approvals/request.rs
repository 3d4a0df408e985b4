//! The file through which an answer reaches the one hook that waits for it.
//!
//! | Stage | Set by | Means |
//! |---|---|---|
//! | `Open` | the hook | it waits |
//! | `Answered` | whoever answers first | the hook has yet to take it |
//! | `Handed` | the hook | it saw the dialog open, and gave the answer to the client |
//! | `Keyed` | a person | no hook waits, and a key has been sent, or is about to be |
//! | `Closed` | either | no answer will be given |

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::request::{Permission, Response};
use crate::sys::process::ProcessId;
use crate::sys::store::{DAY, Format, Place, Writing};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct GivenAnswer {
    #[serde(flatten)]
    pub response: Response,
    pub by: String,
    #[serde(default)]
    pub is_by_agent: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Open,
    Answered(GivenAnswer),
    Handed(GivenAnswer),
    Keyed,
    Closed,
}

impl Stage {
    /// The stage that `answer` leads to. Of two answers that race, the first stands.
    pub fn answered(&self, answer: &GivenAnswer) -> Option<Self> {
        (*self == Self::Open).then(|| Self::Answered(answer.clone()))
    }

    /// An answer that has gone out stays on record, so that no key follows it.
    fn closed(&self) -> Option<Self> {
        (!matches!(self, Self::Handed(_) | Self::Keyed)).then_some(Self::Closed)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HeldRequest {
    pub agent: ProcessId,
    pub(super) hook: ProcessId,
    pub permission: Permission,
    pub(super) stage: Stage,
}

pub const REQUESTS: Format<HeldRequest, str> =
    Format::json("request", Place::Shared("requests/*"), Writing::InPlace).kept_for(DAY.saturating_mul(2));

impl HeldRequest {
    pub fn load(id: &str) -> Option<Self> {
        REQUESTS.named(id)?.load()
    }

    /// The request, if an answer given now would reach its hook.
    pub fn waiting(id: &str) -> Option<Self> {
        Self::load(id).filter(|request| request.stage == Stage::Open && request.hook.is_alive())
    }

    /// False if another hook has it: ours may be installed twice.
    pub fn open(id: &str, agent: &ProcessId, hook: &ProcessId, permission: Permission) -> Result<bool> {
        let permission = permission.bounded();
        let new = Self { agent: agent.clone(), hook: hook.clone(), permission, stage: Stage::Open };
        Ok(REQUESTS.at(id).update(|old| old.unwrap_or(new.clone()))?.hook == *hook)
    }

    /// Notes that keys are about to be sent. False if any have been, or if a hook has the request or its answer.
    pub(super) fn claim_for_keys(id: &str, agent: &ProcessId) -> Result<bool> {
        let mut is_free = false;
        REQUESTS.at(id).update(|old: Option<Self>| {
            let is_held =
                |old: &Self| old.stage != Stage::Closed && (old.stage != Stage::Open || old.hook.is_alive());
            let held = old.filter(is_held);
            is_free = held.is_none();
            let permission = Permission::default();
            held.unwrap_or(Self {
                agent: agent.clone(),
                hook: agent.clone(),
                permission,
                stage: Stage::Keyed,
            })
        })?;
        Ok(is_free)
    }

    /// Moves to the stage that `next` gives, if it gives one, and returns the stage before.
    pub fn advance(id: &str, next: impl Fn(&Stage) -> Option<Stage>) -> Result<Stage> {
        let mut before = Stage::Closed;
        REQUESTS.at(id).change(|request| {
            before = request.stage.clone();
            request.stage = next(&before).unwrap_or(before.clone());
            // What an agent was about to write is kept no longer than it is needed.
            if request.stage != Stage::Open {
                request.permission.text.clear();
                request.permission.parts.clear();
                request.permission.command = None;
            }
        })?;
        Ok(before)
    }

    /// Closes it unless an answer has been handed over, and returns that answer.
    pub fn close(id: &str) -> Result<Option<GivenAnswer>> {
        let before = Self::advance(id, Stage::closed)?;
        Ok(if let Stage::Handed(answer) = before { Some(answer) } else { None })
    }

    /// For the hook: takes the answer, if there is one.
    pub fn take(id: &str) -> Result<Option<GivenAnswer>> {
        let answer =
            |stage: &Stage| if let Stage::Answered(answer) = stage { Some(answer.clone()) } else { None };
        if Self::load(id).and_then(|request| answer(&request.stage)).is_none() {
            return Ok(None);
        }
        Ok(answer(&Self::advance(id, |stage| answer(stage).map(Stage::Handed))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_has_had_a_key_stays_so() {
        assert!(Stage::Open.closed() == Some(Stage::Closed) && Stage::Keyed.closed().is_none());
    }

    #[test]
    fn only_an_open_request_takes_an_answer() {
        use crate::model::request::Decision;
        let answer = |decision| GivenAnswer {
            response: Response { decision, reason: String::new(), picked: Vec::new(), is_always: false },
            by: "a person".into(),
            is_by_agent: false,
        };
        let (no, yes) = (answer(Decision::Deny), answer(Decision::Approve));
        assert!(Stage::Open.answered(&no) == Some(Stage::Answered(no.clone())));
        for stage in [Stage::Answered(no.clone()), Stage::Handed(no), Stage::Keyed, Stage::Closed] {
            assert!(stage.answered(&yes).is_none());
        }
    }
}
