use crate::support::*;

const EAGER: &str = "[teams]\norphan_grace = \"100ms\"\nshutdown_grace = \"700ms\"\n";

#[test]
fn a_killed_leads_team_is_stopped_and_the_user_is_told_why() {
    let w = World::with_config(EAGER);
    w.attach();
    let lead = w.claude("");
    let (mate, kept) = (lead.mate(Mate::Legacy, "alpha", ""), lead.mate(Mate::Current, "beta", ""));
    w.run(&["keep", "beta"]).ok();
    w.write(&lead.transcript(), "{}\n");
    w.kill(lead.pid);
    eventually("the orphan goes", || mate.is_gone());
    eventually("tmux says why", || {
        w.tmux_on("terminal", &["capture-pane", "-p"]).contains("its lead is gone; scrollback in ~/.claude/")
    });
    assert!(w.run(&["status"]).ok().contains("stopped alpha@project"));
    assert!(kept.is_untouched() && w.agent(&kept.pane)["orphan"] == true && w.has_pane(&lead.pane));
    assert!(w.run(&["cleanup"]).ok().contains("it is kept") && kept.is_untouched());
    w.run(&["keep", "--clear", "beta"]).ok();
    eventually("it goes too, and so does the watcher", || kept.is_gone() && w.watcher().is_none());
}

#[test]
fn an_orphan_in_mid_turn_gets_until_the_turn_ends() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let (busy, idle) = (lead.mate(Mate::Current, "a", ""), lead.mate(Mate::Current, "b", ""));
    busy.hook("PreToolUse", json!({"tool_name": "Bash"}));
    w.kill(lead.pid);
    eventually("the idle one goes", || idle.is_gone());
    assert!(busy.is_untouched());
    busy.hook("Stop", json!({}));
    eventually("the busy one goes", || busy.is_gone());
}

#[test]
fn a_teammate_whose_lead_dies_before_the_spawn_is_reported_is_still_stopped() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    lead.before_spawn("alpha");
    w.kill_watcher();
    let mate = lead.open_mate(Mate::Current, "alpha", "quiet");
    w.kill(lead.pid);
    w.run(&["status"]).ok();
    eventually("it goes", || mate.is_gone());
}

#[test]
fn team_delete_stops_the_members_it_had_and_not_the_next_team_of_that_name() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let old = lead.mate(Mate::Legacy, "alpha", "stubborn");
    lead.delete_team("first", true);
    let new = lead.mate(Mate::Legacy, "alpha", "");
    lead.delete_team("first", true);
    eventually("the old member goes", || old.is_gone() && w.members().len() == 1);
    assert!(new.is_untouched() && lead.is_untouched());
    assert_eq!(w.log().matches("snapshot.before").count(), 2);
}

#[test]
fn a_spawn_that_is_reported_after_the_delete_goes_with_its_team() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let mate = lead.open_mate(Mate::Legacy, "alpha", "");
    lead.delete_team("first", true);
    lead.after_spawn("alpha", &mate.pane);
    eventually("it goes", || mate.is_gone());
}

#[test]
fn session_changes_a_refused_delete_and_a_teammates_own_end_stop_nothing() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let (mate, other) = (lead.mate(Mate::Current, "alpha", ""), lead.mate(Mate::Legacy, "beta", ""));
    for reason in ["clear", "resume", "compact", "other"] {
        lead.hook("SessionEnd", json!({"reason": reason}));
        lead.ask("session", reason);
        lead.hook("SessionStart", json!({"source": reason}));
    }
    lead.delete_team("refused", false);
    let response = json!({"success": true, "team_name": "another"});
    lead.hook(
        "PostToolUse",
        json!({"tool_name": "TeamDelete", "tool_use_id": "other", "tool_response": response}),
    );
    other.hook("SessionEnd", json!({"reason": "other"}));
    other.delete_team("not the lead's", true);
    signal(lead.pid, Signal::STOP);
    w.stays("the team lives", 1500, || mate.is_untouched() && other.is_untouched());
    assert_eq!(w.members().len(), 2);
}

#[test]
fn only_a_shutdown_request_that_is_ignored_while_idle_stops_a_teammate() {
    let w = World::with_config("[teams]\nshutdown_grace = \"3s\"");
    let lead = w.claude("");
    let mates = ["rejects", "messaged", "prompted", "working", "background", "unasked", "ignores"]
        .map(|name| (name, lead.mate(Mate::Current, name, "")));
    let [rejects, _, prompted, working, background, _, ignores] = mates.each_ref().map(|(_, mate)| mate);
    let request = |name| lead.send_message(name, json!({"type": "shutdown_request"}));
    request("rejects");
    rejects.send_message(
        "team-lead",
        json!({"type": "shutdown_response", "approve": false, "request_id": "shutdown@rejects"}),
    );
    rejects.hook("Stop", json!({}));
    request("rejects");
    // Only the lead can ask.
    working.send_message("unasked", json!({"type": "shutdown_request"}));
    request("messaged");
    lead.send_message("messaged", json!("one more thing"));
    request("prompted");
    prompted.hook("UserPromptSubmit", json!({"prompt": "stay"}));
    prompted.hook("Stop", json!({}));
    working.hook("PreToolUse", json!({"tool_name": "Bash"}));
    background.hook("Stop", json!({"background_tasks": [{"type": "shell", "status": "running"}]}));
    ["working", "background", "ignores"].into_iter().for_each(request);
    ignores.hook("Stop", json!({"last_assistant_message": "I am leaving now"}));
    eventually("the one that ignored it goes", || ignores.is_gone());
    assert!(mates[..6].iter().all(|(_, mate)| mate.is_untouched()));
}

#[test]
fn a_clean_exit_takes_its_pane_along_and_a_crash_does_not() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let kinds = [Mate::Current, Mate::Legacy];
    let (clean, crashed) = (
        kinds.map(|kind| lead.mate(kind, &w.unique("a"), "")),
        kinds.map(|kind| lead.mate(kind, &w.unique("b"), "")),
    );
    let attended = lead.mate(Mate::Legacy, "c", "");
    w.attach();
    w.tmux(&["select-window", "-t", &attended.pane]);
    crashed.iter().for_each(|mate| w.kill(mate.pid));
    attended.exit(0);
    clean.iter().for_each(|mate| mate.exit(0));
    eventually("the clean ones go", || clean.iter().all(Fake::is_gone));
    w.tmux(&["select-window", "-t", &lead.pane]);
    w.stays("the others stay", 1000, || {
        crashed.iter().chain([&attended]).all(|mate| w.agent(&mate.pane)["state"] == "exited")
    });
    w.tmux(&["send-keys", "-t", &crashed[1].pane, "C-c"]);
    w.kill(lead.pid);
    eventually("they go with their lead", || crashed.iter().all(Fake::is_gone));
}

#[test]
fn an_exit_in_the_middle_of_a_look_is_still_seen_to_be_clean() {
    for kind in [Mate::Current, Mate::Legacy] {
        let w = World::new();
        let mate = w.claude("").mate(kind, "alpha", "");
        w.becomes(&mate.pane, "idle");
        let watcher = w.suspend_watcher();
        w.status_around(|| {
            mate.exit(0);
            // Some versions of tmux reap a pane's process only when another child ends.
            w.tmux(&["run-shell", "true"]);
        });
        signal(watcher, Signal::CONT);
        w.logs("member.exited");
        assert!(w.log().contains("clean exit"), "{}", w.log());
    }
}

#[test]
fn while_the_configuration_is_in_error_nothing_is_stopped() {
    let w = World::with_config("[teams]\norphan_grace = \"soon\"\n");
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    lead.delete_team("call", true);
    w.kill(lead.pid);
    w.logs("member.orphaned");
    w.stays("it lives", 2500, || mate.is_untouched());
    let warning = w.run(&["status"]).stderr;
    assert!(
        warning.contains("nothing is stopped")
            && warning.contains("config.toml, line 2, key `teams.orphan_grace`"),
        "{warning}"
    );
    w.configure(EAGER);
    eventually("it goes once the file is mended", || mate.is_gone());
}

#[test]
fn there_is_one_watcher_and_it_owes_nothing_to_the_agent_that_started_it() {
    let w = World::new();
    let agent = w.start_in(&w.shell(), "API_KEY=SECRET", "claude", "quiet");
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| agent.hook("Stop", json!({}))))));
    eventually("a watcher runs", || w.watcher().is_some());
    let watcher = w.watcher().unwrap();
    assert!(w.run(&["watch"]).ok().contains("already running"));
    w.logs_exactly(1, "watch.started");
    assert_eq!(ps(watcher, "tty").trim_matches('?'), "");
    assert!(!w.sh(&format!("ps eww -p {watcher}")).ok().contains("SECRET"));
}

#[test]
fn a_kept_orphan_and_the_secretary_stay_and_are_logged_as_exempt() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mates = ["alpha", "beta"].map(|name| lead.mate(Mate::Current, name, ""));
    w.run(&["keep", "alpha"]).ok();
    w.run(&["secretary", "beta"]).ok();
    w.await_pass();
    w.kill(lead.pid);
    w.logs_exactly(2, "exempt=true");
    w.stays("they stay", 500, || mates.iter().all(Fake::is_untouched));
}

#[test]
fn a_stop_that_is_under_way_is_not_begun_again() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "stubborn");
    w.kill(lead.pid);
    eventually("it goes, and so does the watcher", || mate.is_gone() && w.watcher().is_none());
    w.logs_exactly(1, "stop.begin");
}

#[test]
fn a_dead_pane_that_a_person_has_come_to_since_its_clean_exit_stays() {
    let w = World::with_config("[teams]\nunknown =");
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    mate.exit(0);
    w.logs("clean exit");
    w.tmux(&["copy-mode", "-t", &mate.pane]);
    w.await_pass();
    w.configure(EAGER);
    w.stays("it stays", 1000, || w.has_pane(&mate.pane));
}

#[test]
fn a_session_that_ended_long_ago_does_not_make_a_crash_clean() {
    let w = World::with_config(EAGER);
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    mate.hook("SessionEnd", json!({"reason": "other"}));
    w.sh(r#"perl -pi -e 's/"ended":"2\d{3}/"ended":"2001/' ~/.claude/supervise/agents/*"#).ok();
    w.kill(mate.pid);
    w.logs("member.exited");
    assert!(!w.log().contains("clean exit"));
}

#[test]
fn the_pane_of_a_clean_exit_that_was_long_ago_stays() {
    let w = World::with_config("[teams]\nunknown =");
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    mate.exit(0);
    w.logs("clean exit");
    w.stays("the configuration holds its stop", 5000, || w.has_pane(&mate.pane));
    w.configure(EAGER);
    w.stays("it may be a person's by now", 1000, || !w.log().contains("stop.begin"));
}

#[test]
fn a_lead_in_another_pid_namespace_is_not_taken_for_gone() {
    let w = World::with_config(EAGER);
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    w.kill_watcher();
    let mut file: Value = serde_json::from_str(&w.read(".claude/team-panes.json")).unwrap();
    file["teams"][0]["lead"]["space"] = "elsewhere".into();
    w.write(".claude/team-panes.json", file.to_string());
    w.sh("rm -r ~/.claude/supervise/spawns && supervise status").ok();
    w.await_pass();
    w.stays("it stays", 500, || mate.is_untouched() && !w.log().contains("member.orphaned"));
}

#[test]
fn the_watcher_gives_way_to_a_new_binary() {
    let w = World::new();
    let upgrade = || w.sh(&format!("cp {} ~/new && mv -f ~/new ~/bin/supervise", binary().display())).ok();
    upgrade();
    let agent = w.claude("");
    eventually("a watcher runs", || w.watcher().is_some());
    let old = w.watcher();
    upgrade();
    agent.hook("Stop", json!({}));
    eventually("another takes over", || w.watcher().is_some_and(|new| Some(new) != old));
}

#[test]
fn a_command_in_a_sandbox_starts_no_watcher() {
    let w = World::new();
    let _agent = w.claude("quiet");
    w.sh("CODEX_SANDBOX=seatbelt supervise status").ok();
    w.sh("CODEX_SANDBOX=seatbelt supervise watch").fails("sandbox");
    stays_unwatched("there is none", 300, || w.watcher().is_none());
}

#[test]
fn what_a_person_does_in_a_teammates_shell_outlives_the_team() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let host = w.shell();
    w.type_line(&host, "sleep 600 & echo $! >~/job");
    let (command, id) = lead.mate_command("guest", "");
    lead.before_spawn("guest");
    w.type_line(&host, command.trim_start_matches("exec "));
    let guest = w.adopt(id, host);
    let [scripted, attended] = ["a", "b"].map(|name| lead.mate(Mate::Legacy, name, ""));
    eventually("all are members", || w.agents().len() == 4 && w.members().len() == 3);
    [&scripted, &attended].iter().for_each(|mate| mate.exit(1));
    w.script("dev.sh", "touch ~/developing; sleep 600");
    w.type_line(&scripted.pane, "exec sh ~/dev.sh");
    eventually("the script runs", || w.path("developing").exists());
    w.attach();
    w.tmux(&["select-window", "-t", &attended.pane]);
    w.kill(lead.pid);
    eventually("the guest goes", || !is_alive(guest.pid));
    let job = w.read("job").trim().parse().unwrap();
    w.stays("the rest stays", 2500, || {
        is_alive(job) && [&guest, &scripted, &attended].iter().all(|mate| w.has_pane(&mate.pane))
    });
}

#[test]
fn a_delete_whose_hook_was_cut_short_still_counts() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let lock = std::fs::File::open(w.path(".claude/supervise/locks/teams")).unwrap();
    lock.lock().unwrap();
    lead.delete_team("call", true);
    drop(lock);
    eventually("it goes", || mate.is_gone());
}

#[test]
fn nothing_is_stopped_while_the_index_cannot_be_read() {
    let w = World::with_config(EAGER);
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let index = w.host_folder().join("index.json");
    w.kill_watcher();
    std::fs::write(&index, r#"{"version": 99}"#).unwrap();
    w.kill(lead.pid);
    w.run(&["watch", "--detach"]).ok();
    w.stays("the orphan stays", 1000, || mate.is_untouched());
    std::fs::remove_file(index).unwrap();
    eventually("it goes", || mate.is_gone());
}
