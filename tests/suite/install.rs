use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

fn parse(text: &str) -> Value {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap()
}

fn claude_command(w: &World) -> String {
    format!("[ ! -x '{0}' ] || exec '{0}' hook", w.path("bin/supervise").display())
}

fn commands(settings: &Value, event: &str) -> Vec<String> {
    let hooks = settings["hooks"][event]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| group["hooks"].as_array().unwrap());
    hooks.map(|hook| hook["command"].as_str().unwrap().into()).collect()
}

#[test]
fn uninstall_gives_back_the_bytes_of_any_layout_and_a_second_install_changes_nothing() {
    let w = World::new();
    let theirs = r#"{"hooks": [{"type": "command", "command": "echo supervise hook"}]}"#;
    for original in [
        String::new(),
        "{ }".into(),
        "{\n}\n".into(),
        r#"{"z":1e2,"a":"\u00e9"}"#.into(),
        "\u{feff}{\r\n\t\"z\": 1,\r\n\t\"hooks\": { }\r\n}".into(),
        format!(
            "{{\n    \"hooks\" : {{\n        \"Stop\": [\n        ],\n        \"SessionStart\": [ {theirs} ]\n    }},\n\n    \"名\": []\n}}\n"
        ),
    ] {
        w.write(SETTINGS, &original);
        w.run(&["install", "--dry-run"]).ok();
        assert_eq!(w.read(SETTINGS), original);
        let first = w.run(&["install"]);
        let installed = w.read(SETTINGS);
        assert_eq!(commands(&parse(&installed), "Stop"), [claude_command(&w)]);
        assert_eq!(
            (first.stderr.contains("byte order mark"), installed.starts_with('\u{feff}')),
            (original.starts_with('\u{feff}'), original.starts_with('\u{feff}'))
        );
        assert_eq!(installed.contains(theirs), original.contains(theirs));
        assert!(!original.contains("\r\n") || !installed.replace("\r\n", "").contains('\n'));
        assert!(w.run(&["install"]).ok().contains("already") && w.read(SETTINGS) == installed);
        w.run(&["uninstall"]).ok();
        assert_eq!(w.read(SETTINGS), original);
    }
}

#[test]
fn what_the_user_adds_after_an_install_outlives_the_uninstall() {
    let w = World::new();
    w.run(&["install"]).ok();
    let mut settings = parse(&w.read(SETTINGS));
    settings["model"] = json!("mine");
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "mine"}));
    w.write(SETTINGS, format!("{settings:#}"));
    w.run(&["uninstall"]).ok();
    assert_eq!(
        parse(&w.read(SETTINGS)),
        json!({"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}, "model": "mine"})
    );
}

#[test]
fn a_file_that_does_not_parse_is_refused_with_its_line_and_column() {
    let w = World::new();
    for broken in ["{\n\"a\": 1,}", "{\n// note\n}", "{\n\"permissions\": {\"deny\": ["] {
        w.write(SETTINGS, broken);
        for command in ["install", "uninstall"] {
            w.run(&[command]).fails("settings.json is not valid JSON").fails("line 2 column");
        }
        assert_eq!(w.read(SETTINGS), broken);
    }
    w.write(SETTINGS, r#"{"hooks": {"Stop": "x"}}"#);
    w.run(&["install"]).fails("is not a list");
}

#[test]
fn a_symlink_and_a_mode_stay() {
    let w = World::new();
    w.write("dotfiles/settings.json", "{}");
    w.write(".claude/other", "");
    std::fs::set_permissions(w.path("dotfiles/settings.json"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("../dotfiles/settings.json", w.path(SETTINGS)).unwrap();
    w.run(&["install"]).ok();
    assert!(w.path(SETTINGS).is_symlink() && w.read("dotfiles/settings.json").contains("hook"));
    assert_eq!(w.path(SETTINGS).metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_command_survives_an_upgrade_and_a_new_path_replaces_the_old() {
    let w = World::new();
    w.run(&["install"]).ok();
    w.sh(&format!("cd; mkdir v1 \"it's here\"; cp {} v1/; ln -s ../v1/supervise \"it's here\"/; \"./it's here/supervise\" install", binary().display())).ok();
    w.sh("cd; mv v1 v2; ln -sf ../v2/supervise \"it's here\"/").ok();
    let [command] = &commands(&parse(&w.read(SETTINGS)), "SessionStart")[..] else {
        panic!("one entry per event")
    };
    w.sh(command).ok();
    assert!(command.contains("here") && w.log().contains("payload is empty"));
}

#[test]
fn project_and_config_dir_choose_the_file_and_advice_follows_the_settings() {
    let w = World::new();
    let advice = w.run(&["install", "--project"]).ok();
    assert!(advice.contains("teams are off") && advice.contains("teammateMode is not set"));
    w.write(
        "account/settings.json",
        r#"{"teammateMode": "tmux", "env": {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}}"#,
    );
    assert!(!w.sh("CLAUDE_CONFIG_DIR=~/account supervise install").ok().contains("note"));
    assert!(
        w.read("account/settings.json").contains("hook")
            && w.read("project/.claude/settings.json").contains("hook")
    );
    w.run(&["uninstall", "--project"]).ok();
    assert!(!w.path(SETTINGS).exists() && !w.path("project/.claude/settings.json").exists());
}

#[test]
fn every_client_that_is_found_is_wired_and_unwired() {
    let w = World::new();
    let files = [
        ".codex/hooks.json",
        ".copilot/hooks/supervise.json",
        ".gemini/settings.json",
        ".config/opencode/plugins/supervise.js",
        ".cursor/hooks.json",
        ".gemini/config/hooks.json",
        ".grok/hooks/supervise.json",
        ".config/muse/settings.json",
    ];
    w.sh("cd; mkdir -p .codex .copilot .gemini/antigravity-cli .config/opencode .cursor .grok .config/muse")
        .ok();
    w.run(&["install"]).ok();
    assert!(files.iter().all(|file| w.read(file).contains(&*w.path("bin/supervise").to_string_lossy())));
    assert_eq!(w.run(&["install"]).ok().matches("already").count(), 9);
    w.run(&["uninstall"]).ok();
    assert!(files.iter().all(|file| !w.path(file).exists()));
}

#[test]
fn the_plugin_offers_the_same_hooks_and_says_when_the_binary_is_missing() {
    let w = World::new();
    w.run(&["install"]).ok();
    let command = "\"${CLAUDE_PLUGIN_ROOT}/hooks/supervise\" hook";
    let installed =
        w.read(SETTINGS).replace(&json!(claude_command(&w)).to_string(), &json!(command).to_string());
    assert_eq!(parse(include_str!("../../hooks/hooks.json"))["hooks"], parse(&installed)["hooks"]);
    let plugin =
        format!("export CLAUDE_PLUGIN_ROOT='{}'; {command}", std::env::current_dir().unwrap().display());
    let agent = w.claude("");
    agent.run(&plugin, r#"{"hook_event_name": "Stop"}"#).ok();
    assert_eq!(w.agent(&agent.pane)["state"], "done");
    let without = |event: &str| {
        agent.run(&format!("PATH=/usr/bin:/bin; {plugin}"), &json!({"hook_event_name": event}).to_string())
    };
    if !["/usr/local/bin", "/opt/homebrew/bin"]
        .iter()
        .any(|folder| std::path::Path::new(folder).join("supervise").exists())
    {
        assert!(without("SessionStart").json()["systemMessage"].as_str().unwrap().contains("not installed"));
    }
    assert_eq!(without("Stop").ok(), "");
}

#[test]
fn only_events_that_the_oldest_supported_client_knows_are_installed() {
    let known = "PreToolUse PostToolUse PostToolUseFailure Notification UserPromptSubmit SessionStart SessionEnd Stop StopFailure \
                 SubagentStart SubagentStop PreCompact PostCompact PermissionRequest PermissionDenied TeammateIdle";
    let plugin = parse(include_str!("../../hooks/hooks.json"));
    assert!(
        plugin["hooks"]
            .as_object()
            .unwrap()
            .keys()
            .all(|event| known.split_whitespace().any(|name| name == event))
    );
}

#[test]
fn uninstall_names_the_hooks_that_remain_elsewhere() {
    let w = World::new();
    w.write(SETTINGS, r#"{"enabledPlugins": {"supervise@supervise": true}}"#);
    w.run(&["install", "--project"]).ok();
    let said = w.run(&["uninstall"]).ok();
    assert!(said.contains("supervise uninstall --project") && said.contains("plugin uninstall"), "{said}");
}

/// Every hook command in a client's file.
fn all_commands(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if let Some(command) = fields.get("command") => {
            vec![command.as_str().unwrap().into()]
        }
        Value::Object(fields) => fields.values().flat_map(all_commands).collect(),
        Value::Array(items) => items.iter().flat_map(all_commands).collect(),
        _ => Vec::new(),
    }
}

/// Takes the guards out of a file, which leaves it as it is in format 1.
fn make_old(w: &World, file: &str) -> String {
    let test = format!("[ ! -x '{}' ] || exec ", w.path("bin/supervise").display());
    let old = w.read(file).replace(" 2>/dev/null || true", "").replace(&test, "");
    let old = old.split("export default").next().unwrap();
    w.write(file, old);
    old.into()
}

#[test]
fn with_the_binary_missing_every_hook_that_could_block_succeeds_in_silence() {
    let w = World::new();
    w.sh("ln -s ~/bin/supervise . && ./supervise install claude gemini antigravity cursor grok muse").ok();
    std::fs::remove_file(w.path("project/supervise")).unwrap();
    let files = ".claude/settings.json .gemini/settings.json .gemini/config/hooks.json .cursor/hooks.json \
        .grok/hooks/supervise.json .config/muse/settings.json";
    for file in files.split(' ') {
        let commands = all_commands(&parse(&w.read(file)));
        assert!(!commands.is_empty());
        for (shell, command) in commands.iter().flat_map(|command| [("sh", command), ("bash", command)]) {
            let ran = feed(w.command(shell).args(["-c", command]), b"{}");
            assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""), "{command}");
        }
    }
    let report = w.run(&["doctor"]).stdout;
    assert_eq!(report.matches("which cannot be run").count(), 5, "{report}");
}

#[test]
fn an_old_form_that_can_block_is_reported_and_updated_and_either_form_uninstalls() {
    for (target, file) in [
        ("gemini", ".gemini/settings.json"),
        ("grok", ".grok/hooks/supervise.json"),
        ("opencode", ".config/opencode/plugins/supervise.js"),
        ("--project", "project/.claude/settings.json"),
    ] {
        let w = World::new();
        w.run(&["install", "claude"]).ok();
        for is_updated in [true, false] {
            w.run(&["install", target]).ok();
            let (current, _) = (w.read(file), make_old(&w, file));
            w.run(&["doctor"]).fails("in an old form").fails(&format!("fix: supervise install {target}"));
            if is_updated {
                w.run(&["install", target]).ok();
                assert_eq!(w.read(file), current);
                w.run(&["doctor"]).ok();
            }
            w.run(&["uninstall", target]).ok();
            assert!(!w.path(file).exists());
        }
    }
}

#[test]
fn an_old_form_that_does_not_block_stays_as_it_is() {
    let w = World::new();
    w.run(&["install", "claude", "codex", "copilot"]).ok();
    let files = [SETTINGS, ".codex/hooks.json", ".copilot/hooks/supervise.json"];
    let old = files.map(|file| make_old(&w, file));
    assert_eq!(w.run(&["install"]).ok().matches("already").count(), 3);
    assert_eq!(files.map(|file| w.read(file)), old);
    w.run(&["doctor"]).ok();
}

#[test]
fn geminis_comments_outlive_install_and_uninstall() {
    let (w, file) = (World::new(), ".gemini/settings.json");
    w.run(&["install", "claude"]).ok();
    for original in [
        "// mine\n{\n  /* a, b */ \"url\": \"http://a\" // 秘, last\n}\n",
        "{\n  // mine\n}",
        "{\"hooks\": {\n  \"AfterTool\": [ // mine\n  ]\n}}",
    ] {
        w.write(file, original);
        w.run(&["install", "gemini"]).ok();
        assert!(w.read(file).contains("// mine") && w.read(file).matches("hook gemini").count() == 6);
        assert!(w.run(&["doctor"]).ok().contains("our hooks are in ~/.gemini"));
        w.run(&["uninstall", "gemini"]).ok();
        assert_eq!(w.read(file), original);
    }
    w.write(file, "{\"a\": 1}");
    w.run(&["install", "gemini"]).ok();
    w.write(file, w.read(file).replacen(",", ", // later, mine\n", 1));
    w.run(&["uninstall", "gemini"]).ok();
    assert_eq!(w.read(file), "{\"a\": 1 // later, mine\n}");
}

#[test]
fn the_opencode_plugin_has_the_default_export_that_each_version_asks_for() {
    let w = World::new();
    w.run(&["install", "opencode"]).ok();
    let plugin = w.read(".config/opencode/plugins/supervise.js");
    let (_, export) = plugin.split_once("export default").unwrap();
    assert!(["id:", "server:", "setup("].iter().all(|part| export.contains(part)), "{export}");
}
