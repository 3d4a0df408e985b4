//! What each agent is called. Every name that is shown is a target for that agent and for no other.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::agent::{Agent, Role};
use super::index::{Index, Tracked};
use crate::model::team::TeamId;
use crate::sys::store::Lifetime;
use crate::sys::store::{Format, Place, Writing};
use crate::sys::tmux::{Pane, Servers};
use crate::sys::{store, text};

/// How much of its id tells an agent from others of its name. A number would pass on when one of them left.
const SUFFIX_LENGTH: usize = 4;

/// A name from `supervise rename`.
#[derive(Serialize, Deserialize)]
pub struct Renamed {
    pub name: String,
    /// The name that its pane or its client gave it at the time. If that changes, the newer one counts.
    pub replaces: Option<String>,
}

pub const NAMES: Format<Renamed, str> =
    Format::json("name", Place::Shared("names/*"), Writing::Synced).kept(Lifetime::WithAgent);

/// Names the agents, and notes their names in `tracked`.
pub fn assign(
    agents: &mut [Agent],
    tracked: &mut BTreeMap<String, Tracked>,
    index: &Index,
    servers: &Servers,
) {
    let (renamed, mut windows) =
        (store::list(&NAMES.folder()).collect::<Vec<_>>(), named_windows(agents, servers));
    for (n, agent) in agents.iter_mut().enumerate() {
        let before = index.agents.get(&agent.id);
        agent.names.given = agent.names.given.take().or_else(|| remembered_given(agent, before));
        let path = Some(NAMES.at(&agent.id).path).filter(|path| renamed.contains(path));
        let renamed = path.and_then(|path| NAMES.open(path).load());
        let given = &agent.names.given;
        let renamed = renamed.filter(|renamed| given.is_none() || *given == renamed.replaces);
        let given = renamed.map(|renamed| renamed.name).or(given.clone());
        let is_teammate = agent.teammate().is_some();
        // Without its pane, the window cannot be asked.
        let is_out_of_sight = agent.pane.is_none() || !agent.is_running();
        let last = before
            .filter(|_| is_out_of_sight)
            .map(|before| without_suffix(&before.name, &agent.id).to_owned());
        agent.names.wanted = match &given {
            Some(given) => given.clone(),
            None if is_teammate => agent.names.first_release.clone(),
            None => last.or(windows.remove(&n)).unwrap_or_else(|| agent.name.clone()),
        };
        agent.name = agent.names.wanted.clone();
        if let Some(given) = given.filter(|_| !is_teammate) {
            agent.names.first_release = given;
        }
    }
    tell_apart(agents, false);
    name_teams(agents, index);
    tell_apart(agents, true);
    for agent in agents {
        if let Some(tracked) = tracked.get_mut(&agent.id) {
            tracked.name = agent.name.clone();
            tracked.given_name = agent.names.given.clone();
            tracked.lead_name = agent.names.lead.clone();
        }
    }
}

/// A new pane has lost the option that named the agent, and one that has exited has no client to ask.
fn remembered_given(agent: &Agent, before: Option<&Tracked>) -> Option<String> {
    match (&agent.resumed_from, before) {
        (Some(record), _) => {
            let as_teammate =
                record.lead.as_ref().map(|_| without_suffix(&record.name, &record.id).to_owned());
            record.given_name.clone().or(as_teammate)
        }
        (None, Some(before)) if !before.former.is_empty() || agent.pane.is_none() || !agent.is_running() => {
            before.given_name.clone()
        }
        (None, _) => None,
    }
}

/// By the agent's position, the name of each window that a person has named and that holds one agent and its team.
fn named_windows(agents: &[Agent], servers: &Servers) -> HashMap<usize, String> {
    let mut windows = HashMap::<_, Vec<(usize, &Pane)>>::new();
    for (n, agent) in agents.iter().enumerate().filter(|(_, agent)| agent.is_running()) {
        if let Some(pane) = agent.pane.as_ref().filter(|_| agent.teammate().is_none()) {
            windows.entry((&pane.at.socket, &pane.window_id)).or_default().push((n, pane));
        }
    }
    let alone = windows.into_values().filter_map(|held| held.first().copied().filter(|_| held.len() == 1));
    let (positions, panes): (Vec<usize>, Vec<&Pane>) = alone.unzip();
    let named = positions.into_iter().zip(&panes).zip(servers.have_named_windows(&panes));
    let names =
        named.filter(|(_, is_named)| *is_named).map(|((n, pane), _)| (n, text::line(&pane.window, 100)));
    names.filter(|(_, name)| !name.is_empty()).collect()
}

fn name_teams(agents: &mut [Agent], index: &Index) {
    let leads = agents.iter().filter(|agent| matches!(agent.role, Role::Lead));
    let leads: BTreeMap<TeamId, String> =
        leads.filter_map(|lead| Some((lead.team.clone()?, lead.name.clone()))).collect();
    for agent in agents.iter_mut().filter(|agent| agent.teammate().is_some()) {
        let Some(team) = &agent.team else { continue };
        let last = || index.agents.get(&agent.id)?.lead_name.clone();
        agent.names.lead = Some(leads.get(team).cloned().or_else(last).unwrap_or_else(|| team.name.clone()));
    }
}

pub fn with_suffix(name: &str, id: &str) -> String {
    format!("{name}-{}", id.get(..SUFFIX_LENGTH).unwrap_or(id))
}

pub fn without_suffix<'a>(name: &'a str, id: &str) -> &'a str {
    name.strip_suffix(&with_suffix("", id)).unwrap_or(name)
}

/// Adds a suffix to each name that would not mean its agent, among the teammates or among the others.
fn tell_apart(agents: &mut [Agent], of_teammates: bool) {
    let claim = |agent: &Agent| Claim {
        wanted: agent.full_name(),
        old_words: agent.first_release_words().collect(),
        old_team: agent.teammate().and(agent.team_name()).map(str::to_owned),
        is_teammate: agent.teammate().is_some(),
        is_running: agent.is_running(),
    };
    let granted = grant(&agents.iter().map(claim).collect::<Vec<_>>());
    for (agent, is_granted) in agents.iter_mut().zip(granted) {
        if !is_granted && agent.teammate().is_some() == of_teammates {
            agent.name = with_suffix(&agent.names.wanted, &agent.id);
        }
    }
}

#[derive(Debug)]
struct Claim {
    wanted: String,
    /// The words that the first release took for this agent, and for its team.
    old_words: Vec<String>,
    old_team: Option<String>,
    is_teammate: bool,
    is_running: bool,
}

/// Whether each may have the name that it wants. A word that has meant one agent, or a team, goes on doing so.
fn grant(claims: &[Claim]) -> Vec<bool> {
    let (mut owners, mut rivals) = (HashMap::<&str, Vec<usize>>::new(), HashMap::<&str, Vec<usize>>::new());
    for (n, claim) in claims.iter().enumerate() {
        claim
            .old_words
            .iter()
            .chain(&claim.old_team)
            .for_each(|word| owners.entry(word).or_default().push(n));
        rivals.entry(&claim.wanted).or_default().push(n);
    }
    let is_granted =
        |(n, claim): (usize, &Claim)| match owners.get(&*claim.wanted).map_or(&[][..], Vec::as_slice) {
            [owner] => *owner == n,
            owners if !claim.is_teammate && owners.iter().any(|&other| claims[other].is_teammate) => false,
            _ => rivals[&*claim.wanted]
                .iter()
                .all(|&other| other == n || claim.is_running && !claims[other].is_running),
        };
    claims.iter().enumerate().map(is_granted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn no_name_is_granted_twice_or_taken_from_the_one_that_it_meant(
            agents in proptest::collection::vec(("[abc]", "[abc]", proptest::bool::ANY), 1..6),
        ) {
            let claim = |(wanted, old, is_running): (String, String, bool)| {
                Claim { wanted, old_words: vec![old], old_team: None, is_teammate: false, is_running }
            };
            let claims: Vec<Claim> = agents.into_iter().map(claim).collect();
            let granted = grant(&claims);
            for n in (0..claims.len()).filter(|&n| granted[n]) {
                let word = &claims[n].wanted;
                assert!((0..n).all(|other| !granted[other] || claims[other].wanted != *word));
                let meant: Vec<usize> = (0..claims.len()).filter(|&m| claims[m].old_words.contains(word)).collect();
                assert!(meant.len() != 1 || meant == [n]);
            }
        }
    }
}
