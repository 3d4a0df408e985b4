//! Reads `capture-pane -e`: text, and the colours and attributes that go with it.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    Indexed(u8),
    Rgb(u8, u8, u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    pub foreground: Option<Colour>,
    pub background: Option<Colour>,
    pub bold: bool,
    pub dim: bool,
    pub italic: bool,
    pub underline: bool,
    pub inverse: bool,
}

/// A row of the screen, as runs of one style. It holds no control character.
#[derive(Clone, Debug, Default)]
pub struct Row(pub Vec<(Style, String)>);

impl Row {
    pub fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }

    pub fn cells(&self) -> impl Iterator<Item = (Style, char)> {
        self.0.iter().flat_map(|(style, text)| text.chars().map(|c| (*style, c)))
    }
}

/// The rows of a capture, without the blank ones at its end. A style carries over from row to row.
pub fn parse(capture: &str) -> Vec<Row> {
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    let mut screen = RowParser::default();
    for byte in capture.bytes() {
        parser.advance(&mut screen, byte);
    }
    let mut rows = screen.rows;
    rows.push(screen.row);
    while rows.pop_if(|row| row.cells().all(|(_, c)| c == ' ')).is_some() {}
    rows
}

/// What has been read so far.
#[derive(Default)]
struct RowParser {
    rows: Vec<Row>,
    row: Row,
    style: Style,
}

impl Perform for RowParser {
    fn print(&mut self, c: char) {
        // The parser takes DEL and the C1 controls for text.
        if c.is_control() {
            return;
        }
        match self.row.0.last_mut() {
            Some((style, text)) if *style == self.style => text.push(c),
            _ => self.row.0.push((self.style, c.into())),
        }
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\n' => self.rows.push(std::mem::take(&mut self.row)),
            b'\t' => self.print(' '),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _is_cut: bool, action: u8) {
        if action == b'm' && intermediates.is_empty() {
            self.style.apply(parameters);
        }
    }
}

impl Style {
    fn apply(&mut self, parameters: &Params) {
        // What follows a colon, such as the shape of an underline, is not kept.
        let numbers = parameters.iter().filter_map(<[u16]>::first);
        let mut codes = numbers.map(|&number| u8::try_from(number).unwrap_or(u8::MAX));
        while let Some(code) = codes.next() {
            let mut extended = || match codes.next()? {
                5 => Some(Colour::Indexed(codes.next()?)),
                2 => Some(Colour::Rgb(codes.next()?, codes.next()?, codes.next()?)),
                _ => None,
            };
            match code {
                0 => *self = Self::default(),
                1 => self.bold = true,
                2 => self.dim = true,
                22 => (self.bold, self.dim) = (false, false),
                3 | 23 => self.italic = code == 3,
                4 | 24 => self.underline = code == 4,
                7 | 27 => self.inverse = code == 7,
                30..=37 => self.foreground = Some(Colour::Indexed(code - 30)),
                90..=97 => self.foreground = Some(Colour::Indexed(code - 82)),
                40..=47 => self.background = Some(Colour::Indexed(code - 40)),
                100..=107 => self.background = Some(Colour::Indexed(code - 92)),
                38 => self.foreground = extended(),
                48 => self.background = extended(),
                58 => _ = extended(),
                39 => self.foreground = None,
                49 => self.background = None,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_number_is_not_taken_for_an_attribute() {
        let rows = parse("\x1b[38;5;2ma\x1b[2mb\nc\x1b[0m\x1b]8;;http://x\x1b\\d\n\n");
        let dim: Vec<_> = rows.iter().flat_map(Row::cells).map(|(style, c)| (c, style.dim)).collect();
        assert_eq!(dim, [('a', false), ('b', true), ('c', true), ('d', false)]);
    }

    #[test]
    fn a_cell_with_every_attribute_keeps_them_all() {
        let rows = parse("\x1b[0;1;2;3;4:3;5;7;8;9;5:3;38;2;1;2;3;48;2;4;5;6;58;2;7;8;9ma\tb");
        let style = Style {
            foreground: Some(Colour::Rgb(1, 2, 3)),
            background: Some(Colour::Rgb(4, 5, 6)),
            bold: true,
            dim: true,
            italic: true,
            underline: true,
            inverse: true,
        };
        assert_eq!(rows[0].0, [(style, "a b".to_owned())]);
    }

    proptest::proptest! {
        /// Some bytes of UTF-8, as in these quotation marks, are also the controls that end a sequence.
        #[test]
        fn a_link_shows_its_text_and_none_of_its_address(
            address in "(\\PC|[“”;]){0,20}",
            text in "(\\PC|[“”]){0,20}",
            end in "\x07|\x1b\\\\",
        ) {
            let rows = parse(&format!("<\x1b]8;;{address}{end}{text}\x1b]8;;{end}>"));
            assert_eq!(rows.iter().map(Row::text).collect::<Vec<_>>(), [format!("<{text}>")]);
        }

        #[test]
        fn no_control_character_comes_through(capture in "[\x1b\\[\\];:m0-9a\x07\n\r\x7f\u{9b}é]{0,60}") {
            assert!(parse(&capture).iter().all(|row| !row.text().contains(char::is_control)));
        }
    }
}
