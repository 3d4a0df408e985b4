use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::*;

struct Session(Child, BufReader<ChildStdout>);

fn opening() -> [Value; 2] {
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
    ]
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

/// Calls a tool as this agent.
pub fn from(agent: &Fake, tool: &str, arguments: Value) -> Value {
    let input = format!("{}\n{}\n{}\n", opening()[0], opening()[1], call(tool, arguments));
    let said = agent.run("supervise mcp", &input).ok();
    serde_json::from_str::<Value>(said.lines().last().unwrap()).unwrap()["result"]["structuredContent"].take()
}

impl Session {
    fn start(w: &World) -> Self {
        let mut child =
            w.command(binary()).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (mut session, [hello, ready]) = (Self(child, output), opening());
        session.ask(&hello.to_string());
        writeln!(session.0.stdin.as_ref().unwrap(), "{ready}").unwrap();
        session
    }

    fn ask(&mut self, line: &str) -> Value {
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        let mut replies =
            (&mut self.1).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        replies.find(|reply| reply["id"].is_number()).expect("the server lives on")
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.ask(&call(tool, arguments).to_string())["result"].take();
        assert_eq!(result["isError"] == true, result["structuredContent"]["error"].is_object(), "{result}");
        result["structuredContent"].take()
    }

    fn error(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments)["error"]["code"].take()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn it_reads_only_agents_screens_and_lives_through_every_failure() {
    let w = World::new();
    let (agent, shell, mut mcp) = (w.claude(""), w.shell(), Session::start(&w));
    assert_eq!(mcp.call("status", json!({}))["agents"][0]["pane"], agent.pane);
    assert!(mcp.call("screen", json!({"target": agent.pane}))["screen"].to_string().contains("fake agent"));
    assert_eq!(mcp.error("screen", json!({"target": shell})), "not_found");
    assert_eq!(mcp.call("find", json!({"selector": "text:fake agent"}))["found_count"], 1);
    assert_eq!(mcp.call("find", json!({"selector": "text:ready>"}))["found_count"], 0);
    for (tool, arguments) in [
        ("find", json!({"selector": "x"})),
        ("screen", json!({})),
        ("log", json!({"lines": -1})),
        ("status", json!({"x": 1})),
    ] {
        assert_eq!(mcp.error(tool, arguments), "bad_arguments");
    }
    assert_eq!(mcp.error("execute", json!({"id": "../../x"})), "not_found");
    assert!(mcp.ask(&format!("not json\n{}", call("approve", json!({}))))["error"]["code"].is_number());
    agent.exit(0);
    assert_eq!(mcp.error("screen", json!({"target": agent.pane})), "refused", "its shell is the user's");
    assert_eq!(mcp.call("log", json!({"lines": 1}))["entries"].as_array().unwrap().len(), 1);
    assert_eq!(mcp.call("queue", json!({}))["count"], 0);
    let lines = format!("{}\n{}\n{}\n", opening()[0], opening()[1], call("status", json!({})));
    assert!(
        feed(w.command(binary()).arg("mcp").env("PATH", "/nowhere"), lines.as_bytes())
            .ok()
            .contains("no_tmux")
    );
}

#[test]
fn a_proposal_does_nothing_until_a_person_approves_and_then_runs_once_across_restarts() {
    let w = World::new();
    let lead = w.claude("");
    let mate = lead.mate(Mate::Current, "alpha", "");
    let mut mcp = Session::start(&w);
    assert_eq!(mcp.error("propose_stop", json!({"target": lead.pane})), "refused");
    let proposal = mcp.call("propose_stop", json!({"target": "demo"}));
    let (id, which) = (proposal["id"].as_str().unwrap(), json!({"id": proposal["id"]}));
    assert!(proposal["preview"].to_string().contains("would stop alpha@project"));
    assert_eq!(mcp.error("execute", which.clone()), "not_approved");
    lead.run(&format!("supervise approve {id}"), "").fails("only a person");
    assert!(w.run(&["status"]).ok().contains(id));
    w.as_person(&format!("approve {id}")).ok();
    assert!(mate.is_untouched());
    mcp = Session::start(&w);
    assert_eq!(mcp.call("execute", which.clone())["state"], "done");
    assert!(mate.is_gone() && lead.is_untouched());
    mcp = Session::start(&w);
    assert_eq!(mcp.error("execute", which.clone()), "already_executed");
    assert!(
        mcp.call("proposals", which)["proposals"][0]["detail"].to_string().contains("stopped alpha@project")
    );
}

#[test]
fn a_proposal_that_is_denied_expired_or_for_a_replaced_agent_does_not_run() {
    let w = World::new();
    let (agent, mut mcp) = (w.claude("inbox"), Session::start(&w));
    let [denied, stale] =
        [(); 2].map(|()| json!({"id": mcp.call("propose_stop", json!({"target": agent.pane}))["id"]}));
    w.as_person(&format!("deny {}", denied["id"])).ok();
    assert_eq!(mcp.error("execute", denied), "denied");
    let top = w.pane("supervise top");
    for (sign, key) in [("1 proposal", "p"), ("would stop", "a"), ("Approve this?", "y")] {
        w.sees(&top, sign);
        w.tmux(&["send-keys", "-t", &top, key]);
    }
    w.sees(&top, "is approved");
    agent.exit(0);
    let successor = w.start_in(&agent.pane, "", "claude", "inbox");
    assert!(mcp.call("execute", stale)["error"]["message"].to_string().contains("no longer the agent"));
    w.configure("[approvals]\nproposal_expiry = '0s'");
    let late = json!({"id": mcp.call("propose_send", json!({"target": agent.pane, "text": "hello"}))["id"]});
    w.as_person(&format!("approve {}", late["id"])).fails("has expired");
    assert_eq!(mcp.error("execute", late), "expired");
    assert!(successor.is_untouched() && successor.prompts().is_empty());
}

#[test]
fn a_stop_that_was_proposed_for_one_run_of_an_agent_does_not_reach_the_next() {
    let w = World::with_resumable_client();
    let ((agent, id), mut mcp) = (w.working_agent("claude"), Session::start(&w));
    let proposal = json!({"id": mcp.call("propose_stop", json!({"target": id}))["id"]});
    w.as_person(&format!("approve {}", proposal["id"])).ok();
    w.crash(&agent);
    w.run(&["resume", &id]).ok();
    assert!(mcp.call("execute", proposal)["error"]["message"].to_string().contains("no longer the agent"));
    assert!(w.running(&id).is_untouched());
}

#[test]
fn an_answer_that_takes_a_key_cannot_be_proposed() {
    let w = World::with_config("[approvals]\nenabled = true");
    let (agent, mut mcp) = (w.called("api", "status"), Session::start(&w));
    let refusal =
        mcp.call("propose_answer", json!({"request": agent.show_question(&[]), "decision": "deny"}));
    assert!(refusal["error"]["message"].to_string().contains("that takes a key"), "{refusal}");
}

#[test]
fn a_rule_approves_for_the_named_secretary_alone() {
    let rules =
        "rules = [{tool = 'Bash', command = 'make'}, {action = 'send'}, {action = 'cleanup', team = 'demo'}]";
    let w =
        World::with_config(&format!("[teams]\norphan_grace = 'never'\n[approvals]\nenabled = true\n{rules}"));
    let (secretary, worker, lead) = (w.claude("status"), w.claude("inbox"), w.claude(""));
    let orphan = lead.mate(Mate::Current, "alpha", "");
    w.kill(lead.pid);
    w.as_person(&format!("secretary {}", secretary.pane)).ok();
    let send = json!({"target": worker.pane, "text": "hello"});
    assert_eq!(from(&worker, "propose_send", send.clone())["state"], "pending");
    assert_eq!(from(&secretary, "propose_stop", json!({"target": worker.pane}))["state"], "pending");
    let request = worker.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    let answer = json!({"request": request, "decision": "approve"});
    for (tool, arguments) in
        [("propose_answer", answer), ("propose_send", send), ("propose_cleanup", json!({}))]
    {
        let which = json!({"id": from(&secretary, tool, arguments)["id"]});
        assert_eq!(from(&worker, "execute", which.clone())["error"]["code"], "not_approved");
        assert_eq!(from(&secretary, "execute", which)["state"], "done", "{tool}");
    }
    assert!(worker.decision()["behavior"] == "allow" && orphan.is_gone() && !w.log().contains("make"));
    worker.show("ready", "idle");
    eventually("the message arrives", || worker.prompts().concat().contains("hello"));

    let for_one_team = "enabled = true\nrules = [{action = 'send', team = 'demo'}]";
    for section in [&format!("enabled = false\n{rules}"), for_one_team] {
        w.configure(&format!("[approvals]\n{section}"));
        let proposal = from(&secretary, "propose_send", json!({"target": worker.pane, "text": "again"}));
        assert_eq!(proposal["state"], "pending", "{section}");
    }
}

/// Returns the proposal's id.
pub fn propose_stop(w: &World, target: &str) -> String {
    Session::start(w).call("propose_stop", json!({"target": target}))["id"].as_str().unwrap().into()
}

#[test]
fn no_clean_up_is_offered_while_the_teams_cannot_be_read() {
    let w = World::new();
    w.write(".claude/team-panes.json", r#"{"version": 2, "teams": {}}"#);
    let (orphan, mut mcp) = (crate::cleanup::orphan_on_unusual_server(&w), Session::start(&w));
    assert!(mcp.call("propose_cleanup", json!({}))["error"].is_object() && is_alive(orphan.pid));
}

#[test]
fn a_clean_up_finds_an_orphan_on_a_server_in_an_unusual_place() {
    let w = World::new();
    let (orphan, mut mcp) = (crate::cleanup::orphan_on_unusual_server(&w), Session::start(&w));
    let id = mcp.call("propose_cleanup", json!({}))["id"].take();
    w.as_person(&format!("approve {id}")).ok();
    assert_eq!(mcp.call("execute", json!({"id": id}))["state"], "done");
    assert!(!is_alive(orphan.pid));
}

#[test]
fn a_proposal_in_format_1_still_runs() {
    let w = World::new();
    let (agent, mut mcp) = (w.claude(""), Session::start(&w));
    let id = propose_stop(&w, &agent.pane);
    let file = format!(".claude/supervise/proposals/{id}.json");
    let mut stored: Value = serde_json::from_str(&w.read(&file)).unwrap();
    let run = stored["action"]["targets"][0].take();
    let target = json!({"label": run["label"], "process": run["process"], "at": run["at"]});
    stored["action"] = json!({"kind": "stop", "targets": [target], "as_team": false});
    w.write(&file, stored.to_string());
    w.as_person(&format!("approve {id}")).ok();
    assert_eq!(mcp.call("execute", json!({"id": id}))["state"], "done");
    assert!(!is_alive(agent.pid) && w.log().contains("an approved proposal"));
}

#[test]
fn it_reads_the_history_and_resumes_only_what_a_person_has_approved() {
    let w = World::with_resumable_client();
    let ((agent, id), mut mcp) = (w.working_agent("claude"), Session::start(&w));
    w.crash(&agent);
    assert_eq!(mcp.call("status", json!({}))["lost"][0]["id"], *id);
    assert!(mcp.call("history", json!({"since": "1h"})).to_string().contains("the first reply"));
    assert_eq!(mcp.error("history", json!({"since": "soon"})), "bad_arguments");
    assert_eq!(mcp.error("propose_resume", json!({"target": "nobody"})), "not_found");
    let proposal = mcp.call("propose_resume", json!({"target": "project"}))["id"].take();
    assert_eq!(mcp.error("execute", json!({"id": proposal})), "not_approved");
    assert_eq!(w.starts().len(), 1);
    w.as_person(&format!("approve {}", proposal.as_str().unwrap())).ok();
    assert_eq!(mcp.call("execute", json!({"id": proposal}))["state"], "done");
    assert_eq!(w.by_id(&id)["state"], "idle");
}

#[test]
fn a_proposer_is_told_each_decision_and_sees_no_more_of_a_request_than_it_may() {
    let w = World::with_config("[approvals]\nenabled = true");
    let (proposer, worker) = (w.called("helper", "inbox"), w.called("worker", "status"));
    let command = format!("{}; echo the-hidden-end", "true; ".repeat(100));
    let request = worker.request(json!({"tool_name": "Bash", "tool_input": {"command": command}}));
    let propose = || from(&proposer, "propose_answer", json!({"request": request, "decision": "approve"}));
    let id = |proposal: &Value| proposal["id"].as_str().unwrap().to_owned();

    let first = propose();
    assert!(!format!("{first}{}", from(&proposer, "proposals", json!({}))).contains("the-hidden-end"));
    assert!(w.as_person(&format!("approve {} --dry-run", id(&first))).ok().contains("the-hidden-end"));
    w.as_person(&format!("deny {} --reason 'too long'", id(&first))).ok();
    eventually("it hears the no", || proposer.prompts().concat().contains("too long"));

    let second = id(&propose());
    w.as_person(&format!("approve {second}")).ok();
    eventually("it hears the yes", || {
        proposer.prompts().concat().contains(&format!("approved your proposal {second}"))
    });
    assert_eq!(from(&proposer, "execute", json!({"id": second}))["state"], "done");
    assert!(worker.decision()["behavior"] == "allow" && proposer.prompts().len() == 2);
}

#[test]
fn an_approved_clean_up_leaves_an_orphan_that_came_after_it_was_proposed() {
    let w = World::new();
    let (first, mut mcp) = (crate::cleanup::orphan_on_unusual_server(&w), Session::start(&w));
    let id = mcp.call("propose_cleanup", json!({}))["id"].take();
    let lead = w.claude("");
    let later = lead.mate(Mate::Current, "beta", "");
    w.kill(lead.pid);
    w.as_person(&format!("approve {id}")).ok();
    assert_eq!(mcp.call("execute", json!({"id": id}))["state"], "done");
    assert!(!is_alive(first.pid) && later.is_untouched());
}

#[test]
fn no_rule_approves_a_resume_or_an_answer_that_it_does_not_name() {
    let w = World::with_resumable_client();
    w.configure(
        "[approvals]\nenabled = true\nrules = [{tool = 'Bash', command = 'make'}, {action = 'send'}]",
    );
    let (secretary, worker, (lost, id)) = (w.claude("status"), w.claude("status"), w.working_agent("claude"));
    w.crash(&lost);
    w.as_person(&format!("secretary {}", secretary.pane)).ok();
    let request = worker.request(json!({"tool_name": "Bash", "tool_input": {"command": "halt"}}));
    let answer = json!({"request": request, "decision": "approve"});
    for (tool, arguments) in [("propose_answer", answer), ("propose_resume", json!({"target": id}))] {
        assert_eq!(from(&secretary, tool, arguments)["state"], "pending", "{tool}");
    }
}
