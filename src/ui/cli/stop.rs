use anyhow::Result;
use serde_json::{Value, json};

use super::Exit;
use super::out::{self, say};
use crate::engine::config::Config;
use crate::engine::stop::plan::{self, Picked, Plan};
use crate::engine::stop::{Outcome, Report, Step};
use crate::engine::sync;
use crate::model::process::NamedProcess;
use crate::observe::snapshot::Query;
use crate::observe::snapshot::Snapshot;
use crate::observe::target::{self, Target};
use crate::sys::{store, text};

#[derive(clap::Args)]
pub struct Args {
    /// An agent, or a team for all of its teammates
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<String>,
    /// Stop a lead that is named itself, or drop the record of a teammate from another host or container
    #[arg(long)]
    force: bool,
    /// Show what would be stopped, and stop nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let snapshot = super::ready_to_act(sync::refresh(Query::default()), args.dry_run)?;
    let reports = plan::carry_out(plans(&snapshot, &args.targets, args.force)?, &spare()?, args.dry_run);
    if args.json {
        out::json(
            json!({"dry_run": args.dry_run, "results": reports.iter().map(to_json).collect::<Vec<_>>()}),
        );
    } else {
        reports.iter().for_each(print);
    }
    Ok(Exit::done_if(reports.iter().all(Report::went_well)))
}

/// For `top` and `web`. If they are closed meanwhile, the watcher finishes the stop.
pub fn one(id: &str, reason: &str) -> Result<String> {
    let snapshot = super::look();
    let plan =
        plan::plan(&snapshot, target::resolve_one(&snapshot, id)?, Picked::Itself { force: false }, reason);
    plan::account(vec![plan], false)
}

/// Resolves every target before anything is stopped: one typing mistake stops nothing.
fn plans(snapshot: &Snapshot, targets: &[String], force: bool) -> Result<Vec<Plan>> {
    let mut plans: Vec<Plan> = Vec::new();
    for word in targets {
        let target = target::resolve(snapshot, word)?;
        let picked = if let Target::Agent(_) = target { Picked::Itself { force } } else { Picked::WithTeam };
        for agent in target.agents() {
            plans.retain(|plan| plan.order.id != agent.id || plan.refusal.is_none());
            if plans.iter().all(|plan| plan.order.id != agent.id) {
                plans.push(plan::plan(snapshot, agent, picked, "asked for by name"));
            }
        }
    }
    Ok(plans)
}

pub(super) fn spare() -> Result<Vec<String>> {
    let config = Config::load();
    config.error.iter().for_each(|error| out::warn(error));
    config.spare().map(<[String]>::to_vec)
}

pub(super) fn print(report: &Report) {
    if report.went_well() {
        say!("{}", report.headline());
        report.left_open.iter().for_each(|why| say!("  its pane stays open: {}", text::line(why, 200)));
    } else {
        out::error(&anyhow::Error::msg(report.headline()));
    }
    report.scrollback.iter().for_each(|path| say!("  scrollback: {}", store::shown(path)));
    report.details().iter().for_each(|line| say!("  {line}"));
}

pub fn to_json(report: &Report) -> Value {
    let processes = |all: &[NamedProcess]| {
        all.iter().map(|p| json!({"pid": p.process.pid, "name": p.name, "reason": p.why})).collect::<Vec<_>>()
    };
    let (outcome, ended_by) = match report.outcome {
        Outcome::Stopped(Step::Record) if report.left_open.is_some() => ("refused", None),
        Outcome::Stopped(Step::Record) => ("stopped", None),
        Outcome::Stopped(step) => ("stopped", Some(step.name())),
        Outcome::Possible => ("would_stop", None),
        Outcome::Forgotten => ("forgotten", None),
        Outcome::Survived => ("survived", None),
        Outcome::Refused(_) | Outcome::Postponed(_) => ("refused", None),
        Outcome::Unknown(_) => ("unknown", None),
    };
    let (order, pane) = (&report.order, report.order.occupant.pane.as_ref());
    json!({
        "id": order.id,
        "name": order.name,
        "team": order.team,
        "pane": pane.map(|pane| pane.id),
        "socket": pane.map(|pane| pane.socket.to_string_lossy()),
        "reason": order.reason,
        "outcome": outcome,
        "ended_by": ended_by,
        "message": report.headline(),
        "pane_left_open": report.left_open,
        "running": processes(&report.running),
        "spared": processes(&report.spared),
        "suspected": processes(&report.suspects),
        "unsaved": report.unsaved,
        "notes": report.notes,
        "scrollback": report.scrollback.as_ref().map(|path| path.to_string_lossy()),
    })
}
