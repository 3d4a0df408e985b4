//! Whether a form on a screen is the very request that an agent waits on.

use crate::model::form::{Form, FormKind, Subject, squeeze};
use crate::model::request::Call;
use crate::observe::agent::Agent;
use crate::observe::preview;
use crate::observe::snapshot::Snapshot;

const CUT_OFF: &str = "its request is cut off on the screen";
const ANOTHER: &str = "the screen shows another request";
const AMBIGUOUS: &str = "its request cannot be told from another";

/// What is known of a request, apart from the screen.
#[derive(Clone, Default)]
pub struct Expected<'a> {
    pub call: Option<&'a Call>,
    /// The name of the teammate that asks, if its dialog is in its lead's pane.
    pub teammate: Option<&'a str>,
    /// The other requests that may be shown in that pane, each with its teammate.
    pub others: Vec<(Option<&'a Call>, Option<&'a str>)>,
}

impl<'a> Expected<'a> {
    pub fn of(snapshot: &'a Snapshot, agent: &'a Agent) -> Self {
        let teammate = |agent: &'a Agent| agent.answer_in.as_ref().and(agent.name_in_team());
        let owner = preview::dialog_owner(snapshot, agent);
        let own =
            owner.asks.iter().skip(usize::from(owner.id == agent.id)).map(|ask| (Some(&ask.call), None));
        let relayed = snapshot.relayed_by(owner).filter(|mate| mate.id != agent.id);
        let others = own.chain(relayed.map(|mate| (mate.asked_call(), teammate(mate)))).collect();
        Self { call: agent.asked_call(), teammate: teammate(agent), others }
    }

    pub fn check(&self, form: &Form) -> Result<(), &'static str> {
        let is_permission = matches!(form.kind, FormKind::Permission { .. });
        let names_another =
            self.others.iter().any(|(_, teammate)| teammate.is_some() && *teammate == form.owner.as_deref());
        // A question names nobody, and neither does a lead's own request.
        let could_be = |(call, teammate): &(Option<&Call>, Option<&str>)| {
            (!is_permission || *teammate == self.teammate) && call.is_none_or(|call| fits(form, call))
        };
        match self.call {
            _ if !form.is_whole => Err(CUT_OFF),
            _ if matches!(form.kind, FormKind::Review { .. }) || names_another => Err(ANOTHER),
            _ if is_permission && self.teammate.is_some() && form.owner.is_none() => Err(AMBIGUOUS),
            _ if is_permission && self.teammate.is_some_and(|name| form.owner.as_deref() != Some(name)) => {
                Err(ANOTHER)
            }
            None if self.teammate.is_some() => Err(AMBIGUOUS),
            Some(call) if !fits(form, call) => Err(ANOTHER),
            _ if self.others.iter().any(could_be) => Err(AMBIGUOUS),
            _ => Ok(()),
        }
    }
}

/// Whether the two are the same text. `known` may have been cut to a limit of our own.
pub fn is_same_text(shown: &str, known: &str) -> bool {
    let (shown, known) = (squeeze(shown), squeeze(known));
    shown == known || known.strip_suffix('…').is_some_and(|beginning| shown.starts_with(beginning))
}

/// Whether the screen plainly shows another request than this.
pub fn contradicts(form: &Form, call: &Call) -> bool {
    match &form.kind {
        FormKind::Permission { subject: Subject::Command(_), .. } => form.is_whole && !fits(form, call),
        FormKind::Permission { .. } => !call.questions.is_empty(),
        FormKind::Question { .. } | FormKind::Review { .. } => call.questions.is_empty(),
    }
}

fn fits(form: &Form, call: &Call) -> bool {
    match &form.kind {
        FormKind::Permission { .. } if !call.questions.is_empty() => false,
        FormKind::Permission { subject: Subject::Command(command), .. } => {
            is_same_text(command, &call.subject)
        }
        FormKind::Permission { subject: Subject::File(path), .. } => {
            let path = squeeze(path);
            let end = path.trim_start_matches("../").trim_start_matches("~/").trim_start_matches('/');
            !end.is_empty()
                && call
                    .file
                    .as_ref()
                    .is_some_and(|file| format!("/{}", squeeze(file)).ends_with(&format!("/{end}")))
        }
        FormKind::Permission { subject: Subject::Other, .. } => {
            let tool = call.tool.rsplit("__").next().unwrap_or_default();
            let sign = if call.subject.is_empty() { tool } else { call.subject.trim_end_matches('…') };
            squeeze(&form.text).contains(&squeeze(sign))
        }
        FormKind::Question { .. } => {
            is_same_text(&form.text, call.questions.first().map_or(&call.subject, |first| &first.text))
        }
        FormKind::Review { .. } => false,
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::model::choice::AskedQuestion;

    fn call(subject: &str) -> Call {
        Call {
            tool: "Bash".into(),
            subject: subject.into(),
            file: None,
            fingerprint: String::new(),
            title: None,
            questions: Vec::new(),
            is_cut: false,
        }
    }

    fn showing(kind: FormKind, text: &str) -> Form {
        Form { kind, text: text.into(), is_whole: true, owner: None, options: Vec::new(), selected: 0 }
    }

    fn permission(subject: Subject, text: &str) -> Form {
        showing(FormKind::Permission { subject, yes: 0, no: 1 }, text)
    }

    fn passes(call: Option<&Call>, form: Form) -> bool {
        Expected { call, ..Expected::default() }.check(&form).is_ok()
    }

    #[test]
    fn only_the_whole_request_of_that_very_teammate_passes() {
        let form = |command: &str, owner: Option<&str>, is_whole| Form {
            is_whole,
            owner: owner.map(String::from),
            ..permission(Subject::Command(command.into()), command)
        };
        let make = call("make test");
        let alpha = Expected {
            call: Some(&make),
            teammate: Some("alpha"),
            others: vec![(Some(&make), Some("beta"))],
        };
        assert_eq!(alpha.check(&form("│ make │ test", Some("alpha"), true)), Ok(()));
        assert_eq!(alpha.check(&form("make test", Some("beta"), true)), Err(ANOTHER));
        assert_eq!(alpha.check(&form("make test", Some("gamma"), true)), Err(ANOTHER));
        assert_eq!(alpha.check(&form("make test; rm -r x", Some("alpha"), true)), Err(ANOTHER));
        assert_eq!(alpha.check(&form("make test", None, true)), Err(AMBIGUOUS));
        assert_eq!(alpha.check(&form("make test", Some("alpha"), false)), Err(CUT_OFF));
        let untold = Expected { call: None, ..alpha };
        assert_eq!(untold.check(&form("make test", Some("alpha"), true)), Err(AMBIGUOUS));
        let lead = Expected { call: Some(&make), teammate: None, others: vec![(Some(&make), Some("beta"))] };
        assert_eq!(lead.check(&form("make test", Some("beta"), true)), Err(ANOTHER));
        assert_eq!(lead.check(&form("make test", None, true)), Ok(()));
        let twice = Expected { others: vec![(Some(&make), None)], ..lead };
        assert_eq!(twice.check(&form("make test", None, true)), Err(AMBIGUOUS));
    }

    #[test]
    fn a_file_passes_only_if_its_path_ends_in_what_is_shown() {
        let shows = |file: &str, shown: &str| {
            let edit = Call { file: Some(file.into()), ..call("") };
            passes(Some(&edit), permission(Subject::File(shown.into()), shown))
        };
        assert!(shows("/project/src/a.rs", "../src/a.rs"));
        assert!(!shows("/project/src/data.rs", "a.rs") && !shows("/project/", ""));
    }

    #[test]
    fn any_other_tool_passes_only_if_its_subject_is_shown() {
        let shows = |text| passes(Some(&call("example.org")), permission(Subject::Other, text));
        assert!(shows("Fetch example.org") && !shows("Fetch example.net"));
    }

    #[test]
    fn a_question_passes_only_as_that_question() {
        let asking = Call {
            questions: vec![AskedQuestion { text: "Which?".into(), ..AskedQuestion::default() }],
            ..call("Which?")
        };
        let question = |text| showing(FormKind::Question { own_words: None, is_only_one: true }, text);
        assert!(passes(Some(&asking), question("Which?")) && !passes(Some(&asking), question("Why?")));
        assert!(!passes(Some(&asking), permission(Subject::Other, "Which?")));
        assert!(passes(None, question("Why?")) && !passes(None, showing(FormKind::Review { submit: 0 }, "")));
    }
}
