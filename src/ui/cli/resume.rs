use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::{Forget, Resume, Target};
use crate::model::outcome::Progress;
use crate::model::question;
use crate::model::recovery::{ResumableAgent, ResumeEntry, ResumeOutcome};
use crate::sys::{clock, text};

/// Of those that are not lost.
const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["targets", "all"]))]
pub struct Args {
    /// An agent that sleeps or has ended, or a team for its teammates; with none, those that can be resumed are listed
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Every agent that is lost, and no other
    #[arg(long)]
    all: bool,
    /// Drop their records, and do not resume them
    #[arg(long, requires = "which")]
    forget: bool,
    /// Accept the differences that a refusal has named, and give them your environment; for a person only
    #[arg(long, requires = "which", conflicts_with = "forget")]
    force: bool,
    /// Take over the bare shell that a tool such as tmux-resurrect has left in an agent's place
    #[arg(long, requires = "which", conflicts_with = "forget")]
    in_place: bool,
    /// Tell those whose turns were interrupted to go on; with no target, all such that are back already
    #[arg(long = "continue", conflicts_with = "forget")]
    go_on: bool,
    /// Make every check, and start or drop nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub(super) on: super::common::OnHost,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let options = Options::dry_run(args.dry_run);
    if args.targets.is_empty() && !args.all && !args.go_on {
        list(&host.request_with(question::Resumable, options)?, args.json);
        return Ok(Exit::Done);
    }
    let (targets, mut shown) =
        ((!args.all).then(|| args.targets.iter().cloned().map(Target::Word).collect()), 0);
    let mut show_progress = |progress| {
        if let (Progress::Resumed { entry, total }, false) = (progress, args.json) {
            shown += 1;
            print(&entry, &if total > 1 { format!("[{shown}/{total}] ") } else { String::new() });
        }
        ControlFlow::Continue(())
    };
    let entries = match args.forget {
        true => host.request_with(Forget { targets }, options)?,
        false => host.follow(
            Resume { targets, force: args.force, in_place: args.in_place, go_on: args.go_on },
            options,
            &mut show_progress,
        )?,
    };
    if args.json {
        out::json(json!({"dry_run": args.dry_run, "results": entries}));
    } else if entries.is_empty() {
        say!("{}", if args.all { "No agent is lost." } else { "No agent that is back was interrupted." });
    } else {
        entries.iter().skip(shown).for_each(|entry| print(entry, ""));
    }
    Ok(Exit::done_if(entries.iter().all(ResumeEntry::went_well)))
}

fn print(entry: &ResumeEntry, count: &str) {
    match entry.outcome {
        ResumeOutcome::Failed => out::error(&anyhow::anyhow!("{count}{}", entry.told())),
        _ => say!("{count}{}", text::lines(&entry.told()).replace('\n', "\n  ")),
    }
    entry.notes.iter().for_each(|note| out::paragraph("  ", note, out::terminal_columns()));
}

fn list(agents: &[ResumableAgent], json: bool) {
    if json {
        return out::json(json!({"agents": agents}));
    }
    let (lost, ended): (Vec<&ResumableAgent>, Vec<&ResumableAgent>) =
        agents.iter().partition(|agent| agent.lost);
    let row = |ResumableAgent { entry, .. }: &&ResumableAgent| {
        let how = format!("{} at {}", entry.end.describe(), clock::local(entry.ended_at));
        [
            entry.id.to_string(),
            text::line(&entry.full_name, 40),
            entry.client.clone(),
            how,
            text::line(&entry.cwd, 200),
        ]
    };
    if !lost.is_empty() {
        let far =
            lost.iter().any(|agent| agent.entry.host.is_some()).then_some(", with --host for another host's");
        say!("lost; `supervise resume --all` brings them back{}", far.unwrap_or_default());
        out::table(lost.iter().map(row).collect(), "  ");
    }
    if !ended.is_empty() {
        say!("ended; `supervise resume ID` brings one back");
        out::table(ended.iter().take(MOST_LISTED).map(row).collect(), "  ");
    }
    match ended.len().saturating_sub(MOST_LISTED) {
        0 if agents.is_empty() => say!("No agent can be resumed."),
        0 => {}
        more => say!("  and {more} earlier, which --json lists"),
    }
}
