//! How an agent ended, and which ends leave it lost.

use crate::support::*;

#[test]
fn a_crash_is_announced_once_with_its_remedy_and_shown_apart() {
    let w = World::with_resumable_client();
    let ((crashed, id), (other, _)) = (w.working_agent("claude"), w.working_agent("claude"));
    crashed.ask("print", "\r\nits last words");
    w.crash(&crashed);
    let crashes = || w.alerts().into_iter().filter(|alert| alert["state"] == "exited").collect::<Vec<_>>();
    eventually("it is announced", || crashes().len() == 1);
    let alert = &crashes()[0];
    assert!(alert["reason"].as_str().unwrap().contains(&format!("supervise resume {id}")), "{alert}");
    assert!(w.read(&alert["screen"].as_str().unwrap()[2..]).contains("its last words"));
    eventually("it is heard", || w.read("afplay.calls").contains("waiting.wav"));

    assert_eq!(w.lost(), [&*id]);
    assert_eq!((&w.by_id(&id)["state"], w.agents().len()), (&json!("exited"), 2));
    let name = "project";
    assert!(w.run(&["status"]).ok().contains(&format!("lost: {name} crashed; `supervise resume {id}`")));
    assert!(w.run(&["status", "--tmux"]).ok().contains("1 lost"));
    w.sees(&w.pane("supervise top"), &format!("lost: {name} crashed"));
    w.kill_watcher();
    other.hook("UserPromptSubmit", json!({}));
    w.stays("a new watcher does not repeat it", 1500, || crashes().len() == 1);
}

#[test]
fn a_turn_counts_as_interrupted_although_the_end_is_known_only_at_a_later_look() {
    let w = World::new();
    let agent = w.start_in(&w.shell(), "", "codex", "quiet");
    let id = agent.agent_id();
    eventually("its pane is listened to", || w.format(&agent.pane, "#{pane_pipe}") == "1");
    agent.ask("print", "\x1b]7501;state=working\x1b\\");
    w.becomes(&agent.pane, "working");
    let listener = w.read(w.files(".claude/supervise/osc")[0].to_str().unwrap());
    let listener = serde_json::from_str::<Value>(&listener).unwrap()["tap"]["pid"].as_u64().unwrap() as u32;
    signal(w.own(listener), Signal::STOP);
    w.kill(agent.pid);
    w.await_pass();
    assert!(w.record(&id)["runs"][0]["end"].is_null());
    signal(listener, Signal::CONT);
    w.ends(&id, "crashed");
    assert_eq!(w.record(&id)["runs"][0]["was_interrupted"], true);
}

#[test]
fn no_end_that_was_meant_or_is_unexplained_leaves_an_agent_lost() {
    let w = World::with_resumable_client();
    let [quit, closed, stopped, signalled, headless] =
        ["claude", "claude", "claude", "claude", "claude -p"].map(|line| w.working_agent(line));
    quit.0.exit(0);
    w.tmux(&["kill-pane", "-t", &closed.0.pane]);
    assert!(w.run(&["stop", &stopped.1]).ok().contains(&format!("supervise resume {}", stopped.1)));
    signalled.0.hook("SessionEnd", json!({"reason": "other"}));
    signalled.0.exit(143);
    w.kill(headless.0.pid);
    for ((_, id), end) in [quit, closed, stopped, signalled, headless]
        .iter()
        .zip(["quit", "closed", "stopped", "unknown", "crashed"])
    {
        w.ends(id, end);
    }
    w.await_no_watcher();
    assert!(
        w.lost().is_empty() && w.alerts().iter().all(|alert| alert["state"] != "exited"),
        "{:?}",
        w.alerts()
    );
    assert_eq!(w.run(&["resume", "--all"]).ok(), "No agent is lost.\n");
    assert_eq!(w.run(&["resume", "--json"]).json()["agents"].as_array().unwrap().len(), 5);
}

#[test]
fn a_server_that_goes_loses_its_agents_unless_it_went_with_its_last_pane() {
    let w = World::with_resumable_client();
    let start = |server: &str| {
        w.tmux_on(server, &["-f", "/dev/null", "new-session", "-d", "claude"]);
        let listed = || w.agents().into_iter().find(|agent| agent["socket"] == json!(w.socket(server)));
        eventually("it is ready", || listed().is_some_and(|agent| agent["state"] == "idle"));
        let id = listed().unwrap()["id"].as_str().unwrap().to_owned();
        // A real client runs this hook when its terminal goes.
        w.running(&id).hook("SessionEnd", json!({"reason": "other"}));
        id
    };
    let is_seen_among_others = |id: &str| {
        eventually("the other pane is seen", || {
            w.agents();
            w.index()["agents"][id]["is_in_last_pane"] != true
        })
    };
    let (alone, among_others) = (start("one"), start("two"));
    w.tmux_on("two", &["new-window", "-d", "sleep 600"]);
    is_seen_among_others(&among_others);
    w.tmux_on("one", &["kill-pane"]);
    w.tmux_on("two", &["kill-server"]);
    w.ends(&alone, "closed");
    w.ends(&among_others, "server_lost");
    assert_eq!(w.lost(), [among_others]);

    // The moment between its last pane's end and its own, drawn out.
    let slow = start("three");
    w.tmux_on("three", &["set", "-s", "exit-empty", "off", ";", "new-window", "-d", "sleep 600"]);
    is_seen_among_others(&slow);
    w.tmux_on("three", &["kill-session", ";", "run-shell", "sleep 0.4", ";", "kill-server"]);
    w.ends(&slow, "server_lost");
}

#[test]
fn a_pane_that_closes_during_a_listing_is_not_taken_for_a_dead_one() {
    let in_lingering_shell = "trap '' HUP; claude; while test -d ~; do sleep 0.1; done";
    for (line, action) in [
        ("claude", "kill-pane"),
        ("exec claude", "kill-pane"),
        (in_lingering_shell, "kill-pane"),
        ("claude", "respawn-pane -k"),
    ] {
        let w = World::with_resumable_client();
        let (agent, id) = w.working_agent(line);
        w.own(w.format(&agent.pane, "#{pane_pid}").parse().unwrap());
        agent.hook("SessionEnd", json!({"reason": "other"}));
        w.kill_watcher();
        let wait = format!("while ps -o stat= -p {} | grep -qv Z; do sleep 0.02; done", agent.pid);
        let close = format!("$tmux \"$@\"; $tmux {action} -t {}; {wait}; exit 0", agent.pane);
        w.before_tmux("*list-panes*", &once(&close));
        eventually("its end is recorded", || {
            w.agents().is_empty() && w.record(&id)["runs"][0]["end"].is_string()
        });
        assert_eq!(w.record(&id)["runs"][0]["end"], "closed", "{line}, {action}");
    }
}

#[test]
fn a_restart_of_the_machine_is_told_from_the_registry_alone() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.kill_watcher();
    w.tmux(&["kill-pane", "-t", &agent.pane]);
    // Only what was synced is left, and it is from another boot.
    let mut record = w.record(&id);
    record["runs"][0]["process"]["boot"] = json!("0123456789");
    record["runs"][0]["pane"]["server"]["boot"] = json!("0123456789");
    w.write(&format!(".claude/supervise/registry/{id}.json"), record.to_string());
    w.sh("rm -r ~/.claude/supervise/agents && for index in ~/.claude/supervise/hosts/*/index.json; do : >$index; done").ok();
    assert!(w.run(&["resume", "--all", "--dry-run"]).ok().contains("would be resumed"));
    assert_eq!(w.run(&["status", "--json"]).json()["lost"][0]["end"], "reboot");
    w.run(&["resume", "--all"]).ok();
    assert_eq!(w.by_id(&id)["state"], "idle");
}

#[test]
fn an_agent_from_new_keeps_its_screen_when_it_crashes_and_not_when_it_quits() {
    let w = World::with_resumable_client();
    let [crashed, quit] = ["a", "b"].map(|name| {
        let started = w.run(&["new", "--name", name, "--json"]).json();
        let pane = started["pane"].as_str().unwrap();
        w.becomes(pane, "idle");
        w.running(w.agent(pane)["id"].as_str().unwrap())
    });
    let id = crashed.agent_id();
    crashed.ask("print", "\r\nits last words");
    w.crash(&crashed);
    quit.exit(0);
    eventually("the pane of the one that quit closes", || quit.is_gone());
    assert!(w.has_pane(&crashed.pane) && w.lost() == [&*id]);
    eventually("its screen is saved", || {
        w.sh("grep -r 'its last words' ~/.claude/supervise/scrollback").code == 0
    });

    let window = w.format(&crashed.pane, "#{window_id}");
    assert!(w.run(&["resume", "a"]).ok().contains("started afresh"));
    let back = w.running(&id);
    assert_eq!(w.format(&back.pane, "#{window_id} #{window_panes}"), format!("{window} 1"));
    assert_eq!(w.by_id(&id)["name"], "a");
}

#[test]
fn a_client_without_hooks_has_crashed_if_it_did_not_clear_its_report() {
    let w = World::with_resumable_client();
    for (last_output, end) in [("\x1b]7501;state=clear\x07", "quit"), ("", "crashed")] {
        let agent = w.start_in(&w.shell(), "", "codex", "quiet");
        eventually("its report is heard", || {
            agent.ask("print", "\x1b]7501;state=working\x07");
            w.agent(&agent.pane)["state"] == "working"
        });
        let id = agent.agent_id();
        agent.ask("print", last_output);
        agent.exit(1);
        w.ends(&id, end);
    }
}

#[test]
fn a_listener_that_came_while_only_the_launcher_ran_speaks_for_the_client() {
    let w = World::new();
    let (shell, (command, fake)) = (w.shell(), w.fake_command("codex", "quiet"));
    w.write("npm/codex", format!("import os\ninput()\nos.system({:?})", format!("exec {command}")));
    w.type_line(&shell, "python3 ~/npm/codex");
    eventually("the launcher is listened to", || {
        w.agent(&shell)["client"] == "codex" && w.format(&shell, "#{pane_pipe}") == "1"
    });
    w.type_line(&shell, "go on");
    let agent = w.adopt(fake, shell);
    agent.ask("print", "\x1b]7501;state=working\x07");
    eventually("the client is at work", || {
        let row = w.agent(&agent.pane);
        row["pid"] == agent.pid && row["state"] == "working"
    });
    w.crash(&agent);
}

/// A Codex that has sent no report since its pane was first listened to, and its id.
fn silent_codex<'a>(w: &'a World, thread: usize, version: &str, words: &str) -> (Fake<'a>, String) {
    let rollout = format!(".codex/sessions/2026/01/02/rollout-{thread:036}.jsonl");
    w.write(&rollout, json!({"type": "session_meta", "payload": {"cli_version": version}}).to_string());
    let (shell, (command, fake)) = (w.shell(), w.fake_command("codex", "quiet"));
    w.type_line(&shell, &format!("{command} {words} 9<~/{rollout}"));
    let agent = w.adopt(fake, shell);
    let id = agent.agent_id();
    agent.ask("print", "\x1b]2;Ready | a task\x07");
    w.becomes(&agent.pane, "idle");
    let is_waiting_listener = |row: &str| {
        matches!(row.split_whitespace().collect::<Vec<_>>()[..], [state, _, "tap", _, pid]
            if state.starts_with('S') && pid == agent.pid.to_string())
    };
    eventually("its pane is listened to", || {
        w.sh("ps -Awwo stat=,args=").ok().lines().any(is_waiting_listener)
    });
    (agent, id)
}

#[test]
fn a_client_that_was_never_heard_has_crashed_only_if_its_release_would_have_cleared_its_report() {
    let w = World::new();
    let cases = [
        ("0.177.3", "", "", "crashed"),
        ("0.177.3", "", "\x1b]7501;state=clear\x07", "quit"),
        ("0.162.0", "", "", "unknown"),
        ("0.177.3", "exec task", "", "unknown"),
    ];
    let agents: Vec<_> =
        cases.iter().enumerate().map(|(n, case)| silent_codex(&w, n, case.0, case.1)).collect();
    eventually("their silence is noted", || w.files(".claude/supervise/osc").len() == cases.len());
    for ((agent, id), (.., last_output, end)) in agents.iter().zip(cases) {
        agent.ask("print", last_output);
        agent.exit(1);
        w.ends(id, end);
    }
}

#[test]
fn a_client_that_was_already_leaving_when_its_listener_came_has_not_crashed() {
    let w = World::new();
    let (agent, id) = silent_codex(&w, 0, "0.177.3", "");
    agent.exit(0);
    w.ends(&id, "unknown");
}

#[test]
fn a_lost_agents_messages_wait_through_a_cleanup_until_it_is_forgotten() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.run(&["secretary", &id]).ok();
    w.crash(&agent);
    w.run(&["send", "--to", &id, "personal"]).ok();
    w.run(&["send", "official"]).ok();
    let successor = w.start_by_hand(&agent.pane, "clear; claude");
    eventually("the successor has the secretary's message", || {
        successor.prompts().concat().contains("official")
    });
    w.run(&["cleanup"]).ok();
    let waits_for = || w.run(&["queue", "--json"]).json()["messages"][0]["waits_for"].take();
    eventually("the other waits", || waits_for() == "its receiver, which is lost, to be resumed");
    assert!(w.run(&["resume", "--forget", "--dry-run", &id]).ok().contains("would be forgotten"));
    assert_eq!(w.lost(), [&*id]);

    w.run(&["resume", "--forget", &id]).ok();
    w.logs("1 message undelivered");
    assert!(
        w.lost().is_empty() && w.record(&id).is_null() && !successor.prompts().concat().contains("personal")
    );
    w.run(&["resume", "--forget", &successor.agent_id()]).fails("it has not ended");
}

#[test]
fn an_agent_that_dies_during_its_stop_is_not_lost() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.stop_around(&id, || {
        w.kill(agent.pid);
        w.ends(&id, "stopped");
    });
}

#[test]
fn an_untracked_teammate_that_outlives_its_pane_has_not_ended() {
    let w = World::new();
    let agent = w.claude("quiet status").open_mate(Mate::Current, "alpha", "quiet stubborn");
    eventually("it is listed", || w.agent(&agent.pane)["pid"] == agent.pid);
    let id = agent.agent_id();
    w.tmux(&["kill-pane", "-t", &agent.pane]);
    w.agents();
    assert!(w.record(&id)["runs"][0].is_object() && w.record(&id)["runs"][0]["end"].is_null());
}

#[test]
fn an_agent_that_a_signal_ends_just_before_its_server_is_lost_and_one_that_quit_is_not() {
    let w = World::with_resumable_client();
    let tmux = |args: &[&str]| w.tmux_on("work", args);
    tmux(&["-f", "/dev/null", "new-session", "-d", "claude; sleep 600"]);
    tmux(&["new-window", "claude; sleep 600"]);
    eventually("both are ready", || w.agents().iter().filter(|agent| agent["state"] == "idle").count() == 2);
    let [signalled, quit] = ["%0", "%1"].map(|pane| w.agent(pane)["id"].as_str().unwrap().to_owned());
    let agent = w.running(&signalled);
    w.running(&quit).exit(0);
    agent.hook("SessionEnd", json!({"reason": "other"}));
    agent.exit(143);
    w.ends(&signalled, "unknown");
    w.ends(&quit, "quit");
    tmux(&["kill-server"]);
    w.ends(&signalled, "server_lost");
    assert_eq!(w.lost(), [signalled]);
}

/// Has a new watcher remove what is old. None runs during `prepare`, for it would tidy at a time of its own.
fn tidy(w: &World, prepare: impl FnOnce()) {
    w.kill_watcher();
    prepare();
    let last_look = || std::fs::read(w.host_folder().join("expiry.json")).ok();
    let before = last_look();
    w.agents();
    eventually("it looks at what is old", || last_look() != before);
    w.await_pass();
}

#[test]
fn a_lost_agent_is_kept_for_a_month_from_when_it_was_found_and_its_going_is_logged() {
    let w = World::with_resumable_client();
    let ((agent, id), _other) = (w.working_agent("claude"), w.working_agent("claude"));
    w.crash(&agent);
    tidy(&w, || {
        let mut index = w.index();
        index["lost"][&id]["entry"]["ended_at"] = "2001-01-01T00:00:00Z".into();
        std::fs::write(w.host_folder().join("index.json"), index.to_string()).unwrap();
    });
    assert_eq!(w.lost(), [&*id]);

    // To our files, a clock that jumps ahead looks like this.
    let last_look = w.host_folder().join("expiry.json");
    tidy(&w, || {
        w.sh(&format!("touch -t 200101010000 ~/.claude/supervise/registry/{id}.json")).ok();
        std::fs::write(&last_look, r#"{"version":1,"at":"2001-01-01T00:00:00Z","paused_at":null}"#).unwrap();
    });
    w.logs("expiry.paused");
    assert!(w.lost() == [&*id] && w.record(&id).is_object());

    tidy(&w, || std::fs::remove_file(last_look).unwrap());
    w.logs(&format!("id={id} was_lost=true"));
    assert!(w.lost().is_empty() && w.record(&id).is_null());
}

#[test]
fn a_teammate_that_dies_at_its_start_is_announced() {
    for stays_open in ["on", "off"] {
        let w = World::with_resumable_client();
        let (lead, _) = w.working_agent("claude");
        w.tmux(&["set", "-g", "remain-on-exit", stays_open]);
        lead.before_spawn("alpha");
        let pane = w.pane("until [ -e ~/die ]; do sleep 0.02; done; exit 1");
        lead.after_spawn("alpha", &pane);
        w.write("die", "");
        let is_its = |alert: &Value| alert["title"].as_str().unwrap().starts_with("alpha@");
        eventually("it is announced", || w.alerts().iter().any(is_its));
        assert!(w.read("alerts").contains("ended as it started"));
    }
}

#[test]
fn a_disk_that_takes_nothing_shows_in_status_and_in_doctor() {
    let w = World::with_resumable_client();
    let (agent, _) = w.working_agent("claude");
    w.kill_watcher();
    w.kill(agent.pid);
    let status = w.sh("ulimit -f 0; SANDBOX_RUNTIME=1 supervise status");
    assert!(
        status.stderr.contains("is not recorded") && status.stderr.contains("cannot write"),
        "{status:?}"
    );
    let doctor = w.sh("ulimit -f 1; SANDBOX_RUNTIME=1 supervise doctor --json").json();
    assert!(doctor.to_string().contains("free some space"), "{doctor}");
}

#[test]
fn an_interrupted_agent_shows_as_such_until_it_is_told_once_to_go_on() {
    let w = World::with_resumable_client();
    let [(first, first_id), (second, second_id), (finished, finished_id)] =
        [(); 3].map(|()| w.working_agent("claude"));
    let lines = [
        json!({"type": "user", "message": {"content": "the first prompt"}}),
        json!({"type": "assistant", "message": {"content": "the first reply", "stop_reason": "end_turn"}}),
        json!({"type": "user", "message": {"content": "the long job"}}),
    ];
    for agent in [&first, &second] {
        agent.prompt("the long job");
        agent.show("busy", "busy");
        w.write(&agent.transcript(), lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    }
    [&first, &second, &finished].into_iter().for_each(|agent| w.crash(agent));
    let (back, _) = w.bring_back("", &first_id);
    w.crash(&back);
    let (back, _) = w.bring_back("", &first_id);
    assert!(w.run(&["status", "--wide"]).ok().contains("interrupted: the long job"));
    assert!(w.by_id(&first_id)["reason"] == "interrupted" && w.by_id(&first_id)["last_reply"].is_null());
    assert!(back.prompts().is_empty());

    w.run(&["resume", "--continue"]).ok();
    w.run(&["resume", "--continue", "--all"]).ok();
    let times_told = |id: &str| w.running(id).prompts().concat().matches("go on where you left off").count();
    eventually("both go on", || times_told(&first_id) == 1 && times_told(&second_id) == 1);
    eventually("that no longer shows", || !w.run(&["status", "--wide"]).ok().contains("interrupted"));
    assert!(times_told(&finished_id) == 0 && w.run(&["resume", "--continue"]).ok().contains("No agent"));
}
