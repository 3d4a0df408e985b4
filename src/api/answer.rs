//! Answering a permission request.

use anyhow::Result;

use super::context::Context;
use crate::engine::approvals::authority::Project;
use crate::engine::approvals::{self, request::Request};
use crate::engine::config::Config;
use crate::model::action::Answer;
use crate::model::outcome::Answered;
use crate::setup::audit::Scope;

pub fn run(cx: &Context, answer: &Answer) -> Result<Answered> {
    let snapshot = cx.look();
    let asker = cx.asker(&snapshot);
    let message = approvals::answer(
        &snapshot,
        &asker,
        &answer.id,
        answer.decision,
        &answer.reason,
        cx.dry_run,
        find_project,
    )?;
    Ok(Answered { message, text: Request::waiting(&answer.id).map(|request| request.permission.shown()) })
}

pub(super) fn find_project(folder: &std::path::Path, config: &Config) -> Project {
    let scope = Scope::around(folder, config);
    Project { hook_scripts: scope.hook_scripts(), folder: scope.project }
}
