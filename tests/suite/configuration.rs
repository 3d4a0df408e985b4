//! The configuration, the ledger, installed hooks and the spool, as people write them.

use crate::audit::SH;
use crate::support::*;

#[test]
fn an_error_is_alerted_once_stops_nothing_and_leaves_the_other_sections_working() {
    let w = World::with_config(
        "[alerts]\ncommand = 'cat >>~/alerts'\n[approvals]\nenabled = 'true'\n[queue]\norphan_grace = 'never'",
    );
    let (lead, solo) = (w.claude(""), w.claude("status"));
    let mate = lead.mate(Mate::Current, "alpha", "");
    let told = || {
        w.alerts().iter().filter(|alert| alert["title"].to_string().contains("belongs under [teams]")).count()
    };
    eventually("it is alerted", || told() == 1);
    w.kill_watcher();
    w.kill(lead.pid);
    let request = solo.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    eventually("other alerts go on", || w.alerts().iter().any(|alert| alert["state"] == "waiting"));
    w.as_person(&format!("approve {request}")).ok();
    w.stays("the orphan is left", 3000, || mate.is_untouched());
    assert_eq!(told(), 1);
}

#[test]
fn a_missing_audit_folder_is_named_and_a_ledger_key_may_begin_with_a_variable() {
    let w = World::with_config("[audit]\nfolders = '$HOME/gates'");
    assert!(w.run(&["audit"]).stderr.contains("~/gates, which is no folder"));
    assert!(w.run(&["doctor"]).stdout.contains("~/gates"));
    w.write("gates/gate.sh", SH);
    assert_eq!(w.run(&["audit"]).fails("gate.sh").stderr, "");
    w.write(
        ".claude/orphan-gate-ignore.json",
        r#"{"$comment": "mine", "$HOME/gates/gate.sh": "run by hand"}"#,
    );
    w.run(&["audit"]).ok();
}

#[test]
fn a_portable_entry_is_left_while_it_works_and_uninstall_takes_it_out() {
    let w = World::new();
    w.run(&["install"]).ok();
    let installed: Value = serde_json::from_str(&w.read(".claude/settings.json")).unwrap();
    for (command, works) in [
        ("$HOME/bin/supervise hook", true),
        ("\"${HOME}/bin/supervise\" hook", true),
        ("supervise hook", true),
        ("command -v supervise >/dev/null 2>&1 && supervise hook || true", true),
        ("if [ -x ~/bin/supervise ]; then ~/bin/supervise hook; fi", true),
        ("$HOME/gone/supervise hook", false),
    ] {
        let mut settings = installed.clone();
        for groups in settings["hooks"].as_object_mut().unwrap().values_mut() {
            groups[0]["hooks"][0]["command"] = command.into();
        }
        w.write(".claude/settings.json", settings.to_string());
        w.run(&["install"]).ok();
        let after: Value = serde_json::from_str(&w.read(".claude/settings.json")).unwrap();
        assert_eq!(&after, if works { &settings } else { &installed }, "{command}");
        w.run(&["uninstall"]).ok();
        assert!(!w.read(".claude/settings.json").contains("supervise"), "{command}");
    }
}

#[test]
fn a_comment_is_kept_where_it_may_be_and_named_where_it_may_not() {
    let (w, text) = (World::new(), "{\n  // mine\n  \"url\": \"http://a\"\n}\n");
    [".claude", ".gemini"].iter().for_each(|home| w.write(&format!("{home}/settings.json"), text));
    w.run(&["install", "claude"]).fails("has a comment at line 2");
    w.run(&["install", "gemini"]).ok();
    w.run(&["uninstall", "gemini"]).ok();
    assert_eq!(w.read(".gemini/settings.json"), text);
}

#[test]
fn the_queue_names_each_file_that_it_cannot_deliver_and_removes_what_killed_writers_left() {
    let w = World::new();
    let spool = |name: &str| format!(".claude/spool/secretary/{name}");
    w.write(&spool("broken.json"), "{\"text\": \"hello\"}");
    w.write(&spool("x.JSON"), "{\"message\": \"hello\"}");
    [".killed", ".writing"].iter().for_each(|name| w.write(&spool(name), "{"));
    w.sh(&format!("cd ~/{} && touch -t 202001010000 broken.json .killed", spool(""))).ok();
    let agent = w.called("secretary", "inbox");
    w.logs("message.quarantined");
    let listed = w.run(&["queue"]).ok();
    assert!(listed.contains("broken.json: it has no \"message\" text"), "{listed}");
    assert!(listed.contains("x.JSON") && listed.contains("ends in .json"), "{listed}");
    eventually("the leftover goes", || !w.path(&spool(".killed")).exists());
    assert!(w.path(&spool(".writing")).exists());

    let id = listed.lines().find(|line| line.contains("x.JSON")).unwrap().split(' ').next().unwrap();
    w.run(&["queue", "retry", id]).ok();
    eventually("it arrives", || agent.prompts().concat().contains("hello"));
}
