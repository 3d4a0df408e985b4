//! The upper half of `top`: a row for each agent, below a heading for each team.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{HighlightSpacing, List};
use unicode_width::UnicodeWidthStr;

use super::state::Top;
use crate::model::state::State;
use crate::model::status::{self, AgentView};
use crate::sys::{clock, text};

/// From this width on it has the last three columns too.
pub const WIDE: u16 = 130;

type Cell = fn(&AgentView) -> String;

/// Each has its title, and the part of the width that it may take.
const COLUMNS: [(&str, usize, Cell); 7] = [
    ("STATE", 4, |agent| agent.state_word().into()),
    ("FOR  ", 8, |agent| text::age(clock::since(agent.entry.since))),
    ("AGENT", 3, |agent| agent.full_name.clone()),
    ("BRANCH", 6, |agent| agent.entry.branch.clone().unwrap_or_default()),
    ("CHANGES", 6, |agent| agent.entry.changes.as_ref().map(|changes| changes.brief()).unwrap_or_default()),
    ("MEMORY", 8, |agent| agent.entry.memory_bytes.map(text::size).unwrap_or_default()),
    ("COST", 8, |agent| agent.entry.usage.map(|used| used.cost()).unwrap_or_default()),
];

/// The heading that stands above the agent at `n`, if any does.
fn heading(all: &[&AgentView], n: usize) -> Option<String> {
    let agent = all[n];
    (agent.group() != n.checked_sub(1).and_then(|above| all[above].group()))
        .then(|| agent.team_heading().unwrap_or("in no team".into()))
}

pub fn height(top: &Top) -> usize {
    let all = top.listed();
    1 + all.len() + (0..all.len()).filter_map(|n| heading(&all, n)).count()
}

pub fn draw(frame: &mut Frame, top: &mut Top, area: Rect) {
    let all = top.listed();
    if all.is_empty() {
        return frame.render_widget(
            if top.overview.agents.is_empty() { "No agents are running." } else { "Nothing matches." },
            area,
        );
    }
    let (is_wide, room) = (area.width >= WIDE, usize::from(area.width).saturating_sub(2));
    let sized = |&(title, share, cell): &(&'static str, usize, Cell)| {
        let widest = all.iter().map(|agent| cell(agent).width()).max().filter(|&widest| widest > 0)?;
        Some((title, widest.min(room / share).max(title.len()), cell))
    };
    let columns: Vec<_> = COLUMNS[..if is_wide { 7 } else { 4 }].iter().filter_map(sized).collect();
    let rest = room.saturating_sub(columns.iter().map(|(_, width, _)| width + 1).sum());
    let row = |agent: &AgentView| {
        let mut cells: Vec<Span> =
            columns.iter().map(|(_, width, cell)| (text::fit(&cell(agent), *width) + " ").into()).collect();
        if !agent.entry.only_relays {
            cells[0].style = top.state_style(agent.tone());
        }
        let marks: String = agent.short_marks.iter().map(|mark| format!("[{mark}] ")).collect();
        let holds = if is_wide { status::ports(&agent.entry.ports) } else { agent.holds.clone() };
        let headline = agent.headline_before(&holds, rest.saturating_sub(marks.width()));
        cells.push(text::fit(&(marks + &headline), rest).into());
        Line::from(cells).style(if agent.entry.state == State::Asleep {
            Style::new().dim()
        } else {
            Style::new()
        })
    };
    let (mut lines, mut selected) = (Vec::new(), None);
    for (n, agent) in all.iter().enumerate() {
        lines.extend(heading(&all, n).map(|heading| Line::from(heading).bold()));
        selected = selected.or((Some(&agent.entry.id) == top.selected.as_ref()).then_some(lines.len()));
        lines.push(row(agent));
    }
    let titles: String = columns.iter().map(|(title, width, _)| text::fit(title, *width) + " ").collect();
    frame.render_widget(Line::from(format!("  {titles}")).dim(), area);
    let list = List::new(lines)
        .highlight_symbol("> ")
        .highlight_spacing(HighlightSpacing::Always)
        .highlight_style(Modifier::REVERSED)
        .scroll_padding(1);
    top.list.select(selected);
    frame.render_stateful_widget(
        list,
        Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area },
        &mut top.list,
    );
}
