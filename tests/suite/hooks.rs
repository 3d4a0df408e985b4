//! A hook ends soon, in silence and with status 0, whatever it reads and whatever is around it.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

/// macOS has no such limit.
const MEMORY_CAP: &str = "ulimit -v 400000 2>/dev/null;";
const START: &str = r#"{"hook_event_name": "SessionStart", "source": "startup"}"#;
const STOP: &str = r#"{"hook_event_name": "Stop"}"#;

/// Runs `line` as the agent's child, and returns what it printed. It must end in time, with status 0.
#[track_caller]
fn run_hook(w: &World, agent: &Fake, line: &str, input: &str) -> String {
    let name = w.unique("hook");
    w.write(&format!("{name}.in"), input);
    let command = format!("exec <~/{name}.in >~/{name}.out 2>~/{name}.err; {line}; echo $? >~/{name}.code");
    let group = agent.spawn(&command);
    let read = |part: &str| w.read(&format!("{name}.{part}"));
    let _ender = EndGroup(group, w);
    eventually("the hook ends", || read("code").ends_with('\n'));
    assert_eq!((read("code").as_str(), read("err").as_str()), ("0\n", ""));
    read("out")
}

/// Ends a hook that a failed test would leave running.
struct EndGroup<'a>(u32, &'a World);

impl Drop for EndGroup<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() && is_alive(self.0) {
            self.1.sh(&format!("kill -KILL -{}", self.0));
        }
    }
}

fn register(w: &World, command: &str) {
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}});
    w.write("project/.claude/settings.json", hooks.to_string());
}

#[test]
fn sixty_megabytes_of_small_numbers_do_not_abort_it_under_a_memory_cap() {
    let w = World::new();
    let agent = w.claude("");
    let payload =
        |numbers| format!(r#"{{"tool_response": [{}0], "hook_event_name": "Stop"}}"#, "0,".repeat(numbers));
    let capped = format!("{MEMORY_CAP} supervise hook");
    assert_eq!(run_hook(&w, &agent, &capped, &payload(30_000_000)), "");
    assert!(!w.log().contains("memory"), "{}", w.log());
    let other = w.claude("");
    run_hook(&w, &other, &capped, &payload(1_000_000));
    assert_eq!(w.agent(&other.pane)["state"], "done");
}

#[test]
fn a_long_prompt_and_a_deep_response_still_count() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("UserPromptSubmit", json!({"prompt": "é\n".repeat(128 << 10)}));
    assert_eq!(w.agent(&agent.pane)["state"], "working");
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    run_hook(
        &w,
        &agent,
        "supervise hook",
        &format!(r#"{{"tool_response": {deep}, "hook_event_name": "Stop"}}"#),
    );
    assert_eq!(w.agent(&agent.pane)["state"], "done");
}

#[test]
fn it_gives_up_on_input_that_drips() {
    let w = World::new();
    let mut hook = w.command(binary()).arg("hook").stdin(Stdio::piped()).spawn().unwrap();
    let mut input = hook.stdin.take().unwrap();
    eventually("it gives up", || input.write_all(b" ").is_err());
    assert!(hook.wait().unwrap().success() && w.log().contains("payload is empty"));
}

#[test]
fn a_script_or_command_that_explodes_does_not_cost_the_greeting() {
    let doubling = format!("A=x\n{}", "A=$A$A\n".repeat(34));
    let cases = [
        ("sh .claude/hooks/odd.sh".to_owned(), "odd.sh", doubling.clone()),
        (doubling, "odd.sh", String::new()),
        ("$(".repeat(30_000), "odd.sh", String::new()),
        ("${A:-".repeat(30_000), "odd.sh", String::new()),
        ("sh .claude/hooks/odd.sh".into(), "odd.sh", "for a in b\n".repeat(1500)),
        ("node .claude/hooks/odd.js".into(), "odd.js", "\\'".repeat(30_000)),
    ];
    for (command, name, script) in cases {
        let w = World::new();
        let agent = w.claude("quiet");
        register(&w, &command);
        w.write(&format!("project/.claude/hooks/{name}"), script);
        w.write("project/.claude/hooks/lost.sh", "jq .tool_name");
        let said = run_hook(&w, &agent, &format!("{MEMORY_CAP} supervise hook"), START);
        assert!(said.contains("lost.sh"), "{}: {}", &command[..20], w.log());
    }
}

#[test]
fn when_memory_runs_out_it_leaves_in_silence_and_logs_why() {
    let w = World::new();
    let agent = w.claude("quiet");
    // Each of the hooks gets a copy of the variables.
    let hooks = vec![json!({"type": "command", "command": "true"}); 2000];
    let settings = json!({"env": {"A": "x".repeat(1 << 20)}, "hooks": {"Stop": [{"hooks": hooks}]}});
    w.write("project/.claude/settings.json", settings.to_string());
    for cap in [MEMORY_CAP, ""] {
        let before = w.log().matches("out of memory").count();
        assert_eq!(run_hook(&w, &agent, &format!("{cap} supervise hook"), START), "");
        assert_eq!(w.log().matches("out of memory").count(), before + 1);
    }
    assert_eq!(w.agent(&agent.pane)["state"], "idle");
}

#[test]
fn when_time_runs_out_it_leaves_in_silence_and_logs_why() {
    let w = World::new();
    w.write("project/.claude/hooks/lost.sh", "jq .tool_name");
    let (_unread, mut full) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&full, true).unwrap();
    while full.write(b" ").is_ok() {}
    rustix::io::ioctl_fionbio(&full, false).unwrap();
    let mut hook = w.command(binary()).arg("hook").stdin(Stdio::piped()).stdout(full).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(START.as_bytes()).unwrap();
    eventually("it gives up", || hook.try_wait().unwrap().is_some());
    assert!(hook.wait().unwrap().success());
    assert!(w.run(&["log", "--json"]).ok().contains("ran out of time"));
}

#[test]
fn an_enabled_approval_outlasts_the_time_limit_and_one_that_was_cut_is_left_to_the_pane() {
    let w = World::with_config("[approvals]\nenabled = true");
    let agent = w.claude("status");
    let id = agent.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    w.stays("the hook waits", 6000, || w.agent(&agent.pane)["request"]["answerable"] == true);
    w.as_person(&format!("approve {id}")).ok();
    assert_eq!(agent.decision()["behavior"], "allow");
    agent.ask("request", json!({"tool_name": "Many", "tool_input": {"edits": vec![0; 10_000]}}));
    assert!(agent.decision().is_null());
}

#[test]
fn a_pipe_or_a_huge_file_in_place_of_any_file_holds_nothing_up() {
    let w = World::new();
    let agent = w.claude("quiet");
    let files = "~/.claude/team-panes.json ~/.claude/orphan-gate-ignore.json ~/.claude/settings.json \
        ~/.config/supervise/config.toml .claude/settings.json .mcp.json";
    w.write("huge", format!("{{\"a\": [{}0]}}", "0,".repeat(10_000_000)));
    for make in ["mkfifo", "ln -s /dev/zero", "ln -s ~/huge"] {
        let files = if make.ends_with("huge") { files.split_once(' ').unwrap().1 } else { files };
        w.sh(&format!("mkdir -p .claude ~/.claude; for file in {files}; do rm -f $file; {make} $file; done"))
            .ok();
        run_hook(&w, &agent, &format!("{MEMORY_CAP} supervise hook"), START);
        assert!(!w.log().contains("hook.abandoned"), "{make}: {}", w.log());
    }
    let elsewhere = "SUPERVISE_HOME=~/state supervise hook";
    w.sh("mkdir -p ~/state/supervise/agents; mkfifo ~/state/team-panes.log").ok();
    run_hook(&w, &agent, elsewhere, "not JSON");
    let record = w.files(".claude/supervise/agents").pop().unwrap();
    w.sh(&format!("rm '{0}'; mkfifo '{0}'", record.display())).ok();
    run_hook(&w, &agent, "supervise hook", STOP);
    assert!(w.log().contains("not a plain file") && !w.log().contains("hook.abandoned"));
}

#[test]
fn a_held_lock_is_given_up_on() {
    let w = World::new();
    let agent = w.claude("");
    let record = std::fs::File::open(w.files(".claude/supervise/agents").pop().unwrap()).unwrap();
    record.lock().unwrap();
    run_hook(&w, &agent, "supervise hook", STOP);
    assert!(w.log().contains("stayed locked"));
}

#[test]
fn a_users_own_sandbox_variable_does_not_prevent_the_watcher() {
    for variable in ["SANDBOX=true", "SANDBOX=1", "SANDBOX_RUNTIME=docker", "CODEX_SANDBOX=workspace-write"] {
        let w = World::new();
        let _agent = w.start_in(&w.shell(), variable, "claude", "");
        eventually("a watcher runs", || w.watcher().is_some());
    }
}

#[test]
fn a_tmux_variable_that_outlived_its_server_is_no_sandbox() {
    let w = World::new();
    let _agent = w.start_in(&w.shell(), &format!("TMUX={},1,0", w.socket("default").display()), "claude", "");
    eventually("a watcher runs", || w.watcher().is_some());
}

#[test]
fn a_real_sandbox_prevents_the_watcher_and_says_so_once() {
    for variable in ["SANDBOX=sandbox-exec", "SANDBOX=sandbox-0.72.0-0123456789ab", "SANDBOX_RUNTIME=1"] {
        let w = World::new();
        let agent = w.start_in(&w.shell(), variable, "claude", "");
        agent.hook("UserPromptSubmit", json!({"prompt": "hello"}));
        assert_eq!(w.log().matches("watch.withheld").count(), 1);
        assert!(w.sh(&format!("{variable} supervise status")).ok().contains("started no watcher"));
        w.sh(&format!("{variable} supervise doctor")).fails("this is an agent's sandbox");
        assert!(w.watcher().is_none());
    }
}

#[test]
fn when_its_stack_overflows_it_leaves_in_silence() {
    let w = World::new();
    let agent = w.claude("");
    // Only an optimised build can read lists this deep on so small a stack.
    run_hook(&w, &agent, "(ulimit -s 64; exec supervise hook)", &"[".repeat(200));
    assert!(["out of memory or stack", "recursion limit"].iter().any(|end| w.log().contains(end)));
}
