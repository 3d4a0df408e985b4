use crate::support::*;

#[test]
fn every_kind_of_term_selects_and_all_terms_must_hold() {
    let w = World::new();
    let lead = w.claude("");
    let (alpha, shell) = (lead.mate(Mate::Current, "alpha", ""), w.shell());
    alpha.ask("screen", "dialog");
    w.becomes(&alpha.pane, "waiting");
    w.type_line(&shell, "cd ~/bin; printf '\\033]2;Build;log\\007done%s\\n' 秘");
    w.sees(&shell, "done");
    let panes = |selector: &str| {
        let found = w.run(&["find", selector, "--json"]).json();
        found["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["pane"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    for selector in
        ["name:alpha", "name:al*@demo", "team:demo; state:waiting", "client:claude;text:TO PROCEED"]
    {
        assert_eq!(panes(selector), [&*alpha.pane], "{selector}");
    }
    for selector in [r"title:build\;log", "cwd:~/bin", "text:done"] {
        eventually(selector, || panes(selector) == [&*shell]);
    }
    assert!(panes("name:alp").is_empty() && panes("name:alpha;state:idle").is_empty());
    let cut = w.run(&["find", "team:demo;max_results=1", "--json"]).json();
    assert_eq!(
        (&cut["found_count"], &cut["returned_count"], &cut["truncated"]),
        (&json!(2), &json!(1), &json!(true))
    );
    assert!(
        cut["results"][0]["width"] == 120 && cut["results"][0]["place"].is_string() && alpha.is_untouched()
    );
    for bad in ["", "alpha", "colour:red", "name:", "state:busy", "max_results=0"] {
        let ran = w.run(&["find", bad]);
        assert!(
            ran.code == 2 && ran.stderr.contains("name, team, state, client, title, cwd and text"),
            "{ran:?}"
        );
    }
}
