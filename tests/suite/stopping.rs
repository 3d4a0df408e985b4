use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Leaves a process with no parent and no terminal, and prints its pid.
pub const DAEMON: &str = "python3 -c \"import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True, stdout=-3, stderr=-3).pid)\"";

pub fn stop(w: &World, target: &str) -> Value {
    let ran = w.run(&["stop", "--json", target]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran.json()["results"][0].clone()
}

#[test]
fn a_team_is_stopped_without_its_lead_and_its_scrollback_is_kept_private() {
    let w = World::new();
    w.tmux(&["set", "-g", "base-index", "1", ";", "set", "-gw", "pane-base-index", "1"]);
    let lead = w.claude("");
    let (current, legacy) = (lead.mate(Mate::Current, "alpha", ""), lead.mate(Mate::Legacy, "beta", "busy"));
    assert!(w.run(&["stop", "--dry-run", "demo"]).ok().contains("would stop alpha@project"));
    assert!(current.is_untouched() && legacy.is_untouched());
    w.run(&["stop", "demo", "misspelt"]).fails("no agent or team is called \"misspelt\"");
    w.run(&["stop", "demo"]).ok();
    assert!(current.is_gone() && legacy.is_gone() && lead.is_untouched() && w.teams().is_empty());
    assert_eq!((current.input(), legacy.input()), ("\x03\x03".into(), "\x03\x03\x03\x03".into()));
    assert!(
        w.log().contains(&format!("name=beta pane={} step=exit", legacy.pane)) && !w.log().contains("SECRET")
    );
    let saved = w.files(".claude/supervise/scrollback");
    assert!(
        saved.iter().any(|file| std::fs::read_to_string(file)
            .unwrap()
            .contains(&format!("fake agent {}", current.id)))
    );
    assert!(saved.iter().all(|file| file.metadata().unwrap().permissions().mode() & 0o777 == 0o600));
}

#[test]
fn scrollback_expires_after_seven_days() {
    let w = World::new();
    for (name, days) in [("old", 8), ("new", 6)] {
        w.write(&format!(".claude/supervise/scrollback/{name}.txt"), "");
        let file =
            std::fs::File::open(w.path(".claude/supervise/scrollback").join(format!("{name}.txt"))).unwrap();
        file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(days * 86_400))
            .unwrap();
    }
    w.run(&["cleanup"]).ok();
    assert_eq!(w.files(".claude/supervise/scrollback"), [w.path(".claude/supervise/scrollback/new.txt")]);
}

#[test]
fn what_ignores_every_signal_but_kill_is_killed_down_to_its_grandchildren() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    let launcher = mate.spawn("trap '' HUP TERM; sleep 600 & echo $! >~/grandchild; wait");
    let grandchild = w.pid_in("grandchild");
    assert_eq!(stop(&w, "alpha")["ended_by"], "SIGKILL");
    assert!(mate.is_gone() && !is_alive(launcher) && !is_alive(grandchild));
    assert_eq!(mate.input(), "\x03\x03\x03\x03", "`exit` is only for a shell");
    let is_term =
        |line: &&str| line.contains("signal=SIGTERM") && line.contains(&format!("pid={grandchild} id="));
    assert_eq!(w.log().lines().filter(is_term).count(), 1, "a second one could cut its tidying up short");
}

#[test]
fn what_detaches_is_stopped_too_but_not_a_stranger_with_the_same_variables() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "detaches");
    let daemon = w.own(mate.run(DAEMON, "").ok().trim().parse().unwrap());
    let tmux = mate.run("printf %s \"$TMUX\"", "").ok();
    let mut stranger =
        w.command("sleep").arg("600").env("TMUX", tmux).env("TMUX_PANE", &mate.pane).spawn().unwrap();
    stop(&w, "alpha");
    let copy = w.own(w.read(&format!("fake/{}.copy", mate.id)).parse().unwrap());
    let stranger_lived = stranger.try_wait().unwrap().is_none();
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
    assert!(!is_alive(daemon) && !is_alive(copy) && stranger_lived);
}

#[test]
fn keys_get_past_copy_mode_and_never_reach_a_synchronised_neighbour() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    w.tmux(&["join-pane", "-d", "-s", &mate.pane, "-t", &w.bystander]);
    w.tmux(&["set", "-w", "-t", &mate.pane, "synchronize-panes", "on", ";", "copy-mode", "-t", &mate.pane]);
    // Otherwise the first Ctrl-C would itself end the mode.
    w.tmux(&["unbind", "-T", "copy-mode", "C-c"]);
    stop(&w, "alpha");
    assert!(mate.is_gone() && mate.input() == "\x03\x03");
}

#[test]
fn a_crashed_teammates_dead_pane_bare_shell_and_children_are_all_found() {
    let w = World::new();
    let lead = w.claude("");
    let mates = [lead.mate(Mate::Current, "alpha", ""), lead.mate(Mate::Legacy, "beta", "")];
    let children = mates.each_ref().map(|mate| mate.spawn("exec sleep 600"));
    mates.iter().for_each(|mate| mate.exit(1));
    mates.iter().for_each(|mate| w.becomes(&mate.pane, "exited"));
    w.tmux(&["send-keys", "-t", &mates[1].pane, "-l", "touch ~/half-typed "]);
    w.run(&["stop", "demo"]).ok();
    assert!(
        mates.iter().all(Fake::is_gone)
            && !children.into_iter().any(is_alive)
            && !w.path("half-typed").exists()
    );
}

#[test]
fn two_stops_of_one_pane_both_succeed_and_only_one_types() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    std::thread::scope(|scope| {
        scope.spawn(|| stop(&w, "alpha"));
        eventually("the first stop begins", || !mate.input().is_empty());
        stop(&w, "alpha");
        assert!(mate.is_gone());
    });
    assert_eq!(mate.input().len(), 4);
}

#[test]
fn a_stop_whose_command_is_killed_is_finished_by_the_watcher() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "stubborn");
    let mut stop = w.command(binary()).args(["stop", "alpha"]).spawn().unwrap();
    eventually("the stop begins", || !mate.input().is_empty());
    stop.kill().and_then(|()| stop.wait()).unwrap();
    eventually("the watcher finishes it", || mate.is_gone());
}

#[test]
fn a_teammate_that_has_yet_to_start_is_not_forgotten_for_what_its_shell_runs_first() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let pane = w.shell();
    lead.after_spawn("alpha", &pane);
    // What a shell starts in its first second is taken for its own start-up.
    w.type_line(&pane, "sleep 1.1; sh -c 'touch ~/slow; sleep 600'");
    eventually("the slow program runs", || w.path("slow").exists());
    w.run(&["stop", "demo"]).fails("has yet to start");
    assert!(w.has_pane(&pane) && w.members().len() == 1);
}

#[test]
fn nothing_is_stopped_while_the_list_of_what_to_spare_cannot_be_read() {
    let w = World::with_config("[teams]\nspare = 1");
    let agent = w.claude("");
    w.run(&["stop", &agent.pane]).fails("`spare` cannot be read");
    assert!(agent.is_untouched());
}

#[test]
fn shared_things_are_left_running_and_named() {
    let w = World::with_config("[teams]\nspare = [\"my-db\"]");
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let names = ["ssh-agent", "gpg-agent", "nvim", "my-db"];
    let mut shared: Vec<u32> = names.iter().map(|name| mate.spawn(&w.program_called(name))).collect();
    eventually("they start", || {
        shared.iter().zip(names).all(|(&pid, name)| ps(pid, "args").starts_with(name))
    });
    let (daemon, id) = w.fake_command("codex", "stubborn quiet");
    mate.spawn(&format!("exec {daemon} app-server"));
    shared.push(w.adopt(id, String::new()).pid);
    shared.push(
        w.own(
            mate.run("tmux -L inner -f /dev/null new -dP -F '#{pid}' 'sleep 600'", "")
                .ok()
                .trim()
                .parse()
                .unwrap(),
        ),
    );
    w.kill_watcher();
    mate.hook("Stop", json!({}));
    let report = stop(&w, "alpha");
    assert!(mate.is_gone() && shared.iter().all(|&pid| is_alive(pid)) && w.watcher().is_some());
    assert!(
        shared.iter().all(|&pid| report["spared"]
            .as_array()
            .unwrap()
            .iter()
            .any(|spared| spared["pid"] == pid)),
        "{report:#}"
    );
}

#[test]
fn the_caller_the_lead_and_the_secretary_are_refused() {
    let w = World::new();
    let lead = w.claude("");
    let [caller, secretary, other] = ["a", "b", "c"].map(|name| lead.mate(Mate::Current, name, ""));
    w.tmux(&["rename-window", "-t", &secretary.pane, "secretary"]);
    w.run(&["stop", &lead.pane]).fails("--force");
    caller.run("env -u TMUX_PANE supervise stop demo --force", "").fails("runs inside it").fails("secretary");
    assert!(other.is_gone() && caller.is_untouched() && secretary.is_untouched() && lead.is_untouched());
    w.run(&["stop", &lead.pane, "--force"]).ok();
    assert!(lead.is_gone());
}

#[test]
fn a_leads_pane_in_the_member_list_is_still_refused_by_a_command_and_by_the_watcher() {
    [false, true].into_iter().for_each(list_lead_as_member);
}

fn list_lead_as_member(with_its_process: bool) {
    let w = World::new();
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    w.kill_watcher();
    let states = w.index();
    let mut forged = states["agents"]
        .as_object()
        .unwrap()
        .values()
        .find(|agent| agent["run"]["at"]["pane"] == *lead.pane)
        .unwrap()["run"]["at"]
        .clone();
    (forged["name"], forged["joined"]) = (json!("forged"), json!(0));
    let mut teams = w.teams();
    if with_its_process {
        forged["agent"] = teams[0]["lead"].clone();
    }
    teams[0]["members"].as_array_mut().unwrap().push(forged);
    w.write(".claude/team-panes.json", json!({"version": 1, "teams": teams}).to_string());
    w.run(&["stop", "demo"]).fails("it is a lead");
    assert!(mate.is_gone() && lead.is_untouched());
    lead.delete_team("call", true);
    w.stays("the lead is left alone", 1000, || lead.is_untouched());
    assert!(!w.log().contains("stop.begin team=demo name=forged"));
}

#[test]
fn a_pane_id_reissued_by_a_new_server_is_not_the_member() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    w.kill_watcher();
    let server = w.server_pid();
    w.tmux(&["kill-server"]);
    eventually("the server ends", || !is_alive(server) && !is_alive(mate.pid));
    w.start_server("default");
    let (_, successor) = (w.shell(), w.claude("quiet"));
    assert_eq!(successor.pane, mate.pane);
    w.run(&["cleanup"]).ok();
    assert!(successor.is_untouched() && w.teams().is_empty());
}

#[test]
fn a_pane_that_is_respawned_between_the_look_and_the_act_is_refused_by_the_server() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let respawn = format!(
        "$tmux respawn-pane -k -t {} 'stty raw; touch ~/raw; exec cat >~/late'; until [ -e ~/raw ]; do :; done",
        mate.pane
    );
    w.before_tmux_script("03 03", &respawn);
    w.run(&["stop", "alpha"]);
    assert!(w.path("raw").exists() && w.has_pane(&mate.pane) && w.read("late").is_empty());
}

#[test]
fn a_caller_that_has_lost_its_parent_is_known_by_its_environment() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    let variables =
        format!("TMUX={},{},0 TMUX_PANE={}", w.socket("default").display(), w.server_pid(), mate.pane);
    w.sh(&format!("{variables} supervise stop alpha")).fails("runs inside it");
    assert!(mate.is_untouched());
}

#[test]
fn nothing_is_stopped_while_the_team_file_cannot_say_who_is_a_lead() {
    let w = World::new();
    let agent = w.claude("");
    w.kill_watcher();
    w.write(".claude/team-panes.json", r#"{"version":99}"#);
    w.run(&["stop", &agent.pane]).fails("version 99");
    assert!(agent.is_untouched());
}

#[test]
fn a_pane_that_will_not_close_is_named_with_exit_status_one() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    w.tmux(&["set", "-s", "command-alias[99]", "kill-pane=display -p"]);
    w.run(&["stop", "alpha"]).fails(&format!("could not close the pane of alpha@project ({})", mate.pane));
    assert_eq!(w.members().len(), 1);
}

#[test]
fn a_record_from_a_container_that_has_ended_is_dropped_only_by_force() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "quiet");
    w.kill_watcher();
    let space = w.teams()[0]["lead"]["space"].as_str().unwrap().to_owned();
    w.write(".claude/team-panes.json", w.read(".claude/team-panes.json").replace(&space, "elsewhere"));
    w.sh("rm -r ~/.claude/supervise/spawns").ok();
    w.run(&["stop", "alpha"]).fails("another host");
    w.run(&["stop", "alpha", "--force"]).ok();
    assert!(w.members().is_empty() && mate.is_untouched());
}

#[test]
fn no_key_is_sent_to_a_pane_that_has_died_since_the_look() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Current, "alpha", "");
    w.tmux(&["set-hook", "-g", "after-send-keys", "set -g @sent yes"]);
    let is_dead = format!("[ $($tmux display -p -t {} '#{{pane_dead}}') = 1 ]", mate.pane);
    w.before_tmux_script("03 03", &once(&format!("kill -9 {}; until {is_dead}; do :; done", mate.pid)));
    stop(&w, "alpha");
    assert!(w.path("once").exists() && w.tmux(&["show", "-gqv", "@sent"]).is_empty());
}

#[test]
fn a_team_whose_server_cannot_be_asked_is_neither_stopped_nor_forgotten() {
    let w = World::new();
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    w.server_pid();
    std::fs::rename(w.socket("default"), w.path("moved")).unwrap();
    w.await_pass();
    w.run(&["stop", "--dry-run", "alpha"]).fails("unreachable");
    lead.delete_team("call", true);
    w.stays("no stop is tried", 500, || !w.log().contains("stop."));

    w.start_server("default");
    w.run(&["stop", "--dry-run", "alpha"]).fails("another server has taken its socket");
    assert!(mate.is_untouched() && w.members().len() == 1);
}

#[test]
fn a_record_from_before_a_restart_of_the_machine_claims_no_process() {
    let w = World::new();
    let mate = w.claude("").mate(Mate::Legacy, "alpha", "");
    let daemon = w.own(mate.run(DAEMON, "").ok().trim().parse().unwrap());
    mate.exit(1);
    w.logs("member.exited");
    w.kill_watcher();
    // After a restart, the same pids and start times can come again.
    let boot = w.teams()[0]["lead"]["boot"].as_str().unwrap().to_owned();
    w.write(".claude/team-panes.json", w.read(".claude/team-panes.json").replace(&boot, "0123456789"));
    w.sh("cd ~/.claude/supervise && rm -r spawns agents").ok();
    w.run(&["cleanup"]).ok();
    assert!(is_alive(daemon) && w.members().is_empty());
}
