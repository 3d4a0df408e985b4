//! Gemini's dialogs for a permission and for a question.

use crate::clients::numbered;
use crate::model::form::{Form, FormKind, Subject};

pub fn read(lines: &[String]) -> Option<Form> {
    let (inside, has_top) = numbered::last_box(lines)?;
    let list = numbered::find(&inside, '●')?;
    let text = list.above;
    if text.first().is_some_and(|header| header == "Answer Questions") {
        // Several questions have tabs, and a hint for going through them.
        let is_only_one = !inside.iter().any(|line| line.contains("switch question") || line.contains("[ ]"));
        let mut form =
            list.into_form(FormKind::Question { own_words: None, is_only_one }, &text[1..], has_top);
        form.options.pop_if(|last| last.label == "Enter a custom value");
        return Some(form);
    }
    let (yes, no) =
        (list.position(|label| label == "Allow once")?, list.position(|label| label.starts_with("No, "))?);
    let is_whole =
        has_top && !text.iter().any(|line| line.contains("hidden (") || line.contains("lines hidden"));
    Some(list.into_form(FormKind::Permission { subject: Subject::Other, yes, no }, text, is_whole))
}
