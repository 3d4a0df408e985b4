//! A receiver or its pane changes between a look and a key, and the message still reaches nothing else.

use std::fs::File;

use crate::delivery::{SPOOL, drains, queue, secretary, send, waits_for};
use crate::delivery_once::{hold_lock, times_sent};
use crate::support::*;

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
    w.logs("message.returned");
    waits_for(&w, "suspended");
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
        w.await_pass();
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
