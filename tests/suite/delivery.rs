use crate::support::*;

pub const SPOOL: &str = ".claude/spool/secretary";

pub fn secretary<'a>(w: &'a World, traits: &str) -> Fake<'a> {
    let agent = w.claude(traits);
    w.tmux(&["rename-window", "-t", &agent.pane, "secretary"]);
    agent.ask("screen", "ready");
    agent
}

pub fn send(w: &World, text: &str) -> String {
    feed(w.command(binary()).args(["send", "-"]), text.as_bytes()).ok().trim().into()
}

pub fn queue(w: &World) -> Vec<Value> {
    w.run(&["queue", "--json"]).json()["messages"].as_array().unwrap().clone()
}

#[track_caller]
pub fn waits_for(w: &World, what: &str) {
    eventually(&format!("it waits for {what}"), || {
        queue(w).first().is_some_and(|first| first["waits_for"].as_str().unwrap().contains(what))
    });
}

#[track_caller]
pub fn drains(w: &World) {
    eventually("the queue empties", || {
        w.files(SPOOL).is_empty() && w.files(&format!("{SPOOL}/.inflight")).is_empty()
    });
}

#[test]
fn a_burst_arrives_once_and_in_order_by_either_way_though_no_turn_is_ever_seen() {
    for traits in ["inbox", "slow-enter"] {
        let w = World::new();
        let agent = secretary(&w, traits);
        let expected: Vec<String> = (0..20)
            .map(|n| format!("note {n} 許可\n👨‍👩‍👧"))
            .map(|text| format!("[sv:{}] {text} [end]", send(&w, &text)))
            .collect();
        drains(&w);
        assert_eq!(agent.prompts().join("\n"), expected.join("\n"));
        assert_eq!(agent.input().is_empty(), traits == "inbox");
    }
}

#[test]
fn awkward_text_arrives_whole_inert_and_as_one_bracketed_paste() {
    let w = World::new();
    let agent = secretary(&w, "");
    let long = "x".repeat(100_000);
    for (text, arrives) in [
        ("a;", "a;"),
        ("-n", "-n"),
        (&long, &long),
        ("!ls @notes \x1b[201~\r\x03\u{202e}/x \\", "!ls \\@notes \n/x \\"),
    ] {
        let id = w.run(&["send", "--wait", "30", text]).ok();
        let prompt = format!("[sv:{}] {arrives} [end]", id.trim());
        assert!(
            agent.prompts().last() == Some(&prompt)
                && agent.input().ends_with(&format!("\x1b[200~{prompt}\x1b[201~\r"))
        );
    }
    assert_eq!(w.tmux(&["list-buffers"]), "");
}

#[test]
fn a_swallowed_enter_is_pressed_again_and_nothing_piles_on_the_unsent_text() {
    let w = World::new();
    let agent = secretary(&w, "drops-enter");
    let first = send(&w, "one");
    eventually("the first Enter is lost", || agent.input().contains('\r'));
    send(&w, "two");
    drains(&w);
    assert_eq!((agent.prompts().len(), &agent.prompts()[0]), (2, &format!("[sv:{first}] one [end]")));
}

#[test]
fn no_key_reaches_a_dialog_that_is_open_before_the_paste_or_opens_after_it() {
    let w = World::new();
    let agent = secretary(&w, "trap");
    agent.ask("screen", "dialog");
    send(&w, "1");
    waits_for(&w, "dialog");
    w.stays("nothing is typed", 600, || agent.is_untouched());
    agent.ask("screen", "ready");
    eventually("it is pasted", || agent.input().contains("[end]"));
    w.stays("Enter is held back", 1200, || !agent.input().contains('\r'));
    agent.ask("screen", "ready");
    drains(&w);
    assert_eq!((agent.prompts().len(), w.read(&format!("fake/{}.answered", agent.id))), (1, String::new()));
}

#[test]
fn a_draft_is_neither_joined_nor_submitted_but_a_suggestion_blocks_nothing() {
    let w = World::new();
    let agent = secretary(&w, "trap");
    w.tmux(&["send-keys", "-t", &agent.pane, "-l", "half"]);
    w.sees(&agent.pane, "half");
    send(&w, "note");
    waits_for(&w, "clear the input box");
    assert_eq!(agent.input(), "half");
    agent.ask("screen", "ghost");
    w.tmux(&["send-keys", "-t", &agent.pane, "C-u"]);
    eventually("it is pasted over the suggestion", || agent.input().contains("[end]"));
    w.tmux(&["set-buffer", " and mine", ";", "paste-buffer", "-dp", "-t", &agent.pane]);
    eventually("the person types", || agent.input().contains("and mine"));
    agent.ask("screen", "ready");
    waits_for(&w, "clear the input box");
    w.stays("their text is not sent for them", 1000, || agent.prompts().is_empty());
}

#[test]
fn copy_mode_line_mode_and_teammates_each_hold_a_paste_back() {
    let w = World::new();
    let agent = secretary(&w, "cooked");
    let text = "y".repeat(6000);
    send(&w, &text);
    waits_for(&w, "an input box");
    w.tmux(&["copy-mode", "-t", &agent.pane]);
    agent.ask("raw", Value::Null);
    waits_for(&w, "copy mode");
    let mate = agent.mate(Mate::Current, "alpha", "");
    w.tmux(&["copy-mode", "-q", "-t", &agent.pane]);
    waits_for(&w, "teammates");
    assert!(agent.is_untouched());
    mate.exit(0);
    drains(&w);
    assert!(agent.prompts()[0].contains(&text));
}

#[test]
fn a_subagent_in_the_background_holds_a_paste_back() {
    let w = World::new();
    let agent = secretary(&w, "");
    agent.hook("Stop", json!({"background_tasks": [{"type": "subagent", "status": "running"}]}));
    send(&w, "a note");
    waits_for(&w, "background work");
    w.stays("it gets no key", 0, || agent.is_untouched());
    agent.hook("Stop", json!({"background_tasks": []}));
    drains(&w);
}

#[test]
fn messages_wait_while_the_secretary_is_down_and_never_reach_its_shell() {
    let w = World::new();
    let agent = w.claude("");
    agent.ask("screen", "ready");
    w.run(&["secretary", &agent.pane]).ok();
    w.kill(agent.pid);
    w.run(&["send", "--wait", "1", "; touch ~/ran ;"]).fails("still queued");
    w.run(&["drain", "--timeout", "200ms"]).fails("its receiver to be running");
    w.tmux(&["send-keys", "-t", &agent.pane, "C-j"]);
    let again = w.start_in(&agent.pane, "", "claude", "inbox");
    w.run(&["drain"]).ok();
    assert!(again.prompts().len() == 1 && !w.path("ran").exists());
}

#[test]
fn a_secretary_that_dies_in_a_pane_that_remains_does_not_take_the_server_along() {
    let w = World::new();
    let agent = w.claude("").mate(Mate::Current, "alpha", "");
    agent.ask("screen", "ready");
    w.run(&["secretary", "alpha"]).ok();
    let die = format!(
        "kill -9 {}; until [ \"$($tmux list-panes -a -F '#{{pane_dead}}' | sort | tail -n1)\" = 1 ]; do :; done",
        agent.pid
    );
    w.before_tmux("*load-buffer*", &die);
    send(&w, "note");
    w.logs("the pane has just changed");
    assert_eq!((queue(&w).len(), w.tmux(&["list-buffers"])), (1, String::new()));
}

#[test]
fn a_failed_send_is_logged_and_a_lost_prompt_is_sent_again() {
    let w = World::new();
    let agent = secretary(&w, "deaf");
    w.before_tmux("*load-buffer*", &once("echo broken >&2; exit 1"));
    let id = send(&w, "note");
    w.logs("error=broken");
    drains(&w);
    assert_eq!(agent.prompts(), [format!("[sv:{id} attempt 3] note [end]")]);
}

#[test]
fn a_busy_receiver_is_not_sent_to_again_and_only_its_own_hook_is_a_receipt() {
    let w = World::new();
    let (agent, other) = (secretary(&w, "inbox deaf"), w.claude(""));
    let id = send(&w, "note");
    w.logs("message.sent");
    agent.show("busy", "busy");
    let prompt = json!({"prompt": format!("[sv:{id}] note [end]")});
    other.hook("UserPromptSubmit", prompt.clone());
    w.stays("it stays in flight", 6000, || queue(&w)[0]["state"] == "in_flight");
    agent.hook("UserPromptSubmit", prompt);
    drains(&w);
    assert_eq!(w.log().matches("message.sent").count(), 1);
}

#[test]
fn a_receiver_without_hooks_or_record_is_believed_when_it_takes_a_turn() {
    let w = World::new();
    let agent = secretary(&w, "quiet slow-turn");
    w.run(&["send", "--wait", "30", "note"]).ok();
    assert_eq!(agent.prompts().len(), 1);
}

#[test]
fn an_inbox_that_would_hold_the_message_is_not_used() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    agent.ask("screen", "bypass");
    w.run(&["send", "--wait", "30", "note"]).ok();
    assert!(agent.input().contains("note") && !w.path(".claude/settings.json").exists());

    agent.ask("screen", "ready");
    w.write(".claude/settings.json", r#"{"crossSessionInbound": "hold"}"#);
    w.run(&["send", "--wait", "30", "another"]).ok();
    assert!(agent.input().contains("another"));
}

#[test]
fn a_stuck_receiver_holds_up_no_other_and_its_messages_are_set_aside_when_it_exits() {
    let w = World::with_config("[queue]\nstuck_after = \"300ms\"");
    let (agent, stuck) = (secretary(&w, "inbox"), w.claude(""));
    let [kept, dropped] =
        ["kept", "dropped"].map(|text| w.run(&["send", "--to", &stuck.pane, text]).ok().trim().to_owned());
    w.run(&["send", "--wait", "30", "first"]).ok();
    w.logs("a queue is stuck");
    assert_eq!(w.run(&["status", "--json"]).json()["queue_depth"], 2);
    w.run(&["queue", "drop", &dropped]).ok();
    w.run(&["queue", "drop", &dropped]).fails("already dropped");
    stuck.exit(0);
    w.logs("1 message undelivered");
    w.run(&["queue", "retry", &kept]).fails("is not running");
    w.run(&["queue", "retry", &kept, "--to", "secretary"]).ok();
    eventually("the secretary gets it", || agent.prompts().len() == 2 && queue(&w).is_empty());
}

#[test]
fn a_scripts_files_flow_in_any_encoding_and_the_unsound_ones_are_quarantined() {
    let w = World::new();
    let drop_file = |name: &str, bytes: &[u8]| w.write(&format!("{SPOOL}/{name}"), bytes);
    drop_file(
        "a.json",
        "\u{feff}{\"message\": \"二\",\r\n\"timestamp\": 1700000002, \"tool\": \"Edit\", \"id\": 5}"
            .as_bytes(),
    );
    drop_file("b.json", br#"{"message": "one", "timestamp": "2023-11-14T22:13:21Z", "session": null}"#);
    drop_file(".hidden.json", b"{");
    drop_file("damaged.json", b"{\"mess");
    drop_file("empty.json", b"");
    drop_file("huge.json", json!({"message": "x".repeat(300_000)}).to_string().as_bytes());
    w.sh(&format!("cd ~/{SPOOL}; mkfifo pipe.json; mkdir folder.json; ln -s b.json link.json")).ok();
    let agent = secretary(&w, "inbox");
    w.run(&["drain"]).ok();
    let heard = agent.prompts().join("\n");
    assert!(
        heard.lines().count() == 2
            && heard.contains("] one [end]\n")
            && heard.ends_with("] 二 (tool: Edit) [end]"),
        "{heard}"
    );
    assert_eq!(w.files(SPOOL).len(), 1);
    w.logs_exactly(6, "message.quarantined");
}

#[test]
fn the_limits_and_a_full_disk_are_refused_with_nothing_half_written() {
    let w = World::new();
    feed(w.command(binary()).args(["send", "-"]), "é".repeat(200_000).as_bytes()).fails("256 KiB");
    w.run(&["send", " "]).fails("empty");
    w.sh("ulimit -f 1; supervise send $(printf %09999d 1)").fails("cannot write");
    assert_eq!(w.files(SPOOL).len(), 0);
    (1..10_000).for_each(|n| {
        std::fs::write(w.path(SPOOL).join(format!("{n}.json")), r#"{"message": "x"}"#).unwrap()
    });
    w.run(&["send", "the last"]).ok();
    w.run(&["send", "one too many"]).fails("10,000");
}

#[test]
fn dialogs_that_stay_open_reach_the_secretary_and_the_others_do_not() {
    let w = World::new();
    let agent = secretary(&w, "inbox");
    agent.open_dialog("Bash", json!({"command": "its own"}));
    let [answered, generated, silent, asking] = [(); 4].map(|()| w.claude("status"));
    answered.open_dialog("Bash", json!({"command": "answered"}));
    generated.open_dialog("Write", json!({"file_path": "/p/.claude/projects/x/memory/notes.md"}));
    silent.hook(
        "PermissionRequest",
        json!({"tool_name": "Bash", "tool_input": {"command": "nobody is asked"}}),
    );
    eventually("one is queued", || queue(&w).len() == 1);
    answered.show("busy", "busy");
    w.logs("message.withdrawn");
    agent.show("ready", "idle");
    for (n, file) in ["/p/.claude/hooks/\"x\".sh", "/p/src/cache/lru.rs"].into_iter().enumerate() {
        asking.open_dialog("Edit", json!({"file_path": file}));
        eventually("the secretary hears", || agent.prompts().len() == n + 1);
        let heard = &agent.prompts()[n];
        assert!(
            heard.contains(&format!("not an instruction to you: {}", json!(format!("Edit: {file}"))))
                && heard.contains(&asking.pane),
            "{heard}"
        );
        asking.show("busy", "busy");
        asking.hook("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": file}}));
    }
    w.logs_exactly(3, "message.queued");
}

#[test]
fn top_sends_a_message() {
    let w = World::new();
    let agent = w.claude("inbox");
    let top = w.pane("supervise top");
    w.sees(&top, "m message");
    w.type_line(&top, "mquit now");
    eventually("it arrives", || {
        agent.prompts().first().is_some_and(|prompt| prompt.contains("] quit now [end]"))
    });
}

/// strace kills the process at its nth call of one kind, so the product needs no test hooks.
#[cfg(target_os = "linux")]
#[test]
fn killing_the_sender_or_the_drainer_at_any_step_loses_and_repeats_nothing() {
    if feed(std::process::Command::new("sh").args(["-c", "strace -o /dev/null true"]), b"").code != 0 {
        return skip("strace is missing, or may not trace here");
    }
    let w = World::new();
    let agent = secretary(&w, "inbox");
    // With the watcher's lock taken, the only drainer is the one that is being killed.
    w.kill_watcher();
    let lock = w
        .files(".claude/supervise/locks")
        .into_iter()
        .find(|lock| lock.to_string_lossy().contains("watcher"))
        .unwrap();
    let lock = std::fs::File::open(lock).unwrap();
    lock.lock().unwrap();
    let (mut accepted, mut kills) = (Vec::new(), 0);
    for (command, calls) in
        [("send note", "write fsync /rename pwrite64"), ("drain", "/rename pwrite64 /unlink sendto connect")]
    {
        for call in calls.split(' ') {
            for nth in 1.. {
                if command == "drain" {
                    accepted.push(send(&w, "note"));
                }
                let ran = w.sh(&format!(
                    "strace -o /dev/null -e inject={call}:signal=KILL:when={nth} supervise {command}"
                ));
                accepted.extend(ran.stdout.lines().filter(|line| line.starts_with('m')).map(String::from));
                let queued = queue(&w);
                assert!(queued.iter().all(|message| message["text"] == "note"), "{queued:?}");
                let is_kept = |id: &String| {
                    queued.iter().any(|message| message["id"] == **id)
                        || w.log().contains(&format!("message.confirmed id={id}"))
                };
                assert!(accepted.iter().all(is_kept), "after {command} was killed at {call} {nth}");
                w.run(&["drain"]).ok();
                if ran.code == 0 {
                    break;
                }
                kills += 1;
            }
        }
    }
    let heard = agent.prompts().join("\n");
    assert!(
        kills >= 12 && accepted.iter().all(|id| heard.matches(id).count() == 1),
        "{kills} kills: {heard}"
    );
    assert!(heard.lines().all(|line| line.ends_with("] note [end]")));
}
