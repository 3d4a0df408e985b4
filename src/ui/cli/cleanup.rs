use anyhow::Result;
use serde_json::{Value, json};

use super::out::{self, say};
use super::{Exit, stop};
use crate::engine::stale_files;
use crate::engine::stop::Report;
use crate::engine::stop::plan::{self, Picked};
use crate::engine::sync;
use crate::model::process::NamedProcess;
use crate::model::team::LeadStatus;
use crate::observe::agent::Agent;
use crate::observe::leftovers;
use crate::observe::snapshot::Query;
use crate::sys::process::Table;
use crate::sys::store::log::log;
use crate::sys::{store, text};

#[derive(clap::Args)]
pub struct Args {
    /// Show what would be closed and removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A pane with the facts that a person needs in order to judge it.
struct Case<'a> {
    agent: &'a Agent,
    reason: String,
    age: Option<std::time::Duration>,
    memory: Option<u64>,
}

impl Case<'_> {
    fn row(&self) -> [String; 5] {
        let (age, memory) =
            (self.age.map_or("-".into(), text::age), self.memory.map_or("-".into(), text::size));
        [self.agent.whereabouts(), self.agent.full_name(), age, memory, self.reason.clone()]
    }

    /// `%3` reads better than an id, but may name a pane on each of two servers.
    fn command(&self, snapshot: &crate::observe::snapshot::Snapshot) -> String {
        let pane = self.agent.at.as_ref().map(|at| at.id.to_string());
        let is_clear = |pane: &String| {
            crate::observe::target::resolve_one(snapshot, pane).is_ok_and(|agent| agent.id == self.agent.id)
        };
        let force = if self.agent.is_beyond_reach() { " --force" } else { "" };
        format!("supervise stop {}{force}", pane.filter(is_clear).unwrap_or(self.agent.id.clone()))
    }

    fn to_json(&self, mut fields: Value) -> Value {
        fields["reason"] = json!(self.reason);
        fields["age_seconds"] = json!(self.age.map(|age| age.as_secs()));
        fields["memory_bytes"] = json!(self.memory);
        fields
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let table = Table::default();
    let snapshot =
        super::ready_to_act(sync::refresh(Query { all_servers: true, ..Query::default() }), args.dry_run)?;
    let (mut orphans, mut suspects, mut plans) = (Vec::new(), Vec::new(), Vec::new());
    for (agent, teammate) in snapshot.agents.iter().filter_map(|agent| Some((agent, agent.teammate()?))) {
        let born = teammate.member.pane.pane_start.filter(|_| teammate.member.pane.server.is_local());
        let case = |reason: String| Case {
            agent,
            reason,
            age: born.map(|born| born.elapsed()),
            memory: agent.memory(&table),
        };
        match &teammate.lead_status {
            LeadStatus::Led(_) => {}
            LeadStatus::Suspect(why) => suspects.push(case(why.clone())),
            LeadStatus::Orphan(why) => match plan::plan(&snapshot, agent, Picked::ByRule, why) {
                plan::Plan { refusal: Some(but), .. } => {
                    suspects.push(case(format!("{why}, but {}", but.split(';').next().unwrap_or(&but))))
                }
                plan => {
                    orphans.push(case(why.clone()));
                    plans.push(plan);
                }
            },
        }
    }
    if !args.json && !orphans.is_empty() {
        say!("{}:", text::count(orphans.len(), "orphan"));
        out::table(orphans.iter().map(Case::row).collect(), "  ");
    }
    let reports = plan::carry_out(plans, &stop::spare()?, args.dry_run);
    let leftovers = leftovers::find(&snapshot, &reports);
    let mut stale_files = stale_files::find(&snapshot, !args.dry_run && !reports.is_empty());
    let mut problems = snapshot.unreachable();
    if !args.dry_run {
        stale_files
            .retain(|path| remove(path).inspect_err(|error| problems.push(format!("{error:#}"))).is_ok());
    }
    if args.json {
        let suspect = |case: &Case| {
            let mut fields = case.to_json(case.agent.to_json(&table));
            fields["command"] = json!(case.command(&snapshot));
            fields
        };
        out::json(json!({
            "dry_run": args.dry_run,
            "orphans": orphans.iter().zip(&reports).map(|(case, report)| case.to_json(stop::to_json(report))).collect::<Vec<_>>(),
            "suspects": suspects.iter().map(suspect).collect::<Vec<_>>(),
            "left_running": leftovers.iter().map(leftover_json).collect::<Vec<_>>(),
            "removed": stale_files.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "problems": problems,
        }));
    } else {
        reports.iter().for_each(stop::print);
        if !suspects.is_empty() {
            say!("left alone:");
        }
        for case in &suspects {
            say!("  {}\n    to close it: {}", case.row().join("  "), case.command(&snapshot));
        }
        if !leftovers.is_empty() {
            say!("left running by agents that are gone, and not signalled; `kill PID` ends one:");
        }
        for leftover in &leftovers {
            let process = NamedProcess::list(std::slice::from_ref(&leftover.process));
            say!("  {} (pid {}): {process}", text::line(&leftover.agent, 200), leftover.agent_pid);
        }
        stale_files.iter().for_each(|path| {
            say!("{} {}", if args.dry_run { "would remove" } else { "removed" }, store::shown(path))
        });
        if orphans.is_empty()
            && suspects.is_empty()
            && leftovers.is_empty()
            && stale_files.is_empty()
            && problems.is_empty()
        {
            say!("Nothing to clean up.");
        }
    }
    crate::sys::tmux::require()?;
    problems.iter().chain(&snapshot.fault).for_each(|why| out::warn(why));
    Ok(Exit::done_if(reports.iter().all(Report::went_well) && problems.is_empty()))
}

fn remove(path: &std::path::Path) -> Result<()> {
    store::remove(path)?;
    log!(INFO, "cleanup.removed", path = path.display());
    Ok(())
}

fn leftover_json(leftover: &leftovers::Leftover) -> Value {
    let NamedProcess { process, name, why } = &leftover.process;
    json!({"pid": process.pid, "name": name, "reason": why, "agent": leftover.agent, "agent_pid": leftover.agent_pid})
}
