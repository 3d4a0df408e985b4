//! In a wide pane opencode draws a sidebar, whose words share their rows with the input box and the dialogs.

use unicode_width::UnicodeWidthChar;

use crate::sys::tmux::ansi::Row;

/// How many columns of the page's own colour stand between the panels and the sidebar.
const GUTTER: usize = 2;

pub fn cut_off(rows: &[Row]) -> Vec<Row> {
    let end = start_of_gutter(rows).unwrap_or(usize::MAX);
    let left_part = |row: &Row| {
        let mut column = 0;
        let mut fits = |c: &char| {
            column += c.width().unwrap_or(0);
            column <= end
        };
        Row(row.0.iter().map(|(style, text)| (*style, text.chars().filter(&mut fits).collect())).collect())
    };
    rows.iter().map(left_part).collect()
}

/// The lowest panel has a colour of its own, so it ends where that of the left margin comes back.
fn start_of_gutter(rows: &[Row]) -> Option<usize> {
    let row = rows.iter().rfind(|row| row.text().starts_with("  ┃"))?;
    let margin = row.cells().next()?.0.background;
    let columns: Vec<bool> = row
        .cells()
        .flat_map(|(style, c)| {
            std::iter::repeat_n(c == ' ' && style.background == margin, c.width().unwrap_or(0))
        })
        .collect();
    let is_filled = row.cells().nth(3)?.0.background != margin;
    let end = (3..columns.len()).find(|&column| columns[column])?;
    (is_filled && columns.get(end..end + GUTTER)? == [true; GUTTER]).then_some(end)
}

#[cfg(test)]
mod tests {
    use super::super::Opencode;
    use crate::clients::Client;
    use crate::model::activity::Activity;
    use crate::model::screen::Input;
    use crate::sys::tmux::ansi::{self, Row};

    fn beside_sidebar(panel: &[&str], below: &str) -> Vec<Row> {
        let row = |text: &&str| {
            let padding = " ".repeat(50 - unicode_width::UnicodeWidthStr::width(*text));
            format!(
                "\x1b[48;5;232m  \x1b[48;5;234m┃  {text}{padding}\x1b[48;5;232m  \x1b[48;5;233m  Getting started\n"
            )
        };
        ansi::parse(&format!("\n{}\x1b[48;5;232m{below}", panel.iter().map(row).collect::<String>()))
    }

    #[test]
    fn the_sidebar_is_no_draft() {
        let input = |typed| {
            Opencode.screen(&beside_sidebar(&["", typed, "", "Build · m"], "  ╹▀▀▀\n  ctrl+p commands")).input
        };
        assert_eq!(input(""), Input::Empty);
        assert_eq!(input("半分  typed"), Input::holding("半分  typed"));
    }

    #[test]
    fn the_sidebar_is_no_part_of_a_request() {
        let buttons = "Allow once   Always allow   Reject  enter confirm";
        let rows = beside_sidebar(&["△ Permission required", "$ make", buttons, ""], "");
        assert_eq!(Opencode.form(&rows).unwrap().text, "△ Permission required\n$ make");
        assert!(matches!(Opencode.screen(&rows).activity, Some(Activity::Waiting(_))));
    }

    #[test]
    fn a_picker_that_reaches_into_the_sidebar_is_seen() {
        let mut rows = beside_sidebar(&["", "Build · m"], "  ╹▀▀▀\n  ctrl+p commands");
        rows.splice(..0, ansi::parse(&format!("{:30}{:30}esc      Context", "", "Commands")));
        assert!(matches!(Opencode.screen(&rows).activity, Some(Activity::Waiting(_))));
    }
}
