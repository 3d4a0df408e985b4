//! Answering a permission request or a proposal, whichever the id names.

use anyhow::Result;

use super::context::Context;
use crate::engine::approvals::{self, request::Request};
use crate::engine::proposals;
use crate::model::action::Answer;
use crate::model::outcome::Answered;

pub fn run(cx: &Context, answer: &Answer) -> Result<Answered> {
    let snapshot = cx.look();
    let asker = cx.asker(&snapshot);
    if proposals::is_id(&answer.id) {
        let message = super::proposals::decide(cx, &asker, answer)?;
        return Ok(Answered { message, text: None });
    }
    let message =
        approvals::answer(&snapshot, &asker, &answer.id, answer.decision, &answer.reason, cx.dry_run)?;
    Ok(Answered { message, text: Request::waiting(&answer.id).map(|request| request.permission.shown()) })
}
