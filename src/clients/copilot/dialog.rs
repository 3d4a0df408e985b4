//! Copilot's dialog for a permission. Its questions have no key for an option.

use crate::clients::numbered;
use crate::model::form::{Form, FormKind, Subject};
use crate::sys::tmux::Key;

pub fn read(lines: &[String]) -> Option<Form> {
    let (inside, is_whole) = numbered::last_box(lines)?;
    let mut list = numbered::find(&inside, '❯')?;
    // The dialog for folder trust has other options.
    let no = list.position(|label| label.starts_with("No, and tell Copilot"))?;
    // Its number only opens a field for text.
    list.options[no].key = Key::Escape;
    let (yes, text) = (list.position(|label| label == "Yes")?, list.above);
    Some(list.into_form(FormKind::Permission { subject: Subject::Other, yes, no }, text, is_whole))
}
