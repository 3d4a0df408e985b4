use crate::support::*;

#[test]
fn a_pane_that_a_person_opens_during_a_spawn_is_logged_and_left_alone() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let (persons, mate) = (w.claude(""), lead.open_mate(Mate::Legacy, "alpha", ""));
    lead.after_spawn("alpha", &mate.pane);
    assert_eq!(w.members(), [format!("alpha {}", mate.pane)]);
    w.logs(&format!("pane.unclaimed team=demo pane={}", persons.pane));
    w.run(&["stop", "demo"]).ok();
    assert!(mate.is_gone() && persons.is_untouched() && lead.is_untouched());
}

#[test]
fn parallel_spawns_share_one_snapshot_and_each_gets_its_own_pane() {
    let w = World::new();
    let lead = w.claude("");
    let names = ["a", "b", "c", "d", "e", "f"];
    std::thread::scope(|scope| names.iter().for_each(|name| drop(scope.spawn(|| lead.before_spawn(name)))));
    let panes = names.map(|_| w.pane("exec sleep 600"));
    std::thread::scope(|scope| {
        names
            .iter()
            .zip(&panes)
            .rev()
            .for_each(|(name, pane)| drop(scope.spawn(|| lead.after_spawn(name, pane))))
    });
    assert_eq!(
        w.members(),
        names.iter().zip(&panes).map(|(name, pane)| format!("{name} {pane}")).collect::<Vec<_>>()
    );
    assert_eq!(w.log().matches("snapshot.before").count(), 1);
}

#[test]
fn a_pane_from_before_the_spawn_joins_only_on_process_evidence() {
    let w = World::new();
    let lead = w.claude("");
    let (persons, early) = (w.shell(), lead.open_mate(Mate::Legacy, "early", ""));
    lead.before_spawn("x");
    for (name, pane) in [("x", &persons), ("y", &lead.pane), ("z", &w.bystander), ("early", &early.pane)] {
        lead.after_spawn(name, pane);
    }
    assert_eq!(w.members(), [""; 0]);
    early.hook("TeammateIdle", json!({"teammate_name": "early", "team_name": "demo"}));
    eventually("it joins", || w.members() == [format!("early {}", early.pane)]);
}

#[test]
fn missing_repeated_and_reordered_hooks_end_in_the_same_membership() {
    let w = World::new();
    let lead = w.claude("");
    let reordered = lead.open_mate(Mate::Legacy, "a", "");
    lead.after_spawn("a", &reordered.pane);
    lead.before_spawn("a");
    lead.after_spawn("a", &reordered.pane);
    lead.before_spawn("b");
    let no_post = lead.open_mate(Mate::Current, "b", "quiet");
    let no_hooks = lead.open_mate(Mate::Current, "c", "");
    let expected =
        [format!("a {}", reordered.pane), format!("b {}", no_post.pane), format!("c {}", no_hooks.pane)];
    eventually("all three are members", || w.members() == expected);
}

/// Kills the teammate that `open` starts before any watcher has looked at it, and then deletes its team.
fn crash_unseen(open: impl for<'a> Fn(&Fake<'a>) -> Fake<'a>) {
    let w = World::new();
    let lead = w.claude("");
    w.await_pass();
    signal(w.watcher().unwrap(), Signal::STOP);
    let mate = open(&lead);
    w.kill(mate.pid);
    w.kill_watcher();
    lead.delete_team("call", true);
    eventually("its pane is closed", || mate.is_gone());
    assert!(lead.is_untouched());
}

#[test]
fn a_teammate_whose_spawn_hooks_were_lost_goes_with_its_team_though_it_crashed_at_once() {
    crash_unseen(|lead| lead.open_mate(Mate::Current, "alpha", ""));
}

#[test]
fn a_teammate_that_only_its_own_hook_named_goes_with_its_team_though_it_crashed_at_once() {
    crash_unseen(|lead| {
        let mate = lead.open_mate(Mate::Legacy, "alpha", "");
        lead.before_spawn("alpha");
        lead.after_spawn("alpha", &mate.pane);
        mate.hook("TeammateIdle", json!({"teammate_name": "alpha", "team_name": "demo"}));
        mate
    });
}

#[test]
fn only_the_hook_that_introduces_a_teammate_lists_the_panes_and_it_logs_a_failure() {
    let w = World::new();
    let stray = w.claude("");
    w.await_pass();
    signal(w.watcher().unwrap(), Signal::STOP);
    w.before_tmux("*list-panes*", &format!("echo listed >> ~/listings; {}", once("exit 1")));
    for _ in 0..3 {
        stray.hook("TeammateIdle", json!({"teammate_name": "alpha", "team_name": "demo"}));
        assert_eq!(w.read("listings"), "listed\n");
    }
    w.logs_exactly(1, "cannot list the panes at");
}

#[test]
fn a_repeated_hook_does_not_claim_a_pane_that_was_respawned() {
    let w = World::new();
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    w.tmux(&["respawn-pane", "-k", "-t", &mate.pane, "exec sleep 600"]);
    eventually("the member is retired", || w.agents().len() == 1 && w.members().is_empty());
    lead.after_spawn("alpha", &mate.pane);
    assert_eq!(w.members(), [""; 0]);
}

#[test]
fn a_late_hook_does_not_claim_a_pane_that_was_respawned_unseen() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let mate = lead.open_mate(Mate::Current, "alpha", "");
    eventually("its process makes it a member", || w.agents().len() == 2 && w.members().len() == 1);
    w.kill_watcher();
    w.tmux(&["respawn-pane", "-k", "-t", &mate.pane, "exec sleep 600"]);
    lead.after_spawn("alpha", &mate.pane);
    eventually("no member is left", || w.agents().len() == 1 && w.members().is_empty());
}

#[test]
fn a_claim_does_not_take_a_pane_that_was_respawned_before_it_was_looked_at() {
    let w = World::new();
    let lead = w.claude("");
    lead.mate(Mate::Current, "first", "");
    lead.before_spawn("alpha");
    let lock = std::fs::File::open(w.path(".claude/supervise/locks/teams")).unwrap();
    lock.lock().unwrap();
    let pane = w.pane("exec sleep 600");
    lead.after_spawn("alpha", &pane);
    w.tmux(&["respawn-pane", "-k", "-t", &pane, "exec sleep 601"]);
    let respawned: u32 = w.format(&pane, "#{pane_pid}").parse().unwrap();
    drop(lock);
    // A watcher that listed the pane before it waited for the lock admits the old process, and then retires it.
    w.stays("the new process is no member", 300, || {
        w.agents();
        let teams = w.teams();
        let mut members = teams.iter().flat_map(|team| team["members"].as_array().unwrap());
        members.all(|member| member["pane_pid"] != respawned)
    });
    eventually("only the first teammate is left", || w.agents().len() == 2 && w.members().len() == 1);
}

#[test]
fn an_agent_that_a_person_starts_much_later_in_a_members_pane_is_not_that_teammate() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let pane = w.shell();
    lead.after_spawn("alpha", &pane);
    eventually("the pane has joined", || w.members().len() == 1);
    w.kill_watcher();
    let mut file: Value = serde_json::from_str(&w.read(".claude/team-panes.json")).unwrap();
    file["teams"][0]["members"][0]["joined"] = 0.into();
    w.write(".claude/team-panes.json", file.to_string());
    let own = w.start_in(&pane, "", "claude", "");
    w.kill(lead.pid);
    w.run(&["cleanup"]);
    assert!(own.is_untouched());
}

#[test]
fn subagents_and_in_process_teammates_add_no_pane() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("a");
    w.shell();
    lead.after_spawn("a", "in-process");
    lead.after_spawn("b", "");
    lead.hook("PostToolUse", json!({"tool_name": "Agent", "tool_response": {"status": "async_launched"}}));
    lead.hook("TeammateIdle", json!({"teammate_name": "a", "team_name": "demo"}));
    assert_eq!((w.agents().len(), w.teams().len()), (1, 0));
}

#[test]
fn two_leads_on_one_server_keep_their_own_teams_under_one_name() {
    let w = World::with_config("[teams]\norphan_grace = \"0s\"");
    let (one, two) = (w.claude(""), w.claude(""));
    one.before_spawn("alpha");
    two.before_spawn("alpha");
    let (ones, twos) = (one.open_mate(Mate::Current, "alpha", ""), two.open_mate(Mate::Current, "alpha", ""));
    two.after_spawn("alpha", &twos.pane);
    one.after_spawn("alpha", &ones.pane);
    w.run(&["stop", "demo"]).fails("ambiguous").fails(&twos.pane);
    w.kill(one.pid);
    eventually("the orphan goes", || ones.is_gone());
    assert!(twos.is_untouched());
}

#[test]
fn a_lead_outside_tmux_has_its_teammates_on_a_server_of_its_own() {
    let w = World::with_config("[teams]\norphan_grace = \"0s\"");
    let lead = w.start_in(&w.shell(), "env -u TMUX -u TMUX_PANE", "claude", "");
    lead.before_spawn("alpha");
    let ((command, id), swarm) = (lead.mate_command("alpha", ""), format!("claude-swarm-{}", lead.pid));
    let mate =
        w.adopt(id, w.tmux_on(&swarm, &["-f", "/dev/null", "new-session", "-dP", "-F#{pane_id}", &command]));
    lead.after_spawn("alpha", &mate.pane);
    assert_eq!((&mate.pane, &w.teams()[0]["members"][0]["socket"]), (&w.bystander, &json!(w.socket(&swarm))));
    w.kill(lead.pid);
    eventually("the teammate goes", || !is_alive(mate.pid) && w.members().is_empty());
}

#[test]
fn a_nested_agent_does_not_take_over_the_pane_and_a_wrapped_one_is_accepted() {
    let w = World::new();
    let (command, id) = w.fake_command("unknown-agent", "");
    let outer = w.adopt(id, w.pane(&format!("bash -c \"{command}; true\"")));
    outer.hook("UserPromptSubmit", json!({"prompt": "go"}));
    for program in ["claude", "unknown-agent"] {
        let (command, id) = w.fake_command(program, "stubborn");
        outer.spawn(&format!("exec {command}"));
        w.adopt(id, String::new()).hook("Stop", json!({}));
    }
    let agents = w.agents();
    assert_eq!(
        (agents.len(), &agents[0]["pid"], &agents[0]["state"]),
        (1, &json!(outer.pid), &json!("working"))
    );
}

#[test]
fn an_agent_inside_another_or_an_editor_or_without_a_terminal_does_not_get_the_pane() {
    let w = World::new();
    w.write("fake/vim", w.read("fake/claude"));
    for (program, traits, terminal) in [
        ("unknown-agent", "", true),
        ("codex", "quiet", true),
        ("vim", "quiet", true),
        ("unknown-agent", "quiet", false),
    ] {
        let outer = w.start_in(&w.shell(), "", program, traits);
        let (command, id) = w.fake_command("claude", "stubborn");
        outer.ask("spawn", json!({"command": format!("exec {command}"), "terminal": terminal}));
        let inner = w.adopt(id, String::new());
        assert!(
            !w.agents().iter().any(|agent| agent["pid"] == inner.pid && agent["pane"] == outer.pane),
            "{program}"
        );
    }
}

#[test]
fn a_foreign_or_missing_tmux_pane_variable_is_checked_against_ancestry() {
    let w = World::new();
    for prefix in [format!("TMUX_PANE={}", w.bystander), "env -u TMUX_PANE".into()] {
        let agent = w.start_in(&w.shell(), &prefix, "claude", "");
        assert_eq!(w.agent(&agent.pane)["pid"], agent.pid);
    }
    assert_eq!(w.agent(&w.bystander), Value::Null);
}

#[test]
fn a_title_or_a_tmux_servers_command_line_makes_no_agent() {
    let w = World::new();
    let shell = w.shell();
    w.tmux(&["select-pane", "-t", &shell, "-T", "✳ Claude Code"]);
    let flags = ["--agent-id", "a@demo", "--agent-name", "a", "--team-name", "demo"];
    w.tmux_on(
        "flagged",
        &[&["-f", "/dev/null", "new-session", "-d", "sh", "-c", "exec sleep 600", "sh"], &flags[..]].concat(),
    );
    w.pane(&format!(
        "env -u TMUX tmux -L nested -f /dev/null new sh -c 'exec sleep 600' sh {}",
        flags.join(" ")
    ));
    eventually("its client runs in a pane", || !w.tmux_on("nested", &["list-clients"]).is_empty());
    assert_eq!(w.agents(), [Value::Null; 0]);
    w.run(&["stop", &shell]).fails("no agent");
}

#[test]
fn a_lead_that_cannot_be_identified_causes_no_automatic_stop() {
    let w = World::with_config("[teams]\norphan_grace = \"0s\"");
    let pane = w.pane("exec sleep 600");
    w.write("call.py", "import subprocess; subprocess.run(['supervise', 'hook'], stdin=open('../payload'))");
    let report = |tool: &str, response: Value| {
        let payload = json!({"hook_event_name": "PostToolUse", "tool_name": tool, "tool_response": response});
        w.write("payload", payload.to_string());
        w.pane("python3 ../call.py </dev/null");
    };
    report(
        "Agent",
        json!({"status": "teammate_spawned", "name": "a", "team_name": "demo", "tmux_pane_id": pane}),
    );
    eventually("it is tracked", || w.members().len() == 1);
    w.stays("it is left alone", 1500, || w.has_pane(&pane));
    assert!(w.run(&["cleanup"]).ok().contains("could not be identified"));
    report("TeamDelete", json!({"success": true, "team_name": "demo"}));
    eventually("its team is deleted", || w.teams().first().is_some_and(|team| team["deleted"] == true));
    w.stays("it is still left alone", 1000, || w.has_pane(&pane));
}

#[test]
fn a_claim_for_an_older_pane_does_not_take_the_teammate_of_another_name_or_lead() {
    let w = World::new();
    let (lead, stranger) = (w.claude(""), w.claude("quiet"));
    let strangers = stranger.open_mate(Mate::Current, "alpha", "quiet");
    let (command, id) = w.fake_command("claude", "quiet");
    let leaderless = w.adopt(
        id,
        w.pane(&format!("exec {command} --agent-id beta@demo --agent-name beta --team-name demo")),
    );
    lead.before_spawn("alpha");
    lead.after_spawn("alpha", &strangers.pane);
    lead.after_spawn("gamma", &leaderless.pane);
    w.await_pass();
    assert_eq!(w.members(), [""; 0]);
}

#[test]
fn a_claim_from_another_host_takes_no_pane_of_this_one() {
    let w = World::new();
    let (lead, _other) = (w.claude(""), w.claude(""));
    lead.before_spawn("alpha");
    lead.after_spawn("alpha", &w.shell());
    w.kill_watcher();
    let space = w.teams()[0]["lead"]["space"].as_str().unwrap().to_owned();
    w.sh(&format!("perl -pi -e s/{space}/elsewhere/g ~/.claude/supervise/spawns/*")).ok();
    w.write(".claude/team-panes.json", r#"{"version": 1, "teams": []}"#);
    w.run(&["status"]).ok();
    assert_eq!(w.members(), [""; 0]);
}

#[test]
fn a_member_that_joins_during_a_listing_is_not_taken_for_gone() {
    let w = World::new();
    let lead = w.claude("");
    let first = lead.mate(Mate::Legacy, "alpha", "");
    w.status_around(|| {
        lead.mate(Mate::Current, "beta", "");
        // With a change to store, the command reads the teams again, and holds them against its old listing.
        w.kill(first.pid);
    });
    assert!(w.members().len() == 2 && !w.log().contains("member.released"));
}

#[test]
fn an_agent_that_may_lead_is_no_teammate_though_its_hook_speaks_for_one() {
    let w = World::new();
    let agent = w.claude("status");
    agent.hook("TeammateIdle", json!({"teammate_name": "inside", "team_name": "demo"}));
    assert_ne!(w.agent(&agent.pane)["role"], "teammate");
}

#[test]
fn a_dead_lead_does_not_get_the_teammate_of_one_that_has_resumed_its_session_without_hooks() {
    let w = World::new();
    let dead = w.claude("");
    dead.before_spawn("alpha");
    let resumed = w.claude("quiet");
    resumed.ask("session", dead.session());
    resumed.ask("status", "idle");
    w.kill(dead.pid);
    let mate = dead.open_mate(Mate::Current, "alpha", "quiet");
    w.run(&["cleanup"]).ok();
    assert!(w.members().is_empty() && mate.is_untouched());
}
