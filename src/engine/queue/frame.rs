//! Makes a message inert as input: nothing in it can be a command, a mention or a key.

use unicode_normalization::UnicodeNormalization;

use super::receipts::MARK;
use crate::sys::text::is_invisible;

const END: &str = "[end]";

/// Drops control characters, escape sequences and what is invisible, but for the joiners that scripts need.
pub fn clean(text: &str) -> String {
    let chars: Vec<char> =
        text.replace("\r\n", "\n").replace(['\r', '\u{2028}', '\u{2029}'], "\n").nfc().collect();
    let is_script = |c: Option<char>| {
        c.is_some_and(|c| !c.is_ascii() && !c.is_whitespace() && !c.is_control() && !is_invisible(c))
    };
    let is_tag = |c: char| ('\u{e0030}'..='\u{e007f}').contains(&c);
    let (mut out, mut n) = (String::with_capacity(text.len()), 0);
    while let Some(&c) = chars.get(n) {
        n += 1;
        match c {
            '\x1b' if chars.get(n) == Some(&'[') => {
                n += 1 + chars[n + 1..].iter().take_while(|c| (' '..='?').contains(c)).count();
                n += usize::from(chars.get(n).is_some_and(|c| ('@'..='~').contains(c)));
            }
            '\n' | '\t' => out.push(c),
            '\u{200c}' | '\u{200d}'
                if is_script(out.chars().next_back()) && is_script(chars.get(n).copied()) =>
            {
                out.push(c)
            }
            // The flag of a region: a black flag, and up to seven tags.
            c if is_tag(c) && out.chars().rev().take(7).find(|&c| !is_tag(c)) == Some('🏴') => out.push(c),
            c if c.is_control() || is_invisible(c) => {}
            c => out.push(c),
        }
    }
    // Only we may begin a frame, or a message could pass for another's receipt.
    out.trim().replace(MARK, "[sv ")
}

/// The prompt that carries these `(id, text)` pairs. It begins with `[` and ends with `]`, whatever they hold.
pub fn prompt(messages: &[(&str, String)], attempt: u32, is_typed: bool) -> String {
    // An inbox drops a repeat without a word, so no two attempts may be equal.
    let again = if attempt > 1 { format!(" attempt {attempt}") } else { String::new() };
    let frame = |(id, text): &(&str, String)| {
        let text = if is_typed { without_mentions(&clean(text)) } else { clean(text) };
        format!("{MARK}{id}{again}] {text} {END}")
    };
    messages.iter().map(frame).collect::<Vec<_>>().join("\n")
}

/// The beginning of a prompt, as its sender wrote it.
pub fn without_frame(prompt: &str) -> &str {
    let inside = prompt.strip_prefix(MARK).and_then(|rest| rest.split_once("] "));
    inside.map_or(prompt, |(_, text)| text.strip_suffix(END).unwrap_or(text).trim_end())
}

/// A typed `@path` attaches the file. `name@host` does not, and stays as it is.
fn without_mentions(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c == '@' && !out.ends_with(|before: char| before.is_ascii_alphanumeric()) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

/// How well what an input box shows agrees with a prompt that was pasted into it.
#[derive(Debug, PartialEq)]
pub enum Match {
    /// It shows the prompt up to its end, and nothing else.
    Certain,
    /// It shows a placeholder or a part, which a person's own text could look like too.
    Possible,
    No,
}

/// Boxes wrap and indent, and terminals differ on emoji, so only letters and ASCII are compared.
pub fn letters(text: &str) -> String {
    text.nfc().filter(|c| c.is_ascii_graphic() || c.is_alphanumeric()).collect()
}

/// Whether a screen has the last words of a prompt. It may be set as Markdown there, so signs do not count.
pub fn shows_end_of(screen: &str, prompt: &str) -> bool {
    let words = |text| letters(text).replace(|c: char| c.is_ascii_punctuation(), "");
    prompt.lines().map(words).rfind(|line| !line.is_empty()).is_some_and(|last| words(screen).contains(&last))
}

pub fn compare(shown: &str, is_clipped: bool, pane_height: u16, prompt: &str) -> Match {
    let (seen, sent) = (letters(shown), letters(prompt));
    let may_scroll = is_clipped || shown.lines().count() >= 3;
    let shows_end = prompt.starts_with(MARK)
        && seen.len() > END.len()
        && shown.trim_end().ends_with(']')
        && sent.ends_with(&seen);
    // With no frame, a person's own words could be the same.
    let shows_unframed = !prompt.starts_with(MARK) && (seen == sent || may_scroll && sent.ends_with(&seen));
    if shows_end && (seen == sent || may_scroll) {
        Match::Certain
    } else if shows_unframed
        || is_clipped && sent.contains(&seen)
        || crate::clients::is_placeholder_for(shown, prompt, pane_height)
    {
        Match::Possible
    } else {
        Match::No
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_known_on_a_screen_that_has_set_it_as_markdown() {
        assert!(shows_end_of("│ run make now", "Please:\n> run `make` **now**"));
        assert!(shows_end_of("make test", "```\nmake test\n```"));
        assert!(!shows_end_of("Please: }", "Please:\nrun make\n}") && !shows_end_of("?", "?"));
    }

    #[test]
    fn scripts_emoji_and_lines_arrive_intact() {
        for text in ["許可待ち\nが\n\tnext", "👨‍👩‍👧 ❤️‍🔥 1️⃣ 🏴󠁧󠁢󠁳󠁣󠁴󠁿", "می‌خواهم", "a; -n user@host $(x) #{y} \\"]
        {
            assert_eq!(prompt(&[("m1", text.into())], 1, true), format!("[sv:m1] {text} [end]"));
        }
    }

    #[test]
    fn keys_escapes_and_hidden_text_are_taken_out() {
        assert_eq!(clean("a\x03\x1b[201~\rb\u{200b}\u{202e}c\u{e0041}\u{200d}d\x1b[31m"), "a\nbcd");
    }

    #[test]
    fn a_box_with_one_more_letter_is_not_ours() {
        let sent = "[sv:m1] one\ntwo [end]";
        assert_eq!(compare("[sv:m1] one\n  two\n  [end]", false, 24, sent), Match::Certain);
        assert_eq!(compare("two [end]", true, 6, sent), Match::Certain);
        assert_eq!(compare("[sv:m1] one", true, 6, sent), Match::Possible);
        assert_eq!(compare("[Pasted text #1 +1 lines]", false, 24, sent), Match::Possible);
        for shown in [
            "x[sv:m1] one two [end]",
            "[sv:m1] one two [end]x",
            "[sv:m1] one two [end]👍",
            "[sv:m1] one",
            "two [end]",
            "[Pasted text #1 +2 lines]",
            "[Pasted text #1]",
            "[Pasted text #1] x",
            "[Pasted text #1][Pasted text #2]",
            "",
        ] {
            assert_eq!(compare(shown, false, 24, sent), Match::No, "{shown}");
        }
    }

    #[test]
    fn words_without_a_frame_are_never_certain_to_be_ours() {
        assert_eq!(compare("print a[0]", false, 24, "print a[0]"), Match::Possible);
    }

    proptest::proptest! {
        #[test]
        fn no_text_can_leave_its_frame(text in "([!/@\\\\ \r\n\x1b\x03a\u{200b}\u{9b}~\\[]|sv:|\\[sv:){0,30}") {
            let sent = prompt(&[("m1", text)], 1, true);
            assert!(sent.starts_with("[sv:m1] ") && sent.ends_with(" [end]") && sent.matches(MARK).count() == 1);
            assert!(!sent.contains(|c: char| c.is_control() && c != '\n' || is_invisible(c)));
            assert!(!sent.contains(" @") && !sent.contains("\n@"));
        }
    }
}
