//! A conversation that moves under its client's daemon stays one agent. `tests/real/daemon.py` has the real client.

use crate::support::*;

/// A process of the daemon's, which has no pane.
fn job<'a>(w: &'a World, name: &str) -> Fake<'a> {
    let (command, id) = w.fake_command("claude", "quiet inbox");
    let detach = "import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=True)";
    // It would leave at the end of its input, and a named pipe that it holds itself has none.
    w.sh(&format!("mkfifo ~/{id}; python3 -c '{detach}' {command} 0<>~/{id} >/dev/null 2>&1")).ok();
    let job = w.adopt(id, String::new());
    job.ask("session_fields", json!({"kind": "bg", "jobId": name, "name": name}));
    job
}

/// Presses Left, as it were, and returns the agent's id and its new process.
fn move_to_daemon<'a>(w: &'a World, origin: &Fake) -> (Value, Fake<'a>) {
    let id = w.agent(&origin.pane)["id"].take();
    origin.ask("session_fields", json!({"parkedJobId": "ours"}));
    (id, job(w, "ours"))
}

#[test]
fn it_keeps_its_id_and_pane_and_its_state_and_messages_follow_it() {
    let w = World::new();
    let origin = w.claude("inbox");
    let (id, ours) = move_to_daemon(&w, &origin);
    ours.hook("UserPromptSubmit", json!({}));
    ours.open_dialog("Bash", json!({"command": "make"}));
    w.becomes(&origin.pane, "waiting");
    w.logs("is waiting");
    assert_eq!(w.agents().iter().map(|agent| &agent["id"]).collect::<Vec<_>>(), [&id]);

    ours.hook("Stop", json!({}));
    ours.show("ready", "idle");
    w.run(&["send", "--to", id.as_str().unwrap(), "hello"]).ok();
    eventually("it arrives", || ours.prompts().iter().any(|prompt| prompt.contains("hello")));
    assert!(origin.prompts().is_empty() && origin.is_untouched());

    w.tmux(&["kill-pane", "-t", &origin.pane]);
    eventually("it is listed with no pane", || {
        let listed = w.agents();
        listed.len() == 1 && listed[0]["id"] == id && listed[0]["pane"].is_null()
    });
}

#[test]
fn a_stop_goes_through_the_daemon_and_leaves_its_other_conversations() {
    let w = World::new();
    let origin = w.claude("inbox");
    let (_, ours) = move_to_daemon(&w, &origin);
    let (other, child) = (job(&w, "other"), ours.spawn("exec sleep 600"));

    w.script("bin/claude", "echo the daemon does not answer >&2; exit 1");
    w.run(&["stop", &origin.pane]).fails("the daemon does not answer");
    assert!(origin.is_untouched() && is_alive(ours.pid) && is_alive(child));

    w.script("bin/claude", &format!("echo \"$@\" >>~/called; kill {}", ours.pid));
    w.run(&["stop", &origin.pane]).ok();
    assert_eq!(w.read("called"), "stop ours\n");
    assert!(origin.is_gone() && origin.input().is_empty() && !is_alive(ours.pid) && !is_alive(child));
    assert!(other.is_untouched());
}

#[test]
fn the_process_that_handed_it_over_is_no_agent_while_it_leaves() {
    let w = World::new();
    let origin = w.claude("inbox");
    let (id, ours) = move_to_daemon(&w, &origin);
    let pids = || w.agents().iter().map(|agent| agent["pid"].clone()).collect::<Vec<_>>();
    eventually("it has moved", || pids() == [ours.pid]);
    std::fs::remove_file(w.path(&format!(".claude/sessions/{}.json", origin.pid))).unwrap();
    w.stays("it is listed once", 300, || pids() == [ours.pid]);
    assert_eq!(w.agents()[0]["id"], id);
}

#[test]
fn no_key_is_sent_to_a_pane_that_may_show_another_conversation() {
    let w = World::new();
    let origin = w.claude("inbox");
    let (id, ours) = move_to_daemon(&w, &origin);
    ours.ask("status", "busy");
    origin.ask("screen", "busy");
    eventually("it works under the daemon", || {
        let listed = w.agent(&origin.pane);
        listed["pid"] == ours.pid && listed["state"] == "working"
    });
    w.run(&["interrupt", id.as_str().unwrap()]).fails("is not at the front");
    assert!(origin.is_untouched());
}

#[test]
fn a_pane_is_given_to_the_conversation_that_it_shows_and_not_to_the_one_that_began_there() {
    let w = World::new();
    let origin = w.claude("inbox");
    let ((id, _ours), other) = (move_to_daemon(&w, &origin), job(&w, "other"));
    w.tmux(&["select-pane", "-t", &origin.pane, "-T", "✳ other"]);
    eventually("the other has the pane", || w.agent(&origin.pane)["pid"] == other.pid);
    assert_eq!(w.by_id(id.as_str().unwrap()).get("pane"), Some(&Value::Null));
}

#[test]
fn a_message_stays_with_its_conversation_when_the_pane_that_it_began_in_shows_another() {
    let w = World::new();
    let (command, id) = w.fake_command("claude", "inbox");
    let origin = w.adopt(id, w.pane(&format!("exec {command}")));
    let ((id, ours), other) = (move_to_daemon(&w, &origin), job(&w, "other"));
    w.tmux(&["select-pane", "-t", &origin.pane, "-T", "✳ other"]);
    eventually("the other has the pane", || w.agent(&origin.pane)["pid"] == other.pid);
    ours.ask("status", "busy");
    // Whoever needs a person is listed first.
    other.hook("StopFailure", json!({"error": "server_error"}));
    w.run(&["send", "--to", id.as_str().unwrap(), "hello"]).ok();
    assert_eq!(w.run(&["queue", "--json"]).json()["messages"][0]["agent"], id);
    ours.ask("status", "idle");
    eventually("it arrives", || ours.prompts().concat().contains("hello"));
    assert!(other.prompts().is_empty());
}
