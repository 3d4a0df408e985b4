//! A worktree's life, from `new` to `worktree remove`.

use crate::support::*;

fn repository() -> World {
    let w = World::with_resumable_client();
    w.configure("[worktree]\ncopy = ['.env']");
    w.make_repository();
    w.sh("printf '.env\\nbuild/\\n' >.gitignore && git add . && git commit -qm ignore && echo KEY=1 >.env")
        .ok();
    w
}

fn start<'a>(w: &'a World, folder: &str, words: &str) -> (Fake<'a>, Ran) {
    let ran = w.sh(&format!("cd ~/{folder} && supervise new --name job {words}"));
    assert_eq!(ran.code, 0, "{ran:#?}");
    let job = || w.agents().into_iter().find(|agent| agent["name"] == "job" && agent["state"] == "idle");
    eventually("it runs", || job().is_some());
    (w.running(job().unwrap()["id"].as_str().unwrap()), ran)
}

#[test]
fn it_starts_from_its_base_with_copies_and_flags_and_can_be_reopened() {
    let w = repository();
    w.sh("git tag older && echo newer >file && git commit -qam newer").ok();
    w.run(&["new", "--worktree", "job", "--base", "nowhere"]).fails("names no commit");
    w.run(&["new", "--worktree", "job", "--reopen"]).fails("no branch");
    let (agent, _) = start(&w, "project", "--worktree --base older -- --model 'a b;c'");
    assert!(agent.start()["flags"].as_array().unwrap().contains(&json!("a b;c")));
    assert_eq!([w.read("project-job/file"), w.read("project-job/.env")], ["text\n", "KEY=1\n"]);
    assert_eq!(w.run(&["worktree", "--json"]).json()["worktrees"][0]["agents"], json!(["job"]));
    agent.exit(0);

    w.write("project-job/.env", "KEY=2\n");
    w.run(&["new", "--worktree", "job"]).fails("--reopen");
    let (again, _) = start(&w, "project", "--worktree job --reopen");
    assert!(
        again.start()["folder"] == json!(w.path("project-job")) && w.read("project-job/.env") == "KEY=2\n"
    );
}

#[test]
fn it_is_not_removed_while_that_would_lose_anything() {
    let w = repository();
    let (agent, _) = start(&w, "project", "--worktree");
    let remove = || w.run(&["worktree", "remove", "job"]);
    remove().fails("an agent runs in it");
    agent.exit(0);
    let risks = [
        ("touch new", "untracked file", "rm new"),
        ("echo more >>file", "uncommitted", "git commit -qam more"),
        ("true", "1 unmerged commit", "git -C ../project merge -q job"),
        ("echo KEY=2 >.env", "a copied file has changed: .env", "echo KEY=1 >.env"),
    ];
    for (make, saying, mend) in risks {
        w.sh(&format!("cd ~/project-job && {make}")).ok();
        remove().fails(saying);
        w.sh(&format!("cd ~/project-job && {mend}")).ok();
    }
    w.write("project-job/build/out", "");
    assert!(
        w.run(&["worktree", "remove", "job", "--dry-run"]).ok().contains("build/")
            && w.path("project-job").exists()
    );
    assert!(remove().ok().contains("build/") && !w.path("project-job").exists());
}

#[test]
fn a_forced_removal_keeps_unmerged_commits_and_a_worktree_of_the_users_is_not_ours() {
    let w = repository();
    start(&w, "project", "--worktree").0.exit(0);
    w.sh("git worktree add -q ../mine && cd ../project-job && git commit -q --allow-empty -m kept").ok();
    assert_eq!(w.run(&["worktree", "remove", "mine", "--force"]).code, 1);
    w.run(&["worktree", "remove", "job", "--force"]).ok();
    assert!(w.sh("git log -1 job").ok().contains("kept") && w.path("mine/file").exists());
}

#[test]
fn from_a_submodule_the_outer_repository_stays_clean_and_empty_submodules_are_named() {
    let w = repository();
    w.sh("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ../library && git commit -qm sub")
        .ok();
    let (inner, _) = start(&w, "project/library", "--worktree");
    assert_eq!(w.sh("git status --porcelain").ok(), "");
    inner.exit(0);
    let (_, said) = start(&w, "project", "--worktree");
    assert!((said.stdout + &said.stderr).contains("left empty: library"));
}
