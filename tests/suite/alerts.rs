use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use crate::support::*;

const RECORD: &str = "[alerts]\ncommand = 'cat >>~/alerts'\n";

fn alerts(w: &World) -> Vec<Value> {
    w.read("alerts")
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .map(|batch| batch["alerts"].clone())
        .collect()
}

#[test]
fn each_change_is_announced_once_with_its_own_sound_and_its_text_stays_text() {
    let w = World::with_config(RECORD);
    w.attach();
    let agent = w.claude("status");
    let hostile = "#(touch ~/ran) $(touch ~/ran) %H \x1b[2J";
    agent.open_dialog("Bash", json!({"command": hostile}));
    eventually("tmux shows it", || {
        w.tmux_on("terminal", &["capture-pane", "-p"])
            .contains("is waiting: Bash: #(touch ~/ran) $(touch ~/ran) %H")
    });
    eventually("the sound plays", || w.read("afplay.calls").contains("waiting.wav") && alerts(&w).len() == 1);
    assert_eq!(alerts(&w)[0][0]["pane"], agent.pane);
    w.kill_watcher();
    agent.hook("Notification", json!({"notification_type": "permission_prompt"}));
    stays("a new watcher does not repeat it", 1500, || alerts(&w).len() == 1);
    agent.hook("Stop", json!({}));
    agent.show("ready", "idle");
    eventually("done has another sound", || w.read("afplay.calls").contains("done.wav"));
    eventually("the desktop hears of it", || {
        (w.read("notify-send.calls") + &w.read("osascript.calls")).contains("is done")
    });
    assert!(!w.path("ran").exists());
}

#[test]
fn the_pane_that_is_being_looked_at_makes_no_sound() {
    let w = World::with_config(RECORD);
    let agent = w.claude("status");
    w.attach();
    w.tmux(&["select-window", "-t", &agent.pane]);
    agent.open_dialog("Bash", json!({}));
    eventually("it is announced", || alerts(&w).len() == 1);
    stays("in silence", 300, || w.read("afplay.calls").is_empty());
}

#[test]
fn a_burst_becomes_one_alert() {
    let w = World::with_config(RECORD);
    let agents = [(); 4].map(|()| w.claude("status"));
    w.kill_watcher();
    agents.iter().for_each(|agent| agent.show("dialog", "waiting"));
    w.run(&["status"]).ok();
    eventually("it is announced", || !alerts(&w).is_empty());
    assert_eq!(alerts(&w)[0].as_array().unwrap().len(), 4);
}

#[test]
fn a_push_carries_any_script_and_one_that_hangs_delays_nothing() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let w = World::with_config(&format!(
        "{RECORD}ntfy_url = 'http://{}/topic'\nntfy_token = 'tk_1'",
        server.local_addr().unwrap()
    ));
    let shell = w.shell();
    w.type_line(&shell, "mkdir $'\\347\\247\\230' && cd $'\\347\\247\\230'");
    let agent = w.start_in(&shell, "", "claude", "status");
    agent.open_dialog("Bash", json!({}));
    let mut connection = None;
    eventually("a push comes", || connection.insert(server.accept()).is_ok());
    let (unanswered, _) = connection.unwrap().unwrap();
    unanswered.set_nonblocking(false).unwrap();
    let head: String =
        BufReader::new(&unanswered).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head.contains("title: =?UTF-8?B?56eY") && head.contains("Bearer tk_1"), "{head}");
    agent.hook("Stop", json!({}));
    agent.show("ready", "idle");
    eventually("the next alert goes out meanwhile", || alerts(&w).len() == 2);
    drop(unanswered);
    w.logs("alert.failed channel=ntfy");
    assert!(server.accept().is_err(), "done is not pushed");
}
