use crate::support::*;

#[test]
fn a_hook_exits_zero_in_silence_whatever_it_is_given() {
    let w = World::new();
    let cases: [(&[&str], Vec<u8>, &str); 7] = [
        (&[], vec![], "payload is empty"),
        (&[], br#"{"hook_event_name": "Sto"#.into(), "not JSON"),
        (&[], b"[1]".into(), "not a JSON object"),
        (&[], vec![b'['; 100_000], "recursion limit"),
        (&[], vec![b' '; 65 << 20], "over 64 MiB"),
        (&["--no-such-flag"], b"{}".into(), "no client"),
        (&["--help"], b"{}".into(), "--help"),
    ];
    for (args, input, logged) in cases {
        let ran = feed(w.command(binary()).arg("hook").args(args), &input);
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
        assert!(w.log().lines().last().unwrap().contains(logged), "{logged}");
    }
}

#[test]
fn a_ten_megabyte_payload_and_fields_of_the_wrong_type_still_count() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("PostToolUse", json!({"tool_name": "Agent", "tool_input": 7, "tool_response": "x".repeat(10 << 20), "session_id": []}));
    agent.hook("SomethingNew", json!({"novel": true}));
    assert_eq!(w.agent(&agent.pane)["state"], "working");
    assert!(!w.log().contains("ERROR"));
}

#[test]
fn a_damaged_team_file_is_set_aside_and_rebuilt() {
    let w = World::new();
    let lead = w.claude("");
    let _mates = [lead.mate(Mate::Current, "a", ""), lead.mate(Mate::Legacy, "b", "quiet")];
    let members = w.members();
    w.write(".claude/team-panes.json", "{\"version\": 1, \"teams\": [{\"na");
    eventually("it is rebuilt", || w.run(&["status"]).code == 0 && w.members() == members);
    assert!(w.files(".claude").iter().any(|file| file.to_string_lossy().contains("damaged")));
}

#[test]
fn a_team_file_of_a_newer_version_is_left_alone() {
    let w = World::new();
    let lead = w.claude("");
    w.write(".claude/team-panes.json", r#"{"version": 2, "teams": {}}"#);
    let mate = lead.mate(Mate::Current, "alpha", "");
    for command in [&["status"][..], &["cleanup"], &["stop", &mate.pane]] {
        w.run(command).fails("has version 2");
    }
    assert!(w.read(".claude/team-panes.json") == r#"{"version": 2, "teams": {}}"# && mate.is_untouched());
}

#[test]
fn where_a_stop_cannot_be_written_down_only_a_command_begins_it() {
    let w = World::new();
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    // Unlike a mode, a file in the folder's place stops root too.
    w.write(".claude/supervise/stops", "");
    lead.delete_team("call", true);
    w.logs("stop.deferred");
    assert!(mate.is_untouched() && w.members().len() == 1 && !w.log().contains("stop.begin"));
    for broken in ["SUPERVISE_HOME=/dev/null/state", "ulimit -f 0;"] {
        let ran = mate.run(&format!("{broken} supervise hook"), r#"{"hook_event_name": "Stop"}"#);
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
    }
    assert!(
        w.run(&["stop", "alpha"]).ok().contains("could not save the progress of the stop") && mate.is_gone()
    );
}

#[test]
fn a_server_that_cannot_be_reached_closes_nothing_and_loses_no_record() {
    let w = World::new();
    let lead = w.claude("");
    let (mate, server) = (lead.mate(Mate::Current, "alpha", ""), w.server_pid());
    w.kill(lead.pid);
    let is_refused = |prefix: &str, why: &str| {
        w.sh(&format!("{prefix} {} cleanup", binary().display())).fails(why);
        assert!(mate.is_untouched() && w.members().len() == 1);
    };
    is_refused("PATH=/nowhere", "tmux is not on PATH");
    w.script("older/tmux", "echo 'server exited unexpectedly' >&2; exit 1");
    is_refused("PATH=~/older", "may be newer");
    w.script("emptied/tmux", "echo 'no current target' >&2; exit 1");
    is_refused("PATH=~/emptied", "lists no pane");
    signal(server, Signal::STOP);
    is_refused("", "does not answer");
    signal(server, Signal::CONT);
    std::fs::remove_file(w.socket("default")).unwrap();
    is_refused("", "SIGUSR1");
    w.start_server("default");
    is_refused("", "another server has taken its socket");
    w.kill(w.server_pid());
    std::fs::remove_file(w.socket("default")).unwrap();
    signal(server, Signal::USR1);
    eventually("the socket is back", || w.socket("default").exists());
    w.run(&["cleanup"]).ok();
    assert!(mate.is_gone());
}

#[test]
fn misuse_exits_two_and_a_closed_pipe_is_no_error() {
    let w = World::new();
    assert_eq!(
        (w.run(&["stop"]).code, w.run(&["nonsense"]).code, w.run(&["wait", "x", "--until", "dozing"]).code),
        (2, 2, 2)
    );
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = w.command(binary()).args(["completions", "bash"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
