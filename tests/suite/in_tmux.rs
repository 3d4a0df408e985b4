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

#[test]
fn marks_outlast_a_late_theme_and_a_narrow_terminal_gets_signs() {
    let w = World::new();
    w.tmux(&["set", "-g", "status-interval", "1", ";", "run-shell", "supervise tmux-setup"]);
    w.tmux(&["set", "-g", "status-right", "theme", ";", "set", "-g", "window-status-format", "<#W>"]);
    w.attach();
    w.tmux_on("terminal", &["resize-window", "-x80"]);
    w.called("api", "status").open_dialog("Bash", json!({}));
    eventually("the status line has them all", || {
        let terminal = w.tmux_on("terminal", &["capture-pane", "-p"]);
        ["<api?>", "1? theme"].iter().all(|part| terminal.lines().last().unwrap().contains(part))
    });
}

#[test]
fn enter_in_the_popup_moves_the_terminal_that_shows_it() {
    let w = World::new();
    let agent = w.called("api", "status");
    w.tmux(&["run-shell", "supervise tmux-setup"]);
    let terminals = ["one", "two"].map(|name| {
        w.tmux(&["new-session", "-d", "-s", name]);
        let attach = format!("env -u TMUX tmux -u -L default attach -t {name}");
        w.tmux_on("terminal", &["-f", "/dev/null", "new-session", "-dP", "-F#{pane_id}", &attach])
    });
    let sessions = || w.tmux(&["list-clients", "-F#{session_name}"]);
    eventually("both attach", || sessions().lines().count() == 2);
    let press = |n: usize, keys: &[&str]| {
        w.tmux_on("terminal", &[&["send-keys", "-t", &terminals[n]], keys].concat())
    };
    press(0, &["C-b", "A"]);
    eventually("the popup shows", || {
        w.tmux_on("terminal", &["capture-pane", "-p", "-t", &terminals[0]]).contains("enter jump")
    });
    eventually("the other has the later key", || {
        press(1, &["x"]);
        let activity = |name| w.tmux(&["list-clients", "-t", name, "-F#{client_activity}"]);
        activity("two") > activity("one")
    });
    press(0, &["Enter"]);
    eventually("one has moved", || sessions().contains("main"));
    assert!(sessions().contains("two") && w.format(&agent.pane, "#{window_active}") == "1");
}

#[test]
fn jump_goes_to_a_finished_team_once_at_its_lead() {
    let w = World::new();
    let lead = w.called("api", "status");
    for name in ["alpha", "beta"] {
        let mate = lead.mate(Mate::Current, name, "status");
        mate.turn("work", "It is done.");
        w.becomes(&mate.pane, "done");
    }
    w.tmux(&["select-window", "-t", &w.bystander]);
    w.attach();
    w.run(&["jump"]).ok();
    assert_eq!(w.format(&lead.pane, "#{window_active}#{pane_active}"), "11");
    eventually("nobody is left", || w.agents().iter().all(|agent| agent["state"] == "idle"));
}
