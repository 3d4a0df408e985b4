use anyhow::Result;
use serde_json::{Value, json};

use super::common::Exit;
use super::out::{self, say};
use super::stop;
use crate::api::{Host, Options};
use crate::model::action::Cleanup;
use crate::model::outcome::{Candidate, CleanedUp, LeftRunning, ProcessEntry, Progress, StopResult, Suspect};
use crate::model::process::NamedProcess;
use crate::model::question::CheckTmux;
use crate::model::status;
use crate::sys::text;

#[derive(clap::Args)]
pub struct Args {
    /// Show what would be closed and removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also end the processes that agents which are gone are proved to have started
    #[arg(long)]
    processes: bool,
    #[command(flatten)]
    pub(super) on: super::common::OnHost,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let mut listener = |progress| {
        if let (Progress::Closing(orphans), false) = (&progress, args.json) {
            say!("{}:", text::count(orphans.len(), "orphan"));
            out::table(orphans.iter().map(row).collect(), "  ");
        }
        out::warnings(progress)
    };
    let outcome = host.follow(
        Cleanup { targets: None, processes: args.processes },
        Options::dry_run(args.dry_run),
        &mut listener,
    )?;
    if args.json {
        out::json(to_json(&outcome, args));
    } else {
        print(&outcome, args);
    }
    host.request(CheckTmux)?;
    outcome.problems.iter().chain(&outcome.fault).for_each(|why| out::warn(why));
    Ok(Exit::done_if(outcome.results.iter().all(StopResult::went_well) && outcome.problems.is_empty()))
}

fn row(candidate: &Candidate) -> [String; 5] {
    [
        candidate.whereabouts.clone(),
        candidate.full_name.clone(),
        candidate.age.map_or("-".into(), text::age),
        candidate.memory_bytes.map_or("-".into(), text::size),
        candidate.reason.clone(),
    ]
}

fn print(
    CleanedUp { results, suspects, left_running, ended, removed, problems, .. }: &CleanedUp,
    args: &Args,
) {
    results.iter().for_each(stop::print);
    if !suspects.is_empty() {
        say!("left alone:");
    }
    for suspect in suspects {
        say!("  {}\n    to close it: {}", row(&suspect.candidate).join("  "), suspect.command);
    }
    let ssh = args.on.host.as_ref().map_or(String::new(), |host| format!("ssh {host} "));
    let (own, others): (Vec<_>, Vec<_>) = left_running.iter().partition(|left| left.is_own);
    let groups = [
        (ended.iter().collect(), if args.dry_run { "would end" } else { "ended" }.to_owned()),
        (own, "left running by agents that are gone; `supervise cleanup --processes` ends these".into()),
        (
            others,
            format!("left running, and shared or not proved to be an agent's; `{ssh}kill PID` ends one"),
        ),
    ];
    for (processes, heading) in groups.iter().filter(|(processes, _)| !processes.is_empty()) {
        say!("{heading}:");
        for left in processes {
            let (process, ports) =
                (NamedProcess::list(std::slice::from_ref(&left.process)), status::ports(&left.ports));
            let line = format!(
                "{} (pid {}): {process}  {}  {ports}",
                text::line(&left.agent, 200),
                left.agent_pid,
                text::size(left.memory_bytes)
            );
            say!("  {}", line.trim_end());
        }
    }
    for path in removed {
        say!("{} {}", if args.dry_run { "would remove" } else { "removed" }, path.short);
    }
    if [results.len(), suspects.len(), left_running.len() + ended.len(), removed.len(), problems.len()]
        == [0; 5]
    {
        say!("Nothing to clean up.");
    }
}

fn to_json(outcome: &CleanedUp, args: &Args) -> Value {
    let with_facts = |mut entry: Value, candidate: &Candidate| {
        entry["reason"] = json!(candidate.reason);
        entry["age_seconds"] = json!(candidate.age.map(|age| age.as_secs()));
        entry["memory_bytes"] = json!(candidate.memory_bytes);
        entry
    };
    let orphan = |(candidate, result): (&Candidate, &StopResult)| with_facts(json!(result.entry), candidate);
    let suspect = |suspect: &Suspect| {
        let mut entry = with_facts(json!(suspect.agent), &suspect.candidate);
        entry["command"] = json!(suspect.command);
        entry
    };
    let left = |left: &LeftRunning| {
        let mut entry = json!(ProcessEntry::from(&left.process));
        entry["agent"] = json!(left.agent);
        entry["agent_pid"] = json!(left.agent_pid);
        entry["ports"] = json!(left.ports);
        entry["memory_bytes"] = json!(left.memory_bytes);
        entry["own"] = json!(left.is_own);
        if args.on.host.is_some() {
            (entry["pid"], entry["agent_pid"]) = (Value::Null, Value::Null);
        }
        entry
    };
    json!({
        "dry_run": args.dry_run,
        "orphans": outcome.orphans.iter().zip(&outcome.results).map(orphan).collect::<Vec<_>>(),
        "suspects": outcome.suspects.iter().map(suspect).collect::<Vec<_>>(),
        "left_running": outcome.left_running.iter().map(left).collect::<Vec<_>>(),
        "ended": outcome.ended.iter().map(left).collect::<Vec<_>>(),
        "removed": outcome.removed.iter().map(|path| &path.full).collect::<Vec<_>>(),
        "problems": outcome.problems,
    })
}
