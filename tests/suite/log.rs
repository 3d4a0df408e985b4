use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn lines_from_many_processes_stay_whole_across_a_rotation_and_are_followed() {
    let w = World::new();
    let filler = "2026-01-01T00:00:00.000Z INFO filler\n";
    w.write(".claude/team-panes.log", filler.repeat(((1 << 20) - 3000) / filler.len()));
    (1..=4).for_each(|n| w.write(&format!(".claude/team-panes.log.{n}"), format!("old {n}\n")));
    let mut follower = w
        .command(binary())
        .args(["log", "-f", "-n1"])
        .stdout(std::fs::File::create(w.path("followed")).unwrap())
        .spawn()
        .unwrap();
    w.own(follower.id());
    eventually("it follows", || w.read("followed") == filler);
    // All of a burst may find the log short of its limit, and then the line after it rotates.
    w.sh("for n in $(seq 99); do echo {} | supervise hook client$n & done; wait; echo {} | supervise hook last").ok();
    let all = w.read(".claude/team-panes.log.1") + &w.log();
    assert_eq!(
        all.lines().filter(|line| line.starts_with("20") && line.ends_with("that supervise knows\"")).count(),
        100
    );
    assert_eq!(
        (w.read(".claude/team-panes.log.4"), w.path(".claude/team-panes.log.5").exists()),
        ("old 3\n".into(), false)
    );
    assert_eq!(w.path(".claude/team-panes.log").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    eventually("it has every line", || w.read("followed").matches("hook.failed").count() == 100);
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn the_log_is_filtered_by_team_and_a_name_cannot_forge_a_line() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("a");
    lead.after_spawn("秘書\n2026 INFO forged team=other \x1b[2J", &w.pane("exec sleep 600"));
    assert_eq!(w.run(&["log", "--team", "other"]).ok(), "");
    w.logs("state=unknown");
    let lines = w.run(&["log", "--team", "demo", "--json"]).ok();
    let entries: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for event in ["member.joined", "agent.seen"] {
        let entry = entries.iter().rfind(|entry| entry["event"] == event).unwrap();
        assert_eq!(entry["fields"]["name"], "秘書 2026 INFO forged team=other  [2J");
    }
    assert_eq!(w.run(&["log", "--team", "demo", "-n", "1", "--json"]).json()["fields"]["team"], "demo");
    assert_eq!(w.run(&["log", "--team", "other"]).ok(), "");
    assert!(!w.run(&["status"]).ok().contains('\x1b'));
}
