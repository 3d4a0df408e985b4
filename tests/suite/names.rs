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
fn a_window_that_holds_two_agents_names_neither_and_they_are_told_apart() {
    let w = World::new();
    let (first, second) = (w.called("api", "status"), w.claude("status"));
    w.tmux(&["join-pane", "-s", &second.pane, "-t", &first.pane]);
    for agent in [&first, &second] {
        let listed = w.agent(&agent.pane);
        let name = listed["name"].as_str().unwrap();
        assert!(name.starts_with("project-"), "{name}");
        assert_eq!(meant(&w, name), agent.pane);
    }
    w.run(&["stop", "project"]).fails("ambiguous");
    assert!(first.is_untouched() && second.is_untouched());
}

#[test]
fn whatever_is_printed_is_a_target_and_an_old_word_keeps_its_meaning() {
    let w = World::new();
    let lead = w.called("api", "status");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let (id, place) = (lead.agent_id(), w.format(&lead.pane, "#S:#I.#P"));
    for word in ["api", "team-lead", "team-lead@demo", &id[..6], &place, &lead.pane] {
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
