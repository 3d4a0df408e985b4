//! `history`, and the log's filters.

use crate::support::*;

#[test]
fn it_tells_what_each_agent_was_asked_and_said_and_how_it_ended() {
    let w = World::with_resumable_client();
    let ((agent, id), (_other, other_id)) = (w.working_agent("claude"), w.working_agent("claude"));
    agent.prompt(&format!("fix\x1b[2J\n秘 {}", "long ".repeat(10_000)));
    agent.open_dialog("Bash", json!({"command": "make"}));
    w.becomes(&agent.pane, "waiting");
    w.crash(&agent);

    let told = w.run(&["history", &id, "--json"]).json()["agents"].take();
    let kinds: Vec<&str> =
        told[0]["steps"].as_array().unwrap().iter().map(|step| step["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["started", "asked", "said", "asked", "waited", "ended"]);
    assert!(told[1].is_null() && told[0]["end"] == "crashed" && told[0]["lost"] == true, "{told}");
    let text = w.run(&["history"]).ok();
    for words in [
        "was asked: the first prompt",
        ": the first reply",
        "fix [2J 秘 long",
        "at: Bash: make",
        "crashed, in the middle of a turn",
        &other_id,
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
    assert!(text.len() < 2000 && !w.log().contains("the first prompt"));
    assert_eq!(w.run(&["history", "--since", "0s"]).ok(), "Nothing has happened in that time.\n");
    assert_eq!(w.run(&["history", "--since", "soon"]).code, 2);
    w.run(&["history", "nobody"]).fails("no agent or team");
    assert_eq!(w.sh("find ~/.claude/supervise -perm /077").ok(), "");
}

#[test]
fn the_log_is_filtered_by_time_and_by_an_agent_that_has_ended() {
    let w = World::with_resumable_client();
    w.write(".claude/team-panes.log", "2020-01-01T00:00:00.000Z INFO long.ago\n");
    let ((agent, id), (other, other_id)) = (w.working_agent("claude"), w.working_agent("claude"));
    [&id, &other_id].iter().for_each(|id| drop(w.run(&["send", "--to", id, "--wait", "30", "hello"]).ok()));
    w.run(&["stop", &id]).ok();
    let lines = w.run(&["log", "--agent", &id]).ok();
    for event in
        ["agent.seen", "message.queued", "message.sent", "message.confirmed", "stop.begin", "stop.done"]
    {
        assert_eq!(lines.matches(event).count(), 1, "{event}: {lines}");
    }
    assert!(
        lines.contains(&agent.pane) && !lines.contains(&other.pane) && !lines.contains(&other_id),
        "{lines}"
    );
    let recent = w.run(&["log", "--since", "3d"]).ok();
    assert!(recent.contains("stop.done") && !recent.contains("long.ago"));
    w.run(&["log", "--agent", "nobody"]).fails("no agent or team");
}

#[test]
fn a_request_is_named_even_if_its_dialog_is_seen_before_its_hook() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    agent.prompt("build it");
    agent.show("dialog", "waiting");
    w.becomes(&agent.pane, "waiting");
    agent.open_dialog("Bash", json!({"command": "make"}));
    let text = w.run(&["history", &id]).ok();
    assert!(text.contains("at: Bash: make") && text.matches("  waited ").count() == 1, "{text}");
    w.logs_exactly(1, "state=waiting");
}
