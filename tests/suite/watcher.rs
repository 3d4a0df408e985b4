//! There is one watcher, and when it makes no progress the user is told.

use crate::support::*;

#[test]
fn a_watcher_that_is_suspended_or_stuck_is_reported_with_the_command_that_mends_it() {
    let w = World::new();
    let _agent = w.claude("");
    eventually("a watcher runs", || w.watcher().is_some());
    let watcher = w.own(w.watcher().unwrap());
    let problems = || w.run(&["status", "--json"]).json()["problems"].to_string();
    assert_eq!(problems(), "[]");
    signal(watcher, Signal::STOP);
    eventually("status says so", || problems().contains(&format!("kill -CONT {watcher}")));
    let named = |folder| {
        w.files(folder).into_iter().find(|file| file.to_string_lossy().contains("watcher-")).unwrap()
    };
    // It may be suspended while it holds the lock of its own file. If not, this does.
    let own_file = std::fs::File::open(named(".claude/supervise")).unwrap();
    let _ = own_file.try_lock();
    assert!(problems().contains("is suspended"));
    drop(own_file);
    signal(watcher, Signal::CONT);

    // A process that is alive and awake, holds the lock and makes no pass stands in for one that is stuck.
    w.kill_watcher();
    let lock = std::fs::File::open(named(".claude/supervise/locks")).unwrap();
    lock.lock().unwrap();
    let read = |path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    let mut holder = read(named(".claude/supervise"));
    holder["process"] = read(w.files(".claude/supervise/agents").remove(0))["process"].take();
    std::fs::write(named(".claude/supervise"), holder.to_string()).unwrap();
    eventually("status notices", || problems().contains("has made no progress"));
    w.run(&["doctor"]).fails("has made no progress");
    assert!(w.run(&["status", "--tmux"]).ok().contains("supervise: error"));
}

#[test]
fn a_state_folder_that_is_removed_and_made_again_has_one_watcher() {
    let w = World::new();
    let agent = w.claude("");
    eventually("a watcher runs", || w.watcher().is_some());
    let old = w.own(w.watcher().unwrap());
    signal(old, Signal::STOP);
    std::fs::remove_dir_all(w.path(".claude")).unwrap();
    agent.hook("Stop", json!({}));
    eventually("another starts", || w.watcher().is_some_and(|new| new != old));
    signal(old, Signal::CONT);
    eventually("the first leaves", || !is_alive(old));
    assert!(w.watcher().is_some());
}

#[test]
fn the_bell_rings_in_a_terminal_and_stays_out_of_a_control_client() {
    let w = World::new();
    w.script("bin/afplay", "exit 1");
    let agent = w.claude("status");
    for (name, flag) in [("plain", ""), ("control", "-CC")] {
        let attach = format!("env -u TMUX tmux {flag} -L default attach -t main");
        w.tmux_on(
            name,
            &["-f", "/dev/null", "new", "-d", &attach, ";", "pipe-pane", &format!("cat >~/{name}")],
        );
    }
    eventually("both attach", || w.tmux(&["list-clients"]).lines().count() == 2);
    let bells = |name| w.read(name).matches('\x07').count();
    let before = bells("plain");
    agent.open_dialog("Bash", json!({}));
    eventually("it rings twice", || bells("plain") >= before + 2);
    w.tmux(&["rename-window", "-t", &agent.pane, "later"]);
    eventually("all its output is in", || w.read("control").contains("later"));
    assert_eq!(bells("control"), 0);
}

fn delivers_without_asking_the_other_server(w: &World, agent: &Fake) {
    w.script("noting/tmux", "echo \"$4\" >>~/asked; exec ~/bin/tmux \"$@\"");
    let said =
        w.sh("PATH=~/noting:$PATH; supervise send --to api --wait 30 note && supervise status --json").ok();
    assert!(said.contains("does not answer") && agent.prompts().len() == 1, "{said}");
    assert!(w.read("asked").contains("default") && !w.read("asked").contains("other"));
}

#[test]
fn a_suspended_server_is_not_waited_for() {
    let w = World::new();
    let agent = w.called("api", "inbox");
    w.start_server("other");
    let other = w.own(w.tmux_on("other", &["display", "-p", "#{pid}"]).parse().unwrap());
    signal(other, Signal::STOP);
    eventually("it stands still", || ps(other, "stat").starts_with('T'));
    delivers_without_asking_the_other_server(&w, &agent);
    signal(other, Signal::CONT);
    assert_eq!(w.run(&["status", "--json"]).json()["problems"], json!([]));
}

#[test]
fn a_server_that_is_stuck_is_waited_for_once() {
    let w = World::new();
    let agent = w.called("api", "inbox");
    w.start_server("other");
    w.sh("mkfifo ~/pipe").ok();
    let writer = std::fs::File::options().read(true).write(true).open(w.home.join("pipe")).unwrap();
    // A command that has no client reads its file in the server itself, here until the writer is closed.
    w.sh("tmux -L other run-shell -b -d 0.1 -C \"load-buffer $HOME/pipe\"").ok();
    let is_reported = || w.run(&["status", "--json"]).ok().contains("does not answer");
    eventually("it has let a request time out", is_reported);
    delivers_without_asking_the_other_server(&w, &agent);
    drop(writer);
    eventually("it is asked again", || !is_reported());
    eventually("the note of it has gone", || {
        w.sh("ls ~/.claude/supervise/hosts/*/silent-servers").ok().is_empty()
    });
}

#[test]
fn a_server_that_is_too_slow_for_a_hook_is_not_reported_to_other_processes() {
    let w = World::new();
    let lead = w.claude("");
    let hold_up = "ps -o args= -p $PPID | grep -q ' hook' && echo asked >>~/slow && exec sleep 60";
    w.before_tmux("*list-panes*", hold_up);
    lead.before_spawn("alpha");
    assert_eq!(w.read("slow"), "asked\n");
    assert!(!w.host_folder().join("silent-servers").exists());
}

#[test]
fn a_killed_watcher_comes_back_by_itself_with_its_own_settings_until_there_is_no_work() {
    let w = World::new();
    let agent = w.claude("status");
    w.tmux(&["set-environment", "-g", "SUPERVISE_HOME", "/nowhere"]);
    for (n, by) in [Signal::KILL, Signal::TERM, Signal::KILL].into_iter().enumerate() {
        eventually("its sentinel waits", || w.sentinel().is_some());
        signal(w.watcher().unwrap(), by);
        w.logs_exactly(n + 2, "watch.started");
    }
    agent.exit(0);
    eventually("it leaves", || w.watcher().is_none());
    stays_unwatched("none follows", 3000, || w.log().matches("watch.started").count() == 4);
}

#[test]
fn a_watcher_comes_back_though_its_sentinel_is_killed_with_it() {
    let w = World::new();
    let _agent = w.claude("status");
    w.tmux(&["set-environment", "-g", "SUPERVISE_HOME", "/nowhere"]);
    for n in 2..4 {
        eventually("its sentinel waits", || w.sentinel().is_some() && w.watcher().is_some());
        let both = [w.watcher().unwrap(), w.sentinel().unwrap()];
        both.iter().for_each(|&pid| signal(pid, Signal::STOP));
        both.iter().for_each(|&pid| signal(pid, Signal::KILL));
        w.logs_exactly(n, "watch.started");
    }
}

#[test]
fn a_watcher_that_is_killed_in_its_first_pass_comes_back_too() {
    let w = World::new();
    let _agent = w.claude("status");
    eventually("its sentinel waits", || w.sentinel().is_some());
    w.before_tmux("*list-panes*", "[ -e ~/trap ] && rm ~/trap && kill -KILL $PPID");
    signal(w.watcher().unwrap(), Signal::STOP);
    w.write("trap", "");
    signal(w.watcher().unwrap(), Signal::KILL);
    w.logs_exactly(3, "watch.started");
}
