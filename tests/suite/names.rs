//! What agents are called, and the words that pick them.

use crate::support::*;

/// The pane of the one agent that a word means.
fn meant(w: &World, word: &str) -> String {
    let renamed = w.run(&["rename", word, "--clear", "--dry-run", "--json"]).json();
    let id = renamed["id"].as_str().unwrap_or_else(|| panic!("{word}: {renamed}"));
    w.by_id(id)["pane"].as_str().unwrap().into()
}

#[test]
fn a_given_name_comes_before_the_windows_and_that_before_the_folders() {
    let w = World::new();
    let agent = w.claude("status");
    let name = || w.agent(&agent.pane)["name"].take();
    assert_eq!(name(), "project");
    w.tmux(&["rename-window", "-t", &agent.pane, "api"]);
    assert_eq!(name(), "api");
    w.tmux(&["set", "-p", "-t", &agent.pane, "@supervise_name", "by-option"]);
    assert_eq!(name(), "by-option");
    w.run(&["rename", &agent.pane, "by-command"]).ok();
    assert_eq!(name(), "by-command");
    w.run(&["rename", "by-command", "--clear"]).ok();
    assert_eq!(name(), "by-option");
}

#[test]
fn an_agent_keeps_its_name_while_others_come_and_go() {
    let w = World::new();
    let name = |agent: &Fake| w.agent(&agent.pane)["name"].as_str().unwrap().to_owned();
    let first = w.claude("status");
    assert_eq!(name(&first), "project");
    let second = w.claude("status");
    let suffixed = format!("project-{}", &second.agent_id()[..4]);
    assert_eq!([name(&first), name(&second)], ["project", &suffixed]);
    assert_eq!([meant(&w, "project"), meant(&w, &suffixed)], [&*first.pane, &second.pane]);

    w.run(&["stop", "project"]).ok();
    assert_eq!(name(&second), suffixed);
    w.run(&["stop", "project"]).fails("no agent or team");
    assert!(second.is_untouched());
}

#[test]
fn a_lost_agent_keeps_its_name_from_a_newcomer() {
    let w = World::with_resumable_client();
    let (lost, id) = w.working_agent("claude");
    w.crash(&lost);
    eventually("it is lost", || w.lost() == [&*id]);
    let newcomer = w.claude("status");
    assert_eq!(w.agent(&newcomer.pane)["name"], format!("project-{}", &newcomer.agent_id()[..4]));
}

#[test]
fn a_window_that_holds_two_agents_names_neither_anew() {
    let w = World::new();
    let (first, second) = (w.called("api", "status"), w.claude("status"));
    let names = || [&first, &second].map(|agent| w.agent(&agent.pane)["name"].take());
    assert_eq!(names(), ["api", "project"]);
    w.tmux(&["join-pane", "-s", &second.pane, "-t", &first.pane]);
    assert_eq!(names(), ["api", "project"]);
}

#[test]
fn whatever_is_printed_is_a_target() {
    let w = World::new();
    let lead = w.called("api", "status");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let (id, place) = (lead.agent_id(), w.format(&lead.pane, "#S:#I.#P"));
    for word in ["api", &id[..6], &place, &lead.pane] {
        assert_eq!(meant(&w, word), lead.pane, "{word}");
    }
    for word in ["alpha", "alpha@api", "alpha@demo", "@api", "demo"] {
        assert_eq!(meant(&w, word), mate.pane, "{word}");
    }
    w.run(&["stop", &id[..5]]).fails("no agent or team");
    assert_eq!(w.agent(&mate.pane)["team"], "demo");

    // A window that is named after a teammate does not take that word from it.
    let other = w.called("alpha", "status");
    assert_eq!(meant(&w, "alpha"), mate.pane);
    assert_eq!(meant(&w, w.agent(&other.pane)["name"].as_str().unwrap()), other.pane);
}

#[test]
fn a_name_that_would_not_pick_its_agent_is_refused() {
    let w = World::new();
    let (_api, docs) = (w.called("api", "status"), w.called("docs", "status"));
    for name in ["api", "%7", "main:0.0", "@api", "a\x1b[2J", ""] {
        assert_eq!(w.run(&["rename", "docs", name]).code, 1, "{name:?}");
    }
    assert_eq!(w.agent(&docs.pane)["name"], "docs");
}

#[test]
fn a_word_that_two_teammates_were_spawned_under_stays_ambiguous_when_one_is_renamed() {
    let w = World::new();
    let mates = ["one", "two"].map(|lead| w.called(lead, "").mate(Mate::Current, "alpha", ""));
    w.run(&["rename", &mates[0].pane, "beta"]).ok();
    w.run(&["stop", "alpha"]).fails("ambiguous");
    assert!(mates.iter().all(Fake::is_untouched));
}
