//! Prompts in the user's own words, replies, and waiting for them.

use crate::support::*;

#[test]
fn the_users_words_arrive_unframed_and_stay_text_unless_they_are_raw() {
    let w = World::new();
    let agent = w.called("api", "inbox");
    w.write("project/notes.txt", "");
    for text in ["npm i @angular/core", "/exit", "!rm -r x", "read @notes.txt"] {
        w.run(&["send", "--as-user", "--wait", "30", "--to", "api", text]).ok();
    }
    w.run(&["send", "--raw", "--to", "api", "/compact @notes.txt"]).ok();
    eventually("all arrive", || agent.prompts().len() == 5);
    let heard = ["npm i @angular/core", r"\/exit", r"\!rm -r x", r"read \@notes.txt", "/compact @notes.txt"];
    assert_eq!(agent.prompts(), heard);
    assert!(!w.log().contains("angular"));
}

#[test]
fn the_users_words_get_another_enter_if_the_first_was_taken_for_a_line_break() {
    let w = World::new();
    let agent = w.called("api", "status breaks-line");
    w.run(&["send", "--as-user", "--wait", "20", "--to", "api", "hello"]).ok();
    assert_eq!(agent.prompts(), ["hello \n"]);
}

#[test]
fn raw_text_for_a_lead_with_teammates_is_refused_and_not_queued() {
    let w = World::new();
    let lead = w.called("lead", "status");
    let _mate = lead.mate(Mate::Current, "alpha", "");
    w.run(&["send", "--raw", "--to", &lead.pane, "/compact"]).fails("a dialog of a teammate");
    assert!(!w.log().contains("message.queued"));
}

#[test]
fn the_users_words_wait_for_a_dialog_and_are_labelled_where_only_the_inbox_is_safe() {
    let w = World::new();
    let (asking, drafting) = (w.called("asking", "status"), w.called("drafting", "inbox"));
    asking.open_dialog("Bash", json!({"command": "make"}));
    drafting.ask("draft", "half a thought");
    w.run(&["send", "--as-user", "--to", "asking", "later"]).ok();
    let sent = w.run(&["send", "--as-user", "--wait", "30", "--to", "drafting", "now"]);
    assert!(sent.code == 0 && sent.stderr.contains("will be labelled"), "{sent:#?}");
    assert!(asking.is_untouched() && drafting.is_untouched() && drafting.prompts().len() == 1);
    asking.hook("Stop", json!({}));
    asking.show("ready", "idle");
    eventually("it arrives after the dialog", || asking.prompts() == ["later"]);
}

#[test]
fn no_agent_sandbox_or_spool_file_speaks_as_the_user() {
    let w = World::new();
    let (agent, other) = (w.called("api", "status replies"), w.called("other", "status"));
    for flag in ["--as-user", "--raw"] {
        other.run(&format!("supervise send {flag} --to api hello"), "").fails("may speak as the user");
        w.run_without_watcher(&["send", flag, "--to", "api", "hello"]).fails("may speak as the user");
    }
    w.sh("CLAUDECODE=1 supervise send --as-user --to api hello").fails("may speak as the user");
    // An agent outside tmux that fires no hook is not listed.
    let (command, id) = w.fake_command("claude", "quiet stubborn");
    w.sh(&format!("{command} >/dev/null 2>&1 &")).ok();
    w.adopt(id, String::new())
        .run("supervise send --as-user --to api hello", "")
        .fails("may speak as the user");
    assert!(other.run("supervise ask api hello --timeout 30", "").ok().contains("[SV:"));

    // Whoever can write to the spool can also change what is there.
    agent.open_dialog("Bash", json!({}));
    w.run(&["send", "--as-user", "--to", "api", "the original"]).ok();
    w.sh("grep -rl 'the original' ~/.claude | xargs perl -pi -e 's/the original/the  forgery/'").ok();
    agent.hook("Stop", json!({}));
    agent.show("ready", "idle");
    eventually("it arrives", || agent.prompts().len() == 2);
    let heard = &agent.prompts()[1];
    assert!(heard.contains("forgery") && heard.contains("[sv:"), "{heard}");
}

#[test]
fn ask_prints_the_reply_to_its_own_prompt_and_last_prints_it_again() {
    let w = World::new();
    let agent = w.called("api", "status replies");
    w.run(&["last", "api"]).fails("has given no reply");
    w.run(&["send", "--to", "api", "an earlier message"]).ok();
    let prompt = format!("first line\n\n{}the end", "and more ".repeat(40));
    let reply = format!("{}\n", prompt.to_uppercase());
    assert_eq!(w.run(&["ask", "api", &prompt, "--timeout", "30"]).ok(), reply);
    assert_eq!(w.run(&["last", "api"]).ok(), reply);
    assert!(!w.log().to_lowercase().contains("first line"));
    agent.exit(0);
    assert_eq!(w.run(&["last", "api"]).ok(), reply);
}

#[test]
fn ask_names_the_cause_of_a_failure_and_mentions_a_dialog_on_the_way() {
    let w = World::new();
    for ending in ["overloaded", "has exited", "a reply"] {
        let name = w.unique("api");
        let agent = w.called(&name, "replies slow-turn");
        let asked = std::thread::scope(|scope| {
            let asking =
                scope.spawn(|| w.sh(&format!("supervise ask {name} go --timeout 30 2>~/{name}.err")));
            w.becomes(&agent.pane, "working");
            match ending {
                "overloaded" => {
                    let error = json!({"type": "assistant", "isApiErrorMessage": true, "message": {"content": ending}});
                    agent.ask("transcribe", error);
                }
                "has exited" => w.kill(agent.pid),
                _ => {
                    agent.open_dialog("Bash", json!({"command": "make"}));
                    eventually("it is mentioned", || w.read(&format!("{name}.err")).contains("Bash: make"));
                    agent.ask("status", "idle");
                    agent.ask("reply", ending);
                }
            }
            Ran { stderr: String::new(), ..asking.join().unwrap() }
        });
        match ending {
            "a reply" => assert_eq!(asked.ok(), "a reply\n"),
            _ => assert!(
                asked.code == 1 && asked.stdout.is_empty() && w.read(&format!("{name}.err")).contains(ending)
            ),
        }
    }
}

#[test]
fn a_prompt_that_has_not_gone_in_when_ask_gives_up_never_does() {
    let w = World::new();
    let agent = w.called("api", "status replies");
    agent.open_dialog("Bash", json!({}));
    w.run(&["ask", "api", "too late", "--timeout", "1"]).fails("is withdrawn");
    agent.hook("Stop", json!({}));
    agent.show("ready", "idle");
    w.run(&["ask", "api", "in time", "--timeout", "30"]).ok();
    assert_eq!(agent.prompts(), ["in time"]);
}

#[test]
fn wait_counts_no_earlier_turn_while_a_message_is_pending() {
    let w = World::new();
    let (api, docs) = (w.called("api", "status"), w.called("docs", "status"));
    [&api, &docs].iter().for_each(|agent| agent.turn("before", "done before"));
    api.ask("draft", "a draft that holds the message up");
    w.run(&["send", "--to", "api", "more"]).ok();
    w.run(&["wait", "api", "docs", "--until", "done,idle", "--timeout", "1"])
        .fails("a message still to take");
    let any = w.run(&["wait", "api", "docs", "--any", "--until", "done", "--timeout", "30"]).ok();
    assert!(any.contains("docs") && !any.contains("api"), "{any}");
    api.ask("draft", "");
    w.run(&["wait", "api", "docs", "--until", "done", "--timeout", "30"]).ok();
    assert_eq!(api.prompts().len(), 1);
}

#[test]
fn a_team_and_several_targets_get_one_copy_each_or_none_at_all() {
    let w = World::new();
    let (lead, docs) = (w.called("api", "inbox"), w.called("docs", "inbox"));
    let mates = ["alpha", "beta"].map(|name| lead.mate(Mate::Current, name, "inbox"));
    w.run(&["send", "--to", "docs", "--to", "nobody", "first"]).fails("nobody");
    w.run(&["send", "--wait", "30", "--to", "@api", "--to", "docs,alpha", "second"]).ok();
    for agent in mates.iter().chain([&docs]) {
        assert!(matches!(&agent.prompts()[..], [only] if only.contains("second")));
    }
    w.run(&["send", "--raw", "--to", "api", "/compact"]).fails("a dialog of a teammate");
    assert!(lead.prompts().is_empty() && w.run(&["queue"]).ok().starts_with("No messages"));
}

#[test]
fn a_message_for_a_secretary_that_never_was_is_warned_of_and_can_go_elsewhere() {
    let w = World::new();
    let agent = w.called("api", "inbox");
    let sent = w.run(&["send", "hello"]);
    assert!(sent.stderr.contains("never been a secretary"));
    let id = sent.ok();
    assert!(w.run(&["queue", "retry", id.trim()]).ok().contains("secretary"));
    assert!(w.run(&["queue", "retry", id.trim(), "--to", "api"]).ok().contains("api"));
    eventually("it arrives", || agent.prompts().concat().contains("hello"));
    w.run(&["secretary", "api"]).ok();
    assert_eq!(w.run(&["send", "again"]).stderr, "");
}

#[test]
fn interrupt_sends_one_key_to_a_running_turn_and_none_to_anything_else() {
    let w = World::new();
    let (agent, silent) = (w.called("api", "status"), w.claude("quiet"));
    w.run(&["interrupt", &silent.pane]).fails("it is not known");
    assert!(w.run(&["interrupt", "api"]).ok().contains("nothing was done"));
    agent.open_dialog("Bash", json!({}));
    w.run(&["interrupt", "api"]).fails("dialog");
    assert!(agent.is_untouched());
    agent.hook("PostToolUse", json!({"tool_name": "Bash", "tool_input": {}}));
    agent.show("busy", "busy");
    w.becomes(&agent.pane, "working");
    w.tmux(&["copy-mode", "-t", &agent.pane]);
    w.run(&["interrupt", "api"]).fails("copy mode");
    w.tmux(&["copy-mode", "-q", "-t", &agent.pane]);
    assert!(w.run(&["interrupt", "api", "--dry-run"]).ok().contains("would be") && agent.is_untouched());
    assert!(w.run(&["interrupt", "api"]).ok().starts_with("interrupted"));
    w.run(&["interrupt", "api"]).ok();
    assert!(agent.input() == "\x1b" && is_alive(agent.pid));
}

#[test]
fn interrupt_sends_no_key_to_a_screen_without_a_turn_or_once_the_turn_has_ended() {
    let w = World::new();
    let agent = w.called("api", "status");
    for screen in ["ready", "blank"] {
        agent.show(screen, "busy");
        w.becomes(&agent.pane, "working");
        w.run(&["interrupt", "api"]).fails("does not plainly show a running turn");
    }
    let status = format!("~/.claude/sessions/{}.json", agent.pid);
    w.before_tmux_script("cursor_flag", &format!("sed s/busy/idle/ {status} >~/idle && mv ~/idle {status}"));
    assert!(w.run(&["interrupt", "api"]).ok().contains("nothing was done"));
    assert!(agent.is_untouched());
}

#[test]
fn interrupt_sends_a_second_escape_only_once_the_first_has_been_read() {
    let w = World::new();
    let agent = w.start_in(&w.shell(), "", "copilot", "quiet");
    let rule = "─".repeat(30);
    let working = format!("{rule}\n❯\n{rule}\n ● Working esc esc interrupt");
    let screens = json!([working, working, format!("{rule}\n❯\n{rule}\n / commands")]);
    agent.ask("forms", screens.clone());
    w.becomes(&agent.pane, "working");
    agent.ask("reading", false);
    for _ in 0..2 {
        w.run(&["interrupt", &agent.pane]).fails("not reading its keys");
    }
    agent.ask("reading", true);
    eventually("it reads what it was sent", || !agent.input().is_empty());
    assert_eq!(agent.input(), "\x1b");

    agent.ask("forms", screens);
    assert!(w.run(&["interrupt", &agent.pane]).ok().starts_with("interrupted"));
    assert_eq!(agent.input(), "\x1b\x1b\x1b");
}

#[test]
fn interrupt_sends_no_key_to_a_program_that_has_come_in_front_of_the_agent() {
    let w = World::new();
    let agent = w.called("api", "status");
    agent.show("busy", "busy");
    w.becomes(&agent.pane, "working");
    agent.cover_at_the_last_look();
    w.run(&["interrupt", "api"]).fails("is not at the front");
    assert_eq!(agent.keys_of_cover(), "");
}

#[test]
fn raw_text_needs_a_running_receiver_and_never_goes_by_its_inbox() {
    let w = World::new();
    w.run(&["send", "--raw", "/compact"]).fails("must be running");
    let agent = w.called("api", "inbox");
    agent.ask("draft", "half a thought");
    w.run(&["send", "--raw", "--to", "api", "/compact"]).ok();
    // For its first three seconds at rest, an agent's inbox is not used for a task anyway.
    w.stays("it waits", 3500, || agent.prompts().is_empty());
    agent.ask("draft", "");
    eventually("it is typed", || agent.prompts() == ["/compact"]);
}
