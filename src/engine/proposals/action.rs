//! What can be proposed. Each action holds the identity of its targets, and is checked again when it runs.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::engine::config::{ActionName, Config, Rule};
use crate::engine::stop::plan::{self, Picked, Plan};
use crate::engine::{approvals, queue};
use crate::model::request::Decision;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;
use crate::observe::target::{self, Target};
use crate::sys::process::ProcessId;
use crate::sys::text;
use crate::sys::tmux::PaneRef;

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    label: String,
    process: Option<ProcessId>,
    at: Option<PaneRef>,
}

impl Identity {
    fn of(agent: &Agent) -> Self {
        Self { label: agent.label(), process: agent.process.clone(), at: agent.at.clone() }
    }

    fn find<'a>(&self, snapshot: &'a Snapshot) -> Result<&'a Agent> {
        let is_it = |agent: &&Agent| {
            agent.process == self.process
                && self.at.as_ref().is_none_or(|then| agent.at.as_ref().is_some_and(|now| now.is(then)))
        };
        snapshot
            .agents
            .iter()
            .find(is_it)
            .with_context(|| format!("{} is no longer the agent that was meant", self.label))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Send { to: Identity, text: String },
    Stop { targets: Vec<Identity>, as_team: bool },
    Cleanup { targets: Vec<Identity> },
    Answer { request: String, decision: Decision, reason: String },
}

impl Action {
    pub fn send(snapshot: &Snapshot, word: &str, text: &str) -> Result<Self> {
        queue::check(text)?;
        Ok(Self::Send { to: Identity::of(target::resolve_one(snapshot, word)?), text: text.into() })
    }

    pub fn stop(snapshot: &Snapshot, word: &str) -> Result<Self> {
        let target = target::resolve(snapshot, word)?;
        Ok(Self::Stop {
            targets: target.agents().into_iter().map(Identity::of).collect(),
            as_team: matches!(target, Target::Team(_)),
        })
    }

    pub fn cleanup(snapshot: &Snapshot) -> Result<Self> {
        let targets: Vec<Identity> =
            plan::orphans(snapshot).into_iter().map(|(agent, _)| Identity::of(agent)).collect();
        ensure!(!targets.is_empty(), "there are no orphans to clean up");
        Ok(Self::Cleanup { targets })
    }

    pub(super) fn label(&self) -> String {
        let all =
            |targets: &[Identity]| targets.iter().map(|target| &*target.label).collect::<Vec<_>>().join(", ");
        match self {
            Self::Send { to, .. } => format!("send to {}", to.label),
            Self::Stop { targets, .. } => format!("stop {}", all(targets)),
            Self::Cleanup { targets } => format!("clean up {}", all(targets)),
            Self::Answer { request, decision, .. } => format!("have {request} {}", decision.past()),
        }
    }

    /// Whether the configuration lets `asker` do this without a person.
    pub(super) fn is_ruled(&self, snapshot: &Snapshot, asker: &Asker, config: &Config) -> bool {
        let allows = |name: ActionName, targets: &[Identity]| {
            let covers = |rule: &Rule, agent: &Agent| match rule {
                Rule::Action { action, team } => {
                    *action == name && team.as_deref().is_none_or(|team| agent.team_name() == Some(team))
                }
                _ => false,
            };
            targets.iter().all(|target| {
                target
                    .find(snapshot)
                    .is_ok_and(|agent| config.approvals.rules.iter().any(|rule| covers(rule, agent)))
            })
        };
        approvals::rules::deputy(asker, config).is_ok()
            && match self {
                Self::Send { to, .. } => allows(ActionName::Send, std::slice::from_ref(to)),
                Self::Stop { targets, .. } => allows(ActionName::Stop, targets),
                Self::Cleanup { targets } => allows(ActionName::Cleanup, targets),
                Self::Answer { request, .. } => {
                    approvals::find(snapshot, request, config).is_ok_and(|(agent, request)| {
                        approvals::rules::authorise(asker, agent, &request.permission, config).is_ok()
                    })
                }
            }
    }

    /// Does it, or says what it would do. `by` has the authority for it.
    pub(super) fn run(&self, snapshot: &Snapshot, by: &Asker, dry_run: bool) -> Result<String> {
        match self {
            Self::Send { to, text } => {
                let agent = to.find(snapshot)?;
                ensure!(agent.state != State::Exited, "{} has exited", to.label);
                match dry_run {
                    true => Ok(format!("would queue for {}:\n{}", to.label, text::lines(text))),
                    false => Ok(format!("queued for {} as {}", to.label, queue::send(Some(agent), text)?)),
                }
            }
            Self::Stop { targets, as_team } => {
                let picked = if *as_team { Picked::WithTeam } else { Picked::Itself { force: false } };
                let plan = |target: &Identity| {
                    Ok(plan::plan(snapshot, target.find(snapshot)?, picked, "an approved proposal"))
                };
                plan::account(targets.iter().map(plan).collect::<Result<_>>()?, dry_run)
            }
            Self::Cleanup { targets } => {
                let is_meant = |agent: &Agent| {
                    targets.iter().any(|target| target.find(snapshot).is_ok_and(|meant| meant.id == agent.id))
                };
                let plans: Vec<Plan> = plan::orphans(snapshot)
                    .into_iter()
                    .filter(|(agent, _)| is_meant(agent))
                    .map(|(_, plan)| plan)
                    .collect();
                ensure!(!plans.is_empty(), "none of those orphans is left");
                plan::account(plans, dry_run)
            }
            Self::Answer { request, decision, reason } => {
                let asked = approvals::request::Request::waiting(request).filter(|_| dry_run);
                let said = approvals::answer(snapshot, by, request, *decision, reason, dry_run)?;
                let reason = (dry_run && !reason.is_empty())
                    .then(|| format!("with the reason: {}", text::line(reason, 4000)));
                Ok([said]
                    .into_iter()
                    .chain(reason)
                    .chain(asked.map(|asked| asked.permission.shown()))
                    .collect::<Vec<_>>()
                    .join("\n"))
            }
        }
    }
}
