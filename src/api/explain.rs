//! What each source says about an agent.

use anyhow::Result;

use super::agent;
use super::context::Context;
use crate::model::action::Target;
use crate::model::activity::Activity;
use crate::model::report::{Explanation, SourceReport};
use crate::observe::agent::Agent;
use crate::observe::merge::{Reading, Source};
use crate::observe::target;
use crate::sys::process::Table;
use crate::sys::text;

pub fn run(cx: &Context, target: &Target) -> Result<Explanation> {
    let snapshot = cx.look();
    let agent = target::find_one(&snapshot, target)?;
    let report = |(source, reading): (Source, Option<Reading>)| SourceReport {
        source: source.name().into(),
        at: reading.as_ref().and_then(|reading| reading.at),
        says: reading
            .map(|reading| describe(&reading.activity))
            .ok_or_else(|| why_silent(source, agent).into()),
    };
    Ok(Explanation {
        agent: agent::entry(&snapshot, agent, Some(&Table::default())),
        label: agent.label(),
        why: agent.why.clone(),
        sources: agent.sources.all().map(report).into(),
    })
}

fn describe(activity: &Activity) -> String {
    match activity {
        Activity::Working => "working".into(),
        Activity::Waiting(reason) => format!("waiting: {}", text::line(&reason.text, 100)),
        Activity::WaitingOnLead => "waiting, in its lead's pane".into(),
        Activity::Background => "background work runs".into(),
        Activity::Ready => "between turns".into(),
        Activity::Finished => "finished a turn".into(),
        Activity::Interrupted => "interrupted".into(),
        Activity::Failed(reason) => format!("failed: {}", text::line(&reason.text, 100)),
    }
}

fn why_silent(source: Source, agent: &Agent) -> &'static str {
    match source {
        Source::Osc if !agent.client.sends_osc() => "this client sends none",
        Source::Hooks if agent.record.is_none() => "none has fired for it",
        Source::Screen if agent.screen.is_none() => "not read",
        _ => "says nothing",
    }
}
