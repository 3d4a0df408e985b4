//! What each agent is called. It keeps its name until a person changes it or its window's, and a newcomer gives way.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::found::{Role, default_name};
use super::hook_record::HOOK_RECORDS;
use super::index::{Index, Tracked};
use super::sighting::Sighting;
use crate::model::id::AgentId;
use crate::model::profile::{NameSource, Profile, full_name, with_suffix, without_suffix};
use crate::model::team::TeamId;
use crate::sys::store::{Format, Lifetime, Place, Writing};
use crate::sys::text;
use crate::sys::tmux::{Pane, Servers};

/// A name from `supervise rename`.
#[derive(Serialize, Deserialize)]
pub struct PersonsName {
    pub name: String,
    /// The name that its pane or its client gave it at the time. If that changes, the newer one counts.
    pub replaces: Option<String>,
}

pub const NAMES: Format<PersonsName, AgentId> =
    Format::json("name", Place::Shared("names/*"), Writing::Synced).kept(Lifetime::WithAgent);

pub struct Name {
    pub name: String,
    pub source: NameSource,
    /// What its pane's option or its client calls it.
    pub given: Option<String>,
    /// The name of its lead, if it is a teammate.
    pub of_lead: Option<String>,
}

/// Of two agents that want one name, the one that comes first here gets it, and the other takes a suffix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Right {
    /// It runs, sleeps or is lost, and has the name already.
    Has,
    /// A person or a lead has just chosen the name for it.
    Chosen,

    /// The name is only that of its window or its folder.
    Default,
    /// It has ended for good. It goes on showing the name, which is free for the next.
    Had,
}

/// One name for each agent, in the same order.
pub fn assign(agents: &[Sighting], index: &Index, servers: &Servers) -> Vec<Name> {
    let renamed: HashMap<AgentId, PersonsName> = renamed(agents);
    let windows = named_windows(agents, servers);
    let wish = |(agent, window): (&Sighting, WindowName)| wish(agent, renamed.get(&agent.id), window, index);
    let (mut names, rights): (Vec<Name>, Vec<Right>) = agents.iter().zip(windows).map(wish).unzip();
    let mut order: Vec<usize> = (0..agents.len()).collect();
    order.sort_by_key(|&n| (rights[n], agents[n].process.as_ref().map(|process| process.start)));
    let (teammates, others): (Vec<usize>, Vec<usize>) =
        order.into_iter().partition(|&n| agents[n].teammate().is_some());

    let reserved = reserved(agents, index);
    let mut taken = HashSet::new();
    for n in others.into_iter().filter(|&n| rights[n] != Right::Had) {
        let is_reserved = rights[n] != Right::Has && reserved.contains(names[n].name.as_str());
        if is_reserved || !taken.insert(names[n].name.clone()) {
            names[n].name = with_suffix(&names[n].name, &agents[n].id);
        }
    }

    let leads = agents.iter().zip(&names).filter(|(agent, _)| matches!(agent.role, Role::Lead));
    let leads: BTreeMap<TeamId, String> =
        leads.filter_map(|(lead, its)| Some((lead.team.clone()?, its.name.clone()))).collect();
    for n in teammates {
        let Some(team) = &agents[n].team else { continue };
        let last = || index.agents.get(&agents[n].id)?.profile.lead_name.clone();
        let of_lead = leads.get(team).cloned().or_else(last).unwrap_or_else(|| team.name.clone());
        if !taken.insert(full_name(&names[n].name, Some(&of_lead))) {
            names[n].name = with_suffix(&names[n].name, &agents[n].id);
        }
        names[n].of_lead = Some(of_lead);
    }
    names
}

fn renamed(agents: &[Sighting]) -> HashMap<AgentId, PersonsName> {
    let ids = NAMES.layout.files().into_iter().map(|(id, _)| AgentId::new(id));
    let listed = ids.filter(|id| agents.iter().any(|agent| agent.id == *id));
    listed.filter_map(|id| NAMES.at(&id).load().map(|renamed| (id, renamed))).collect()
}

/// The words that already mean a team, a teammate, or an agent that is not listed and can come back.
fn reserved<'a>(agents: &'a [Sighting], index: &'a Index) -> HashSet<&'a str> {
    let listed: HashSet<&AgentId> = agents.iter().map(|agent| &agent.id).collect();
    let teammates = agents.iter().filter(|agent| agent.teammate().is_some());
    let of_teams = teammates.flat_map(|mate| [mate.name_in_team(), mate.team_name()]).flatten();
    let lost = index
        .lost
        .iter()
        .filter(|(id, _)| !listed.contains(id))
        .map(|(_, lost)| lost.entry.full_name.as_str());
    // Its end is only about to be recorded, and its hooks have not said goodbye.
    let may_be_lost = |(id, tracked): &(&AgentId, &Tracked)| {
        let is_undecided = !listed.contains(id)
            && tracked.ended.is_none()
            && !tracked.was_teammate
            && tracked.run.has_started;
        let hooks = || HOOK_RECORDS.at(&tracked.run.process.as_ref()?.key()).load();
        is_undecided && hooks().is_some_and(|record| record.state.ended.is_none())
    };
    let undecided = index.agents.iter().filter(may_be_lost).map(|(_, tracked)| tracked.profile.name.as_str());
    of_teams.chain(lost).chain(undecided).collect()
}

/// The name that an agent would have if no other wanted it, and its right to that.
fn wish(agent: &Sighting, renamed: Option<&PersonsName>, window: WindowName, index: &Index) -> (Name, Right) {
    let before = index.agents.get(&agent.id);
    let earlier = agent.earlier_profile(before.map(|before| &before.profile));
    let given = agent.given_name.clone().or_else(|| remembered_given(agent, before));
    let renamed = renamed.filter(|renamed| given.is_none() || given == renamed.replaces);
    let chosen = renamed
        .map(|renamed| renamed.name.clone())
        .or(given.clone())
        .or(agent.name_in_team().map(String::from));
    let source = NameSource {
        chosen,
        window: match &window {
            WindowName::Named { name, .. } => Some(name.clone()),
            WindowName::Unnamed => None,
            WindowName::Unseen => earlier.and_then(|earlier| earlier.named_by.as_ref()?.window.clone()),
        },
    };
    let by_window =
        if let WindowName::Named { name, is_shared: false } = &window { Some(name.clone()) } else { None };
    let fresh =
        source.chosen.clone().or(by_window).unwrap_or_else(|| default_name(agent.client.name(), &agent.cwd));
    let kept = earlier.and_then(|earlier| kept_name(agent, earlier, &source, &window, &fresh));
    let is_lost = index.lost.contains_key(&agent.id) || agent.is_asleep();
    let right = match &kept {
        // A lead may spawn another teammate under the name of one that has crashed.
        Some(_) if !agent.is_running() && (!is_lost || agent.teammate().is_some()) => Right::Had,
        Some(_) if agent.resumed_from.is_none() || is_lost => Right::Has,
        _ if source.chosen.is_some() => Right::Chosen,
        _ => Right::Default,
    };
    (Name { name: kept.unwrap_or(fresh), source, given, of_lead: None }, right)
}

/// Its earlier name, unless a person has since changed what that was made from.
fn kept_name(
    agent: &Sighting,
    earlier: &Profile,
    now: &NameSource,
    window: &WindowName,
    fresh: &str,
) -> Option<String> {
    let stem = without_suffix(&earlier.name, &agent.id);
    let Some(then) = &earlier.named_by else {
        // Format 2 does not say what a name was made from.
        let is_same = stem == fresh || now.chosen.is_none() && matches!(window, WindowName::Unseen);
        return is_same.then(|| earlier.name.clone());
    };
    match window {
        _ if then.chosen != now.chosen => None,
        _ if now.chosen.is_some() || then.window == now.window => Some(earlier.name.clone()),
        WindowName::Unnamed if agent.resumed_from.is_some() || then.window.as_deref() != Some(stem) => {
            Some(earlier.name.clone())
        }
        // A window names only the one of its agents that it has named before.
        WindowName::Named { name, is_shared: true } => {
            Some(if then.window.as_deref() == Some(stem) { name } else { &earlier.name }.clone())
        }
        _ => None,
    }
}

/// A new pane has lost the option that named the agent, and one that has exited has no client to ask.
fn remembered_given(agent: &Sighting, before: Option<&Tracked>) -> Option<String> {
    if let Some(record) = &agent.resumed_from {
        let as_teammate =
            record.profile.lead.as_ref().map(|_| without_suffix(&record.profile.name, &record.id).to_owned());
        return record.profile.given_name.clone().or(as_teammate);
    }
    let before = before?;
    let cannot_ask = !before.former.is_empty() || agent.pane.is_none() || agent.absence.is_some();
    if cannot_ask { before.profile.given_name.clone() } else { None }
}

#[derive(Clone)]
enum WindowName {
    /// A person has named it. `is_shared` says that it holds another agent that is no teammate.
    Named {
        name: String,
        is_shared: bool,
    },
    Unnamed,
    /// Its agent has exited or is a teammate, or tmux does not show it.
    Unseen,
}

/// Each agent's window, in the same order.
fn named_windows(agents: &[Sighting], servers: &Servers) -> Vec<WindowName> {
    let solo =
        agents.iter().enumerate().filter(|(_, agent)| agent.is_running() && agent.teammate().is_none());
    let (positions, panes): (Vec<usize>, Vec<&Pane>) =
        solo.filter_map(|(n, agent)| Some((n, agent.pane.as_ref()?))).unzip();
    let mut crowds = HashMap::<_, usize>::new();
    for pane in &panes {
        *crowds.entry((&pane.at.socket, &pane.window_id)).or_default() += 1;
    }
    let mut windows = vec![WindowName::Unseen; agents.len()];
    for ((n, pane), is_named) in positions.into_iter().zip(&panes).zip(servers.have_named_windows(&panes)) {
        let name = text::line(&pane.window, 100);
        let is_shared = crowds[&(&pane.at.socket, &pane.window_id)] > 1;
        windows[n] = if is_named && !name.is_empty() {
            WindowName::Named { name, is_shared }
        } else {
            WindowName::Unnamed
        };
    }
    windows
}
