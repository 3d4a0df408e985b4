//! Questions, standing permissions, and the dialogs that no hook holds.

use crate::support::*;

pub const ON: &str = "[approvals]\nenabled = true\nrules = [{tool = 'Bash', command = 'make'}]\n";

fn two_questions() -> Value {
    let question = |text: &str, labels: [&str; 3], several: bool| json!({"question": text, "multiSelect": several, "options": labels.map(|label| json!({"label": label}))});
    let questions = [
        question("Which database?", ["Postgres", "SQLite", "None"], false),
        question("Extras?", ["A", "B", "C"], true),
    ];
    json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}})
}

/// A request whose client offers not to ask again.
pub fn make_with_offer() -> Value {
    let rule = json!([{"type": "addRules", "behavior": "allow", "destination": "session",
        "rules": [{"toolName": "Bash", "ruleContent": "make:*"}]}]);
    json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "permission_suggestions": rule})
}

#[test]
fn each_question_takes_one_answer_and_the_model_gets_them_all() {
    let w = World::with_config(ON);
    let agent = w.called("api", "status");
    let id = agent.request(two_questions());
    w.as_person("answer api 1").fails("Which database?").fails("Extras?");
    w.as_person("answer api 1,2 1").fails("Which database?");
    w.as_person("answer api Oracle 1").fails("Oracle");
    w.as_person(&format!("approve {id}")).fails("takes an answer");
    w.as_person("answer api sqlite 1,C").ok();
    assert_eq!(
        agent.decision()["updatedInput"]["answers"],
        json!({"Which database?": "SQLite", "Extras?": "A, C"})
    );

    agent.request(two_questions());
    w.as_person("answer api --text 'DuckDB, 1' 2").ok();
    assert_eq!(
        agent.decision()["updatedInput"]["answers"],
        json!({"Which database?": "DuckDB, 1", "Extras?": "B"})
    );
    assert!(agent.is_untouched() && !w.log().contains("DuckDB"));
}

#[test]
fn at_a_terminal_the_dialog_is_shown_and_the_person_is_asked() {
    let w = World::with_config(ON);
    let (agent, shell) = (w.called("api", "status"), w.shell());
    let converse = |command: &str, steps: &[(&str, &str)]| {
        w.type_line(&shell, &format!("clear; supervise {command}"));
        for (sign, line) in steps {
            w.sees(&shell, sign);
            w.type_line(&shell, line);
        }
        agent.decision()
    };
    agent.request(two_questions());
    let decision = converse("answer api", &[("Postgres", "1"), ("Extras?", "2,3")]);
    assert_eq!(decision["updatedInput"]["answers"]["Extras?"], "B, C");

    agent.request(json!({"tool_name": "ExitPlanMode", "tool_input": {"plan": "# Rewrite it\nin a day"}}));
    let decision = converse("approve api", &[("in a day", "n"), ("What to tell it", "take a week")]);
    assert!(decision["behavior"] == "deny" && decision["message"].to_string().contains("take a week"));

    agent.request(make_with_offer());
    let decision = converse("approve api --always", &[("Bash(make:*) for this session", "y")]);
    assert_eq!(decision["updatedPermissions"], make_with_offer()["permission_suggestions"]);
}

#[test]
fn at_a_terminal_nothing_is_answered_but_by_a_clear_word() {
    let w = World::with_config(ON);
    let (agent, shell) = (w.called("api", "status"), w.shell());
    let refuses = |command: &str, sign: &str, line: &str| {
        w.type_line(&shell, "clear");
        eventually("the last refusal has gone", || !w.screen(&shell).contains("supervise"));
        w.type_line(&shell, &format!("supervise {command}"));
        w.sees(&shell, sign);
        w.type_line(&shell, line);
        w.sees(&shell, "nothing was answered");
    };
    agent.request(two_questions());
    refuses("answer api", "words of your own:", "");
    w.as_person("answer api </dev/null").fails("no terminal to ask at");
    w.as_person("answer api --text ' ' 1").fails("the answer is empty");
    w.as_person("answer api 1 1").ok();
    agent.decision();

    let id = agent.request(make_with_offer());
    for line in ["", "1", "2", "3"] {
        refuses("approve api", "Your answer:", line);
    }
    w.as_person("answer api 1").fails("takes yes or no");
    refuses("deny api", "Deny this?", "");
    assert!(
        !w.run(&["answer", "api"]).fails("cannot be answered from here").stderr.contains("command: make")
    );
    w.as_person(&format!("approve {id}")).ok();
    assert_eq!(agent.decision(), json!({"behavior": "allow"}));
}

#[test]
fn a_long_question_is_shown_whole_and_what_is_too_long_takes_only_a_no() {
    let w = World::with_config(ON);
    let agent = w.called("api", "status");
    let asking = |length: usize| {
        let long = |end: &str| "x ".repeat(length) + end;
        let options = [json!({"label": "A", "description": long("its-catch")})];
        json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"question": long("its-end"), "options": options}]}})
    };
    agent.request(asking(1000));
    let shown = w.as_person("answer api 1 --dry-run").ok();
    assert!(shown.contains("its-end") && shown.contains("its-catch"));
    w.as_person("answer api 1").ok();
    agent.decision();
    let command = json!({"tool_name": "Bash", "tool_input": {"command": "true; ".repeat(20_000) + "halt"}});
    for (call, answer) in [(asking(20_000), "answer api 1"), (command, "answer api yes")] {
        let id = agent.request(call);
        w.as_person(answer).fails("too long to be shown whole");
        w.as_person(&format!("deny {id}")).ok();
        assert_eq!(agent.decision()["behavior"], "deny");
    }
}

pub fn form(owner: &str, command: &str) -> String {
    let (rule, dashes) = ("─".repeat(40), "╌".repeat(40));
    format!(
        "{rule}\n Bash command · from the {owner} agent\n{dashes}\n {command}\n{dashes}\n Do you want to proceed?\n \
         ❯ 1. Yes\n   2. Yes, and switch to auto mode\n   3. No\n\n esc to cancel"
    )
}

/// A teammate that waits on its lead's pane, and the id of its request.
fn asking<'a>(w: &World, lead: &Fake<'a>, name: &str) -> (Fake<'a>, String) {
    let mate = lead.mate(Mate::Current, name, "");
    mate.hook("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    mate.ask("screen", "relayed");
    lead.show("dialog", "waiting");
    w.becomes(&mate.pane, "waiting");
    let id = w.agent(&mate.pane)["request"]["id"].as_str().unwrap().into();
    (mate, id)
}

/// A lead that shows the request of its teammate `alpha`, and the id of that.
fn lead_with_relayed_request(w: &World) -> (Fake<'_>, String) {
    let lead = w.called("api", "status");
    let (_alpha, id) = asking(w, &lead, "alpha");
    lead.ask("forms", json!([form("alpha", "make")]));
    (lead, id)
}

#[test]
fn a_teammates_request_gets_one_key_and_the_one_behind_it_none() {
    let w = World::with_config(ON);
    let lead = w.called("api", "status");
    let ((alpha, first), (_beta, second)) = (asking(&w, &lead, "alpha"), asking(&w, &lead, "beta"));
    lead.ask("forms", json!([form("alpha", "make"), form("beta", "make")]));
    w.as_person(&format!("approve {second}")).fails("another request").fails(&lead.pane);
    std::thread::scope(|scope| {
        let racers = [(); 2].map(|()| scope.spawn(|| w.as_person(&format!("approve {first}")).code));
        eventually("a key comes", || lead.input() == "1");
        alpha.ask("screen", "busy");
        assert_eq!(racers.map(|racer| racer.join().unwrap()).iter().sum::<i32>(), 1);
    });

    // This teammate is never seen to go on.
    w.as_person(&format!("deny {second}")).fails("not seen to close");
    lead.ask("forms", json!([form("beta", "make")]));
    w.as_person(&format!("deny {second}")).fails("already");

    // The same holds if that key went out while this command was waiting for its turn.
    // The lock goes first each time, or a look of the watcher's could put the note back too early.
    let (note, lock) = (
        format!("~/.claude/supervise/requests/{second}"),
        format!("~/.claude/supervise/locks/channel-{}", lead.agent_id()),
    );
    w.sh(&format!("rm {lock} && mv {note} ~/note")).ok();
    w.before_tmux("*list-panes*", &format!("[ -e {lock} ] && mv ~/note {note} 2>/dev/null"));
    w.as_person(&format!("deny {second}")).fails("already");

    // Nor does a key go out for a request that a hook has taken up meanwhile.
    w.sh(&format!("rm {lock} && sed s/keyed/open/ {note} >~/note && rm {note}")).ok();
    w.as_person(&format!("deny {second}")).fails("already");
    assert_eq!(lead.input(), "13");
}

#[test]
fn no_key_is_sent_for_an_agent_a_doubtful_screen_or_a_pane_in_use() {
    let w = World::with_config(ON);
    let (lead, secretary) = (w.called("api", "status"), w.called("secretary", "status"));
    w.as_person(&format!("secretary {}", secretary.pane)).ok();
    let ((_alpha, id), whole) = (asking(&w, &lead, "alpha"), form("alpha", "make"));
    let refuses = |screen: &str, why: &str| {
        lead.ask("forms", json!([screen]));
        w.as_person(&format!("approve {id}")).fails(why).fails(&lead.pane);
    };
    refuses(&form("alpha", "make; rm -r ~"), "another request");
    refuses(whole.split_once(" make\n").unwrap().1, "cut off");
    refuses(&whole.replace("❯ 1.", "  1.").replace("  3.", "❯ 3."), "someone has begun");
    w.tmux(&["copy-mode", "-t", &lead.pane]);
    refuses(&whole, "copy mode");
    w.as_person(&format!("approve {id} --dry-run")).fails("copy mode");
    w.tmux(&["send-keys", "-X", "-t", &lead.pane, "cancel"]);

    w.as_person(&format!("approve {id} --dry-run")).ok();
    assert_eq!(secretary.run(&format!("supervise approve {id}"), "").code, 1);
    assert_eq!(w.run(&["approve", &id]).code, 1);
    w.configure("");
    w.as_person(&format!("approve {id}")).fails("approvals are off");
    assert!(lead.is_untouched());
}

#[test]
fn no_key_is_sent_to_a_pane_that_a_person_is_at_or_that_has_unread_keys() {
    let w = World::with_config(ON);
    let (lead, id) = lead_with_relayed_request(&w);
    w.attach();
    w.tmux(&["select-window", "-t", &lead.pane]);
    w.as_person(&format!("approve {id}")).fails("someone is using");
    w.tmux(&["select-window", "-t", &w.bystander]);

    lead.ask("reading", false);
    w.tmux(&["send-keys", "-t", &lead.pane, "x"]);
    w.as_person(&format!("approve {id}")).fails("no key was sent");
    lead.ask("reading", true);
    eventually("it reads", || !lead.input().is_empty());
    assert_eq!(lead.input(), "x");
}

#[test]
fn a_request_that_waits_behind_another_gets_no_key() {
    let w = World::new();
    let agent = w.called("api", "status");
    agent.open_dialog("Bash", json!({"command": "halt"}));
    agent.hook("PermissionRequest", json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    agent.ask("forms", json!([form("x", "halt").replace(" · from the x agent", "")]));
    w.configure(ON);
    let record: Value =
        serde_json::from_slice(&std::fs::read(&w.files(".claude/supervise/agents")[0]).unwrap()).unwrap();
    w.as_person(&format!("approve {}", record["said"]["asks"][1]["id"])).fails("comes first");
    assert!(agent.is_untouched());
}

#[test]
fn no_key_is_sent_if_another_request_is_shown_at_the_last_look() {
    let w = World::with_config(ON);
    let (lead, id) = lead_with_relayed_request(&w);
    lead.ask("forms", json!([form("alpha", "make"), form("alpha", "halt")]));
    let go_on = format!(
        "$tmux send-keys -t {0} x; until $tmux capture-pane -p -t {0} | grep -q halt; do :; done",
        lead.pane
    );
    w.before_tmux_script("cursor_flag", &once(&go_on));
    w.as_person(&format!("approve {id}")).fails("another request");
    assert_eq!(lead.input(), "x");
}

#[test]
fn no_key_is_sent_once_a_person_has_begun_to_answer_after_the_command_did() {
    let w = World::with_config(ON);
    let (lead, id) = lead_with_relayed_request(&w);
    let first = form("alpha", "make");
    lead.ask("forms", json!([first, first.replace("❯ 1.", "  1.").replace("  3.", "❯ 3.")]));
    let go_down = format!(
        "$tmux send-keys -t {0} j; until $tmux capture-pane -p -t {0} | grep -q '^   1. Yes'; do :; done",
        lead.pane
    );
    let lock = format!("~/.claude/supervise/locks/channel-{}", lead.agent_id());
    let has_begun = format!("[ -e {lock} ] && ps -o args= -p $PPID | grep -q approve");
    w.before_tmux("*list-panes*", &format!("{has_begun} && {}", once(&go_down)));
    w.as_person(&format!("approve {id}")).fails("someone has begun");
    assert_eq!(lead.input(), "j");
}

#[test]
fn a_teammates_next_request_does_not_take_the_answer_to_its_last() {
    let w = World::with_config(ON);
    let lead = w.called("api", "status");
    let (alpha, id) = asking(&w, &lead, "alpha");
    alpha.hook("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "halt"}}));
    lead.ask("forms", json!([form("alpha", "halt")]));
    w.as_person(&format!("approve {id}")).fails("no request");
    assert!(lead.is_untouched());
}

#[test]
fn a_request_whose_hook_was_killed_is_answered_by_one_key() {
    let w = World::with_config(ON);
    let agent = w.called("api", "status");
    let id = agent.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    agent.ask("forms", vec![form("x", "make").replace(" · from the x agent", ""); 2]);
    w.kill(w.hook_of(&id));
    w.as_person(&format!("approve {id}")).fails("not seen to close");
    assert_eq!(agent.input(), "1");
}

#[test]
fn no_key_is_sent_to_a_dialog_that_keeps_changing() {
    let w = World::with_config(ON);
    let (lead, id) = lead_with_relayed_request(&w);
    // Each listing by the command finds another number at the end of the second option.
    let redraw = format!(
        r#"ps -o args= -p $PPID | grep -q approve && printf '\0337\033[8;25H%s\0338' $$ >{} &&
        until $tmux capture-pane -p -t {} | grep -q $$; do :; done"#,
        w.format(&lead.pane, "#{pane_tty}"),
        lead.pane
    );
    w.before_tmux("*list-panes*", &redraw);
    w.as_person(&format!("approve {id}")).fails("keeps changing");
    assert!(lead.is_untouched());
}

#[test]
fn no_key_is_sent_to_a_program_that_has_come_in_front_of_the_dialog() {
    let w = World::with_config(ON);
    let (lead, id) = lead_with_relayed_request(&w);
    lead.cover_at_the_last_look();
    assert_eq!(w.as_person(&format!("approve {id}")).code, 1);
    assert_eq!(lead.keys_of_cover(), "");
}

#[test]
fn a_secretary_that_may_approve_cannot_tell_the_client_not_to_ask_again() {
    let w = World::with_config(ON);
    let (secretary, worker) = (w.called("desk", "inbox"), w.called("api", "status"));
    w.as_person("secretary desk").ok();
    let id = worker.request(make_with_offer());
    // No command shows an agent the offer, so this one speaks to the engine directly.
    let always = "Bash(make:*) for this session";
    let action =
        json!({"kind": "answer", "request": id, "decision": "approve", "reason": "", "always": always});
    secretary.run(&w.remote_call(action, json!({"dry_run": false})), "").ok();
    assert!(w.read("reply").contains("only a person can tell the client"), "{}", w.read("reply"));
    secretary.run(&format!("supervise approve {id}"), "").ok();
    assert_eq!(worker.decision(), json!({"behavior": "allow"}));
}

#[test]
fn no_agent_unseats_the_secretary_that_a_person_named() {
    let w = World::with_config(ON);
    let (secretary, rival) = (w.called("desk", "status"), w.called("rival", "status"));
    w.as_person("secretary desk").ok();
    for words in ["secretary rival", "secretary --clear"] {
        rival.run(&format!("supervise {words}"), "").fails("a person has named");
    }
    assert_eq!(rival.run("supervise stop desk", "").code, 1);
    assert!(w.agent(&secretary.pane)["secretary"] == true && secretary.is_untouched());
}
