//! What each source says about an agent.

use anyhow::Result;

use super::agent;
use super::context::Context;
use crate::engine::channel::{self, Fallbacks};
use crate::model::action::Target;
use crate::model::activity::Activity;
use crate::model::mod_report::{ModQuota, ModReport};
use crate::model::report::{Explanation, SourceReport};
use crate::observe::agent::Agent;
use crate::observe::merge::{Reading, Source};
use crate::observe::snapshot::Snapshot;
use crate::observe::{preview, target};
use crate::sys::process::Table;
use crate::sys::text;
use crate::sys::tmux::ansi;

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
        why: [vec![agent.why.clone()], matches(agent)].concat().join(" "),
        sources: agent.sources.all().map(report).into(),
        reach: if agent.is_running() { reach(agent, &snapshot) } else { Vec::new() },
    })
}

fn matches(agent: &Agent) -> Vec<String> {
    let Some(instance) = agent.instance().filter(|_| agent.is_running() && agent.client.summary().is_some())
    else {
        return Vec::new();
    };
    agent.client.matches(instance.title, &ansi::parse(&preview::capture(agent).unwrap_or_default()))
}

fn reach(agent: &Agent, snapshot: &Snapshot) -> Vec<String> {
    let Fallbacks { why_not_typed, has_inbox } = channel::fallbacks(agent, snapshot);
    let mut lines = vec![match (channel::why_no_protocol(agent), agent.client.protocol(), why_not_typed) {
        _ if !agent.client.takes_messages() => "No prompt reaches it, since its file has no [input].".into(),
        (None, Some(protocol), _) => format!("Your prompts reach it by {}, with no key.", protocol.name()),
        (why, _, None) => format!("Your prompts are typed, since {}.", why.unwrap_or_default()),
        (why, _, Some(unsafe_since)) => {
            let outcome = if has_inbox { "go to its inbox, labelled as another session's" } else { "wait" };
            format!("Your prompts {outcome}, since {}, and {unsafe_since}.", why.unwrap_or_default())
        }
    }];
    lines.extend(has_inbox.then(|| "Other messages go to its inbox.".into()));
    lines.push(match agent.client.protocol() {
        Some(protocol) if channel::needs_no_keys(agent) => {
            format!("Answers and interrupts go by {}.", protocol.name())
        }
        _ if agent.client.answers().is_some() => {
            "Answers go by our hook where that holds the request, and else by a key, as interrupts do.".into()
        }
        _ if agent.client.summary().is_some() => "Its dialogs are answered only in its pane.".into(),
        _ => "Answers and interrupts are keys.".into(),
    });
    lines.extend(
        agent.by_mod.as_ref().map(|report| format!("Its mod reports {}.", of_mod(agent, report).join(", "))),
    );
    lines
}

fn of_mod(agent: &Agent, report: &ModReport) -> Vec<String> {
    let has_draft = agent
        .client
        .protocol()
        .zip(agent.process.as_ref())
        .and_then(|(protocol, process)| protocol.has_draft(process));
    let facts = [
        report.mode.as_ref().map(|mode| format!("{} mode", text::line(mode, 40))),
        has_draft.map(|has_draft| if has_draft { "a draft" } else { "no draft" }.into()),
        report.on_top.as_ref().map(|top| format!("a dialog for {}", text::line(&top.tool, 60))),
        report.cost_usd.map(|cost| format!("${cost:.2} spent")),
    ];
    let quota = |quota: &ModQuota| {
        format!("{}% of its {} quota used", quota.percent_used, text::line(&quota.kind, 40))
    };
    facts.into_iter().flatten().chain(report.quotas.iter().map(quota)).collect()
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
