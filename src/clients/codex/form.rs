//! Codex's dialogs for a permission and for a question.

use crate::clients::numbered;
use crate::model::form::{Form, FormKind, Subject};

pub fn read(lines: &[String]) -> Option<Form> {
    let list = numbered::find(lines, '›')?;
    let above = list.above;
    // A dialog is indented throughout, and begins after the last entry of the conversation.
    let own = above
        .iter()
        .rposition(|line| !line.is_empty() && !line.starts_with("  "))
        .map_or(0, |entry| entry + 1);
    let header = |words: &str| {
        (own..above.len()).find(|&n| above[n].strip_prefix("  ").is_some_and(|line| line.starts_with(words)))
    };
    let Some(yes) = list.position(|label| label.starts_with("Yes, proceed")) else {
        let start = header("Question ")?;
        let is_only_one = above[start].contains("Question 1/1");
        return Some(list.into_form(
            FormKind::Question { own_words: None, is_only_one },
            &above[start + 1..],
            true,
        ));
    };
    let (no, start) = (list.position(|label| label.starts_with("No, "))?, header("Would you like to "));
    let text = &above[start.unwrap_or(own)..];
    let subject = match text.iter().position(|line| line.starts_with("  $ ")) {
        Some(first) => Subject::Command(text[first..].concat().replacen("$ ", "", 1)),
        None => Subject::Other,
    };
    let is_whole = start.is_some() && !text.iter().any(|line| line.trim_start().starts_with("[…"));
    Some(list.into_form(FormKind::Permission { subject, yes, no }, text, is_whole))
}
