//! Usage limits: they are shown, announced once, waited out, and then the agent is told to go on.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use crate::support::*;

const GO_ON: &str = "Please go on";

fn in_seconds(seconds: u64) -> Timestamp {
    let at = Timestamp::try_from(SystemTime::now() + Duration::from_secs(seconds)).unwrap();
    Timestamp::from_second(at.as_second()).unwrap()
}

/// Fails the agent's turn as a subscription's limit does.
fn hit_limit(w: &World, agent: &Fake, resets_at: Timestamp) {
    agent.prompt("the job");
    let line = json!({"isApiErrorMessage": true, "timestamp": Timestamp::now(), "quotaLimits": {"resetsAt": resets_at.as_second()}});
    w.write(&agent.transcript(), format!("{line}\n"));
    agent.hook(
        "StopFailure",
        json!({"error": "rate_limit", "last_assistant_message": "You've hit your limit"}),
    );
    agent.show("ready", "idle");
}

fn told_to_go_on(agent: &Fake) -> usize {
    agent.prompts().concat().matches(GO_ON).count()
}

#[test]
fn a_limit_is_shown_in_local_time_announced_once_and_holds_messages() {
    let w = World::with_resumable_client();
    let ([(first, id), (second, _)], resets_at) =
        ([(); 2].map(|()| w.working_agent("claude")), in_seconds(3600));
    let errors = || w.alerts().iter().filter(|alert| alert["state"] == "error").count();
    hit_limit(&w, &first, resets_at);
    eventually("it is announced", || errors() == 1);
    hit_limit(&w, &second, resets_at);
    w.becomes(&second.pane, "error");
    let listed = w.sh("TZ=UTC-2 supervise status --json").json()["agents"][0].take();
    let local =
        jiff::tz::TimeZone::fixed(jiff::tz::offset(2)).to_datetime(resets_at).strftime("%H:%M").to_string();
    let reason = listed["reason"].as_str().unwrap();
    assert!(reason.starts_with("limit resets at") && reason.ends_with(&local), "{listed}");
    assert_eq!(listed["resets_at"], json!(resets_at));
    w.run(&["send", "--to", &id, "a note"]).ok();
    assert!(w.run(&["queue"]).ok().contains("usage limit to be reset"));
    w.stays("nothing is sent, and there is no second alert", 1500, || {
        first.prompts().is_empty() && errors() == 1
    });
}

#[test]
fn after_the_reset_each_is_told_once_to_go_on_though_the_watcher_was_restarted() {
    let w = World::with_resumable_client();
    let agents = [(); 2].map(|()| w.working_agent("claude"));
    let resets_at = in_seconds(3);
    agents.iter().for_each(|(agent, _)| hit_limit(&w, agent, resets_at));
    w.kill_watcher();
    w.run(&["status"]).ok();
    eventually("both go on", || agents.iter().all(|(agent, _)| told_to_go_on(agent) == 1));
    w.logs_exactly(2, "limit.continued");
    w.logs_exactly(2, "message.confirmed");
    let log = w.log();
    let sent = log.lines().filter(|line| line.contains("limit.continued"));
    let sent: Vec<Timestamp> = sent.map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
    assert!(sent[0] > resets_at && sent[1].duration_since(sent[0]).as_secs() >= 2, "{sent:?}");
    eventually("the limit is over", || w.agents().iter().all(|agent| agent["resets_at"].is_null()));
}

#[test]
fn a_message_that_a_limit_has_held_arrives_after_the_reset() {
    let w = World::with_resumable_client();
    let ((agent, id), resets_at) = (w.working_agent("claude"), in_seconds(3));
    hit_limit(&w, &agent, resets_at);
    w.kill_watcher();
    w.run(&["send", "--to", &id, "a note"]).ok();
    eventually("it arrives", || agent.prompts().concat().contains("a note"));
    assert!(Timestamp::now() > resets_at);
}

#[test]
fn it_is_told_three_times_at_most_without_a_finished_turn() {
    let w = World::with_resumable_client();
    w.write("traits", "slow-turn");
    let (agent, _) = w.working_agent("claude");
    for round in 1..=3 {
        hit_limit(&w, &agent, in_seconds(2));
        eventually("it is told to go on", || {
            told_to_go_on(&agent) == round && w.screen(&agent.pane).contains("Thinking")
        });
    }
    hit_limit(&w, &agent, in_seconds(2));
    eventually("a person is told", || w.read("alerts").contains("after three messages"));
    assert_eq!(told_to_go_on(&agent), 3);
}

#[test]
fn nothing_is_sent_to_a_menu_a_client_that_waits_itself_or_after_another_failure() {
    let w = World::with_resumable_client();
    w.write("off/.claude/settings.json", r#"{"autoContinueAtUsageLimit": false}"#);
    let [at_menu, waits, switched_off, logged_out, plain] =
        ["claude", "claude", "cd ~/off; claude", "claude", "claude"].map(|line| w.working_agent(line).0);
    waits.ask("session_fields", json!({"version": "2.1.358"}));
    logged_out.hook("StopFailure", json!({"error": "authentication_failed"}));
    let resets_at = in_seconds(4);
    hit_limit(&w, &at_menu, resets_at);
    at_menu.ask("session_fields", json!({"waitingFor": "dialog open"}));
    at_menu.show("dialog", "waiting");
    [&waits, &switched_off, &plain].iter().for_each(|agent| hit_limit(&w, agent, resets_at));
    eventually("a person is told of the menu", || w.read("alerts").contains("its menu waits for you"));
    eventually("the one that needs it goes on", || told_to_go_on(&plain) == 1);
    let is_left_alone = |agent: &&Fake| agent.is_untouched() && agent.prompts().is_empty();
    w.stays("the others are left alone", 4000, || {
        [&at_menu, &waits, &switched_off, &logged_out].iter().all(is_left_alone)
    });
}

#[test]
fn our_own_setting_switches_it_off_even_if_it_is_misspelt() {
    for setting in ["continue = false", "contnue = false"] {
        let w = World::with_resumable_client();
        w.configure(&format!("[limits]\n{setting}"));
        let (agent, id) = w.working_agent("claude");
        hit_limit(&w, &agent, in_seconds(2));
        w.run(&["send", "--to", &id, "--wait", "30", "a note"]).ok();
        w.await_pass();
        assert!(told_to_go_on(&agent) == 0 && !w.log().contains("limit.continued"), "{setting}");
    }
}

#[test]
fn the_message_to_go_on_is_withdrawn_once_a_person_has_had_the_agent_go_on() {
    let w = World::with_resumable_client();
    let (agent, _) = w.working_agent("claude");
    w.tmux(&["copy-mode", "-t", &agent.pane]);
    w.write(".claude/settings.json", r#"{"crossSessionInbound": "hold"}"#);
    hit_limit(&w, &agent, in_seconds(2));
    eventually("it is queued", || w.run(&["queue", "--json"]).ok().contains(GO_ON));
    w.stays("it counts as one message", 3100, || w.log().matches("limit.continued").count() <= 1);
    agent.prompt("go on");
    agent.show("busy", "busy");
    eventually("it is withdrawn", || !w.run(&["queue", "--json"]).ok().contains(GO_ON));
    assert_eq!(told_to_go_on(&agent), 0);
}

#[test]
fn a_session_that_was_resumed_meanwhile_has_lost_its_own_wait_and_is_told() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    agent.ask("session_fields", json!({"version": "2.1.358"}));
    hit_limit(&w, &agent, in_seconds(6));
    w.becomes(&agent.pane, "error");
    w.crash(&agent);
    w.run(&["resume", &id]).ok();
    let back = w.running(&id);
    back.ask("session_fields", json!({"version": "2.1.358"}));
    eventually("it is told to go on", || told_to_go_on(&back) == 1);
}

#[test]
fn an_agent_that_retries_says_so() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    agent.prompt("the job");
    agent.show("retrying", "busy");
    eventually("its reason says so", || w.by_id(&id)["reason"] == "retrying a failed request, attempt 5/10");
    assert_eq!(w.by_id(&id)["state"], "working");
}

#[test]
fn nothing_goes_on_after_a_person_has_cancelled_the_wait_or_quit() {
    let w = World::with_resumable_client();
    let [(cancelled, _), (quit, quit_id), (plain, _)] = [(); 3].map(|()| w.working_agent("claude"));
    let resets_at = in_seconds(5);
    hit_limit(&w, &cancelled, resets_at);
    cancelled.ask(
        "transcribe",
        json!({"type": "system", "content": "Automatic continue cancelled · to wait again"}),
    );
    hit_limit(&w, &quit, resets_at);
    w.becomes(&quit.pane, "error");
    quit.exit(0);
    w.ends(&quit_id, "quit");
    let (reopened, _) = w.bring_back("", &quit_id);
    hit_limit(&w, &plain, in_seconds(5));
    eventually("the one that nobody stopped goes on", || told_to_go_on(&plain) == 1);
    w.stays("the others are left alone", 4000, || {
        cancelled.prompts().is_empty() && reopened.prompts().is_empty()
    });
}

#[test]
fn a_persons_retry_lifts_the_hold_and_an_agents_does_not() {
    let w = World::with_resumable_client();
    let ((agent, id), (other, _)) = (w.working_agent("claude"), w.working_agent("claude"));
    hit_limit(&w, &agent, in_seconds(3600));
    w.becomes(&agent.pane, "error");
    w.run(&["send", "--to", &id, "a note"]).ok();
    let message = w.run(&["queue", "--json"]).json()["messages"][0]["id"].take();
    let retry = format!("queue retry {}", message.as_str().unwrap());
    other.run(&format!("supervise {retry}"), "").ok();
    w.stays("it is still held", 500, || agent.prompts().is_empty());
    w.as_person(&retry).ok();
    eventually("it arrives", || agent.prompts().concat().contains("a note"));
}
