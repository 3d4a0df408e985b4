//! An agent comes back as it was, where it was, and once.

use crate::support::*;

/// Returns its id and the pid that it had.
fn ended_gemini(w: &World) -> (String, u32) {
    let agent = w.start_in(&w.shell(), "", "gemini", "quiet");
    let id = agent.agent_id();
    agent.exit(0);
    w.ends(&id, "unknown");
    (id, agent.pid)
}

#[test]
fn it_comes_back_with_its_id_name_marks_queue_conversation_and_flags() {
    let w = World::with_resumable_client();
    let flags =
        "--tools '' --append-system-prompt 'SECRET; #(x)' --dangerously-skip-permissions 'the first task'";
    let (agent, id) = w.working_agent(&format!("mkdir sub; cd sub; ANTHROPIC_API_KEY=OLDKEY claude {flags}"));
    w.tmux(&["set", "-p", "-t", &agent.pane, "@supervise_name", "api"]);
    agent.clear("after-clear");
    agent.prompt("go on");
    agent.hook("PreToolUse", json!({"tool_name": "Bash", "permission_mode": "plan"}));
    agent.show("plan", "busy");
    w.run(&["keep", "api"]).ok();
    w.run(&["send", "--to", "api", "a note"]).ok();
    w.crash(&agent);
    w.run(&["cleanup"]).ok();

    let said = w.sh("cd /; ANTHROPIC_API_KEY=NEWKEY CLAUDE_CONFIG_DIR=/other supervise resume api").ok();
    assert!(said.contains("is back in") && said.contains("its last turn was interrupted"), "{said}");
    let (back, listed) = (w.running(&id), w.by_id(&id));
    let expected =
        ["--resume", "after-clear", "--permission-mode", "plan", "--allow-dangerously-skip-permissions"];
    let expected = [&expected[..], &["--tools", "", "--append-system-prompt", "SECRET; #(x)"]].concat();
    assert_eq!(
        (&back.start()["flags"], &back.start()["folder"]),
        (&json!(expected), &json!(w.path("project/sub")))
    );
    let variables = back.start()["variables"].take();
    assert!(variables["ANTHROPIC_API_KEY"] == "NEWKEY" && variables["CLAUDE_CONFIG_DIR"].is_null());
    assert!(listed["name"] == "api" && listed["kept"] == true && w.lost().is_empty(), "{listed}");
    eventually("its message arrives", || back.prompts().len() == 1 && back.prompts()[0].contains("a note"));
    assert_eq!(w.format(&back.pane, "#{window_id}"), w.format(&agent.pane, "#{window_id}"));
    assert!(!w.screen(&agent.pane).contains("--resume"));

    let shown = w
        .sh("supervise resume --json; supervise history --json; tmux list-panes -aF '#{pane_start_command}'");
    assert!(!(shown.ok() + &said + &w.log()).contains("SECRET"));
    assert_eq!(w.sh("grep -rl 'OLDKEY\\|NEWKEY' ~/.claude --exclude-dir scrollback").stdout, "");
}

#[test]
fn a_new_conversation_of_which_only_the_header_was_written_starts_afresh() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    agent.clear("after-clear");
    w.write(&agent.transcript(), r#"{"type":"mode","mode":"normal"}"#);
    w.crash(&agent);
    assert!(w.run(&["resume", &id]).ok().contains("has started afresh"));
    assert!(!w.running(&id).start()["flags"].to_string().contains("after-clear"));
}

#[test]
fn one_that_began_in_format_1_starts_afresh_only_if_it_never_had_a_prompt() {
    for has_worked in [false, true] {
        let w = World::with_resumable_client();
        let agent = w.start_by_hand(&w.shell(), "claude");
        if has_worked {
            agent.turn("the first prompt", "the first reply");
            std::fs::remove_file(w.path(&agent.transcript())).unwrap();
        }
        // That release did not note whether a session had had a prompt.
        let path = w.files(".claude/supervise/agents").remove(0);
        let mut record: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        record["said"].as_object_mut().unwrap().remove("is_blank");
        std::fs::write(path, record.to_string()).unwrap();
        let id = agent.agent_id();
        w.await_pass();
        w.crash(&agent);
        let ran = w.run(&["resume", &id]);
        if has_worked {
            ran.fails("is gone");
        } else {
            assert!(ran.ok().contains("has started afresh"));
        }
    }
}

#[test]
fn from_a_record_of_format_2_it_gets_no_variable_of_the_callers_that_would_change_its_limits() {
    let w = World::new();
    let (id, _) = ended_gemini(&w);
    w.downgrade_record(&id);
    w.script("bin/gemini", "echo \"$MINE,$GEMINI_CLI_TRUST_WORKSPACE\" >~/inherited; sleep 0.5");
    w.sh(&format!("MINE=1 GEMINI_CLI_TRUST_WORKSPACE=true supervise resume {id}"));
    assert_eq!(w.read("inherited"), "1,\n");
}

#[test]
fn it_gets_its_own_config_folder_whatever_the_callers_is() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("CLAUDE_CONFIG_DIR=~/work claude");
    w.crash(&agent);
    w.run(&["resume", &id]).ok();
    assert_eq!(w.running(&id).start()["variables"]["CLAUDE_CONFIG_DIR"], json!(w.path("work")));
}

#[test]
fn after_a_power_cut_they_are_in_their_sessions_and_beside_their_neighbours() {
    let w = World::with_resumable_client();
    let tmux = |args: &[&str]| w.tmux_on("work", args);
    tmux(&["-f", "/dev/null", "new-session", "-d", "-s", "a 秘", "-n", "pair ##1", "claude"]);
    tmux(&["split-window", "-t", "%0", "claude"]);
    tmux(&["new-window", "-n", "pair ##1", "claude"]);
    tmux(&["new-session", "-d", "-s", "other", "-n", "alone", "claude"]);
    eventually("all are ready", || w.agents().iter().filter(|agent| agent["state"] == "idle").count() == 4);
    let ids = ["%0", "%1", "%2", "%3"].map(|pane| w.agent(pane)["id"].as_str().unwrap().to_owned());
    let agents = ids.each_ref().map(|id| w.running(id));
    agents.iter().for_each(|agent| agent.turn("a prompt", "a reply"));
    let sessions = agents.each_ref().map(Fake::session);
    w.power_cut("work", &agents.each_ref());
    assert_eq!(w.lost().len(), 4);

    w.run(&["resume", &ids[1]]).ok();
    let said = w.run(&["resume", "--all"]).ok();
    assert!(said.contains("[3/3]"), "{said}");
    let back = ids.each_ref().map(|id| w.running(id));
    assert_eq!(back.each_ref().map(Fake::session), sessions);
    let windows = back.each_ref().map(|agent| tmux(&["display", "-pt", &agent.pane, "#S:#I:#W"]));
    assert_eq!(windows, ["a 秘:0:pair #1", "a 秘:0:pair #1", "a 秘:1:pair #1", "other:0:alone"]);
    assert_eq!(w.run(&["resume", "--all"]).ok(), "No agent is lost.\n");
}

#[test]
fn in_a_layout_that_another_tool_has_restored_it_opens_beside_the_shell() {
    let w = World::with_resumable_client();
    let start =
        |command| w.tmux_on("work", &["-f", "/dev/null", "new-session", "-d", "-s", "s", "-n", "w", command]);
    start("claude");
    eventually("it is ready", || w.agents().iter().any(|agent| agent["state"] == "idle"));
    let id = w.agents()[0]["id"].as_str().unwrap().to_owned();
    w.power_cut("work", &[&w.running(&id)]);
    start("stty raw; exec cat >~/restored");
    w.run(&["resume", "--all"]).ok();
    assert_eq!(w.tmux_on("work", &["list-panes", "-aF", "#S:#W"]), "s:w\ns:w");
    assert_eq!(w.read("restored"), "");
}

#[test]
fn it_opens_neither_in_a_new_window_with_its_old_ones_id_nor_on_a_leads_own_server() {
    for server in ["work", "claude-swarm-1"] {
        let w = World::with_resumable_client();
        let start = |session, command| {
            w.tmux_on(server, &["-f", "/dev/null", "new-session", "-d", "-s", session, command])
        };
        start("old", "claude");
        eventually("it is ready", || w.agents().iter().any(|agent| agent["state"] == "idle"));
        let id = w.agents()[0]["id"].as_str().unwrap().to_owned();
        w.power_cut(server, &[&w.running(&id)]);
        start("new", "cat");
        w.run(&["resume", &id]).ok();
        let sessions = w.tmux_on(server, &["list-panes", "-aF", "#S"]);
        assert_eq!(sessions, if server == "work" { "new\nold" } else { "new" });
    }
}

#[test]
fn its_former_pane_stays_if_a_program_of_the_users_has_ended_there_since() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    w.tmux(&["set", "-p", "-t", &agent.pane, "remain-on-exit", "on"]);
    w.tmux(&["respawn-pane", "-k", "-t", &agent.pane, "echo results"]);
    eventually("it has ended", || w.format(&agent.pane, "#{pane_dead}") == "1");
    w.run(&["resume", &id]).ok();
    assert!(w.has_pane(&agent.pane));
}

#[test]
fn its_former_pane_stays_while_a_person_scrolls_in_it_or_its_screen_cannot_be_saved() {
    for can_be_saved in [true, false] {
        let w = World::with_resumable_client();
        let pane = w.run(&["new", "--json"]).json()["pane"].as_str().unwrap().to_owned();
        w.becomes(&pane, "idle");
        let id = w.agent(&pane)["id"].as_str().unwrap().to_owned();
        if can_be_saved {
            w.tmux(&["copy-mode", "-t", &pane]);
        } else {
            w.write(".claude/supervise/scrollback", "");
        }
        w.crash(&w.running(&id));
        w.run(&["resume", &id]).ok();
        assert!(w.has_pane(&pane));
    }
}

#[test]
fn commands_at_once_start_it_once() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    let said = w.sh(&format!("for n in 1 2 3 4; do supervise resume {id} & done; wait")).ok();
    assert_eq!((said.matches("is back").count(), said.matches("already running").count()), (1, 3), "{said}");
    assert_eq!((w.starts().len(), w.agents().len()), (2, 1));
}

#[test]
fn a_conversation_that_two_lost_agents_ended_in_is_opened_once() {
    let w = World::with_resumable_client();
    let [(first, first_id), (second, second_id)] = [(); 2].map(|()| w.working_agent("claude"));
    second.ask("session", first.session());
    w.crash(&first);
    second.hook("SessionStart", json!({"source": "resume"}));
    second.turn("a further prompt", "a further reply");
    w.crash(&second);
    w.run(&["resume", &first_id, &second_id]).fails("is being resumed as the agent");
    assert_eq!(w.starts().len(), 3);
}

#[test]
fn a_client_that_loads_its_conversation_late_gets_no_message_before_its_first_hook() {
    let w = World::new();
    let (id, first_pid) = ended_gemini(&w);
    w.replace_program(&id, &format!("exec {}", w.fake_command("gemini", "quiet").0));
    let mut resume = w.command(binary()).args(["resume", &id]).spawn().unwrap();
    eventually("it runs again", || {
        w.by_id(&id)["pid"].as_u64().is_some_and(|pid| pid != u64::from(first_pid))
    });
    resume.kill().and_then(|()| resume.wait()).unwrap();
    w.run(&["send", "--to", &id, "a note"]).ok();
    crate::delivery::waits_for(&w, "load its conversation");
}

#[test]
fn a_resume_that_was_killed_before_its_pane_started_is_replaced_by_the_next() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    // This tmux keeps the request for the pane, and has its caller killed.
    let hold = "[ \"$4\" = start-server ] && { cat >~/request; kill -9 $PPID; exit; }";
    w.script("late/tmux", &format!("{hold}\nexec ~/bin/tmux \"$@\""));
    for name in ["first", "second"] {
        assert_ne!(w.sh(&format!("PATH=~/late:$PATH supervise resume {id}")).code, 0);
        w.sh(&format!("mv ~/request ~/{name}")).ok();
    }
    let open_late = |name: &str| {
        let late = w.sh(&format!("tmux source-file ~/{name}")).ok();
        let late = late.split(' ').next().unwrap();
        eventually("the late pane closes by itself", || late.starts_with('%') && !w.has_pane(late));
    };
    open_late("first");
    assert_eq!(w.lost(), [&*id]);
    w.run(&["resume", &id]).ok();
    open_late("second");
    assert_eq!(w.starts().len(), 2);
}

#[test]
fn a_conversation_that_a_person_resumes_is_that_agent_again() {
    let w = World::with_resumable_client();
    for is_watched in [true, false] {
        let (agent, id) = w.working_agent("claude");
        let (session, shell) = (agent.session(), w.shell());
        if !is_watched {
            w.kill_watcher();
        }
        w.kill(agent.pid);
        let back = w.start_by_hand(&shell, &format!("claude --resume {session}"));
        assert_eq!((back.agent_id(), w.lost().len()), (id.clone(), 0));
        let starts = w.starts().len();
        assert!(w.run(&["resume", &id]).ok().contains("already running") && w.starts().len() == starts);
        assert_eq!(w.record(&id)["runs"][0]["end"], "crashed");
    }
}

#[test]
fn a_conversation_that_is_picked_inside_a_client_passes_on_its_id_only_to_a_fresh_one() {
    let w = World::with_resumable_client();
    let [first, second, (established, own_id)] = [(); 3].map(|()| w.working_agent("claude"));
    let fresh = w.start_by_hand(&w.shell(), "claude");
    let passing_id = fresh.agent_id();
    for ((lost, _), taker) in [(&first, &fresh), (&second, &established)] {
        taker.ask("session", lost.session());
        w.crash(lost);
        taker.hook("SessionStart", json!({"source": "resume"}));
    }
    assert_eq!((fresh.agent_id(), established.agent_id()), (first.1, own_id));
    assert!(w.lost().is_empty() && w.record(&passing_id).is_null());
    assert!(w.run(&["resume", &second.1]).ok().contains("has its conversation open in"));
    assert_eq!(w.starts().len(), 4);
}

#[test]
fn a_wrong_stop_is_undone_with_the_messages_that_were_set_aside() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    agent.show("busy", "busy");
    w.run(&["send", "--to", &id, "a note"]).ok();
    w.run(&["stop", &id]).ok();
    w.logs("1 message undelivered");
    w.run(&["resume", &id]).ok();
    let back = w.running(&id);
    eventually("the message arrives", || back.prompts().concat().contains("a note"));
}

#[test]
fn a_resumed_secretary_gets_its_messages_and_approves_nothing_until_it_is_named_again() {
    let w = World::with_resumable_client();
    w.configure("[approvals]\nenabled = true\n[[approvals.rules]]\ntool = 'Bash'\ncommand = 'make'\n");
    let ((secretary, id), worker) = (w.working_agent("claude"), w.claude("status"));
    w.as_person(&format!("secretary {id}")).ok();
    w.crash(&secretary);
    assert!(w.run(&["resume", &id]).ok().contains(&format!("supervise secretary {id}")));
    let back = w.running(&id);
    let request = worker.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    eventually("it is told", || back.prompts().concat().contains(&request));
    back.run(&format!("supervise approve {request}"), "").fails("only if a person has named it");
    w.as_person(&format!("secretary {id}")).ok();
    back.run(&format!("supervise approve {request}"), "").ok();
}

#[test]
fn a_claim_stays_its_agents_though_it_is_taken_again_or_grows_old() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    w.run(&["resume", &id]).ok();
    let back = w.running(&id);
    let claim = w.host_folder().join("resuming").join(&id).display().to_string();
    let token = w.sh(&format!("cat {claim}")).json()["token"].take();
    w.run(&["take-claim", &claim, token.as_str().unwrap()]).ok();
    w.sh(&format!("touch -t 200101010000 {claim}")).ok();
    w.kill_watcher();
    w.run(&["cleanup"]).ok();
    w.await_pass();
    assert_eq!(w.sh(&format!("cat {claim}")).json()["process"]["pid"], back.pid);
}

#[test]
fn it_is_not_started_elsewhere_if_its_folder_goes_at_the_last_moment() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("mkdir ~/work; cd ~/work; claude");
    w.crash(&agent);
    w.before_tmux("*start-server*", "rmdir ~/work");
    assert_eq!((w.run(&["resume", &id]).code, w.starts().len()), (1, 1));
}

#[test]
fn it_inherits_from_the_tmux_server_no_session_and_no_wish_to_run_its_last_turn_again() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    let names = ["CLAUDECODE", "CLAUDE_CODE_RESUME_INTERRUPTED_TURN"];
    names.iter().for_each(|name| drop(w.tmux(&["set-environment", "-g", name, "1"])));
    w.run(&["resume", &id]).ok();
    let start = w.running(&id).start();
    assert!(names.iter().all(|name| start["variables"][name].is_null()), "{start}");
}

#[test]
fn it_gets_none_of_the_flags_of_a_command_line_that_was_not_its_own() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude --add-dir /tmp");
    w.crash(&agent);
    let mut record = w.record(&id);
    record["launch"]["hides_flags"] = true.into();
    w.write(&format!(".claude/supervise/registry/{id}.json"), record.to_string());
    assert!(w.run(&["resume", &id]).ok().contains("unknown"));
    assert!(!w.running(&id).start()["flags"].to_string().contains("--add-dir"));
}

#[test]
fn a_conversation_whose_prompt_no_hook_told_of_is_not_started_afresh() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    agent.clear("after-clear");
    w.write(&agent.transcript(), r#"{"type":"user","message":{"content":"a prompt"}}"#);
    w.crash(&agent);
    w.run(&["resume", &id]).ok();
    assert_eq!(w.running(&id).session(), "after-clear");
}

#[test]
fn a_cleanup_leaves_the_keep_of_an_agent_that_runs_or_can_be_resumed() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    w.run(&["resume", &id]).ok();
    let agent = w.running(&id);
    w.run(&["keep", &id]).ok();
    let marks_after_cleanup = || {
        w.run(&["cleanup"]).ok();
        w.files(".claude/supervise/kept").len()
    };
    assert_eq!(marks_after_cleanup(), 2, "one is for its id, and one for its process");
    w.run(&["stop", &id]).ok();
    assert!(agent.is_gone());
    assert_eq!(marks_after_cleanup(), 1);
}
