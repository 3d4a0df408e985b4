//! The pane that an agent comes back in, beside the tools that restore layouts.

use crate::support::*;

const SHELL: &str = "PS1='$ ' exec bash --norc -i";

/// Loses an agent that was alone in the session `s` of the server `work`, and returns its id.
fn lost_with_its_server(w: &World) -> String {
    w.tmux_on("work", &["-f", "/dev/null", "new-session", "-d", "-s", "s", "-n", "w", "claude"]);
    eventually("it is ready", || w.agents().iter().any(|agent| agent["state"] == "idle"));
    let id = w.agents()[0]["id"].as_str().unwrap().to_owned();
    w.power_cut("work", &[&w.running(&id)]);
    id
}

fn panes(w: &World) -> String {
    w.tmux_on("work", &["list-panes", "-aF", "#S:#I.#P"])
}

#[test]
fn in_place_it_takes_over_only_a_bare_shell_in_its_old_place_and_folder() {
    for (folder, typed, is_taken) in [
        ("project", "", true),
        ("fake", "", false),
        ("project", "git c", false),
        ("project", "sleep 600 &\n", false),
    ] {
        let w = World::with_resumable_client();
        let id = lost_with_its_server(&w);
        let tmux = |args: &[&str]| w.tmux_on("work", args);
        tmux(&[
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-s",
            "s",
            "-n",
            "w",
            "-c",
            w.path(folder).to_str().unwrap(),
            SHELL,
        ]);
        eventually("its prompt shows", || tmux(&["capture-pane", "-p"]).starts_with('$'));
        tmux(&["send-keys", "-l", typed]);
        eventually("it has read that", || tmux(&["capture-pane", "-p"]).contains(typed.trim()));
        let shell: u32 = tmux(&["display", "-p", "#{pane_pid}"]).parse().unwrap();
        w.run(&["resume", "--all", "--in-place"]).ok();
        let expected = if is_taken { "s:0.0" } else { "s:0.0\ns:0.1" };
        assert_eq!((&*panes(&w), w.by_id(&id)["pane"] == "%0"), (expected, is_taken), "{folder} {typed}");
        assert!(is_taken || is_alive(shell));
    }
}

#[test]
fn in_place_it_leaves_the_shell_that_it_was_started_from() {
    let w = World::with_resumable_client();
    let pane = w.pane(SHELL);
    let agent = w.start_by_hand(&pane, "claude");
    let id = agent.agent_id();
    w.crash(&agent);
    w.type_line(&pane, "stty sane; clear");
    eventually("its prompt is bare", || w.screen(&pane) == "$");
    w.run(&["resume", "--in-place", &id]).ok();
    assert_ne!(w.by_id(&id)["pane"], pane);
}

#[test]
fn a_server_that_restores_sessions_at_its_start_is_waited_for() {
    let restore = format!("tmux new-session -d -s s -n w -c ~/project \"{}\"", SHELL.replace('$', "\\$"));
    let hook = "supervise resume --all --in-place";
    for (configuration, expected) in [
        ("run-shell ~/restore".into(), "s:0.0\ns:0.1"),
        (format!("run-shell '~/restore; {hook} >/dev/null'"), "s:0.0"),
        (
            format!(
                "set -g @continuum-restore on\nset -g @resurrect-hook-post-restore-all '{hook}'\nrun-shell -b 'sleep 1; ~/restore'"
            ),
            "s:0.0",
        ),
    ] {
        let w = World::with_resumable_client();
        let id = lost_with_its_server(&w);
        w.script("restore", &restore);
        w.write(".tmux.conf", format!("{configuration}\n"));
        w.run(&["resume", "--all"]).ok();
        assert_eq!((&*panes(&w), w.starts().len()), (expected, 2), "{configuration}");
        assert!(w.by_id(&id)["pid"].is_u64() && !w.log().contains("cannot be resumed"));
    }
}

#[test]
fn a_session_that_appears_at_the_last_moment_is_joined() {
    let w = World::with_resumable_client();
    lost_with_its_server(&w);
    w.tmux_on("work", &["-f", "/dev/null", "new-session", "-d", "-s", "other", "cat"]);
    w.before_tmux("*start-server*", &once("$tmux -L work new-session -d -s s cat"));
    w.run(&["resume", "--all"]).ok();
    assert_eq!(panes(&w), "other:0.0\ns:0.0\ns:1.0");
}

#[test]
fn several_commands_at_once_all_succeed() {
    let w = World::with_resumable_client();
    let agents = [(); 6].map(|()| w.working_agent("claude"));
    agents.iter().for_each(|(agent, _)| w.crash(agent));
    let ran = w.sh("for n in 1 2 3 4 5; do { supervise resume --all || echo FAILED; } & done; wait");
    assert!(!ran.stdout.contains("FAILED") && w.starts().len() == 12, "{ran:?}");
}

#[test]
fn a_profile_brings_back_what_went_with_its_server_and_not_what_has_crashed() {
    let w = World::with_resumable_client();
    let with_server = lost_with_its_server(&w);
    let (agent, crashed) = w.working_agent("claude");
    w.crash(&agent);
    w.write(".profile", "PATH=~/bin:$PATH PS1='in> '\nsupervise resume --all\n");
    let panes = ["exec bash -l", "exec sh -l"].map(|shell| w.pane(shell));
    panes.iter().for_each(|pane| w.sees(pane, "in>"));
    assert!(w.lost() == [&*crashed] && w.by_id(&with_server)["state"] == "idle");
    for shell in ["sh", "bash"] {
        w.sh(&format!("{shell} -lc true")).ok();
        assert_eq!(w.lost(), [&*crashed]);
    }
    w.type_line(&panes[0], "supervise resume --all");
    w.sees(&panes[0], &format!("({crashed}) is back"));
}

#[test]
fn a_client_that_waits_to_be_continued_in_a_pane_without_a_shell_is_continued() {
    let w = World::with_resumable_client();
    w.write("traits", "wakes");
    let pane = w.run(&["new", "--json"]).json()["pane"].as_str().unwrap().to_owned();
    w.becomes(&pane, "idle");
    let terminal = w.format(&pane, "#{pane_tty}");
    w.sh(&format!("stty sane <{terminal}")).ok();
    eventually("it has its terminal again", || {
        w.sh(&format!("stty -a <{terminal}")).ok().contains("-icanon")
    });
}
