use crate::support::*;

fn now() -> u128 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis()
}

/// The client's own file for the team, in the current form if `lead_process` is set.
fn write_team_file(w: &World, lead: &Fake, began: u128, lead_process: bool, members: &[(&str, &str)]) {
    let members: Vec<_> = members
        .iter()
        .map(|(name, pane)| json!({"name": name, "tmuxPaneId": pane, "joinedAt": now()}))
        .collect();
    let process = lead_process.then(|| json!({"pid": lead.pid, "claimedAt": began}));
    let config = json!({"name": "demo", "leadSessionId": format!("session-of-{}", lead.id), "leadProcess": process, "members": members});
    w.write(".claude/teams/demo/config.json", config.to_string());
}

fn mate_on_server<'a>(w: &'a World, lead: &Fake, socket: &std::path::Path) -> Fake<'a> {
    let (command, id) = lead.mate_command("alpha", "quiet");
    let arguments = ["-f", "/dev/null", "new", "-d", &command];
    w.adopt(id, feed(w.command("tmux").arg("-S").arg(socket).args(arguments), b"").ok())
}

/// No hook has told of it, and its server's socket is not where tmux puts them.
pub fn orphan_on_unusual_server(w: &World) -> Fake<'_> {
    let lead = w.claude("quiet status");
    let orphan = mate_on_server(w, &lead, &w.path("odd"));
    w.kill(lead.pid);
    orphan
}

#[test]
fn orphans_from_before_the_hooks_are_closed_by_cleanup_and_never_by_the_watcher() {
    for kind in [Mate::Current, Mate::Legacy] {
        let w = World::with_config("[teams]\norphan_grace = \"0s\"");
        let (lead, began) = (w.claude("quiet status"), now());
        let mate = lead.open_mate(kind, "alpha", "quiet");
        let members = [("alpha", &*mate.pane), ("b", "in-process"), ("c", ""), ("d", &w.bystander)];
        write_team_file(&w, &lead, began, matches!(kind, Mate::Current), &members);
        w.write(".claude/tasks/demo/1.json", "{}");
        let client_files = || [w.read(".claude/teams/demo/config.json"), w.read(".claude/tasks/demo/1.json")];
        let before = client_files();
        assert_eq!(w.run(&["cleanup"]).ok(), "Nothing to clean up.\n");
        assert_eq!(w.agent(&lead.pane)["role"], "lead");
        w.kill(lead.pid);
        let listed = w.run(&["cleanup", "--dry-run"]).ok();
        assert!(
            [&mate.pane, "alpha@project", "MiB", "is gone"].iter().all(|text| listed.contains(text)),
            "{listed}"
        );
        w.stays("it waits for a person", 1200, || mate.is_untouched());
        assert!(w.run(&["cleanup"]).ok().contains("ended by"));
        assert!(mate.is_gone() && w.has_pane(&lead.pane) && client_files() == before);
    }
}

#[test]
fn what_is_only_suspected_is_listed_with_the_command_that_closes_it() {
    let w = World::new();
    let lead = w.claude("quiet");
    let mate = lead.open_mate(Mate::Current, "alpha", "quiet");
    w.kill(lead.pid);
    let report = w.run(&["cleanup", "--json"]).json();
    assert!(report["orphans"] == json!([]) && mate.is_untouched());
    w.sh(report["suspects"][0]["command"].as_str().unwrap()).ok();
    assert!(mate.is_gone());
}

#[test]
fn a_crashed_leads_stale_session_file_does_not_condemn_its_successors_teammates() {
    let w = World::new();
    let crashed = w.claude("quiet status");
    w.kill(crashed.pid);
    let _resumed_then_cleared = w.claude("quiet status");
    let mate = crashed.open_mate(Mate::Current, "alpha", "quiet");
    assert!(w.run(&["cleanup"]).ok().contains("may have taken over") && mate.is_untouched());
}

#[test]
fn a_hidden_swarm_server_is_cleaned_only_if_its_lead_is_dead() {
    let w = World::new();
    let swarm = |lead: &Fake| {
        let ((command, id), name) =
            (lead.mate_command("alpha", "quiet"), format!("claude-swarm-{}", lead.pid));
        (
            w.adopt(
                id,
                w.tmux_on(&name, &["-f", "/dev/null", "new-session", "-dP", "-F#{pane_id}", &command]),
            ),
            w.socket(&name),
        )
    };
    let (dead, living) = (w.claude("quiet"), w.claude("quiet"));
    let ((orphan, stale), (led, current)) = (swarm(&dead), swarm(&living));
    w.kill(dead.pid);
    w.run(&["cleanup"]).ok();
    assert!(!is_alive(orphan.pid) && led.is_untouched() && current.exists());
    eventually("the stale socket is removed", || w.run(&["cleanup"]).code == 0 && !stale.exists());
}

#[test]
fn two_state_folders_on_one_server_each_leave_the_others_panes() {
    let w = World::new();
    let elsewhere = format!("SUPERVISE_HOME={}", w.path("elsewhere").display());
    let (theirs, ours) = (w.start_in(&w.shell(), &elsewhere, "claude", ""), w.claude(""));
    let (their_mate, our_mate) = (theirs.mate(Mate::Legacy, "a", "quiet"), ours.mate(Mate::Legacy, "a", ""));
    w.kill(ours.pid);
    w.kill(theirs.pid);
    w.run(&["cleanup"]).ok();
    assert!(our_mate.is_gone() && their_mate.is_untouched());
    w.sh(&format!("{elsewhere} supervise cleanup")).ok();
    assert!(their_mate.is_gone());
}

#[test]
fn a_server_in_an_unusual_place_is_found_and_a_living_lead_outweighs_a_servers_name() {
    let w = World::new();
    let living = w.claude("quiet status");
    let dead = w.claude("quiet status");
    let orphan = mate_on_server(&w, &dead, &w.path("odd"));
    let led = mate_on_server(&w, &living, &w.socket(&format!("claude-swarm-{}", dead.pid)));
    w.kill(dead.pid);
    w.run(&["cleanup"]).ok();
    assert!(!is_alive(orphan.pid) && led.is_untouched());
    assert!(w.socket(&format!("claude-swarm-{}", dead.pid)).exists());
}

#[test]
fn a_lead_in_the_team_file_condemns_no_teammate_if_it_came_later_or_cannot_be_checked() {
    let w = World::new();
    let (lead, dead) = (w.claude("quiet status"), w.claude("quiet"));
    let mate = lead.open_mate(Mate::Current, "alpha", "quiet");
    w.kill(dead.pid);
    for process in [
        json!({"pid": dead.pid, "claimedAt": now() + 60_000}),
        json!({"pid": dead.pid, "claimedAt": 1, "pidSpace": "elsewhere#pid:[1]"}),
    ] {
        write_team_file(&w, &lead, 0, false, &[("alpha", &mate.pane)]);
        let mut file: Value = serde_json::from_str(&w.read(".claude/teams/demo/config.json")).unwrap();
        file["leadProcess"] = process;
        w.write(".claude/teams/demo/config.json", file.to_string());
        w.run(&["cleanup"]).ok();
        assert!(mate.is_untouched(), "{file}");
    }
}

#[test]
fn a_lead_that_lives_outweighs_a_newer_one_of_its_session_that_has_crashed() {
    let w = World::new();
    let (lead, crashed) = (w.claude("quiet status"), w.claude("quiet"));
    crashed.ask("session", lead.session());
    crashed.ask("status", "idle");
    let mate = lead.open_mate(Mate::Current, "alpha", "quiet");
    w.kill(crashed.pid);
    assert!(w.run(&["cleanup"]).ok().contains("Nothing to clean up") && mate.is_untouched());
}

#[test]
fn a_pane_without_a_teammate_on_a_dead_leads_server_is_only_suspected() {
    let w = World::new();
    let lead = w.claude("quiet");
    w.start_server(&format!("claude-swarm-{}", lead.pid));
    w.kill(lead.pid);
    let report = w.run(&["cleanup", "--json"]).json();
    assert!(report["orphans"] == json!([]) && report["suspects"][0].is_object(), "{report}");
}

#[test]
fn an_orphan_that_has_another_state_folder_is_only_suspected() {
    let w = World::new();
    let lead = w.claude("quiet status");
    let (command, id) = lead.mate_command("alpha", "quiet");
    let mate = w.adopt(id, w.pane(&format!("export SUPERVISE_HOME=~/elsewhere; {command}")));
    w.kill(lead.pid);
    assert!(w.run(&["cleanup"]).ok().contains("another state folder") && mate.is_untouched());
}

#[test]
fn a_dead_leads_team_file_condemns_only_the_one_marked_agent_that_fits_its_one_entry() {
    for doubt in ["unmarked", "may lead", "two entries", "joined long ago", "two servers", "none"] {
        let w = World::new();
        let (lead, began) = (w.claude("quiet"), now());
        let mark = if doubt == "unmarked" { "" } else { "CLAUDECODE=1" };
        let agent = w.start_in(
            &w.shell(),
            mark,
            "claude",
            if doubt == "may lead" { "quiet status" } else { "quiet" },
        );
        let entries = [("alpha", &*agent.pane), ("beta", &agent.pane)];
        write_team_file(&w, &lead, began, true, &entries[..if doubt == "two entries" { 2 } else { 1 }]);
        if doubt == "joined long ago" {
            w.sh(r#"perl -pi -e 's/"joinedAt":\d+/"joinedAt":1/' ~/.claude/teams/demo/config.json"#).ok();
        } else if doubt == "two servers" {
            let (command, id) = w.fake_command("claude", "quiet");
            w.start_server("other");
            w.tmux_on("other", &["new-window", "-d", "sleep 600"]);
            let twin = w.tmux_on(
                "other",
                &["new-window", "-dP", "-F#{pane_id}", &format!("CLAUDECODE=1 exec {command}")],
            );
            assert_eq!(w.adopt(id, twin).pane, agent.pane);
        }
        w.kill(lead.pid);
        w.run(&["cleanup"]).ok();
        assert_eq!(agent.is_untouched(), doubt != "none", "{doubt}");
    }
}

#[test]
fn a_keep_that_fits_no_agent_stays_while_a_server_does_not_answer() {
    let w = World::new();
    let mark = ".claude/supervise/kept/unlisted";
    w.write(mark, "");
    w.before_tmux("*list-panes*", "if [ ! -e ~/mended ]; then echo broken >&2; exit 1; fi");
    w.run(&["cleanup"]).fails("broken");
    assert!(w.path(mark).exists());
    w.write("mended", "");
    w.run(&["cleanup"]).ok();
    assert!(!w.path(mark).exists());
}

#[test]
fn a_shell_at_a_teammates_pane_id_on_another_server_is_not_that_teammate() {
    let w = World::new();
    let (lead, began) = (w.claude("quiet status"), now());
    w.start_server("other");
    let open = || w.tmux_on("other", &["new-window", "-dP", "-F#{pane_id}", "exec sh"]);
    let shell = [open(), open()][1].clone();
    let mate = lead.open_mate(Mate::Current, "alpha", "quiet");
    assert_eq!(mate.pane, shell);
    write_team_file(&w, &lead, began, true, &[("alpha", &mate.pane)]);
    w.kill(lead.pid);
    assert_eq!(w.agents().iter().filter(|agent| agent["name"] == "alpha").count(), 1);
}
