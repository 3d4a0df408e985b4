//! What the agents have done, for someone who has been away.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::context::{Context, refuse};
use crate::engine::history;
use crate::model::history::HistoryEntry;
use crate::model::question::History;
use crate::observe::{ended, target};
use crate::sys::clock;
use crate::sys::refusal::Code;

const USUAL_PERIOD: Duration = Duration::from_secs(24 * 3600);

pub fn run(cx: &Context, question: &History) -> Result<Vec<HistoryEntry>> {
    let snapshot = cx.look();
    let (records, period) = match &question.target {
        Some(word) => (target::records(&snapshot, word).map_err(refuse(Code::NotFound))?, question.since),
        None => (ended::all(&snapshot), question.since.or(Some(USUAL_PERIOD))),
    };
    Ok(history::of(&snapshot, &records, period.map_or(Timestamp::MIN, clock::ago)))
}
