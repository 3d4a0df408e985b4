//! Claude Code's dialogs for a permission and for questions, as far as it takes to answer them by keys.

use crate::clients::numbered::{self, NumberedList};
use crate::clients::screen::is_rule;
use crate::model::form::{Form, FormKind, Subject};

pub fn read(lines: &[String]) -> Option<Form> {
    // The full-screen layout draws one more rule under its dialogs.
    let lines = lines.split_last().filter(|(last, _)| is_rule(last)).map_or(lines, |(_, rest)| rest);
    let top = lines.iter().rposition(|line| is_rule(line));
    let list = numbered::find(&lines[top.map_or(0, |top| top + 1)..], '❯')?;
    match list.above.first().map(|header| header.trim()) {
        Some(header) if header.starts_with("Ask ") && top.is_some() => question(header, list),
        _ => permission(list, top.is_some()),
    }
}

fn question(header: &str, list: NumberedList) -> Option<Form> {
    let kind = match list.position(|label| label == "Submit answers") {
        Some(submit) if list.options.len() == 2 => FormKind::Review { submit },
        _ => FormKind::Question {
            own_words: list.options.len().checked_sub(1),
            is_only_one: header.starts_with("Ask ·"),
        },
    };
    let text = &list.above[1..];
    Some(list.into_form(kind, text, true))
}

fn permission(list: NumberedList, has_top: bool) -> Option<Form> {
    let (yes, no) = (
        list.position(|label| label == "Yes")?,
        list.position(|label| label == "No" || label.starts_with("No, "))?,
    );
    let above = list.above;
    let asked = above.iter().map(|line| line.trim()).rfind(|line| line.starts_with("Do you want to "))?;
    let (header, owner, header_lines) = header(above)?;
    let rules: Vec<usize> = (0..above.len()).filter(|&n| above[n].starts_with("╌╌╌")).collect();
    let subject = match rules[..] {
        [first, last] if header.starts_with("Bash command") => {
            Subject::Command(above[first + 1..last].concat())
        }
        [first, ..] if !asked.starts_with("Do you want to proceed") && header.ends_with(" file") => {
            Subject::File(above.get(header_lines..first)?.concat())
        }
        _ => Subject::Other,
    };
    let is_whole = has_top && (subject != Subject::Other || !header.starts_with("Bash command"));
    let title = owner.as_ref().map_or(header.clone(), |owner| format!("{header} · from the {owner} agent"));
    let text: Vec<String> = [title].into_iter().chain(above[header_lines..].iter().cloned()).collect();
    Some(Form { owner, ..list.into_form(FormKind::Permission { subject, yes, no }, &text, is_whole) })
}

/// The dialog's title, the teammate that it names, and how many lines these take.
/// In a narrow pane the two wrap side by side, each in a column of its own.
fn header(lines: &[String]) -> Option<(String, Option<String>, usize)> {
    // How many requests are stacked stands at the right, and is no part of this one.
    let cell = |text: &str| text.trim().split("  ").next().unwrap_or_default().to_owned();
    let first = lines.first()?;
    let Some(column) = first.chars().position(|c| c == '·') else { return Some((cell(first), None, 1)) };
    let (mut title, mut origin) = (Vec::new(), String::new());
    for (n, line) in lines.iter().take(4).enumerate() {
        title.push(cell(&line.chars().take(column).collect::<String>()));
        origin += &cell(&line.chars().skip(column).collect::<String>()).replace(' ', "");
        if let Some(name) = origin.strip_prefix("·fromthe").and_then(|rest| rest.strip_suffix("agent")) {
            // The name itself may end in that word.
            let goes_on =
                lines.get(n + 1).is_some_and(|next| next.split_whitespace().last() == Some("agent"))
                    && !line.contains(" agent");
            if !goes_on {
                return Some((title.join(" ").trim().into(), Some(name.into()), n + 1));
            }
        }
    }
    Some((title.swap_remove(0), None, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_wraps_still_names_its_teammate() {
        for (screen, name) in [
            (" Bash command · from the test-runner\n              agent", "test-runner"),
            (" Bash        · from the alpha   1 of\n command     agent              2", "alpha"),
            (" Bash command · from the test-agent\n              agent", "test-agent"),
        ] {
            let lines: Vec<String> = screen.lines().map(String::from).collect();
            assert_eq!(header(&lines), Some(("Bash command".into(), Some(name.into()), 2)));
        }
    }

    #[test]
    fn a_stacked_request_is_read_with_its_owner_and_a_cut_one_is_known_as_such() {
        let screen = "────\n Bash command · from the alpha agent      1 of 2\n Make it\n╌╌╌╌\n │ touch a\n │ 1. b\n╌╌╌╌\n \
                  Do you want to proceed?\n ❯ 1. Yes\n   2. Yes, and switch to auto mode\n   3. No\n\n esc to cancel";
        let lines: Vec<String> = screen.lines().map(String::from).collect();
        let form = read(&lines).unwrap();
        assert_eq!(
            form.kind,
            FormKind::Permission { subject: Subject::Command(" │ touch a │ 1. b".into()), yes: 0, no: 2 }
        );
        assert!(form.is_whole && form.owner.as_deref() == Some("alpha") && !form.text.contains("1 of 2"));
        assert!(!read(&lines[4..]).unwrap().is_whole);
        let trust = ["────", " Do you trust this folder?", " ❯ 1. Yes", "   2. No"].map(String::from);
        assert_eq!(read(&trust), None);
    }

    #[test]
    fn an_option_that_wraps_is_read_whole() {
        let screen = "────\n Tool use\n Do you want to proceed?\n ❯ 1. Yes\n   2. Yes, and switch to accept\n      edits for this\n      \
                  session\n   3. No\n esc to cancel";
        let form = read(&screen.lines().map(String::from).collect::<Vec<_>>()).unwrap();
        let labels: Vec<&str> = form.options.iter().map(|option| option.label.as_str()).collect();
        assert_eq!(labels, ["Yes", "Yes, and switch to accept edits for this session", "No"]);
    }
}
