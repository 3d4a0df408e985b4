//! An agent comes back with its own environment, program and sandbox, and no secret is stored for that.

use crate::support::*;

fn lost_agent(w: &World, line: &str) -> String {
    let (agent, id) = w.working_agent(line);
    w.crash(&agent);
    id
}

fn crash_alert(w: &World, id: &str) -> String {
    let find = || w.alerts().into_iter().find(|alert| alert["state"] == "exited" && alert["id"] == id);
    eventually("its crash is announced", || find().is_some());
    find().unwrap()["reason"].as_str().unwrap().into()
}

#[test]
fn it_gets_its_own_variables_and_of_the_callers_and_tmuxs_only_the_login() {
    let w = World::with_resumable_client();
    let own =
        "PATH=~/tools:$PATH DB=own CLAUDE_CODE_SHELL_PREFIX=jail EMPTY= LINES_OF='a\tb' SSH_AUTH_SOCK=/old";
    let id = lost_agent(&w, &format!("{own} claude"));
    w.tmux(&["set-environment", "-g", "ANTHROPIC_AUTH_TOKEN", "tmuxs"]);
    let (back, _) = w.bring_back("DB=other EXTRA=1 ANTHROPIC_API_KEY=callers SSH_AUTH_SOCK=/new", &id);
    let variables = back.start()["variables"].take();
    let names = ["DB", "CLAUDE_CODE_SHELL_PREFIX", "EMPTY", "SSH_AUTH_SOCK", "TMUX_PANE"];
    assert_eq!(names.map(|name| &variables[name]), ["own", "jail", "", "/new", &back.pane]);
    assert!(variables["PATH"].as_str().unwrap().contains("/tools:"));
    assert!(
        ["EXTRA", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"].iter().all(|name| variables[name].is_null())
    );
}

#[test]
fn a_secret_comes_from_the_caller_and_reaches_neither_the_disk_nor_tmux() {
    let w = World::with_resumable_client();
    let id = lost_agent(&w, "ANTHROPIC_API_KEY=HUSH1 DB=pg://me:HUSH2@db/app GH_TOKEN=HUSH3 claude");
    assert!(crash_alert(&w, &id).contains("from a shell that has ANTHROPIC_API_KEY"));
    let (back, said) = w.bring_back("ANTHROPIC_API_KEY=HUSH4 DB=pg://me:HUSH2@db/app", &id);
    let variables = back.start()["variables"].take();
    assert!(variables["ANTHROPIC_API_KEY"] == "HUSH4" && variables["DB"] == "pg://me:HUSH2@db/app");
    assert!(said.contains("of ANTHROPIC_API_KEY") && said.contains("not set here: GH_TOKEN"), "{said}");
    assert_eq!(w.sh("grep -rl HUSH ~/.claude --exclude-dir scrollback -D skip").stdout, "");
    let of_tmux = w.sh("tmux show-messages; tmux show-environment; tmux show-environment -g").stdout;
    assert!(!of_tmux.contains("HUSH4") && !said.contains("HUSH"));
}

#[test]
fn a_conversation_stays_with_its_gateway_and_no_other_key_goes_there() {
    let w = World::with_resumable_client();
    let id = lost_agent(&w, "ANTHROPIC_BASE_URL=http://gateway ANTHROPIC_API_KEY=its-own claude");
    w.sh(&format!("ANTHROPIC_API_KEY=personal supervise resume {id}"))
        .fails("ANTHROPIC_API_KEY has another value")
        .fails("ANTHROPIC_BASE_URL differs");
    let (back, _) = w.bring_back("ANTHROPIC_BASE_URL=http://other ANTHROPIC_API_KEY=its-own", &id);
    assert_eq!(back.start()["variables"]["ANTHROPIC_BASE_URL"], "http://gateway");
}

#[test]
fn a_person_can_force_it_back_with_their_own_environment() {
    let w = World::with_resumable_client();
    let id = lost_agent(&w, "ANTHROPIC_API_KEY=gone DB=own CLAUDE_CODE_SHELL_PREFIX=jail claude");
    w.sh(&format!("ANTHROPIC_BASE_URL=other supervise resume {id}"))
        .fails("differs in ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL");
    w.claude("").run(&format!("supervise resume --force {id}"), "").fails("for a person");
    w.tmux(&["set-environment", "-g", "DB", "persons"]);
    assert!(w.as_person(&format!("resume --force {id}")).ok().contains("accepted: it had ANTHROPIC_API_KEY"));
    let variables = w.running(&id).start()["variables"].take();
    assert!(variables["DB"] == "persons" && variables["CLAUDE_CODE_SHELL_PREFIX"] == "jail");
}

#[test]
fn a_record_of_format_2_gets_the_callers_environment_less_any_providers_variable_that_it_did_not_have() {
    let w = World::with_resumable_client();
    let id = lost_agent(&w, "ANTHROPIC_BASE_URL=a claude");
    w.downgrade_record(&id);
    w.run(&["resume", &id]).fails("it had ANTHROPIC_BASE_URL set");
    let (back, _) =
        w.bring_back("ANTHROPIC_BASE_URL=a ANTHROPIC_API_KEY=k CLAUDE_CODE_USE_MANTLE=1 MINE=1", &id);
    let variables = back.start()["variables"].take();
    assert!(variables["ANTHROPIC_BASE_URL"] == "a" && variables["MINE"] == "1");
    assert!(variables["ANTHROPIC_API_KEY"].is_null() && variables["CLAUDE_CODE_USE_MANTLE"].is_null());
}

#[test]
fn an_agent_that_runs_through_the_upgrade_has_its_environment_recorded() {
    let w = World::with_resumable_client();
    let (_, id) = w.working_agent("DB=own claude");
    w.kill_watcher();
    w.downgrade_record(&id);
    let mut index = w.index();
    index["agents"][&id]["run"].as_object_mut().unwrap().remove("has_invocation");
    std::fs::write(w.host_folder().join("index.json"), index.to_string()).unwrap();
    w.agents();
    assert_eq!(w.record(&id)["launch"]["invocation"]["environment"]["plain"]["DB"], "own");
}

#[test]
fn it_runs_the_program_that_it_ran_with_each_flag_once_and_on_the_model_that_it_last_used() {
    let w = World::with_resumable_client();
    w.script("work", "claude --channels a b --newer value --model opus \"$@\"\nexit");
    let (agent, id) = w.working_agent("alias c=~/work\nc");
    let transcript = agent.transcript();
    w.crash(&agent);
    w.write(&transcript, json!({"type": "assistant", "message": {"model": "claude-haiku-5"}}).to_string());
    w.script("bin/claude", "touch ~/another");
    let flags = w.bring_back("", &id).0.start()["flags"].take();
    assert_eq!(
        flags.as_array().unwrap()[4..],
        ["--model", "claude-haiku-5", "--channels", "a", "b", "--newer=value"]
    );
    assert!(!w.path("another").exists());
}

#[test]
fn it_comes_back_through_its_wrapper_unless_that_has_changed() {
    let w = World::with_resumable_client();
    let jail = "shift; export JAILED=$((JAILED + 1)) ANTHROPIC_API_KEY=of-the-jail; \"$@\"\nexit";
    w.script("bin/jail", jail);
    let id = lost_agent(&w, "jail --no-net claude --verbose 'a prompt'");
    assert!(crash_alert(&w, &id).contains(&format!("`supervise resume {id}` brings it back")));
    let (back, _) = w.bring_back("", &id);
    assert!(
        back.start()["variables"]["JAILED"] == "1" && back.start()["flags"][4] == "--verbose",
        "{}",
        back.start()
    );

    back.turn("another prompt", "another reply");
    w.crash(&back);
    w.script("bin/jail", "shift; \"$@\"");
    w.run(&["resume", &id]).fails("its wrapper ~/bin/jail has changed");
}

#[test]
fn no_resume_is_offered_for_an_agent_that_it_would_refuse() {
    let w = World::with_resumable_client();
    w.script("bin/jail", "shift; SANDBOX_RUNTIME=1 \"$@\"\nexit");
    w.script("bin/traceless", "SANDBOX_RUNTIME=1 exec \"$@\"");
    w.script("bin/adds", "SANDBOX_RUNTIME=1 claude --verbose \"$@\"\nexit");
    let _keeps_the_watcher = w.working_agent("claude");
    for line in ["traceless claude", "adds", "jail --key=sk-made-up-word claude"] {
        let id = lost_agent(&w, line);
        let offers = [crash_alert(&w, &id), w.run(&["status", "--wide"]).ok(), w.run(&["history", &id]).ok()];
        assert!(
            offers.iter().all(|text| text.contains("may be a sandbox") && !text.contains("supervise resume")),
            "{offers:?}"
        );
        assert!(!w.run(&["resume"]).ok().contains(&id) && !w.record(&id).to_string().contains("sk-made"));
        w.run(&["resume", &id]).fails("may be a sandbox");
        assert_eq!(w.run(&["resume", "--all", "--json"]).json()["results"][0]["outcome"], "skipped");
        w.run(&["resume", "--forget", &id]).ok();
    }
}

#[test]
fn the_list_leaves_out_an_agent_whose_folder_is_gone() {
    let w = World::with_resumable_client();
    let (quit, quit_id) = w.working_agent("mkdir -p ~/work; cd ~/work; claude");
    quit.exit(0);
    w.ends(&quit_id, "quit");
    let id = lost_agent(&w, "cd ~/work; claude");
    assert_eq!(w.run(&["resume", "--json"]).json()["agents"].as_array().unwrap().len(), 2);
    std::fs::remove_dir(w.path("work")).unwrap();
    assert_eq!(w.run(&["resume"]).ok(), "No agent can be resumed.\n");
    assert!(w.lost() == [id] && w.run(&["status", "--wide"]).ok().contains("its folder ~/work is gone"));
}

#[test]
fn a_server_that_new_starts_gets_none_of_the_callers_keys() {
    let w = World::with_resumable_client();
    let large = "x ".repeat(50_000);
    let line =
        format!("TMUX={},1,0 MY_KEY=HUSH LARGE='{large}' supervise new --json", w.socket("fresh").display());
    w.sh(&line).ok();
    eventually("it starts", || {
        w.starts().len() == 1 && w.read(w.starts()[0].to_str().unwrap()).contains("HUSH")
    });
    let of_tmux = w.sh("export TMUX=; for what in show-messages show-environment 'show-environment -g'; do tmux -L fresh $what; done");
    assert!(of_tmux.stdout.contains("HOME=") && !of_tmux.stdout.contains("HUSH"));
}

#[test]
fn a_server_that_resume_starts_gets_only_those_of_its_providers_variables_that_the_old_one_had() {
    let w = World::with_resumable_client();
    let both = "ANTHROPIC_API_KEY=shared ANTHROPIC_AUTH_TOKEN=its-own";
    w.sh(&format!("ANTHROPIC_API_KEY=shared tmux -L work -f /dev/null new-session -d '{both} claude'")).ok();
    eventually("it is ready", || w.agents().iter().any(|agent| agent["state"] == "idle"));
    let id = w.agents()[0]["id"].as_str().unwrap().to_owned();
    w.power_cut("work", &[&w.running(&id)]);
    w.bring_back(&format!("{both} MINE=1"), &id);
    let of_server = w.tmux_on("work", &["show-environment", "-g"]);
    assert!(of_server.contains("=shared") && !of_server.contains("its-own") && !of_server.contains("MINE"));
}

#[test]
fn on_another_host_an_agent_gets_what_the_users_interactive_shell_sets() {
    let w = World::with_resumable_client();
    w.write(".bashrc", "case $- in *i*) ;; *) return;; esac\necho welcome; export FROM_RC=1; sleep 20 &");
    let launch = json!({"kind": "launch", "client": "claude", "folder": "~/project", "flags": []});
    w.sh(&format!("export SHELL=/bin/bash; {}", w.remote_call(launch, json!({"dry_run": false})))).ok();
    eventually("it starts with that", || {
        w.starts().iter().any(|start| w.read(start.to_str().unwrap()).contains("FROM_RC"))
    });
}

#[test]
fn a_script_that_reads_its_provider_from_a_file_cannot_send_the_conversation_elsewhere() {
    let w = World::with_resumable_client();
    w.write("provider", "http://first");
    w.script("bin/cc", "export ANTHROPIC_BASE_URL=$(cat ~/provider); claude \"$@\"\nexit");
    let id = lost_agent(&w, "cc");
    w.write("provider", "http://second");
    assert_eq!(w.bring_back("", &id).0.start()["variables"]["ANTHROPIC_BASE_URL"], "http://first");
}

#[test]
fn a_changed_key_does_not_go_to_a_gateway_that_a_script_or_a_flag_names() {
    let w = World::with_resumable_client();
    w.script("bin/cc", "export ANTHROPIC_BASE_URL=http://gateway; claude \"$@\"\nexit");
    w.write("gateway.json", r#"{"env": {"ANTHROPIC_BASE_URL": "http://gateway"}}"#);
    for line in ["cc", "claude --settings ~/gateway.json"] {
        let id = lost_agent(&w, &format!("ANTHROPIC_API_KEY=its-own {line}"));
        w.sh(&format!("ANTHROPIC_API_KEY=personal supervise resume {id}")).fails("to another address");
        w.bring_back("ANTHROPIC_API_KEY=its-own", &id);
    }
}

#[test]
fn a_script_that_changes_its_folder_starts_again_where_it_started() {
    let w = World::with_resumable_client();
    w.script("bin/within", "cd \"$1\" || exit; shift; claude \"$@\"\nexit");
    let id = lost_agent(&w, "cd; within project");
    assert_eq!(w.bring_back("", &id).0.start()["folder"], json!(w.path("project")));
}

#[test]
fn it_comes_back_through_bubblewrap() {
    let w = World::with_resumable_client();
    if w.sh("bwrap --unshare-user --dev-bind / / true").code != 0 {
        return skip("bubblewrap does not run here");
    }
    let (agent, id) = w.working_agent("bwrap --unshare-user --dev-bind / / --setenv JAILED 1 claude");
    w.kill_watcher();
    // Neither a hook nor a command in there may record what it cannot see, or start a watcher.
    agent.hook("Stop", json!({"permission_mode": "plan"}));
    agent.run("supervise status", "").ok();
    assert!(w.watcher().is_none() && w.record(&id)["launch"]["invocation"]["wrapping"].is_object());
    w.crash(&agent);
    assert_eq!(w.bring_back("", &id).0.start()["variables"]["JAILED"], "1");
}
