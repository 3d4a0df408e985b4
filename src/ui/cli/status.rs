use anyhow::Result;
use serde_json::{Value, json};

use super::Exit;
use super::out::{self, say};
use crate::engine::alerts::notices;
use crate::engine::approvals::request::Request;
use crate::engine::config::Config;
use crate::engine::proposals::{self, Proposal};
use crate::engine::queue;
use crate::model::state::State;
use crate::model::team::LeadStatus;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{StatCache, Table};
use crate::sys::{clock, text};
use crate::watcher;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print one line for tmux's status line
    #[arg(long, conflicts_with = "json")]
    tmux: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let _cache = StatCache::begin();
    let (snapshot, config) = (super::look(), Config::load());
    if args.tmux {
        say!("{}", status_line(&snapshot, &config));
        return Ok(Exit::Done);
    }
    if args.json {
        out::json(report(&snapshot, &config));
    } else {
        print(&snapshot);
    }
    problems(&snapshot, &config).iter().chain(&config.warnings).for_each(|problem| out::warn(problem));
    Ok(Exit::done_if(snapshot.fault.is_none()))
}

pub fn problems(snapshot: &Snapshot, config: &Config) -> Vec<String> {
    let halted = |error: &String| format!("nothing is stopped or approved automatically: {error}");
    let stalled = |stall: watcher::Stall| {
        format!(
            "the watcher {}, so nothing is stopped, delivered or announced; run: {}",
            stall.problem, stall.fix
        )
    };
    let no_tmux = crate::sys::tmux::require().err().map(|error| error.to_string());
    config
        .error
        .iter()
        .chain(&snapshot.fault)
        .map(halted)
        .chain(no_tmux.map_or_else(|| snapshot.unreachable(), |why| vec![why]))
        .chain(watcher::stall().map(stalled))
        .chain(queue::is_locked_out().then(|| queue::LOCKED_OUT.into()))
        .collect()
}

pub fn report(snapshot: &Snapshot, config: &Config) -> Value {
    let table = Table::default();
    let entry = |agent: &Agent| {
        let mut entry = agent.to_json(&table);
        if let Some(id) = agent.request_id() {
            entry["request"]["answerable"] = Request::waiting(&id).is_some().into();
        }
        entry
    };
    let agents: Vec<Value> = snapshot.agents.iter().map(entry).collect();
    let proposals: Vec<Value> = proposals::pending().iter().map(Proposal::to_json).collect();
    json!({"agents": agents, "queue_depth": queue::depth(), "proposals": proposals, "problems": problems(snapshot, config), "notices": notices::recent()})
}

/// What is worth knowing about an agent besides its state.
pub fn marks(agent: &Agent) -> Vec<String> {
    let lead_status = agent.teammate().and_then(|teammate| match &teammate.lead_status {
        LeadStatus::Led(_) => None,
        LeadStatus::Orphan(why) => Some(format!("orphan: {why}")),
        LeadStatus::Suspect(why) => Some(why.clone()),
    });
    let marks = [
        agent.answer_in.as_ref().map(|pane| format!("answer in {}", pane.label())),
        agent.secretary.then(|| "secretary".into()),
        agent.kept.then(|| "kept".into()),
        lead_status,
        agent.shares_tree_with.split_first().map(|(other, rest)| {
            format!(
                "shares its work tree with {}{}",
                other.label,
                if rest.is_empty() { "" } else { " and others" }
            )
        }),
    ];
    marks.into_iter().flatten().collect()
}

/// The id to answer, the reason, and the marks.
fn remarks(agent: &Agent) -> String {
    let request = agent.request_id().filter(|id| Request::waiting(id).is_some()).map(|id| format!("[{id}]"));
    let reason = Some(text::line(&agent.reason, 100)).filter(|reason| !reason.is_empty());
    let marks = marks(agent).into_iter().map(|mark| format!("[{mark}]"));
    request.into_iter().chain(reason).chain(marks).collect::<Vec<_>>().join(" ")
}

fn print(snapshot: &Snapshot) {
    let table = Table::default();
    let row = |agent: &Agent| {
        [
            agent.state.name().into(),
            text::age(clock::since(agent.since)),
            text::line(&agent.name, 32),
            agent.client.name().into(),
            agent.whereabouts(),
            agent.memory(&table).map(text::size).unwrap_or_default(),
            agent.id.clone(),
            text::line(&remarks(agent), 400),
        ]
    };
    let mut rows: Vec<[String; 8]> = snapshot.agents.iter().map(row).collect();
    out::align(&mut rows);
    let mut text = String::new();
    for (n, (agent, mut row)) in snapshot.agents.iter().zip(rows).enumerate() {
        if n == 0 || snapshot.agents[n - 1].team != agent.team {
            text += &agent.team_name().map_or("no team\n".into(), |name| format!("team {name}\n"));
        }
        row[0] = out::paint(&row[0], agent.state);
        text += &format!("  {}\n", row.join("  ").trim_end());
    }
    out::print(if text.is_empty() { "No agents are running.\n" } else { &text });
    if let depth @ 1.. = queue::depth() {
        say!("\n{} queued; see `supervise queue`", text::count(depth, "message"));
    }
    proposals::pending().iter().for_each(|proposal| say!("\n{}", proposal.headline()));
    let notices = notices::recent();
    if !notices.is_empty() {
        say!("\nlately");
        out::table(
            notices
                .into_iter()
                .map(|notice| [text::age(clock::since(notice.at)) + " ago", notice.text])
                .collect(),
            "  ",
        );
    }
}

/// Empty while nothing needs a person and nothing runs, so that it is noticed when it is not.
fn status_line(snapshot: &Snapshot, config: &Config) -> String {
    let part = |state: State| {
        let agents: Vec<&Agent> = snapshot
            .agents
            .iter()
            .filter(|agent| agent.state == state && !snapshot.only_relays(agent))
            .collect();
        let oldest = agents.iter().min_by_key(|agent| agent.since)?;
        let place = oldest.pane_to_visit().map_or(String::new(), |pane| format!(" {}", pane.place));
        let who = if state == State::Waiting {
            format!(": {}{place}", text::line(&oldest.name, 20))
        } else {
            String::new()
        };
        let text = crate::sys::tmux::literal(&format!("{} {}{who}", agents.len(), state.name()));
        let style =
            out::colour(state).filter(|_| std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
        Some(
            style.map_or(text.clone(), |colour| format!("#[fg=colour0,bg=colour{colour}] {text} #[default]")),
        )
    };
    let trouble = (config.error.is_some() || snapshot.fault.is_some() || watcher::stall().is_some())
        .then(|| "supervise: error".to_owned());
    [State::Waiting, State::Error, State::Done, State::Working]
        .into_iter()
        .filter_map(part)
        .chain(trouble)
        .collect::<Vec<_>>()
        .join(" ")
}
