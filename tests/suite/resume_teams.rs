//! A teammate rejoins only the lead process that spawned it, and a resumed lead is told of its teammates.

use crate::support::*;

fn teammate<'a>(lead: &Fake<'a>, name: &str) -> (Fake<'a>, String) {
    let mate = lead.mate(Mate::Current, name, "");
    mate.turn("a task", &format!("the words of {name}"));
    let id = mate.agent_id();
    (mate, id)
}

#[test]
fn a_teammate_rejoins_its_living_lead_and_then_goes_with_it() {
    let w = World::with_resumable_client();
    let (lead, _) = w.working_agent("claude");
    let (mate, id) = teammate(&lead, "alpha");
    w.crash(&mate);
    assert_eq!(w.lost(), [&*id]);
    w.run(&["resume", "--all"]).ok();
    let back = w.running(&id);
    assert!(back.start()["flags"].to_string().contains("--lead-verify-key") && !w.has_pane(&mate.pane));
    eventually("it is a member again", || w.members() == [format!("alpha {}", back.pane)]);
    assert_eq!((&w.by_id(&id)["role"], w.agents().len()), (&json!("teammate"), 2));
    w.configure("[teams]\norphan_grace = '100ms'");
    w.kill(lead.pid);
    eventually("it is stopped", || back.is_gone());
    w.logs(&format!("to bring it back: supervise resume {id}"));
}

#[test]
fn without_its_lead_a_teammate_is_not_lost_and_comes_back_solo() {
    let w = World::with_resumable_client();
    let (lead, lead_id) = w.working_agent("claude");
    let (mate, id) = teammate(&lead, "alpha");
    w.crash(&mate);
    w.crash(&lead);
    assert_eq!(w.lost(), [lead_id]);
    assert!(w.run(&["resume", "demo"]).ok().contains("is a solo agent"));
    let (listed, flags) = (w.by_id(&id), w.running(&id).start()["flags"].to_string());
    assert!(
        listed["role"] == "solo" && listed["name"] == "alpha" && !flags.contains("SECRET"),
        "{listed} {flags}"
    );
}

#[test]
fn a_lead_comes_back_beside_a_teammate_that_has_fired_no_hook() {
    let w = World::with_resumable_client();
    let (lead, id) = w.working_agent("claude");
    let _mate = lead.mate(Mate::Current, "alpha", "quiet");
    w.crash(&lead);
    assert!(w.run(&["resume", "--all"]).ok().contains("is back"));
    assert_eq!(w.running(&id).session(), w.record(&id)["session"]["id"]);
}

#[test]
fn a_resumed_lead_is_told_once_what_became_of_its_teammates() {
    let w = World::with_resumable_client();
    let (lead, id) = w.working_agent("claude");
    let ((_stopped, stopped_id), (_kept, _)) = (teammate(&lead, "alpha"), teammate(&lead, "beta"));
    w.crash(&lead);
    w.run(&["stop", &stopped_id]).ok();
    w.run(&["resume", "--all"]).ok();
    let back = w.running(&id);
    eventually("it is told", || back.prompts().len() == 1);
    let told = &back.prompts()[0];
    assert!(told.contains("alpha was stopped. It last said: \"the words of alpha\""), "{told}");
    assert!(told.contains("beta still runs") && w.by_id(&id)["name"] == "project", "{told}");
    w.kill_watcher();
    w.run(&["send", "--to", &id, "--wait", "30", "the next"]).ok();
    assert_eq!(back.prompts().concat().matches("the words of alpha").count(), 1);
    assert_eq!(w.agents().len(), 2);
}

#[test]
fn a_teams_name_means_the_last_teammate_of_each_name_under_its_latest_lead() {
    let w = World::with_resumable_client();
    let [(earlier, _), (lead, _)] = [(); 2].map(|()| w.working_agent("claude"));
    let [.., last] = [(&earlier, "beta"), (&lead, "alpha"), (&lead, "alpha")].map(|(lead, name)| {
        let (mate, id) = teammate(lead, name);
        w.crash(&mate);
        id
    });
    let resumed = w.run(&["resume", "demo", "--dry-run", "--json"]).json();
    let ids: Vec<_> = resumed["results"].as_array().unwrap().iter().map(|entry| &entry["id"]).collect();
    assert_eq!(ids, [&last]);
}

#[test]
fn a_teammate_that_could_not_rejoin_its_living_lead_is_not_lost() {
    let w = World::with_resumable_client();
    let (lead, _) = w.working_agent("claude");
    let mate = lead.mate(Mate::Legacy, "alpha", "");
    mate.turn("a task", "a reply");
    w.crash(&mate);
    assert!(w.lost().is_empty());
}

#[test]
fn a_teammate_whose_lead_has_spawned_another_of_its_name_is_not_lost_and_comes_back_solo() {
    let w = World::with_resumable_client();
    let (lead, _) = w.working_agent("claude");
    let (old, id) = teammate(&lead, "alpha");
    w.run(&["rename", &id, "first"]).ok();
    w.crash(&old);
    let _new = lead.mate(Mate::Current, "alpha", "quiet");
    assert!(w.lost().is_empty());
    assert!(w.run(&["resume", &id]).ok().contains("is a solo agent"));
    assert_eq!(w.by_id(&id)["role"], "solo");
}

#[test]
fn a_teammate_that_was_replaced_is_not_lost_again_with_its_replacement() {
    let w = World::with_resumable_client();
    let (lead, _) = w.working_agent("claude");
    let [_, last] = [(); 2].map(|()| {
        let (mate, id) = teammate(&lead, "alpha");
        w.crash(&mate);
        id
    });
    assert_eq!(w.lost(), [last]);
}

#[test]
fn a_teammate_is_not_replaced_by_one_of_another_name_or_of_another_lead() {
    let w = World::with_resumable_client();
    let [(lead, _), (other, _)] = [(); 2].map(|()| w.working_agent("claude"));
    let (mate, id) = teammate(&lead, "alpha");
    w.crash(&mate);
    let _others = [teammate(&lead, "beta"), teammate(&other, "alpha")];
    assert_eq!(w.lost(), [&*id]);
    w.run(&["resume", "--all"]).ok();
    assert_eq!(w.by_id(&id)["role"], "teammate");
}

#[test]
fn a_lead_that_quit_and_is_reopened_gets_no_message_until_it_has_had_a_prompt() {
    let w = World::with_resumable_client();
    let (lead, id) = w.working_agent("claude");
    let (_mate, session) = (teammate(&lead, "alpha"), lead.session());
    lead.show("busy", "busy");
    w.run(&["send", "--to", &id, "a note"]).ok();
    lead.exit(0);
    w.logs("1 message undelivered");
    let back = w.start_by_hand(&w.shell(), &format!("claude --resume {session}"));
    w.stays("it is only read", 1000, || back.agent_id() == id && back.prompts().is_empty());
    back.prompt("go on");
    back.hook("Stop", json!({}));
    eventually("it gets both", || {
        ["a note", "former teammates"].iter().all(|text| back.prompts().concat().contains(text))
    });
}
