//! From an agent in a snapshot to the plain data that faces show.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::engine::approvals::request::HeldRequest;
use crate::engine::config::Config;
use crate::engine::stop::plan;
use crate::engine::{approvals, queue, typing};
use crate::model::report::AgentSummary;
use crate::model::state::State;
use crate::model::status::{AgentEntry, AgentView, PaneEntry, RequestEntry, RoleName};
use crate::model::team::LeadStatus;
use crate::observe::agent::Agent;
use crate::observe::found::Role;
use crate::observe::snapshot::Snapshot;
use crate::sys::paths;
use crate::sys::process::Table;

pub fn summary(agent: &Agent) -> AgentSummary {
    AgentSummary {
        id: agent.id.clone(),
        name: agent.profile.name.clone(),
        label: agent.label(),
        state: agent.state,
    }
}

/// Its memory is measured only if there is a `table`.
pub fn entry(snapshot: &Snapshot, agent: &Agent, table: Option<&Table>) -> AgentEntry {
    let call = agent.asked_call();
    AgentEntry {
        id: agent.id.clone(),
        pane: agent.at.as_ref().map(|at| at.id),
        socket: agent.at.as_ref().map(|at| at.socket.to_string_lossy().into_owned()),
        client: agent.client.name().into(),
        name: agent.profile.name.clone(),
        team: agent.team_name().map(str::to_owned),
        role: match agent.role {
            Role::Solo => RoleName::Solo,
            Role::Lead => RoleName::Lead,
            Role::Teammate(_) => RoleName::Teammate,
        },
        state: agent.state,
        reason: agent.reason.clone(),
        since: agent.since,
        resets_at: agent.profile.limit.map(|limit| limit.resets_at),
        orphan: agent.is_orphan(),
        pid: agent.process.as_ref().map(|process| process.pid),
        place: agent.pane.as_ref().map(|pane| pane.place.clone()),
        cwd: agent.cwd.to_string_lossy().into_owned(),
        memory_bytes: table.and_then(|table| agent.memory(table)),
        kept: agent.kept,
        secretary: agent.secretary,
        shares_tree_with: agent.tree.shared_with.clone(),
        request: agent.request_id().map(|id| RequestEntry {
            id,
            tool: call.map(|call| call.tool.clone()),
            file: call.and_then(|call| call.file.clone()),
            answerable: None,
        }),
        answer_in: agent.answer_in.as_ref().map(|pane| PaneEntry {
            pane: pane.at.id,
            socket: pane.at.socket.to_string_lossy().into_owned(),
        }),
        only_relays: snapshot.only_relays(agent),
        session: agent.session_id().map(str::to_owned),
        last_prompt: agent.last_said(false).map(|prompt| queue::without_frame(prompt).into()),
        last_reply: agent.last_said(true).map(str::to_owned),
        branch: agent.tree.branch.clone(),
        context_tokens: agent.last_turn.as_ref().and_then(|turn| turn.context_tokens),
        host: None,
    }
}

pub fn view(snapshot: &Snapshot, agent: &Agent, table: Option<&Table>, config: &Config) -> AgentView {
    let mut entry = entry(snapshot, agent, table);
    let request = approvals::view(snapshot, agent, config).filter(|_| !entry.only_relays);
    if let Some(entry) = &mut entry.request {
        entry.answerable = Some(HeldRequest::waiting(&entry.id).is_some());
    }
    let marks = marks(agent);
    let elsewhere = agent.answer_in.as_ref().map(|pane| format!("answer in {}", pane.label()));
    let explained =
        |&(word, why): &(&str, Option<&str>)| why.map_or(word.into(), |why| format!("{word}: {why}"));
    AgentView {
        headline: headline(snapshot, agent, &entry),
        entry,
        full_name: agent.full_name(),
        team_label: agent.team_label(),
        whereabouts: agent.whereabouts(),
        place_to_visit: agent.pane_to_visit().map(|pane| pane.place.clone()),
        lead_pid: agent.team.as_ref().and_then(|team| team.lead_pid),
        width: agent.pane.as_ref().map(|pane| pane.width),
        run: typing::run_of(agent),
        marks: elsewhere.into_iter().chain(marks.iter().map(explained)).collect(),
        short_marks: marks.iter().map(|&(word, _)| word.into()).collect(),
        is_closable_orphan: plan::is_closable_orphan(snapshot, agent),
        takes_message_now: agent.state == State::Working
            && agent
                .client
                .protocol()
                .is_some_and(|protocol| protocol.replaces_keys() || agent.by_mod.is_some()),
        request,
        screen: None,
    }
}

fn headline(snapshot: &Snapshot, agent: &Agent, entry: &AgentEntry) -> String {
    let was_cut_short = agent.excerpts().last().is_some_and(|last| !last.is_reply);
    let words = match agent.state {
        _ if entry.only_relays => {
            let askers: Vec<&str> =
                snapshot.relayed_by(agent).map(|mate| mate.profile.name.as_str()).collect();
            return format!("shows the dialog of {}", askers.join(", "));
        }
        State::Idle | State::Done
            if agent.is_interrupted
                && let Some(prompt) = &entry.last_prompt =>
        {
            return format!("interrupted: {prompt}");
        }
        // A client may give only a code, such as rate_limit.
        State::Error if !agent.reason.contains(' ') => return agent.reason.replace('_', " "),
        _ if !agent.reason.is_empty() => Some(&agent.reason),
        State::Working => entry.last_prompt.as_ref(),
        State::Idle if was_cut_short => {
            return format!("interrupted: {}", entry.last_prompt.as_deref().unwrap_or_default());
        }
        _ => entry.last_reply.as_ref(),
    };
    words.cloned().unwrap_or_default()
}

/// A line for each work tree that agents of different teams share.
pub fn shared_trees(snapshot: &Snapshot) -> Vec<String> {
    const MOST_NAMED: usize = 4;
    let mut trees = BTreeMap::<&Path, BTreeSet<String>>::new();
    for agent in snapshot.agents.iter().filter(|agent| !agent.tree.shared_with.is_empty()) {
        let name = agent.team_label().unwrap_or_else(|| agent.profile.name.clone());
        trees.entry(agent.tree.root.as_deref().unwrap_or(&agent.cwd)).or_default().insert(name);
    }
    let line = |(tree, names): (&Path, BTreeSet<String>)| {
        let more = names.len().saturating_sub(MOST_NAMED);
        let names = names.into_iter().take(MOST_NAMED).chain((more > 0).then(|| format!("and {more} more")));
        format!("{} share the work tree {}", names.collect::<Vec<_>>().join(", "), paths::shown(tree))
    };
    trees.into_iter().map(line).collect()
}

/// Each mark's word, and its explanation if it has one.
fn marks(agent: &Agent) -> Vec<(&'static str, Option<&str>)> {
    let lead_status = agent.teammate().and_then(|teammate| match &teammate.lead_status {
        LeadStatus::Led(_) => None,
        LeadStatus::Orphan(why) => Some(("orphan", Some(why.as_str()))),
        LeadStatus::Suspect(why) => Some(("lead unknown", Some(why.as_str()))),
    });
    let marks =
        [agent.secretary.then_some(("secretary", None)), agent.kept.then_some(("kept", None)), lead_status];
    marks.into_iter().flatten().collect()
}
