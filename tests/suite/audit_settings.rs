//! The audit and doctor read settings where the client does, and say what it would ignore.

use crate::audit::{SH, findings, settings};
use crate::support::*;

fn audit_in(w: &World, folder: &str) -> Ran {
    w.sh(&format!("mkdir -p ~/{folder} && cd ~/{folder} && supervise audit"))
}

#[test]
fn the_users_local_settings_count_only_in_the_home_folder() {
    let w = World::new();
    w.write(".claude/hooks/gate.sh", SH);
    let mut local: Value = serde_json::from_str(&settings(&["sh ~/.claude/hooks/gate.sh"])).unwrap();
    local["disableAllHooks"] = true.into();
    w.write(".claude/settings.local.json", local.to_string());
    w.run(&["install"]).ok();
    assert_eq!(findings(&w), ["gate.sh"]);
    assert!(!w.run(&["doctor"]).stdout.contains("switched off"));
    audit_in(&w, "").ok();
}

#[test]
fn a_worktree_and_a_subfolder_get_the_main_checkouts_local_settings_and_no_others() {
    let w = World::new();
    let entry =
        |name: &str| settings(&[&format!("sh \"$(git rev-parse --show-toplevel)\"/.claude/hooks/{name}.sh")]);
    w.make_repository();
    ["shared", "local"].iter().for_each(|name| w.write(&format!("project/.claude/hooks/{name}.sh"), SH));
    w.write("project/.claude/settings.json", entry("shared"));
    w.sh("git add . && git commit -qm hooks && git worktree add -q ../linked").ok();
    w.write("project/.claude/settings.local.json", entry("local"));
    audit_in(&w, "project").ok();
    audit_in(&w, "linked").ok();
    let said = audit_in(&w, "project/src").fails("starts in this subfolder").stdout;
    assert!(said.contains("shared.sh") && !said.contains("local.sh"), "{said}");
}

#[test]
fn a_condition_on_an_event_that_is_about_no_tool_is_reported() {
    let w = World::new();
    let hooks = json!([{"hooks": [{"type": "command", "command": "true", "if": "Bash(git *)"}]}]);
    w.write(".claude/settings.json", json!({"hooks": {"PreToolUse": hooks}}).to_string());
    w.run(&["audit"]).ok();
    w.write(".claude/settings.json", json!({"hooks": {"Stop": hooks}}).to_string());
    w.run(&["audit"]).fails("never runs");
}

#[test]
fn what_a_session_is_told_follows_every_change() {
    let w = World::new();
    let agent = w.claude("quiet");
    let is_told = || agent.hook_output("SessionStart", json!({"source": "startup"})).contains("gate.sh");
    w.write(".claude/hooks/gate.sh", SH);
    assert!(is_told() && is_told());
    w.write("tools/run.sh", "true");
    w.write(".claude/settings.json", settings(&["sh ~/tools/run.sh"]));
    assert!(is_told());
    w.write("tools/run.sh", "sh ~/.claude/hooks/gate.sh");
    assert!(!is_told());
    w.write(".claude/settings.json", "{}");
    assert!(is_told());
    w.write(".claude/hooks/gate.sh", "true");
    assert!(!is_told());
}

#[test]
fn doctor_names_hooks_that_a_client_has_run_without() {
    let w = World::new();
    w.run(&["install"]).ok();
    let is_named = || w.run(&["doctor"]).stdout.contains("wrong type");
    assert!(!is_named());
    w.write(".claude/projects/project/a-session.jsonl", "{}\n");
    assert!(is_named());
    let _agent = w.claude("");
    assert!(!is_named());
}

#[test]
fn doctor_names_a_teammate_mode_that_uses_iterms_panes() {
    let w = World::new();
    w.write(".claude/settings.json", r#"{"teammateMode": "tmux"}"#);
    assert!(!w.run(&["doctor"]).stdout.contains("iTerm2"));
    w.script("bin/it2", "true");
    assert!(w.run(&["doctor"]).stdout.contains("iTerm2"));
}
