//! A stop in a pane that holds, or has held, more than its agent.

use crate::stopping::{DAEMON, stop};
use crate::support::*;

/// A line for the pane's shell that starts a daemon and writes its pid to `~/daemon`.
fn daemon_line() -> String {
    // Start times are in ticks of 10 ms, and the pause keeps the daemon out of the tick of what came before.
    format!("stty sane; sleep 0.05; pid=$({DAEMON}); echo $pid >~/daemon")
}

/// A teammate in a shell that has run this line first.
fn mate_after<'a>(w: &'a World, line: &str) -> Fake<'a> {
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let pane = w.shell();
    w.type_line(&pane, line);
    let mate = w.start_in(&pane, "CLAUDECODE=1", "claude", "");
    lead.after_spawn("alpha", &pane);
    mate
}

#[test]
fn a_pane_that_a_person_has_put_to_other_use_is_left_open() {
    let w = World::new();
    let lead = w.claude("");
    let mates = [
        lead.mate(Mate::Current, "a", ""),
        lead.mate(Mate::Legacy, "b", ""),
        lead.mate(Mate::Legacy, "c", ""),
        lead.mate(Mate::Legacy, "d", ""),
    ];
    let last = lead.mate(Mate::Current, "e", "");
    w.kill_watcher();
    mates.iter().for_each(|mate| mate.exit(1));
    w.tmux(&["respawn-pane", "-k", "-t", &mates[0].pane, "exec sleep 600"]);
    w.type_line(&mates[1].pane, &format!("({})", w.program_called("vim")));
    w.type_line(&mates[2].pane, "exec sleep 600");
    let persons_own = w.start_in(&mates[3].pane, "", "claude", "quiet");
    eventually("the person's programs start", || {
        [(1, "vim"), (2, "sleep")]
            .iter()
            .all(|(n, name)| w.format(&mates[*n].pane, "#{pane_current_command}") == *name)
    });
    w.run(&["stop", "demo"]);
    assert!(
        last.is_gone()
            && mates.iter().all(|mate| w.format(&mate.pane, "#{pane_dead}") == "0")
            && persons_own.is_untouched()
    );
    assert_eq!(w.format(&mates[1].pane, "#{pane_current_command}"), "vim");
}

#[test]
fn an_agent_in_the_users_shell_goes_without_the_shells_other_jobs() {
    let w = World::new();
    let shell = w.shell();
    w.type_line(&shell, "sleep 600 & echo $! >~/job");
    let agent = w.start_in(&shell, "", "claude", "");
    assert!(stop(&w, &shell)["pane_left_open"].as_str().unwrap().contains("sleep"));
    assert!(!is_alive(agent.pid) && w.has_pane(&shell) && is_alive(w.read("job").trim().parse().unwrap()));
}

#[test]
fn a_pane_that_is_left_open_stays_so_though_the_users_job_ends_during_the_stop() {
    let w = World::new();
    let shell = w.shell();
    w.type_line(&shell, "sleep 600 & echo $! >~/job");
    let agent = w.start_in(&shell, "", "claude", "stubborn");
    std::thread::scope(|scope| {
        scope.spawn(|| stop(&w, &shell));
        w.logs("signal=SIGTERM");
        w.kill(w.read("job").trim().parse().unwrap());
    });
    assert!(!is_alive(agent.pid) && w.has_pane(&shell));
}

#[test]
fn a_daemon_from_before_the_teammate_or_after_it_or_from_elsewhere_is_not_its_own() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let pane = w.shell();
    // Each has the client's variable, as what another agent has started would.
    let daemon = format!("CLAUDECODE=1 {DAEMON}");
    let start = |name: &str| {
        // Start times are in ticks of 10 ms, and the pauses keep the daemon out of the teammate's.
        w.type_line(
            &pane,
            &format!("stty sane; sleep 0.05; pid=$({daemon}); sleep 0.05; echo $pid >~/{name}"),
        );
        w.pid_in(name)
    };
    let before = start("before");
    let mate = w.start_in(&pane, "CLAUDECODE=1", "claude", "");
    lead.after_spawn("alpha", &pane);
    let elsewhere = w.own(w.sh(&daemon).ok().trim().parse().unwrap());
    w.await_pass();
    w.kill(mate.pid);
    w.logs("member.exited");
    let after = start("after");
    w.run(&["stop", "alpha"]).ok();
    assert_eq!([before, after, elsewhere].map(is_alive), [true; 3]);
}

#[test]
fn a_job_that_a_person_starts_in_the_shell_during_the_stop_is_theirs() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    w.stop_around("alpha", || {
        eventually("the agent has left", || !is_alive(mate.pid));
        w.type_line(&mate.pane, "sleep 600 & echo $! >~/job");
        w.pid_in("job");
    });
    assert!(is_alive(w.pid_in("job")) && w.has_pane(&mate.pane));
}

#[test]
fn an_editor_that_has_the_pane_to_itself_is_not_taken_for_the_teammate() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let pane = w.pane(&w.program_called("vim"));
    eventually("it starts", || w.format(&pane, "#{pane_current_command}") == "vim");
    lead.after_spawn("alpha", &pane);
    w.run(&["stop", "alpha"]).fails("runs in its pane");
    assert_eq!(w.format(&pane, "#{pane_dead}"), "0");
}

#[test]
fn an_editor_that_is_open_in_the_agents_pane_holds_off_the_stop() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let editor = w.own(
        mate.ask("spawn", json!({"command": w.program_called("vim"), "terminal": true})).as_u64().unwrap()
            as u32,
    );
    eventually("it starts", || ps(editor, "args").starts_with("vim"));
    w.run(&["stop", "alpha"]).fails("an editor");
    assert!(mate.is_untouched());
}

#[test]
fn exit_is_not_typed_into_a_program_that_starts_between_the_look_and_the_act() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    let start = format!(
        "$tmux send-keys -t {0} '(stty raw; exec cat >~/late)' Enter; \
         until [ \"$($tmux display -p -t {0} '#{{pane_current_command}}')\" = cat ]; do :; done",
        mate.pane
    );
    w.before_tmux_script("65 78 69 74", &start);
    w.run(&["stop", "alpha"]);
    w.tmux(&["send-keys", "-t", &mate.pane, "."]);
    eventually("the program has read all that it was sent", || w.read("late").ends_with('.'));
    assert_eq!(w.read("late"), ".");
}

#[test]
fn a_pane_that_a_person_has_used_stays_theirs_when_its_shell_is_idle_again() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    let child = mate.spawn("exec sleep 600");
    mate.hook("Stop", json!({}));
    w.await_pass();
    w.kill(mate.pid);
    w.type_line(&mate.pane, "stty sane; sleep 500");
    eventually("the pane is given up", || {
        w.run(&["status"]).code == 0 && w.log().contains("member.released")
    });
    w.tmux(&["send-keys", "-t", &mate.pane, "C-c"]);
    eventually("the shell is idle", || w.format(&mate.pane, "#{pane_current_command}") == "bash");
    stop(&w, "alpha");
    assert!(!is_alive(child) && w.has_pane(&mate.pane));
}

#[test]
fn a_daemon_started_in_a_respawned_pane_is_not_the_old_teammates() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    w.tmux(&["respawn-pane", "-k", "-t", &mate.pane, &format!("{DAEMON} >~/daemon; exec sleep 600")]);
    let daemon = w.pid_in("daemon");
    stop(&w, "alpha");
    assert!(!is_alive(mate.pid) && is_alive(daemon) && w.has_pane(&mate.pane));
}

#[test]
fn ctrl_c_is_not_sent_to_a_program_that_is_in_front_of_the_agent() {
    for kind in [Mate::Current, Mate::Legacy] {
        let w = World::new();
        let mate = w.claude("").mate(kind, "alpha", "");
        mate.cover();
        w.run(&["stop", "alpha"]).ok();
        assert!(mate.is_gone() && w.read("other").is_empty() && !w.log().contains("step=ctrl-c"));
    }
}

#[test]
fn exit_is_not_typed_to_a_shell_that_has_a_job() {
    let w = World::new();
    let mate = mate_after(&w, "sleep 600 &");
    w.run(&["stop", "alpha"]).ok();
    assert!(mate.is_gone() && !w.log().contains("step=exit"));
}

#[test]
fn an_editor_from_before_the_teammate_keeps_its_pane_open() {
    let w = World::new();
    let mate = mate_after(&w, &format!("({}) & echo $! >~/editor", w.program_called("vim")));
    let editor = w.pid_in("editor");
    eventually("it starts", || ps(editor, "args").starts_with("vim"));
    w.run(&["stop", "alpha"]).ok();
    assert!(!is_alive(mate.pid) && is_alive(editor) && w.has_pane(&mate.pane));
}

#[test]
fn a_pane_in_which_a_short_command_runs_is_not_closed_without_its_scrollback() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    mate.exit(1);
    w.type_line(&mate.pane, "sh -c 'touch ~/runs; sleep 0.5'");
    eventually("it runs", || w.path("runs").exists());
    w.run(&["stop", "alpha"]);
    // On a slow machine the command lasts long enough to count as a person's work.
    assert!(w.has_pane(&mate.pane) || w.log().contains("stop.scrollback "));
}

#[test]
fn a_daemon_that_a_person_starts_while_the_teammate_is_suspended_or_has_gone_unseen_stays() {
    for (by, comes_back) in [(Signal::STOP, false), (Signal::STOP, true), (Signal::KILL, false)] {
        let w = World::new();
        let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
        w.kill_watcher();
        signal(mate.pid, by);
        eventually("the shell is in front", || w.format(&mate.pane, "#{pane_current_command}") == "bash");
        w.type_line(&mate.pane, &daemon_line());
        let daemon = w.pid_in("daemon");
        if comes_back {
            w.type_line(&mate.pane, "fg");
            eventually("it is in front", || w.format(&mate.pane, "#{pane_current_command}") != "bash");
        }
        w.run(&["stop", "alpha"]).ok();
        assert!(!is_alive(mate.pid) && is_alive(daemon), "{by:?} {comes_back}");
    }
}

#[test]
fn a_daemon_in_the_pane_of_a_teammate_that_nothing_saw_run_or_leave_stays() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let pane = w.shell();
    lead.after_spawn("alpha", &pane);
    w.kill_watcher();
    w.kill(w.start_in(&pane, "CLAUDECODE=1 SANDBOX_RUNTIME=1", "claude", "").pid);
    w.type_line(&pane, &daemon_line());
    let daemon = w.pid_in("daemon");
    // The stop then looks at the pane once more, after its shell has left.
    w.tmux(&["set", "-p", "-t", &pane, "remain-on-exit", "on"]);
    w.run(&["stop", "alpha"]).ok();
    assert!(is_alive(daemon) && !w.has_pane(&pane));
}

#[test]
fn a_daemon_that_a_script_starts_after_its_teammate_has_gone_unseen_stays() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let (command, id) = lead.mate_command("alpha", "");
    w.script("launch", &format!("({command}); {}; sleep 600", daemon_line()));
    let mate = w.adopt(id, w.pane("exec ~/launch"));
    lead.after_spawn("alpha", &mate.pane);
    w.await_pass();
    w.kill_watcher();
    w.kill(mate.pid);
    let daemon = w.pid_in("daemon");
    w.run(&["stop", "alpha"]).ok();
    assert!(is_alive(daemon));
}

#[test]
fn a_daemon_that_a_person_starts_in_the_shell_during_the_stop_stays() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    w.script("start", &daemon_line());
    let start =
        format!("$tmux send-keys -t {} '. ~/start' Enter; until [ -s ~/daemon ]; do :; done", mate.pane);
    w.before_tmux_script("65 78 69 74", &once(&start));
    w.run(&["stop", "alpha"]).ok();
    assert!(is_alive(w.pid_in("daemon")));
}

#[test]
fn what_another_agent_starts_in_a_respawned_pane_during_the_stop_stays() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let child = mate.spawn("trap 'touch ~/stopping' TERM; while :; do sleep 0.05; done");
    mate.hook("Stop", json!({}));
    w.await_pass();
    mate.exit(1);
    w.logs("member.exited");
    let start = format!("until [ -e ~/stopping ]; do sleep 0.02; done; CLAUDECODE=1 {DAEMON} >~/daemon");
    w.tmux(&["respawn-pane", "-k", "-t", &mate.pane, &format!("{start}; exec sleep 600")]);
    w.run(&["stop", "alpha"]).ok();
    assert!(!is_alive(child) && is_alive(w.pid_in("daemon")));
}

/// `hidepid` hides `sudo` in this way.
#[test]
fn a_pane_in_which_a_hidden_program_runs_is_left_open() {
    for prefix in ["", "exec"] {
        let w = World::new();
        let hide =
            |pid: u32, then: &str| format!("unshare -Urm sh -c 'mount -t tmpfs none /proc/{pid} && {then}'");
        let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
        if w.sh(&hide(mate.pid, "true")).code != 0 {
            return skip("no process can be hidden here");
        }
        w.kill_watcher();
        w.kill(mate.pid);
        w.type_line(&mate.pane, &format!("stty sane; {prefix} sh -c 'echo $$ >~/hidden; exec sleep 600'"));
        let hidden = w.pid_in("hidden");
        let ran = w.sh(&hide(hidden, "SANDBOX_RUNTIME=1 supervise stop alpha"));
        assert!(
            ran.stderr.contains("cannot be seen") && w.has_pane(&mate.pane) && is_alive(hidden),
            "{ran:?}"
        );
    }
}

#[test]
fn a_daemon_that_a_person_started_in_the_shell_of_an_orphan_from_before_the_hooks_stays() {
    let w = World::new();
    let (lead, pane) = (w.claude("quiet status"), w.shell());
    let (command, id) = lead.mate_command("alpha", "quiet");
    w.type_line(&pane, command.trim_start_matches("exec "));
    let mate = w.adopt(id, pane);
    mate.suspend();
    w.type_line(&mate.pane, &format!("{}; fg", daemon_line()));
    let daemon = w.pid_in("daemon");
    eventually("it runs again", || !ps(mate.pid, "stat").starts_with('T'));
    w.kill(lead.pid);
    w.run(&["cleanup"]).ok();
    assert!(!is_alive(mate.pid) && is_alive(daemon));
}
