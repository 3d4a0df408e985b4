//! Separates comments and strings from the code of JavaScript, TypeScript, Python and their like.

use std::ops::Range;

const MAX_LINE_LENGTH: usize = 500;
const MAX_UNCLOSED: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Comments {
    Slashes,
    Hash,
}

pub struct ScriptCode {
    /// The source without comments and docstrings. Every string is in double quotes.
    pub text: String,
    /// Where the insides of the strings are.
    strings: Vec<Range<usize>>,
    /// How many quotes were never closed. Each costs a search to the end of its line or of the file.
    unclosed: usize,
}

impl ScriptCode {
    pub fn read(mut rest: &str, comments: Comments) -> Self {
        let mut code = Self { text: String::with_capacity(rest.len()), strings: Vec::new(), unclosed: 0 };
        let has_slashes = comments == Comments::Slashes;
        let is_special = |b: &u8| matches!(b, b'"' | b'\'' | b'`' | b'/' | b'#');
        while let Some(at) = rest.as_bytes().iter().position(is_special) {
            code.text += &rest[..at];
            rest = &rest[at..];
            let past = |end: &str| rest.find(end).unwrap_or(rest.len());
            let length = match rest.as_bytes() {
                [b'/', b'/', ..] if has_slashes => past("\n"),
                [b'/', b'*', ..] if has_slashes => (past("*/") + 2).min(rest.len()),
                [b'#', ..] if !has_slashes => past("\n"),
                [b'"' | b'\'' | b'`', ..] => code.string(rest, has_slashes),
                // A pattern may hold quotes and slashes, and can only stand where a value can.
                [b'/', ..] if has_slashes && code.expects_value() => {
                    let length = code.closed(rest, "/", false);
                    code.keep(rest, length)
                }
                _ => code.keep(rest, None),
            };
            rest = &rest[length..];
        }
        code.text += rest;
        code
    }

    fn closed(&mut self, text: &str, quote: &str, spans_lines: bool) -> Option<usize> {
        // After many unclosed quotes the search is kept short, or a file full of them would take minutes.
        let reach = if self.unclosed < MAX_UNCLOSED { text.len() } else { MAX_LINE_LENGTH };
        let length = closed(&text[..text.floor_char_boundary(reach)], quote, spans_lines);
        self.unclosed += usize::from(length.is_none());
        length
    }

    fn expects_value(&self) -> bool {
        let before = self.text.trim_end();
        before.ends_with(['(', ',', '=', ':', '[', '!', '&', '|', '?', '>']) || before.ends_with("return")
    }

    fn keep(&mut self, rest: &str, length: Option<usize>) -> usize {
        self.text += &rest[..length.unwrap_or(1)];
        length.unwrap_or(1)
    }

    fn string(&mut self, rest: &str, has_slashes: bool) -> usize {
        let is_triple = !has_slashes && (rest.starts_with("'''") || rest.starts_with("\"\"\""));
        let quote = &rest[..if is_triple { 3 } else { 1 }];
        let Some(length) = self.closed(rest, quote, is_triple || quote == "`") else {
            return self.keep(rest, None);
        };
        let own_line = is_triple && last_line(&self.text).trim().is_empty();
        if !own_line || self.text.trim_end().ends_with(['(', ',']) {
            let start = self.text.len() + 1;
            self.text.extend(["\"", &rest[quote.len()..length - quote.len()], "\""]);
            self.strings.push(start..self.text.len() - 1);
        }
        length
    }

    /// The lines that begin a statement at the top level.
    pub fn statements(&self) -> impl Iterator<Item = &str> {
        let starts = [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1));
        let is_in_string = |at: usize| {
            self.strings
                .get(self.strings.partition_point(|range| range.end < at))
                .is_some_and(|range| range.start <= at)
        };
        starts
            .filter(move |&at| !is_in_string(at))
            .filter_map(|at| self.text[at..].lines().next())
            .filter(|line| line.starts_with(|c: char| c.is_alphabetic() || "(_;$".contains(c)))
    }

    /// Each string, with the code that comes before it.
    pub fn strings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.strings.iter().map(|range| (self.text[..range.start - 1].trim_end(), &self.text[range.clone()]))
    }
}

/// The last line of `text`, or the end of it if it is very long, as in minified code.
pub fn last_line(text: &str) -> &str {
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(MAX_LINE_LENGTH))..];
    end.rsplit('\n').next().unwrap_or(end)
}

/// The length of what begins `text` with `quote` and ends with the same, if it does end.
fn closed(text: &str, quote: &str, spans_lines: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\\' => at += 2,
            b'\n' if !spans_lines => break,
            _ if byte == bytes[0] && bytes[at..].starts_with(quote.as_bytes()) => {
                return Some(at + quote.len());
            }
            _ => at += 1,
        }
    }
    None
}

/// The lines with words in them of the comments and the docstring at the top of a script.
pub fn header(text: &str) -> String {
    let mut in_block = false;
    let comments = text.lines().take(HEADER_LINES).map(str::trim).filter(|line| {
        let was_in_block = in_block;
        in_block ^= line.matches("\"\"\"").count() == 1;
        let is_comment = was_in_block
            || line.starts_with(['#', '*'])
            || has_any(line.get(..3).unwrap_or(line), &["//", "/*", "\"\"\""]);
        // Neither a #! line nor a block of metadata is about the script.
        is_comment
            && !line.starts_with("#!")
            && !line.contains(" = ")
            && line.contains(char::is_alphabetic)
            && !line.contains("///")
    });
    comments.collect::<Vec<_>>().join("\n")
}

pub const HEADER_LINES: usize = 25;

pub fn has_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(text: &str, comments: Comments) -> Vec<String> {
        ScriptCode::read(text, comments).strings().map(|(_, text)| text.into()).collect()
    }

    #[test]
    fn comments_patterns_and_docstrings_hold_no_strings() {
        let script = "// 'a'\nf('http://b', /['\"]/, 1 / 2, `c\n`) /* 'd' */";
        assert_eq!(strings(script, Comments::Slashes), ["http://b", "c\n"]);
        assert_eq!(strings("'''a\n'''\nx = '#b' # 'c'\nf(\n'''d''')", Comments::Hash), ["#b", "d"]);
    }

    proptest::proptest! {
        #[test]
        fn any_text_is_read_to_its_end(text in r#"[aé \n'"`\\/*#(]{0,40}"#) {
            for comments in [Comments::Slashes, Comments::Hash] {
                assert!(strings(&text, comments).iter().all(|string| text.contains(string)));
            }
        }
    }
}
