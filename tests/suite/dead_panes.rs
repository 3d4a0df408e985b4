//! tmux from 3.8 on, which gives no pid for a dead pane, and rows that cannot be read.

use crate::support::*;

/// Has tmux expand `format` wherever it is asked for a pane's pid, in its arguments and in its scripts.
fn replace_pid(w: &World, format: &str) {
    let edit = format!("sed 's/#{{pane_pid}}/{format}/g'");
    let arguments = format!("for word; do shift; set -- \"$@\" \"$(printf %s \"$word\" | {edit})\"; done");
    let script = format!("case \"$*\" in *'source-file -') {edit} | $tmux \"$@\"; exit;; esac");
    w.before_tmux("*", &format!("{arguments}; {script}"));
}

fn without_pids() -> World {
    let w = World::with_resumable_client();
    replace_pid(&w, "#{?pane_dead,,#{pane_pid}}");
    w
}

fn started<'a>(w: &'a World, name: &str) -> (Fake<'a>, String) {
    w.run(&["new", "--name", name]).ok();
    let find = || w.agents().into_iter().find(|agent| agent["name"] == name && agent["state"] == "idle");
    eventually("it runs", || find().is_some());
    let id = find().unwrap()["id"].as_str().unwrap().to_owned();
    let agent = w.running(&id);
    agent.turn("hello", "done");
    (agent, id)
}

#[test]
fn a_dead_pane_without_a_pid_is_known_closed_and_blinds_nothing() {
    let w = without_pids();
    let ((crashed, id), (other, _)) = (started(&w, "crashed"), started(&w, "other"));
    w.crash(&crashed);
    assert_eq!((w.lost(), &w.agent(&other.pane)["state"]), (vec![id.clone()], &json!("done")));
    w.run(&["resume", "--all"]).ok();
    let back = w.running(&id);
    assert_eq!(w.tmux(&["list-panes", "-a", "-F", "#{?pane_dead,dead,}"]).trim(), "");

    w.crash(&back);
    w.run(&["stop", "crashed", "other"]).ok();
    assert!(!w.has_pane(&back.pane) && !w.has_pane(&other.pane));
}

#[test]
fn a_pane_where_something_else_has_died_since_is_not_the_agents() {
    let w = without_pids();
    let (crashed, id) = started(&w, "crashed");
    w.crash(&crashed);
    w.tmux(&["respawn-pane", "-t", &crashed.pane, "echo mine; exit 3"]);
    w.sees(&crashed.pane, "status 3");
    w.run(&["resume", &id]).ok();
    assert!(w.running(&id).pane != crashed.pane && w.screen(&crashed.pane).contains("status 3"));
}

#[test]
fn a_row_that_cannot_be_read_costs_only_its_pane() {
    let w = World::with_resumable_client();
    let ((garbled, id), (other, _)) = (started(&w, "garbled"), started(&w, "other"));
    replace_pid(&w, &format!("#{{?#{{==:#{{pane_id}},{}}},what,#{{pane_pid}}}}", garbled.pane));
    w.run(&["stop", "other"]).ok();
    assert!(other.is_gone() && w.lost().is_empty() && !garbled.is_gone());
    assert_ne!(w.by_id(&id)["state"], "exited");
}
