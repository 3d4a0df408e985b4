//! `ask` and `wait` give the right reply and the right end, and no prompt runs after "no".

use std::process::{Child, Stdio};

use crate::support::*;

fn begin(w: &World, words: &[&str]) -> Child {
    w.command(binary()).args(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn said(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn reply(text: &str) -> Value {
    json!({"type": "assistant", "message": {"id": text, "content": [{"text": text}], "stop_reason": "end_turn"}})
}

fn add_prompt_hook(w: &World) {
    let gate = json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "gate"}]}]}});
    w.write(".claude/settings.json", gate.to_string());
}

#[test]
fn a_reply_that_a_stop_hook_rejects_ends_neither_ask_nor_wait() {
    let w = World::new();
    let agent = w.called("api", "replies slow-turn");
    agent.ask("screen", "ready");
    let mut asking = begin(&w, &["ask", "api", "go", "--timeout", "60"]);
    w.becomes(&agent.pane, "working");
    let mut waiting = begin(&w, &["wait", "api", "--until", "done", "--timeout", "60"]);
    agent.ask("transcribe", reply("rejected"));
    agent.hook("Stop", json!({}));
    w.stays("both wait for the other hook", 700, || {
        asking.try_wait().unwrap().is_none() && waiting.try_wait().unwrap().is_none()
    });
    agent.ask(
        "transcribe",
        json!({"type": "user", "isMeta": true, "message": {"content": "Stop hook feedback:\nred"}}),
    );
    agent.ask("transcribe", json!({"type": "system", "subtype": "stop_hook_summary"}));
    w.run(&["last", "api"]).fails("has given no reply");
    agent.ask("reply", "final");
    assert!(said(asking) == "final\n" && waiting.wait().unwrap().success());
}

#[test]
fn a_short_prompt_is_still_known_when_a_notice_joins_its_turn() {
    let w = World::new();
    let agent = w.called("api", "replies slow-turn");
    let asking = begin(&w, &["ask", "api", "go", "--timeout", "60"]);
    w.becomes(&agent.pane, "working");
    agent.ask("transcribe", json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "<task-notification>"}}));
    agent.ask("reply", "gone");
    assert_eq!(said(asking), "gone\n");
}

#[test]
fn the_prompt_of_an_ask_that_is_interrupted_or_killed_never_goes_in() {
    let w = World::new();
    let agent = w.called("api", "status replies");
    agent.open_dialog("Bash", json!({}));
    for by in [Signal::INT, Signal::KILL] {
        let asking = begin(&w, &["ask", "api", "cancelled"]);
        eventually("it is queued", || w.run(&["queue"]).ok().contains("cancelled"));
        signal(w.own(asking.id()), by);
        assert_eq!(said(asking).contains("is withdrawn"), by == Signal::INT);
    }
    agent.hook("Stop", json!({}));
    agent.show("ready", "idle");
    w.run(&["ask", "api", "wanted", "--timeout", "30"]).ok();
    assert_eq!(agent.prompts(), ["wanted"]);
}

#[test]
fn ask_says_what_has_become_of_a_prompt_that_it_gives_up_on() {
    let w = World::new();
    let (slow, stalled) = (w.called("slow", "replies slow-turn"), w.called("stalled", "status replies"));
    let asking = begin(&w, &["ask", "slow", "long"]);
    w.becomes(&slow.pane, "working");
    signal(w.own(asking.id()), Signal::INT);
    assert!(said(asking).contains("the prompt has gone in"));

    stalled.ask("reading", false);
    let asking = begin(&w, &["ask", "stalled", "pasted"]);
    w.logs_exactly(2, "message.sent");
    signal(w.own(asking.id()), Signal::INT);
    assert!(said(asking).contains("stands unsent in its input box"));
    stalled.ask("reading", true);
    w.sees(&stalled.pane, "pasted");
    w.stays("Enter is not pressed", 600, || stalled.prompts().is_empty());
}

#[test]
fn a_prompt_that_the_users_hook_blocks_is_not_called_delivered() {
    let w = World::new();
    add_prompt_hook(&w);
    let (blocked, _passed) = (w.called("blocked", "status blocks"), w.called("passed", "status"));
    w.run(&["send", "--wait", "30", "--to", "passed", "allowed"]).ok();
    w.run(&["send", "--wait", "30", "--to", "blocked", "forbidden"]).fails("set aside");
    blocked.ask("draft", "");
    w.run(&["ask", "blocked", "forbidden too", "--timeout", "30"]).fails("a prompt hook has blocked it");
    assert_eq!(blocked.prompts().len(), 2);
    let _starting = w.called("starting", "status blocks starts-late");
    w.run(&["send", "--wait", "30", "--to", "starting", "forbidden"]).fails("set aside");
}

#[test]
fn a_turn_is_no_receipt_for_a_first_prompt_whose_hooks_are_yet_to_fire() {
    let w = World::new();
    add_prompt_hook(&w);
    for (name, has_our_hook) in [("slow", true), ("bare", false)] {
        let agent = w.called(name, "quiet stone-deaf");
        let mut sending = begin(&w, &["send", "--wait", "60", "--to", name, "the first"]);
        eventually("Enter is pressed", || agent.input().ends_with('\r'));
        agent.ask("screen", "busy");
        w.becomes(&agent.pane, "working");
        w.stays("it waits for a hook", 700, || sending.try_wait().unwrap().is_none());
        if has_our_hook {
            agent.hook("UserPromptSubmit", json!({"prompt": agent.input()}));
            agent.ask("status", "idle");
        }
        agent.ask("screen", "ready");
        assert_eq!(said(sending).contains("set aside"), has_our_hook);
        assert_eq!(agent.input().matches("the first").count(), 1);
    }
    w.logs_exactly(1, "message.confirmed");
}

#[test]
fn words_that_have_begun_a_turn_are_not_typed_again_though_no_record_shows_them() {
    let w = World::new();
    let agent = w.called("api", "status stone-deaf");
    w.run(&["send", "--as-user", "--to", "api", "run once"]).ok();
    eventually("Enter is pressed", || agent.input().ends_with('\r'));
    agent.show("busy", "busy");
    w.becomes(&agent.pane, "working");
    agent.show("ready", "idle");
    w.logs("nothing shows whether it arrived");
    assert_eq!(agent.input().matches("run once").count(), 1);
}

#[test]
fn a_task_that_the_status_file_does_not_show_keeps_its_agent_in_the_background() {
    let w = World::new();
    let agent = w.claude("status");
    for (kind, state) in [("MCP task", "background"), ("shell", "done")] {
        agent.hook("UserPromptSubmit", json!({}));
        agent.hook("Stop", json!({"background_tasks": [{"id": kind, "type": kind, "status": "running"}]}));
        agent.show("ready", "idle");
        assert_eq!(w.agent(&agent.pane)["state"], state);
    }
}

#[test]
fn cursors_hooks_get_a_payload_that_is_appended_to_their_command() {
    let w = World::new();
    let old = format!("'{}' hook cursor stop 2>/dev/null || true", w.path("bin/supervise").display());
    let old = json!({"version": 1, "hooks": {"stop": [{"command": old}]}});
    w.write(".cursor/hooks.json", old.to_string());
    w.run(&["install", "cursor"]).ok();
    let settings: Value = serde_json::from_str(&w.read(".cursor/hooks.json")).unwrap();
    assert_eq!(settings["hooks"]["stop"].as_array().unwrap().len(), 1);
    let agent = w.start_in(&w.shell(), "", "cursor-agent", "quiet");
    let command = settings["hooks"]["stop"][0]["command"].as_str().unwrap();
    agent.run(&format!("{command} <<'END'\n{{\"status\": \"error\"}}\nEND"), "").ok();
    w.becomes(&agent.pane, "error");
    w.run(&["uninstall", "cursor"]).ok();
    assert!(!w.read(".cursor/hooks.json").contains("supervise"));
}
