use crate::support::*;

#[test]
fn the_longest_waiting_comes_first_and_jump_crosses_sessions_to_it() {
    let w = World::new();
    let [done, later, first] = [(); 3].map(|()| w.claude("status"));
    w.tmux(&[
        "new-session",
        "-d",
        "-s",
        "other",
        ";",
        "move-window",
        "-d",
        "-s",
        &first.pane,
        "-t",
        "other:7",
    ]);
    done.hook("Stop", json!({}));
    first.open_dialog("Bash", json!({"command": "first"}));
    later.open_dialog("Bash", json!({"command": "later"}));
    let order: Vec<Value> = w.agents().iter().map(|agent| agent["pane"].clone()).collect();
    assert_eq!(order, [json!(first.pane), json!(later.pane), json!(done.pane)]);
    let line = w.run(&["status", "--tmux"]).ok();
    let name = w.agent(&first.pane)["name"].as_str().unwrap().to_owned();
    assert!(line.contains(&format!("2 waiting: {name} other:7.0")) && line.contains("1 done"), "{line}");
    assert!(w.run(&["jump"]).ok().contains("attach -t"));
    w.attach();
    w.run(&["jump"]).ok();
    assert_eq!(w.tmux(&["list-clients", "-F#{pane_id}"]), first.pane);
    let elsewhere =
        w.sh(&format!("TMUX={},1,0 supervise jump {}", w.socket("terminal").display(), done.pane)).ok();
    assert!(
        elsewhere.contains("another tmux server") && elsewhere.contains(&format!("attach -t {}", done.pane))
    );
}

#[test]
fn wait_returns_on_the_state_and_fails_on_a_timeout_or_an_exit() {
    let w = World::new();
    let agent = w.claude("");
    w.run(&["wait", &agent.pane, "--until", "done,error", "--timeout", "100ms"]).fails("is still idle");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!(w.run(&["wait", &agent.pane, "--until", "done,error"]).ok().contains("is done"))
        });
        agent.hook("Stop", json!({}));
    });
    w.kill(agent.pid);
    w.run(&["wait", &agent.pane, "--until", "working"]).fails("has exited");
}

#[test]
fn top_fits_80_by_24_previews_the_pane_and_stops_only_on_confirmation() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "秘書", "");
    mate.ask("screen", "dialog");
    w.becomes(&mate.pane, "waiting");
    let top = w.tmux(&["new-session", "-dP", "-F#{pane_id}", "-x80", "-y24", "NO_COLOR=1 supervise top"]);
    w.sees(&top, "❯ 1. Yes");
    assert!(w.screen(&top).contains("> waiting") && w.screen(&top).contains("秘書@project"));
    for answer in ["n", "y"] {
        assert!(mate.is_untouched());
        w.tmux(&["send-keys", "-t", &top, "s"]);
        w.sees(&top, "Stop 秘書@project");
        w.tmux(&["send-keys", "-t", &top, answer]);
        w.sees(&top, if answer == "y" { "stopped 秘書@project" } else { "q quit" });
    }
    assert!(mate.is_gone());
    w.tmux(&["send-keys", "-t", &top, "q"]);
    eventually("top ends", || !w.has_pane(&top));
}

#[test]
fn jump_from_a_key_binding_never_covers_the_pane() {
    let w = World::new();
    w.attach();
    w.tmux(&["bind", "-n", "F1", "run-shell 'supervise jump'"]);
    w.tmux_on("terminal", &["send-keys", "F1"]);
    eventually("it says so", || {
        w.tmux_on("terminal", &["capture-pane", "-p"]).contains("No agent is waiting")
    });
    assert_eq!(w.format(&w.bystander, "#{pane_in_mode}"), "0");
}

#[test]
fn top_and_the_status_line_count_a_dialog_in_a_leads_pane_once() {
    let w = World::new();
    let lead = w.claude("status");
    let mate = lead.mate(Mate::Current, "alpha", "");
    mate.hook("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    mate.ask("screen", "relayed");
    lead.show("dialog", "waiting");
    w.becomes(&mate.pane, "waiting");
    w.becomes(&lead.pane, "waiting");
    assert!(w.run(&["status", "--tmux"]).ok().contains(" 1 waiting: alpha"));
    w.sees(&w.pane("supervise top"), "supervise  1 waiting");
}

#[test]
fn the_status_line_takes_the_watchers_count_only_while_nothing_newer_is_known() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("Stop", json!({}));
    w.script("broken/tmux", "exit 1");
    let without_tmux = || w.sh("PATH=~/broken:$PATH supervise status --tmux").ok();
    eventually("it needs no tmux", || without_tmux().contains("1 done"));

    // A suspended watcher counts nothing.
    let watcher = w.own(w.watcher().unwrap());
    signal(watcher, Signal::STOP);
    agent.open_dialog("Bash", json!({}));
    let line = w.run(&["status", "--tmux"]).ok();
    signal(watcher, Signal::CONT);
    assert!(line.contains("1 waiting") && !line.contains("done"), "{line}");
    eventually("the watcher has caught up", || without_tmux().contains("1 waiting"));
    w.write(".config/supervise/config.toml", "[teams");
    assert!(w.run(&["status", "--tmux"]).ok().contains("supervise: error"));
}
