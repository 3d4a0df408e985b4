//! Keys, messages and stops reach the one that they were meant for, and no other.

use crate::support::*;

#[test]
fn a_paste_that_its_agent_never_read_does_not_run_in_the_shell_behind_it() {
    let w = World::new();
    let pane = w.pane("PS1='sh> ' exec dash -i");
    if w.sh("command -v dash").code != 0 {
        return skip("dash is not installed");
    }
    w.sees(&pane, "sh>");
    let agent = w.start_in(&pane, "", "claude", "status");
    agent.ask("screen", "ready");
    agent.ask("reading", false);
    w.run(&["send", "--to", &pane, "first\ntouch ~/ran\nlast; touch ~/ran #"]).ok();
    w.logs("message.sent");
    w.kill(agent.pid);
    w.logs("message.returned");
    w.tmux(&["send-keys", "-t", &pane, "C-j", "touch ~/mine", "C-j"]);
    eventually("the shell runs the user's own line", || w.path("mine").exists());
    assert!(!w.path("ran").exists());
}

#[test]
fn a_stops_ctrl_c_does_not_reach_a_program_that_has_come_in_front() {
    let w = World::new();
    let agent = w.start_in(&w.shell(), "", "claude", "status");
    w.tmux(&["set-hook", "-g", "after-send-keys", "run-shell 'echo #{pane_current_command} >>~/sent'"]);
    w.own(agent.ask("put_in_front", "~/once").as_u64().unwrap() as u32);
    let in_front = format!("[ $($tmux display -p -t {} '#{{pane_current_command}}') = cat ]", agent.pane);
    w.before_tmux_script("03 03", &once(&format!("until {in_front}; do :; done")));
    w.run(&["stop", &agent.pane]);
    assert!(agent.is_gone() && w.path("once").exists() && !w.read("sent").contains("cat"));
}

#[test]
fn an_unfinished_stop_of_an_earlier_run_does_not_mark_the_next_as_stopped() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    let _keeps_the_watcher = w.claude("");
    w.before_tmux_script("03 03", "cp ~/.claude/supervise/stops/*.json ~/stop.json");
    w.run(&["stop", &id]).ok();
    assert!(agent.is_gone());
    let (back, _) = w.bring_back("", &id);
    back.turn("more", "done");
    let stop = format!(".claude/supervise/stops/{id}.json");
    std::fs::copy(w.path("stop.json"), w.path(&stop)).unwrap();
    w.kill_watcher();
    w.agents();
    eventually("the watcher finishes the old stop", || !w.path(&stop).exists());
    assert!(!back.is_gone() && w.record(&id)["runs"][1]["end"].is_null());
    w.crash(&back);
}

#[test]
fn a_send_to_several_that_one_of_them_cannot_take_goes_to_none() {
    let w = World::new();
    let (solo, lead) = (w.called("solo", "status"), w.called("lead", "status"));
    let _mate = lead.mate(Mate::Current, "alpha", "");
    w.run(&["send", "--raw", "--to", &solo.pane, "--to", &lead.pane, "/compact"])
        .fails("a dialog of a teammate");
    assert!(!w.log().contains("message.queued"));
}

#[test]
fn a_message_keeps_its_receipt_for_as_long_as_it_waits() {
    let w = World::new();
    let agent = w.called("api", "status");
    agent.open_dialog("Bash", json!({}));
    w.run(&["send", "--as-user", "--to", "api", "my own words"]).ok();
    w.kill_watcher();
    w.write(".claude/supervise/receipts/m0123456789", "");
    w.sh("touch -t 200001010000 ~/.claude/supervise/receipts/*").ok();
    w.agents();
    eventually("old receipts go", || !w.path(".claude/supervise/receipts/m0123456789").exists());
    agent.hook("Stop", json!({}));
    agent.show("ready", "idle");
    eventually("it arrives without a frame", || agent.prompts() == ["my own words"]);
}

#[test]
fn remote_does_not_take_an_agent_for_a_person() {
    let w = World::with_config("[approvals]\nenabled = true");
    let (asking, other) = (w.claude("status"), w.claude("status"));
    let request = asking.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    let answer = json!({"kind": "answer", "request": request, "decision": "approve", "reason": ""});
    let call = w.remote_call(answer, json!({"dry_run": false, "actor": "person"}));
    other.run(&call, "");
    let refused = w.read("reply");
    assert!(refused.contains("\"Err\"") && w.agent(&asking.pane)["state"] == "waiting", "{refused}");
    w.write("reply", "");
    w.sh(&call).ok();
    assert!(w.read("reply").contains("approved for"));
}
