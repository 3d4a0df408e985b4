//! opencode's dialogs for a permission and for a question. Only colour shows which option is selected.

use crate::clients::numbered;
use crate::clients::screen::lines;
use crate::model::form::{Form, FormKind, FormOption, Subject};
use crate::sys::text;
use crate::sys::tmux::Key;
use crate::sys::tmux::ansi::Row;

const ALLOW: &str = "Allow once";

pub fn read(rows: &[Row]) -> Option<Form> {
    let lines = lines(rows);
    let inside = |line: &String| line.trim_start().strip_prefix('┃').map(|rest| rest.trim().to_owned());
    let end = lines.iter().rposition(|line| inside(line).is_some())?;
    let above = lines[..end].iter().rposition(|line| inside(line).is_none());
    let start = above.map_or(0, |above| above + 1);
    let mut own: Vec<String> = lines[start..=end].iter().filter_map(inside).collect();
    let Some(buttons) = own.iter().rposition(|line| line.starts_with(ALLOW) && line.contains("Reject"))
    else {
        let is_only_one = own.iter().any(|line| line.contains("enter submit"));
        // A digit picks its option wherever the selection is.
        own.iter_mut().rfind(|line| line.starts_with("1. "))?.insert(0, '>');
        let list = numbered::find(&own, '>')
            .filter(|list| list.position(|label| label == "Type your own answer").is_some())?;
        let text = list.above;
        let mut form =
            list.into_form(FormKind::Question { own_words: None, is_only_one }, text, above.is_some());
        form.options.pop();
        return Some(form);
    };
    let background = |label: &str| {
        let column = lines[start + buttons].split(label).next()?.chars().count();
        Some(rows[start + buttons].cells().nth(column)?.0.background)
    };
    let always = ["Allow always", "Always allow"].into_iter().find(|label| own[buttons].contains(label))?;
    let is_first_selected =
        background(ALLOW)? != background("Reject")? && background(always)? == background("Reject")?;
    let option = |label: &str, key| FormOption { label: label.into(), key, is_ticked: None };
    let words: Vec<&str> =
        own[..buttons].iter().map(String::as_str).filter(|line| !line.is_empty()).collect();
    Some(Form {
        kind: FormKind::Permission { subject: Subject::Other, yes: 0, no: 1 },
        is_whole: words.first().is_some_and(|header| header.ends_with("Permission required")),
        text: text::lines(&words.join("\n")),
        owner: None,
        options: vec![option(ALLOW, Key::Enter), option("Reject", Key::Escape)],
        selected: usize::from(!is_first_selected),
    })
}
