//! A dry run changes no file and starts no watcher, however much there is to tidy up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::support::*;

type Tree = BTreeMap<PathBuf, (SystemTime, Vec<u8>)>;

/// Everything under `folder`. A folder's time shows a file that was made and removed again.
fn walk(folder: &Path, tree: &mut Tree) {
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, meta) = (entry.path(), entry.metadata().unwrap());
        // These are the test's own: what `as_person` captured.
        if entry.file_name().to_string_lossy().starts_with("person") {
            continue;
        }
        if meta.is_dir() {
            walk(&path, tree);
        }
        let bytes = if meta.is_file() { std::fs::read(&path).unwrap() } else { Vec::new() };
        tree.insert(path, (meta.modified().unwrap(), bytes));
    }
}

#[track_caller]
fn changes_nothing(w: &World, what: &str, run: impl FnOnce() -> Ran) -> Ran {
    let (mut before, mut after) = (Tree::new(), Tree::new());
    walk(&w.home, &mut before);
    let ran = run();
    walk(&w.home, &mut after);
    let paths = before.keys().chain(after.keys());
    let changed: Vec<_> = paths.filter(|path| before.get(*path) != after.get(*path)).collect();
    assert!(changed.is_empty(), "`{what}` changed {changed:#?}: {ran:#?}");
    ran
}

#[test]
fn no_dry_run_changes_a_file_or_starts_a_watcher() {
    let w = World::with_config("[teams]\norphan_grace = 'never'\n[approvals]\nenabled = true");
    w.make_repository();
    w.script("bin/claude", "touch ~/started");
    let (lead, crashed, solo) = (w.claude(""), w.claude(""), w.claude("status"));
    let orphan = lead.mate(Mate::Current, "alpha", "");
    let message = w.run(&["send", "for nobody"]).ok();
    let proposal = crate::mcp::propose_stop(&w, &solo.pane);
    let request = solo.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    [&lead, &crashed].iter().for_each(|agent| agent.turn("a prompt", "a reply"));
    w.kill_watcher();
    w.kill(lead.pid);
    w.kill(crashed.pid);
    w.write(".claude/supervise/kept/stale", "");
    // A lock that is taken leaves a trace only if its file has to be made.
    std::fs::remove_dir_all(w.path(".claude/supervise/locks")).unwrap();

    let panes = || w.tmux(&["list-panes", "-a", "-F#{pane_id} #{pane_pid} #{@supervise_kept}"]);
    let panes_before = panes();
    let (pane, message) = (&solo.pane, message.trim());
    let dry_runs = [
        (format!("stop {pane} {}", orphan.pane), "would stop"),
        ("cleanup".into(), "would remove"),
        ("resume --all".into(), "would be resumed"),
        ("resume --all --forget".into(), "would be forgotten"),
        (format!("keep {pane} {}", orphan.pane), "would be kept"),
        (format!("keep --clear {pane}"), "would be no longer kept"),
        (format!("secretary {pane}"), "The secretary would be"),
        (format!("rename {pane} other"), "would be called other"),
        (format!("send --as-user --to {pane} hello"), "would be queued"),
        (format!("answer {request} yes"), "would be approved"),
        (format!("interrupt {}", orphan.pane), "not in a turn"),
        ("tmux-setup".into(), "prefix a"),
        ("secretary --clear".into(), "There is no secretary"),
        ("secretary".into(), "There is no secretary"),
        (format!("queue retry {message}"), "would be queued again"),
        (format!("queue drop {message}"), "would be dropped"),
        (format!("approve {request}"), "would be approved"),
        (format!("deny {request}"), "would be denied"),
        (format!("approve {proposal}"), "would be approved"),
        (format!("deny {proposal}"), "would be denied"),
        (
            "new --name next --worktree --prompt go".into(),
            "would start next, in ~/project-next on the branch next",
        ),
    ];
    let refused = [
        (format!("approve {request}"), "neither a person"),
        (format!("approve {proposal}"), "only a person"),
        ("stop nobody".into(), "no agent or team"),
        ("queue drop m0000000000".into(), "there is no message"),
        ("new --worktree a..b".into(), "not a valid name"),
    ];
    for is_damaged in [false, true] {
        if is_damaged {
            w.write(".claude/team-panes.json", "{\"version\": 1, \"teams\": [{");
        }
        for (words, saying) in &dry_runs {
            let said = changes_nothing(&w, words, || w.as_person(&format!("{words} --dry-run"))).ok();
            assert!(said.contains(saying), "`{words}` said: {said}");
        }
        for (words, saying) in &refused {
            changes_nothing(&w, words, || w.sh(&format!("supervise {words} --dry-run"))).fails(saying);
        }
    }
    assert!(w.watcher().is_none() && orphan.is_untouched() && solo.is_untouched());
    eventually("the panes are as they were", || panes() == panes_before);
}
