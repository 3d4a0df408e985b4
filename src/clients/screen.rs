//! What a screen shows, and the shapes that several clients draw alike.

use crate::model::screen::Input;
use crate::sys::tmux::ansi::Row;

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
pub fn typed(rows: &[Row], prompt_width: usize) -> Input {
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
    // A command is followed by a hint at its arguments, which is dim or in a colour.
    let arguments =
        text.strip_prefix('/').and_then(|command| command.split_once(' ')).map_or("", |(_, rest)| rest);
    let styled = cells.iter().rev().take_while(|(style, _)| style.dim || style.foreground.is_some()).count();
    let hint = styled.min(arguments.chars().filter(|c| !c.is_whitespace()).count());
    let end = text
        .char_indices()
        .rev()
        .filter(|(_, c)| !c.is_whitespace())
        .take(hint)
        .last()
        .map_or(text.len(), |(at, _)| at);
    if suggested { Input::Empty } else { Input::holding(&text[..end]) }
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

/// Whether `shown` is what a client shows in place of a paste of `text`, such as `[Pasted text #1 +30 lines]`.
pub fn is_placeholder_for(shown: &str, text: &str, pane_height: u16) -> bool {
    let inside = shown
        .trim()
        .strip_prefix("[Paste")
        .or(shown.trim().strip_prefix("[paste"))
        .and_then(|rest| rest.strip_suffix(']'));
    let Some(inside) = inside.filter(|inside| !inside.contains(['[', ']'])) else { return false };
    let (words, breaks): (Vec<&str>, _) = (inside.split_whitespace().collect(), text.matches('\n').count());
    let count = words.windows(2).find(|pair| pair[1].starts_with("line")).map(|pair| pair[0]);
    match count.map(|count| (count.starts_with('+'), count.trim_start_matches(['+', '~']).parse::<usize>())) {
        // Pi and Kimi count the first line too.
        Some((true, lines)) if shown.contains("[paste") => lines == Ok(breaks + 1),
        Some((true, further_lines)) => further_lines == Ok(breaks),
        Some((false, lines)) => lines == Ok(breaks) || lines == Ok(breaks + 1),
        // In ten rows or fewer, older versions of Claude Code fold every paste.
        None if inside.contains("text #") => breaks == 0 && (text.len() > 150 || pane_height <= 10),
        None => breaks > 0 || text.len() > 150,
    }
}
