//! Which process is taken for an agent that has ended, and which agent a word given to `resume` means.

use crate::support::*;

#[test]
fn of_two_processes_that_open_its_conversation_only_one_becomes_the_agent() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    let line = format!("claude --resume {}", agent.session());
    w.crash(&agent);
    w.await_no_watcher();
    w.write("traits", "quiet");
    for pane in [w.pane(&line), w.pane(&line)] {
        w.sees(&pane, "for shortcuts");
    }
    eventually("both have a status", || w.files(".claude/sessions").len() == 3);
    // The first look learns of their conversation, and the second acts on it.
    let [_, second] = [(); 2].map(|()| w.run_without_watcher(&["status", "--json"]).json());
    let running = second["agents"].as_array().unwrap().iter().filter(|agent| agent["state"] == "idle");
    assert_eq!(running.filter(|agent| agent["id"] == id).count(), 1);
}

#[test]
fn a_process_that_worked_beside_it_in_its_conversation_does_not_become_the_agent() {
    let w = World::with_resumable_client();
    let (first, _) = w.working_agent("claude");
    let (second, id) = w.working_agent(&format!("claude --resume {}", first.session()));
    // The start of a process is known only to within two seconds.
    w.stays("they run side by side", 3000, || w.agents().len() == 2);
    w.crash(&first);
    w.stays("it keeps its id", 0, || second.agent_id() == id);
}

#[test]
fn neither_a_single_prompt_nor_a_conversation_that_it_had_left_brings_the_agent_back() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    let line = format!("claude --resume {}", agent.session());
    w.crash(&agent);
    let single = w.start_by_hand(&w.shell(), &format!("{line} -p"));
    assert_ne!(single.agent_id(), id);

    let (agent, id) = w.working_agent("claude");
    let line = format!("claude --resume {}", agent.session());
    w.crash(&agent);
    let back = w.start_by_hand(&w.shell(), &line);
    back.clear("another");
    back.turn("a further prompt", "a further reply");
    w.crash(&back);
    assert_ne!(w.start_by_hand(&w.shell(), &line).agent_id(), id);
}

#[test]
fn another_agent_in_the_pane_that_it_was_resumed_in_keeps_its_own_id() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    w.crash(&agent);
    let (command, second) = w.fake_command("claude", "status");
    let later = format!("(until [ -e ~/go ]; do sleep 0.02; done; exec {command} </dev/tty) &");
    w.replace_program(&id, &format!("{later} claude \"$@\"; wait"));
    w.run(&["resume", &id]).ok();
    let back = w.running(&id);
    w.write("go", "");
    let second = w.adopt(second, back.pane.clone());
    let own_id = second.agent_id();
    w.kill(back.pid);
    assert_eq!(second.agent_id(), own_id);
}

#[test]
fn it_is_not_called_back_while_its_client_shows_another_conversation() {
    let w = World::with_resumable_client();
    let (agent, id) = w.working_agent("claude");
    let session = agent.session();
    w.crash(&agent);
    w.replace_program(&id, "exec claude");
    std::thread::scope(|scope| {
        let resume = scope.spawn(|| w.run(&["resume", &id]).ok());
        eventually("it runs again", || w.by_id(&id)["state"] == "idle");
        stays_unwatched("the command waits", 1500, || !resume.is_finished());
        let back = w.running(&id);
        back.ask("session", session);
        back.hook("SessionStart", json!({"source": "resume"}));
        assert!(resume.join().unwrap().contains("is back"));
    });
}

#[test]
fn a_name_means_the_agent_that_is_lost_and_a_path_or_a_scrap_of_an_id_means_none() {
    let w = World::with_resumable_client();
    let (quit, quit_id) = w.working_agent("claude");
    quit.exit(0);
    w.ends(&quit_id, "quit");
    let (lost, id) = w.working_agent("claude");
    w.crash(&lost);
    for word in [&id[..2], &format!("./{id}")] {
        w.run(&["resume", word]).fails("no agent or team");
    }
    w.run(&["resume", "project"]).ok();
    assert!(w.lost().is_empty() && w.starts().len() == 3);
}
