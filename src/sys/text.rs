//! Turns values into text for people, and keeps other people's text inert.

use std::time::Duration;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether `c` draws nothing, yet can hide or reorder the text around it.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}'
        | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// One printable line of at most `max` characters.
pub fn line(text: &str, max: usize) -> String {
    let joiner = |c| matches!(c, '\u{200c}' | '\u{200d}');
    let mut chars = text.trim().chars().filter(|&c| joiner(c) || !is_invisible(c));
    let mut out: String = chars.by_ref().take(max).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if chars.next().is_some() {
        out.pop();
        out.push('…');
    }
    out
}

/// Printable lines, for a person who must see all of a text: what is hidden in it is spelled out.
pub fn lines(text: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() && c != '\n' || is_invisible(c) && !matches!(c, '\u{200c}' | '\u{200d}');
    let shown = |c: char| if is_hidden(c) { c.escape_default().to_string() } else { c.into() };
    text.replace('\t', "    ").chars().map(shown).collect()
}

/// The text as it is, but for what a terminal would obey, which is spelled out.
pub fn without_controls(text: &str) -> String {
    let shown = |c: char| {
        if c.is_control() && !matches!(c, '\n' | '\t') { c.escape_default().to_string() } else { c.into() }
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// Cuts or pads `text` to exactly `columns` terminal cells.
pub fn fit(text: &str, columns: usize) -> String {
    let mut out = text.to_owned();
    if text.width() > columns {
        let mut used = 0;
        let fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used < columns
        };
        out = text.chars().take_while(fits).chain((columns > 0).then_some('…')).collect();
    }
    let padding = " ".repeat(columns.saturating_sub(out.width()));
    out + &padding
}

/// The end of `text`, as one printable line of at most `columns` cells. It begins with a whole word where one fits.
pub fn ending(text: &str, columns: usize) -> String {
    let text = text.trim();
    let tail = &text[text.floor_char_boundary(text.len().saturating_sub(columns.saturating_mul(8)))..];
    let words = line(tail, usize::MAX).split_whitespace().collect::<Vec<_>>().join(" ");
    if words.width() <= columns && tail.len() == text.len() {
        return words;
    }
    let mut used = 0;
    let fits = |(_, c): &(usize, char)| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    let from = words.char_indices().rev().take_while(fits).last().map_or(words.len(), |(at, _)| at);
    let space = words[from..].find(' ').filter(|&at| at < 16 && !words[..from].ends_with(' '));
    format!("…{}", words[from + space.unwrap_or(0)..].trim_start())
}

/// Breaks one line into rows of at most `columns` cells, at a space where there is one.
pub fn wrap(line: &str, columns: usize) -> Vec<String> {
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for c in line.chars() {
        let width = c.width().unwrap_or(0);
        if used + width > columns && !row.is_empty() {
            let space = row.rfind(' ').filter(|&at| c != ' ' && !row[..at].trim().is_empty());
            let rest = space.map_or(String::new(), |at| row.split_off(at + 1));
            used = rest.width();
            rows.push(std::mem::replace(&mut row, rest).trim_end().to_owned());
            if c == ' ' {
                continue;
            }
        }
        row.push(c);
        used += width;
    }
    rows.push(row);
    rows
}

/// One word for a POSIX shell or for tmux's command parser, which agree on single quotes.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Like [`quote`], but leaves a plain word bare: for commands that a person will read and paste.
pub fn word(text: &str) -> String {
    let plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-@%:+".contains(c));
    if plain { text.to_owned() } else { quote(text) }
}

pub fn age(span: Duration) -> String {
    match span.as_secs() {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..86_400 => format!("{}h{:02}", s / 3600, s / 60 % 60),
        s => format!("{}d", s / 86_400),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes >> 20 {
        mib @ ..1024 => format!("{mib} MiB"),
        mib => format!("{:.1} GiB", mib as f64 / 1024.0),
    }
}

/// `950`, `12k`, `3.4M`.
pub fn amount(n: u64) -> String {
    match n {
        ..1000 => n.to_string(),
        1000..999_500 => format!("{}k", (n + 500) / 1000),
        _ => format!("{:.1}M", n as f64 / 1e6),
    }
}

/// `1 pane`, `2 panes`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Ten hex digits that stand for `value`. Stored ids depend on it, so it must never change: FNV-1a.
pub fn digest(value: impl AsRef<[u8]>) -> String {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = value.as_ref().iter().fold(0xcbf2_9ce4_8422_2325, step);
    format!("{:010x}", (hash ^ (hash >> 24)) & 0xff_ffff_ffff)
}

/// `bytes` random bytes, in hex.
pub fn random(bytes: usize) -> String {
    let mut buffer = vec![0; bytes];
    getrandom::fill(&mut buffer).expect("the system has a random source");
    buffer.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Decodes a file as editors save it: UTF-8 with or without a BOM, or UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        String::from_utf16(&units).map_err(|_| "it is not valid UTF-16".to_owned())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).map(str::to_owned).map_err(|error| {
            let line = rest[..error.valid_up_to()].iter().filter(|&&b| b == b'\n').count() + 1;
            format!("line {line} is not valid UTF-8; save the file as UTF-8")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_no_escape_and_no_reordering() {
        assert_eq!(line("a\x1b[2J\nb\u{202e}c 👨‍👩‍👧", 99), "a [2J bc 👨‍👩‍👧");
        assert_eq!(line("abcdef", 4), "abc…");
    }

    #[test]
    fn wide_characters_fit_their_cells() {
        assert_eq!(fit("許可待ち", 6), "許可… ");
        assert_eq!(fit("許可", 6), "許可  ");
    }

    #[test]
    fn every_usual_encoding_decodes() {
        for bytes in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"] {
            assert_eq!(decode(bytes).unwrap(), "é");
        }
        assert!(decode(b"a\n\xe9").unwrap_err().contains("line 2"));
    }

    proptest::proptest! {
        #[test]
        fn any_text_decodes_from_each_encoding_and_fits_its_cells(text in "[a-zé秘😀\r\n]{0,20}", columns in 0..30usize) {
            let units = || format!("\u{feff}{text}").encode_utf16().collect::<Vec<_>>().into_iter();
            let (little, big) = (units().flat_map(u16::to_le_bytes).collect(), units().flat_map(u16::to_be_bytes).collect());
            for bytes in [text.clone().into_bytes(), little, big] {
                assert_eq!(decode(&bytes).unwrap(), text);
            }
            assert_eq!(fit(&line(&text, 99), columns).width(), columns);
        }
    }
}
