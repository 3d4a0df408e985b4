//! Installing the mod, and messages for a running turn. `tests/clients` runs the mod itself.

use crate::support::*;

const MOD: &str = ".claude/skills/supervise-mod/hooks/mod.js";

#[test]
fn the_mod_comes_and_goes_with_the_hooks_and_leaves_nothing() {
    let w = World::new();
    w.run(&["install", "claude", "--dry-run"]).ok();
    w.run(&["install", "--project"]).ok();
    w.run(&["install", "claude", "--no-mod"]).ok();
    assert!(
        !w.path(".claude/skills").exists() && w.run(&["doctor"]).stdout.contains("our mod is not installed")
    );

    assert!(w.run(&["install", "claude"]).ok().contains("mod installed in ~/.claude/skills/supervise-mod"));
    assert!(w.read(MOD).contains(&format!("BINARY = {:?};", w.path("bin/supervise"))));
    assert!(w.run(&["doctor"]).stdout.contains("our mod is in"));
    w.write(MOD, w.read(MOD).replace("bin/supervise", "old/supervise"));
    assert!(w.run(&["doctor", "--json"]).stdout.contains("is not this binary's"));
    w.run(&["uninstall", "claude"]).ok();
    assert!(!w.path(".claude/skills").exists());

    w.sh("mkdir ~/.claude/skills").ok();
    w.run(&["install", "claude"]).ok();
    // A full disk may have left a file empty.
    w.write(MOD, "");
    w.run(&["install", "claude", "--no-mod"]).ok();
    assert!(w.path(".claude/skills").exists() && !w.path(".claude/skills/supervise-mod").exists());
}

#[test]
fn a_file_of_the_users_in_the_mods_place_stays() {
    let w = World::new();
    w.write(MOD, "// mine");
    for command in ["install", "uninstall"] {
        assert!(w.run(&[command, "claude"]).stderr.contains("was not written by supervise"));
        assert_eq!(w.read(MOD), "// mine");
    }
}

#[test]
fn a_message_for_a_turn_that_cannot_take_one_is_refused_and_not_queued() {
    let w = World::new();
    let (busy, idle) = (w.called("busy", "status inbox"), w.called("idle", "status inbox"));
    busy.show("busy", "busy");
    w.becomes(&busy.pane, "working");
    w.run(&["send", "--now", "--to", "idle", "--to", "busy", "stop"])
        .fails("our mod is not loaded in it; nothing was queued");
    assert_eq!(w.run(&["queue", "--json"]).json()["messages"], json!([]));
    w.run(&["send", "--now", "--wait", "20", "--to", "idle", "go"]).ok();
    assert!(idle.prompts().len() == 1 && busy.is_untouched());
}
