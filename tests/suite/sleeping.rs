//! Agents that sleep in their panes, and wake there.

use crate::support::*;

const SECRET: &str = "sk-ant-made-up-0123456789abcdefghij";

fn world() -> World {
    let w = World::with_resumable_client();
    w.write("traits", "replies");
    w
}

/// An agent that was started from a shell, has had one turn, and sleeps.
fn sleeper(w: &World) -> (Fake<'_>, String) {
    let (agent, id) = w.working_agent(&format!("ANTHROPIC_API_KEY={SECRET} claude --disallowedTools Write"));
    w.run(&["sleep", &id]).ok();
    (agent, id)
}

fn sleepers_pid(w: &World, id: &str) -> u32 {
    let file = std::fs::read(w.host_folder().join(format!("asleep/{id}.json"))).unwrap();
    serde_json::from_slice::<Value>(&file).unwrap()["sleeper"]["pid"].as_u64().unwrap() as u32
}

fn takes_keys(w: &World, pane: &str) {
    eventually("its pane takes keys", || w.format(pane, "#{pane_input_off}") == "0");
}

#[test]
fn it_keeps_its_place_and_its_servers_go() {
    let w = world();
    let (agent, id) = w.working_agent("claude");
    w.run(&["rename", &id, "api"]).ok();
    let stubborn = "import signal, time; [signal.signal(n, signal.SIG_IGN) for n in (1, 15)]; open('up', 'w'); time.sleep(600)";
    let server = w.own(agent.ask("serve", json!(["python3", "-c", stubborn])).as_u64().unwrap() as u32);
    eventually("its server is up", || w.path("project/up").exists());

    assert!(w.run(&["sleep", "--dry-run", "api"]).ok().contains("would sleep") && is_alive(agent.pid));
    assert_eq!(w.run(&["sleep", "--json", "api"]).json()["results"][0]["outcome"], "asleep");
    assert!(!is_alive(agent.pid) && !is_alive(server) && agent.input().is_empty());
    let listed = w.agent(&agent.pane);
    let facts = ["id", "name", "state", "last_reply", "unread"].map(|field| listed[field].clone());
    assert_eq!(facts, [json!(id), json!("api"), json!("asleep"), json!("the first reply"), json!(true)]);
    w.sees(&agent.pane, "Any key wakes it");
    assert!(w.screen(&agent.pane).contains("● ok") && w.lost().is_empty());
    assert!(w.run(&["sleep", "api"]).ok().contains("already asleep"));
    eventually("its pane is marked", || {
        w.format(&agent.pane, "#{@supervise_state}#{@supervise_unread}") == "asleep1"
    });

    let alerts = w.alerts().len();
    w.run(&["wait", "api", "--until", "done", "--timeout", "5"]).ok();
    w.run(&["rename", "api", "beta"]).ok();
    assert!(w.run(&["resume", "beta"]).ok().starts_with("beta"));
    w.becomes(&agent.pane, "done");
    assert!(w.run(&["history", "beta"]).ok().matches("was asked").count() <= 1);
    w.stays("no alert is raised", 700, || w.alerts().len() <= alerts.max(1));
    assert_eq!(w.agent(&agent.pane)["name"], "beta");
}

#[test]
fn a_message_wakes_it_once_with_its_flags_and_its_secrets() {
    let w = world();
    let (agent, id) = sleeper(&w);
    for round in ["one", "two"] {
        assert_eq!(
            w.sh(&format!(
                "grep -rl {SECRET} ~/.claude; tmux list-panes -aF '#{{pane_start_command}}' | grep {SECRET}"
            ))
            .stdout,
            ""
        );
        assert!(w.run(&["ask", &id, round]).ok().contains(&round.to_uppercase()));
        let woken = w.running(&id);
        let start = woken.start();
        assert_eq!((&woken.pane, woken.prompts().len()), (&agent.pane, 1));
        assert_eq!(start["variables"]["ANTHROPIC_API_KEY"], SECRET);
        assert!(
            start["flags"].to_string().contains("Write") && start["variables"]["SUPERVISE_HOME"].is_null()
        );
        eventually("it sleeps again", || w.run(&["sleep", &id]).code == 0);
    }
    std::thread::scope(|scope| {
        scope.spawn(|| w.run(&["send", "--to", &id, "three"]).ok());
        _ = [(); 2].map(|()| scope.spawn(|| w.run(&["resume", &id]).ok()));
    });
    eventually("it has the message", || w.by_id(&id)["last_reply"].to_string().contains("THREE"));
    assert_eq!(w.starts().len(), 4);
}

#[test]
fn what_is_typed_reaches_no_shell_and_no_dialog_and_the_shell_comes_back() {
    let w = world();
    let (agent, id) = sleeper(&w);
    w.write("traits", "asks-first");
    w.tmux(&["send-keys", "-t", &agent.pane, "touch"]);
    w.stays("it waits for the rest of the sentence", 1500, || w.starts().len() == 1);
    w.type_line(&agent.pane, " typed");
    eventually("its client starts", || w.starts().len() == 2);
    w.tmux(&["send-keys", "-t", &agent.pane, "Enter"]);
    w.becomes(&agent.pane, "waiting");
    takes_keys(&w, &agent.pane);
    let woken = w.running(&id);
    assert!(woken.input().is_empty() && !w.path("project/typed").exists());

    woken.exit(0);
    w.type_line(&agent.pane, "pwd >~/folder; echo \"[$ANTHROPIC_API_KEY]\" >>~/folder; exit 1");
    eventually("the shell leaves with its pane", || !w.has_pane(&agent.pane));
    assert_eq!(w.read("folder"), format!("{}\n[]\n", w.path("project").display()));
}

#[test]
fn a_new_client_in_that_shell_is_another_agent() {
    let w = world();
    let (agent, id) = sleeper(&w);
    w.run(&["jump", &id]);
    w.becomes(&agent.pane, "done");
    takes_keys(&w, &agent.pane);
    w.running(&id).exit(0);
    w.ends(&id, "quit");
    assert_ne!(w.start_by_hand(&agent.pane, &w.path("bin/claude").to_string_lossy()).agent_id(), id);
}

#[test]
fn whatever_would_be_lost_keeps_it_awake() {
    type Trouble = fn(&World, &Fake);
    let troubles: [(&str, Trouble); 11] = [
        ("it is working", |_, agent| agent.show("busy", "busy")),
        ("it is waiting", |_, agent| agent.show("dialog", "waiting")),
        ("a draft", |_, agent| _ = agent.ask("draft", "half typed")),
        ("no input box", |_, agent| _ = agent.ask("screen", "blank")),
        ("it runs sleep", |_, agent| {
            let job = agent.spawn("exec sleep 600");
            eventually("the job runs", || ps(job, "comm").ends_with("sleep"));
        }),
        ("a scheduled prompt", |_, agent| {
            agent.hook("Stop", json!({"session_crons": [{"prompt": "later"}]}))
        }),
        ("it is kept", |w, agent| _ = w.run(&["keep", &agent.pane]).ok()),
        ("the secretary", |w, agent| _ = w.run(&["secretary", &agent.pane]).ok()),
        ("a person", |w, agent| _ = w.tmux(&["copy-mode", "-t", &agent.pane])),
        ("teammates", |_, agent| {
            agent.mate(Mate::Current, "alpha", "");
            agent.turn("more", "done");
        }),
        ("is gone", |w, agent| _ = w.sh(&format!("rm ~/{}", agent.transcript())).ok()),
    ];
    let w = world();
    for (why, trouble) in troubles {
        let (agent, id) = w.working_agent("claude");
        trouble(&w, &agent);
        w.run(&["sleep", &id]).fails(why);
        assert!(agent.is_untouched(), "{why}");
    }
    for (line, why) in
        [("sleep 600 & claude", "runs in its pane"), ("sh -c 'claude; touch after'", "more to do")]
    {
        let (agent, id) = w.working_agent(line);
        w.run(&["sleep", &id]).fails(why);
        assert!(agent.is_untouched(), "{why}");
    }
    let said = w.run(&["sleep", "--idle", "0s"]).ok();
    assert!(said.lines().count() == 14 && said.lines().all(|line| line.contains("stays awake")), "{said}");
}

#[test]
fn it_is_checked_again_before_its_pane_is_taken() {
    let w = world();
    let (agent, id) = w.working_agent("claude");
    let typing = format!(
        "$tmux send-keys -t {0} late; until $tmux capture-pane -p -t {0} | grep -q late; do :; done",
        agent.pane
    );
    w.before_tmux_script(
        "cursor_flag",
        &format!("[ -e ~/.claude/supervise/stops/{id}.json ] && {}", once(&typing)),
    );
    w.run(&["sleep", &id]).fails("a draft");
    assert!(is_alive(agent.pid) && w.files(".claude/supervise/stops").is_empty());
}

#[test]
fn a_sleep_that_is_killed_leaves_it_awake_or_lost() {
    let w = world();
    let (agent, id) = w.working_agent("claude");
    w.before_tmux_script("respawn-pane", &once("kill -9 $PPID; exit"));
    w.run(&["sleep", &id]);
    eventually("the stop is given up", || w.files(".claude/supervise/stops").is_empty());
    assert!(agent.is_untouched());

    w.sh("rmdir ~/once");
    w.before_tmux_script("respawn-pane", &once("kill -9 $PPID"));
    w.run(&["sleep", &id]);
    eventually("it is lost", || w.lost() == [&*id]);
    w.run(&["resume", &id]).ok();
}

#[test]
fn a_pane_takes_keys_again_if_tmux_obeys_only_after_the_waking_was_given_up() {
    let w = world();
    let (agent, id) = sleeper(&w);
    let given_up = "grep -q is_waking.:false ~/.claude/supervise/hosts/*/asleep/*";
    w.before_tmux_script(
        "respawn-pane",
        &once(&format!("kill -9 $PPID; until {given_up}; do sleep 0.05; done")),
    );
    w.run(&["resume", &id]);
    eventually("it is lost", || w.lost() == [&*id]);
    takes_keys(&w, &agent.pane);
}

#[test]
fn a_pane_takes_keys_again_if_its_client_runs_though_the_waking_was_given_up() {
    let w = world();
    let (agent, id) = sleeper(&w);
    let watcher = w.suspend_watcher();
    w.before_tmux_script("select-pane -e", &once("kill -9 $PPID; exit"));
    w.run(&["resume", &id]);
    assert_eq!((w.starts().len(), w.format(&agent.pane, "#{pane_input_off}")), (2, "1".into()));
    // A watcher does this if it has last seen the pane with its sleeper.
    let file = w.host_folder().join(format!("asleep/{id}.json"));
    let given_up =
        std::fs::read_to_string(&file).unwrap().replace(r#""is_waking":true"#, r#""is_waking":false"#);
    std::fs::write(file, given_up).unwrap();
    signal(watcher, Signal::CONT);
    takes_keys(&w, &agent.pane);
}

#[test]
fn one_that_cannot_wake_says_why_and_loses_nothing() {
    let w = world();
    let (agent, id) = sleeper(&w);
    let transcript = format!("~/.claude/projects/fake/session-of-{}.jsonl", agent.id);
    w.sh(&format!("mv {transcript} ~/aside")).ok();
    w.run(&["ask", &id, "hello"]).fails("cannot wake: the transcript");
    w.sees(&agent.pane, "It cannot wake");
    w.sh(&format!("mv ~/aside {transcript}")).ok();

    // The client's last words then take more than a row.
    w.tmux(&["resize-window", "-t", &agent.pane, "-x", "76"]);
    w.write("traits", "gives-up");
    w.run(&["send", "--to", &id, "kept for later"]).ok();
    w.sees(&agent.pane, "as it started: No conversation found");
    let is_told = |alert: &&Value| alert["title"].to_string().contains("cannot wake");
    eventually("each failure is told", || w.alerts().iter().filter(is_told).count() == 2);
    w.stays("it is not tried again and again", 500, || w.starts().len() == 2);
    assert!(w.agent(&agent.pane)["state"] == "asleep" && w.lost().is_empty());

    w.write("traits", "replies");
    takes_keys(&w, &agent.pane);
    w.tmux(&["send-keys", "-t", &agent.pane, "Enter"]);
    eventually("the message arrives", || {
        w.by_id(&id)["last_reply"].to_string().contains("LATER")
            || w.by_id(&id)["last_prompt"].to_string().contains("later")
    });
    assert_eq!(w.running(&id).start()["variables"]["ANTHROPIC_API_KEY"], SECRET);
}

#[test]
fn a_stop_or_a_closed_pane_ends_it_and_a_killed_sleeper_leaves_it_lost() {
    let w = world();
    let [(stopped, by_stop), (closed, by_hand), (left, killed)] = [(); 3].map(|()| sleeper(&w));
    w.run(&["resume", "--forget", &by_stop]).fails("it sleeps");
    w.run(&["stop", &by_stop]).ok();
    w.ends(&by_stop, "stopped");
    w.tmux(&["kill-pane", "-t", &closed.pane]);
    w.ends(&by_hand, "closed");
    assert!(!w.has_pane(&stopped.pane) && w.starts().len() == 3);

    w.kill(sleepers_pid(&w, &killed));
    eventually("it is told", || {
        w.alerts().iter().any(|alert| alert["id"] == killed && alert["state"] == "exited")
    });
    assert_eq!(w.lost(), [killed]);
    eventually("its shell does not pass for it", || !w.screen(&left.pane).contains("Any key"));
}

#[test]
fn after_a_restart_it_comes_back_asleep() {
    let w = world();
    w.tmux_on("work", &["-f", "/dev/null", "new-session", "-d", "-s", "s", "claude"]);
    eventually("it is ready", || w.agents().iter().any(|agent| agent["state"] == "idle"));
    let id = w.agents()[0]["id"].as_str().unwrap().to_owned();
    w.running(&id).turn("the first prompt", "the first reply");
    w.run(&["sleep", &id]).ok();
    w.power_cut("work", &[]);
    eventually("it is lost", || w.lost() == [&*id]);
    std::fs::remove_file(w.host_folder().join("index.json")).unwrap();

    assert_eq!(w.run(&["resume", "--all", "--json"]).json()["results"][0]["outcome"], "asleep");
    assert!(w.by_id(&id)["last_reply"] == "the first reply" && w.lost().is_empty() && w.starts().len() == 1);
    assert!(w.run(&["ask", &id, "awake"]).ok().contains("AWAKE"));
}

#[test]
fn a_failure_to_wake_does_not_hold_its_messages_after_a_restart() {
    let w = world();
    w.tmux_on("work", &["-f", "/dev/null", "new-session", "-d", "-s", "s", "claude"]);
    eventually("it is ready", || w.agents().iter().any(|agent| agent["state"] == "idle"));
    let id = w.agents()[0]["id"].as_str().unwrap().to_owned();
    w.running(&id).turn("the first prompt", "the first reply");
    w.run(&["sleep", &id]).ok();
    w.write("traits", "gives-up");
    w.run(&["send", "--to", &id, "kept for later"]).ok();
    eventually("it cannot wake", || w.by_id(&id)["reason"].to_string().contains("cannot wake"));
    w.power_cut("work", &[]);
    eventually("it is lost", || w.lost() == [&*id]);

    w.write("traits", "replies");
    w.run(&["resume", "--all"]).ok();
    eventually("the message arrives", || w.by_id(&id)["last_prompt"].to_string().contains("later"));
}

#[test]
fn a_sleeper_leaves_once_a_person_has_resumed_its_agent_elsewhere() {
    let w = world();
    let (agent, id) = sleeper(&w);
    let elsewhere = w.start_by_hand(&w.shell(), &format!("claude --resume session-of-{}", agent.id));
    w.sees(&agent.pane, "resumed elsewhere");
    assert_eq!(w.by_id(&id)["pane"], elsewhere.pane);
}

#[test]
fn idle_agents_sleep_by_themselves_and_share_a_line() {
    let w = world();
    let agents = [(); 5].map(|()| w.working_agent("claude").0);
    agents[0].ask("draft", "half typed");
    w.configure("[sleep]\nafter = '1s'");
    agents[1..].iter().for_each(|agent| w.becomes(&agent.pane, "asleep"));
    let status = w.run(&["status"]).ok();
    assert!(status.lines().count() == 2 && status.contains("4 asleep, 4 unread: "), "{status}");
    assert!(agents[0].is_untouched());
}

#[test]
fn the_alert_for_memory_says_what_a_sleep_would_give_back() {
    let w = world();
    w.working_agent("claude");
    w.configure("[alerts]\ncommand = 'cat >>~/alerts'\n[health]\nmemory = '1 MiB'");
    eventually("it is told", || w.read("alerts").contains("from 1 idle agent"));
}
