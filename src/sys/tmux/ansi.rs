//! Reads `capture-pane -e`: text, and the colours and attributes that go with it.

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
    let (mut rows, mut row, mut style) = (Vec::new(), Row::default(), Style::default());
    let mut chars = capture.chars();
    while let Some(c) = chars.next() {
        match c {
            '\n' => rows.push(std::mem::take(&mut row)),
            '\x1b' => match chars.next() {
                Some('[') => {
                    let rest = chars.as_str();
                    if chars.find(|c| ('@'..='~').contains(c)) == Some('m') {
                        style.apply(&rest[..rest.len() - chars.as_str().len() - 1]);
                    }
                }
                // A hyperlink, ended by BEL or by ESC and a backslash.
                Some(']') if chars.find(|c| matches!(c, '\x07' | '\x1b')) == Some('\x1b') => _ = chars.next(),
                _ => {}
            },
            c if c.is_control() && c != '\t' => {}
            c => {
                let c = if c == '\t' { ' ' } else { c };
                match row.0.last_mut() {
                    Some((last, text)) if *last == style => text.push(c),
                    _ => row.0.push((style, c.into())),
                }
            }
        }
    }
    rows.push(row);
    while rows.pop_if(|row| row.cells().all(|(_, c)| c == ' ')).is_some() {}
    rows
}

impl Style {
    fn apply(&mut self, parameters: &str) {
        let number = |part: &str| if part.is_empty() { 0 } else { part.parse().unwrap_or(u8::MAX) };
        let mut codes = parameters.split(';').map(|part| number(part.split(':').next().unwrap_or(part)));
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

    proptest::proptest! {
        #[test]
        fn no_control_character_comes_through(capture in "[\x1b\\[\\];:m0-9a\x07\n\r\u{9b}é]{0,60}") {
            assert!(parse(&capture).iter().all(|row| !row.text().contains(char::is_control)));
        }
    }
}
