//! An agent comes back in the permission mode that it last had, or in a narrower one that is named.

use crate::support::*;

const BYPASS: &str = "bypassPermissions";

fn has_voucher(w: &World) -> bool {
    !w.files(w.host_folder().join("vouchers").to_str().unwrap()).is_empty()
}

/// An agent at rest whose client has reported bypass mode, and whose screen shows that.
fn in_bypass_mode(w: &World) -> (Fake<'_>, String) {
    let (agent, id) = w.working_agent("claude --dangerously-skip-permissions");
    agent.ask("screen", "bypass");
    agent.hook("Stop", json!({"permission_mode": BYPASS}));
    eventually("the watcher vouches for it", || w.record(&id)["shown_mode"].is_null() && has_voucher(w));
    eventually("the watcher's end is waited for", || w.sentinel().is_some());
    (agent, id)
}

/// Returns its mode, and whether the output has named that.
fn mode_after_resume(w: &World, id: &str) -> (String, bool) {
    let (back, said) = w.bring_back("", id);
    let mode = back.start()["flags"][3].as_str().unwrap().to_owned();
    let is_named = said.contains(&format!("it is in {mode} mode"));
    (mode, is_named)
}

fn show_footer(agent: &Fake, footer: &str) {
    let rule = "─".repeat(30);
    agent.ask("forms", [format!("● ok\n{rule}\n❯\u{a0}\n{rule}\n{footer}")]);
}

#[test]
fn a_wide_mode_outlasts_a_crash_and_a_power_cut_that_takes_the_watcher_too() {
    for is_power_cut in [false, true] {
        let w = World::with_resumable_client();
        let (agent, id) = in_bypass_mode(&w);
        if is_power_cut {
            signal(w.sentinel().unwrap(), Signal::TERM);
            eventually("it has gone", || w.sentinel().is_none());
            w.kill_watcher();
        }
        w.crash_unseen(&agent);
        assert_eq!(mode_after_resume(&w, &id), (BYPASS.into(), false));
    }
}

#[test]
fn the_screen_narrows_the_mode_and_that_outlasts_the_index() {
    let w = World::with_resumable_client();
    let (agent, id) = in_bypass_mode(&w);
    agent.ask("screen", "plan");
    eventually("it is seen", || w.record(&id)["shown_mode"]["mode"] == "plan");
    w.kill_watcher();
    std::fs::remove_file(w.host_folder().join("index.json")).unwrap();
    w.crash_unseen(&agent);
    assert_eq!(mode_after_resume(&w, &id), ("plan".into(), true));
}

#[test]
fn the_screen_never_widens_the_mode() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude --allow-dangerously-skip-permissions");
    agent.hook("Stop", json!({"permission_mode": "default"}));
    agent.ask("screen", "bypass");
    eventually("it is seen", || w.record(&id)["shown_mode"]["mode"] == BYPASS && has_voucher(&w));
    w.crash(&agent);
    assert_eq!(mode_after_resume(&w, &id), ("default".into(), true));
}

#[test]
fn a_status_line_neither_keeps_a_wide_mode_nor_holds_up_a_message() {
    let w = World::with_resumable_client();
    w.write(".claude/settings.json", r#"{"statusLine": {"type": "command"}, "crossSessionInbound": "hold"}"#);
    let (agent, id) = in_bypass_mode_below_a_status_line(&w);
    show_footer(&agent, "  ⏵⏵ bypass permissions on · esc to interrupt");
    eventually("it is seen", || w.record(&id)["shown_mode"]["mode"] == "default");
    w.run(&["send", "--to", &id, "a note"]).ok();
    eventually("it is pasted", || agent.input().contains("a note"));
    w.crash(&agent);
    assert_eq!(mode_after_resume(&w, &id), ("default".into(), true));
}

fn in_bypass_mode_below_a_status_line(w: &World) -> (Fake<'_>, String) {
    let (agent, id) = w.working_agent("claude --dangerously-skip-permissions");
    show_footer(&agent, "  main\n  ⏵⏵ bypass permissions on");
    agent.hook("Stop", json!({"permission_mode": BYPASS}));
    eventually("the watcher vouches for it", || w.record(&id)["shown_mode"].is_null() && has_voucher(w));
    (agent, id)
}

#[test]
fn where_a_change_could_have_gone_unseen_it_comes_back_asking() {
    for doubt in [
        "a draft hides the footer",
        "the watcher is dead",
        "the watcher is suspended",
        "nothing can be recorded",
    ] {
        let w = World::with_resumable_client();
        let (agent, id) = in_bypass_mode(&w);
        match doubt {
            "a draft hides the footer" => {
                w.tmux(&["send-keys", "-t", &agent.pane, "x"]);
                agent.ask("screen", "no-footer");
            }
            "the watcher is dead" => w.kill_watcher(),
            "the watcher is suspended" => {
                signal(w.watcher().unwrap(), Signal::STOP);
                eventually(doubt, || !has_voucher(&w));
                w.kill(agent.pid);
                signal(w.watcher().unwrap(), Signal::CONT);
            }
            _ => {
                // With the index locked, no record can be written either.
                let lock = w
                    .files(".claude/supervise/locks")
                    .into_iter()
                    .find(|lock| lock.to_string_lossy().contains("index-"));
                let lock = std::fs::File::open(lock.unwrap()).unwrap();
                lock.lock().unwrap();
                agent.ask("screen", "plan");
                eventually(doubt, || !has_voucher(&w));
                w.kill(w.watcher().unwrap());
                assert!(w.record(&id)["shown_mode"].is_null());
            }
        }
        eventually(doubt, || !has_voucher(&w));
        w.kill_if_alive(agent.pid);
        eventually("it is lost", || !w.lost().is_empty());
        assert_eq!(mode_after_resume(&w, &id), ("default".into(), true), "{doubt}");
    }
}

#[test]
fn a_mode_in_a_record_of_format_2_counts_only_as_far_as_its_flags_bear_it_out() {
    let w = World::with_resumable_client();
    for (line, mode) in [("claude --dangerously-skip-permissions", BYPASS), ("claude", "default")] {
        let (agent, id) = w.working_agent(line);
        w.crash(&agent);
        w.downgrade_record(&id);
        w.edit_record(&id, |record| record["session"]["permission_mode"] = BYPASS.into());
        assert_eq!(mode_after_resume(&w, &id).0, mode);
    }
}

#[test]
fn a_shown_mode_is_forgotten_once_the_hooks_report_another_though_the_screen_is_not_read_again() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude --dangerously-skip-permissions");
    agent.ask("screen", "bypass");
    eventually("the screen has been read since its last output", || {
        w.agents();
        let output = w.format(&agent.pane, "#{window_activity}").parse::<i64>().ok();
        w.index()["agents"][&id]["screen_read"].as_i64() > output && !w.record(&id)["shown_mode"].is_null()
    });
    agent.hook("Stop", json!({"permission_mode": BYPASS}));
    eventually("it is forgotten", || w.record(&id)["shown_mode"].is_null());
}
