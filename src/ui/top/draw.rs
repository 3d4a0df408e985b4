//! What `top` shows. Words carry every meaning; colour only repeats it.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, TableState};

use super::mode::{Field, Intent, ShownRequest, TopMode, TopVerb};
use super::state::Top;
use super::{keys, list, preview};
use crate::model::recovery::ResumableAgent;
use crate::model::state::State;
use crate::sys::{clock, text};

const KEYS: &str = "enter jump  a answer  m message  s stop  / search  ? all keys  q quit";

const KEYS_IN_TURN: &str = "enter jump  m message  M now  i interrupt  s stop  ? all keys  q quit";

pub fn draw(frame: &mut Frame, top: &mut Top) {
    let area = frame.area();
    let wrap = |line: &str| text::wrap(line, area.width.into());
    let (footer, style) = footer(top);
    let footer = wrap(&footer);
    let notes = top.overview.footnotes();
    let notes: Vec<String> = notes.flat_map(|note| wrap(&note)).take(3).collect();
    let height = |rows: usize| u16::try_from(rows).unwrap_or(u16::MAX);
    let heights = [
        Constraint::Length(1),
        Constraint::Length(height(list::height(top)).clamp(2, (area.height / 2).max(2))),
        Constraint::Length(height(notes.len())),
        Constraint::Fill(1),
        Constraint::Length(height(footer.len()).min(area.height / 2)),
    ];
    let [head, list, below_list, lower, foot] = Layout::vertical(heights).areas(area);
    let (body, title) =
        (list.union(lower), |subject: &ShownRequest| format!("{} ({})", subject.title, subject.id));
    frame.render_widget(summary(top), head);
    match &mut top.mode {
        TopMode::Deciding { subject, scroll, .. } => {
            preview::whole_text(frame, &title(subject), &subject.text, scroll, body)
        }
        TopMode::Typing { field: Field::Reason(subject), .. } => {
            preview::whole_text(frame, &title(subject), &subject.text, &mut 0, body)
        }
        TopMode::Typing { field: Field::Choice { request, choices }, .. } => {
            let title =
                format!("{} asks, {} of {}", request.asker, choices.len() + 1, request.questions.len());
            let question =
                request.questions.get(choices.len()).map(|question| question.shown()).unwrap_or_default();
            preview::whole_text(frame, &title, &format!("{question}\n\n{}", top.message), &mut 0, body)
        }
        TopMode::Reviewing { diff, text, scroll, .. } => {
            preview::patch(frame, &diff.summary(), text, scroll, top.colour, body)
        }
        TopMode::Help => {
            let lines: Vec<String> =
                keys::HELP.iter().map(|(key, meaning)| format!("  {key:<13}{meaning}")).collect();
            preview::whole_text(frame, "Keys", &lines.join("\n"), &mut 0, body)
        }
        TopMode::Resuming { agents, selected } => resumable(frame, agents, *selected, body),
        TopMode::Browsing | TopMode::Confirming { .. } | TopMode::Typing { .. } => {
            list::draw(frame, top, list);
            frame.render_widget(Paragraph::new(notes.join("\n")).bold(), below_list);
            let request = top.agent().and_then(|agent| agent.request.as_ref());
            match (request.and_then(|request| Some((request, request.text.as_ref()?))), top.agent()) {
                (Some((request, text)), _) => preview::whole_text(
                    frame,
                    &format!("{} asks ({})", request.asker, request.id),
                    text,
                    &mut 0,
                    lower,
                ),
                (None, Some(agent)) => {
                    top.scrolled_back = preview::agent(frame, agent, top.scrolled_back, top.colour, lower)
                }
                (None, None) => {}
            }
        }
    }
    frame.render_widget(Paragraph::new(footer.join("\n")).style(style), foot);
}

fn summary(top: &Top) -> Line<'static> {
    let mut spans = vec!["supervise".bold()];
    for &state in <State as clap::ValueEnum>::value_variants() {
        let count = top.overview.in_state(state).count();
        spans.extend(
            (count > 0).then(|| Span::styled(format!("  {count} {}", state.name()), top.state_style(state))),
        );
    }
    spans.extend(
        (top.overview.queue_depth > 0).then(|| format!("  {} queued", top.overview.queue_depth).into()),
    );
    let concerned = top.overview.agents.iter().filter(|agent| !agent.entry.concerns.is_empty()).count();
    spans.extend(
        (concerned > 0)
            .then(|| Span::styled(format!("  {concerned} of concern"), top.state_style(State::Error))),
    );
    let proposals = top.overview.proposals.len();
    spans
        .extend((proposals > 0).then(|| format!("  {}: press p", text::count(proposals, "proposal")).bold()));
    Line::from(spans)
}

fn footer(top: &Top) -> (String, Style) {
    let bold = |words: String| (words, Style::new().bold());
    match (&top.mode, top.overview.problems.first()) {
        (TopMode::Confirming { verb: TopVerb::Stop, label, .. }, _) => {
            bold(format!("Stop {label}? y stops it, any other key does not."))
        }
        (TopMode::Confirming { verb: TopVerb::Interrupt, label, .. }, _) => {
            bold(format!("Interrupt {label}? y does, any other key does not."))
        }
        (TopMode::Deciding { subject, intent, .. }, _) => bold(match (intent, &subject.always) {
            (Some(Intent::Always), Some(always)) => {
                format!(
                    "From now on this would allow {}. y approves and allows that, esc goes back.",
                    text::line(always, usize::MAX)
                )
            }
            (Some(Intent::Approve), Some(_)) => {
                "Approve this? y approves, A always, r denies with a reason, esc goes back.".into()
            }
            (Some(Intent::Deny), _) => {
                "Deny this? y denies, r gives a reason, j/k scroll, esc goes back.".into()
            }
            (Some(_), _) => {
                "Approve this? y approves, r denies with a reason, j/k scroll, esc goes back.".into()
            }
            (None, _) => "a approve  d deny  r deny with a reason  j/k scroll  esc back".into(),
        }),
        (TopMode::Typing { field, text }, _) => {
            // Only the text around the cursor is shown.
            let shown = |c: char| {
                if c == '\n' {
                    '↵'
                } else if c.is_control() {
                    ' '
                } else {
                    c
                }
            };
            let chars: Vec<char> = text.value().chars().map(shown).collect();
            let (before, after) = chars.split_at(text.cursor());
            let (before, after) = (
                String::from_iter(&before[before.len().saturating_sub(150)..]),
                String::from_iter(after.iter().take(60)),
            );
            let cursor = if after.is_empty() { '_' } else { '│' };
            (format!("{} (enter, or esc to cancel): {before}{cursor}{after}", field.label()), Style::new())
        }
        (TopMode::Reviewing { diff, squash, .. }, _) => bold(match (&diff.target, squash) {
            (Some(target), Some(_)) => {
                format!("Merge it into {target}, stop its agent and remove the worktree? y does.")
            }
            (Some(_), None) => "j/k scroll  m merge  s squash and merge  esc back".into(),
            (None, _) => "j/k scroll  esc back".into(),
        }),
        (TopMode::Help, _) => bold("Any key goes back.".into()),
        (TopMode::Resuming { .. }, _) => {
            bold("enter resumes this one, a all that are lost, j/k move, esc goes back.".into())
        }
        _ if !top.message.is_empty() => (text::line(&top.message, 320), Style::new()),
        (_, Some(problem)) => bold(text::line(problem, 320)),
        _ if !top.search.is_empty() => bold(format!("Showing only {:?}; esc shows all.", top.search)),
        _ if top.agent().is_some_and(|agent| agent.takes_message_now) => {
            (KEYS_IN_TURN.into(), Style::new().dim())
        }
        _ => (KEYS.into(), Style::new().dim()),
    }
}

fn resumable(frame: &mut Frame, agents: &[ResumableAgent], selected: usize, area: Rect) {
    let row = |ResumableAgent { entry, lost }: &ResumableAgent| {
        let how = format!("{} at {}", entry.end.describe(), clock::local(entry.ended_at));
        Row::new([
            if *lost { "lost" } else { "" }.into(),
            entry.full_name.clone(),
            how,
            text::line(&entry.cwd, 200),
        ])
    };
    let widths = [Constraint::Length(4), Constraint::Fill(2), Constraint::Fill(3), Constraint::Fill(3)];
    let table = Table::new(agents.iter().map(row), widths)
        .highlight_symbol("> ")
        .row_highlight_style(Modifier::REVERSED);
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}
