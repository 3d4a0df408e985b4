use crate::support::*;

const ON: &str = "[approvals]\nenabled = true\n";

fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

fn edit(path: &str) -> Value {
    json!({"tool_name": "Edit", "tool_input": {"file_path": path}})
}

#[test]
fn a_person_answers_one_exact_request_once_and_no_key_is_sent() {
    let w = World::with_config(ON);
    let agent = w.claude("status");
    let first = agent.request(bash("make"));
    w.run(&["approve", &first]).fails("neither a person nor a known agent");
    assert!(w.as_person(&format!("approve {first} --dry-run")).ok().contains("command: make"));
    w.as_person(&format!("deny {first} --reason 'not now'")).ok();
    let decision = agent.decision();
    assert!(
        decision["behavior"] == "deny" && decision["message"].to_string().contains("not now"),
        "{decision}"
    );
    let second = agent.request(bash("make"));
    w.as_person(&format!("approve {first}")).fails("already denied");
    let racers: Vec<i32> = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| w.as_person(&format!("approve {second}")).code))
            .map(|racer| racer.join().unwrap())
            .into()
    });
    assert_eq!((racers.iter().sum::<i32>(), agent.decision()), (1, json!({"behavior": "allow"})));
    assert!(
        agent.is_untouched() && w.log().contains("request.approved") && w.log().contains("request.denied")
    );
}

#[test]
fn the_hook_ends_with_its_dialog_and_gives_no_decision() {
    let w = World::with_config(ON);
    for ending in ["a key", "another dialog", "its tool", "a signal", "the agent"] {
        let agent = w.claude("status");
        let id = agent.request(bash("make"));
        let hook = w.hook_of(&id);
        match ending {
            "a key" => agent.show("busy", "busy"),
            // The hook may have yet to see the first, so one follows another until it has.
            "another dialog" => eventually("it notices", || {
                agent.show("dialog", "waiting");
                !is_alive(hook)
            }),
            "its tool" => agent.hook("PostToolUse", bash("make")),
            "a signal" => signal(hook, Signal::TERM),
            _ => w.kill(agent.pid),
        }
        eventually("the hook ends", || !is_alive(hook));
        assert_eq!(w.as_person(&format!("approve {id}")).code, 1);
        assert!(ending == "the agent" || agent.decision().is_null());
    }
}

#[test]
fn a_request_that_a_key_has_answered_does_not_pass_its_id_to_the_next_dialog() {
    let w = World::with_config(ON);
    let agent = w.claude("status");
    let asks = || w.sh("cat ~/.claude/supervise/agents/*").json()["said"]["asks"].take();
    // A hook that has never seen its dialog cannot tell that it has closed.
    eventually("the request is over", || {
        agent.request(bash("make"));
        agent.show("busy", "busy");
        assert!(agent.decision().is_null());
        asks() == json!([])
    });
}

#[test]
fn a_hook_gives_no_answer_while_no_dialog_or_only_a_menu_shows() {
    for status in ["busy", "waiting"] {
        let w = World::with_config(ON);
        let agent = w.claude("status");
        agent.ask("session_fields", json!({"waitingFor": "dialog open", "status": status}));
        agent.ask("request", bash("make"));
        eventually("its hook has begun", || w.files(".claude/supervise/requests").len() == 1);
        let answer = r#"{"answered":{"decision":"approve","reason":"","by":"a test"}}"#;
        w.sh(&format!(r#"perl -pi -e 's/"open"/{answer}/' ~/.claude/supervise/requests/*"#)).ok();
        assert!(agent.decision().is_null(), "{status}");
    }
}

#[test]
fn a_hook_waits_on_its_own_request() {
    let w = World::new();
    let agent = w.claude("status");
    agent.open_dialog("Bash", json!({"command": "halt"}));
    agent.hook("PermissionRequest", bash("make"));
    w.configure(ON);
    let mut request = bash("halt");
    request["hook_event_name"] = "PermissionRequest".into();
    agent.ask("spawn_hook", request);
    eventually("it waits", || w.files(".claude/supervise/requests").len() == 1);
    let record = w.sh("cat ~/.claude/supervise/agents/*").json();
    let is_held =
        |ask: &&Value| w.files(".claude/supervise/requests")[0].ends_with(ask["id"].as_str().unwrap());
    assert_eq!(
        record["said"]["asks"].as_array().unwrap().iter().find(is_held).unwrap()["call"]["subject"],
        "halt"
    );
}

#[test]
fn a_hook_that_is_installed_twice_waits_only_once() {
    // Two that come more than a second apart are two requests, of which the first is closed.
    eventually("both hooks tell of one request", || {
        let w = World::with_config(ON);
        let agent = w.claude("status");
        agent.ask("request", bash("make"));
        agent.ask("request", bash("make"));
        assert!(agent.decision().is_null());
        !w.sh("cat ~/.claude/supervise/requests/*").ok().contains(r#""closed""#)
    });
}

#[test]
fn nothing_is_approved_while_the_section_for_approvals_is_in_error() {
    let w = World::with_config(ON);
    let id = w.claude("status").request(bash("make"));
    w.configure(&format!("{ON}rules = 1"));
    w.as_person(&format!("approve {id}")).fails("nothing is approved while the configuration is in error");
}

#[test]
fn of_parallel_requests_the_one_on_screen_is_named_and_one_answered_by_key_is_closed() {
    let w = World::with_config(ON);
    let agent = w.claude("status");
    let first = agent.request(bash("tail -f one"));
    agent.ask("spawn_hook", json!({"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "tail -f two"}}));
    eventually("both hooks wait", || w.files(".claude/supervise/requests").len() == 2);
    for command in ["tail -f one", "tail -f two"] {
        agent.ask("print", format!("\x1b[H\x1b[2J──────\r\n {command}\r\n esc to cancel"));
        eventually("it is named", || {
            w.screen(&agent.pane).contains(command)
                && w.agent(&agent.pane)["reason"] == format!("Bash: {command}")
        });
    }
    assert!(agent.decision().is_null() && w.agent(&agent.pane)["request"]["answerable"] == true);
    w.as_person(&format!("approve {first}")).fails("has closed");
}

#[test]
fn a_request_whose_hook_comes_long_after_its_dialog_is_still_matched_with_the_screen() {
    let w = World::with_config(ON);
    let agent = w.claude("status");
    agent.request(bash("tail -f one"));
    agent.ask("print", "\x1b[H\x1b[2J──────\r\n tail -f two\r\n esc to cancel");
    let reason = || w.agent(&agent.pane)["reason"].take();
    // What a screen shows is remembered once it has been still for a second.
    w.stays("only one is known", 2000, || reason() == "Bash: tail -f one");
    agent.ask("spawn_hook", json!({"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "tail -f two"}}));
    eventually("the one on screen is named", || reason() == "Bash: tail -f two");
}

#[test]
fn no_hook_waits_for_a_request_of_which_only_a_part_was_read() {
    let w = World::with_config(ON);
    let agent = w.claude("status");
    agent.ask("request", json!({"tool_name": "Sum", "tool_input": {"terms": vec![0; 6000]}}));
    assert!(agent.decision().is_null() && w.files(".claude/supervise/requests").is_empty());
}

#[test]
fn it_is_not_called_approved_if_the_client_does_not_act() {
    let w = World::with_config(ON);
    let id = w.claude("status stubborn").request(bash("make"));
    w.as_person(&format!("approve {id}")).fails("not seen to act");
}

#[test]
fn an_answer_is_no_success_if_a_key_in_the_pane_came_first_or_the_agent_dies() {
    let w = World::with_config(ON);
    for (dies, saying) in [(false, "was approved in its pane first"), (true, "not seen to act")] {
        let agent = w.claude("status stubborn");
        let id = agent.request(bash("make"));
        std::thread::scope(|scope| {
            scope.spawn(|| w.as_person(&format!("deny {id}")).fails(saying));
            agent.decision();
            if dies { w.kill(agent.pid) } else { agent.hook("PostToolUse", bash("make")) }
        });
    }
}

#[test]
fn the_hook_waits_only_when_enabled_interactive_and_asked_and_else_says_where_to_answer() {
    let w = World::new();
    let agent = w.claude("status");
    agent.open_dialog("Bash", json!({"command": "make"}));
    let request = w.agent(&agent.pane)["request"].clone();
    assert_eq!(request["answerable"], false);
    w.as_person(&format!("approve {}", request["id"]))
        .fails("approvals are off")
        .fails(&format!("in its pane, {}", agent.pane));
    w.configure(ON);
    let (command, id) = w.fake_command("claude", "status");
    let headless = w.adopt(id, w.pane(&format!("{command} -p")));
    headless.ask("status", "waiting");
    headless.hook("PermissionRequest", bash("make"));
    let driven = w.claude("status");
    driven.ask("session_fields", json!({"kind": "sdk"}));
    driven.ask("status", "waiting");
    driven.hook("PermissionRequest", bash("make"));
    agent.hook("PermissionRequest", json!({"tool_name": "Bash", "agent_id": "sub"}));
    assert!(w.files(".claude/supervise/requests").is_empty());
    w.claude("status").hook("PermissionRequest", bash("no dialog shows"));
    let mate = agent.mate(Mate::Current, "alpha", "");
    mate.ask("screen", "relayed");
    w.becomes(&mate.pane, "waiting");
    w.as_person(&format!("approve {}", w.agent(&mate.pane)["request"]["id"]))
        .fails(&format!("in its lead's pane, {}", agent.pane));
}

#[test]
fn an_agent_answers_only_as_the_secretary_that_a_person_named_and_never_for_itself() {
    let w = World::with_config(&format!("{ON}[[approvals.rules]]\ntool = 'Bash'\ncommand = 'make'"));
    let (secretary, worker) = (w.claude("inbox"), w.claude("status"));
    let id = worker.request(bash("make"));
    let approve = |id: &str| secretary.run(&format!("supervise approve {id}"), "");
    approve(&id).fails("a person has named it");
    secretary.run(&format!("supervise secretary {}", secretary.pane), "").ok();
    approve(&id).fails("a person has named it");
    eventually("it is told the id", || {
        secretary.prompts().concat().contains(&format!("supervise approve {id}"))
    });
    w.as_person(&format!("secretary {}", secretary.pane)).ok();
    worker.run(&format!("supervise approve {id}"), "").fails("a person has named it");
    // Out from under the agent, but still on its terminal.
    secretary.ask(
        "spawn",
        json!({"command": format!("(sleep 0.2; supervise approve {id} 2>~/said) &"), "terminal": true}),
    );
    eventually("it is refused", || w.read("said").contains("neither a person"));
    approve(&id).ok();
    approve(&secretary.request(bash("make"))).fails("its own request");
}

#[test]
fn a_rule_covers_a_resolved_path_or_a_whole_command_and_never_a_guarded_file() {
    let w = World::new();
    let rule = |tool: &str, what: &str| format!("[[approvals.rules]]\ntool = '{tool}'\n{what}\n");
    let rules = [
        rule("Edit", "path = '~/project/src/**'"),
        rule("Write", "path = '/**'"),
        rule("Bash", "command = 'make'"),
        rule("Bash", "command = 'tee twin'"),
        rule("Bash", "command = 'rm .mcp.json'"),
    ];
    w.configure(&(ON.to_owned() + &rules.concat()));
    w.write("project/tools/gate.sh", "true");
    w.write(
        "dotfiles/claude.json",
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh tools/gate.sh; sh tools/absent.sh"}]}]}})
            .to_string(),
    );
    w.sh("mkdir -p src ~/.claude; ln -s ~ src/out; ln -s ~/absent src/dangling; ln -s ~/dotfiles/claude.json ~/.claude/settings.json").ok();
    w.sh("touch ~/.profile; ln ~/.profile src/alias; ln tools/gate.sh twin").ok();
    let (secretary, worker) = (w.claude("status"), w.claude("status"));
    w.as_person(&format!("secretary {}", secretary.pane)).ok();
    let write = |path: &str| json!({"tool_name": "Write", "tool_input": {"file_path": w.path(path)}});
    let guarded = ".config/supervise/config.toml .claude/team-panes.json .claude/supervise/secretary.json dotfiles/claude.json \
        project/tools/gate.sh project/.claude/settings.local.json other/.claude/hooks/new.sh .codex/config.toml \
        other/.gemini/settings.json .codex/rules/default.rules project/tools/absent.sh project/.mcp.json project/.GIT/hooks/pre-commit";
    let uncovered = [
        edit("src/../x"),
        edit("src/out/x"),
        edit("src/dangling"),
        edit("srcs/x"),
        bash("make; id"),
        bash("make && id"),
        bash("make x"),
        bash("make\nid"),
    ];
    let cases = (guarded
        .split(' ')
        .map(write)
        .chain([bash("rm .mcp.json"), edit("src/alias"), bash("tee twin")])
        .map(|call| (call, "no rule can cover")))
    .chain(uncovered.map(|call| (call, "no rule lets")))
    .chain(
        [edit("src/new/a.rs"), write("project/.claude/notes.md"), bash("make")]
            .map(|call| (call, "approved for")),
    );
    for (call, expected) in cases {
        let id = worker.request(call.clone());
        let ran = secretary.run(&format!("supervise approve {id}"), "");
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains(expected), "{call}: {ran:?}");
        worker.show("busy", "busy");
        assert_eq!(worker.decision().is_null(), ran.code == 1);
    }
    w.configure(&(ON.to_owned() + &rule("Bash", "")));
    assert!(w.run(&["status"]).stderr.contains("a rule has `tool` and `path`"));
}

#[test]
fn top_shows_the_whole_request_and_answers_it() {
    let w = World::with_config(ON);
    let agent = w.claude("status");
    agent.request(bash(&format!("{}\u{202e}the end", "echo\n".repeat(30))));
    let top = w.tmux(&["new-session", "-dP", "-F#{pane_id}", "-x80", "-y24", "supervise top"]);
    w.sees(&top, "lines more");
    w.tmux(&["send-keys", "-t", &top, "a", "Space"]);
    w.sees(&top, r"\u{202e}the end");
    w.tmux(&["send-keys", "-t", &top, "y"]);
    w.sees(&top, "approved for");
    assert_eq!(agent.decision()["behavior"], "allow");
}
