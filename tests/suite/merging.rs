//! What a worktree has changed, and its merge.

use crate::support::*;
use crate::worktrees::{left_after, repository, start};

pub const WORK: &str = "echo job >file && echo new >new && git add . && git commit -qm 'The work'";

pub fn in_job(w: &World, commands: &str) {
    w.sh(&format!("cd ~/project-job && {commands}")).ok();
}

/// All that a refusal must leave as it is.
fn state(w: &World) -> String {
    w.sh("git status --porcelain --ignored; git for-each-ref; git worktree list; cat file .env; ls .git | grep -v 'ORIG\\|MSG\\|AUTO'").ok()
}

fn is_landed(w: &World) -> bool {
    w.read("project/new") == "new\n"
        && !w.path("project-job").exists()
        && !w.sh("git branch").ok().contains("job")
}

#[test]
fn changes_are_counted_after_a_turn_and_shown_whole_and_the_repository_is_only_read() {
    let w = repository();
    let (agent, _) = start(&w, "project", "--worktree");
    in_job(
        &w,
        "echo new >new && git add new && git commit -qm new && echo edited >file && printf 'a\\033[2J\\n' >'odd\nname *'",
    );
    in_job(&w, "printf '\\0\\1' >binary && yes | head -c 9000000 >huge && git init -q inner");
    w.sh("echo theirs >file && git commit -qam theirs").ok();
    agent.turn("go", "Done.");
    let expected = json!({"files": 5, "added": 3, "removed": 1, "commits": 1, "conflicts": ["file"]});
    eventually("they are counted", || w.agent(&agent.pane)["changes"] == expected);
    assert!(w.run(&["status"]).ok().contains("5 files +3 -1 [conflicts]"));

    let files = || w.sh("find .git -type f | sort | xargs cksum").ok();
    let (before, diff) = (files(), w.run(&["diff", "job"]).ok());
    assert!(
        ["+new", "+edited", "+a\\u{1b}[2J", "Binary files"].iter().all(|part| diff.contains(part)),
        "{diff}"
    );
    assert!(w.run(&["diff", "job", "--stat"]).ok().contains("odd\\nname *"));
    assert_eq!(before, files());
}

#[test]
fn outside_a_worktree_the_diff_is_what_is_uncommitted_also_before_the_first_commit() {
    let w = World::new();
    w.called("api", "");
    w.run(&["diff", "api"]).fails("not in a git repository");
    w.sh("git init -q && echo first >file").ok();
    assert!(w.run(&["diff", "api"]).ok().contains("+first"));
}

#[test]
fn a_file_that_goes_through_a_filter_is_uncommitted_only_if_it_was_edited() {
    let w = repository();
    w.script("bin/cipher", "touch ~/filtered; tr a-z n-za-m");
    w.sh("git config filter.cipher.clean cipher && git config filter.cipher.smudge cipher").ok();
    w.sh("echo '*.key filter=cipher' >.gitattributes && git add . && git commit -qm filter").ok();
    // With a time that lies ahead, git never trusts the index for this file.
    let write = |word: &str| format!("echo {word} >'a *.key' && touch -t 203701010000 'a *.key'");
    left_after(&w, &format!("{} && {WORK} && {}", write("right"), write("wrong")));
    w.as_person("worktree merge job").fails("uncommitted work: a *.key");
    in_job(&w, "git add . && echo more >more && git add . && git commit -qm more && rm ~/filtered");
    w.as_person("worktree merge job --dry-run").ok();
    in_job(&w, "echo mine >b.key && git add . && git commit -qm b && rm ~/filtered");
    assert!(w.run(&["diff", "job"]).ok().contains("+zvar"));
    assert!(!w.path("filtered").exists(), "only looking has run the filter");
    w.as_person("worktree merge job").ok();
    assert!(is_landed(&w) && w.read("project/a *.key") == "wrong\n");
}

#[test]
fn a_merge_runs_the_hooks_stops_the_agent_and_leaves_other_edits_alone() {
    for (flag, subject) in [("", "Merge branch 'job'"), ("--squash", "The work")] {
        let w = repository();
        let (agent, _) = start(&w, "project", "--worktree");
        in_job(&w, WORK);
        w.script("project/.git/hooks/commit-msg", "touch ~/hooked");
        w.sh("echo 1 >other && git add other && git commit -qnm other && echo mine >other").ok();
        w.as_person(&format!("worktree merge job {flag}")).ok();
        assert!(is_landed(&w) && agent.is_gone() && w.path("hooked").exists());
        assert_eq!(
            w.sh("git log -1 --format=%s; git status --porcelain").ok().trim_end(),
            format!("{subject}\n M other")
        );
    }
}

#[test]
fn a_refused_merge_changes_nothing() {
    for (commands, words) in [
        ("echo theirs >file && git commit -qam theirs", "conflicts with"),
        ("touch ../project-job/draft", "uncommitted work: draft"),
        ("echo mine >file", "in the way: file"),
        ("echo mine >new && echo /new >>.git/info/exclude", "in the way: new"),
        ("touch other && git add other", "staged changes"),
        ("git branch -m renamed", "is gone"),
        ("mkdir new && touch new/.env && git commit -qm x --allow-empty", "in the way: new"),
        (
            "printf '#!/bin/sh\\necho tidy >>new; echo untidy; false' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit",
            "untidy",
        ),
        (
            "printf '#!/bin/sh\\necho not today >&2; false' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit",
            "not today",
        ),
    ] {
        let w = repository();
        let (agent, _) = start(&w, "project", "--worktree");
        in_job(&w, WORK);
        w.sh(commands).ok();
        let before = state(&w);
        w.run(&["worktree", "merge", "job", "--squash"]).fails(words);
        assert!(state(&w) == before && is_alive(agent.pid), "{commands}");
    }
}

#[test]
fn an_agent_in_a_turn_holds_it_and_an_agent_may_only_propose_what_was_shown() {
    let w = repository();
    w.configure("[approvals]\nenabled = true");
    let ((agent, _), other) = (start(&w, "project", "--worktree"), w.called("desk", ""));
    in_job(&w, WORK);
    agent.prompt("more");
    agent.show("busy", "busy");
    w.run(&["worktree", "merge", "job"]).fails("job is working");
    agent.turn("more", "Done.");
    other.run("supervise worktree merge job", "").fails("only propose");
    let propose = || {
        let id = crate::mcp::from(&other, "propose_merge", json!({"worktree": "job"}))["id"].take();
        w.as_person(&format!("approve {}", id.as_str().unwrap())).ok();
        id
    };
    let outdated = propose();
    in_job(&w, "git commit -q --allow-empty -m unseen");
    assert!(
        crate::mcp::from(&other, "execute", json!({"id": outdated}))
            .to_string()
            .contains("other commits than were shown")
    );
    crate::mcp::from(&other, "execute", json!({"id": propose()}));
    assert!(is_landed(&w));
}

#[test]
fn killed_after_any_step_of_gits_it_is_finished_by_a_second_run() {
    for (flag, last) in
        [("--squash", "merge"), ("--squash", "commit"), ("", "merge"), ("", "remove"), ("", "--delete")]
    {
        let w = repository();
        left_after(&w, WORK);
        w.sh("git commit -q --allow-empty -m other").ok();
        let git = find_program("git");
        w.script(
            "killer/git",
            &format!(
                "{} \"$@\"; s=$?; case \" $* \" in *' {last} '*) kill -9 $PPID;; esac; exit $s",
                git.display()
            ),
        );
        assert_ne!(
            w.sh(&format!("PATH=~/killer:$PATH supervise worktree merge job {flag}")).code,
            0,
            "{last}"
        );
        w.sh(&format!("supervise worktree merge job {flag}")).ok();
        assert!(is_landed(&w) && w.sh("git status --porcelain").ok().is_empty(), "{last}");
        assert_eq!(w.sh("git log --format=%s").ok().matches("The work").count(), 1);
    }
}

#[test]
fn a_target_that_is_not_checked_out_is_merged_into_all_the_same() {
    let w = repository();
    left_after(&w, WORK);
    let base = w.sh("git branch --show-current && git checkout -qb elsewhere").ok();
    w.sh("mkdir -p build/hooks && git config core.hooksPath build/hooks").ok();
    w.script("project/build/hooks/pre-commit", "test -e ~/allowed || { echo not yet >&2; false; }");
    w.run(&["worktree", "merge", "job", "--squash"]).fails("not yet");
    w.write("allowed", "");
    w.run(&["worktree", "merge", "job", "--squash"]).ok();
    assert!(!w.path("project/new").exists() && w.sh("git worktree list").ok().lines().count() == 1);
    assert_eq!(w.sh(&format!("git show {}:new", base.trim())).ok().trim(), "new");
}

#[test]
fn a_hook_that_stages_costs_no_edit_and_one_that_rewords_does_not_keep_it_from_finishing() {
    let w = repository();
    left_after(&w, WORK);
    w.sh("echo 1 >other && git add other && git commit -qm other && echo mine >other").ok();
    w.script("project/.git/hooks/pre-commit", "git add -u; false");
    assert_eq!(w.run(&["worktree", "merge", "job", "--squash"]).code, 1);
    assert!(w.read("project/other") == "mine\n" && !w.path("project/new").exists());
    w.sh("git commit -qnm mine").ok();
    w.script("project/.git/hooks/pre-commit", "echo JOB >file; git add file");
    w.run(&["worktree", "merge", "job", "--squash"]).ok();
    assert!(is_landed(&w) && w.read("project/file") == "JOB\n");
}

#[test]
fn the_main_branch_is_never_merged_away() {
    let w = repository();
    w.sh("git branch -M main && git checkout -qb topic && git worktree add -q ../trunk main").ok();
    w.run(&["worktree", "merge", "trunk"]).fails("main branch");
}

#[test]
fn an_agent_that_has_only_gone_into_the_worktree_is_not_stopped() {
    let w = repository();
    left_after(&w, WORK);
    let visitor = w.called("visitor", "status");
    visitor.hook("Stop", json!({"cwd": w.path("project-job")}));
    w.as_person("worktree merge job").fails("has gone into it");
    visitor.hook("Stop", json!({"cwd": w.path("project")}));
    w.as_person("worktree merge job").ok();
    assert!(is_landed(&w) && !visitor.is_gone());
}

#[test]
fn a_file_outside_a_sparse_checkout_is_in_the_diff() {
    let w = repository();
    left_after(&w, "mkdir in out && touch in/a out/b && git add . && git commit -qm two");
    in_job(&w, "git sparse-checkout set --cone in && mkdir out && echo words | tee out/b >out/new");
    let diff = w.run(&["diff", "job", "--stat"]).ok();
    assert!(diff.contains("out/new") && diff.contains("3 files +2 -0"), "{diff}");
}
