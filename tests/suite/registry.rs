//! An agent keeps its id and its record, and each change of its state is written once.

use std::path::PathBuf;

use crate::support::*;

fn id_of(w: &World, agent: &Fake) -> String {
    w.agent(&agent.pane)["id"].as_str().unwrap().into()
}

fn events(w: &World, id: &str) -> Vec<String> {
    let text = std::fs::read_to_string(w.host_folder().join("events.jsonl")).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let word =
        |line: Value| ["state", "end", "kind"].iter().find_map(|key| line[key].as_str()).unwrap().into();
    lines.filter(|line| line["agent"] == id).map(word).collect()
}

/// Every file under the state folder, with its bytes and when it was written.
fn all_files(w: &World) -> Vec<(PathBuf, Vec<u8>, std::time::SystemTime)> {
    let paths = w.sh("find ~/.claude -type f | sort").ok();
    let read = |path: PathBuf| {
        let (bytes, written) = (std::fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
        (path, bytes, written)
    };
    paths.lines().map(PathBuf::from).map(read).collect()
}

#[test]
fn an_agent_keeps_its_id_when_it_turns_out_to_be_a_teammate() {
    let w = World::new();
    let lead = w.claude("");
    lead.before_spawn("alpha");
    let mate = lead.open_mate(Mate::Legacy, "alpha", "");
    let id = id_of(&w, &mate);
    lead.after_spawn("alpha", &mate.pane);
    assert_eq!(w.agent(&mate.pane)["role"], "teammate");
    assert_eq!(id_of(&w, &mate), id);
    assert_eq!(w.record(&id)["team"], "demo");
}

#[test]
fn a_record_outlives_its_process_and_says_how_the_run_ended() {
    let w = World::new();
    let agents = [w.claude(""), w.claude(""), w.claude("")];
    let ids = agents.each_ref().map(|agent| id_of(&w, agent));
    agents[0].ask("session", "after-clear");
    agents[0].hook("SessionStart", json!({"source": "clear"}));
    agents[0].exit(0);
    w.kill(agents[1].pid);
    w.run(&["stop", &ids[2]]).ok();
    for (id, end) in ids.iter().zip(["quit", "crashed", "stopped"]) {
        eventually(end, || w.record(id)["runs"][0]["end"] == end);
        eventually("its end is an event", || events(&w, id).last().unwrap() == end);
    }
    w.await_no_watcher();
    let record = w.record(&ids[0]);
    assert_eq!(record["session"]["id"], "after-clear");
    assert_eq!(record["launch"]["folder"], w.path("project").to_str().unwrap());
    assert!(record["launch"]["command"].as_array().unwrap().contains(&json!(w.path("fake/claude"))));
}

#[test]
fn many_who_look_at_once_write_one_event_for_each_change() {
    let w = World::new();
    let agent = w.claude("");
    let id = id_of(&w, &agent);
    for (hook, state) in [("UserPromptSubmit", "working"), ("Stop", "done")] {
        agent.hook(hook, json!({}));
        w.sh("for n in 1 2 3 4 5 6; do supervise status >/dev/null & done; wait").ok();
        w.becomes(&agent.pane, state);
    }
    assert_eq!(events(&w, &id), ["began", "idle", "working", "done"]);
    w.logs_exactly(1, &format!("id={id} state=done"));
}

#[test]
fn a_dry_run_changes_no_file() {
    let w = World::new();
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    w.kill_watcher();
    // Changes that any recorded look would write down.
    w.kill(lead.pid);
    let _unseen = w.claude("quiet status");
    let before = all_files(&w);
    assert!(w.run(&["cleanup", "--dry-run"]).ok().contains("alpha"));
    assert!(w.run(&["stop", "--dry-run", &mate.pane]).ok().contains("alpha"));
    w.run(&["audit", "ignore", "--dry-run", w.path("fake/claude").to_str().unwrap(), "--reason", "none"])
        .ok();
    w.run(&["install", "--dry-run", "claude"]).ok();
    assert!(all_files(&w) == before && w.watcher().is_none() && mate.is_untouched());
}

#[test]
fn a_container_that_shares_the_state_folder_changes_nothing_of_the_hosts() {
    let w = World::new();
    let inside = "unshare -Urpf --mount-proc env TMUX_TMPDIR=/nowhere";
    if w.sh(&format!("{inside} true")).code != 0 {
        return skip("pid namespaces are not to be had here");
    }
    let (secretary, agent) = (w.claude("stone-deaf"), w.claude("status"));
    w.run(&["secretary", &secretary.pane]).ok();
    w.configure("[approvals]\nenabled = true\n");
    agent.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    let queued = || w.run(&["queue", "--json"]).json()["messages"].as_array().unwrap().len();
    eventually("the secretary has a message about it", || queued() == 1);
    w.kill_watcher();
    let (folder, registry) = (w.host_folder(), w.path(".claude/supervise/registry"));
    let hosts_own = || {
        let mut files = all_files(&w);
        files.retain(|(path, ..)| path.starts_with(&folder) || path.starts_with(&registry));
        files
    };
    let before = hosts_own();
    w.sh(&format!("{inside} sh -c 'supervise status && supervise drain --timeout 1; supervise cleanup'"));
    assert!(hosts_own() == before);
    assert_eq!(w.files(".claude/spool/secretary").len(), 1, "{}", w.log());
    assert!(!w.log().contains("withdrawn"), "{}", w.log());
}

/// Leaves the files of format 1, with `id` for the one agent.
fn store_in_format_1(w: &World, id: &str) {
    let mut agent = w.index()["agents"].as_object().unwrap().values().next().unwrap().clone();
    let fields = agent.as_object_mut().unwrap();
    let history = fields.remove("history").unwrap();
    for group in ["profile", "run"] {
        let mut inner = fields.remove(group).unwrap();
        fields.append(inner.as_object_mut().unwrap());
    }
    fields.retain(|name, _| !["session", "journaled", "named_by"].contains(&name.as_str()));
    fields.insert("course".into(), history.clone());
    w.sh("rm -r ~/.claude/supervise/hosts ~/.claude/supervise/registry").ok();
    w.write(".claude/supervise/states.json", json!({"agents": {id: agent}}).to_string());
    w.write(".claude/supervise/announced.json", json!({id: history["since"]}).to_string());
}

#[test]
fn a_migration_keeps_ids_and_states_and_finishes_after_a_kill_at_any_step() {
    let w = World::new();
    let agent = w.claude("");
    agent.hook("Stop", json!({}));
    w.becomes(&agent.pane, "done");
    let since = w.agent(&agent.pane)["since"].take();
    w.kill_watcher();
    store_in_format_1(&w, "0123456789");
    // The records are written first, then the journal, and the index last.
    for unwritten in [&[][..], &["index.json"], &["index.json", "events.jsonl"]] {
        for name in unwritten {
            let _ = std::fs::remove_file(w.host_folder().join(name));
        }
        let listed = w.run_without_watcher(&["status", "--json"]).json()["agents"].take();
        assert_eq!(listed.as_array().unwrap().len(), 1);
        assert_eq!((&listed[0]["id"], &listed[0]["since"]), (&json!("0123456789"), &since));
        assert_eq!(w.record("0123456789")["runs"].as_array().unwrap().len(), 1);
        assert!(w.index()["agents"]["0123456789"].is_object());
    }
    agent.hook("UserPromptSubmit", json!({}));
    eventually("a watcher clears the old files away", || !w.path(".claude/supervise/states.json").exists());
    w.becomes(&agent.pane, "working");
    assert_eq!(events(&w, "0123456789"), ["working"]);
}

#[test]
fn an_agent_that_dies_after_its_first_commit_was_cut_short_is_seen_to_end() {
    let w = World::new();
    id_of(&w, &w.claude(""));
    w.kill_watcher();
    // The journal is written between the records and the index, and cannot be while a folder is in its place.
    let journal = w.host_folder().join("events.jsonl");
    std::fs::remove_file(&journal).unwrap();
    std::fs::create_dir(&journal).unwrap();
    let agent = w.claude("quiet");
    let listed = w.run_without_watcher(&["status", "--json"]).json()["agents"].take();
    let listed = listed.as_array().unwrap().iter().find(|listed| listed["pid"] == agent.pid);
    let id = listed.unwrap()["id"].as_str().unwrap();
    assert!(w.record(id).is_object() && w.index()["agents"][id].is_null());
    std::fs::remove_dir(&journal).unwrap();
    w.kill(agent.pid);
    eventually("its end is recorded", || {
        w.run_without_watcher(&["status"]);
        w.record(id)["runs"][0]["end"].is_string()
    });
}

#[test]
fn a_damaged_index_is_rebuilt_and_a_newer_one_is_left_alone() {
    let w = World::new();
    let agent = w.claude("");
    id_of(&w, &agent);
    w.kill_watcher();
    store_in_format_1(&w, "0123456789");
    assert_eq!(id_of(&w, &agent), "0123456789");
    w.kill_watcher();
    w.sh("rm -f ~/.claude/supervise/states.json").ok();
    let index = w.host_folder().join("index.json");
    std::fs::write(&index, "{\"version\":1,\"rev").unwrap();
    assert_eq!(id_of(&w, &agent), "0123456789");

    w.kill_watcher();
    let newer = r#"{"version":99,"shape":"unknown"}"#;
    std::fs::write(&index, newer).unwrap();
    let ran = w.run(&["status"]);
    assert!(format!("{}{}", ran.stdout, ran.stderr).contains("version 99"), "{ran:?}");
    assert_eq!(std::fs::read_to_string(&index).unwrap(), newer);
}

/// Brings a crashed agent back, and leaves its record with the new run and the index without it.
fn resume_cut_short(w: &World, is_by_hand: bool) -> (u32, String) {
    w.write("traits", "quiet");
    let (agent, id) = w.working_agent("claude");
    let session = agent.session();
    w.crash(&agent);
    w.await_no_watcher();
    // The journal is written between the records and the index, and cannot be while a folder is in its place.
    let journal = w.host_folder().join("events.jsonl");
    std::fs::rename(&journal, w.path("journal")).unwrap();
    std::fs::create_dir(&journal).unwrap();
    if is_by_hand {
        w.type_line(&agent.pane, &format!("claude --resume {session}"));
    } else {
        w.run(&["resume", &id]);
        w.kill_watcher();
    }
    let new_pid = || w.record(&id)["runs"][1]["process"]["pid"].as_u64();
    eventually("its record has the new run", || {
        w.run_without_watcher(&["status"]);
        new_pid().is_some()
    });
    let back = w.own(new_pid().unwrap() as u32);
    assert_eq!(w.index()["agents"][&id]["run"]["process"]["pid"], agent.pid);
    std::fs::remove_dir(&journal).unwrap();
    std::fs::rename(w.path("journal"), &journal).unwrap();
    (back, id)
}

#[test]
fn a_resumed_agent_keeps_its_id_if_the_commit_of_its_new_run_was_cut_short() {
    for is_by_hand in [false, true] {
        let w = World::with_resumable_client();
        let (back, id) = resume_cut_short(&w, is_by_hand);
        eventually("it has its id", || w.by_id(&id)["pid"] == back);
        w.stays("it keeps it", 200, || w.by_id(&id)["pid"] == back && w.by_id(&id)["name"] == "project");
        assert!(w.agents().len() == 1 && w.lost().is_empty());
    }
}

#[test]
fn a_resumed_agent_that_dies_after_such_a_commit_is_seen_to_end() {
    let w = World::with_resumable_client();
    let (back, id) = resume_cut_short(&w, false);
    w.kill(back);
    eventually("its end is recorded", || w.lost() == [&*id] && w.record(&id)["runs"][1]["end"].is_string());
    w.run(&["resume", &id]).ok();
}

#[test]
fn records_go_thirty_days_after_their_end_and_a_running_agents_stays() {
    let w = World::new();
    let agents = [w.claude(""), w.claude(""), w.claude("")];
    let [old, recent, running] = agents.each_ref().map(|agent| id_of(&w, agent));
    for (agent, id) in agents.iter().zip([&old, &recent]) {
        agent.exit(0);
        eventually("its end is recorded", || w.record(id)["runs"][0]["end"] == "quit");
    }
    w.kill_watcher();
    for (id, days) in [(&old, 31), (&recent, 29), (&running, 31)] {
        let file = std::fs::File::open(w.path(&format!(".claude/supervise/registry/{id}.json"))).unwrap();
        file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(days * 86400))
            .unwrap();
    }
    w.run(&["watch", "--detach"]).ok();
    eventually("the old record goes", || w.record(&old).is_null());
    assert!(w.record(&recent).is_object() && w.record(&running).is_object());
}

#[test]
fn a_secretary_in_a_restarted_container_gets_its_successor() {
    let w = World::new();
    let old = w.claude("");
    w.run(&["secretary", &old.pane]).ok();
    w.kill_watcher();
    w.tmux(&["kill-pane", "-t", &old.pane]);
    // A restarted container has a new pid namespace, from which nothing can be told of the old one's processes.
    let mut named: Value = serde_json::from_str(&w.read(".claude/supervise/secretary.json")).unwrap();
    named["process"]["space"] = json!("0123456789");
    named["at"]["server"]["space"] = json!("0123456789");
    w.write(".claude/supervise/secretary.json", named.to_string());
    w.run(&["send", "while it was down"]).ok();

    let new = w.claude("inbox");
    eventually("it arrives", || new.prompts().iter().any(|prompt| prompt.contains("while it was down")));
    assert_eq!(w.agent(&new.pane)["secretary"], true);
}

#[test]
fn a_teammate_does_not_get_the_id_of_one_that_ran_in_its_shell_before() {
    let w = World::new();
    let (lead, shell) = (w.claude("quiet status"), w.shell());
    let ids = ["alpha", "beta"].map(|name| {
        let (command, id) = lead.mate_command(name, "quiet");
        w.type_line(&shell, command.trim_start_matches("exec "));
        let mate = w.adopt(id, shell.clone());
        eventually("it is a teammate", || w.agent(&shell)["name"] == name);
        let id = mate.agent_id();
        w.kill_watcher();
        mate.exit(0);
        id
    });
    assert_ne!(ids[0], ids[1]);
}
