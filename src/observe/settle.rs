//! Makes whole agents of the sightings. Each part is found from the sightings alone, so their order cannot matter.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::agent::Agent;
use super::hook_record::HookState;
use super::index::{Index, Tracked};
use super::sighting::Sighting;
use super::states::verdict::{self, StateFacts, Verdict};
use super::states::{requests, teams};
use super::{kept, last_turn, limit, names, remember, secretary, shared_worktrees};
use crate::model::activity::Activity;
use crate::model::health::Health;
use crate::model::id::AgentId;
use crate::model::state::State;
use crate::observe::unread;
use crate::sys::tmux::Servers;

/// Each agent, with what the index is to have of it.
pub fn agents(
    sightings: Vec<Sighting>,
    index: &Index,
    mut healths: BTreeMap<AgentId, Health>,
    servers: &Servers,
    time: Timestamp,
) -> Vec<(Agent, Tracked)> {
    let names = names::assign(&sightings, index, servers);
    let relations = teams::relate(&sightings, index, time);
    let trees = shared_worktrees::find(&sightings);
    let kept = kept::find(&sightings);
    let marks = unread::marks();
    let secretary = secretary::find(&sightings, servers);
    let mut agents = Vec::new();
    for (((sighting, name), (team, leads_pane)), tree) in
        sightings.into_iter().zip(names).zip(relations).zip(trees)
    {
        let before = index.agents.get(&sighting.id);
        let hooks = sighting.hooks();
        let mut health = of_this_run(&sighting, healths.remove(&sighting.id).unwrap_or_default());
        let only_serves = |hooks: &&HookState| {
            !hooks.tasks.is_empty() && hooks.tasks.keys().all(|task| health.servers.contains(task))
        };
        let facts = StateFacts {
            only_servers_since: hooks
                .filter(only_serves)
                .and_then(|hooks| hooks.turn.as_ref())
                .filter(|turn| turn.activity == Activity::Background)
                .map(|turn| turn.at),
            absence: sighting.absence.as_ref(),
            sources: &sighting.sources,
            weighed: sighting.weighed.as_ref(),
            screen: sighting.screen.as_ref(),
            still_for: remember::still_since(&sighting, before).map(|since| since.elapsed()),
            asks: hooks.map_or(&[], |hooks| &hooks.asks),
            tool: hooks.and_then(|hooks| hooks.tool.as_ref()),
            on_top: sighting.on_top().map(|top| top.id.as_str()),
            team,
            limit: limit::find(&sighting, before, time),
            is_suspended: sighting.is_suspended(),
            is_interrupted: remember::is_interrupted(&sighting, before),
            is_blank: sighting.session.as_ref().is_some_and(|session| session.is_blank == Some(true)),
            is_pane_short: sighting.pane.as_ref().is_some_and(|pane| pane.is_short()),
            marked: marks.get(&sighting.id).copied(),
            wake_failure: sighting.sleep.as_ref().and_then(|sleep| sleep.failure.as_deref()),
            // What a teammate has done is read at its lead.
            is_pane_viewed: sighting.pane.iter().chain(&leads_pane.pane).any(|pane| pane.viewed),
            before: before.map(|before| &before.history),
        };
        let Verdict { history, reason, why, dialog, asks, waits_on_lead } = verdict::decide(&facts, time);
        let leads_top = waits_on_lead.then_some(leads_pane.on_top.as_deref());
        let call_id =
            (history.state == State::Waiting).then(|| requests::call_id(&sighting, asks.first(), leads_top));
        health.concerns.retain(|concern| !concern.kind.is_stuck() || history.state.is_busy());
        let known_turn = before.and_then(|before| before.last_turn.clone());
        let agent = Agent {
            profile: remember::profile(&sighting, name, history.state, facts.limit, before),
            state: history.state,
            since: history.since,
            reason,
            why,
            dialog,
            asks,
            call_id: call_id.flatten(),
            answer_in: if waits_on_lead { leads_pane.pane } else { None },
            is_interrupted: facts.is_interrupted,
            last_turn: last_turn::follow(&sighting, &history, facts.is_interrupted, known_turn, time),
            kept: kept.contains(&sighting.id),
            is_unread: history.is_unread(facts.marked),
            secretary: secretary.as_ref() == Some(&sighting.id),
            tree,
            health: health.into(),
            sighting: sighting.into(),
        };
        let tracked = remember::tracked(&agent, history, before, servers);
        agents.push((agent, tracked));
    }
    agents
}

fn of_this_run(agent: &Sighting, health: Health) -> Health {
    if let Some(sleep) = &agent.sleep {
        return sleep.health.clone();
    }
    match agent.is_running() && agent.process.as_ref().is_some_and(|process| process.pid == health.pid) {
        true => health,
        false => Health { usage: health.usage, ..Health::default() },
    }
}
