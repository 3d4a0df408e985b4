use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::common::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::history::{HistoryEntry, StepEntry, StepKind};
use crate::model::question::History;
use crate::model::recovery::resume_command;
use crate::sys::{clock, text};

/// For each agent, unless one was named.
const USUAL_STEPS: usize = 8;
/// The columns that a reply gets, however little room its line has.
const LEAST_WORDS: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// An agent that runs or has ended, or a team
    #[arg(value_name = "TARGET")]
    target: Option<String>,
    /// How far back to look, such as 2h or 3d; by default a day, and for a TARGET all that is kept
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    since: Option<Duration>,
    /// Print one line for each agent: what came of its work, and what it needs
    #[arg(long, conflicts_with = "json")]
    brief: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let mut agents = host.follow(
        History { target: args.target.clone(), since: args.since },
        Default::default(),
        &mut out::warnings,
    )?;
    if args.json {
        out::json(json!({"agents": agents}));
    } else if agents.is_empty() {
        say!("Nothing has happened in that time.");
    } else if args.brief {
        print_brief(&mut agents);
    } else {
        for (n, agent) in agents.iter_mut().enumerate() {
            out::print(if n > 0 { "\n" } else { "" });
            if args.target.is_none() {
                agent.keep_last(USUAL_STEPS);
            }
            print(agent, args.target.is_none());
        }
    }
    Ok(Exit::Done)
}

fn age(seconds: u64) -> String {
    text::age(Duration::from_secs(seconds))
}

/// Those that need a person come last, where the eye is.
fn print_brief(agents: &mut Vec<HistoryEntry>) {
    let is_start =
        |step: &StepEntry| matches!(step.kind, StepKind::Started | StepKind::Resumed | StepKind::Ended);
    agents.retain(|agent| {
        agent.needs.is_some() || agent.worked_seconds > 0 || !agent.steps.iter().all(is_start)
    });
    agents.sort_by_key(|agent| agent.needs.is_some());
    let head = |agent: &HistoryEntry| {
        let ended = if agent.lost { "lost" } else { agent.end.map_or("ended", |end| end.name()) };
        [
            agent.state.map_or(ended, |state| state.name()).into(),
            age(agent.worked_seconds),
            text::line(&agent.full_name, 40),
            String::new(),
        ]
    };
    let mut heads: Vec<[String; 4]> = agents.iter().map(head).collect();
    out::align(&mut heads);
    for (agent, head) in agents.iter().zip(heads) {
        let head = head[..3].join("  ");
        let needs = agent
            .needs
            .as_ref()
            .map_or(String::new(), |needs| format!("  [needs {}]", text::line(needs, 120)));
        let room = out::columns().saturating_sub(head.width() + needs.width() + 2).max(LEAST_WORDS);
        let asked = agent.steps.iter().rfind(|step| step.kind == StepKind::Asked);
        let words = match &agent.outcome {
            Some(reply) => text::ending(reply, room),
            None => asked.map_or(String::new(), |step| text::line(&describe(step), room)),
        };
        say!("{}", format!("{head}  {words}{needs}").trim_end());
    }
    if agents.is_empty() {
        say!("No agent has done anything in that time.");
    }
}

fn print(agent: &HistoryEntry, is_brief: bool) {
    say!("{} ({}), {} in {}", agent.full_name, agent.id, agent.client, text::line(&agent.cwd, 200));
    if agent.earlier_steps > 0 {
        let hint = if is_brief { format!(": supervise history {}", agent.id) } else { String::new() };
        say!("  {} before these{hint}", text::count(agent.earlier_steps, "step"));
    }
    out::table(agent.steps.iter().map(|step| [clock::local(step.at), describe(step)]).collect(), "  ");
    let waited = if agent.waited_seconds > 0 {
        format!(" and waited {} for a person", age(agent.waited_seconds))
    } else {
        String::new()
    };
    let now = match agent.state {
        Some(state) => format!(" Its state now is {}.", state.name()),
        None if let Some(why) = &agent.obstacle => {
            format!(" It is lost, and cannot be resumed as it was: {why}.")
        }
        None if agent.lost => format!(" It is lost: {}", resume_command(&agent.id)),
        None => String::new(),
    };
    say!("  It worked for {}{waited}.{now}", age(agent.worked_seconds));
}

fn describe(StepEntry { kind, text, seconds, .. }: &StepEntry) -> String {
    match (kind, seconds) {
        (StepKind::Started, _) => "started".into(),
        (StepKind::Resumed, _) => "was resumed".into(),
        (StepKind::Asked, _) => format!("was asked: {text}"),
        (StepKind::Said, Some(seconds)) => format!("said, after {}: {text}", age(*seconds)),
        (StepKind::Said, None) => format!("said: {text}"),
        (StepKind::Waited, _) => format!("waited {} at: {text}", age(seconds.unwrap_or(0))),
        (StepKind::Failed, _) => format!("failed: {text}"),
        (StepKind::Ended, _) => text.clone(),
    }
}
