//! A worktree's life, from `new` to `worktree remove`.

use crate::support::*;

pub fn repository() -> World {
    let w = World::with_resumable_client();
    w.configure("[worktree]\ncopy = ['.env']");
    w.make_repository();
    w.sh("printf '.env\\nbuild/\\n' >.gitignore && git add . && git commit -qm ignore && echo KEY=1 >.env")
        .ok();
    w
}

pub fn start<'a>(w: &'a World, folder: &str, words: &str) -> (Fake<'a>, Ran) {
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
fn a_forced_removal_keeps_unmerged_commits_and_a_worktree_of_the_users_goes_only_by_name() {
    let w = repository();
    start(&w, "project", "--worktree").0.exit(0);
    w.sh("git worktree add -q ../mine && cd ../project-job && git commit -q --allow-empty -m kept").ok();
    assert!(w.run(&["worktree", "list"]).ok().contains("not made by new"));
    w.run(&["worktree", "remove", "--merged"]).ok();
    w.run(&["worktree", "remove", "job", "--force"]).ok();
    assert!(w.sh("git log -1 job").ok().contains("kept") && w.path("mine/file").exists());
    w.run(&["worktree", "remove", "mine"]).ok();
    assert!(!w.path("mine").exists() && w.sh("git branch").ok().contains("mine"));
}

#[test]
fn from_a_submodule_the_outer_repository_stays_clean_and_empty_submodules_are_named() {
    let w = with_submodule();
    let (inner, _) = start(&w, "project/library", "--worktree");
    assert_eq!(w.sh("git status --porcelain").ok(), "");
    inner.exit(0);
    let (_, said) = start(&w, "project", "--worktree");
    assert!((said.stdout + &said.stderr).contains("left empty: library"));
}

/// A worktree whose agent has left, after these commands have run in it.
pub fn left_after(w: &World, commands: &str) {
    start(w, "project", "--worktree").0.exit(0);
    w.sh(&format!("cd ~/project-job && {commands}")).ok();
}

/// Removes it, and shows that a dry run has said the same.
fn remove_as_foretold(w: &World, flags: &str) -> Value {
    let remove = |more: &str| w.sh(&format!("supervise worktree remove job --json {flags} {more}")).json();
    let (foretold, done) = (remove("--dry-run"), remove(""));
    for key in ["kept", "rescued", "branch_deleted"] {
        assert_eq!(foretold[key], done[key], "{key}");
    }
    assert!(!w.path("project-job").exists());
    done
}

const FILL: &str = "git -c protocol.file.allow=always submodule -q update --init";
const COMMIT: &str = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m";

fn with_submodule() -> World {
    let w = repository();
    w.sh("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ../library && git commit -qm sub")
        .ok();
    w
}

#[test]
fn work_that_git_status_does_not_show_holds_it() {
    let w = with_submodule();
    left_after(&w, "true");
    let risks = [
        ("git worktree add -q -b inner build/inner", "another worktree", "git worktree remove build/inner"),
        (
            "git clone -q . build/clone && touch build/clone/draft",
            "uncommitted files: build/clone",
            "rm build/clone/draft",
        ),
        (&format!("cd build/clone && {COMMIT} unpushed"), "build/clone has commits", "rm -rf build"),
        ("git update-index --skip-worktree file && echo x >>file", "1 uncommitted", "git show :file >file"),
        (
            "git update-index --assume-unchanged .gitignore && echo x >>.gitignore",
            "1 uncommitted",
            "git show :.gitignore >.gitignore",
        ),
        ("touch library/draft", "1 uncommitted", "rm library/draft"),
        ("git worktree lock .", "git worktree unlock", "git worktree unlock ."),
        (
            "git init -q --bare build/only.git && git push -q build/only.git job",
            "build/only.git has commits",
            "rm -rf build",
        ),
        (
            &format!("{FILL} && cd library && git checkout -qb side && {COMMIT} side && git checkout -q -"),
            "the submodule library has",
            "git -C library push -q origin side",
        ),
    ];
    for (make, saying, mend) in risks {
        w.sh(&format!("cd ~/project-job && {make}")).ok();
        w.run(&["worktree", "remove", "job", "--dry-run"]).fails(saying);
        w.run(&["worktree", "remove", "job"]).fails(saying);
        w.sh(&format!("cd ~/project-job && {mend}")).ok();
    }
    assert_eq!(remove_as_foretold(&w, "")["branch_deleted"], true);
}

#[test]
fn a_program_or_a_lost_agent_holds_it_and_a_waiting_shell_does_not() {
    let w = repository();
    let (agent, _) = start(&w, "project", "--worktree");
    w.crash(&agent);
    w.run(&["worktree", "remove", "job"]).fails("a lost agent would be resumed in it: job");
    w.run(&["resume", "--forget", "job"]).ok();
    let shell = w.shell();
    w.type_line(&shell, "cd ~/project-job && sleep 600");
    eventually("it runs", || w.format(&shell, "#{pane_current_command}") == "sleep");
    w.run(&["worktree", "remove", "job"]).fails("a program runs in it: sleep (pid");
    w.tmux(&["send-keys", "-t", &shell, "C-c"]);
    eventually("it has ended", || w.format(&shell, "#{pane_current_command}") != "sleep");
    assert!(w.sh("cd ~/project-job && supervise worktree remove job | cat").ok().starts_with("removed"));
}

#[test]
fn ignored_files_that_cannot_be_made_again_are_kept_for_a_week() {
    let w = repository();
    w.sh("printf '*.db\\nnode_modules\\nenv\\n' >>.git/info/exclude").ok();
    left_after(
        &w,
        "mkdir -p env build node_modules && touch env/pyvenv.cfg build/a node_modules/a && echo rows >results.db",
    );
    // A name that is no UTF-8, where the file system takes one.
    let is_odd = w.sh("echo odd >~/project-job/$(printf '\\351').db").code == 0;
    w.sh("rm .env").ok();
    let done = remove_as_foretold(&w, "");
    assert_eq!(done["kept"].as_array().unwrap()[..2], [json!(".env"), json!("results.db")]);
    let kept = done["kept_in"].as_str().unwrap();
    assert_eq!(w.sh(&format!("cd {kept} && cat .env results.db")).ok(), "KEY=1\nrows\n");
    assert_eq!(w.files(kept).len(), 2 + usize::from(is_odd));

    let age = |days: u64| {
        let then = std::time::SystemTime::now() - std::time::Duration::from_secs(days * 24 * 3600);
        std::fs::File::open(kept).unwrap().set_modified(then).unwrap();
        w.kill_watcher();
        w.agents();
        w.await_pass();
    };
    let _watched = w.claude("");
    age(6);
    assert!(w.path(kept).exists());
    age(8);
    eventually("they go after a week", || !w.path(kept).exists());
}

#[test]
fn a_forced_removal_loses_no_commit_and_no_file() {
    let w = with_submodule();
    let rebase = format!(
        "git checkout -q --detach && {COMMIT} first && {COMMIT} unreached && \
         GIT_SEQUENCE_EDITOR='sed -i.bak 1s/pick/edit/' git rebase -qi --keep-empty HEAD~2 && {COMMIT} paused"
    );
    let inner = format!(
        "{FILL} && (cd library && {COMMIT} in-submodule) && git init -q build/own && (cd build/own && {COMMIT} nested) && \
         git worktree add -q --detach build/inner && (cd build/inner && {COMMIT} inner && echo draft >draft)"
    );
    left_after(&w, &format!("{rebase} && {inner} && echo staged >file && git add file && echo edit >file"));
    let done = remove_as_foretold(&w, "--force");
    let subjects = |repository: &str| w.sh(&format!("git -C {repository} log --branches --format=%s")).ok();
    assert!(["first", "unreached", "paused", "inner"].iter().all(|subject| subjects(".").contains(subject)));
    assert!(subjects("library").contains("in-submodule"));
    assert_eq!(subjects("~/.claude/supervise/rescued/project-job.git"), "nested\n");
    let kept = done["kept_in"].as_str().unwrap();
    assert_eq!(
        w.sh(&format!("cd {kept} && cat .staged/file file build/inner/draft")).ok(),
        "staged\nedit\ndraft\n"
    );
    assert_eq!(w.sh("git worktree list").ok().lines().count(), 1);
}

#[test]
fn an_untouched_large_file_is_no_change() {
    let w = repository();
    let pointer = "version https://git-lfs.github.com/spec/v1\n\
                   oid sha256:5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03\nsize 6\n";
    w.write("project/large.bin", pointer);
    w.sh("echo '*.bin filter=lfs -text' >.gitattributes && git add . && git commit -qm large").ok();
    left_after(&w, "echo hullo >large.bin");
    w.run(&["worktree", "remove", "job"]).fails("1 uncommitted");
    w.write("project-job/large.bin", "hello\n");
    assert_eq!(remove_as_foretold(&w, "")["kept"], json!([]));
}

#[test]
fn commits_that_were_left_behind_get_a_branch_and_those_that_were_amended_do_not() {
    let w = with_submodule();
    let amended =
        format!("{COMMIT} draft && git checkout -q HEAD~ && git checkout -q job && {COMMIT} final --amend");
    let left = format!(
        "git checkout -q --detach && {COMMIT} left && git reset -q --hard HEAD~ && git checkout -q job"
    );
    let reset = format!("{FILL} && cd library && {COMMIT} reset && git reset -q --hard HEAD~");
    left_after(&w, &format!("{amended} && {left} && {reset}"));
    w.sh("git merge -q job").ok();
    assert_eq!(remove_as_foretold(&w, "")["rescued"].as_array().unwrap().len(), 2);
    let rescued =
        |folder: &str| w.sh(&format!("git -C {folder} branch --list 'rescued/*' --format '%(subject)'")).ok();
    assert_eq!([rescued("."), rescued("library")], ["left\n", "reset\n"]);
}

#[test]
fn a_read_only_build_folder_goes_and_the_settings_in_it_are_kept() {
    let w = repository();
    let clone = "git clone -q . build/clone && touch build/clone/.env build/results.db";
    left_after(
        &w,
        &format!("{clone} && mkdir build/module && touch build/module/file && chmod a-w build/module"),
    );
    assert_eq!(remove_as_foretold(&w, "")["kept"], json!(["build/clone/.env", "build/results.db"]));
}

#[test]
fn a_repository_says_what_its_worktrees_need_and_each_has_its_own_ports_also_after_a_move() {
    let w = repository();
    w.sh("mkdir build && touch build/dependency").ok();
    assert!(w.run(&["new", "--worktree", "plain"]).stderr.contains("did not come along: build/"));
    w.configure("[[repos]]\npath = '~/project/'\nlink = 'build/'\nsetup = 'echo $SUPERVISE_PORT >~/port'\nflags = '--model \"a b\"'");
    let (agent, _) = start(&w, "project", "--worktree");
    let listed = w.run(&["worktree", "--json"]).json()["worktrees"].take();
    let port = listed[0]["port"].to_string();
    assert!(w.read("port").trim() == port && listed[0]["port"] != listed[1]["port"], "{listed:#}");
    assert!(agent.start()["flags"].as_array().unwrap().contains(&json!("a b")));
    assert!(w.path("project-job/build/dependency").exists() && listed[0]["uncommitted"] == 0);

    let id = agent.agent_id();
    agent.turn("go", "Done.");
    w.crash(&agent);
    w.sh("git worktree move ../project-job ../moved").ok();
    w.as_person(&format!("resume --force {id}")).ok();
    let back = w.running(&id);
    assert_eq!(
        back.run("echo $SUPERVISE_PORT $PWD", "").ok().trim(),
        format!("{port} {}", w.path("moved").display())
    );
    back.exit(0);
    w.run(&["worktree", "remove", "job"]).ok();
    assert!(!w.path("moved").exists() && w.path("project/build/dependency").exists());
}

#[test]
fn a_failed_set_up_is_told_and_the_prompt_waits_until_it_is_mended() {
    let w = repository();
    w.configure("[[repos]]\npath = '~/project'\nsetup = 'test -e ~/mended'");
    let started = w.run(&["new", "--json", "--worktree", "job", "--prompt", "the first prompt"]);
    let pane = started.json()["pane"].as_str().unwrap().to_owned();
    w.sees(&pane, "The set-up failed");
    eventually("it is told", || w.run(&["status"]).ok().contains("set-up of ~/project-job failed"));
    assert!(w.agents().is_empty() && w.run(&["queue", "--json"]).stdout.contains("the first prompt"));
    w.write("mended", "");
    w.tmux(&["send-keys", "-t", &pane, "Enter"]);
    eventually("it runs", || !w.agents().is_empty());
    let agent = w.running(w.agents()[0]["id"].as_str().unwrap());
    eventually("it has its prompt", || agent.prompts().concat().contains("the first prompt"));
}

#[test]
fn a_clients_name_is_no_branch_and_a_hooks_job_neither_holds_new_up_nor_is_broken() {
    let w = repository();
    w.run(&["new", "--worktree", "codex"]).fails("codex is not on PATH");
    w.script(
        "project/.git/hooks/post-checkout",
        "(until [ -e ~/go ]; do sleep 0.1; done; echo late && touch ~/ended) &",
    );
    start(&w, "project", "--worktree");
    w.write("go", "");
    eventually("the job ends well", || w.path("ended").exists());
}

#[test]
fn a_squashed_or_rebased_branch_is_merged_also_once_its_lines_have_changed_again() {
    for (landing, is_merged) in [
        ("git merge -q --squash job && git commit -qm all", true),
        (
            "git merge -q --squash job && git commit -qm all && echo later >file && git commit -qam later",
            true,
        ),
        (
            "git commit -q --allow-empty -m other && git cherry-pick job~ job && echo later >file && git commit -qam later",
            true,
        ),
        ("git commit -q --allow-empty -m other && git cherry-pick job~", false),
        (
            "git merge -q --squash job && git commit -qm all && git revert --no-edit @ && echo later >file && git commit -qam later",
            false,
        ),
        ("git checkout -q --detach job", false),
        ("git checkout -qb trying job", false),
        (
            "git merge -q --squash job && git commit -qm all && cd ../project-job && git rm -q new && git commit -qm fix",
            false,
        ),
        ("echo ' one' >file && echo two >new && git add new && git commit -qam spaced", false),
    ] {
        let w = repository();
        left_after(
            &w,
            "echo one >file && git commit -qam one && echo two >new && git add new && git commit -qm two",
        );
        w.sh(landing).ok();
        w.run(&["worktree", "remove", "--merged"]).ok();
        assert_eq!(
            [w.path("project-job").exists(), w.sh("git branch").ok().contains("job")],
            [!is_merged; 2],
            "{landing}"
        );
    }
}
