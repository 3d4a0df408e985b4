use crate::support::*;

fn bash() -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": "cargo test"}})
}

fn state(w: &World, agent: &Fake) -> String {
    w.agent(&agent.pane)["state"].as_str().unwrap_or("absent").into()
}

#[test]
fn a_turn_with_a_dialog_follows_the_status_file() {
    let w = World::new();
    let agent = w.claude("status");
    assert_eq!(state(&w, &agent), "idle");
    agent.hook("UserPromptSubmit", json!({"prompt": "go"}));
    assert_eq!(state(&w, &agent), "working");
    agent.open_dialog("Bash", json!({"command": "cargo test"}));
    let waiting = w.agent(&agent.pane);
    assert_eq!(
        (&waiting["state"], &waiting["reason"], &waiting["role"]),
        (&json!("waiting"), &json!("Bash: cargo test"), &json!("solo"))
    );
    assert!(w.run(&["explain", &agent.pane]).ok().contains("comes from its status file"));
    agent.show("busy", "busy");
    assert_eq!(state(&w, &agent), "working", "no hook tells of the answer");
    agent.hook("Stop", json!({}));
    agent.show("ready", "idle");
    assert_eq!(state(&w, &agent), "done");
    agent.hook("StopFailure", json!({"error": "rate_limit"}));
    assert_eq!((state(&w, &agent), &w.agent(&agent.pane)["reason"]), ("error".into(), &json!("rate_limit")));
}

#[test]
fn a_permission_hook_alone_is_not_waiting() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("PreToolUse", bash());
    agent.hook("PermissionRequest", bash());
    w.stays("working", 1500, || state(&w, &agent) == "working");
}

#[test]
fn escape_fires_no_hook_and_the_screen_clears_working_and_waiting() {
    let w = World::new();
    let agent = w.claude("");
    for (screen, shown) in [("busy", "working"), ("dialog", "waiting")] {
        agent.ask("screen", screen);
        agent.hook("UserPromptSubmit", json!({"prompt": "go"}));
        if shown == "waiting" {
            agent.hook("Notification", json!({"notification_type": "permission_prompt"}));
        }
        w.becomes(&agent.pane, shown);
        agent.ask("screen", "ready");
        w.becomes(&agent.pane, "idle");
    }
    w.tmux(&["send-keys", "-t", &agent.pane, "-l", "a draft hides the hints"]);
    w.stays("idle", 500, || state(&w, &agent) == "idle");
}

#[test]
fn an_idle_reminder_is_not_waiting_and_background_work_is_not_done() {
    let w = World::new();
    let agent = w.claude("");
    for (tasks, expected) in
        [(json!([{"type": "shell", "status": "running"}]), "background"), (json!([]), "done")]
    {
        agent.hook("Stop", json!({"background_tasks": tasks}));
        agent.hook("Notification", json!({"notification_type": "idle_prompt"}));
        assert_eq!(state(&w, &agent), expected);
    }
}

#[test]
fn a_subagent_neither_finishes_nor_unblocks_its_parent() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("PreToolUse", bash());
    agent.hook("SubagentStop", json!({"agent_id": "sub"}));
    assert_eq!(state(&w, &agent), "working");
    agent.hook("PermissionRequest", bash());
    agent.hook("Notification", json!({"notification_type": "permission_prompt"}));
    agent.hook(
        "PostToolUse",
        json!({"agent_id": "sub", "tool_name": "Bash", "tool_input": {"command": "cargo test"}}),
    );
    assert_eq!(state(&w, &agent), "waiting");
    agent.hook("PostToolUse", bash());
    assert_eq!(state(&w, &agent), "working");
}

#[test]
fn done_holds_until_a_person_looks_at_the_pane() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("Stop", json!({}));
    w.tmux(&["select-window", "-t", &agent.pane]);
    assert_eq!(state(&w, &agent), "done", "no terminal is attached");
    eventually("the pane option says so", || w.format(&agent.pane, "#{@supervise_state}") == "done");
    w.attach();
    eventually("the pane option follows", || w.format(&agent.pane, "#{@supervise_state}") == "idle");
    w.tmux(&["select-window", "-t", &w.bystander]);
    assert_eq!(state(&w, &agent), "idle");
}

#[test]
fn a_teammate_whose_prompt_is_in_its_leads_pane_waits_and_jump_goes_there() {
    let w = World::new();
    let lead = w.claude("status");
    let mate = lead.mate(Mate::Current, "alpha", "");
    lead.show("ready", "busy");
    mate.hook("PreToolUse", bash());
    lead.hook("Stop", json!({"background_tasks": [{"type": "teammate", "status": "running"}]}));
    assert_eq!(state(&w, &lead), "background");
    mate.ask("screen", "relayed");
    lead.show("dialog", "waiting");
    w.becomes(&mate.pane, "waiting");
    let shown = w.agent(&mate.pane);
    assert_eq!(
        (&shown["reason"], &shown["answer_in"]["pane"]),
        (&json!("Bash: cargo test"), &json!(lead.pane))
    );
    w.attach();
    w.run(&["jump", "alpha"]).ok();
    assert_eq!(w.format(&lead.pane, "#{window_active}"), "1");
    w.tmux(&["select-window", "-t", &w.bystander]);
    lead.show("ready", "busy");
    mate.ask("screen", "ready");
    mate.hook("Stop", json!({}));
    w.becomes(&lead.pane, "done");
}

#[test]
fn a_teammate_waits_on_its_leads_word_whatever_its_own_screen_shows() {
    let w = World::new();
    let lead = w.claude("status");
    let mate = lead.mate(Mate::Current, "alpha", "");
    mate.ask("screen", "busy");
    mate.hook("PreToolUse", bash());
    lead.show("dialog", "waiting");
    let message = "alpha needs permission for Bash";
    lead.hook("Notification", json!({"notification_type": "worker_permission_prompt", "message": message}));
    let shown = w.agent(&mate.pane);
    assert!(shown["state"] == "waiting" && shown["request"]["id"].is_string(), "{shown}");
    lead.show("ready", "busy");
    w.becomes(&mate.pane, "working");
    lead.open_dialog("Bash", json!({"command": "its own"}));
    assert_eq!(state(&w, &mate), "working", "the lead's next dialog is not the teammate's");
}

#[test]
fn a_screen_that_cannot_tell_of_escape_gives_unknown_and_the_cause() {
    let w = World::new();
    let agent = w.claude("");
    w.tmux(&["resize-window", "-t", &agent.pane, "-x60", "-y6"]);
    agent.ask("screen", "short");
    agent.hook("UserPromptSubmit", json!({"prompt": "go"}));
    w.becomes(&agent.pane, "unknown");
    assert!(w.agent(&agent.pane)["reason"].as_str().unwrap().contains("too short"));
    agent.hook("Stop", json!({}));
    assert_eq!(state(&w, &agent), "done");
}

#[test]
fn a_failed_turn_shows_and_is_announced_while_background_work_runs() {
    let w = World::new();
    let agent = w.claude("status");
    agent.hook("StopFailure", json!({"error": "server_error"}));
    agent.show("ready", "shell");
    assert_eq!(state(&w, &agent), "error");
    eventually("it is announced", || {
        w.log().lines().any(|line| line.contains(" alert ") && line.contains("failed"))
    });
}

#[test]
fn losing_a_source_leaves_the_others_and_the_worst_is_unknown() {
    let w = World::new();
    let agent = w.claude("quiet status");
    let file = format!(".claude/sessions/{}.json", agent.pid);
    agent.show("blank", "busy");
    assert_eq!(state(&w, &agent), "working");
    for damaged in [
        r#"{"pid": 1, "stat"#.into(),
        json!({"pid": agent.pid, "startedAt": 1, "status": "busy", "updatedAt": 1}).to_string(),
    ] {
        w.write(&file, damaged);
        assert_eq!(state(&w, &agent), "unknown");
    }
    agent.ask("screen", "dialog");
    w.becomes(&agent.pane, "waiting");
    agent.ask("status", "waiting");
    w.kill(agent.pid);
    assert_eq!(state(&w, &agent), "exited", "a status file outlives a crash");
}

#[test]
fn codex_needs_no_hooks_and_its_daemons_hooks_move_no_pane() {
    let w = World::new();
    let [one, two] = [(); 2].map(|()| w.start_in(&w.shell(), "", "codex", "quiet"));
    w.run(&["status"]).ok();
    eventually("both are listened to", || {
        [&one, &two].iter().all(|agent| w.format(&agent.pane, "#{pane_pipe}") == "1")
    });
    let (daemon, id) = w.fake_command("codex", "stubborn quiet");
    one.spawn(&format!("exec {daemon} app-server"));
    one.ask("print", "\x1b]7501;state=idle\x1b\\");
    for (report, expected) in [
        ("working", "working"),
        ("blocked:kind=question", "waiting"),
        ("error", "error"),
        ("done", "done"),
        ("idle", "done"),
    ] {
        two.ask("print", format!("\x1b]7501;state={report}:app=codex\x1b\\"));
        w.becomes(&two.pane, expected);
    }
    w.adopt(id, String::new()).run("supervise hook codex", r#"{"hook_event_name": "UserPromptSubmit"}"#).ok();
    assert_eq!(
        (state(&w, &one), w.agents().len(), w.format(&w.bystander, "#{pane_pipe}")),
        ("idle".into(), 2, "0".into())
    );
}

#[test]
fn a_pipe_of_the_users_is_never_taken_over_and_the_title_serves_instead() {
    let w = World::new();
    let shell = w.shell();
    w.tmux(&["pipe-pane", "-t", &shell, "cat >~/users.pipe"]);
    let agent = w.start_in(&shell, "", "codex", "quiet");
    for (title, expected) in [
        ("⠙ project", "working"),
        ("[ ! ] Action Required | project", "waiting"),
        ("⠙ project", "working"),
        ("project", "done"),
    ] {
        agent.ask("print", format!("\x1b]2;{title}\x07"));
        w.becomes(&shell, expected);
    }
    eventually("the watcher has been here", || w.format(&shell, "#{@supervise_state}") == "done");
    agent.ask("print", "still mine");
    eventually("the user's pipe works", || w.read("users.pipe").contains("still mine"));
}

#[test]
fn each_documented_client_is_followed_through_a_turn() {
    let w = World::new();
    for (program, client, begin, end, payload) in [
        ("gemini", "gemini", "BeforeAgent", "AfterAgent", json!({})),
        ("cursor-agent", "cursor", "beforeSubmitPrompt", "stop", json!({"status": "completed"})),
        ("agy", "antigravity", "PreInvocation", "Stop", json!({"fullyIdle": true})),
        ("grok", "grok", "UserPromptSubmit", "Stop", json!({"reason": "end_turn"})),
        ("muse", "muse", "UserPromptSubmit", "Stop", json!({})),
    ] {
        let agent = w.start_in(&w.shell(), "", program, "quiet");
        for (event, expected) in [(begin, "working"), (end, "done")] {
            agent.run(&format!("supervise hook {client} {event}"), &payload.to_string()).ok();
            // Some of them also run Claude Code's hooks.
            agent.run("supervise hook", r#"{"hook_event_name": "StopFailure"}"#).ok();
            let shown = w.agent(&agent.pane);
            assert_eq!((&shown["client"], &shown["state"]), (&json!(client), &json!(expected)));
        }
    }
}

#[test]
fn gemini_waits_only_once_its_dialog_is_open_however_long_ago_its_hook_told_of_it() {
    let w = World::new();
    let agent = w.start_in(&w.shell(), "", "gemini", "quiet");
    let fire = |event: &str, payload: Value| {
        agent.run(&format!("supervise hook gemini {event}"), &payload.to_string()).ok();
    };
    let tell_of = |command: &str| {
        let details = json!({"type": "exec", "command": command});
        fire("Notification", json!({"notification_type": "ToolPermission", "details": details}));
    };
    let show = |title: &str, state: &str| {
        agent.ask("print", format!("\x1b]2;{title}\x07"));
        w.becomes(&agent.pane, state);
        w.await_pass();
    };
    fire("BeforeAgent", json!({}));
    show("✦ Working…", "working");
    tell_of("make");
    assert_eq!(w.agent(&agent.pane)["state"], "working");
    show("✋ Action Required", "waiting");
    assert_eq!(w.agent(&agent.pane)["reason"], "exec: make");

    // The next is told of before anything has seen the first close.
    tell_of("make install");
    show("✦ Working…", "working");
    show("✋ Action Required", "waiting");
    assert_eq!(w.agent(&agent.pane)["reason"], "exec: make install");

    show("✦ Working…", "working");
    show("✋ Action Required", "waiting");
    assert_eq!(w.agent(&agent.pane)["reason"], "dialog", "a request that was answered is named again");
}

#[test]
fn gemini_gets_no_esc_in_the_second_in_which_a_dialog_that_it_told_of_would_open() {
    let w = World::new();
    let agent = w.start_in(&w.shell(), "", "gemini", "quiet");
    let rule = "─".repeat(60);
    let turn = format!(" ⠋ Thinking... (esc to cancel, 1s)\r\n{rule}\r\n >   Type your message or @path");
    agent.ask("print", format!("\x1b[H\x1b[2J{turn}\x1b]2;✦ Working…\x07"));
    w.becomes(&agent.pane, "working");
    let told = std::time::Instant::now();
    agent.run("supervise hook gemini Notification", r#"{"notification_type": "ToolPermission"}"#).ok();
    let mut interrupt = w.command(binary()).args(["interrupt", &agent.pane]).spawn().unwrap();
    eventually("it gets Esc, since no dialog has come", || agent.input() == "\x1b");
    assert!(told.elapsed().as_secs() >= 1);
    agent.ask("print", "\x1b[H\x1b[2J\x1b]2;◇ Ready\x07");
    assert!(interrupt.wait().unwrap().success());
}

#[test]
fn a_title_that_spins_while_codex_starts_is_no_finished_turn() {
    let w = World::new();
    let agent = w.start_in(&w.shell(), "", "codex", "quiet");
    agent.ask("print", "\x1b]2;⠙ project\x07");
    w.becomes(&agent.pane, "working");
    agent.ask(
        "print",
        "\x1b[H\x1b[2J  >_ OpenAI Codex\r\n─────\r\n›\r\n─────\r\n  ? for shortcuts\x1b]2;project\x07",
    );
    w.becomes(&agent.pane, "idle");
}

#[test]
fn a_fork_that_has_yet_to_become_a_helper_is_not_taken_for_the_agent() {
    let w = World::new();
    let agent = w.claude("quiet");
    agent.ask("fork", Value::Null);
    assert_eq!(w.agent(&agent.pane)["pid"], agent.pid);
}

#[test]
fn a_client_that_runs_its_own_program_as_a_helper_stays_the_agent() {
    let w = World::new();
    w.write("native", "(exec -a codex sleep 600) & echo $! >~/helper; wait");
    let pane = w.pane("exec bash -c 'exec -a codex bash ~/native'");
    let is_helper = |pid: &str| w.sh(&format!("ps -o args= -p {pid}")).stdout.starts_with("codex 600");
    eventually("its helper runs", || is_helper(w.read("helper").trim()));
    assert_eq!(w.agent(&pane)["pid"].to_string(), w.format(&pane, "#{pane_pid}"));
}

#[test]
fn a_dialog_of_a_program_in_front_of_the_agent_is_not_the_agents() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("UserPromptSubmit", json!({}));
    agent.cover();
    agent.ask("screen", "dialog");
    w.sees(&agent.pane, "Do you want");
    assert_ne!(w.agent(&agent.pane)["state"], "waiting");
}

#[test]
fn a_hook_of_claudes_that_grok_runs_is_not_taken_for_claudes() {
    let w = World::new();
    let agent = w.claude("");
    for (variable, state) in [("GROK_HOOK_EVENT=prompt", "idle"), ("", "working")] {
        agent.run(&format!("{variable} supervise hook"), r#"{"hook_event_name": "UserPromptSubmit"}"#).ok();
        assert_eq!(w.agent(&agent.pane)["state"], state);
    }
}
