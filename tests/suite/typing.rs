//! A person's own keys, as the page or another host passes them on. `tests/page` has the page's part.

use crate::support::*;

const ON: &str = "[approvals]\nenabled = true\n";

/// Returns the reply.
fn type_to(w: &World, agent: &Fake, keystroke: Value, dry_run: bool) -> String {
    w.sh(&w.remote(json!("look"), "pong")).ok();
    let view = w.read("reply");
    let run = view.split_once(r#""run":""#).unwrap().1.split('"').next();
    let action = json!({"kind": "keys", "target": agent.pane, "run": run, "keystrokes": [keystroke]});
    w.sh(&w.remote_call(action, json!({"dry_run": dry_run, "actor": "person"}))).ok();
    w.read("reply")
}

#[test]
fn typed_text_holds_no_key_and_a_dry_run_or_too_much_of_it_types_nothing() {
    let w = World::with_config(ON);
    let agent = w.called("api", "status stubborn");
    type_to(&w, &agent, json!({"text": "rehearsed"}), true);
    assert!(type_to(&w, &agent, json!({"text": "x".repeat(1 << 21)}), false).contains("over the limit"));
    type_to(&w, &agent, json!({"text": "a\x1b\r\x03b"}), false);
    eventually("it arrives", || agent.input().ends_with('b'));
    assert_eq!(agent.input(), "ab");
}

#[test]
fn no_key_is_left_for_an_agent_that_is_suspended_in_the_foreground() {
    let w = World::with_config(ON);
    let agent = w.claude_without_job_control("status");
    w.becomes(&agent.pane, "idle");
    agent.suspend();
    assert!(type_to(&w, &agent, json!({"text": "x"}), false).contains("is not reading keys"));
}

#[test]
fn no_agent_on_another_host_can_type() {
    let w = World::with_config(ON);
    let action =
        json!({"kind": "keys", "target": w.called("api", "status").pane, "run": "any", "keystrokes": []});
    w.sh(&w.remote_call(action, json!({"dry_run": false, "actor": "agent"}))).ok();
    assert!(w.read("reply").contains("only a person can type"));
}
