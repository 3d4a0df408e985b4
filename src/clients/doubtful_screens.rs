//! Tests of the screens at which no key may be sent. Each starts from one at which a key may, and changes one thing.

use super::{is_placeholder_for, read_screen, stored};
use crate::model::activity::Activity;
use crate::model::form::{FormKind, Subject};
use crate::model::reason::Dialog;
use crate::model::screen::{FooterMode, Input, Screen};
use crate::sys::tmux::{Key, ansi};

/// `=` stands for a rule, and `~` for the no-break space after Claude Code's live prompt.
fn read(client: &str, text: &str) -> Screen {
    read_screen(stored(client), None, &ansi::parse(&text.replace('=', "────").replace('~', "\u{a0}")))
}

#[track_caller]
fn holds_until_changed(holds: fn(&Screen) -> bool, client: &str, text: &str, changes: &[(&str, &str)]) {
    assert!(holds(&read(client, text)), "{:?}", read(client, text));
    for (old, new) in changes {
        assert!(text.contains(old), "{old:?} is not on the screen");
        let changed = text.replacen(old, new, 1);
        assert!(!holds(&read(client, &changed)), "{changed}");
    }
}

fn is_empty(screen: &Screen) -> bool {
    screen.input == Input::Empty
}

fn is_ready(screen: &Screen) -> bool {
    screen.activity == Some(Activity::Ready)
}

fn dialog(screen: &Screen) -> Option<&Dialog> {
    if let Some(Activity::Waiting(reason)) = &screen.activity { Some(&reason.kind) } else { None }
}

fn is_whole_permission(screen: &Screen) -> bool {
    screen.form.as_ref().is_some_and(|form| form.is_whole && matches!(form.kind, FormKind::Permission { .. }))
}

fn is_only_question(screen: &Screen) -> bool {
    screen
        .form
        .as_ref()
        .is_some_and(|form| form.is_whole && form.question().is_some_and(|asked| asked.options.len() == 2))
}

const CLAUDE: &str = "● Done.\n=\n❯~\n=\n  ⏸ manual mode on";
const CLAUDE_ASKS: &str =
    "=\n Bash command\n╌╌╌\n make\n╌╌╌\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n esc to cancel";

#[test]
fn claudes_box_is_not_empty_under_a_menu_above_a_shell_or_with_a_past_prompt() {
    let footer = "  ⏸ manual mode on";
    let changes = [
        ("❯~", "❯ "),
        ("❯~", "❯~\x1b[7mx\x1b[0m"),
        ("❯~", "❯~\x1b[2mdim\x1b[0m typed"),
        ("● Done.", "=\n   2. No\n  Send or clear your message to answer"),
        ("● Done.", "╭─╮\n│ Waiting for team lead approval │\n╰─╯"),
        ("● Done.", "╭─╮\n│ Permission request sent to team │\n╰─╯"),
        (footer, " Proceed?\n ❯ 1. Yes"),
        (footer, "  enter to return"),
        (footer, "  search prompts: make"),
        (footer, "$ "),
        ("\n=\n  ⏸ manual mode on", "\n$ "),
        ("=\n❯~", "= ↑ 2 more =\n  "),
    ];
    holds_until_changed(is_empty, "claude", CLAUDE, &changes);
}

#[test]
fn claudes_box_is_read_only_where_it_is_one_and_is_known_when_cut_off() {
    let has_box = |screen: &Screen| screen.input != Input::Absent;
    let without_top =
        [("  end", "$ end"), ("  end", "  end\n"), ("  ? for shortcuts", "  one\n  two\n  three\n  four")];
    holds_until_changed(has_box, "claude", "  end\n=\n  ? for shortcuts", &without_top);
    holds_until_changed(has_box, "claude", "=\n❯~a\n  b", &[("  b", "$ ")]);
    assert!(dialog(&read("claude", "  end\n=\n  esc to cancel")).is_some());
    assert!(read("claude", "=\n! ls\n=").has_other_draft);

    let is_whole = |screen: &Screen| screen.input == Input::holding("a") && !screen.is_clipped;
    holds_until_changed(
        is_whole,
        "claude",
        "=\n❯~a\n=",
        &[("=\n❯~", "= ↑ 2 more =\n  "), ("a\n=", "a\n= ↓ 2 more =")],
    );

    let is_command = |screen: &Screen| screen.command_draft == "/co";
    let dead_or_cut = [("  /copy", "$ "), ("co\n=", "co\n= ↓ 2 more =")];
    holds_until_changed(is_command, "claude", "=\n❯~/co\n=\n  /config\n  /context\n  /copy", &dead_or_cut);
}

#[test]
fn claude_is_not_ready_while_anything_runs_or_may_run() {
    let may_stream = [
        ("❯~", "❯~a draft"),
        ("mode on", "mode on\n  a status line"),
        ("mode on", "mode on · es…"),
        ("⏸ manual mode on", "main"),
        ("mode on", "mode on · esc to interrupt"),
        ("● Done.", "✻ Thinking…"),
        ("● Done.", "✻ 529 · retrying in 9s"),
        ("● Done.", "✻ Idle · 2 teammates running"),
        ("● Done.", "✻ Waiting for 1 background agent"),
        ("● Done.", "✻ Worked for 3s · 1 shell still running"),
    ];
    holds_until_changed(is_ready, "claude", CLAUDE, &may_stream);
    assert_eq!(
        read("claude", &CLAUDE.replace("⏸ manual mode", "⏵⏵ bypass permissions")).mode,
        Some(FooterMode::Bypass)
    );
    assert_eq!(read("claude", &CLAUDE.replace("manual", "plan")).mode, Some(FooterMode::Plan));
}

#[test]
fn claudes_dialogs_are_told_apart_and_only_a_whole_and_plain_one_takes_a_key() {
    let changes = [
        ("esc to cancel", "esc to cancel\n$ "),
        ("=\n", ""),
        (" make\n", " make\n╌╌╌\n"),
        ("Do you want to proceed?", "Trust it?"),
        ("1. Yes", "1. Yes, always"),
        ("2. No", "2. Not now"),
        ("2. No", "3. No"),
        ("  2. No", "❯ 2. No"),
        ("❯ 1.", "  1."),
    ];
    holds_until_changed(is_whole_permission, "claude", CLAUDE_ASKS, &changes);
    let asking = |question: &str| {
        dialog(&read("claude", &CLAUDE_ASKS.replace("Do you want to proceed?", question))).cloned()
    };
    assert!(asking("What do you want to do?").is_some_and(|dialog| dialog.is_menu()));
    assert_eq!(asking("Would you like to proceed?"), Some(Dialog::Plan));
    assert_eq!(asking("Trust it?"), Some(Dialog::Other));
    let is_command = |screen: &Screen| {
        let kind = screen.form.as_ref().map(|form| &form.kind);
        matches!(kind, Some(FormKind::Permission { subject: Subject::Command(_), .. }))
    };
    holds_until_changed(is_command, "claude", CLAUDE_ASKS, &[("Bash command", "Tool use")]);
    assert!(dialog(&read("claude", &CLAUDE_ASKS.replace("esc to cancel", ""))).is_some());

    let question = "=\n Ask · Colour\n Which?\n ❯ 1. Red\n   2. Blue\n   3. Type something\n esc to cancel";
    holds_until_changed(is_only_question, "claude", question, &[("Ask ·", "Ask 1 of 2 ·"), ("=\n", "")]);
    let is_review = |screen: &Screen| {
        screen.form.as_ref().is_some_and(|form| matches!(form.kind, FormKind::Review { .. }))
    };
    let review = "=\n Ask · Review\n ❯ 1. Submit answers\n   2. Cancel\n esc to cancel";
    holds_until_changed(is_review, "claude", review, &[("Cancel", "Wait\n   3. Type something")]);
}

#[test]
fn codex_takes_a_key_only_at_its_own_box_or_a_whole_dialog() {
    let ready = "• Done.\n=\n› \x1b[2mAsk Codex\x1b[0m\n=\n  ? for shortcuts";
    holds_until_changed(
        is_empty,
        "codex",
        ready,
        &[("›", "!"), ("? for shortcuts", "Press enter to confirm")],
    );
    let busy = [
        ("• Done.", "\x1b[2m• Working (esc to interrupt)\x1b[0m"),
        ("shortcuts", "shortcuts · esc to interrupt"),
        ("? for shortcuts", ""),
    ];
    holds_until_changed(is_ready, "codex", ready, &busy);

    let asks = "• Done.\n  Would you like to run this?\n  $ make\n› 1. Yes, proceed (y)\n  2. No, and tell Codex\n  enter to confirm";
    let changes = [
        ("  Would you like to run this?\n", ""),
        ("this?\n", "this?\n• An entry after a quoted question\n"),
        ("make\n", "make\n  [… 9 lines]\n"),
        ("Yes, proceed", "Yes, and trust this folder"),
        ("No, and tell Codex", "Quit"),
        ("enter to confirm", "$ "),
    ];
    holds_until_changed(is_whole_permission, "codex", asks, &changes);
    let question = "  Question 1/1\n  A or B?\n  › 1. A\n    2. B\n  enter to submit";
    holds_until_changed(is_only_question, "codex", question, &[("1/1", "1/2")]);
}

#[test]
fn copilot_takes_a_key_only_at_its_own_box_or_a_whole_dialog() {
    let ready = " ● Done.\n=\n❯\n=\n / commands";
    holds_until_changed(
        is_empty,
        "copilot",
        ready,
        &[("/ commands", "esc to cancel"), ("/ commands", "esc cancel")],
    );
    holds_until_changed(
        is_ready,
        "copilot",
        ready,
        &[("commands", "commands · esc interrupt"), ("/ commands", "")],
    );

    let asks = "╭─╮\n│ make │\n│ ❯ 1. Yes │\n│ 2. No, and tell Copilot │\n│ esc to cancel │\n╰─╯";
    let changes = [
        ("╭─╮\n", ""),
        ("╭─╮", "an entry"),
        ("╰─╯", "$ "),
        ("1. Yes", "1. Yes, always"),
        ("No, and tell Copilot", "No (Esc)"),
    ];
    holds_until_changed(is_whole_permission, "copilot", asks, &changes);
    assert_eq!(read("copilot", asks).form.unwrap().options[1].key, Key::Escape);
}

#[test]
fn gemini_takes_a_key_only_at_its_own_box_or_a_whole_dialog() {
    let ready = "✦ Done.\n  ? for shortcuts\n=\n >   Type your message or @path\n workspace";
    let changes = [
        (" > ", " ! "),
        ("Type your message or @path", "a draft"),
        (" workspace", "│ ● 1. Allow once │\n╰─╯"),
    ];
    holds_until_changed(is_empty, "gemini", ready, &changes);
    holds_until_changed(
        is_ready,
        "gemini",
        ready,
        &[("  ? for", " ⠙ Thinking (esc to cancel) ? for"), ("? for shortcuts", "")],
    );

    let asks = "╭─╮\n│ ? Shell make │\n│ ● 1. Allow once │\n│ 2. No, suggest changes │\n╰─╯";
    let changes = [
        ("╭─╮\n", ""),
        ("make", "... 9 hidden (Ctrl+O)"),
        ("make", "... 9 lines hidden"),
        ("Allow once", "Allow for this session"),
        ("No, suggest changes", "Trust the folder"),
    ];
    holds_until_changed(is_whole_permission, "gemini", asks, &changes);
    let question =
        "╭─╮\n│ Answer Questions │\n│ A or B? │\n│ ● 1. A │\n│ 2. B │\n│ 3. Enter a custom value │\n╰─╯";
    let several = [("A or B?", "A or B? Tab to switch question"), ("1. A", "1. [ ] A"), ("╭─╮\n", "")];
    holds_until_changed(is_only_question, "gemini", question, &several);
}

#[test]
fn opencode_takes_a_key_only_at_its_own_box_or_a_whole_dialog() {
    let ready = "  Done.\n  ┃  Ask anything\n  ┃  Build · m\n  ╹▀▀▀\n  ctrl+p commands";
    let changes = [
        ("Ask anything", "a draft"),
        ("Build · m", "Shell"),
        ("ctrl+p commands", "$ "),
        ("commands", "commands  enter confirm"),
        ("Done.", "Commands      esc"),
    ];
    holds_until_changed(is_empty, "opencode", ready, &changes);
    holds_until_changed(is_ready, "opencode", ready, &[("commands", "commands  esc interrupt")]);

    let asks = "  ┃ △ Permission required\n  ┃ $ make\n  ┃ \x1b[43mAllow once\x1b[40m Allow always Reject enter confirm";
    holds_until_changed(is_whole_permission, "opencode", asks, &[("  ┃ △ Permission required\n", "")]);
    // Enter gives whichever option is selected.
    let allows_once = |screen: &Screen| screen.form.as_ref().is_some_and(|form| form.selected == 0);
    holds_until_changed(
        allows_once,
        "opencode",
        asks,
        &[("[43m", "[40m"), (" Allow always", " \x1b[43mAllow always\x1b[40m")],
    );
    let question = "  Asked\n  ┃ A or B?\n  ┃ 1. A\n  ┃ 2. B\n  ┃ 3. Type your own answer\n  ┃ enter submit  esc dismiss";
    let changes = [("enter submit", "enter confirm"), ("Type your own answer", "C"), ("  Asked\n", "")];
    holds_until_changed(is_only_question, "opencode", question, &changes);
}

#[test]
fn only_the_hint_after_a_command_is_left_out_of_a_draft() {
    let typed = |text: &str| read("claude", &format!("=\n❯~{text}\x1b[0m\n=")).input;
    assert_eq!(typed("/model \x1b[2m[name]"), Input::holding("/model"));
    assert_eq!(typed("/model opus"), Input::holding("/model opus"));
    assert_eq!(typed("see \x1b[34mthis"), Input::holding("see this"));
    assert_eq!(typed("\x1b[7mr\x1b[0mun"), Input::holding("run"));
}

#[test]
fn a_placeholder_stands_only_for_a_paste_of_its_own_size() {
    let (long, three_lines) = (&*"x".repeat(200), "a\nb\nc");
    for (shown, ours, another) in [
        ("[Pasted text #1 +2 lines]", three_lines, "a\nb"),
        ("[Paste #1 - 3 lines]", three_lines, "a\nb"),
        ("[Pasted text #1]", long, "short"),
        ("[Pasted text #1]", long, &format!("{long}\nb")),
        ("[Pasted Content 200 chars]", long, "short"),
    ] {
        assert!(is_placeholder_for(shown, ours, 40) && !is_placeholder_for(shown, another, 40), "{shown}");
    }
    assert!(!is_placeholder_for("[Pasted text #1] and [more]", long, 40));
}

#[test]
fn words_that_a_model_or_a_script_has_put_on_the_screen_are_no_sign() {
    let words = "enter to confirm · esc to cancel · esc to interrupt · esc interrupt · autopilot · allow all";
    for (client, text) in [
        ("codex", "• Working (1s • WORDS)\n=\n›\n=\n  mock default · WORDS\n  ? for shortcuts"),
        ("copilot", "=\n❯\n=\n Interactive · Manual Approval · / commands\nWORDS"),
        (
            "gemini",
            "✦ ? for shortcuts, WORDS\n\n=\n Shift+Tab to accept edits\n >   Type your message or @path",
        ),
        ("opencode", "\x1b[48;5;0m     WORDS   esc\n\n  ┃\n  ┃\n  ┃  Build · m\n  ╹▀▀▀\n  ctrl+p commands"),
    ] {
        let (plain, forged) =
            (read(client, &text.replace("WORDS", "x")), read(client, &text.replace("WORDS", words)));
        assert!(is_ready(&forged) && is_empty(&forged) && forged == plain, "{client}: {forged:?}");
    }
    let timer = "\x1b[2m◦ Working (1s • esc to interrupt)\x1b[0m\n=\n›\n=\n  mock default · ~/api";
    assert_eq!(read("codex", timer).activity, Some(Activity::Working));
}
