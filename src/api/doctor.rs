//! Checking the set-up.

use anyhow::{Result, ensure};

use super::context::Context;
use crate::model::question::Doctor;
use crate::model::setup::Check;
use crate::setup::doctor;

pub fn run(cx: &Context, question: &Doctor) -> Result<Vec<Check>> {
    ensure!(!cx.dry_run, "doctor has no dry run, since its checks write a file and may start the watcher");
    Ok(doctor::examine(question.test_alerts))
}
