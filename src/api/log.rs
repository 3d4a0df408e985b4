//! Reading the log.

use std::time::Duration;

use anyhow::Result;

use super::context::Context;
use crate::model::outcome::Progress;
use crate::model::question::Log;
use crate::model::report::LogLine;
use crate::sys::store::log::{self, Reader};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub fn last(question: &Log) -> Result<Vec<LogLine>> {
    let (lines, _) = log::last(question.lines, question.team.as_deref())?;
    Ok(parse(lines))
}

pub fn follow(cx: &mut Context, question: &Log) -> Result<()> {
    let team = question.team.as_deref();
    let (mut lines, mut reader) = log::last(question.lines, team)?;
    while lines.is_empty() || cx.stream(Progress::Log(parse(lines))).is_continue() {
        std::thread::sleep(POLL_INTERVAL);
        // This is asked before reading, so that the last lines of a rotated file are not missed.
        let is_current = reader.as_ref().is_some_and(Reader::is_current);
        lines = reader.as_mut().map(|reader| reader.new_lines(team)).unwrap_or_default();
        if !is_current {
            reader = Reader::open(&log::path())?;
        }
    }
    Ok(())
}

fn parse(lines: Vec<String>) -> Vec<LogLine> {
    lines.into_iter().map(|text| LogLine { entry: log::parse(&text), text }).collect()
}
