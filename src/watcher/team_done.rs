//! When a whole team is done. Its members' turns end one by one, and each may wake another.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::engine::alerts::Alert;
use crate::model::state::State;
use crate::model::team::TeamId;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;

/// A teammate's news has woken its lead within this time.
const STAYS_QUIET: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct TeamsDone {
    /// The teams in which a turn has ended that nobody was told of, and since when each has been quiet.
    pending: BTreeMap<TeamId, Option<Instant>>,
}

fn members<'a>(snapshot: &'a Snapshot, team: &'a TeamId) -> impl Iterator<Item = &'a Agent> {
    snapshot.agents.iter().filter(move |agent| agent.is_running() && agent.team.as_ref() == Some(team))
}

impl TeamsDone {
    /// Notes a finished turn. False if the agent has no team, or is all that is left of one.
    pub fn note(&mut self, snapshot: &Snapshot, agent: &Agent) -> bool {
        let team =
            agent.team.as_ref().filter(|team| members(snapshot, team).any(|other| other.id != agent.id));
        team.map(|team| self.pending.insert(team.clone(), None)).is_some()
    }

    /// The alerts that are due, and when to be asked again.
    pub fn review(&mut self, snapshot: &Snapshot) -> (Vec<Alert>, Option<Duration>) {
        let (mut alerts, mut next) = (Vec::new(), None);
        self.pending.retain(|team, quiet_since| {
            let Some(head) = members(snapshot, team).min_by_key(|agent| agent.teammate().is_some()) else {
                return false;
            };
            let is_busy = |agent: &Agent| match agent.state {
                State::Background => !agent.is_done_behind_old_tasks(),
                state => matches!(state, State::Working | State::Waiting),
            };
            if members(snapshot, team).any(is_busy) {
                *quiet_since = None;
                return true;
            }
            let left = STAYS_QUIET.checked_sub(quiet_since.get_or_insert_with(Instant::now).elapsed());
            next = next.into_iter().chain(left).min();
            // A failure has had its own alert, and a team that has one is not done.
            let is_news = !head.secretary && members(snapshot, team).all(|agent| agent.state != State::Error);
            alerts.extend((left.is_none() && is_news).then(|| Alert::of_team(head)));
            left.is_some()
        });
        (alerts, next)
    }
}
