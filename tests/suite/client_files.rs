//! A client that a file of the user's describes.

use crate::support::*;

const FILE: &str = ".config/supervise/clients/toy.toml";
const TITLES: &str =
    "program = \"toy\"\n[title]\nworking = \"^busy\"\nwaiting = \"^asks\"\nidle = \"^ready\"\n";

/// Each line that is typed to it becomes its title.
fn start_toy(w: &World) -> String {
    w.script("bin/toy", r#"while printf '\033]2;%s\007' "${line:-ready}"; read -r line; do :; done"#);
    let pane = w.shell();
    w.type_line(&pane, "toy");
    eventually("it has set its title", || w.format(&pane, "#{pane_title}") == "ready");
    pane
}

#[test]
fn the_least_file_gives_states_however_it_was_saved() {
    let w = World::new();
    let pane = start_toy(&w);
    assert_eq!(w.agents().len(), 0);
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain(TITLES.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{}", TITLES.replace('\n', "\r\n")).into_bytes(), utf16, TITLES.into()] {
        w.write(FILE, saved);
        w.becomes(&pane, "idle");
    }
    for (line, state) in [("busy", "working"), ("ready", "done"), ("asks", "waiting")] {
        w.type_line(&pane, line);
        w.becomes(&pane, state);
    }
    assert_eq!(w.agent(&pane)["client"], "toy");
    let why = w.run(&["explain", "--json", &pane]).json()["why"].to_string();
    assert!(why.contains("`waiting = '^asks'` (toy.toml, line 4)"), "{why}");
    assert!(
        w.run(&["doctor", "--json"])
            .stdout
            .contains("toy.toml gives states by title; no messages; no resume")
    );
    w.run(&["interrupt", &pane]).fails("dialog");
    w.run(&["send", "--to", &pane, "hello"]).fails("no [input]");
    w.run(&["new", "toy", "--prompt", "hello"]).fails("no [input]");
    assert!(w.run(&["explain", &pane]).ok().contains("No prompt reaches it"));
}

#[test]
fn a_bad_file_is_named_with_its_line_and_costs_no_other_client() {
    let w = World::new();
    let (claude, pane) = (w.claude("status"), start_toy(&w));
    w.write(FILE, TITLES);
    w.write(".config/supervise/clients/bad.toml", TITLES.replace("^asks", "(asks"));
    w.write(".config/supervise/clients/claude.toml", TITLES);
    w.becomes(&pane, "idle");
    w.becomes(&claude.pane, "idle");
    let problems = w.run(&["status", "--json"]).json()["problems"].to_string();
    assert!(problems.contains("bad.toml, line 4") && problems.contains("claude is built in"), "{problems}");
    w.run(&["new", "bad"]).fails("bad.toml, line 4");
    w.write(".config/supervise/clients/mine.toml", TITLES.replace("toy", "codex"));
    w.run(&["new", "mine"]).fails("codex is built in");
}

#[test]
fn its_hooks_may_be_named_from_home_and_an_uninstall_tells_of_those_that_it_cannot_find() {
    let w = World::new();
    let qwen = std::fs::read_to_string("src/clients/described/shipped/qwen.toml").unwrap();
    let file = qwen.replace("qwen", "toy").replace("\"settings.json\"", "\"~/elsewhere/hooks.json\"");
    w.write(FILE, &file);
    w.run(&["install", "toy"]).ok();
    assert!(w.read("elsewhere/hooks.json").contains("supervise"));
    w.write(FILE, format!("typo\n{file}"));
    w.run(&["uninstall"]).fails("stay until its file is mended");
}

#[test]
fn new_gives_it_its_variables_and_a_message_goes_only_into_its_empty_box() {
    let w = World::new();
    let body = "import os, readline\nwhile True:\n    line = input(os.environ['MARK'] + ' ')\n    print(line, file=open('heard', 'a'))\n    print('Heard:', line)";
    w.write("bin/toy", format!("#!/usr/bin/env python3\n{body}\n"));
    w.sh("chmod +x ~/bin/toy").ok();
    w.write(FILE, "program = 'toy'\nvariables = { MARK = 'toy>' }\n[screen]\nidle = '^toy>.*\\z'\n[input]\nline = '^toy>(.*)'\n");
    let started = w.run(&["new", "toy", "--json", "--prompt", "the first task"]).json();
    let pane = started["pane"].as_str().unwrap();
    eventually("it hears its task", || w.read("project/heard") == "the first task \n");
    w.tmux(&["send-keys", "-t", pane, "a draft"]);
    w.sees(pane, "a draft");
    w.run(&["send", "--to", pane, "the second"]).ok();
    eventually("the draft holds it up", || {
        w.run(&["queue", "--json"]).stdout.contains("clear the input box")
    });
    w.tmux(&["send-keys", "-t", pane, "C-u"]);
    eventually("it hears the second", || w.read("project/heard").ends_with("the second [end]\n"));
    assert_eq!(w.read("project/heard").lines().count(), 2);
}
