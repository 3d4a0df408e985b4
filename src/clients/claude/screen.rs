//! Claude Code's screen. It is read from the bottom up, since the conversation may quote anything.

use crate::clients::screen::{RuledBox, is_rule, last_entry, last_words, lines, ruled_box};
use crate::clients::{Activity, Input, Screen};
use crate::tmux::ansi::Row;

/// The live prompt has a no-break space. Past prompts and dialog options have a plain one.
const PROMPT: &str = "❯\u{a0}";
const SPINNER: [char; 7] = ['·', '✢', '*', '✳', '✶', '✻', '✽'];

pub fn read(rows: &[Row]) -> Screen {
    let lines = lines(rows);
    match ruled_box(rows, &lines, PROMPT) {
        Some(found) => with_box(found),
        None => dialog(&lines).unwrap_or_default(),
    }
}

fn dialog(lines: &[String]) -> Option<Screen> {
    // The full-screen layout draws one more rule under its dialogs.
    let lines = lines.split_last().filter(|(last, _)| is_rule(last)).map_or(lines, |(_, rest)| rest);
    let body = &lines[lines.iter().rposition(|line| is_rule(line)).map_or(0, |rule| rule + 1)..];
    // Older versions put a question's hints at the margin.
    if body.last().is_some_and(|last| last.starts_with("Enter to select") && last.ends_with("Esc to cancel"))
    {
        return Some(Screen::dialog("question"));
    }
    // Any other dialog is indented throughout. Text at the margin is a shell's, written over a dead one.
    if body.iter().any(|line| line.starts_with(|c| !matches!(c, ' ' | '╌' | '│' | '╭' | '╰'))) {
        return None;
    }
    let hints = last_words(body, 2);
    let first_choice = body.iter().any(|line| line.trim_start().starts_with("❯ 1. "));
    let question = body.iter().map(|line| line.trim()).rfind(|line| line.ends_with('?'));
    (hints.contains("esc to cancel") || first_choice && question.is_some()).then(|| Screen {
        dialog_text: body.concat().split_whitespace().collect(),
        ..Screen::dialog(question.unwrap_or("dialog"))
    })
}

fn with_box(RuledBox { above, input, below }: RuledBox) -> Screen {
    let footer = last_words(below, usize::MAX);
    let just_above = last_words(above, 3);
    // A box that was not wiped may stand above a dialog, whose top rule then passes for its bottom one.
    if just_above.contains("clear your message")
        || below.iter().any(|line| line.trim_start().starts_with("❯ 1. "))
    {
        return Screen::dialog("permission prompt");
    }
    if just_above.ends_with('╯') && last_words(above, 5).contains("permission request sent to") {
        return Screen::prompt(Some(Activity::WaitingOnLead), Input::Absent);
    }
    let in_menu =
        ["search prompts:", "! for ", "resume this session"].iter().any(|hint| footer.contains(hint))
            || below.iter().any(|line| line.starts_with(|c: char| c != ' '))
            || matches!(&input, Input::Text(text) if text.starts_with(['/', '@']) && below.len() > 2);
    if in_menu {
        return Screen::default();
    }
    let activity = activity(above, &input, below, &footer);
    Screen { activity, input, guarded_inbox: footer.contains("bypass"), ..Screen::default() }
}

fn activity(above: &[String], input: &Input, below: &[String], footer: &str) -> Option<Activity> {
    let entry = last_entry(above);
    let status = entry.strip_prefix(SPINNER).filter(|rest| rest.starts_with(' '));
    let ending =
        above.iter().rev().take_while(|line| line.trim() != entry).map(String::as_str).chain([entry]);
    let said = |words: &str| {
        ending.clone().find_map(|line| line.trim().strip_prefix(['⎿', '∷'])?.trim().strip_prefix(words))
    };
    if status.is_some_and(|status| status.contains("teammates running")) {
        Some(Activity::Background)
    } else if footer.contains("esc to interrupt")
        || status.is_some_and(|s| s.contains('…') || s.contains("retrying"))
    {
        Some(Activity::Working)
    } else if status
        .is_some_and(|status| status.starts_with(" Waiting for") || status.contains("still running"))
    {
        Some(Activity::Background)
    } else if let Some(error) = said("API Error") {
        Some(Activity::Failed(crate::text::line(&format!("API Error{error}"), 200)))
    } else if said("Interrupted").is_some() {
        Some(Activity::Interrupted)
    } else {
        // Streaming shows no spinner, and a draft, a status line or a narrow pane hides the hint.
        let hint_would_show =
            *input == Input::Empty && below.len() <= 1 && !footer.contains('…') && footer.contains(" on")
                || *input == Input::Empty && below.is_empty();
        (footer.contains("? for shortcuts") || status.is_some() || hint_would_show).then_some(Activity::Ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tmux::ansi;

    fn boxed(above: &str, inside: &str, below: &str) -> Screen {
        read(&ansi::parse(&format!("{above}\n──────\n❯\u{a0}{inside}\x1b[0m\n──────\n  {below}\n")))
    }

    #[test]
    fn a_suggestion_is_not_a_draft_and_one_typed_letter_is() {
        assert_eq!(boxed("", "\x1b[7mr\x1b[0;2mun it", "").input, Input::Empty);
        assert_eq!(boxed("", "\x1b[7mr\x1b[0mun it", "").input, Input::Text("run it".into()));
        assert_eq!(boxed("", "\x1b[7mr", "").input, Input::Text("r".into()));
    }

    #[test]
    fn a_quoted_dialog_is_no_dialog() {
        let screen = boxed(
            "● It asked:\n  Do you want to proceed?\n  ❯ 1. Yes\n  esc to cancel",
            "",
            "? for shortcuts",
        );
        assert_eq!((screen.activity, screen.input), (Some(Activity::Ready), Input::Empty));
    }

    #[test]
    fn an_older_versions_question_is_a_dialog_until_a_shell_writes_below_it() {
        let question = "❯ 1. Red\n──────\n  2. Chat about this\n\nEnter to select · Esc to cancel\n";
        assert_eq!(read(&ansi::parse(question)), Screen::dialog("question"));
        assert_eq!(read(&ansi::parse(&format!("{question}$ "))), Screen::default());
    }

    #[test]
    fn streaming_under_a_draft_is_not_taken_for_ready() {
        assert_eq!(boxed("● streamed", "half typed", "⏸ manual mode on").activity, None);
    }

    /// Set `SUPERVISE_CAPTURES` to a folder of `capture-pane -e` files named `STATE-VARIANT-WIDTH.ansi`.
    #[test]
    fn captured_screens_are_classed_as_named_or_unknown() {
        let Some(folder) = std::env::var_os("SUPERVISE_CAPTURES") else {
            return eprintln!("skipped: SUPERVISE_CAPTURES is not set");
        };
        let files: Vec<_> = crate::store::list(folder.as_ref())
            .filter(|f| f.extension().is_some_and(|e| e == "ansi"))
            .collect();
        let mut understood = 0;
        for file in &files {
            let name = file.file_stem().unwrap().to_str().unwrap();
            let screen = read(&ansi::parse(&std::fs::read_to_string(file).unwrap()));
            let (said, absent) = (screen.activity.clone(), screen.input == Input::Absent);
            let right = match name.split('-').next().unwrap() {
                // Copy mode is tmux's own, and does not show in a capture.
                _ if name.starts_with("modal-copy-mode") => true,
                "busy" => {
                    matches!(said, Some(Activity::Working | Activity::Background))
                        || said.is_none() && screen.input != Input::Empty
                }
                "ready" | "vim" => {
                    matches!(said, None | Some(Activity::Ready | Activity::Interrupted))
                        && screen.input == Input::Empty
                }
                "draft" => {
                    matches!(said, None | Some(Activity::Ready)) && matches!(screen.input, Input::Text(_))
                }
                "error" => matches!(said, Some(Activity::Failed(_))),
                "exited" => said.is_none() && absent,
                "modal" => said.is_none_or(|said| said.is_waiting()) && absent,
                _ => said.is_some_and(|said| said.is_waiting()) && absent,
            };
            assert!(right, "{name}: {screen:?}");
            understood += usize::from(screen != Screen::default());
        }
        assert!(understood > 0);
        eprintln!("{understood} of {} understood, the rest unknown", files.len());
    }

    proptest::proptest! {
        #[test]
        fn nothing_in_the_conversation_makes_a_dialog_safe_to_type_into(said in "([a-z ?\n]|──────\n|❯\u{a0}\n){0,30}") {
            let screen = read(&ansi::parse(&format!("{said}\n──────\n Proceed?\n ❯ 1. Yes\n esc to cancel")));
            assert!(screen.activity.is_none_or(|activity| activity.is_waiting()) && screen.input == Input::Absent);
        }
    }
}
