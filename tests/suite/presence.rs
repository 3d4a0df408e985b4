//! An automatic stop takes nothing from a person: not a pane in use, a draft, a `keep` or the scrollback.

use crate::support::*;

const EAGER: &str = "[teams]\norphan_grace = \"100ms\"\nshutdown_grace = \"300ms\"\n";

/// Brings the attached terminal to this pane. Attaching has counted as its input.
fn visit(w: &World, pane: &str) {
    w.tmux(&["select-window", "-t", pane]);
}

/// Runs these shell commands once, after the watcher has found nobody at this pane and before its first key.
fn while_saving(w: &World, mate: &Fake, commands: &str) {
    w.before_tmux_script(&format!("-J -S - -t {}", mate.pane), &once(commands));
}

/// Begins a stop of a stubborn teammate, and kills the command after its first keys, with no watcher to go on.
fn cut_short(w: &World, mate: &Fake) {
    w.kill_watcher();
    let mut stop =
        w.command(binary()).args(["stop", &mate.pane]).env("CODEX_SANDBOX", "seatbelt").spawn().unwrap();
    eventually("the stop begins", || !mate.input().is_empty());
    stop.kill().and_then(|()| stop.wait()).unwrap();
    assert!(is_alive(mate.pid) && w.watcher().is_none());
}

#[test]
fn an_orphan_stays_while_a_person_is_at_its_pane_and_they_are_told() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let (visited, other) = (lead.mate(Mate::Current, "alpha", ""), lead.mate(Mate::Current, "beta", ""));
    w.attach();
    visit(&w, &visited.pane);
    // A pass that listed the panes before the visit would rightly begin the stop, and then find the person.
    w.await_pass();
    w.kill(lead.pid);
    eventually("the other goes", || other.is_gone());
    eventually("the person is told", || w.run(&["status"]).stdout.contains("is an orphan: its lead is gone"));
    w.stays("it stays", 1000, || visited.is_untouched());
    assert!(!w.log().contains("stop.begin team=demo name=alpha"));
    visit(&w, &lead.pane);
    eventually("it goes once they have left", || visited.is_gone());
}

#[test]
fn an_orphan_stays_while_a_person_types_in_control_mode() {
    let w = World::with_config(EAGER);
    // tmux counts only the attaching as such a terminal's input. This makes that long ago.
    let age =
        r#"for word; do shift; set -- "$@" "$(printf %s "$word" | sed 's/#{client_activity}/1/')"; done"#;
    w.before_tmux("*list-clients*", age);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    w.tmux_on(
        "terminal",
        &["-f", "/dev/null", "new", "-d", "env -u TMUX tmux -CC -L default attach -t main"],
    );
    eventually("it attaches", || !w.tmux(&["list-clients"]).is_empty());
    visit(&w, &mate.pane);
    w.tmux(&["send-keys", "-t", &mate.pane, "C-u"]);
    eventually("the key is read", || !mate.input().is_empty());
    w.kill(lead.pid);
    w.logs("its pane is in use");
    assert!(is_alive(mate.pid) && mate.input() == "\x15");
    visit(&w, &lead.pane);
    eventually("it goes once they have left", || mate.is_gone());
}

#[test]
fn a_deleted_team_and_an_ignored_request_also_wait_for_a_person() {
    for is_deleted in [true, false] {
        let w = World::with_config(EAGER);
        let lead = w.claude("");
        let mate = lead.mate(Mate::Legacy, "alpha", "");
        w.attach();
        visit(&w, &mate.pane);
        if is_deleted {
            lead.delete_team("call", true);
        } else {
            lead.send_message("alpha", json!({"type": "shutdown_request"}));
        }
        eventually("the terminal says why", || {
            w.tmux_on("terminal", &["capture-pane", "-p"])
                .contains("stays open only while its pane is in use")
        });
        assert!(mate.is_untouched());
        w.run(&["stop", "alpha"]).ok();
        assert!(mate.is_gone(), "a command does not wait");
    }
}

#[test]
fn a_shutdown_request_does_not_count_as_ignored_while_there_is_a_draft() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    mate.ask("screen", "ready");
    mate.ask("draft", "half a thought");
    w.sees(&mate.pane, "half a thought");
    w.await_pass();
    lead.send_message("alpha", json!({"type": "shutdown_request"}));
    w.stays("its grace has not begun", 500, || !w.log().contains("shutdown.unanswered"));
    mate.ask("draft", "");
    eventually("it goes", || mate.is_gone());
}

#[test]
fn a_draft_holds_an_orphan_with_nobody_attached_in_the_agent_and_in_its_shell() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let (drafted, crashed) = (lead.mate(Mate::Current, "a", "status"), lead.mate(Mate::Legacy, "b", ""));
    drafted.show("ready", "idle");
    drafted.ask("draft", "half a thought");
    crashed.exit(1);
    w.sees(&crashed.pane, "ready>");
    w.tmux(&["send-keys", "-t", &crashed.pane, "-l", "git comm"]);
    w.sees(&crashed.pane, "ready> git comm");
    w.kill(lead.pid);
    eventually("both wait", || w.log().matches("its pane holds a draft").count() == 2);
    assert!(drafted.is_untouched() && w.has_pane(&crashed.pane));
    drafted.ask("draft", "");
    w.tmux(&["send-keys", "-t", &crashed.pane, "C-u"]);
    eventually("both go", || drafted.is_gone() && crashed.is_gone());
}

#[test]
fn a_draft_begun_while_the_scrollback_is_saved_gets_no_key_even_if_tmux_then_lists_no_panes() {
    let failures = [
        ("nothing", "holds a draft"),
        ("*list-clients*", "cannot be read"),
        // It lists the pane, and does not show it.
        ("*list-clients*) ;; *source-file*", "cannot be read"),
    ];
    for (failing, why) in failures {
        let w = World::with_config(EAGER);
        let lead = w.claude("");
        let mate = lead.mate(Mate::Current, "alpha", "");
        mate.ask("screen", "ready");
        w.write_tmux_wrapper("failing", failing, "exit 1");
        let draft = format!(
            "$tmux send-keys -t {0} late; until $tmux capture-pane -p -t {0} | grep -q late; do :; done",
            mate.pane
        );
        while_saving(&w, &mate, &format!("{draft}; mv ~/failing ~/bin/tmux"));
        w.kill(lead.pid);
        eventually("the stop is put off for that reason", || {
            w.log().lines().any(|line| line.contains("stop.postponed") && line.contains(why))
        });
        assert!(w.log().contains("stop.begin") && is_alive(mate.pid) && mate.input() == "late");
    }
}

#[test]
fn an_automatic_stop_takes_no_step_that_it_cannot_store() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    while_saving(&w, &mate, "rm -r ~/.claude/supervise/stops; touch ~/.claude/supervise/stops");
    w.kill(lead.pid);
    eventually("the user is told", || w.run(&["status"]).stdout.contains("did not stop"));
    assert!(mate.is_untouched());
    std::fs::remove_file(w.path(".claude/supervise/stops")).unwrap();
    eventually("it goes", || mate.is_gone());
}

#[test]
fn a_stop_waits_for_a_person_who_comes_after_its_first_keys_and_is_dropped_with_its_reason() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "stubborn");
    w.attach();
    visit(&w, &w.bystander);
    w.before_tmux_script("03 03", &format!("$tmux select-window -t {}", mate.pane));
    lead.send_message("alpha", json!({"type": "shutdown_request"}));
    w.logs("stop.postponed");
    lead.send_message("alpha", json!("there is more to do"));
    w.logs("stop.withdrawn");
    visit(&w, &w.bystander);
    w.stays("it gets no more keys", 1000, || is_alive(mate.pid) && mate.input() == "\x03\x03");
}

#[test]
fn the_shell_that_a_teammate_has_left_stays_while_a_person_scrolls_in_it() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Legacy, "alpha", "");
    mate.exit(1);
    w.becomes(&mate.pane, "exited");
    w.tmux(&["copy-mode", "-t", &mate.pane]);
    w.await_pass();
    lead.delete_team("call", true);
    w.stays("it stays", 1000, || w.has_pane(&mate.pane) && !w.log().contains("stop.begin"));
    w.tmux(&["copy-mode", "-q", "-t", &mate.pane]);
    eventually("it goes once they have left", || mate.is_gone());
}

#[test]
fn a_stop_gives_way_to_a_keep_that_comes_after_its_first_keys() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    assert_eq!(w.stop_around("alpha", || drop(w.run(&["keep", "alpha"]).ok())), Some(1));
    assert!(is_alive(mate.pid) && w.has_pane(&mate.pane));
}

#[test]
fn a_stop_is_not_resumed_while_the_configuration_is_in_error() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    cut_short(&w, &mate);
    w.configure("[teams]\norphan_grace = 'soon'");
    w.run(&["status"]);
    w.stays("it is left as it is", 500, || !w.log().contains("stop.resumed"));
    w.configure("");
    eventually("it is finished", || mate.is_gone());
}

#[test]
fn a_resumed_stop_waits_for_a_person() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    cut_short(&w, &mate);
    w.attach();
    visit(&w, &mate.pane);
    w.run(&["status"]).ok();
    w.logs("stop.postponed");
    assert!(is_alive(mate.pid) && w.has_pane(&mate.pane));
    visit(&w, &w.bystander);
    eventually("it is finished once they have left", || mate.is_gone());
}

#[test]
fn a_resumed_stop_gives_way_to_a_later_keep_and_not_to_an_earlier_one() {
    let w = World::new();
    let lead = w.claude("");
    let [later, earlier] = ["a", "b"].map(|name| lead.mate(Mate::Current, name, "stubborn"));
    cut_short(&w, &later);
    w.run(&["keep", "a", "b"]).ok();
    eventually("the stop is dropped", || w.files(".claude/supervise/stops").is_empty());
    assert!(is_alive(later.pid) && w.has_pane(&later.pane));
    cut_short(&w, &earlier);
    w.run(&["status"]).ok();
    eventually("the stop that was asked for in spite of it is finished", || earlier.is_gone());
}

#[test]
fn a_stop_that_was_stored_in_format_1_is_finished() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    cut_short(&w, &mate);
    let path = w.files(".claude/supervise/stops").remove(0);
    let mut journal: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let released = ["id", "name", "team", "reason", "occupant", "folder"];
    let order = journal["order"].as_object_mut().unwrap();
    order.retain(|key, _| released.contains(&key.as_str()));
    let mut tenant = order.remove("occupant").unwrap();
    tenant.as_object_mut().unwrap().remove("launchers");
    order.insert("tenant".into(), tenant);
    journal["rung"] = journal.as_object_mut().unwrap().remove("step").unwrap();
    journal["version"] = 1.into();
    std::fs::write(path, journal.to_string()).unwrap();
    w.run(&["status"]).ok();
    eventually("it goes", || mate.is_gone());
}

#[test]
fn an_automatic_stop_waits_until_the_scrollback_can_be_saved() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    w.write(".claude/supervise/scrollback", "");
    let began = std::time::Instant::now();
    w.kill(lead.pid);
    eventually("it is tried again", || w.log().matches("stop.scrollback-failed").count() >= 3);
    assert!(began.elapsed().as_secs() >= 3, "it rests for one second, and then for two");
    eventually("the user is told", || w.run(&["status"]).stdout.contains("scrollback could not be saved"));
    assert!(mate.is_untouched());
    std::fs::remove_file(w.path(".claude/supervise/scrollback")).unwrap();
    eventually("it goes", || mate.is_gone());
    assert_eq!(w.files(".claude/supervise/scrollback").len(), 1);
}

#[test]
fn a_kept_teammate_is_kept_from_a_cleanup_with_another_state_folder() {
    let w = World::new();
    let elsewhere = format!("SUPERVISE_HOME={}", w.path("elsewhere").display());
    // A teammate gets the server's environment, so the second does not show its lead's state folder.
    for (kept_in, cleaned_from) in [("", &*elsewhere), (&elsewhere, "")] {
        let lead = w.start_in(&w.shell(), kept_in, "claude", "status");
        let mate = lead.mate(Mate::Current, &w.unique("m"), "quiet");
        w.sh(&format!("{kept_in} supervise keep {}", mate.pane)).ok();
        w.kill(lead.pid);
        assert!(w.sh(&format!("{cleaned_from} supervise cleanup")).ok().contains("left alone"));
        assert!(mate.is_untouched());
        w.sh(&format!("{kept_in} supervise keep --clear {} && {kept_in} supervise cleanup", mate.pane)).ok();
        assert!(mate.is_gone());
    }
}

#[test]
fn an_agent_in_the_clients_own_worktree_gets_term_and_no_key() {
    let w = World::new();
    w.make_repository();
    w.sh("git worktree add -q ../made-by-a-hook && mkdir -p .claude/worktrees/job").ok();
    for (folder, flags) in [
        (".", "--worktree job"),
        (".", "--worktree=job"),
        (".", "-w"),
        (".claude/worktrees/job", ""),
        ("../made-by-a-hook", ""),
    ] {
        let (pane, (command, id)) = (w.shell(), w.fake_command("claude", ""));
        w.type_line(&pane, &format!("cd {folder}; {command} {flags}"));
        let agent = w.adopt(id, pane);
        w.run(&["stop", &agent.pane]).ok();
        assert!(agent.is_gone() && agent.input().is_empty(), "{folder} {flags}");
        assert!(!w.log().contains("signal=SIGTERM process=bash"));
        assert!(w.log().contains(&format!("signal=SIGTERM process=python3 pid={}", agent.pid)));
    }
}
