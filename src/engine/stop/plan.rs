//! From an agent to the order that stops it, or the reason that there is none.

use super::{Driver, Occupant, Outcome, Report};
use crate::engine::stop_orders::{Job, Order};
use crate::model::team::LeadStatus;
use crate::observe::agent::Agent;
use crate::observe::found::Role;
use crate::observe::kept;
use crate::observe::snapshot::Snapshot;
use crate::sys::suggest;

/// How an agent came to be picked.
#[derive(Clone, Copy, PartialEq)]
pub enum PickedForStop {
    /// By its own name.
    Itself { force: bool },
    /// By its team's name.
    WithTeam,
    /// By `cleanup`, or by the watcher.
    ByRule,
}

pub struct StopPlan {
    pub order: Order,
    pub refusal: Option<String>,
    /// Only drop its record: it is beyond reach for good, as in a container that has ended.
    pub forget: bool,
}

pub fn plan(snapshot: &Snapshot, agent: &Agent, picked: PickedForStop, reason: &str) -> StopPlan {
    let in_pane = match &agent.sleep {
        Some(sleep) => sleep.sleeper.as_ref(),
        None => agent.process_in_pane().or(agent.process.as_ref()),
    };
    let solo = || Occupant::guest(agent.at.clone(), in_pane.cloned());
    let occupant = agent.teammate().map_or_else(solo, |teammate| Occupant::from(&teammate.member));
    let (name, team) = (agent.profile.name.clone(), agent.team_name().map(str::to_owned));
    let folder = Some(agent.workplace().to_owned()).filter(|folder| folder.is_absolute());
    let forget = picked == PickedForStop::Itself { force: true } && agent.is_beyond_reach();
    StopPlan {
        forget,
        refusal: exemption(snapshot, agent, picked)
            .map(|(why, flag)| format!("{why}; `{}{flag}` stops it", suggest::for_target("stop", &agent.id))),
        order: Order {
            id: agent.id.clone(),
            name,
            team,
            full_name: Some(agent.full_name()),
            reason: reason.into(),
            occupant,
            folder,
            client: agent.client.name().into(),
            start_folder: Some(agent.cwd.clone()).filter(|folder| folder.is_absolute()),
            kept_since: kept::since(&agent.id, agent.process.as_ref()).filter(|_| agent.kept),
            automatic: false,
            job: Job::of(agent),
            successor: None,
            is_asleep: agent.is_asleep(),
        },
    }
}

/// What a clean-up makes of a teammate whose lead is in doubt, and why.
pub enum Abandoned {
    /// A proven orphan that nothing exempts.
    Closable(String),
    /// Nothing proves that it is an orphan, or something exempts it.
    Suspect(String),
}

/// The one definition of which orphans may be closed. `None` for an agent that has a lead, or needs none.
pub fn abandoned(snapshot: &Snapshot, agent: &Agent) -> Option<Abandoned> {
    match &agent.teammate()?.lead_status {
        LeadStatus::Led(_) => None,
        LeadStatus::Suspect(why) => Some(Abandoned::Suspect(why.clone())),
        LeadStatus::Orphan(why) => Some(match exemption(snapshot, agent, PickedForStop::ByRule) {
            None => Abandoned::Closable(why.clone()),
            Some((exemption, _)) => Abandoned::Suspect(format!("{why}, but {exemption}")),
        }),
    }
}

pub fn is_closable_orphan(snapshot: &Snapshot, agent: &Agent) -> bool {
    matches!(abandoned(snapshot, agent), Some(Abandoned::Closable(_)))
}

/// Why it is not stopped, and the flag with which a stop by its own name would go ahead.
fn exemption(
    snapshot: &Snapshot,
    agent: &Agent,
    picked: PickedForStop,
) -> Option<(&'static str, &'static str)> {
    // Whatever the record says of a member, it is no teammate if a lead or the secretary is in its place.
    let shares_pane = |other: &&Agent| {
        other.id == agent.id
            || other.process.is_some() && other.process == agent.process
            || agent.pane.is_some()
                && other.pane.as_ref().map(|p| &p.at) == agent.pane.as_ref().map(|p| &p.at)
    };
    let here: Vec<&Agent> = snapshot.agents.iter().filter(shares_pane).collect();
    let leads = |other: &Agent| {
        let is_recorded_lead = |any: &Agent| {
            any.teammate()
                .and_then(|mate| mate.lead.as_ref())
                .is_some_and(|lead| Some(&lead.process) == other.process.as_ref())
        };
        other.state != crate::model::state::State::Exited
            && (matches!(other.role, Role::Lead) || snapshot.agents.iter().any(is_recorded_lead))
    };
    match picked {
        PickedForStop::Itself { force: true } => None,
        _ if here.iter().any(|other| leads(other)) => Some(("it is a lead", " --force")),
        PickedForStop::Itself { .. } => None,
        _ if here.iter().any(|other| other.secretary) => Some(("it is the secretary", "")),
        PickedForStop::ByRule if agent.kept => Some(("it is kept", "")),
        PickedForStop::ByRule | PickedForStop::WithTeam => None,
    }
}

/// Stops the agents whose plans were not refused, or in a dry run only looks at them. It reports on every plan.
pub fn carry_out(plans: Vec<StopPlan>, spare: &[String], dry_run: bool) -> Vec<Report> {
    let (refused, allowed): (Vec<StopPlan>, Vec<StopPlan>) =
        plans.into_iter().partition(|plan| plan.refusal.is_some() || plan.forget && !dry_run);
    let orders = allowed.into_iter().map(|plan| plan.order).collect();
    let mut reports =
        if dry_run { super::rehearse(orders, spare) } else { super::run(orders, spare, Driver::Command) };
    for StopPlan { order, refusal, .. } in refused {
        let forget = || {
            crate::engine::teams::records::forget(&Vec::from_iter(&order.occupant.pane))
                .map_or_else(|error| Outcome::Unknown(format!("{error:#}")), |()| Outcome::Forgotten)
        };
        let outcome = refusal.map_or_else(forget, Outcome::Refused);
        let report = Report::untouched(order, outcome);
        if !dry_run {
            report.log();
        }
        reports.push(report);
    }
    reports
}
