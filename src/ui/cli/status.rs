use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::common::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::Target;
use crate::model::counts::Counts;
use crate::model::proposal::ProposalEntry;
use crate::model::question::{Count, Meant, Status};
use crate::model::state::State;
use crate::model::status::{AgentView, Notice, Overview};
use crate::sys::{clock, text, tmux};
use crate::ui::colour;

const NO_HOOKS: &str = "The hooks are not installed, so teams are not tracked and some states are missed. Run: supervise install";

/// More sleepers than this share one line.
const MOST_SLEEPERS_LISTED: usize = 3;
/// In fewer columns, the count leaves the status line to the window list.
const NARROW: u16 = 120;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also show clients, panes, memory, context use and ids, and cut nothing to fit
    #[arg(long, conflicts_with_all = ["json", "tmux"])]
    wide: bool,
    /// Print one line for tmux's status line
    #[arg(long, conflicts_with = "json")]
    tmux: bool,
    /// Shorten that line if the terminal has fewer than 120 columns, as given here
    #[arg(long, value_name = "N", requires = "tmux")]
    columns: Option<u16>,
}

#[derive(clap::Args)]
pub struct Filtered {
    /// List only these agents and teams
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub args: Args,
}

pub fn run(host: &dyn Host, Filtered { targets, args }: &Filtered) -> Result<Exit> {
    if args.tmux && targets.is_empty() {
        say!("{}", status_line(&host.request(Count)?, args.columns));
        return Ok(Exit::Done);
    }
    let mut overview = host.request(Status { memory: args.json || args.wide, ..Status::default() })?;
    if !targets.is_empty() {
        let meant = host.request(Meant { targets: targets.iter().cloned().map(Target::Word).collect() })?;
        overview.agents.retain(|agent| meant.contains(&agent.entry.id));
        overview.lost.retain(|lost| meant.contains(&lost.id));
        overview.notices.clear();
    }
    if args.tmux {
        say!("{}", status_line(&overview.counts(), args.columns));
        return Ok(Exit::Done);
    }
    if args.json {
        out::json(overview.entry());
    } else {
        print(&overview, args.wide);
    }
    overview.problems.iter().chain(&overview.warnings).for_each(|problem| out::warn(problem));
    Ok(Exit::done_if(!overview.has_fault))
}

fn print(overview: &Overview, is_wide: bool) {
    let columns = (!is_wide).then(out::columns);
    let is_folded = |agent: &&AgentView| agent.entry.state == State::Asleep && agent.entry.reason.is_empty();
    let (mut asleep, mut agents): (Vec<&AgentView>, Vec<&AgentView>) =
        overview.agents.iter().partition(is_folded);
    if is_wide || asleep.len() <= MOST_SLEEPERS_LISTED {
        (asleep, agents) = (Vec::new(), overview.agents.iter().collect());
    }
    if asleep.is_empty() || !agents.is_empty() {
        print_agents(&agents, columns);
    }
    if let Some(columns) = columns.filter(|_| !asleep.is_empty()) {
        say!("{}", sleepers_line(&asleep, columns));
    }
    let queued = format!("{} queued; see `supervise queue`", text::count(overview.queue_depth, "message"));
    let notes = overview
        .footnotes()
        .chain((overview.queue_depth > 0).then_some(queued))
        .chain(overview.proposals.iter().map(ProposalEntry::headline))
        .chain(overview.lacks_hooks.then(|| NO_HOOKS.into()));
    for (n, note) in notes.enumerate() {
        out::print(if n == 0 { "\n" } else { "" });
        out::paragraph("", &note, columns);
    }
    if !overview.notices.is_empty() {
        say!("\nlately");
    }
    for Notice { at, text, .. } in &overview.notices {
        // A notice holds paths and commands, which a script may look for.
        let columns = columns.and(out::terminal_columns());
        out::paragraph(&format!("  {:>4} ago  ", text::age(clock::since(*at))), text, columns);
    }
}

/// Those that are unread come first.
fn sleepers_line(asleep: &[&AgentView], columns: usize) -> String {
    let unread = asleep.iter().filter(|agent| agent.entry.unread).count();
    let unread = if unread > 0 { format!(", {unread} unread") } else { String::new() };
    let names: Vec<&str> = asleep.iter().map(|agent| agent.full_name.as_str()).collect();
    text::fit(&format!("{} asleep{unread}: {}", asleep.len(), names.join(", ")), columns).trim_end().into()
}

/// With `columns`, each row is cut to that width.
fn print_agents(agents: &[&AgentView], columns: Option<usize>) {
    let mut rows: Vec<[String; 10]> = agents.iter().map(|agent| row(agent, columns)).collect();
    out::align(&mut rows);
    let (mut text, mut last_team) = (String::new(), None);
    for (agent, row) in agents.iter().zip(rows) {
        let team = Some(agent.group());
        if team != last_team {
            text += if text.is_empty() { "" } else { "\n" };
            text.extend(agent.team_heading().map(|heading| heading + "\n"));
            last_team = team;
        }
        let mut line =
            row.iter().filter(|cell| !cell.is_empty()).fold(String::new(), |line, cell| line + cell + "  ");
        let marks = if columns.is_some() { &agent.short_marks } else { &agent.marks };
        let marks: String = marks.iter().map(|mark| format!(" [{}]", text::line(mark, 200))).collect();
        let room = columns.map_or(usize::MAX, |columns| columns.saturating_sub(marks.width()));
        let request = agent.request.iter().filter(|request| request.text.is_some() && columns.is_none());
        line.extend(request.map(|request| format!("[{}] ", request.id)));
        line += &agent.headline_within(room.saturating_sub(line.width()));
        let line = text::fit(line.trim_end(), room.min(line.width())).trim_end().to_owned() + &marks;
        let word = agent.state_word();
        let painted = if agent.entry.only_relays { word.into() } else { out::paint(word, agent.tone()) };
        text += &(line.replacen(word, &painted, 1) + "\n");
    }
    out::print(if text.is_empty() { "No agents are running.\n" } else { &text });
}

fn row(agent: &AgentView, columns: Option<usize>) -> [String; 10] {
    let entry = &agent.entry;
    let if_wide = |cell: String| if columns.is_none() { cell } else { String::new() };
    let cut = |cell: &str, share: usize| {
        text::fit(cell, cell.width().min(columns.map_or(usize::MAX, |all| all / share)))
    };

    [
        agent.state_word().into(),
        format!("{:>3}", text::age(clock::since(entry.since))),
        // A name that was cut would be no target.
        if cut(&agent.full_name, 2) == agent.full_name {
            agent.full_name.clone()
        } else {
            entry.id.to_string()
        },
        cut(entry.branch.as_deref().unwrap_or_default(), 5),
        if_wide(entry.client.clone()),
        if_wide(agent.whereabouts.clone()),
        if_wide(entry.memory_bytes.map(text::size).unwrap_or_default()),
        if_wide(
            entry.context_tokens.map_or(String::new(), |tokens| format!("{}k tokens", tokens.div_ceil(1000))),
        ),
        if_wide(entry.id.to_string()),
        String::new(),
    ]
}

/// It is empty while nothing needs a person and nothing runs, so that any text in it stands out.
fn status_line(counts: &Counts, columns: Option<u16>) -> String {
    let is_narrow = columns.is_some_and(|columns| columns < NARROW);
    let states = [State::Waiting, State::Error, State::Done, State::Working];
    let states = states.into_iter().filter_map(|state| count_in_status_line(counts, state, is_narrow));
    let concerns: Vec<String> = match counts.concerns.values().sum::<usize>() {
        all @ 1.. if is_narrow => vec![format!("{all}!")],
        _ => counts.concerns.iter().map(|(kind, count)| format!("{count} {}", kind.name())).collect(),
    };
    states
        .chain(concerns)
        .chain((counts.lost > 0).then(|| format!("{} lost", counts.lost)))
        .chain(counts.is_halted.then(|| "supervise: error".to_owned()))
        .collect::<Vec<_>>()
        .join(" ")
}

fn count_in_status_line(counts: &Counts, state: State, is_narrow: bool) -> Option<String> {
    let count = counts.states.get(&state)?;
    let mut words =
        if is_narrow { format!("{count}{}", state.sign()) } else { format!("{count} {}", state.name()) };
    if let Some(waiter) = counts.longest_waiting.as_ref().filter(|_| state == State::Waiting && !is_narrow) {
        words += &format!(": {}", text::line(&waiter.name, 24));
        words.extend(waiter.place.iter().map(|place| format!(" {place}")));
    }
    let words = tmux::literal(&words);
    Some(match colour::of(state).filter(|_| colour::is_allowed()) {
        Some(colour) if is_narrow => format!("#[fg=colour0,bg=colour{colour}]{words}#[default]"),
        Some(colour) => format!("#[fg=colour0,bg=colour{colour}] {words} #[default]"),
        None => words,
    })
}
