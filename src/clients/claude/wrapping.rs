//! The client's own markup in a prompt.

/// Nobody asked what is in these.
const NEWS: [&str; 5] = [
    "task-notification",
    "system-reminder",
    "local-command-stdout",
    "local-command-caveat",
    "command-message",
];
/// These stand around what somebody did ask.
const WRAPPERS: [&str; 5] =
    ["teammate-message", "pasted_content", "cross-session-message", "command-name", "command-args"];
/// No more than this is ever shown.
const ENOUGH: usize = 2000;

/// What a person or a lead has asked in this prompt, which may be nothing. `None` if it has no markup.
pub fn asked(prompt: &str) -> Option<String> {
    let (mut words, mut rest) = (String::new(), prompt);
    while let Some((before, name, head, after)) = next_tag(rest).filter(|_| words.len() < ENOUGH) {
        let (inside, closed) = after.split_once(&format!("</{name}")).unwrap_or((after, ">"));
        // A teammate's report, or a notice in JSON, is no request.
        let is_report = name == "teammate-message"
            && (!head.contains("teammate_id=\"team-lead\"") || inside.trim_start().starts_with("{\"type\""));
        let is_mail = name.ends_with("-message");
        // The client explains mail in sentences of its own, before and after.
        let [before, inside] = [(before, is_mail), (inside, is_report || NEWS.contains(&name))]
            .map(|(text, is_dropped)| if is_dropped { "" } else { text.trim() });
        words = [words.as_str(), before, inside].join(" ").trim().to_owned();
        rest = closed.split_once('>').map_or("", |(_, rest)| rest);
        if is_mail && next_tag(rest).is_none() {
            rest = "";
        }
    }
    (rest.len() < prompt.len()).then(|| format!("{words} {}", rest.trim()).trim().to_owned())
}

/// The first tag of the client's that begins a line: what is before it, its name, its attributes, and what follows.
fn next_tag(text: &str) -> Option<(&str, &'static str, &str, &str)> {
    let begins_line =
        |at: &usize| text[..*at].trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n');
    text.match_indices('<').map(|(at, _)| at).filter(begins_line).find_map(|at| {
        let name = NEWS.iter().chain(&WRAPPERS).find(|name| text[at + 1..].starts_with(**name))?;
        let (head, after) = text[at + 1 + name.len()..].split_once('>')?;
        Some((&text[..at], *name, head, after))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_person_or_a_lead_wrote_is_left() {
        let mail = |from: &str, text: &str| {
            format!("<teammate-message teammate_id=\"{from}\">\n{text}\n</teammate-message>")
        };
        assert_eq!(asked("why does <task-notification> show?"), None);
        assert_eq!(asked("<task-notification>\n<status>x</status>\n</task-notification>").unwrap(), "");
        assert_eq!(
            asked("fix\n<pasted_content id=\"1\">\nthis\n</pasted_content id=\"1\">\nnow").unwrap(),
            "fix this now"
        );
        assert_eq!(asked(&format!("Mail:\n{}\nMind it.", mail("team-lead", "Fix it"))).unwrap(), "Fix it");
        assert_eq!(asked(&mail("alpha", "Done")).unwrap(), "");
        assert_eq!(asked(&mail("team-lead", r#"{"type":"shutdown_request"}"#)).unwrap(), "");
    }
}
