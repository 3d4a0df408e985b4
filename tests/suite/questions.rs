//! Questions that no hook holds, whose answers take one key after another.

use crate::answering::{ON, form};
use crate::support::*;

fn question(header: &str, text: &str, options: &str) -> String {
    format!("{}\n Ask {header}\n {text}\n{options}\n\n esc to cancel", "─".repeat(40))
}

const DATABASES: &str = " ❯ 1. Postgres\n   2. SQLite\n   3. Type something.";

#[test]
fn no_key_is_sent_if_the_screen_shows_other_options_than_the_hook_told_of() {
    let w = World::new();
    let agent = w.called("api", "status");
    let options = [json!({"label": "SQLite"}), json!({"label": "Postgres"})];
    agent.open_dialog("AskUserQuestion", json!({"questions": [{"question": "Which?", "options": options}]}));
    agent.show_question(&[]);
    w.configure(ON);
    w.as_person("answer api sqlite").fails("other options");
    assert!(agent.is_untouched());
}

#[test]
fn the_rest_of_an_answer_does_not_go_to_a_dialog_that_has_replaced_its_question() {
    let w = World::with_config(ON);
    let agent = w.called("api", "status");
    agent.show_question(&[form("alpha", "halt")]);
    w.as_person("answer api --text 1").fails("did not go on as expected");
    assert_eq!(agent.input(), "3");
}

/// Shows a question. Just before its first key, these shell commands run and its cursor moves.
fn disturbed_question(w: &World, agent: &Fake, commands: &str) {
    agent.show_question(&[]);
    let move_cursor = format!(
        "printf '\\033[1;31H' >{}; until [ $($tmux display -p -t {} '#{{cursor_x}}') = 30 ]; do :; done",
        w.format(&agent.pane, "#{pane_tty}"),
        agent.pane
    );
    w.before_tmux_script("send-keys", &once(&format!("{commands}; {move_cursor}")));
}

#[test]
fn a_question_is_answered_though_its_cursor_moves_after_the_last_look() {
    let w = World::with_config(ON);
    let agent = w.called("api", "status");
    disturbed_question(&w, &agent, "true");
    std::thread::scope(|scope| {
        let answer = scope.spawn(|| w.as_person("answer api sqlite").ok());
        eventually("a key comes", || !agent.input().is_empty() || answer.is_finished());
        agent.show("busy", "busy");
    });
    assert!(agent.input() == "2" && w.path("once").exists());
}

#[test]
fn a_question_gets_no_key_once_a_person_has_come_to_its_pane() {
    let w = World::with_config(ON);
    w.attach();
    let agent = w.called("api", "status");
    w.tmux(&["select-window", "-t", &w.bystander]);
    disturbed_question(&w, &agent, &format!("$tmux select-window -t {}", agent.pane));
    w.as_person("answer api sqlite").fails("someone is using");
    assert!(agent.is_untouched() && w.path("once").exists());
}

#[test]
fn words_are_typed_only_into_their_own_field_and_submitted_only_once_it_shows_them() {
    let in_field = |label: &str| format!("   1. Postgres\n   2. SQLite\n ❯ 3. {label}");
    let cases = [
        (question("· Database", "Why?", &in_field("Type something.")), "3"),
        (question("· Database", "Which?", DATABASES), "3"),
        (question("· Database", "Which?", &in_field("theirs")), "3\x1b[200~mine\x1b[201~"),
    ];
    for (following, keys) in cases {
        let w = World::with_config(ON);
        let agent = w.called("api", "status");
        agent.show_question(&[following]);
        w.as_person("answer api --text mine").fails("did not go on as expected");
        assert_eq!(agent.input(), keys);
    }
}

#[test]
fn a_tick_that_the_screen_does_not_show_is_followed_by_no_other_key() {
    for choice in ["1,2", "1"] {
        let w = World::new();
        let agent = w.called("api", "status");
        let options = [json!({"label": "A"}), json!({"label": "B"})];
        let asked = json!({"questions": [{"question": "Extras?", "multiSelect": true, "options": options}]});
        agent.open_dialog("AskUserQuestion", asked);
        let unticked = question("· Extras", "Extras?", " ❯ 1. [ ] A\n   2. [ ] B\n   3. [ ] Type something.");
        agent.ask("forms", vec![unticked; 2]);
        w.configure(ON);
        w.as_person("answer api --text mine").fails("cannot be typed");
        w.as_person(&format!("answer api {choice}")).fails("did not go on as expected");
        assert_eq!(agent.input(), "1");
    }
}

#[test]
fn one_of_several_questions_that_no_hook_has_told_of_gets_no_key() {
    let w = World::with_config(ON);
    let agent = w.called("api", "status");
    let alone = agent.show_question(&[]);
    agent.ask("forms", [question("☐ Database ☐ Extras", "Which one?", DATABASES)].to_vec());
    let id = || w.agent(&agent.pane)["request"]["id"].take();
    eventually("the new dialog has an id of its own", || id().as_str().is_some_and(|id| id != alone));
    w.as_person(&format!("deny {}", id())).fails("only one of its questions");
    assert!(agent.is_untouched());
}
