//! The main outputs, as a person reads them in a terminal of 80 columns.
//!
//! Each is kept in `tests/outputs`, which `UPDATE_FILES=1 tests/run` rewrites.

use crate::support::*;

/// Runs each command in a terminal, and compares what that shows with the snapshot.
#[track_caller]
fn check(w: &World, snapshot: &str, commands: &[&str]) {
    let script: String =
        commands.iter().map(|line| format!("echo '$ supervise {line}'; supervise {line}\n")).collect();
    w.write("script", script + "echo THE END; exec sleep 600");
    let pane = w.tmux(&["new-session", "-dP", "-F#{pane_id}", "-x80", "-y200", "sh ~/script"]);
    if commands.contains(&"install") {
        w.sees(&pane, "[y/N]");
        w.type_line(&pane, "n");
    }
    w.sees(&pane, "THE END");
    // tmux 3.2a gives the pane 24 rows, whatever it is asked for.
    let shown = w.tmux(&["capture-pane", "-pS-", "-t", &pane]);
    assert_eq!(
        shown,
        w.tmux(&["capture-pane", "-pJS-", "-t", &pane])
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n")
    );
    w.tmux(&["kill-pane", "-t", &pane]);

    // Ages, pids and ids differ from run to run.
    let steady = r"s/^(\w+ +)[ \d]\ds /$1 _s /; s/\d+s\b/_s/; s/pid \d+/pid _/; s/\b([mr])[0-9a-f]{8,10}\b/${1}__________/; s/^THE END//";
    let shown = feed(w.command("perl").args(["-pe", steady]), shown.as_bytes()).ok();
    let path = format!("tests/outputs/{snapshot}.txt");
    if std::env::var_os("UPDATE_FILES").is_some() {
        std::fs::write(&path, &shown).unwrap();
    }
    assert!(shown == std::fs::read_to_string(&path).unwrap(), "{snapshot} is now:\n{shown}");
}

#[test]
fn the_first_run() {
    let w = World::new();
    check(&w, "empty", &["status", "queue", "resume", "last api"]);
    let _agent = w.called("api", "quiet status");
    w.agents();
    eventually("a watcher is at work", || w.watcher().is_some() && w.path(".claude/spool").exists());
    check(&w, "first-run", &["ls", "install", "list", "uninstall"]);
}

#[test]
fn a_working_day() {
    let w = World::with_config("[approvals]\nenabled = true\n[alerts]\ntmux = false");
    w.make_repository();
    w.sh("git branch -M main && supervise install").ok();
    let [api, docs, deploy, billing] =
        ["api", "docs", "deploy", "billing"].map(|name| w.called(name, "status"));
    let alpha = api.mate(Mate::Current, "alpha", "status");
    api.prompt("Move the sessions table to Postgres, and keep the old one readable until Friday");
    api.show("busy", "busy");
    alpha.turn("Write the migration", "The migration is written.\n\nIt takes 4 minutes on a copy.");
    docs.turn("Translate the guide", "指南已翻译完毕，共十二章，另有三处术语需要您确认后才能发布到网站上。");
    billing.hook("StopFailure", json!({"error": "server_error"}));
    deploy.request(
        json!({"tool_name": "ExitPlanMode", "tool_input": {"plan": "# Ship on Monday\nThen rest."}}),
    );
    for (agent, state) in [(&api, "working"), (&billing, "error")] {
        w.becomes(&agent.pane, state);
    }
    let commands = [
        "status",
        "explain billing | head -n 2",
        "wait billing --until done --timeout 1",
        "answer deploy maybe",
        "answer deploy --text later",
    ];
    check(&w, "day", &commands);
}

#[test]
fn a_long_request_and_the_message_that_waits_behind_it() {
    let w = World::with_config("[approvals]\nenabled = true\n[alerts]\ntmux = false");
    let agent = w.called("checkout-and-coupons", "status");
    let command = "npm run migrate -- --to 2024_add_coupons --database staging --keep-old-columns";
    let id = agent.request(json!({"tool_name": "Bash", "tool_input": {"command": command}}));
    w.run(&["send", "--to", &agent.pane, "Then tag the release, and tell the others"]).ok();
    eventually("it is held back", || w.run(&["queue"]).ok().contains("dialog"));
    check(&w, "long", &["queue", &format!("approve {id}")]);
}
