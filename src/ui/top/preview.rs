//! The lower half of `top`: a request in full, or what an agent said and the end of its screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};
use unicode_width::UnicodeWidthChar;

use crate::model::state::State;
use crate::model::status::AgentView;
use crate::sys::text;
use crate::sys::tmux::ansi;
use crate::ui::colour;

/// Whatever does not fit is counted, so that nothing is approved unseen.
pub fn whole_text(frame: &mut Frame, title: &str, text: &str, scroll: &mut u16, area: Rect) {
    patch(frame, title, text, scroll, false, area);
}

/// The same, with the colours of a patch if those are wanted.
pub fn patch(frame: &mut Frame, title: &str, text: &str, scroll: &mut u16, in_colour: bool, area: Rect) {
    let styled = |line: &str| {
        let style = colour::of_patch(line)
            .filter(|_| in_colour)
            .map_or(Style::new(), |colour| Style::new().fg(Color::Indexed(colour)));
        text::wrap(line, area.width.into()).into_iter().map(move |row| Line::styled(row, style))
    };
    let rows: Vec<Line> = text.lines().flat_map(styled).collect();
    let room = usize::from(area.height.saturating_sub(1));
    let hidden = rows.len().saturating_sub(room);
    *scroll = (*scroll).min(hidden.try_into().unwrap_or(u16::MAX));
    let more = match hidden - usize::from(*scroll) {
        0 => String::new(),
        more => format!("{} more ─ ", text::count(more, "line")),
    };
    let block = Block::new().borders(Borders::TOP).title(format!("─ {more}{title} "));
    let lines: Vec<Line> = rows.into_iter().skip((*scroll).into()).take(room).collect();
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// Returns how far it is scrolled back, which is no further than the top of the screen.
pub fn agent(frame: &mut Frame, agent: &AgentView, back: usize, in_colour: bool, area: Rect) -> usize {
    let entry = &agent.entry;
    let tokens = entry.context_tokens.map(|tokens| format!("{}k tokens", tokens.div_ceil(1000)));
    let title: Vec<String> = [agent.label(), entry.client.clone()].into_iter().chain(tokens).collect();
    let block = Block::new().borders(Borders::TOP).title(format!("─ {} ", title.join(" · ")));
    let (width, height) = (usize::from(area.width), usize::from(area.height.saturating_sub(1)));
    let remarks = Some(&entry.reason).filter(|reason| !reason.is_empty()).into_iter().chain(&agent.marks);
    let remarks = remarks.cloned().collect::<Vec<_>>().join(" · ");
    let prompt = entry.last_prompt.as_ref().map(|prompt| format!("asked: {prompt}")).unwrap_or_default();
    let reply = entry.last_reply.as_ref().filter(|_| entry.state != State::Working && agent.screen.is_none());
    let parts = [(remarks, Style::new().bold(), height / 2), (prompt, Style::new().dim(), 2)].into_iter();
    let parts = parts
        .chain(reply.map(|reply| (reply.clone(), Style::new(), height)))
        .filter(|(words, ..)| !words.is_empty());
    let rows = |(words, style, most): (String, Style, usize)| {
        text::wrap(&words, width).into_iter().take(most).map(move |row| Line::styled(row, style))
    };
    let mut lines: Vec<Line> = parts.flat_map(rows).collect();
    let screen = ansi::parse(agent.screen.as_deref().unwrap_or_default());
    let (panel_rows, panel) = side_panel(&screen).unwrap_or((0, usize::MAX));
    let own_columns = |n| if n < panel_rows { panel } else { usize::MAX };
    let screen: Vec<Line> = screen
        .iter()
        .enumerate()
        .flat_map(|(n, row)| wrapped(row, own_columns(n), width, in_colour))
        .collect();
    let skipped = screen.len().saturating_sub(height.saturating_sub(lines.len()));
    let back = back.min(skipped);
    lines.extend(screen.into_iter().skip(skipped - back));
    let block = if back > 0 { block.title(format!("{} below ", text::count(back, "line"))) } else { block };
    frame.render_widget(Paragraph::new(lines).block(block), area);
    back
}

/// Each cell of a row, after the column in which it begins.
fn placed(row: &ansi::Row) -> impl Iterator<Item = (usize, (ansi::Style, char))> {
    row.cells()
        .scan(0, |next, cell| Some((std::mem::replace(next, *next + cell.1.width().unwrap_or(0)), cell)))
}

/// The height and the first column of a panel beside the conversation, whose rows would be mixed into that one's.
/// Its edge runs down most of the screen, and unlike a table's or a box's it has none to its left.
fn side_panel(screen: &[ansi::Row]) -> Option<(usize, usize)> {
    let edges = |row| placed(row).filter(|(_, (_, c))| *c == '│').map(|(column, _)| column);
    let column = edges(screen.get(1)?).next().filter(|&column| column >= 40)?;
    let height = 1 + screen[1..].iter().take_while(|row| edges(row).any(|edge| edge == column)).count();
    (height > screen.len() / 2).then_some((height, column))
}

/// A row of a pane that may be wider than we are. Blank rows, rules and padding would use up the little room.
fn wrapped(row: &ansi::Row, own_columns: usize, width: usize, in_colour: bool) -> Vec<Line<'static>> {
    let is_drawing = |c: char| ('─'..='▟').contains(&c);
    let mut cells: Vec<(ansi::Style, char)> = Vec::new();
    for (_, (style, c)) in placed(row).take_while(|(column, _)| *column < own_columns) {
        let is_run = (c == ' ' || is_drawing(c))
            && cells.len() >= 8
            && cells.iter().rev().take(8).all(|&(_, before)| before == c);
        cells.extend((!is_run).then_some((style, c)));
    }
    let plain: String = cells.iter().map(|&(_, c)| c).collect();
    if plain.chars().all(|c| c.is_whitespace() || is_drawing(c)) {
        return Vec::new();
    }
    let mut cells = cells.into_iter();
    let mut span = |c: char| {
        let style =
            cells.find(|&(_, cell)| cell == c).map_or(Style::new(), |(style, _)| convert(style, in_colour));
        Span::styled(c.to_string(), style)
    };
    text::wrap(plain.trim_end(), width).iter().map(|row| row.chars().map(&mut span).collect()).collect()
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
