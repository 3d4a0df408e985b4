//! What `top` shows. Words carry every meaning; colour only repeats it.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, HighlightSpacing, Paragraph, Row, Table, Wrap};
use unicode_width::UnicodeWidthStr;

use super::{Mode, Top};
use crate::model::request::Decision;
use crate::model::state::State;
use crate::model::status::AgentView;
use crate::sys::tmux::ansi;
use crate::sys::{clock, text};
use crate::ui::colour;

const KEYS: &str = "j/k move  enter jump  a approve  d deny  m message  s stop  q quit";

pub fn draw(frame: &mut Frame, top: &mut Top) {
    let (area, footer) = (frame.area(), footer(top));
    let wanted = u16::try_from(top.overview.agents.len()).unwrap_or(u16::MAX).saturating_add(1);
    let footer_height = (footer.width() as u16).div_ceil(area.width.max(1)).clamp(1, 4);
    let lost = top.overview.lost_line();
    let heights = [
        Constraint::Length(1),
        Constraint::Length(wanted.clamp(2, (area.height / 2).max(2))),
        Constraint::Length(
            lost.as_ref().map_or(0, |line| (line.width() as u16).div_ceil(area.width.max(1)).min(2)),
        ),
        Constraint::Fill(1),
        Constraint::Length(footer_height),
    ];
    let [head, list, lost_area, preview, foot] = Layout::vertical(heights).areas(area);
    frame.render_widget(summary(top), head);
    if let Mode::Deciding { id, title, text, scroll, .. } = &mut top.mode {
        whole_text(frame, &format!("{title} ({id})"), text, scroll, list.union(preview));
    } else {
        agents(frame, top, list);
        frame.render_widget(
            Paragraph::new(lost.unwrap_or_default().bold()).wrap(Wrap { trim: true }),
            lost_area,
        );
        match top.agent().zip(top.request()) {
            Some((agent, (id, text))) => {
                whole_text(frame, &format!("{} asks ({id})", agent.label()), text, &mut 0, preview)
            }
            None => selected(frame, top, preview),
        }
    }
    frame.render_widget(Paragraph::new(footer).wrap(Wrap { trim: true }), foot);
}

fn remarks(agent: &AgentView) -> String {
    let reason = Some(agent.entry.reason.clone()).filter(|reason| !reason.is_empty());
    reason.into_iter().chain(agent.marks.iter().cloned()).collect::<Vec<_>>().join(" · ")
}

fn state_style(top: &Top, state: State) -> Style {
    let style = if state == State::Waiting { Style::new().bold() } else { Style::new() };
    colour::of(state).filter(|_| top.colour).map_or(style, |colour| style.fg(Color::Indexed(colour)))
}

fn summary(top: &Top) -> Line<'static> {
    let mut spans = vec!["supervise".bold()];
    for &state in <State as clap::ValueEnum>::value_variants() {
        let count = top.overview.in_state(state).count();
        spans.extend(
            (count > 0).then(|| Span::styled(format!("  {count} {}", state.name()), state_style(top, state))),
        );
    }
    spans.extend(
        (top.overview.queue_depth > 0).then(|| format!("  {} queued", top.overview.queue_depth).into()),
    );
    let proposals = top.overview.proposals.len();
    spans
        .extend((proposals > 0).then(|| format!("  {}: press p", text::count(proposals, "proposal")).bold()));
    Line::from(spans)
}

fn footer(top: &Top) -> Line<'static> {
    match (&top.mode, top.overview.problems.first()) {
        (Mode::ConfirmingStop { label, .. }, _) => {
            format!("Stop {label}? y stops it, any other key does not.").bold().into()
        }
        (Mode::Deciding { decision, .. }, _) => match decision {
            Some(Decision::Approve) => "Approve this? y approves, j/k scroll, esc goes back.",
            Some(Decision::Deny) => "Deny this? y denies, j/k scroll, esc goes back.",
            None => "a approve  d deny  j/k scroll  esc back",
        }
        .bold()
        .into(),
        (Mode::Composing { label, text, .. }, _) => {
            let end: String = text.chars().skip(text.chars().count().saturating_sub(100)).collect();
            format!("To {label} (enter sends, esc cancels): {}_", end.replace(char::is_control, " ")).into()
        }
        _ if !top.message.is_empty() => text::line(&top.message, 400).into(),
        (_, Some(problem)) => text::line(problem, 400).bold().into(),
        _ => KEYS.dim().into(),
    }
}

fn agents(frame: &mut Frame, top: &mut Top, area: Rect) {
    let all = &top.overview.agents;
    if all.is_empty() {
        return frame.render_widget("No agents are running.", area);
    }
    let widest = |cell: fn(&AgentView) -> &str, most: u16| {
        all.iter().map(|agent| cell(agent).width()).max().unwrap_or(0).clamp(5, most.max(5).into())
    };
    let (name, place) = (
        widest(|agent| &agent.full_name, area.width / 4),
        widest(|agent| &agent.whereabouts, area.width / 5),
    );
    let row = |agent: &AgentView| {
        Row::new([
            Span::styled(agent.entry.state.name(), state_style(top, agent.entry.state)),
            text::age(clock::since(agent.entry.since)).into(),
            text::fit(&agent.full_name, name).into(),
            text::fit(&agent.whereabouts, place).into(),
            agent.entry.memory_bytes.map(text::size).unwrap_or_default().into(),
            remarks(agent).into(),
        ])
    };
    let widths = [10, 5, name as u16, place as u16, 8]
        .map(Constraint::Length)
        .into_iter()
        .chain([Constraint::Fill(1)]);
    let table = Table::new(all.iter().map(row), widths)
        .header(Row::new(["STATE", "FOR", "AGENT", "PANE", "MEMORY", "REASON"]).dim())
        .highlight_symbol("> ")
        .highlight_spacing(HighlightSpacing::Always)
        .row_highlight_style(Modifier::REVERSED);
    top.table.select(top.position());
    frame.render_stateful_widget(table, area, &mut top.table);
}

/// A request or a proposal. Whatever does not fit is counted, so that nothing is approved unseen.
fn whole_text(frame: &mut Frame, title: &str, text: &str, scroll: &mut u16, area: Rect) {
    let (room, mut rows) = (usize::from(area.height.saturating_sub(1)), Vec::new());
    for line in text.lines() {
        let (mut row, mut used) = (String::new(), 0);
        for c in line.chars() {
            let width = unicode_width::UnicodeWidthChar::width(c).unwrap_or(0);
            if used + width > area.width.into() {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(c);
            used += width;
        }
        rows.push(row);
    }
    let hidden = rows.len().saturating_sub(room);
    *scroll = (*scroll).min(hidden.try_into().unwrap_or(u16::MAX));
    let more = match hidden - usize::from(*scroll) {
        0 => String::new(),
        more => format!("{} more ─ ", text::count(more, "line")),
    };
    let block = Block::new().borders(Borders::TOP).title(format!("─ {more}{title} "));
    let lines: Vec<Line> = rows.into_iter().skip((*scroll).into()).take(room).map(Line::from).collect();
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// The selected agent's reason in full, and the end of its screen.
fn selected(frame: &mut Frame, top: &Top, area: Rect) {
    let Some(agent) = top.agent() else { return };
    let block =
        Block::new().borders(Borders::TOP).title(format!("─ {} · {} ", agent.label(), agent.entry.client));
    let inside = block.inner(area);
    frame.render_widget(block, area);
    let remarks = remarks(agent);
    let height = (remarks.width() as u16).div_ceil(inside.width.max(1)).min(inside.height / 2);
    let [above, below] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(inside);
    frame.render_widget(Paragraph::new(remarks.bold()).wrap(Wrap { trim: false }), above);
    let rows = ansi::parse(agent.screen.as_deref().unwrap_or_default());
    // Blank rows would use up the little room there is.
    let rows: Vec<&ansi::Row> = rows.iter().filter(|row| !row.text().trim().is_empty()).collect();
    let last = &rows[rows.len().saturating_sub(below.height.into())..];
    let line = |row: &&ansi::Row| {
        row.0
            .iter()
            .map(|(style, text)| Span::styled(text.clone(), convert(*style, top.colour)))
            .collect::<Line>()
    };
    frame.render_widget(Paragraph::new(last.iter().map(line).collect::<Vec<_>>()), below);
}

fn convert(style: ansi::Style, in_colour: bool) -> Style {
    let colour = |colour: Option<ansi::Colour>| match colour.filter(|_| in_colour) {
        Some(ansi::Colour::Indexed(index)) => Color::Indexed(index),
        Some(ansi::Colour::Rgb(red, green, blue)) => Color::Rgb(red, green, blue),
        None => Color::Reset,
    };
    let attributes = [
        (style.bold, Modifier::BOLD),
        (style.dim, Modifier::DIM),
        (style.italic, Modifier::ITALIC),
        (style.underline, Modifier::UNDERLINED),
        (style.inverse, Modifier::REVERSED),
    ];
    let modifiers =
        attributes.into_iter().filter_map(|(is_on, modifier)| is_on.then_some(modifier)).collect();
    Style::new().fg(colour(style.foreground)).bg(colour(style.background)).add_modifier(modifiers)
}
