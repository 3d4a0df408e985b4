//! What an agent is doing, and when that is of concern.

use crate::support::*;

fn world(health: &str) -> World {
    World::with_config(&format!("[alerts]\ncommand = 'cat >>~/alerts'\n[health]\n{health}"))
}

fn concern(w: &World, agent: &Fake, kind: &str) -> Option<String> {
    let concerns = w.agent(&agent.pane)["concerns"].as_array().unwrap().clone();
    concerns
        .iter()
        .find(|concern| concern["kind"] == kind)
        .map(|found| found["text"].as_str().unwrap().into())
}

fn alarms(w: &World) -> Vec<Value> {
    w.alerts().into_iter().filter(|alert| alert["concern"].is_string()).collect()
}

fn bash(command: &str, id: usize) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": format!("t{id}")})
}

fn begin_turn(agent: &Fake) {
    agent.prompt("go");
    agent.show("busy", "busy");
}

fn edit(agent: &Fake, file: std::path::PathBuf) {
    agent.hook("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": file}}));
}

#[test]
fn a_stall_shows_everywhere_is_told_once_whoever_watches_and_clears_by_itself() {
    let w = world("stalled_after = '2s'");
    let (agent, secretary) = (w.called("tests", ""), w.called("desk", ""));
    w.run(&["secretary", "desk"]).ok();
    begin_turn(&agent);
    agent.hook("PreToolUse", bash("cat pipe", 1));
    agent.spawn("mkfifo ~/pipe; exec cat ~/pipe");
    assert!(w.agent(&agent.pane)["activity"].as_str().unwrap().ends_with("s: cat pipe"));
    eventually("it is named", || {
        concern(&w, &agent, "stalled").is_some_and(|text| text.ends_with("using no CPU: cat pipe"))
    });
    assert_eq!(w.agent(&agent.pane)["state"], "working");
    assert!(w.run(&["status"]).ok().starts_with("stalled"));
    assert!(w.run(&["status", "--tmux"]).ok().contains("1 stalled"));
    assert!(w.run(&["history", "--brief"]).ok().contains("[needs a look: Bash for"));
    eventually("its pane is marked", || w.format(&agent.pane, "#{@supervise_concern}") == "stalled");
    eventually("the secretary hears", || secretary.prompts().concat().contains("needs a look: stalled"));
    eventually("the user hears", || alarms(&w).len() == 1);

    w.kill_watcher();
    w.stays("it is not told again", 4000, || {
        alarms(&w).len() == 1 && concern(&w, &agent, "stalled").is_some()
    });
    agent.hook("PostToolUse", bash("cat pipe", 1));
    w.configure("[health]\nstalled_after = '1h'");
    eventually("it clears", || w.format(&agent.pane, "#{@supervise_concern}").is_empty());
    assert!(concern(&w, &agent, "stalled").is_none() && w.agent(&agent.pane)["activity"].is_null());
}

#[test]
fn work_a_sleep_and_a_dialog_are_no_stall() {
    let w = world("stalled_after = '3s'");
    let agents = ["while :; do echo; sleep 0.2; done", "exec sleep 600"].map(|command| {
        let agent = w.claude("");
        begin_turn(&agent);
        agent.hook("PreToolUse", bash(command, 1));
        agent.spawn(command);
        agent
    });
    let asking = w.claude("");
    asking.open_dialog("Bash", json!({}));
    w.stays("nothing is of concern", 6000, || {
        agents.iter().chain([&asking]).all(|agent| concern(&w, agent, "stalled").is_none())
    });
    assert!(agents.iter().all(|agent| w.agent(&agent.pane)["state"] == "working"));
}

#[test]
fn a_loop_is_named_until_an_edit_and_jump_goes_there() {
    let w = world("repeats = 3");
    let agent = w.called("api", "");
    begin_turn(&agent);
    // With hooks that are installed twice, each failure is reported twice.
    [1, 1, 2, 2].into_iter().for_each(|id| agent.hook("PostToolUseFailure", bash("npm run nosuch", id)));
    w.stays("two are no loop", 1500, || concern(&w, &agent, "looping").is_none());
    agent.hook("PostToolUseFailure", bash("npm run nosuch", 3));
    eventually("it is named", || {
        concern(&w, &agent, "looping").as_deref() == Some("Bash failed 3 times: npm run nosuch")
    });
    w.attach();
    w.run(&["jump"]).ok();
    assert_eq!(w.format(&agent.pane, "#{window_active}"), "1");
    edit(&agent, w.path("project/package.json"));
    eventually("it clears", || concern(&w, &agent, "looping").is_none());
}

#[test]
fn memory_names_the_process_that_holds_it() {
    let w = world("memory = '150 MB'");
    let agent = w.claude("");
    begin_turn(&agent);
    let hog = agent.spawn("exec python3 -c 'import time; held = b\"x\" * (200 << 20); time.sleep(600)'");
    eventually("it is named", || {
        concern(&w, &agent, "memory").is_some_and(|text| text.contains(&format!("(pid {hog})")))
    });
    w.kill(hog);
    eventually("it clears", || concern(&w, &agent, "memory").is_none());
}

#[test]
fn teammates_collide_on_a_file_until_it_is_committed() {
    let w = world("");
    w.make_repository();
    let lead = w.called("api", "");
    let (mate, other) = (lead.mate(Mate::Current, "alpha", ""), w.claude(""));
    w.sh("cd ~/project; touch cart.js; ln -s cart.js link.js").ok();
    edit(&lead, w.path("project/cart.js"));
    edit(&other, w.path("project/other.js"));
    edit(&mate, w.path("project/link.js"));
    eventually("it is named", || {
        concern(&w, &lead, "collision").as_deref() == Some("cart.js also written by alpha@api")
    });
    assert!(concern(&w, &mate, "collision").is_some() && concern(&w, &other, "collision").is_none());
    w.sh("cd ~/project; git add -A; git -c user.name=u -c user.email=u@localhost commit -qm all").ok();
    eventually("it clears", || concern(&w, &lead, "collision").is_none());
}

#[test]
fn a_turn_that_leaves_only_a_server_is_done_and_one_that_leaves_more_is_not() {
    let w = world("");
    let agent = w.called("cart", "");
    let stop = |ids: &[&str]| {
        let tasks: Vec<Value> =
            ids.iter().map(|id| json!({"id": id, "type": "shell", "status": "running"})).collect();
        let reply = format!("{}Shall I add coupons too?", "All is well. ".repeat(50));
        agent.hook("Stop", json!({"background_tasks": tasks, "last_assistant_message": reply}));
    };
    agent.prompt("serve");
    agent.spawn(
        "exec python3 -c 'import socket; socket.create_server((\"127.0.0.1\", 0)).accept()' >~/b1.output",
    );
    agent.spawn("exec sleep 600 >~/b2.output");
    stop(&["b1", "b2"]);
    eventually("its port is listed", || w.agent(&agent.pane)["ports"][0].is_u64());
    w.stays("it is not done", 2500, || w.agent(&agent.pane)["state"] == "background");
    agent.prompt("<task-notification>\n<task-id>b2</task-id>\n</task-notification>");
    stop(&["b1"]);
    w.becomes(&agent.pane, "done");
    eventually("it is told", || w.alerts().iter().any(|alert| alert["state"] == "done"));
    let (row, entry) = (w.run(&["status"]).ok(), w.agent(&agent.pane));
    assert!(
        row.contains("  …")
            && row.trim_end().ends_with(&format!("Shall I add coupons too?  :{}", entry["ports"][0])),
        "{row}"
    );
    assert_eq!(entry["last_prompt"], "serve");
    assert!(!w.run(&["history"]).ok().contains("task-"));
}

#[test]
fn a_server_that_was_started_with_nohup_has_its_port_listed() {
    let w = world("");
    let agent = w.claude("status");
    let pid = w.agent(&agent.pane)["pid"].clone();
    let server = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(60)";
    let started = agent
        .run(&format!("CLAUDE_PID={pid} setsid nohup python3 -c \"{server}\" >/dev/null 2>&1 & echo $!"), "");
    let server = w.own(started.ok().trim().parse().unwrap());
    agent.turn("Serve it", "It runs.");
    eventually("its port is listed", || w.agent(&agent.pane)["ports"][0].is_u64());
    signal(server, Signal::TERM);
}

#[test]
fn no_old_reply_shows_after_a_clear() {
    let w = World::new();
    let agent = w.claude("");
    agent.turn("go", "Old news.");
    agent.clear("second");
    assert!(w.agent(&agent.pane)["last_reply"].is_null());
    agent.prompt("again");
    assert!(w.agent(&agent.pane)["last_reply"].is_null());
}

#[test]
fn a_teams_tasks_are_counted_and_a_teammate_says_what_it_waits_for() {
    let w = World::new();
    let lead = w.called("api", "");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let tasks =
        [("Plan", "completed", "beta"), ("Schema", "in_progress", "beta"), ("Cart", "pending", "alpha")];
    for (n, (subject, status, owner)) in tasks.into_iter().enumerate() {
        let task = json!({"id": n.to_string(), "subject": subject, "status": status, "owner": owner, "blockedBy": ["0", "1"]});
        w.write(&format!(".claude/tasks/demo/{n}.json"), task.to_string());
    }
    w.write(".claude/tasks/demo/3.json", "{\"id\": ");
    eventually("its task is known", || {
        lead.hook("Stop", json!({}));
        w.agent(&mate.pane)["task"] == "Cart"
    });
    let list = w.run(&["status"]).ok();
    assert!(
        list.contains("team @api: 1 of 3 tasks done") && list.contains("Cart waits for Schema (beta)"),
        "{list}"
    );
}

#[test]
fn sizes_are_read_as_people_type_them_and_a_bad_value_is_named() {
    let w = World::new();
    for good in
        ["memory = '4G'", "memory = '1.5 GiB'", "memory = ' 25 % '", "memory = 'Never'", "repeats = '7'"]
    {
        w.configure(&format!("[health]\n{good}"));
        assert_eq!(w.run(&["status"]).stderr, "", "{good}");
    }
    for bad in ["memory = 4", "memory = '150%'", "memory = '4 Gx'", "repeats = 1", "stalled_after = 'soon'"] {
        w.configure(&format!("[health]\n{bad}"));
        assert!(w.run(&["status"]).stderr.contains("key `health."), "{bad}");
    }
}
