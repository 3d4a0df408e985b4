//! What users have stored must open whole in every later release. The samples are never edited, only added to.

use crate::support::*;

#[test]
fn the_files_of_format_1_open_whole() {
    let w = World::new();
    let samples = std::path::absolute("tests/formats/1").unwrap();
    w.sh(&format!(
        "cp -R '{}' ~/.claude && chmod -R u+w ~/.claude && mv ~/.claude/config.toml ~/.config/supervise",
        samples.display()
    ))
    .ok();
    let column = |list: &Value, field: &str| {
        let mut values: Vec<String> =
            list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect();
        values.sort();
        values
    };
    let status = w.run(&["status", "--json"]);
    assert_eq!(column(&status.json()["agents"], "name"), ["alpha", "秘書"]);
    assert!(!status.stderr.contains("config.toml"), "{status:?}");
    assert_eq!(
        column(&w.run(&["queue", "--json"]).json()["messages"], "text"),
        ["for an agent", "from a script", "from send"]
    );
    assert!(w.run(&["secretary"]).ok().contains("desk (%5"));
    assert!(w.run(&["log", "--json", "--team", "demo"]).ok().contains("its process is tied to this lead"));
    w.as_person("approve p01234567").fails("is done");

    assert!(
        w.run(&["uninstall"]).ok().contains("hooks removed")
            && !w.read(".claude/settings.json").contains("supervise")
    );
    ["by-name.sh", "by-path.sh"]
        .iter()
        .for_each(|name| w.write(&format!(".claude/hooks/{name}"), "jq .tool_name"));
    assert!(w.run(&["audit"]).ok().contains("2 left out on purpose"));
    assert_eq!(
        w.read(".claude/team-panes.json"),
        std::fs::read_to_string(samples.join("team-panes.json")).unwrap()
    );
}
