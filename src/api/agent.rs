//! From an agent in a snapshot to the plain data that faces show.

use crate::engine::approvals::request::HeldRequest;
use crate::engine::config::Config;
use crate::engine::stop::plan;
use crate::engine::{approvals, queue, typing, usage};
use crate::model::report::AgentSummary;
use crate::model::state::State;
use crate::model::status::{self, AgentEntry, AgentView, PaneEntry, RequestEntry, RoleName};
use crate::model::team::LeadStatus;
use crate::observe::agent::Agent;
use crate::observe::found::Role;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::Table;
use crate::sys::text;

pub fn summary(agent: &Agent) -> AgentSummary {
    AgentSummary {
        id: agent.id.clone(),
        name: agent.profile.name.clone(),
        label: agent.label(),
        state: agent.state,
    }
}

/// With a `table`, its memory is measured, and its usage is brought up to the moment.
pub fn entry(snapshot: &Snapshot, agent: &Agent, table: Option<&Table>) -> AgentEntry {
    let call = agent.asked_call();
    let last_prompt = agent.last_said(false).map(|prompt| queue::without_frame(&prompt.text).to_owned());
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
        unread: agent.is_unread || agent.state == State::Done,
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
        activity: agent.running_call().map(|call| call.describe("")),
        task: agent.teammate().and_then(|_| {
            agent.health.tasks.as_ref().and_then(|tasks| tasks.own.clone()).or(last_prompt.clone())
        }),
        concerns: agent.health.concerns.clone(),
        ports: agent.health.ports.clone(),
        changes: agent.health.changes.clone(),
        usage: if table.is_some() { usage::current(agent) } else { agent.health.usage },
        last_prompt,
        last_reply: agent.last_said(true).map(|reply| reply.text.clone()),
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
    let headline = headline(snapshot, agent, &entry);
    let holds = [
        entry.changes.as_ref().map(|changes| changes.brief()),
        agent.health.memory.map(text::size),
        Some(status::ports(&entry.ports)),
    ];
    AgentView {
        is_reply: agent.last_said(true).is_some_and(|reply| reply.end() == headline),
        headline,
        holds: holds.into_iter().flatten().collect::<Vec<_>>().join(" ").trim().into(),
        team_tasks: agent.health.tasks.as_ref().map(|tasks| tasks.count.clone()),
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

/// A concern comes first, unless a dialog or an error does. One that stops its work stands alone.
pub fn headline(snapshot: &Snapshot, agent: &Agent, entry: &AgentEntry) -> String {
    let concerns = entry.concerns.iter().map(|concern| concern.text.clone());
    let doing = doing(snapshot, agent, entry);
    let parts: Vec<String> = match entry.concerns.first() {
        None => return doing,
        Some(_) if agent.state <= State::Error => [doing].into_iter().chain(concerns).collect(),
        Some(first) if first.kind.is_stuck() || doing.is_empty() => concerns.collect(),
        Some(_) => concerns.chain([doing]).collect(),
    };
    parts.join("; ")
}

fn doing(snapshot: &Snapshot, agent: &Agent, entry: &AgentEntry) -> String {
    let tasks = agent.health.tasks.as_ref();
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
        _ if !agent.reason.is_empty() => Some(agent.reason.as_str()),
        _ if let Some(activity) = &entry.activity => {
            return entry
                .task
                .as_ref()
                .map_or(activity.clone(), |task| format!("{} · {activity}", text::line(task, 32)));
        }
        _ if let Some((own, other)) =
            tasks.and_then(|tasks| tasks.own.as_ref().zip(tasks.waits_for.as_ref())) =>
        {
            return format!("{own} waits for {other}");
        }
        State::Working => entry.task.as_deref().or(entry.last_prompt.as_deref()),
        State::Idle if was_cut_short && entry.last_prompt.is_some() => {
            return format!("interrupted: {}", entry.last_prompt.as_deref().unwrap_or_default());
        }
        _ => agent.last_said(true).map(|reply| reply.end()),
    };
    words.unwrap_or_default().into()
}

/// Each mark's word, and its explanation if it has one.
fn marks(agent: &Agent) -> Vec<(&'static str, Option<&str>)> {
    let lead_status = agent.teammate().and_then(|teammate| match &teammate.lead_status {
        LeadStatus::Led(_) => None,
        LeadStatus::Orphan(why) => Some(("orphan", Some(why.as_str()))),
        LeadStatus::Suspect(why) => Some(("lead unknown", Some(why.as_str()))),
    });
    let marks = [
        agent.secretary.then_some(("secretary", None)),
        agent.kept.then_some(("kept", None)),
        (agent.is_asleep() && agent.is_unread).then_some(("unread", None)),
        lead_status,
        agent
            .health
            .changes
            .as_ref()
            .and_then(|changes| Some(("conflicts", Some(changes.conflicts.first()?.as_str())))),
    ];
    // The first concern takes the place of a state that needs nobody.
    let concerns = agent.health.concerns.iter().skip(usize::from(agent.state > State::Done));
    concerns.map(|concern| (concern.kind.name(), None)).chain(marks.into_iter().flatten()).collect()
}
