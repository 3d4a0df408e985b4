//! What an agent has started is ended, or else named: spared if it serves others, suspected if unproven.

use crate::support::*;

/// Runs its arguments with no parent and no terminal, and prints the pid.
const DETACH: &str = "python3 -c 'import subprocess as s, sys; \
    print(s.Popen(sys.argv[1:], start_new_session=True, stdin=-3, stdout=-3, stderr=-3).pid)'";

/// A daemon that starts one job for whoever writes a pane's variables to its pipe, and notes the job's pid.
const JOB_SERVER: &str =
    "read -r variables <\"$1\"; env $variables sleep 600 & echo $! >\"$1.job\"; wait; sleep 600";

fn detach(w: &World, agent: &Fake, command: &str) -> u32 {
    w.own(agent.run(&format!("{DETACH} {command}"), "").ok().trim().parse().unwrap())
}

fn stop(w: &World, target: &str) -> Value {
    let ran = w.run(&["stop", "--json", target]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran.json()["results"][0].clone()
}

fn lists(list: &Value, pid: u32) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|entry| entry["pid"] == pid))
}

/// Wakes the watcher until it has noted `pid`, as an agent or a descendant.
fn let_watcher_see(w: &World, agent: &Fake, pid: u32) {
    eventually("the watcher records it", || {
        agent.hook("Stop", json!({}));
        let names_it = |file: &std::path::PathBuf| {
            std::fs::read_to_string(file).is_ok_and(|text| text.contains(&format!("\"pid\":{pid},")))
        };
        w.files(".claude/supervise/descendants").iter().any(names_it)
    });
}

#[test]
fn a_daemon_that_runs_a_job_for_another_pane_is_spared_and_one_that_serves_only_its_teammate_is_not() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    w.script("job-server", JOB_SERVER);
    w.sh("mkfifo ~/shared ~/private").ok();
    let [shared, private] =
        ["shared", "private"].map(|name| detach(&w, &mate, &format!("~/job-server ~/{name}")));
    let submit = |pipe| format!("echo TMUX=$TMUX TMUX_PANE=$TMUX_PANE >~/{pipe}");
    w.type_line(&w.shell(), &submit("shared"));
    mate.run(&submit("private"), "").ok();
    let (users, teammates) = (w.pid_in("shared.job"), w.pid_in("private.job"));
    eventually("the user's job runs", || ps(users, "args") == "sleep 600");
    let report = stop(&w, "alpha");
    assert!(is_alive(shared) && is_alive(users) && lists(&report["spared"], shared), "{report:#}");
    assert!(!is_alive(private) && !is_alive(teammates));
    assert!(w.log().contains(&format!("signal=SIGTERM process=sleep pid={teammates}")));
}

#[test]
fn a_recorded_daemon_is_spared_with_its_recorded_children_once_it_serves_another_pane() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    w.script("job-server", &format!("sleep 600 & echo $! >~/worker; {JOB_SERVER}"));
    w.sh("mkfifo ~/pipe").ok();
    let (daemon, worker) = (mate.spawn("exec ~/job-server ~/pipe"), w.pid_in("worker"));
    let_watcher_see(&w, &mate, worker);
    w.type_line(&w.shell(), "echo TMUX=$TMUX TMUX_PANE=$TMUX_PANE >~/pipe");
    let job = w.pid_in("pipe.job");
    eventually("the user's job runs", || ps(job, "args") == "sleep 600");
    let report = stop(&w, "alpha");
    assert!(
        [daemon, worker, job].into_iter().all(is_alive) && lists(&report["spared"], worker),
        "{report:#}"
    );
}

#[test]
fn a_daemon_stays_spared_though_the_users_job_ends_during_the_stop() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    w.script("job-server", JOB_SERVER);
    w.sh("mkfifo ~/pipe").ok();
    let daemon = mate.spawn("exec ~/job-server ~/pipe");
    w.type_line(&w.shell(), "echo TMUX=$TMUX TMUX_PANE=$TMUX_PANE >~/pipe");
    let job = w.pid_in("pipe.job");
    eventually("the user's job runs", || ps(job, "args") == "sleep 600");
    assert_eq!(w.stop_around("alpha", || w.kill(job)), Some(0));
    assert!(mate.is_gone() && is_alive(daemon));
}

#[test]
fn a_daemon_is_spared_if_it_begins_to_serve_another_pane_during_the_stop() {
    let w = World::new();
    let (mate, shell) = (w.claude("").mate(Mate::Current, "alpha", "stubborn"), w.shell());
    w.script("job-server", JOB_SERVER);
    w.sh("mkfifo ~/pipe").ok();
    let daemon = mate.spawn("exec ~/job-server ~/pipe");
    let code = w.stop_around("alpha", || {
        w.type_line(&shell, "echo TMUX=$TMUX TMUX_PANE=$TMUX_PANE >~/pipe");
        let job = w.pid_in("pipe.job");
        eventually("the user's job runs", || ps(job, "args") == "sleep 600");
    });
    assert!(code == Some(0) && mate.is_gone() && is_alive(daemon));
}

#[test]
fn a_job_for_another_pane_is_spared_after_its_daemon_has_gone() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let daemon = mate.spawn(&format!("TMUX_PANE={} sleep 600 & echo $! >~/job; wait", w.bystander));
    let job = w.pid_in("job");
    let_watcher_see(&w, &mate, job);
    w.kill(daemon);
    let report = stop(&w, "alpha");
    assert!(is_alive(job) && lists(&report["spared"], job), "{report:#}");
}

#[test]
fn a_daemon_is_spared_if_it_cannot_be_read_whose_job_it_runs() {
    if !cfg!(target_os = "linux") || rustix::process::geteuid().is_root() {
        return skip("it needs Linux, and a user who is not root");
    }
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    // Linux hides the environment of a program that cannot be read.
    w.sh("cp \"$(command -v sleep)\" ~/sleep && chmod 111 ~/sleep").ok();
    w.script("job-server", "setsid ~/sleep 600 & echo $! >~/job; wait");
    let (daemon, job) = (detach(&w, &mate, "~/job-server"), w.pid_in("job"));

    eventually("the job runs", || ps(job, "comm") == "sleep");
    let report = stop(&w, "alpha");
    assert!(is_alive(daemon) && is_alive(job) && lists(&report["spared"], daemon), "{report:#}");
}

#[test]
fn per_user_daemons_and_desktop_apps_are_spared_and_their_lookalikes_are_not() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let start = |name: &str| {
        let pid = detach(&w, &mate, &format!("bash -c 'exec -a {name} sleep 600'"));
        eventually("it starts", || ps(pid, "args").starts_with(name));
        pid
    };
    let shared =
        ["adb", "watchman", "ollama", "zellij", "/Applications/Notes.app/Contents/MacOS/Notes"].map(start);
    let own = ["vite", "/Library/Python.app/Contents/MacOS/Python"].map(start);
    mate.spawn("bash -c 'exec -a adb sleep 600' & echo $! >~/client; wait");
    let client = w.pid_in("client");
    let report = stop(&w, "alpha");
    assert!(shared.iter().all(|&pid| is_alive(pid) && lists(&report["spared"], pid)), "{report:#}");
    assert!(!own.into_iter().any(is_alive) && !is_alive(client));
}

#[test]
fn what_is_born_during_the_stop_goes_too() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    w.script("phoenix", "trap '~/rise; exit' TERM; echo $$ >~/ready; sleep 600 & wait");
    w.script("rise", &format!("{DETACH} sleep 600 >~/risen"));
    mate.spawn("exec ~/phoenix");
    // This one's child has lost its parent before any look can see the two together.
    w.script("relay", "trap 'sleep 600 & echo $! >~/orphan; exit' TERM; echo $$ >~/set; sleep 600 & wait");
    mate.spawn("exec ~/relay");
    w.pid_in("ready");
    w.pid_in("set");
    stop(&w, "alpha");
    assert!(!is_alive(w.pid_in("risen")) && !is_alive(w.pid_in("orphan")));
}

#[test]
fn a_descendant_that_has_since_shed_its_parent_session_and_environment_goes() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let parent = mate.spawn("cd /; env -i sleep 600 & echo $! >~/child; wait");
    let child = w.pid_in("child");
    let_watcher_see(&w, &mate, child);
    w.kill(parent);
    w.kill_watcher();
    stop(&w, "alpha");
    assert!(!is_alive(child));
}

#[test]
fn what_is_only_suspected_is_named_and_never_signalled() {
    let w = World::new();
    let before = w.own(w.sh(&format!("{DETACH} sleep 600")).ok().trim().parse().unwrap());
    let _mate = w.claude("").mate(Mate::Current, "alpha", "");
    let during = w.own(w.sh(&format!("{DETACH} sleep 600")).ok().trim().parse().unwrap());
    w.type_line(&w.shell(), &format!("{DETACH} sleep 600 >~/users"));
    let users = w.pid_in("users");
    assert!(w.run(&["stop", "--dry-run", "alpha"]).ok().contains(&format!("sleep (pid {during}, ")));
    let report = stop(&w, "alpha");
    assert!(lists(&report["suspected"], during), "{report:#}");
    assert!(!lists(&report["suspected"], before) && !lists(&report["suspected"], users), "{report:#}");
    assert!([before, during, users].into_iter().all(is_alive) && w.log().contains("stop.suspected"));
}

#[test]
fn a_suspect_of_a_teammate_that_went_without_a_stop_is_named_too() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let_watcher_see(&w, &mate, mate.pid);
    let daemon = w.own(w.sh(&format!("{DETACH} sleep 600")).ok().trim().parse().unwrap());
    w.tmux(&["kill-pane", "-t", &mate.pane]);
    w.logs(&format!("may be the agent's: sleep (pid {daemon}, "));
    assert!(lists(&w.run(&["cleanup", "--json"]).json()["left_running"], daemon) && is_alive(daemon));
}

#[test]
fn what_names_an_agent_in_the_users_shell_goes_with_it_and_the_rest_from_that_pane_is_suspected() {
    let w = World::new();
    let agent = w.claude("");
    w.kill_watcher();
    let named = detach(&w, &agent, "sleep 600");
    let marked = agent.run(&format!("CLAUDE_PID={} {DETACH} sleep 600", agent.pid), "").ok();
    let marked = w.own(marked.trim().parse().unwrap());
    let report = w.sh(&format!("CODEX_SANDBOX=1 supervise stop --json {}", agent.pane)).json();
    assert!(!is_alive(marked) && is_alive(named) && lists(&report["results"][0]["suspected"], named));
}

#[test]
fn the_children_of_a_teammate_that_died_while_tmux_was_silent_go_with_its_team() {
    let w = World::with_config("[teams]\norphan_grace = \"100ms\"\n");
    let lead = w.claude("");
    let (mate, server) = (lead.mate(Mate::Current, "alpha", ""), w.server_pid());
    w.tmux(&["set", "-p", "-t", &mate.pane, "remain-on-exit", "off"]);
    eventually("the watcher follows it", || !w.format(&mate.pane, "#{@supervise_state}").is_empty());
    signal(server, Signal::STOP);
    let child = detach(&w, &mate, "sleep 600");
    w.kill(mate.pid);
    w.logs("watch.blocked");
    signal(server, Signal::CONT);
    w.kill(lead.pid);
    eventually("the child goes", || !is_alive(child));
}

#[test]
fn cleanup_names_what_a_dead_lead_left_and_signals_none_of_it() {
    let w = World::new();
    let lead = w.claude("");
    let child = lead.spawn("cd /; exec env -i sleep 600");
    let_watcher_see(&w, &lead, child);
    let daemon = detach(&w, &lead, "env -i sleep 600");
    assert_eq!(w.run(&["cleanup"]).ok(), "Nothing to clean up.\n");
    w.kill(lead.pid);
    let said = w.run(&["cleanup"]).ok();
    assert!(
        [child, daemon].iter().all(|pid| is_alive(*pid) && said.contains(&format!("(pid {pid}, "))),
        "{said}"
    );
    assert!(lists(&w.run(&["cleanup", "--json"]).json()["left_running"], child));
    [child, daemon].into_iter().for_each(|pid| w.kill(pid));
    assert_eq!(w.run(&["cleanup"]).ok(), "Nothing to clean up.\n");
}

#[test]
fn cleanup_names_what_a_lead_without_hooks_left() {
    let w = World::new();
    let lead = w.claude("quiet status");
    // Starts are stamped in hundredths of a second, so the daemon is not the lead's first act.
    lead.run("sleep 0.05", "").ok();
    let daemon = detach(&w, &lead, "env CLAUDECODE=1 sleep 600");
    w.kill(lead.pid);
    assert!(w.run(&["cleanup"]).ok().contains(&format!("(pid {daemon}, ")) && is_alive(daemon));
}

#[test]
fn a_launcher_gets_to_tidy_up_and_its_pane_then_closes() {
    let w = World::new();
    w.write(
        "launch.py",
        "import os, subprocess, sys, time\nsubprocess.run(sys.argv[2:])\n\
         time.sleep(0.6)\nopen(os.path.expanduser('~/' + sys.argv[1]), 'w')\n",
    );
    let in_shell = w.start_in(&w.shell(), "python3 ~/launch.py first", "claude", "");
    let (command, id) = w.fake_command("claude", "");
    let as_pane = w.adopt(id, w.pane(&format!("exec python3 ~/launch.py second {command}")));
    for (agent, tidied) in [(in_shell, "first"), (as_pane, "second")] {
        assert_eq!(stop(&w, &agent.pane)["pane_left_open"], Value::Null);
        assert!(agent.is_gone() && w.path(tidied).exists(), "{tidied}");
    }
}

#[test]
fn a_program_of_the_users_that_started_the_agent_outlives_it() {
    let w = World::new();
    w.write(
        "menu.py",
        "import os, subprocess, sys, tty\nsubprocess.run(sys.argv[1:])\ntty.setraw(0)\nos.read(0, 1)\n",
    );
    let under_menu = w.start_in(&w.shell(), "python3 ~/menu.py", "claude", "");
    let nested = w.shell();
    w.type_line(&nested, "PS1='inner> ' bash --norc -i");
    w.type_line(&nested, "sleep 600 & echo $! >~/job");
    let under_shell = w.start_in(&nested, "", "claude", "");
    let job = w.pid_in("job");
    for agent in [under_menu, under_shell] {
        let host: u32 = ps(agent.pid, "ppid").parse().unwrap();
        assert!(stop(&w, &agent.pane)["pane_left_open"].as_str().unwrap().contains(&format!("pid {host}")));
        assert!(!is_alive(agent.pid) && is_alive(host) && w.has_pane(&agent.pane));
    }
    assert!(is_alive(job));
}

#[test]
fn on_a_full_disk_stop_and_cleanup_go_ahead_and_say_what_they_could_not_save() {
    let w = World::new();
    let lead = w.claude("");
    // A hook of theirs would start a watcher, which the limit on file size does not bind.
    let [first, second, crashed] = ["a", "b", "c"].map(|name| lead.mate(Mate::Current, name, "quiet"));
    let child = first.spawn("exec sleep 600");
    w.kill_watcher();
    // Its end is a change that cannot be written down. The variable keeps a watcher from starting.
    crashed.exit(1);
    let full = |command: &str| w.sh(&format!("ulimit -f 0; CODEX_SANDBOX=1 supervise {command}")).ok();
    let said = full("stop a");
    assert!(first.is_gone() && !is_alive(child) && second.is_untouched());
    for what in ["its scrollback", "the progress of the stop", "the list of teams"] {
        assert!(said.contains(&format!("could not save {what}: cannot write")), "{said}");
    }
    w.kill(lead.pid);
    assert!(
        full("cleanup").contains("could not save its scrollback") && second.is_gone() && crashed.is_gone()
    );
}

#[test]
fn only_a_dead_agents_stdio_server_goes_unasked_and_cleanup_ends_the_rest_that_is_proved() {
    let w = World::with_config("[teams]\norphan_grace = 0\nspare = ['keeper']");
    let (agent, kept, living) = (w.claude(""), w.called("kept", ""), w.claude(""));
    w.run(&["keep", "kept"]).ok();
    let serve = |agent: &Fake, command: &[&str]| w.own(agent.ask("serve", command).as_u64().unwrap() as u32);

    let listener = "import socket; socket.create_server(('127.0.0.1', 0)).accept()";
    let [shell, listening, spared] = [
        &["sh", "-c", "eval 'sleep 600'; :"][..],
        &["python3", "-c", listener],
        &["bash", "-c", &w.program_called("keeper")],
    ]
    .map(|command| serve(&agent, command));
    let (command, of_kept, of_living) =
        (agent.spawn("exec sleep 600"), serve(&kept, &["sleep", "600"]), serve(&living, &["sleep", "600"]));
    let job = serve(&agent, &["sh", "-c", "exec sleep 600 >job.output"]);
    w.script("server", &format!("{DETACH} sleep 600 >~/detached; trap '' TERM; sleep 600; :"));
    let server = serve(&agent, &[&w.path("server").to_string_lossy()]);
    let detached = w.pid_in("detached");
    eventually("the watcher has examined them all", || {
        agent.hook("Stop", json!({}));
        let files =
            w.files(".claude/supervise/descendants").into_iter().filter_map(|file| std::fs::read(file).ok());
        files
            .filter_map(|bytes| serde_json::from_slice::<Value>(&bytes).ok())
            .any(|file| lists(&file["servers"], server))
    });
    [agent.pid, kept.pid].into_iter().for_each(|pid| w.kill(pid));
    eventually("its server is stopped", || !is_alive(server));
    let others = [shell, listening, command, job, detached, of_kept, spared, of_living];
    w.stays("nothing else is", 500, || others.into_iter().all(is_alive));

    let would = w.run(&["cleanup", "--processes", "--dry-run", "--json"]).json();
    let with_port =
        would["ended"].as_array().unwrap().iter().find(|entry| entry["pid"] == listening).unwrap();
    assert!(with_port["ports"][0].is_u64() && others.into_iter().all(is_alive), "{would:#}");
    w.run(&["cleanup", "--processes"]).ok();
    assert!(
        [shell, listening, command, job, of_kept].into_iter().all(|pid| !is_alive(pid))
            && is_alive(spared)
            && is_alive(of_living)
    );
}
