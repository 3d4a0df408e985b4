//! Which proposals the configuration approves without a person.

use crate::engine::approvals::{self, authority};
use crate::engine::config::{ActionName, Config, Rule};
use crate::model::action::{Cleanup, Proposable, Send, Target};
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;
use crate::observe::target;

pub fn allow(
    action: &Proposable,
    snapshot: &Snapshot,
    asker: &Asker,
    config: &Config,
    find_project: authority::FindProject,
) -> bool {
    let cover_all = |name: ActionName, targets: &[Target]| {
        let teams: anyhow::Result<Vec<Option<&str>>> =
            targets.iter().map(|target| Ok(target::find_one(snapshot, target)?.team_name())).collect();
        teams.is_ok_and(|teams| cover(&config.approvals.rules, name, &teams))
    };
    if authority::named_secretary(asker, config).is_err() {
        return false;
    }
    match action {
        Proposable::Send(Send { to, .. }) => !to.is_empty() && cover_all(ActionName::Send, to),
        Proposable::Stop(stop) => cover_all(ActionName::Stop, &stop.targets),
        Proposable::Cleanup(Cleanup { targets: Some(targets), .. }) => {
            cover_all(ActionName::Cleanup, targets)
        }
        Proposable::Answer(answer) => {
            approvals::find(snapshot, &answer.id, config).is_ok_and(|(agent, request)| {
                request.is_some_and(|held| {
                    authority::authorise(asker, agent, &held.permission, config, find_project).is_ok()
                })
            })
        }
        Proposable::Cleanup(Cleanup { targets: None, .. }) | Proposable::Resume(_) | Proposable::Merge(_) => {
            false
        }
    }
}

/// Whether the rules allow this action on every one of its targets, given the team that each is in.
fn cover(rules: &[Rule], name: ActionName, teams: &[Option<&str>]) -> bool {
    let covers = |rule: &Rule, target: Option<&str>| match rule {
        Rule::Action { action, team } => *action == name && (team.is_none() || team.as_deref() == target),
        Rule::Path { .. } | Rule::Command { .. } => false,
    };
    teams.iter().all(|&team| rules.iter().any(|rule| covers(rule, team)))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn one_target_outside_the_rules_team_needs_a_person(teams in proptest::collection::vec(0..3usize, 1..5)) {
            let teams: Vec<Option<&str>> = teams.into_iter().map(|n| [Some("demo"), Some("other"), None][n]).collect();
            let rule = |team: Option<&str>| [Rule::Action { action: ActionName::Stop, team: team.map(String::from) }];
            let is_all_demo = teams.iter().all(|&team| team == Some("demo"));
            assert_eq!(cover(&rule(Some("demo")), ActionName::Stop, &teams), is_all_demo);
            assert!(cover(&rule(None), ActionName::Stop, &teams) && !cover(&rule(None), ActionName::Send, &teams));
        }
    }
}
