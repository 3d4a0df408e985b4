use crate::support::*;

/// Puts a fake on PATH, behind a launcher that stays as its parent, as npm's do.
fn with_client(w: &World) -> String {
    let (command, id) = w.fake_command("claude", "inbox");
    w.script("bin/claude", &format!("echo \"$MINE $CLAUDECODE $PWD\" >~/inherited\n{command}\nexit"));
    id
}

#[test]
fn an_agent_starts_in_its_own_worktree_gets_its_prompt_and_is_stopped_without_losing_it() {
    let w = World::new();
    let id = with_client(&w);
    w.make_repository();
    let started = w.sh("MINE=\"it's #{x}\" CLAUDECODE=1 supervise new --name '秘 #(a);' --worktree fix/one --prompt '!go' --json").json();
    let agent = w.adopt(id, started["pane"].as_str().unwrap().into());
    assert_eq!(w.read("inherited").trim(), format!("it's #{{x}}  {}", w.path("project-fix-one").display()));
    eventually("the prompt arrives", || agent.prompts().concat().contains("] !go [end]"));
    assert_eq!(
        (w.agent(&agent.pane)["name"].as_str().unwrap(), &*w.format(&agent.pane, "#W")),
        ("秘 #(a);", "秘 #(a);")
    );
    w.run(&["new", "--name", "秘 #(a);"]).fails("is taken");
    w.write("project-fix-one/draft", "work");
    let said = w.run(&["stop", "秘 #(a);"]).ok();
    assert!(said.contains("project-fix-one, and holds uncommitted work") && agent.is_gone(), "{said}");
    assert_eq!(w.read("project-fix-one/draft"), "work");
}

#[test]
fn a_failure_says_why_and_leaves_nothing_behind() {
    let w = World::new();
    with_client(&w);
    w.run(&["new", "--worktree"]).fails("not in a git repository");
    w.make_repository();
    w.sh("git branch taken; mkdir ../project-there").ok();
    w.tmux(&["set", "-g", "remain-on-exit", "on"]);
    let traces = || {
        w.sh("git branch; git worktree list; ls -d ../project*; tmux list-panes -a -F '#D'; supervise queue")
            .ok()
    };
    let before = traces();
    w.run(&["new", "muse", "--worktree"]).fails("muse is not on PATH");
    w.run(&["new", "--worktree", "taken"]).fails("is taken");
    w.run(&["new", "--worktree", "there"]).fails("in the way");
    w.run(&["new", "--worktree", "a..b"]).fails("not a valid name");
    w.run(&["new", "--worktree", "--name", "%1"]).fails("cannot be a name");
    w.run(&["new", "--worktree", "--prompt", " "]).fails("is empty");
    w.script("bin/claude", "exit 3");
    w.run(&["new", "--worktree", "--prompt", "hello"]).fails("ended as soon as it was started");
    assert_eq!(traces(), before);
}

#[test]
fn it_opens_in_the_callers_session_and_with_no_server_starts_one() {
    let w = World::new();
    let id = with_client(&w);
    w.tmux(&["new-session", "-d", "-s", "newer"]);
    assert!(w.as_person("new --name here").ok().contains(" main:"), "it opens in the caller's session");
    w.run(&["stop", "here"]).ok();
    std::fs::remove_file(w.path(&format!("fake/{id}.sock"))).unwrap();
    let started = w.sh(&format!("TMUX={},1,0 supervise new --json", w.socket("fresh").display())).json();
    w.adopt(id, String::new());
    assert_eq!(
        w.tmux_on("fresh", &["list-panes", "-a", "-F#S #W #D"]),
        format!("agents claude {}", started["pane"].as_str().unwrap())
    );
}

#[test]
fn a_tmux_hook_that_waits_for_the_user_does_not_cost_the_agent_its_worktree() {
    let w = World::new();
    let id = with_client(&w);
    w.make_repository();
    w.attach();
    w.tmux(&["set-hook", "-g", "after-new-window", "command-prompt -p name: 'rename-window %%'"]);
    let started = w.run(&["new", "--worktree", "job", "--prompt", "go", "--json"]).json();
    let agent = w.adopt(id, started["pane"].as_str().unwrap().into());
    eventually("the prompt arrives", || agent.prompts().concat().contains("go"));
    assert!(w.path("project-job/file").exists());
}

#[test]
fn where_tmux_falls_silent_after_the_window_has_opened_nothing_is_undone() {
    let w = World::new();
    let id = with_client(&w);
    w.make_repository();
    let tmux = find_program("tmux");
    let silent =
        "[ -e ~/opened ] && [ $2 = -N ] && exec sleep 20\n[ \"$4\" != start-server ] || touch ~/opened";
    w.script("silent/tmux", &format!("{silent}\nexec {} \"$@\"", tmux.display()));
    w.sh("PATH=~/silent:$PATH supervise new --worktree job")
        .fails("cannot tell whether")
        .fails("branch stay");
    assert!(is_alive(w.adopt(id, String::new()).pid) && w.path("project-job/file").exists());
}

#[test]
fn a_worktree_stays_while_anything_runs_in_it_though_its_pane_has_closed() {
    let w = World::new();
    w.make_repository();
    w.script("bin/claude", "trap '' HUP; sleep 600 </dev/null >/dev/null 2>&1 & echo $! >~/left");
    let ran = w.run(&["new", "--worktree", "job"]);
    let left = w.pid_in("left");
    ran.fails(&format!("(pid {left}) runs in it"));
    assert!(w.path("project-job/file").exists());
}

#[test]
fn a_dry_run_gives_the_name_and_worktree_that_a_real_run_then_takes() {
    let w = World::new();
    let id = with_client(&w);
    w.make_repository();
    let planned = w.run(&["new", "--worktree", "--json", "--dry-run"]).json();
    assert!(planned["dry_run"] == true && planned["pane"].is_null(), "{planned}");
    let started = w.run(&["new", "--worktree", "--json"]).json();
    w.adopt(id, started["pane"].as_str().unwrap().into());
    for field in ["name", "worktree", "branch"] {
        assert!(planned[field].is_string() && planned[field] == started[field], "{planned} {started}");
    }
}
