//! Reading the log.

use std::time::Duration;

use anyhow::Result;

use super::context::Context;
use crate::model::outcome::Progress;
use crate::model::question::Log;
use crate::model::record::{AgentRecord, Run};
use crate::model::report::LogLine;
use crate::observe::snapshot::Query;
use crate::observe::target;
use crate::sys::clock;
use crate::sys::store::log::{self, LogEntry};
use crate::sys::store::{self, LogReader};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A spawn is logged before its agent runs, and a stop after.
const SLACK: Duration = Duration::from_secs(15);

pub fn last(cx: &Context, question: &Log) -> Result<Vec<LogLine>> {
    let (lines, _) = store::last_log_lines(question.lines, &filter(cx, question)?)?;
    Ok(parse(lines))
}

pub fn follow(cx: &mut Context, question: &Log) -> Result<()> {
    let is_wanted = filter(cx, question)?;
    let (mut lines, mut reader) = store::last_log_lines(question.lines, &is_wanted)?;
    while lines.is_empty() || cx.stream(Progress::Log(parse(lines))).is_continue() {
        std::thread::sleep(POLL_INTERVAL);
        // This is asked before reading, so that the last lines of a rotated file are not missed.
        let is_current = reader.as_ref().is_some_and(LogReader::is_current);
        lines = reader.as_mut().map(|reader| reader.new_lines(&is_wanted)).unwrap_or_default();
        if !is_current {
            reader = LogReader::open(&log::path())?;
        }
    }
    Ok(())
}

/// Says whether a line is one of those that were asked for.
fn filter(cx: &Context, question: &Log) -> Result<impl Fn(&str) -> bool + use<>> {
    let agents = question.agent.as_ref().map(|word| target::records(&cx.snapshot(Query::default()), word));
    let (agents, team, from) = (agents.transpose()?, question.team.clone(), question.since.map(clock::ago));
    Ok(move |line: &str| {
        let fits = |entry: LogEntry| {
            team.as_deref().is_none_or(|team| entry.field("team") == Some(team))
                && from.is_none_or(|from| entry.time() >= Some(from))
                && agents.as_ref().is_none_or(|agents| agents.iter().any(|agent| is_about(&entry, agent)))
        };
        team.is_none() && from.is_none() && agents.is_none() || log::parse(line).is_some_and(fits)
    })
}

/// A line has the agent's id. One that is older, or that is about a pane alone, counts while the agent was there.
fn is_about(entry: &LogEntry, agent: &AgentRecord) -> bool {
    let queue = entry.field("queue").and_then(|queue| queue.strip_prefix("agent-"));
    let is_in = |run: &Run| {
        let Some((pane, at)) = run.pane.as_ref().zip(entry.time()) else { return false };
        let pane = pane.id.to_string();
        entry.field("pane") == Some(&pane)
            && entry.field("name").is_none_or(|name| name == agent.profile.name)
            && clock::between(at, run.began) < SLACK
            && run.ended.is_none_or(|end| clock::between(end, at) < SLACK)
    };
    [entry.field("id"), entry.field("agent_id"), queue].contains(&Some(agent.id.as_str()))
        || agent.runs.iter().any(is_in)
}

fn parse(lines: Vec<String>) -> Vec<LogLine> {
    lines.into_iter().map(|text| LogLine { entry: log::parse(&text), text }).collect()
}
