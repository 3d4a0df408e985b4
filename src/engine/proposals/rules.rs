//! Which proposals the configuration approves without a person.

use crate::engine::approvals;
use crate::engine::config::{ActionName, Config, Rule};
use crate::model::action::{Action, Cleanup, Send, Target};
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;
use crate::observe::target;

pub fn allow(
    action: &Action,
    snapshot: &Snapshot,
    asker: &Asker,
    config: &Config,
    find_project: approvals::rules::FindProject,
) -> bool {
    let cover_all = |name: ActionName, targets: &[Target]| {
        let is_covered = |agent| config.approvals.rules.iter().any(|rule| covers(rule, &name, agent));
        targets.iter().all(|target| target::find_one(snapshot, target).is_ok_and(is_covered))
    };
    if approvals::rules::deputy(asker, config).is_err() {
        return false;
    }
    match action {
        Action::Send(Send { to: Some(to), .. }) => cover_all(ActionName::Send, std::slice::from_ref(to)),
        Action::Stop(stop) => cover_all(ActionName::Stop, &stop.targets),
        Action::Cleanup(Cleanup { targets: Some(targets) }) => cover_all(ActionName::Cleanup, targets),
        Action::Answer(answer) => {
            approvals::find(snapshot, &answer.id, config).is_ok_and(|(agent, request)| {
                approvals::rules::authorise(asker, agent, &request.permission, config, find_project).is_ok()
            })
        }
        _ => false,
    }
}

fn covers(rule: &Rule, name: &ActionName, agent: &Agent) -> bool {
    let Rule::Action { action, team } = rule else { return false };
    action == name && team.as_deref().is_none_or(|team| agent.team_name() == Some(team))
}
