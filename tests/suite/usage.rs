//! Each request is counted once, whichever files it is in.

use crate::support::*;

fn reply(id: &str, at: &str, output: u64) -> String {
    let usage = json!({"input_tokens": 100, "output_tokens": output, "cache_read_input_tokens": 7000, "cache_creation_input_tokens": 3});
    format!("{}\n", json!({"type": "assistant", "timestamp": at, "message": {"id": id, "usage": usage}}))
}

fn usage(w: &World, more: &[&str]) -> Value {
    w.run(&[&["usage", "--json"], more].concat()).json()
}

#[test]
fn blocks_forks_and_subagents_count_once_and_an_ended_agent_stays_listed() {
    let w = World::new();
    let (parent, fork, now) =
        (w.called("parent", ""), w.called("fork", ""), jiff::Timestamp::now().to_string());
    let old = [reply("m1", "2020-01-01T00:00:00Z", 1), reply("m1", "2020-01-01T00:00:01Z", 50)].concat();
    let counts = |agent: &Fake, output: u64| {
        eventually("it is counted", || {
            agent.hook("PreToolUse", json!({}));
            w.agent(&agent.pane)["usage"]["output_tokens"] == output
        });
    };
    parent.prompt("go");
    w.write(&parent.transcript(), format!("{{}}\n{old}not JSON \"usage\"\n{{\"half\": "));
    w.write(&parent.transcript().replace(".jsonl", "/subagents/agent-a.jsonl"), reply("m2", &now, 20));
    counts(&parent, 70);
    fork.prompt("go");
    w.write(&fork.transcript(), format!("{{}}\n{old}{}", reply("m3", &now, 5)));
    counts(&fork, 5);

    // This one is never seen by a watcher.
    let file = fork.transcript();
    fork.exit(0);
    eventually("it has ended", || w.agents().iter().filter(|agent| agent["state"] != "exited").count() == 1);
    w.write(&file, w.read(&file) + &reply("m4", &now, 2));
    let all = usage(&w, &[]);
    let total = json!({"input_tokens": 400, "output_tokens": 77, "cache_read_tokens": 28000, "cache_write_tokens": 12, "cost_usd": null});
    assert_eq!(all["total"], total, "{all:#}");
    assert_eq!(usage(&w, &["--since", "1h"])["total"]["output_tokens"], 27);
    assert!(w.run(&["usage"]).ok().lines().any(|line| line.starts_with("fork") && line.contains("ended")));
}
