//! What cannot come back as it was is refused with its cause, and stays lost.

use crate::support::*;

fn results(ran: &Ran) -> Vec<Value> {
    ran.json()["results"].as_array().unwrap().clone()
}

#[test]
fn each_that_cannot_be_resumed_says_why_and_the_others_go_on() {
    let w = World::with_resumable_client();
    w.write("project/limits.json", "{}");
    w.write("jail", "import os, sys\nos.spawnvp(os.P_WAIT, 'claude', ['claude', '--verbose'])");
    let cases = [
        ("mkdir gone; cd gone; claude", "its folder ~/project/gone is gone"),
        ("claude", "transcript of its session"),
        ("claude", "and the limit is 256 MiB"),
        ("claude", "is damaged"),
        ("claude --settings limits.json", "the file that its flag --settings names is gone"),
        ("claude --new-limit SECRET more", "its flag --new-limit is unknown"),
        ("ANTHROPIC_API_KEY=SECRET claude", "it had ANTHROPIC_API_KEY set"),
        ("python3 ~/jail", "it ran under jail, which may be a sandbox"),
        ("claude", "is back"),
    ];
    let agents = cases.map(|(line, _)| w.working_agent(line));
    let [missing, huge] = [1, 2].map(|n| w.path(&agents[n].0.transcript()));
    agents.iter().for_each(|(agent, _)| w.crash(agent));
    std::fs::remove_file(missing).unwrap();
    std::fs::File::options().write(true).open(huge).unwrap().set_len(500 << 20).unwrap();
    let damaged = format!(".claude/supervise/registry/{}.json", agents[3].1);
    w.write(&damaged, "{\"version\":1,\"id");
    w.sh("rm -r gone limits.json").ok();

    let ran = w.run(&["resume", "--all", "--json"]);
    for ((_, id), (_, cause)) in agents.iter().zip(cases) {
        let result = results(&ran).into_iter().find(|result| result["id"] == **id).unwrap();
        assert!(result["message"].as_str().unwrap().contains(cause), "{result}");
    }
    assert!(ran.code == 1 && !(ran.stdout + &w.log()).contains("SECRET"));
    assert_eq!((w.starts().len(), w.lost().len(), &*w.read(&damaged)), (10, 8, "{\"version\":1,\"id"));
    w.run(&["resume", &agents[7].1]).fails("may be a sandbox");
    w.run(&["resume", "--force", &agents[7].1]).fails("for a person");
    assert!(
        w.as_person(&format!("resume --force {}", agents[7].1)).ok().contains("accepted: it ran under jail")
    );
    w.run(&["resume", "project"]).fails("cannot be resumed");
    w.run(&["resume", "nobody"]).fails("no agent or team");
    w.run(&["resume", "--forget", "--all"]).ok();
    assert!(w.lost().is_empty());
}

#[test]
fn an_empty_transcript_is_not_passed_off_as_a_conversation() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    let transcript = agent.transcript();
    w.crash(&agent);
    w.write(&transcript, "");
    w.run(&["resume", &id]).fails("is empty");
}

#[test]
fn a_run_that_was_not_seen_to_end_or_is_another_hosts_is_not_started_again() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    for (host, why) in [(None, "its end has not been seen"), (Some("elsewhere"), "another host")] {
        let mut record = w.record(&id);
        record["runs"][0]["end"] = Value::Null;
        host.into_iter().for_each(|host| record["runs"][0]["host"] = host.into());
        w.write(&format!(".claude/supervise/registry/{id}.json"), record.to_string());
        w.run(&["resume", &id]).fails(why);
    }
    assert_eq!(w.starts().len(), 1);
}

#[test]
fn a_conversation_that_is_open_outside_tmux_is_not_opened_again() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    let (session, holder) = (agent.session(), w.claude("quiet").spawn("exec sleep 600"));
    w.crash(&agent);
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let status = json!({"pid": holder, "sessionId": session, "startedAt": now, "status": "idle"});
    w.write(&format!(".claude/sessions/{holder}.json"), status.to_string());
    assert!(w.run(&["resume", &id]).ok().contains("has its conversation open"));
    assert_eq!(w.starts().len(), 1);
}

#[test]
fn a_conversation_that_a_person_is_still_starting_is_not_opened_again() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    let session = agent.session();
    w.crash(&agent);
    w.write("traits", "asks-first");
    let shell = w.shell();
    w.type_line(&shell, &format!("claude --resume {session}"));
    w.sees(&shell, "Do you want to proceed?");
    assert!(w.run(&["resume", &id]).ok().contains("has its conversation open"));
    assert_eq!(w.starts().len(), 2);
}

#[test]
fn a_missing_client_and_one_that_has_no_resume_are_named() {
    let w = World::with_resumable_client();
    let ((agent, id), other) = (w.working_agent("claude"), w.start_in(&w.shell(), "", "grok", "quiet"));
    let other_id = other.agent_id();
    w.crash(&agent);
    other.exit(0);
    w.ends(&other_id, "unknown");
    std::fs::remove_file(w.path("bin/claude")).unwrap();
    std::fs::remove_file(w.path("bin/python3")).unwrap();
    w.edit_record(&id, |record| record["launch"]["invocation"]["program"] = json!(w.path("bin/python3")));
    w.run(&["resume", &id, &other_id])
        .fails("its program ~/bin/python3 is gone; claude is not on PATH")
        .fails("cannot be resumed: supervise knows no way");
}

#[test]
fn a_client_that_gives_up_is_no_success_and_the_agent_stays_lost_as_it_was() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude --append-system-prompt TOPSECRET");
    w.crash(&agent);
    let (before, panes) = (w.record(&id), w.tmux(&["list-panes", "-aF", "#D"]));
    w.write("traits", "gives-up");
    let ran = w.run(&["resume", &id]).fails("ended as it started: No conversation found");
    assert!(!(ran.stderr + &w.log()).contains("TOPSECRET"));
    assert_eq!((w.lost(), w.tmux(&["list-panes", "-aF", "#D"])), (vec![id.clone()], panes));
    assert_eq!(
        [&w.record(&id)["launch"], &w.record(&id)["session"]],
        [&before["launch"], &before["session"]]
    );
    w.write("traits", "");
    w.run(&["resume", "--all"]).ok();
    assert!(w.alerts().iter().filter(|alert| alert["state"] == "exited").count() <= 1);
}

#[test]
fn nothing_is_resumed_from_inside_a_sandbox() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    w.sh(&format!("SANDBOX_RUNTIME=1 supervise resume {id}")).fails("sandbox");
    assert_eq!((w.starts().len(), w.lost()), (1, vec![id]));
}

#[test]
fn a_start_up_dialog_is_reported_as_waiting_and_gets_no_key() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    w.run(&["send", "--to", &id, "a note"]).ok();
    w.write("traits", "asks-first");
    for _ in 0..2 {
        let ran = w.run(&["resume", &id, "--json"]);
        assert_eq!((ran.code, &results(&ran)[0]["outcome"]), (1, &json!("waiting")));
    }
    let asking = w.running(&id);
    assert!(w.by_id(&id)["state"] == "waiting" && asking.is_untouched() && w.starts().len() == 2);
    asking.exit(1);
    eventually("turned away, it is lost again", || w.lost() == [&*id]);
}

#[test]
fn on_a_full_disk_nothing_is_started_and_nothing_is_lost() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    w.sh(&format!("ulimit -f 0; supervise resume {id}")).fails("cannot write");
    assert_eq!((w.starts().len(), w.lost()), (1, vec![id.clone()]));
    w.run(&["resume", &id]).ok();
}
