//! What a person meets first at a shell: completion, short forms, and the first install.

use crate::support::*;

const CONFIG: &str = ".config/supervise/config.toml";

#[test]
fn each_shell_completes_live_names() {
    let w = World::with_config("[approvals]\nenabled = true");
    w.make_repository();
    w.sh("git worktree add -q ../cart").ok();
    let (lead, docs) = (w.called("api", "status"), w.called("docs", "status"));
    let _mate = lead.mate(Mate::Current, "alpha", "status");
    let request = docs.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    let message = w.run(&["send", "--to", "docs", "later"]).ok().trim().to_owned();
    const FOR_BASH_3: &str = r#"eval "$(supervise completions bash)""#;
    let shells = [
        (
            "bash --norc",
            if cfg!(target_os = "macos") { FOR_BASH_3 } else { "source <(supervise completions bash)" },
        ),
        ("zsh -f", "autoload compinit; compinit -uD; source <(supervise completions zsh)"),
        ("fish -N", "supervise completions fish | source"),
    ];
    for (shell, load) in shells {
        if w.sh(&format!("command -v {}", shell.split(' ').next().unwrap())).code != 0 {
            skip(&format!("{shell} is not installed"));
            continue;
        }
        let pane = w.pane(&format!("cd ~/project; exec {shell}"));
        w.type_line(&pane, &format!("{load}; echo LOAD''ED"));
        w.sees(&pane, "LOADED");
        let lines = [
            ("las", "last"),
            ("last do", "last docs"),
            ("ask alpha@", "ask alpha@api"),
            ("stop @", "stop @api"),
            (&format!("approve {}", &request[..request.len() - 2]), &format!("approve {request}")),
            ("queue drop ", &format!("queue drop {message}")),
            ("worktree merge c", "worktree merge cart"),
            ("new --folder ../ca", "new --folder ../cart/"),
        ];
        for (typed, whole) in lines {
            w.tmux(&["send-keys", "-t", &pane, "C-u", &format!("supervise {typed}"), "Tab"]);
            w.sees(&pane, &format!("supervise {whole}"));
        }
    }
}

#[test]
fn status_lists_only_its_targets_and_a_team_with_its_lead() {
    let w = World::new();
    let lead = w.called("api", "status");
    let _others = (lead.mate(Mate::Current, "alpha", "status"), w.called("docs", "status"));
    let listed = |target| w.run(&["status", "--json", target]).json()["agents"].as_array().unwrap().len();
    assert_eq!(["docs", "@api", "api"].map(listed), [1, 2, 1]);
    w.run(&["status", "nobody"]).fails("nobody");
}

#[test]
fn send_takes_a_name_and_piped_text_is_added_or_mentioned() {
    let w = World::new();
    let agent = w.called("api", "status");
    w.write("diff", "the diff");
    assert_eq!(w.sh("supervise send api 'review this' - <~/diff").stderr, "");
    eventually("it has both, unframed", || agent.prompts() == ["review this\n\nthe diff"]);
    assert!(w.sh("supervise send --dry-run api hello <~/diff").stderr.contains("standard input is not sent"));
    w.sh("supervise send --to api two words").fails("one argument");

    w.run(&["secretary", "api"]).ok();
    agent.exit(0);
    eventually("it says so", || {
        w.run(&["send", "--dry-run", "hello"]).stderr.contains("secretary is not running")
    });
}

#[test]
fn install_writes_a_first_configuration_and_offers_approvals_only_at_a_terminal() {
    let w = World::new();
    _ = std::fs::remove_file(w.path(CONFIG));
    assert!(!w.run(&["install"]).ok().contains("[y/N]") && w.read(CONFIG).contains("# [approvals]"));
    w.run(&["uninstall"]).ok();
    assert!(!w.path(CONFIG).exists());

    for own in ["", "[sleep]\nafter = '2h' # mine"] {
        if !own.is_empty() {
            w.configure(own);
        }
        let pane = w.pane("supervise install; sleep 600");
        w.sees(&pane, "[y/N]");
        w.type_line(&pane, "y");
        w.sees(&pane, "What next");
        assert!(
            w.read(CONFIG).starts_with(own) && w.read(CONFIG).contains("\n[approvals]\nenabled = true\n")
        );
        assert_eq!(w.run(&["status"]).stderr, "");
        w.run(&["uninstall"]).ok();
        assert!(w.path(CONFIG).exists());
    }
}
