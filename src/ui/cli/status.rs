use anyhow::Result;

use super::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::question::Status;
use crate::model::state::State;
use crate::model::status::{AgentView, Notice, Overview};
use crate::sys::{clock, text, tmux};
use crate::ui::colour;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print one line for tmux's status line
    #[arg(long, conflicts_with = "json")]
    tmux: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let overview = host.request(Status { memory: !args.tmux, ..Status::default() })?;
    if args.tmux {
        say!("{}", status_line(&overview));
        return Ok(Exit::Done);
    }
    if args.json {
        out::json(overview.entry());
    } else {
        print(&overview);
    }
    overview.problems.iter().chain(&overview.warnings).for_each(|problem| out::warn(problem));
    Ok(Exit::done_if(!overview.has_fault))
}

fn print(overview: &Overview) {
    print_agents(&overview.agents);
    overview.lost_line().iter().for_each(|line| say!("\n{line}"));
    if overview.queue_depth > 0 {
        say!("\n{} queued; see `supervise queue`", text::count(overview.queue_depth, "message"));
    }
    overview.proposals.iter().for_each(|proposal| say!("\n{}", proposal.headline()));
    if !overview.notices.is_empty() {
        say!("\nlately");
        let row = |notice: &Notice| [text::age(clock::since(notice.at)) + " ago", notice.text.clone()];
        out::table(overview.notices.iter().map(row).collect(), "  ");
    }
}

fn print_agents(agents: &[AgentView]) {
    let mut rows: Vec<[String; 8]> = agents.iter().map(row).collect();
    out::align(&mut rows);
    let (mut text, mut last_team) = (String::new(), None);
    for (agent, mut row) in agents.iter().zip(rows) {
        let team = Some((&agent.entry.team, agent.lead_pid));
        if team != last_team {
            text += &agent.entry.team.as_ref().map_or("no team\n".into(), |name| format!("team {name}\n"));
            last_team = team;
        }
        row[0] = out::paint(&row[0], agent.entry.state);
        text += &format!("  {}\n", row.join("  ").trim_end());
    }
    out::print(if text.is_empty() { "No agents are running.\n" } else { &text });
}

fn row(agent: &AgentView) -> [String; 8] {
    let entry = &agent.entry;
    [
        entry.state.name().into(),
        text::age(clock::since(entry.since)),
        text::line(&entry.name, 32),
        entry.client.clone(),
        agent.whereabouts.clone(),
        entry.memory_bytes.map(text::size).unwrap_or_default(),
        entry.id.clone(),
        text::line(&remarks(agent), 400),
    ]
}

/// The id to answer, the reason, and the marks.
fn remarks(agent: &AgentView) -> String {
    let answerable = agent.request.iter().filter(|request| request.text.is_some());
    let request = answerable.map(|request| format!("[{}]", request.id));
    let reason = Some(text::line(&agent.entry.reason, 100)).filter(|reason| !reason.is_empty());
    let marks = agent.marks.iter().map(|mark| format!("[{mark}]"));
    request.chain(reason).chain(marks).collect::<Vec<_>>().join(" ")
}

/// It is empty while nothing needs a person and nothing runs, so that any text in it stands out.
fn status_line(overview: &Overview) -> String {
    let states = [State::Waiting, State::Error, State::Done, State::Working];
    let counts = states.into_iter().filter_map(|state| count_in_status_line(overview, state));
    let lost = (!overview.lost.is_empty()).then(|| format!("{} lost", overview.lost.len()));
    counts
        .chain(lost)
        .chain(overview.is_halted.then(|| "supervise: error".to_owned()))
        .collect::<Vec<_>>()
        .join(" ")
}

fn count_in_status_line(overview: &Overview, state: State) -> Option<String> {
    let oldest = overview.in_state(state).min_by_key(|agent| agent.entry.since)?;
    let mut words = format!("{} {}", overview.in_state(state).count(), state.name());
    if state == State::Waiting {
        words += &format!(": {}", text::line(&oldest.entry.name, 20));
        words.extend(oldest.place_to_visit.iter().map(|place| format!(" {place}")));
    }
    let words = tmux::literal(&words);
    Some(match colour::of(state).filter(|_| colour::is_allowed()) {
        Some(colour) => format!("#[fg=colour0,bg=colour{colour}] {words} #[default]"),
        None => words,
    })
}
