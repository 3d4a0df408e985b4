//! Which branch a worktree's work goes into, beside remotes, upstreams and other worktrees.

use crate::merging::{WORK, in_job};
use crate::support::*;
use crate::worktrees::{left_after, repository, start};

/// Its main branch follows that of `~/remote`, which has these commands' commits beside.
fn with_remote(commands: &str) -> World {
    let w = repository();
    w.sh("git branch -M main && git clone -q . ../remote && git remote add origin ../remote").ok();
    in_remote(&w, commands);
    w.sh("git branch -qu origin/main").ok();
    w
}

fn in_remote(w: &World, commands: &str) {
    let author = "git config user.name colleague && git config user.email colleague@example.com";
    w.sh(&format!("(cd ~/remote && {author} && {commands}) && git fetch -q origin")).ok();
}

const THEIRS: &str = "echo theirs >theirs && git add . && git commit -qm theirs";

#[test]
fn a_base_that_is_no_local_branch_is_not_merged_into_another() {
    for (base, words) in [
        ("origin/develop", "was never here"),
        ("release", "is no branch"),
        ("origin/develop~0", "is no branch"),
    ] {
        let w = with_remote(&format!("git checkout -qb develop && {THEIRS} && git tag release"));
        start(&w, "project", &format!("--worktree --base {base}")).0.exit(0);
        in_job(&w, WORK);
        w.run(&["worktree", "merge", "job"]).fails(words);
        assert!(w.run(&["diff", "job", "--stat"]).ok().contains("2 files"));
        if base == "origin/develop" {
            w.sh(
                "git checkout -q --detach job && supervise worktree remove --merged && git checkout -q main",
            )
            .ok();
            w.sh("git branch develop origin/develop").ok();
            assert!(w.run(&["worktree", "merge", "job"]).ok().contains("1 commit of job into develop"));
        }
        assert!(!w.path("project/theirs").exists());
    }
}

#[test]
fn a_base_on_a_remote_stands_for_the_local_branch_however_it_is_written() {
    for base in ["origin/HEAD", "refs/remotes/origin/main", "origin/main~1"] {
        let w = with_remote(THEIRS);
        w.sh("git remote set-head origin main").ok();
        start(&w, "project", &format!("--worktree --base {base}")).0.exit(0);
        in_job(&w, WORK);
        assert!(w.run(&["worktree", "merge", "job"]).ok().contains("into main and"), "{base}");
        assert!(w.path("project/new").exists());
    }
}

#[test]
fn a_reopened_branch_is_not_for_whatever_was_checked_out_then() {
    let w = repository();
    w.sh(&format!("git branch -M main && git checkout -qb job && {WORK} && git checkout -qb hotfix main"))
        .ok();
    start(&w, "project", "--worktree job --reopen").0.exit(0);
    w.sh("git checkout -q main").ok();
    assert!(w.run(&["worktree", "merge", "job"]).ok().contains("into main"));
}

#[test]
fn what_was_pulled_from_upstream_is_neither_counted_nor_squashed() {
    let w = with_remote(THEIRS);
    left_after(&w, &format!("{WORK} && git rebase -q origin/main"));
    let stat = w.run(&["diff", "job", "--stat"]).ok();
    assert!(stat.contains("2 files") && stat.contains("1 commit"), "{stat}");
    w.run(&["worktree", "merge", "job", "--squash"]).fails("1 commit of the upstream");
    w.sh("git pull -q --ff-only").ok();
    assert!(w.run(&["worktree", "merge", "job", "--squash"]).ok().contains("1 commit of job"));
}

#[test]
fn what_was_squashed_upstream_is_not_merged_again() {
    let w = with_remote("true");
    left_after(&w, WORK);
    in_remote(&w, &WORK.replace("The work", "A pull request"));
    w.run(&["worktree", "merge", "job"]).fails("has its changes already");
    w.sh("git pull -q --ff-only && git revert --no-edit @").ok();
    assert!(w.run(&["worktree", "merge", "job"]).ok().contains("1 commit of job"));
}

#[test]
fn a_branch_that_its_agent_has_switched_to_is_merged_only_by_name_and_stays() {
    for (words, more) in [("", "true"), ("", "git branch -qd job"), ("job --reopen", "true")] {
        let w = repository();
        w.sh(if words.is_empty() { "git branch develop" } else { "git branch develop && git branch job" })
            .ok();
        start(&w, "project", &format!("--worktree {words}")).0.exit(0);
        in_job(&w, &format!("git checkout -q develop && {WORK} && {more}"));
        w.run(&["worktree", "merge", "project-job"]).fails("not the one that was made for it");
        w.run(&["worktree", "merge", "develop"]).ok();
        assert!(w.path("project/new").exists() && w.sh("git branch").ok().contains("develop"));
    }
}

#[test]
fn a_branch_that_its_agent_has_renamed_is_still_its_own() {
    let w = repository();
    left_after(&w, &format!("git branch -m feature && {WORK}"));
    w.run(&["worktree", "merge", "project-job"]).ok();
    assert!(!w.sh("git branch").ok().contains("feature"));
}

#[test]
fn a_worktree_outlasts_the_one_that_it_was_made_from() {
    let w = repository();
    w.configure("[[repos]]\npath = '~/project'\nlink = ['build']");
    w.write("project/build/out", "built");
    w.sh("git branch -M main && supervise new --name below --worktree && supervise stop below").ok();
    w.sh("cd ../project-below && git commit -q --allow-empty -m below").ok();
    let (agent, _) = start(&w, "project-below", "--worktree");
    let folder = agent.start()["folder"].as_str().unwrap().to_owned();
    agent.exit(0);
    w.sh("git merge -q below && supervise worktree remove below").ok();
    w.sh(&format!("cd {folder} && grep -q built build/out && {WORK}")).ok();
    assert!(w.run(&["worktree", "merge", "job"]).ok().contains("1 commit of job into main"));
}

#[test]
fn a_partial_clone_fetches_what_the_merge_needs() {
    let w = repository();
    w.sh("git branch -M main && seq 20 >list && git add . && git commit -qm list && git config uploadpack.allowFilter true").ok();
    w.sh("cd && mv project remote && git clone -q --filter=blob:none file://$HOME/remote project").ok();
    w.sh("git config user.name me && git config user.email me@example.com").ok();
    left_after(&w, "echo last >>list && git commit -qam last");
    in_remote(&w, "(echo first; seq 20) >list && git commit -qam first");
    w.sh("git checkout -qb elsewhere && git fetch -q origin main:main").ok();
    w.run(&["worktree", "merge", "job"]).ok();
    assert_eq!(w.sh("git show main:list").ok().lines().count(), 22);
}
