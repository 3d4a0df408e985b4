//! Stopping agents by name. If the caller ends meanwhile, the watcher finishes the stop.

use anyhow::Result;

use super::context::Context;
use crate::engine::config::Config;
use crate::engine::stop::Report;
use crate::engine::stop::plan::{self, PickedForStop, StopPlan};
use crate::model::action::Stop;
use crate::model::outcome::{Progress, StopResult};
use crate::observe::secretary;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target::{self, Resolved};

pub fn run(cx: &mut Context, stop: &Stop) -> Result<Vec<StopResult>> {
    let snapshot = cx.look_or_fail(Query::default())?;
    let mut plans = plans(&snapshot, stop)?;
    let seated = snapshot.agents.iter().find(|agent| agent.secretary && secretary::has_authority(agent));
    if let Some(seated) = seated.filter(|_| cx.asker(&snapshot).may_be_agent()) {
        for plan in plans.iter_mut().filter(|plan| plan.order.id == seated.id) {
            plan.refusal
                .get_or_insert("a person has named it as the secretary, and no agent may stop it".into());
        }
    }
    let reports = carry_out(cx, plans)?;
    Ok(reports.iter().map(Report::result).collect())
}

/// Resolves every target before anything is stopped, so that one typing mistake stops nothing.
fn plans(snapshot: &Snapshot, stop: &Stop) -> Result<Vec<StopPlan>> {
    let mut plans: Vec<StopPlan> = Vec::new();
    for target in &stop.targets {
        let resolved = target::find(snapshot, target)?;
        let as_team = stop.as_team || matches!(resolved, Resolved::Team(_));
        let picked =
            if as_team { PickedForStop::WithTeam } else { PickedForStop::Itself { force: stop.force } };
        for agent in resolved.agents() {
            // An agent that is named twice is stopped once, if either way of naming it allows that.
            plans.retain(|plan| plan.order.id != agent.id || plan.refusal.is_none());
            if plans.iter().all(|plan| plan.order.id != agent.id) {
                plans.push(plan::plan(snapshot, agent, picked, &stop.reason));
            }
        }
    }
    Ok(plans)
}

/// Fails, and stops nothing, if the user's list of processes to spare cannot be read.
pub fn carry_out(cx: &mut Context, plans: Vec<StopPlan>) -> Result<Vec<Report>> {
    let config = Config::load();
    if let Some(error) = &config.error {
        cx.report(Progress::Warning(error.clone()));
    }
    Ok(plan::carry_out(plans, config.spare()?, cx.dry_run))
}
