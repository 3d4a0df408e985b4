//! A message arrives once, and only at its receiver, whatever the receiver or the machine is doing.

use std::fs::File;

use crate::delivery::{SPOOL, drains, queue, secretary, send, waits_for};
use crate::support::*;

pub fn hold_lock(w: &World, name: &str) -> File {
    let lock = File::create(w.path(".claude/supervise/locks").join(name)).unwrap();
    lock.lock().unwrap();
    lock
}

pub fn times_sent(w: &World) -> usize {
    w.log().matches("message.sent").count()
}

#[test]
fn a_suspended_receiver_is_shown_as_such_and_gets_its_message_when_it_resumes() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    agent.show("busy", "busy");
    signal(agent.pid, Signal::STOP);
    w.becomes(&agent.pane, "unknown");
    assert!(w.agent(&agent.pane)["reason"].as_str().unwrap().contains("suspended"));
    send(&w, "note");
    waits_for(&w, "suspended");
    w.type_line(&agent.pane, "fg");
    agent.show("ready", "idle");
    drains(&w);
    assert_eq!((agent.prompts().len(), times_sent(&w)), (1, 1));
}

#[test]
fn a_copy_that_is_unread_or_queued_by_the_client_is_not_sent_again() {
    let cases =
        [("inbox", false, "to read it"), ("inbox holds", true, "to run it"), ("", false, "to read the keys")];
    let run = |(traits, is_reading, waits): (&str, bool, &str)| {
        let w = World::new();
        let agent = secretary(&w, traits);
        agent.ask("reading", is_reading);
        send(&w, "note");
        waits_for(&w, waits);
        w.stays("there is one copy", 8000, || times_sent(&w) == 1 && queue(&w)[0]["state"] == "in_flight");
        if !is_reading {
            agent.ask("reading", true);
            drains(&w);
            assert_eq!(agent.prompts().len(), 1);
        }
    };
    std::thread::scope(|scope| cases.into_iter().for_each(|case| drop(scope.spawn(move || run(case)))));
}

#[test]
fn after_five_lost_attempts_a_message_is_set_aside_with_an_alert_and_can_be_retried() {
    let w = World::new();
    let agent = w.claude("inbox stone-deaf");
    let id = w.run(&["send", "--to", &agent.pane, "note"]).ok().trim().to_owned();
    (1..=5).for_each(|attempt| w.logs(&format!("way=inbox attempt={attempt}")));
    w.logs("text=\"set aside 1 message");
    assert_eq!((&queue(&w)[0]["state"], times_sent(&w)), (&json!("set_aside"), 5));
    w.run(&["queue", "retry", &id]).ok();
    eventually("it goes to the same receiver", || times_sent(&w) == 6);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_inbox_holds_up_nothing_else() {
    let w = World::with_config("[teams]\norphan_grace = \"100ms\"");
    let (agent, lead) = (secretary(&w, "inbox"), w.claude(""));
    let mate = lead.mate(Mate::Current, "alpha", "");
    let inbox = w.path(&format!("fake/{}.inbox", agent.id));
    std::fs::remove_file(&inbox).unwrap();
    let listener = std::os::unix::net::UnixListener::bind(&inbox).unwrap();
    rustix::net::listen(&listener, 0).unwrap();
    let _filling = std::os::unix::net::UnixStream::connect(&inbox).unwrap();
    send(&w, "note");
    waits_for(&w, "inbox, which is full");
    w.kill(lead.pid);
    eventually("another team's orphan goes", || mate.is_gone());
    // An attempt counts from its claim until the full inbox has turned it away.
    eventually("no attempt is held against it", || queue(&w)[0]["attempts"] == 0);
    assert_eq!(agent.input(), "");
}

#[test]
fn the_inbox_of_an_agent_whose_state_is_unknown_is_not_used() {
    let w = World::new();
    let agent = secretary(&w, "inbox quiet");
    agent.show("blank", "a new word");
    w.becomes(&agent.pane, "unknown");
    w.await_pass();
    send(&w, "note");
    w.stays("it waits", 500, || times_sent(&w) == 0);
}

#[test]
fn an_agent_with_two_queues_gets_one_prompt_at_a_time_and_the_oldest_first() {
    let w = World::new();
    let agent = w.claude("");
    agent.ask("screen", "busy");
    agent.hook("UserPromptSubmit", json!({"prompt": "work"}));
    let to_it = |text: &str| w.run(&["send", "--to", &agent.pane, text]).ok().trim().to_owned();
    let first = to_it("one");
    w.tmux(&["rename-window", "-t", &agent.pane, "secretary"]);
    let ids = [first, send(&w, "two"), to_it("three")];
    agent.ask("screen", "ready");
    agent.hook("Stop", json!({}));
    eventually("all arrive", || queue(&w).is_empty());
    let expected = [0, 1, 2].map(|n| format!("[sv:{}] {} [end]", ids[n], ["one", "two", "three"][n]));
    assert_eq!(agent.prompts(), expected);
}

#[test]
fn an_agent_that_is_being_stopped_is_sent_nothing() {
    let w = World::new();
    let agent = w.claude("inbox stubborn");
    agent.show("busy", "busy");
    w.run(&["send", "--to", &agent.pane, "note"]).ok();
    std::thread::scope(|scope| {
        scope.spawn(|| w.run(&["stop", &agent.pane]).ok());
        eventually("Ctrl-C arrives", || !agent.input().is_empty());
        agent.show("ready", "idle");
    });
    w.logs("1 message undelivered");
    assert!(agent.prompts().is_empty());
}

#[test]
fn an_orphan_whose_turn_ends_is_stopped_and_not_given_another() {
    let w = World::with_config("[teams]\norphan_grace = \"0s\"");
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "inbox");
    mate.ask("status", "busy");
    w.run(&["send", "--to", "alpha", "note"]).ok();
    w.kill(lead.pid);
    w.logs("member.orphaned");
    mate.ask("status", "idle");
    w.logs("1 message undelivered");
    assert_eq!(times_sent(&w), 0);
}

#[test]
fn an_orphan_is_sent_nothing_while_its_stop_is_still_being_stored() {
    let w = World::with_config("[teams]\norphan_grace = \"0s\"");
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "inbox");
    mate.ask("status", "busy");
    w.run(&["send", "--to", "alpha", "note"]).ok();
    let file = format!(".claude/supervise/stops/{}.json", mate.agent_id());
    w.write(&file, "");
    let lock = File::open(w.path(&file)).unwrap();
    lock.lock().unwrap();
    w.kill(lead.pid);
    w.logs("member.orphaned");
    mate.ask("status", "idle");
    w.logs("it stayed locked");
    assert!(!w.log().split("it stayed locked").next().unwrap().contains("message.sent"));
}

#[test]
fn a_message_on_its_way_holds_the_next_back_and_cannot_be_redirected() {
    let w = World::new();
    let (agent, other) = (w.claude("inbox"), w.claude("inbox"));
    agent.ask("reading", false);
    let id = w.run(&["send", "--to", &agent.pane, "one"]).ok().trim().to_owned();
    w.logs("message.sent");
    w.run(&["send", "--to", &agent.pane, "two"]).ok();
    w.run(&["queue", "retry", &id, "--to", &other.pane]).fails("is on its way");
    w.stays("only the first is sent", 0, || times_sent(&w) == 1);
}

#[test]
fn the_users_own_words_for_an_agent_that_has_gone_pass_only_to_the_secretary_and_in_a_frame() {
    let w = World::with_config("[approvals]\nenabled = true");
    let (agent, secretary) = (w.claude("status"), secretary(&w, "status"));
    agent.show("busy", "busy");
    w.as_person(&format!("send --as-user --to {} 'delete it all'", agent.pane)).ok();
    agent.exit(0);
    eventually("it is set aside", || queue(&w)[0]["state"] == "set_aside");
    let id = queue(&w)[0]["id"].as_str().unwrap().to_owned();
    let lead = w.claude("");
    let _team = ["alpha", "beta"].map(|name| lead.mate(Mate::Current, name, ""));
    secretary
        .run(&format!("supervise queue retry {id} --to {}", secretary.pane), "")
        .fails("no agent may send");
    w.as_person(&format!("queue retry {id} --to demo")).fails("has one receiver");
    w.as_person(&format!("queue retry {id} --to secretary")).ok();
    drains(&w);
    assert_eq!(secretary.prompts(), [format!("[sv:{id}] delete it all [end]")]);
}

#[test]
fn a_message_for_one_agent_does_not_pass_to_the_next_secretary() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    agent.show("busy", "busy");
    w.run(&["send", "--to", &agent.pane, "personal"]).ok();
    w.run(&["send", "--to", "secretary", "official"]).ok();
    agent.exit(0);
    let successor = w.start_in(&agent.pane, "", "claude", "inbox");
    drains(&w);
    w.logs("1 message undelivered");
    let heard = successor.prompts().concat();
    assert!(heard.contains("official") && !heard.contains("personal"), "{heard}");
}

#[test]
fn a_message_that_is_claimed_while_the_queue_is_being_listed_is_listed() {
    let w = World::new();
    let _agent = secretary(&w, "");
    w.kill_watcher();
    w.sh("CODEX_SANDBOX=seatbelt supervise send note").ok();
    let claim = format!("mkdir -p ~/{SPOOL}/.inflight; mv ~/{SPOOL}/*.json ~/{SPOOL}/.inflight 2>/dev/null");
    // The survey's capture is the first, and the queue's own look is the second.
    w.before_tmux("*source-file*", &format!("{} || {{ {claim}; }}", once("true")));
    let listed = w.sh("CODEX_SANDBOX=seatbelt supervise queue --json").json();
    assert_eq!(listed["messages"][0]["text"], "note", "{listed}");
}

#[test]
fn setting_the_clock_back_neither_reorders_nor_stalls_messages() {
    let w = World::new();
    // All that was stored before is an hour ahead once the clock has been set back.
    let ahead = std::time::UNIX_EPOCH.elapsed().unwrap() + std::time::Duration::from_secs(3600);
    let name = format!("{SPOOL}/{:016}-m0123456789.json", ahead.as_micros());
    w.write(&name, r#"{"message": "before"}"#);
    let after = send(&w, "after");
    let agent = secretary(&w, "");
    drains(&w);
    assert_eq!(
        agent.prompts().join("\n"),
        format!("[sv:m0123456789] before [end]\n[sv:{after}] after [end]")
    );

    let lock = hold_lock(&w, "drain");
    agent.ask("draft", "[sv:m0123456780] pasted [end]");
    w.write(
        &format!("{SPOOL}/.inflight/{:016}-m0123456780.json", ahead.as_micros()),
        r#"{"message": "pasted"}"#,
    );
    let record: Value =
        serde_json::from_slice(&std::fs::read(&w.files(".claude/supervise/agents")[0]).unwrap()).unwrap();
    let flight = json!({"receiver": record["process"], "is_typed": true, "attempt": 1, "enters": 0, "last_key": "2999-01-01T00:00:00Z", "waits_for": ""});
    w.write(".claude/supervise/queue/secretary.json", json!({"flight": flight}).to_string());
    drop(lock);
    drains(&w);
    assert_eq!(agent.prompts().last().unwrap(), "[sv:m0123456780] pasted [end]");
}

#[test]
fn plan_mode_closes_the_inbox_only_where_bypass_mode_is_available() {
    for (flag, way) in [("", "inbox"), ("--allow-dangerously-skip-permissions", "paste")] {
        let w = World::new();
        let ((command, id), pane) = (w.fake_command("claude", "inbox"), w.shell());
        w.type_line(&pane, &format!("{command} {flag}"));
        let agent = w.adopt(id, pane);
        agent.ask("screen", "plan");
        agent.hook("Stop", json!({"permission_mode": "plan"}));
        w.run(&["send", "--to", &agent.pane, "--wait", "30", "note"]).ok();
        w.logs(&format!("way={way}"));
    }
}

#[test]
fn a_short_pane_gets_its_message_or_the_queue_names_the_cause() {
    let w = World::with_config("[queue]\nstuck_after = \"300ms\"");
    let agent = secretary(&w, "");
    w.tmux(&["resize-window", "-t", &agent.pane, "-x60", "-y5"]);
    agent.ask("screen", "shorter");
    send(&w, "note");
    waits_for(&w, "too short");
    w.logs("it waits for a taller pane");
    agent.ask("screen", "short");
    drains(&w);
    assert_eq!(agent.prompts().len(), 1);
}

#[test]
fn text_without_colour_that_may_be_a_suggestion_is_left_and_named() {
    let w = World::new();
    let agent = secretary(&w, "");
    agent.ask("draft", "run the tests");
    agent.ask("print", "\x1b[3;3H");
    send(&w, "note");
    waits_for(&w, "NO_COLOR");
    assert!(agent.is_untouched());
}

#[test]
fn a_lead_whose_teammates_were_stopped_is_done_and_can_be_typed_to() {
    let w = World::new();
    let lead = w.claude("status");
    let _mate = lead.mate(Mate::Current, "alpha", "");
    lead.show("ready", "busy");
    lead.hook("Stop", json!({"background_tasks": [{"type": "teammate", "status": "running"}]}));
    w.run(&["stop", "demo"]).ok();
    w.becomes(&lead.pane, "done");
    w.run(&["send", "--to", &lead.pane, "--wait", "30", "note"]).ok();
}

#[test]
fn a_suspended_drain_holds_nothing_up_and_a_held_lock_is_announced() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    agent.show("busy", "busy");
    send(&w, "note");
    let lock = hold_lock(&w, "drain");
    w.logs("text=\"no message can be delivered");
    waits_for(&w, "suspended `supervise drain`");
    assert!(w.run(&["status"]).stderr.contains("no message can be delivered"));
    drop(lock);
    let shell = w.shell();
    w.type_line(&shell, "supervise drain");
    eventually("it runs", || w.format(&shell, "#{pane_current_command}") == "supervise");
    w.tmux(&["send-keys", "-t", &shell, "C-z"]);
    w.sees(&shell, "Stopped");
    agent.show("ready", "idle");
    drains(&w);
}

#[test]
fn ctrl_z_at_a_drain_lets_its_call_of_tmux_finish() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    agent.show("busy", "busy");
    send(&w, "note");
    let tmux = find_program("tmux").display().to_string();
    // Shells clear the signal mask, so this is Python. It gives its whole job a Ctrl-Z.
    let wrapper = format!(
        "#!{}\nimport os, signal, sys\nos.killpg(0, signal.SIGTSTP)\nopen('went-on', 'w')\nos.execv({tmux:?}, sys.argv)\n",
        w.path("bin/python3").display()
    );
    w.write("wrapper", wrapper);
    w.sh("mkdir ~/slow && install ~/wrapper ~/slow/tmux").ok();
    let shell = w.shell();
    w.type_line(&shell, "PATH=~/slow:$PATH supervise drain");
    w.sees(&shell, "Stopped");
    assert!(w.path("project/went-on").exists());
}

#[test]
fn hooks_of_the_users_tmux_that_print_or_fail_change_nothing() {
    let w = World::new();
    let agent = secretary(&w, "");
    for command in
        ["list-panes", "list-clients", "capture-pane", "display-message", "load-buffer", "paste-buffer"]
    {
        w.tmux(&[
            "set-hook",
            "-g",
            &format!("after-{command}"),
            "display -p 'a hook ran' ; select-pane -t %999",
        ]);
    }
    assert_eq!(w.run(&["status", "--json"]).json()["problems"], json!([]));
    w.run(&["send", "--wait", "30", "note"]).ok();
    assert_eq!(agent.prompts().len(), 1);
    w.run(&["stop", &agent.pane]).ok();
}

#[test]
fn a_receipt_that_comes_after_a_message_was_put_back_prevents_the_repeat() {
    let w = World::new();
    let agent = secretary(&w, "inbox stone-deaf");
    let id = send(&w, "note");
    w.logs("message.returned");
    let lock = hold_lock(&w, "drain");
    agent.hook("UserPromptSubmit", json!({"prompt": format!("[sv:{id}] note [end]")}));
    agent.hook("Stop", json!({}));
    let before = times_sent(&w);
    drop(lock);
    drains(&w);
    w.await_pass();
    assert_eq!(times_sent(&w), before);
}

#[test]
fn a_message_that_another_host_has_in_flight_is_left_to_it() {
    let w = World::new();
    let _agent = secretary(&w, "inbox holds");
    send(&w, "note");
    w.logs("message.sent");
    let (_their_watcher, drain) = (hold_lock(&w, "watcher-elsewhere"), hold_lock(&w, "drain"));
    let file = ".claude/supervise/queue/secretary.json";
    let mut progress: Value = serde_json::from_str(&w.read(file)).unwrap();
    progress["flight"]["receiver"]["space"] = "elsewhere".into();
    w.write(file, progress.to_string());
    drop(drain);
    w.stays("it is not taken back", 500, || !w.log().contains("message.returned"));
}
