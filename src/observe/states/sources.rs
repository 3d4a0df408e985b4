//! Reads what each agent's sources say. It decides nothing.

use std::collections::HashMap;

use jiff::Timestamp;

use super::screens;
use crate::clients::Instance;
use crate::model::activity::{Activity, Stamped};
use crate::model::mod_report::{RELAYED, Relayed};
use crate::model::profile::Session;
use crate::observe::found::{FoundAgent, Role};
use crate::observe::history::StateHistory;
use crate::observe::index::Index;
use crate::observe::merge::{self, Sources};
use crate::observe::sighting::{Absence, Identity, Sighting};
use crate::observe::tap;
use crate::sys::process::{Life, ProcessId};
use crate::sys::tmux::{Found, Servers};
use crate::sys::{clock, text};

/// The reports come first, since they say whose screens have to be captured.
pub fn read(
    agents: Vec<(FoundAgent, Identity)>,
    index: &Index,
    servers: &Servers,
    time: Timestamp,
) -> Vec<Sighting> {
    let mut mods: HashMap<ProcessId, Relayed> =
        RELAYED.entries().map(|(_, relayed)| (relayed.agent.clone(), relayed)).collect();
    let sight = |(found, Identity { id, resumed_from }): (FoundAgent, Identity)| {
        let absence = absence(&found, servers);
        let mut agent = Sighting {
            found,
            id,
            resumed_from,
            absence,
            sources: Sources::default(),
            weighed: None,
            screen: None,
            screen_read: None,
            excerpts: Vec::new(),
            given_name: None,
            by_mod: None,
            unanswered: Vec::new(),
        };
        if let Some(sleep) = &agent.sleep {
            agent.excerpts = sleep.excerpts.clone();
        } else if agent.absence.is_none() {
            let before = index.agents.get(&agent.id).map(|before| &before.history);
            let relayed = agent.process.as_ref().and_then(|process| mods.remove(process));
            let answering = relayed.filter(|relayed| !relayed.is_silent && relayed.relay.is_alive());
            agent.by_mod = answering.map(|relayed| relayed.report.into());
            read_reports(&mut agent, before, time);
        }
        agent
    };
    let mut agents: Vec<Sighting> = agents.into_iter().map(sight).collect();
    let screens = screens::read(&agents, index, servers, time);
    for (agent, screen) in agents.iter_mut().zip(screens) {
        (agent.screen_read, agent.screen) = screen.unzip();
        agent.sources.screen = agent.screen.as_ref().and_then(|screen| screen.activity.clone());
        agent.weighed = merge::with_pane(agent.weighed.take(), &agent.sources, time);
    }
    agents
}

/// An agent's sources cannot be believed unless its process is seen to run.
fn absence(agent: &FoundAgent, servers: &Servers) -> Option<Absence> {
    let life = match (&agent.process, &agent.pane) {
        (Some(process), _) => process.life(),
        (None, Some(pane)) if pane.process.is_none() => Life::Gone,
        (None, _) => Life::Unknown,
    };
    match (life, agent.at.as_ref().map(|at| servers.find(at))) {
        _ if agent.is_asleep() => Some(Absence::Asleep),
        _ if agent.is_moving => Some(Absence::Unseen("it is moving under its client's daemon".into())),
        (Life::Gone, _) => Some(Absence::Exited),
        (_, Some(Found::Unknown(why))) if life == Life::Unknown || agent.record.is_none() => {
            Some(Absence::Unseen(why))
        }
        (Life::Unknown, _) => Some(Absence::Unseen("no agent has been seen in its pane".into())),
        (Life::Alive, _) => None,
    }
}

fn read_reports(agent: &mut Sighting, before: Option<&StateHistory>, time: Timestamp) {
    let osc = if agent.client.sends_osc() { agent.at.as_ref().and_then(tap::latest) } else { None };
    let Some(instance) = agent.instance() else { return };
    let report = agent.client.report(&Instance { osc: osc.as_ref(), ..instance });
    // A teammate has no status file.
    let by_mod =
        agent.by_mod.as_ref().filter(|_| report.status.is_none() && agent.teammate().is_some()).and_then(
            |told| Some(Stamped { activity: agent.client.mod_state(&told.state)?, at: told.state.at }),
        );
    let is_by_mod = by_mod.is_some();
    let status = report.status.or(by_mod);
    let unblocked = [&status, &osc].into_iter().flatten().filter(|report| !report.activity.is_waiting());
    agent.sources = Sources {
        hooks: by_hooks(agent, unblocked.map(|report| report.at).max(), before),
        status,
        is_by_mod,
        record: report.record,
        title: agent.client.title(&instance),
        osc,
        screen: None,
        leads: matches!(agent.role, Role::Lead) || agent.hooks().is_some_and(|hooks| hooks.has_teammates),
        hooks_are_early: agent.client.tells_of_dialogs_early(),
        // The mod says `idle` while a shell runs in the background.
        has_hidden_task: agent
            .hooks()
            .is_some_and(|hooks| hooks.has_hidden_task || is_by_mod && !hooks.tasks.is_empty()),
    };
    agent.weighed = merge::reports(&agent.sources, time);
    // Hooks know more of a session than its id, and are the first to tell of a new one.
    if agent.hooks().is_none_or(|hooks| hooks.sessions.is_empty()) {
        let is_blank = report.has_left_session.then_some(true);
        let reported = report.session.map(|id| Session { id, is_blank, ..Session::default() });
        let last =
            agent.found.session.take().map(|last| Session { is_blank: is_blank.or(last.is_blank), ..last });
        agent.found.session = reported.or(last);
    }
    agent.excerpts = report.excerpts;
    agent.unanswered = report.unanswered;
    let by_option = agent.pane.as_ref().map(|pane| text::line(&pane.given_name, 100));
    agent.given_name = by_option.filter(|name| !name.is_empty()).or(report.name);
}

/// `unblocked` is when another source last said that no dialog is open.
fn by_hooks(
    agent: &Sighting,
    unblocked: Option<Timestamp>,
    before: Option<&StateHistory>,
) -> Option<Stamped> {
    let told = agent.hooks()?.reading(unblocked.max(before.and_then(|before| before.cleared)))?;
    let was_seen_over =
        !clock::is_after(Some(told.at), before.and_then(|before| before.overruled), clock::now());
    Some(if told.activity.is_in_turn() && was_seen_over {
        Stamped { activity: Activity::Interrupted, ..told }
    } else {
        told
    })
}
