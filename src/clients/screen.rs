//! What a screen shows, and the shapes that several clients draw alike.

use serde::{Deserialize, Serialize};

use super::Activity;
use crate::tmux::ansi::Row;

/// The default is a screen that was not understood.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Screen {
    pub activity: Option<Activity>,
    pub input: Input,
    /// The client would hold a message to its inbox behind a dialog.
    pub guarded_inbox: bool,
    /// No prompt has been given yet, so whatever ran was the client starting up.
    #[serde(default)]
    pub is_unused: bool,
    /// What an open dialog says, without white space.
    #[serde(skip)]
    pub dialog_text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// No plain input box was seen: a key could land anywhere.
    #[default]
    Absent,
    Empty,
    /// What a person is typing is not ours to store.
    Text(#[serde(skip)] String),
}

impl Input {
    pub(super) fn holding(text: &str) -> Self {
        if text.trim().is_empty() { Self::Empty } else { Self::Text(text.trim().to_owned()) }
    }
}

impl Screen {
    pub(super) fn dialog(reason: &str) -> Self {
        Self { activity: Some(Activity::Waiting(crate::text::line(reason, 200))), ..Self::default() }
    }

    pub(super) fn prompt(activity: Option<Activity>, input: Input) -> Self {
        Self { activity, input, ..Self::default() }
    }
}

pub fn is_rule(line: &str) -> bool {
    line.starts_with("───") && line.trim_end().ends_with('─')
}

pub fn lines(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| row.text().trim_end().to_owned()).collect()
}

/// The last `count` lines that are not blank, as one lower-case line: hints wrap in narrow panes.
pub fn last_words(lines: &[String], count: usize) -> String {
    let mut last: Vec<&str> =
        lines.iter().rev().map(|l| l.trim()).filter(|l| !l.is_empty()).take(count).collect();
    last.reverse();
    last.join(" ").to_lowercase()
}

/// An input box drawn between two rules, as the lowest such thing on the screen.
pub struct RuledBox<'a> {
    pub above: &'a [String],
    pub input: Input,
    pub below: &'a [String],
}

pub fn ruled_box<'a>(rows: &[Row], lines: &'a [String], prompt: &str) -> Option<RuledBox<'a>> {
    let bottom = lines.iter().rposition(|line| is_rule(line))?;
    let top = lines[..bottom].iter().rposition(|line| is_rule(line))?;
    let inside = &rows[top + 1..bottom];
    inside.first()?.text().starts_with(prompt).then(|| RuledBox {
        above: &lines[..top],
        input: typed(inside, prompt.chars().count()),
        below: &lines[bottom + 1..],
    })
}

/// The text in a box, unless it is a suggestion: those are dim, but for the character under the cursor.
fn typed(rows: &[Row], prompt_width: usize) -> Input {
    let cells: Vec<_> =
        rows.iter().flat_map(Row::cells).skip(prompt_width).filter(|(_, c)| !c.is_whitespace()).collect();
    let suggested = match &cells[..] {
        [(first, _), rest @ ..] if first.inverse => {
            !rest.is_empty() && rest.iter().all(|(style, _)| style.dim)
        }
        all => all.iter().all(|(style, _)| style.dim),
    };
    let text: String =
        rows.iter().map(Row::text).collect::<Vec<_>>().join("\n").chars().skip(prompt_width).collect();
    if suggested { Input::Empty } else { Input::holding(&text) }
}

/// The last line of the conversation that starts at the margin, or carries a result.
pub fn last_entry(above: &[String]) -> &str {
    let is_entry = |line: &&String| !line.is_empty() && !line.starts_with("  ");
    above.iter().rfind(is_entry).map_or("", |line| line.trim())
}

/// Whether a title begins with a frame of the braille spinner.
pub fn spins(title: &str) -> bool {
    title.starts_with(|c| ('\u{2801}'..='\u{28ff}').contains(&c))
}

/// Whether `text` is what a client shows in place of one long paste: `[Pasted text #1 +30 lines]`.
pub fn is_paste_placeholder(text: &str) -> bool {
    text.trim()
        .strip_prefix("[Paste")
        .and_then(|rest| rest.strip_suffix(']'))
        .is_some_and(|inside| !inside.contains(['[', ']']))
}
