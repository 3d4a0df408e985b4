//! `tmux-setup`, and going from one agent to the next.

use crate::support::*;

#[test]
fn tmux_setup_only_adds_and_a_second_run_changes_nothing() {
    let w = World::new();
    w.tmux(&["bind", "A", "display", "mine", ";", "set", "-g", "status-right", "my clock"]);
    let everything = || [&["show", "-g"][..], &["show", "-gw"], &["list-keys"]].map(|args| w.tmux(args));
    let before = everything();
    w.as_person("tmux-setup --dry-run").ok();
    assert_eq!(everything(), before);
    assert!(w.as_person("tmux-setup --json").ok().contains("you use that key"));
    let once = everything();
    w.tmux(&["run-shell", "supervise tmux-setup"]);
    assert_eq!(everything(), once);
    assert!(w.tmux(&["list-keys", "-Tprefix", "A"]).ends_with("mine"));

    w.tmux(&["set", "-g", "status-interval", "1"]);
    w.attach();
    let agent = w.called("api", "status");
    agent.open_dialog("Bash", json!({}));
    eventually("the status line has the mark, the count and the user's own", || {
        let terminal = w.tmux_on("terminal", &["capture-pane", "-p"]);
        ["api?", "1 waiting", "my clock"].iter().all(|part| terminal.lines().last().unwrap().contains(part))
    });
    w.tmux_on("terminal", &["send-keys", "C-b", "a"]);
    eventually("the key jumps", || w.format(&agent.pane, "#{window_active}") == "1");
    assert!(agent.is_untouched());
}

#[test]
fn jump_goes_round_all_that_need_a_person_and_owns_up_to_one_that_it_cannot_reach() {
    let w = World::new();
    let [failed, waiting, _idle] = ["failed", "waiting", "idle"].map(|name| w.called(name, "status"));
    failed.hook("StopFailure", json!({"error": "server_error"}));
    waiting.open_dialog("Bash", json!({}));
    w.becomes(&failed.pane, "error");
    assert!(w.run(&["jump"]).stdout.contains("No terminal is attached to the server of waiting"));
    w.attach();
    w.tmux(&["select-window", "-t", &w.bystander]);
    for next in [&waiting, &failed, &waiting] {
        w.run(&["jump"]).ok();
        assert_eq!(w.format(&next.pane, "#{window_active}"), "1");
    }
}
