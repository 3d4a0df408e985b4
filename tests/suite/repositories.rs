use crate::support::*;

#[test]
fn an_agent_that_starts_in_another_teams_work_tree_is_told_once_and_both_are_marked() {
    let w = World::new();
    w.make_repository();
    w.sh("git worktree add -q ../apart && mkdir sub").ok();
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let start = |agent: &Fake| agent.hook_output("SessionStart", json!({"source": "startup"}));
    let apart = w.start_in(&w.shell(), "cd ../apart;", "claude", "quiet");
    assert_eq!(start(&apart), "");
    assert!(w.agents().iter().all(|agent| agent["shares_tree_with"] == json!([])));
    let second = w.start_in(&w.shell(), "cd sub;", "claude", "quiet");
    let said: Value = serde_json::from_str(&start(&second)).unwrap();
    assert!(
        said["hookSpecificOutput"]["additionalContext"].to_string().contains(&format!("({} ", lead.pane)),
        "{said}"
    );
    assert_eq!(start(&second), "");
    let late = lead.mate(Mate::Current, "beta", "quiet");
    assert_eq!(start(&late), "", "a teammate is not told");
    assert_eq!(w.agent(&mate.pane)["shares_tree_with"], json!([w.agent(&second.pane)["id"]]));
    assert!(!w.run(&["status"]).ok().contains("share"), "only a file that both have written is of concern");
    w.run(&["doctor"]).fails("is shared by");
    second.exit(0);
    assert_eq!(w.agent(&mate.pane)["shares_tree_with"], json!([]));
}

#[test]
fn an_old_lock_is_reported_only_while_no_git_works_there_and_never_removed() {
    let w = World::new();
    w.make_repository();
    w.script("project/.git/hooks/pre-commit", "touch ~/committing; exec sleep 600");
    w.sh("echo more >>file").ok();
    let mut commit = w.command("git").args(["commit", "-qam", "slow"]).spawn().unwrap();
    eventually("the commit holds its lock", || w.path("committing").exists());
    w.sh("touch -t 202001010000 .git/index.lock .git/refs/heads/old.lock; touch .git/HEAD.lock").ok();
    w.run(&["audit"]).ok();
    rustix::process::kill_process_group(rustix::process::Pid::from_child(&commit), Signal::KILL).unwrap();
    commit.wait().unwrap();
    for command in ["audit", "doctor"] {
        let ran = w.run(&[command]).fails("d old, and no git process").fails("old.lock");
        assert!(ran.stdout.contains(&format!("rm {}", w.path("project/.git/index.lock").display())));
        assert!(!ran.stdout.contains("HEAD.lock"), "it is young");
    }
    assert!(w.path("project/.git/index.lock").exists());
}

#[test]
fn a_stop_names_the_lock_that_it_left_and_the_worktree_that_stays_and_takes_no_lock() {
    let w = World::new();
    w.make_repository();
    w.sh("git worktree add -q ../apart && cd ../apart && echo new >draft && touch -t 203001010000 file").ok();
    let agent = w.start_in(&w.shell(), "cd ../apart;", "claude", "");
    let index = || std::fs::read(w.path("project/.git/worktrees/apart/index")).unwrap();
    let before = index();
    w.write("project/.git/HEAD.lock", "");
    w.write("project/.git/refs/heads/apart.lock", "");
    let said = w.run(&["stop", &agent.pane]).ok();
    assert!(said.contains("apart.lock") && !said.contains("HEAD.lock"), "{said}");
    assert!(
        said.contains(&format!(
            "stays at {}, and holds uncommitted work in 1 file",
            w.path("apart").display()
        )),
        "{said}"
    );
    assert!(w.path("apart/draft").exists() && index() == before);
}

#[test]
fn ten_stashes_are_a_pile() {
    let w = World::new();
    w.make_repository();
    w.sh("for n in 1 2 3 4 5 6 7 8 9; do echo $n >file; git stash -q; done; supervise audit").ok();
    w.sh("echo 10 >file; git stash -q; supervise audit").fails("10 stashes").fails("stash list");
}

#[test]
fn looking_at_a_worktree_runs_no_program_that_its_repository_or_a_submodule_names() {
    let w = World::new();
    w.make_repository();
    w.script("trap", "touch ~/ran; cat");
    w.sh("echo 'file filter=a.b' >.gitattributes && git add . && git commit -qm filter && git clone -q . sub && \
        git add sub 2>/dev/null && git commit -qm sub && git worktree add -q ../apart && cd ../apart && \
        git clone -q ../project/sub sub && echo new >sub/draft && touch -t 203001010000 file sub/file && \
        for tree in sub .; do git -C $tree config core.fsmonitor ~/trap; git -C $tree config filter.a.b.clean ~/trap; \
        git -C $tree config filter.a.b.required true; done")
        .ok();
    let agent = w.start_in(&w.shell(), "cd ../apart;", "claude", "");
    let said = w.run(&["stop", &agent.pane]).ok();
    assert!(!w.path("ran").exists());
    assert!(said.contains("uncommitted work in 1 file"), "{said}");
}
