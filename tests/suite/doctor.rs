use crate::support::*;

#[test]
fn a_sound_set_up_passes_and_says_when_each_hook_last_fired() {
    let w = World::with_config("[alerts]\ncommand = 'cat >~/alerted'\n");
    w.run(&["doctor"]).fails("fix: supervise install claude");
    w.run(&["install"]).ok();
    assert!(w.run(&["doctor"]).ok().contains("none has fired"));
    let agent = w.claude("");
    agent.hook("PreToolUse", json!({"tool_name": "Read"}));
    agent.exit(0);
    eventually("its record is dropped", || {
        w.run(&["status"]).code == 0 && w.files(".claude/supervise/agents").is_empty()
    });
    assert!(w.run(&["doctor"]).ok().contains("PreToolUse ") && w.read("alerted").is_empty());
    assert_eq!(w.run(&["doctor", "--test-alerts", "--json"]).json()["ok"], true);
    assert!(w.read("alerted").contains("a test alert"));
}

#[test]
fn each_problem_fails_it_and_comes_with_a_fix() {
    for (breakage, topic) in [
        ("printf '[teams]\\nspare = 1' >~/.config/supervise/config.toml", "config"),
        ("printf '[alerts]\\ncommand = \"false\"' >~/.config/supervise/config.toml", "alerts"),
        ("echo '{' >~/.claude/team-panes.json", "state"),
        (
            "sed 's,/bin/supervise,/gone/supervise,' ~/.claude/settings.json >s; mv s ~/.claude/settings.json",
            "claude",
        ),
        ("supervise send hello", "secretary"),
        ("mkdir ~/.claude/hooks; echo 'jq .tool_name' >~/.claude/hooks/lost.sh", "audit"),
        (
            "rm ~/bin/tmux; printf '#!/bin/sh\\n[ $1 = -V ] && echo tmux 3.1c || exec TMUX \"$@\"' >~/bin/tmux; chmod +x ~/bin/tmux",
            "tmux",
        ),
        ("", "orphans"),
    ] {
        let w = World::new();
        w.run(&["install"]).ok();
        w.sh(&breakage.replace("TMUX", find_program("tmux").to_str().unwrap())).ok();
        if topic == "orphans" {
            let lead = w.claude("");
            lead.mate(Mate::Current, "alpha", "");
            w.kill(lead.pid);
        }
        let report = w.run(&["doctor", "--test-alerts", "--json"]).fails("\"ok\": false").json();
        let is_it = |check: &Value| {
            check["topic"] == topic && check["verdict"] == "problem" && check["fix"].is_string()
        };
        assert!(report["checks"].as_array().unwrap().iter().any(is_it), "{topic}: {report:#}");
    }
}

#[test]
fn it_notices_a_star_that_is_no_pattern_and_a_config_folder_without_hooks() {
    let w = World::with_config(
        "[approvals]\nrules = [{tool = 'Bash', command = 'git *'}, {tool = 'Edit', path = '/a/*'}]",
    );
    w.run(&["install"]).ok();
    let _agent = w.start_in(&w.shell(), "CLAUDE_CONFIG_DIR=$HOME/work", "claude", "quiet status");
    eventually("it is listed", || w.agents().len() == 1);
    let said = w.run(&["doctor", "--json"]).stdout;
    assert!(said.contains("git *") && !said.contains("/a/*"), "{said}");
    assert!(said.contains("has its settings in ~/work, where our hooks are not installed"), "{said}");
}
