//! A message arrives once, and only at its receiver, whatever the receiver or the machine is doing.

use std::fs::File;

use crate::delivery::{SPOOL, drains, queue, secretary, send, waits_for};
use crate::support::*;

fn hold_lock(w: &World, name: &str) -> File {
    let lock = File::create(w.path(".claude/supervise/locks").join(name)).unwrap();
    lock.lock().unwrap();
    lock
}

fn times_sent(w: &World) -> usize {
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
fn an_agent_that_ends_while_its_message_is_being_claimed_leaves_it_out_of_its_shell() {
    let w = World::new();
    let agent = secretary(&w, "");
    agent.ask("draft", "wait");
    send(&w, "note");
    let lock = hold_lock(&w, "spool");
    agent.ask("draft", "");
    eventually("the claim begins", || w.read(".claude/supervise/queue/secretary.json").contains("is_typed"));
    agent.exit(1);
    w.sees(&agent.pane, "ready>");
    drop(lock);
    w.logs("message.returned");
    assert!(!w.screen(&agent.pane).contains("note") && times_sent(&w) == 0);
}

/// Has the watcher choose its way to this secretary, and then wait with its claim until the result is dropped.
fn hold_claim(w: &World, agent: &Fake) -> File {
    agent.show("busy", "busy");
    w.becomes(&agent.pane, "working");
    w.await_pass();
    send(w, "note");
    let lock = hold_lock(w, "spool");
    agent.show("ready", "idle");
    eventually("the claim begins", || w.read(".claude/supervise/queue/secretary.json").contains("is_typed"));
    lock
}

#[test]
fn a_message_whose_way_has_changed_while_it_was_being_claimed_is_claimed_again() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    let lock = hold_claim(&w, &agent);
    agent.ask("session_fields", json!({"messagingSocketPath": null}));
    std::fs::remove_file(w.path(&format!("fake/{}.inbox", agent.id))).unwrap();
    drop(lock);
    drains(&w);
    assert!(agent.prompts().len() == 1 && !w.log().contains("way=inbox"));
}

#[test]
fn an_agent_that_is_suspended_during_the_last_look_is_sent_nothing() {
    let w = World::new();
    let agent = w.claude_without_job_control("status");
    w.tmux(&["rename-window", "-t", &agent.pane, "secretary"]);
    let lock = hold_claim(&w, &agent);
    let suspend = format!("kill -STOP {0}; until ps -o stat= -p {0} | grep -q T; do :; done", agent.pid);
    let is_claimed = format!("ls ~/{SPOOL}/.inflight 2>/dev/null | grep -q .");
    w.before_tmux_script("cursor_flag", &format!("{is_claimed} && {}", once(&suspend)));
    drop(lock);
    waits_for(&w, "suspended");
    w.logs("message.returned");
    assert_eq!(times_sent(&w), 0);
}

#[test]
fn the_screen_of_a_program_in_front_of_the_agent_is_not_read_as_the_agents() {
    let w = World::new();
    let agent = secretary(&w, "");
    w.tmux(&["resize-window", "-t", &agent.pane, "-x60", "-y5"]);
    agent.cover();
    agent.ask("screen", "busy");
    send(&w, "note");
    waits_for(&w, "an input box to show");
    assert_eq!(agent.keys_of_cover(), "");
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
fn a_message_that_takes_the_place_of_a_withdrawn_one_goes_its_own_way() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    agent.show("busy", "busy");
    w.becomes(&agent.pane, "working");
    w.await_pass();
    let first = w.run(&["send", "--to", &agent.pane, "withdrawn"]).ok();
    w.run(&["send", "--raw", "--to", &agent.pane, "/compact"]).ok();
    w.await_pass();
    w.before_tmux_script("cursor_flag", &once(&format!("rm ~/.claude/spool/*/*{}*", first.trim())));
    agent.show("ready", "idle");
    eventually("one arrives", || !agent.prompts().is_empty());
    assert_eq!(agent.prompts(), ["/compact"]);
}

#[test]
fn a_placeholder_that_shows_late_or_again_is_not_taken_for_our_paste() {
    let ours = "ours ".repeat(200);
    for shows_at_first in [false, true] {
        let w = World::new();
        let agent = secretary(&w, "status stubborn");
        send(&w, &ours);
        eventually("it is pasted", || agent.input().ends_with("\x1b[201~"));
        if shows_at_first {
            agent.ask("draft", &*ours);
            eventually("it is taken for ours, or has shown too late", || {
                agent.input().contains('\r')
                    || queue(&w)[0]["waits_for"].to_string().contains("clear the input")
            });
        }
        // In a turn, a lost copy is not sent again.
        agent.ask("status", "busy");
        agent.ask("draft", "");
        w.stays("the box is empty", if shows_at_first { 0 } else { 3500 }, || queue(&w).len() == 1);
        let keys = agent.input();
        agent.ask("draft", "their".repeat(200));
        agent.ask("status", "idle");
        waits_for(&w, "clear the input box");
        assert_eq!(agent.input(), keys);
    }
}

#[test]
fn tmux_refuses_the_paste_and_the_enter_once_the_agent_has_left_the_foreground() {
    for (pattern, signal_name) in [("*'-r -p -b'*", "KILL"), ("*'-r -p -b'*", "STOP"), ("*'-r  -b'*", "KILL")]
    {
        let w = World::new();
        let agent = secretary(&w, "");
        let wait = format!("until $tmux capture-pane -p -t {} | grep -q 'ready>'; do :; done", agent.pane);
        w.before_tmux(pattern, &format!("kill -{signal_name} {}; {wait}; touch ~/raced", agent.pid));
        send(&w, "note");
        eventually("the race is run", || w.path("raced").exists());
        waits_for(&w, "its receiver");
        let screen = w.screen(&agent.pane);
        let after_prompt = screen.split_once("ready>").unwrap().1;
        assert!(!after_prompt.contains("note") && !after_prompt.contains("ready>"), "{screen}");
    }
}

#[test]
fn a_persons_long_paste_that_has_replaced_ours_is_not_submitted() {
    let w = World::new();
    let agent = secretary(&w, "drops-enter");
    send(&w, &"ours ".repeat(200));
    eventually("the first Enter is lost", || agent.input().contains('\r'));
    let lock = hold_lock(&w, "drain");
    let (pane, theirs) = (agent.pane.as_str(), "theirs ".repeat(200));
    w.tmux(&[
        "send-keys",
        "-t",
        pane,
        "C-u",
        ";",
        "set-buffer",
        &theirs,
        ";",
        "paste-buffer",
        "-dp",
        "-t",
        pane,
    ]);
    w.sees(pane, "[Pasted text #2");
    drop(lock);
    waits_for(&w, "clear the input box");
    assert!(!agent.prompts().concat().contains("theirs"));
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
fn tmux_refuses_a_paste_once_anything_about_the_pane_has_changed_since_the_look() {
    let changes = [
        "$tmux copy-mode -t $pane",
        "$tmux select-pane -d -t $pane",
        "$tmux send-keys -t $pane x; until $tmux capture-pane -p -t $pane | grep -q 'manual mode'; do :; done",
        "until [ $($tmux display -p -t $pane '#{pane_current_command}') = cat ]; do :; done",
    ];
    for change in changes {
        let w = World::new();
        let agent = secretary(&w, "");
        if change.contains("= cat") {
            w.own(agent.ask("put_in_front", "~/once").as_u64().unwrap() as u32);
        }
        w.before_tmux("*'-r -p -b'*", &format!("pane={}; {}", agent.pane, once(change)));
        send(&w, "note");
        w.logs("the pane has just changed");
        assert_eq!(times_sent(&w), 0, "{change}");
    }
}

#[test]
fn tmux_refuses_a_paste_into_a_pane_that_has_died_and_looks_as_it_did() {
    let w = World::new();
    // A dead pane is named after its command, hides its cursor, and in newer versions need show no notice.
    w.tmux(&["set", "-g", "remain-on-exit", "on", ";", "set", "-gq", "remain-on-exit-format", ""]);
    w.tmux(&["set-environment", "-g", "FAKE_ID", "dying"]);
    let agent = w.adopt("dying".into(), w.pane("exec python3 -SE ~/fake/claude"));
    w.tmux(&["rename-window", "-t", &agent.pane, "secretary"]);
    agent.ask("print", "\x1b[?25l");
    agent.ask("screen", "ready");
    let is_dead = format!("[ $($tmux display -p -t {} '#{{pane_dead}}') = 1 ]", agent.pane);
    w.before_tmux("*'-r -p -b'*", &once(&format!("kill -9 {}; until {is_dead}; do :; done", agent.pid)));
    send(&w, "note");
    w.logs("the pane has just changed");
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
