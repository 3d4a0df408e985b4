//! A list of numbered options at the end of a dialog, which most clients draw alike.

use crate::model::form::{Form, FormKind, FormOption};
use crate::sys::text;
use crate::sys::tmux::Key;

pub struct NumberedList<'a> {
    /// The lines before the first option.
    pub above: &'a [String],
    pub options: Vec<FormOption>,
    pub selected: usize,
    /// For each option, the lines that are indented below it: the rest of its label, or a description.
    below: Vec<String>,
}

/// Reads the last such list. `pointer` marks the option that is selected.
pub fn find(lines: &[String], pointer: char) -> Option<NumberedList<'_>> {
    let read = |line: &String| {
        let (line, is_selected) =
            line.trim().strip_prefix(pointer).map_or((line.trim(), false), |rest| (rest.trim(), true));
        let (number, label) = line.split_once(". ")?;
        Some((
            number.parse::<u8>().ok().filter(|number| (1..=9).contains(number))?,
            label.trim().to_owned(),
            is_selected,
        ))
    };
    let first = lines.iter().rposition(|line| read(line).is_some_and(|(number, ..)| number == 1))?;
    let (mut options, mut below, mut selected) = (Vec::new(), Vec::new(), None);
    for (n, (number, label, is_selected)) in (first..lines.len()).filter_map(|n| Some((n, read(&lines[n])?)))
    {
        let column = lines[n].chars().take_while(|c| !c.is_ascii_digit()).count();
        let is_below = |line: &&String| read(line).is_none() && line.find(|c| c != ' ') > Some(column);
        below.push(
            lines[n + 1..].iter().take_while(is_below).map(|line| format!(" {}", line.trim())).collect(),
        );
        // A description that looks like an option makes every number doubtful.
        if usize::from(number) != options.len() + 1
            || is_selected && selected.replace(options.len()).is_some()
        {
            return None;
        }
        let (is_ticked, label) = match label.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
            Some((tick @ (" " | "✔" | "x"), rest)) => (Some(tick != " "), rest),
            _ => (None, label.as_str()),
        };
        // A description may follow on the same line, after a gap.
        let label = text::line(label.split("  ").next().unwrap_or_default(), usize::MAX);
        options.push(FormOption { label, key: Key::Digit(number), is_ticked });
    }
    Some(NumberedList { above: &lines[..first], options, below, selected: selected? })
}

impl NumberedList<'_> {
    pub fn position(&self, fits: impl Fn(&str) -> bool) -> Option<usize> {
        self.options.iter().position(|option| fits(&option.label))
    }

    /// `text` is the dialog's own lines above the options.
    pub fn into_form(mut self, kind: FormKind, text: &[String], is_whole: bool) -> Form {
        if matches!(kind, FormKind::Permission { .. }) {
            for (option, rest) in self.options.iter_mut().zip(&self.below) {
                option.label = text::line(&format!("{}{rest}", option.label), usize::MAX);
            }
        }
        let lines =
            text.iter().map(|line| line.trim()).filter(|line| !line.chars().all(|c| "─╌╭╮╰╯".contains(c)));
        let text = text::lines(&lines.collect::<Vec<_>>().join("\n"));
        Form { kind, text, is_whole, owner: None, options: self.options, selected: self.selected }
    }
}

/// The lines inside the box that a screen ends with, and whether its top shows.
pub fn last_box(lines: &[String]) -> Option<(Vec<String>, bool)> {
    let inside = lines.split_last().filter(|(last, _)| last.starts_with('╰'))?.1;
    let start = inside.iter().rposition(|line| !line.starts_with('│')).map_or(0, |above| above + 1);
    let unframed = inside[start..].iter().map(|line| line.trim_matches(['│', ' ']).to_owned());
    Some((unframed.collect(), start > 0 && inside[start - 1].starts_with('╭')))
}
