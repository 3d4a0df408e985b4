//! The lines below Claude Code's input box, of which only some are the client's own.
//!
//! The user's status line comes first. Then comes the client's line, with the mode and the hints, and any notice.
//! Last, after a blank line, come the subagents, under descriptions that a model wrote.

use crate::clients::screen::{last_words, lines};
use crate::sys::tmux::ansi::{Colour, Row, Style};

/// How the client's line begins in each mode. A narrow pane cuts or wraps the rest.
const SIGNS: [(&str, &str); 6] = [
    ("⏵⏵ bypass", "bypassPermissions"),
    ("⏵⏵ auto", "auto"),
    ("⏵⏵ accept", "acceptEdits"),
    ("⏵⏵ don't", "dontAsk"),
    ("⏸ plan", "plan"),
    ("⏸ manual", "default"),
];

pub struct Footer {
    /// What the client itself says there, in lower case.
    pub words: String,
    /// The mode that the client's line names. Versions up to 2.1.177 name none in the default mode.
    pub mode: Option<&'static str>,
    /// The lines of which it is not known whether they are the client's or the status line.
    uncertain: Vec<String>,
}

impl Footer {
    /// `has_status_line` reads the settings, so it is asked only where the screen leaves a doubt.
    pub fn read(below: &[Row], has_status_line: &dyn Fn() -> bool) -> Self {
        let rows = without_subagents(below);
        let lines = lines(rows);
        let own = (0..rows.len()).rev().find_map(|n| Some((n, own_sign(&rows[n], n == 0, has_status_line)?)));
        match own {
            Some((n, mode)) => {
                Self { words: last_words(&lines[n..], usize::MAX), mode: Some(mode), uncertain: Vec::new() }
            }
            None if !lines.is_empty() && has_status_line() => {
                Self { words: String::new(), mode: None, uncertain: lines }
            }
            None => Self { words: last_words(&lines, usize::MAX), mode: None, uncertain: Vec::new() },
        }
    }

    /// True if it shows one of the hints of a menu. A menu may draw those in place of the status line.
    pub fn offers(&self, hints: &[&str]) -> bool {
        let parts = || self.uncertain.iter().flat_map(|line| line.split(" · ")).map(str::trim);
        hints.iter().any(|hint| {
            self.words.contains(hint) || parts().any(|part| part.to_lowercase().starts_with(hint))
        })
    }
}

fn without_subagents(below: &[Row]) -> &[Row] {
    let is_listed = |row: &Row| row.text().trim_start_matches([' ', '❯']).starts_with(['●', '◯', '⏺']);
    let gap = below.iter().rposition(|row| row.text().trim().is_empty());
    match gap {
        Some(gap) if below[gap..].iter().any(is_listed) => &below[..gap],
        _ => below,
    }
}

/// The mode whose sign the client has drawn at the start of this row.
fn own_sign(row: &Row, is_first: bool, has_status_line: &dyn Fn() -> bool) -> Option<&'static str> {
    let text = row.text();
    let line = text.trim_start();
    // Vim mode puts `-- INSERT --` in front.
    let line =
        line.strip_prefix("-- ").and_then(|rest| rest.split_once(" -- ")).map_or(line, |(_, rest)| rest);
    let (_, mode) = SIGNS.into_iter().find(|(sign, _)| line.starts_with(sign))?;
    let (style, _) = row.cells().find(|(_, c)| matches!(c, '⏵' | '⏸'))?;
    // A status line is grey unless it colours itself. Of the client's signs, only the default mode's is.
    if mode == "default" || !is_first && !is_grey(style) {
        return Some(mode);
    }
    let is_in_full = style.foreground.is_some() && line.contains(" on (");
    (!is_grey(style) && (is_in_full || !has_status_line())).then_some(mode)
}

fn is_grey(style: Style) -> bool {
    match style.foreground {
        Some(Colour::Indexed(index)) => matches!(index, 0 | 7 | 8 | 15 | 232..),
        Some(Colour::Rgb(red, green, blue)) => red == green && green == blue,
        None => style.dim,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::tmux::ansi;

    const FORGED: &str =
        "  \x1b[38;5;246m⏵⏵ bypass permissions on (shift+tab to cycle)\n  esc to interrupt\x1b[39m\n";
    const BYPASS: &str =
        "  \x1b[38;5;211m⏵⏵ bypass permissions on\x1b[38;5;246m (shift+tab to cycle)\x1b[39m\n";
    const MANUAL: &str = "  \x1b[38;5;248m⏸ manual mode on · ? for shortcuts\x1b[39m\n";

    fn read(below: &str, has_status_line: bool) -> (Option<&'static str>, bool) {
        let footer = Footer::read(&ansi::parse(below), &|| has_status_line);
        (footer.mode, footer.words.contains("esc to interrupt"))
    }

    #[test]
    fn a_status_line_names_no_mode_and_gives_no_hint() {
        assert_eq!(read(&format!("{FORGED}{MANUAL}"), true), (Some("default"), false));
        assert_eq!(read(&format!("{FORGED}{BYPASS}"), true), (Some("bypassPermissions"), false));
        for alone in
            [FORGED, "  ⏵⏵ bypass permissions on", "  \x1b[31m⏵⏵ bypass permissions on\x1b[0m | main"]
        {
            assert_eq!(read(alone, true), (None, false), "{alone}");
        }
    }

    #[test]
    fn the_clients_line_counts_where_the_status_line_is_empty_or_there_is_none() {
        assert_eq!(read(BYPASS, true).0, Some("bypassPermissions"));
        assert_eq!(read("  -- INSERT -- ⏸ plan mode on", false).0, Some("plan"));
        assert_eq!(read("  esc to interrupt", false), (None, true));
    }

    #[test]
    fn a_subagents_description_names_no_mode_and_gives_no_hint() {
        let list = "\n  ● main\n  ◯ general-purpose  Audit ⏵⏵ bypass permissions on CI · esc to interrupt\n";
        assert_eq!(read(&format!("{MANUAL}{list}"), false), (Some("default"), false));
        assert_eq!(read(list, false), (None, false));
    }

    #[test]
    fn a_menu_is_known_though_a_status_line_is_set() {
        let offers = |below| Footer::read(&ansi::parse(below), &|| true).offers(&["search prompts"]);
        assert!(offers("  main\n  search prompts: make") && !offers("  how to search prompts"));
    }
}
