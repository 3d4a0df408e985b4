//! Claude Code's dialogs for a permission and for questions, as far as it takes to answer them by keys.

use crate::clients::numbered::{self, Numbered};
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

fn question(header: &str, list: Numbered) -> Option<Form> {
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

fn permission(list: Numbered, has_top: bool) -> Option<Form> {
    let (yes, no) = (
        list.position(|label| label == "Yes")?,
        list.position(|label| label == "No" || label.starts_with("No, "))?,
    );
    let above = list.above;
    let asked = above.iter().map(|line| line.trim()).rfind(|line| line.starts_with("Do you want to "))?;
    // How many requests are stacked stands at the right, and is no part of this one.
    let header = above.first()?.trim().split("   ").next().unwrap_or_default();
    let rules: Vec<usize> = (0..above.len()).filter(|&n| above[n].starts_with("╌╌╌")).collect();
    let subject = match rules[..] {
        [first, last] if header.starts_with("Bash command") => {
            Subject::Command(above[first + 1..last].concat())
        }
        [first, ..]
            if !asked.starts_with("Do you want to proceed")
                && header.split(" ·").next()?.ends_with(" file") =>
        {
            Subject::File(above.get(1..first)?.concat())
        }
        _ => Subject::Other,
    };
    let is_whole = has_top && (subject != Subject::Other || !header.starts_with("Bash command"));
    let owner = header
        .split_once(" · from the ")
        .and_then(|(_, rest)| rest.strip_suffix(" agent"))
        .map(str::to_owned);
    let text: Vec<String> = [header.to_owned()].into_iter().chain(above[1..].iter().cloned()).collect();
    Some(Form { owner, ..list.into_form(FormKind::Permission { subject, yes, no }, &text, is_whole) })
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
