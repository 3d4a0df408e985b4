//! Claude Code's screen. It is read from the bottom up, since the conversation may quote anything.

use super::footer::Footer;
use crate::clients::screen::{is_rule, last_words, lines, typed};
use crate::model::activity::Activity;
use crate::model::reason::{Dialog, Failure};
use crate::model::screen::{FooterMode, Input, Screen};
use crate::sys::text;
use crate::sys::tmux::ansi::Row;

/// The live prompt has a no-break space. Past prompts and dialog options have a plain one.
const PROMPT: &str = "❯\u{a0}";
const MARGIN: &str = "  ";
const SPINNER: [char; 7] = ['·', '✢', '*', '✳', '✶', '✻', '✽'];

/// The input box, or as much of it as the pane has room for.
struct DrawnBox<'a> {
    above: &'a [String],
    input: Input,
    is_clipped: bool,
    below: &'a [Row],
}

pub fn read(rows: &[Row], has_status_line: &dyn Fn() -> bool) -> Screen {
    let lines = lines(rows);
    if let Some(found) = find_box(rows, &lines) {
        return with_box(found, has_status_line);
    }
    match (dialog(&lines), lines.split_last()) {
        (Some(dialog), _) => dialog,
        (None, _) if waits_on_lead(&lines) => Screen::prompt(Some(Activity::WaitingOnLead), Input::Absent),
        // In five rows, only the top rule of the box shows.
        (None, Some((last, above))) if is_rule(last) && !above.iter().any(|line| is_rule(line)) => {
            with_box(DrawnBox { above, input: Input::Absent, is_clipped: true, below: &[] }, has_status_line)
        }
        (None, _) => with_command_draft(shell_draft(rows, &lines)),
    }
}

/// In shell mode, the box begins with `!` in place of the prompt.
fn shell_draft(rows: &[Row], lines: &[String]) -> Option<String> {
    let first = (1..lines.len()).rfind(|&n| is_rule(&lines[n - 1]) && lines[n].starts_with('!'))?;
    let end = (first..lines.len()).find(|&n| is_rule(&lines[n])).unwrap_or(first + 1);
    if let Input::Text(text) = typed(&rows[first..end], MARGIN.len()) {
        Some(format!("!{text}"))
    } else {
        None
    }
}

fn with_command_draft(draft: Option<String>) -> Screen {
    Screen { has_other_draft: draft.is_some(), command_draft: draft.unwrap_or_default(), ..Screen::default() }
}

/// In a short pane, the full-screen layout loses the bottom of the box, and the inline layout loses its top.
fn find_box<'a>(rows: &'a [Row], lines: &'a [String]) -> Option<DrawnBox<'a>> {
    let between = |top: Option<usize>, bottom: Option<usize>| {
        let inside = top.map_or(0, |top| top + 1)..bottom.unwrap_or(lines.len());
        let (first, rest) = rows[inside.clone()].split_first()?;
        let scrolls = |rule: Option<usize>, arrow| rule.is_none_or(|rule| lines[rule].contains(arrow));
        let is_indented = |row: &Row| row.text().starts_with(MARGIN) || row.text().trim().is_empty();
        let has_prompt = first.text().starts_with(PROMPT);
        let is_scrolled = scrolls(top, "─ ↑ ") && is_indented(first);
        let is_whole = top.is_some() && bottom.is_some() && has_prompt;
        (is_whole || (has_prompt || is_scrolled) && rest.iter().all(is_indented)).then(|| DrawnBox {
            above: &lines[..top.unwrap_or(0)],
            input: match typed(&rows[inside], MARGIN.len()) {
                Input::Empty if !has_prompt => Input::Absent,
                input => input,
            },
            is_clipped: !has_prompt || scrolls(bottom, "─ ↓ "),
            below: bottom.map_or(&[], |bottom| &rows[bottom + 1..]),
        })
    };
    let last = lines.iter().rposition(|line| is_rule(line))?;
    let before = lines[..last].iter().rposition(|line| is_rule(line));
    // Without a top rule, only a footer tells the end of the box from the start of a dialog or a menu.
    let has_footer = || {
        (1..=3).contains(&lines[last + 1..].len()) && dialog(lines).is_none() && !lines[last - 1].is_empty()
    };
    between(Some(last), None)
        .or_else(|| (before.is_some() || last > 0 && has_footer()).then(|| between(before, Some(last)))?)
}

fn dialog(lines: &[String]) -> Option<Screen> {
    // The full-screen layout draws one more rule under its dialogs.
    let lines = lines.split_last().filter(|(last, _)| is_rule(last)).map_or(lines, |(_, rest)| rest);
    let body = &lines[lines.iter().rposition(|line| is_rule(line)).map_or(0, |rule| rule + 1)..];
    // Older versions put a question's hints at the margin.
    if body.last().is_some_and(|last| last.starts_with("Enter to select") && last.ends_with("Esc to cancel"))
    {
        return Some(Screen::dialog(Dialog::Question { options: options(lines) }, "question"));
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
        ..Screen::dialog(kind(body, question), question.unwrap_or("dialog"))
    })
}

fn kind(body: &[String], question: Option<&str>) -> Dialog {
    match question.unwrap_or_default() {
        "What do you want to do?" => Dialog::Menu { options: options(body) },
        question if question.ends_with("Would you like to proceed?") => Dialog::Plan,
        question if question.starts_with("Do you want to ") => Dialog::Permission,
        _ => Dialog::Other,
    }
}

/// The numbered choices, from the last first one on.
fn options(lines: &[String]) -> Vec<String> {
    let choice = |line: &String| {
        let (number, label) = line.trim_start_matches([' ', '❯']).split_once(". ")?;
        Some((number.parse::<u8>().ok()?, text::line(label, 200)))
    };
    let choices: Vec<(u8, String)> = lines.iter().filter_map(choice).collect();
    let first = choices.iter().rposition(|(number, _)| *number == 1).unwrap_or(0);
    choices.into_iter().skip(first).map(|(_, label)| label).collect()
}

/// The lines without the hints that stand right-aligned above the input box, and without blank ones at the end.
fn without_hints(lines: &[String]) -> &[String] {
    let is_hint = |line: &String| {
        let is_cut_short = line.starts_with(MARGIN) && line.ends_with('…') && !line.contains('⎿');
        line.is_empty() || line.starts_with("        ") || is_cut_short
    };
    &lines[..lines.iter().rposition(|line| !is_hint(line)).map_or(0, |last| last + 1)]
}

/// Whether the conversation ends in the frame that a teammate shows while its lead is asked. Either end may be cut off.
fn waits_on_lead(above: &[String]) -> bool {
    let is_frame = |line: &String| line.starts_with(['╭', '│', '╰']);
    let Some(end) = above.iter().rposition(|line| !line.is_empty() && !line.starts_with(MARGIN)) else {
        return false;
    };
    let start = above[..=end].iter().rposition(|line| !is_frame(line)).map_or(0, |before| before + 1);
    let words: String =
        above[start..=end].concat().to_lowercase().chars().filter(char::is_ascii_lowercase).collect();
    words.contains("waitingforteamlead") || words.contains("permissionrequestsentto")
}

/// True if a dialog stands above the box, and says that the draft is in its way. A reply may hold the same words.
fn waits_for_draft(above: &[String]) -> bool {
    let at_margin = above.iter().rfind(|line| line.starts_with(|c: char| c != ' '));
    let is_in_entry = at_margin.is_some_and(|line| line.starts_with(['●', '⏺']) || line.starts_with(SPINNER));
    !is_in_entry && last_words(above, 4).contains("clear your message")
}

fn with_box(found: DrawnBox, has_status_line: &dyn Fn() -> bool) -> Screen {
    let DrawnBox { above, input, is_clipped, below } = found;
    let footer = Footer::read(below, has_status_line);
    let below = &lines(below)[..];
    // A box that was not wiped may stand above a dialog, whose top rule then passes for its bottom one.
    let has_options =
        footer.mode.is_none() && below.iter().any(|line| line.trim_start().starts_with("❯ 1. "));
    if has_options || waits_for_draft(above) {
        return Screen::dialog(Dialog::Permission, "permission prompt");
    }
    // What is typed into the list of agents starts a new conversation.
    if footer.offers(&["enter to return", "ctrl+x to "]) {
        return Screen::default();
    }
    if waits_on_lead(above) {
        return Screen::prompt(Some(Activity::WaitingOnLead), Input::Absent);
    }
    let in_menu = footer.offers(&["search prompts", "! for ", "resume this session", "detailed transcript"])
        || below.iter().any(|line| line.starts_with(|c: char| c != ' '))
        || matches!(&input, Input::Text(text) if text.starts_with(['/', '@']) && below.len() > 2);
    if in_menu {
        // A shell that writes below a dead client's box also passes for a menu, and that box is nobody's draft.
        let is_live = below.iter().all(|line| line.is_empty() || line.starts_with(' '));
        return with_command_draft(match input {
            Input::Text(text) if is_live && !is_clipped => Some(text),
            _ => None,
        });
    }
    let activity = activity(above, &input, below, &footer.words);
    let conversation = activity.is_none().then(|| text::digest(without_hints(above).concat()));
    let named = footer.mode.or(footer.words.contains("? for shortcuts").then_some("default"));
    let mode = named.map(|name| match name {
        "bypassPermissions" => FooterMode::Bypass,
        "plan" => FooterMode::Plan,
        _ => FooterMode::Other,
    });
    // Every other mode has a sign, which only a hint such as "press Ctrl-C again to exit" replaces for a moment.
    let is_signless = !below.is_empty() && !footer.words.contains(" again to ");
    let permission_mode = named.or(is_signless.then_some("default")).map(String::from);
    let hides_mode = below.is_empty();
    let retrying = retrying(above);
    let has_stash = above[without_hints(above).len()..].iter().any(|hint| hint.contains("stashed"));
    Screen {
        activity,
        input,
        is_clipped,
        mode,
        permission_mode,
        hides_mode,
        retrying,
        conversation,
        has_stash,
        ..Screen::default()
    }
}

/// `✻ 529 Overloaded · retrying in 9s · attempt 5/10`, in the last entry of the conversation.
fn retrying(above: &[String]) -> Option<String> {
    let mut last = without_hints(above).iter().rev().take(6).map(|line| line.to_lowercase());
    // The client's line has a spinner, or hangs below the entry that failed. A reply has neither.
    let is_own = |line: &String| {
        line.starts_with(SPINNER) || line.starts_with("  ⎿") || line.starts_with("     retrying")
    };
    let line =
        last.find(|line| is_own(line) && line.contains("retrying in ") && line.contains("attempt "))?;
    let attempt: String =
        line.split_once("attempt ")?.1.chars().take_while(|&c| c.is_ascii_digit() || c == '/').collect();
    Some(format!("retrying a failed request, attempt {attempt}"))
}

fn activity(above: &[String], input: &Input, below: &[String], footer: &str) -> Option<Activity> {
    // The last entry of the conversation begins at the margin, unless that line has scrolled off.
    let start = above.iter().rposition(|line| !line.is_empty() && !line.starts_with(MARGIN));
    let entry = &above[start.unwrap_or(0)..];
    let status = start.and_then(|start| above[start].strip_prefix(SPINNER)?.strip_prefix(' '));
    let said = |words: &str| {
        entry.iter().rev().find_map(|line| line.trim().strip_prefix(['⎿', '∷'])?.trim().strip_prefix(words))
    };
    // `Worked for 3s`, which a narrow pane may cut short with the same ellipsis that a spinner has.
    let is_summary = |status: &str| {
        let after_word = status.split_once(' ').and_then(|(_, rest)| rest.strip_prefix("for "));
        after_word.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    // A spinner shows the name that the model gave its task, which ends at the ellipsis.
    if status
        .is_some_and(|status| status.rsplit('…').next().is_some_and(|own| own.contains("teammates running")))
    {
        Some(Activity::Background)
    } else if footer.contains("esc to interrupt")
        || status.is_some_and(|s| s.contains('…') && !is_summary(s) || s.contains("retrying"))
    {
        Some(Activity::Working)
    } else if status
        .is_some_and(|status| status.starts_with("Waiting for") || status.contains("still running"))
    {
        Some(Activity::Background)
    } else if let Some(error) = said("API Error") {
        Some(Activity::Failed(Failure::Other.saying(&format!("API Error{error}"))))
    } else if said("Interrupt").is_some() {
        Some(Activity::Interrupted)
    } else {
        // Streaming shows no spinner, and a draft, a status line or a small pane hides the hint.
        let hint_would_show =
            *input == Input::Empty && below.len() == 1 && !footer.contains('…') && footer.contains(" on");
        (footer.contains("? for shortcuts") || status.is_some() || hint_would_show).then_some(Activity::Ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::tmux::ansi;

    fn read(rows: &[Row]) -> Screen {
        super::read(rows, &|| false)
    }

    #[test]
    fn a_models_words_are_no_sign_of_the_clients() {
        let said = "● Send or clear your message to answer.\n  I am retrying in 5s, attempt 2/3.";
        let screen = boxed(said, "", "? for shortcuts");
        assert_eq!((screen.activity, screen.retrying), (Some(Activity::Ready), None));
        assert_eq!(boxed("✻ Keeping teammates running… (3s)", "", "").activity, Some(Activity::Working));
    }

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
        let options = vec!["Red".into(), "Chat about this".into()];
        assert_eq!(read(&ansi::parse(question)), Screen::dialog(Dialog::Question { options }, "question"));
        assert_eq!(read(&ansi::parse(&format!("{question}$ "))), Screen::default());
    }

    #[test]
    fn streaming_under_a_draft_is_not_taken_for_ready() {
        assert_eq!(boxed("● streamed", "half typed", "⏸ manual mode on").activity, None);
    }

    fn plain(text: &str) -> Screen {
        read(&ansi::parse(&text.replace('=', "────").replace('>', PROMPT)))
    }

    #[test]
    fn a_box_that_scrolls_or_is_cut_off_is_read_as_far_as_it_shows() {
        for (text, input) in [
            ("● ok\n= ↑ 2 more =\n  end]\n=\n  ⏸ manual mode on", Input::Text("end]".into())),
            ("● ok\n= ↑ 2 more =\n  middle", Input::Text("middle".into())),
            ("  end]\n=\n  ? for shortcuts", Input::Text("end]".into())),
            ("● ok\n=\n>", Input::Empty),
            ("● ok\n=", Input::Absent),
        ] {
            let screen = plain(text);
            assert_eq!((screen.input, screen.is_clipped), (input, true), "{text}");
        }
        for menu in ["● ok\n=\n! ", "● ok\n=\n  Search prompts · everywhere"] {
            assert_eq!(plain(menu), Screen::default());
        }
    }

    #[test]
    fn a_shell_command_and_a_slash_command_are_drafts_that_nothing_may_be_typed_into() {
        for text in ["=\n! git sta\n=\n  ! for shell mode", "=\n>/co\n=\n  /config\n  /context\n  /copy"] {
            let screen = plain(text);
            assert!(screen.has_draft() && screen.input == Input::Absent, "{text}");
        }
    }

    #[test]
    fn without_a_footer_only_the_conversation_says_whether_a_turn_is_over() {
        for (above, activity) in [
            ("● streaming", None),
            ("✻ Worked for 3s · done 4:4…", Some(Activity::Ready)),
            ("✻ Working… (3s)\n  ⎿  Tip: plan", Some(Activity::Working)),
            ("  Did not run\n  ⎿  Interrupted · What…\n", Some(Activity::Interrupted)),
        ] {
            for rest in ["=", "=\n>", "=\n>\n="] {
                assert_eq!(plain(&format!("{above}\n{rest}")).activity, activity, "{above} {rest}");
            }
        }
    }

    #[test]
    fn a_teammates_request_shows_under_a_hint_and_with_its_frame_cut_off() {
        for rest in ["", "=\n>\n=\n  esc to interrupt"] {
            let screen =
                plain(&format!("╭─╮\n│ ✶ Waiting for team │\n│ lead approval │\n          a hint\n{rest}"));
            assert_eq!(screen.activity, Some(Activity::WaitingOnLead));
        }
    }

    proptest::proptest! {
        #[test]
        fn nothing_in_the_conversation_makes_a_dialog_safe_to_type_into(said in "([a-z ?\n]|──────\n|❯\u{a0}\n){0,30}") {
            let screen = read(&ansi::parse(&format!("{said}\n──────\n Proceed?\n ❯ 1. Yes\n esc to cancel")));
            assert!(screen.activity.is_none_or(|activity| activity.is_waiting()) && screen.input == Input::Absent);
        }
    }
}
