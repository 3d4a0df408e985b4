//! A screen in the form that the page draws, and the difference between two.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use unicode_width::UnicodeWidthChar;

use crate::model::report::Frame;
use crate::sys::tmux::ansi::{self, Colour, Row, Style};

#[derive(Clone, Default)]
pub struct PageScreen {
    frame: Frame,
    rows: Arc<Vec<Value>>,
}

/// What the cells of one run have in common.
#[derive(Clone, Copy, Default, PartialEq)]
struct CellLook {
    style: Style,
    is_wide: bool,
    has_cursor: bool,
}

impl PageScreen {
    /// The screen that follows this one. It is parsed only if it differs.
    pub fn next(&self, frame: Frame) -> Self {
        if frame == self.frame {
            return self.clone();
        }
        // A client may draw its cursor as an inverse blank, of which tmux keeps only the style at the end of a row.
        let mut rows = ansi::parse(&frame.screen.replace("\x1b[7m\n", "\x1b[7m \n"));
        rows.resize(rows.len().max(frame.cursor.map_or(0, |(_, row)| row + 1)), Row::default());
        let cursor_in = |n| frame.cursor.filter(|(_, row)| *row == n).map(|(column, _)| column);
        let rows = rows.iter().enumerate().map(|(n, row)| encode(row, cursor_in(n))).collect();
        Self { frame, rows: Arc::new(rows) }
    }

    /// What a page that has `old` lacks.
    pub fn since(&self, old: Option<&Self>) -> Map<String, Value> {
        if old.is_some_and(|old| old.frame == self.frame) {
            return Map::new();
        }
        let is_new = |(n, row): &(usize, &Value)| old.is_none_or(|old| old.rows.get(*n) != Some(row));
        let rows = self.rows.iter().enumerate().filter(is_new).map(|(n, row)| (n.to_string(), row.clone()));
        Map::from_iter([("length".into(), self.rows.len().into()), ("rows".into(), rows.collect())])
    }
}

fn runs(row: &Row, cursor: Option<usize>) -> Vec<(CellLook, String)> {
    let (mut runs, mut column) = (Vec::<(CellLook, String)>::new(), 0);
    let width = |c: char| c.width().unwrap_or(0);
    // tmux leaves out the blanks at the end of a row, among which the cursor may stand.
    let blanks =
        cursor.map_or(0, |cursor| (cursor + 1).saturating_sub(row.cells().map(|(_, c)| width(c)).sum()));
    for (style, c) in row.cells().chain(std::iter::repeat_n((Style::default(), ' '), blanks)) {
        let look = CellLook { style, is_wide: width(c) > 1, has_cursor: cursor == Some(column) };
        match runs.last_mut() {
            Some((last, text)) if *last == look || width(c) == 0 => text.push(c),
            _ => runs.push((look, c.into())),
        }
        column += width(c);
    }
    runs
}

/// `[text, foreground, background, attributes]` for each run, or the text alone where it has no style.
fn encode(row: &Row, cursor: Option<usize>) -> Value {
    let colour = |colour| match colour {
        Some(Colour::Indexed(index)) => json!(index),
        Some(Colour::Rgb(red, green, blue)) => json!(format!("#{red:02x}{green:02x}{blue:02x}")),
        None => Value::Null,
    };
    let run = |(look, text): (CellLook, String)| {
        let CellLook { style, is_wide, has_cursor } = look;
        let attributes = [
            (style.bold, 'b'),
            (style.dim, 'd'),
            (style.italic, 'i'),
            (style.underline, 'u'),
            (style.inverse, 'r'),
            (is_wide, 'w'),
            (has_cursor, 'c'),
        ];
        let attributes: String =
            attributes.into_iter().filter_map(|(is_on, letter)| is_on.then_some(letter)).collect();
        if look == CellLook::default() {
            json!(text)
        } else {
            json!([text, colour(style.foreground), colour(style.background), attributes])
        }
    };
    runs(row, cursor).into_iter().map(run).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_is_placed_by_cells_and_not_by_characters() {
        let rows = |cursor| {
            PageScreen::default().next(Frame { screen: "a漢e\u{301}\n".into(), cursor }).rows.to_vec()
        };
        let wide = json!(["漢", null, null, "w"]);
        assert_eq!(rows(Some((3, 0))), [json!(["a", wide, ["e\u{301}", null, null, "c"]])]);
        assert_eq!(rows(Some((1, 1)))[1], json!([" ", [" ", null, null, "c"]]));
    }

    #[test]
    fn a_cursor_that_the_client_draws_itself_shows_at_the_end_of_a_row() {
        let screen = PageScreen::default().next(Frame { screen: "a\x1b[7m\n".into(), cursor: None });
        assert_eq!(*screen.rows, [json!(["a", [" ", null, null, "r"]])]);
    }
}
