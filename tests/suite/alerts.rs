use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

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
    w.stays("a new watcher does not repeat it", 1500, || alerts(&w).len() == 1);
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
    w.stays("in silence", 300, || w.read("afplay.calls").is_empty());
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
    let ntfy = Ntfy::serve(server, &[]);
    eventually("it is tried again", || has_sent_all(&w, &ntfy));
    assert!(ntfy.requests().iter().all(|request| request.contains("is waiting")), "done is not pushed");
}

/// A push server that gives the scripted answers in order, and then 200.
struct Ntfy {
    url: String,
    requests: Arc<Mutex<Vec<(Instant, String)>>>,
}

impl Ntfy {
    fn start(answers: &[&str]) -> Self {
        Self::serve(TcpListener::bind("127.0.0.1:0").unwrap(), answers)
    }

    fn serve(listener: TcpListener, answers: &[&str]) -> Self {
        listener.set_nonblocking(false).unwrap();
        let ntfy = Self {
            url: format!("http://{}/topic", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = Arc::clone(&ntfy.requests);
        let mut answers = answers.iter().map(|answer| answer.to_string()).collect::<Vec<_>>().into_iter();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (mut reader, mut request) = (BufReader::new(&stream), String::new());
                while reader.read_line(&mut request).is_ok_and(|length| length > 2) {}
                let length =
                    request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
                requests.lock().unwrap().push((Instant::now(), request));
                let answer = answers.next().unwrap_or("200 OK".into());
                let _ = write!(stream, "HTTP/1.1 {answer}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            }
        });
        ntfy
    }

    fn world(&self) -> World {
        World::with_config(&format!("{RECORD}ntfy_url = '{}'\nntfy_token = 'tk_1'", self.url))
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|(_, request)| request.clone()).collect()
    }
}

fn has_sent_all(w: &World, ntfy: &Ntfy) -> bool {
    !ntfy.requests().is_empty() && w.files(".claude/supervise/pushes").is_empty()
}

#[test]
fn ntfy_on_chooses_what_is_pushed_whatever_people_at_the_desk_hear_of() {
    let ntfy = Ntfy::start(&[]);
    let w = World::with_config(&format!("{RECORD}ntfy_url = '{}'\nntfy_on = 'Done'\non = []", ntfy.url));
    w.claude("").open_dialog("Bash", json!({}));
    eventually("the command hears of the dialog", || alerts(&w).len() == 1);
    w.claude("").turn("go", "Finished.");
    eventually("it is pushed", || has_sent_all(&w, &ntfy));
    assert!(ntfy.requests().iter().all(|request| request.contains("is done")), "{:?}", ntfy.requests());
}

#[test]
fn a_refused_push_is_tried_again_when_the_server_says_and_by_the_next_watcher() {
    let ntfy = Ntfy::start(&["503 Unavailable", "429 Slow Down\r\nRetry-After: 6"]);
    let w = ntfy.world();
    let agent = w.claude("status");
    agent.open_dialog("Bash", json!({"command": "make"}));
    w.logs("answered 429");
    w.kill_watcher();
    assert!(w.run(&["doctor"]).stdout.contains("ntfy is on"));
    eventually("it is taken", || has_sent_all(&w, &ntfy));
    let requests = ntfy.requests.lock().unwrap();
    assert_eq!(requests.iter().filter(|(_, request)| request.ends_with("Bash: make")).count(), 3);
    assert!(requests[2].0 - requests[1].0 >= Duration::from_secs(6));
    assert!(alerts(&w).len() == 1 && !w.log().contains("/topic"));
}

#[test]
fn a_push_waits_for_the_network_and_does_not_keep_the_watcher_from_leaving() {
    // Bound but not listening, so that the port refuses connections and stays ours.
    use rustix::net::{AddressFamily, SocketType, bind, listen, socket};
    let port = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&port, &"127.0.0.1:0".parse::<std::net::SocketAddrV4>().unwrap()).unwrap();
    let port = TcpListener::from(port);
    let w =
        World::with_config(&format!("[alerts]\nntfy_url = 'http://{}/topic'", port.local_addr().unwrap()));
    let agent = w.claude("status");
    agent.open_dialog("Bash", json!({}));
    w.logs("alert.failed channel=ntfy");
    w.end_watcher(Signal::TERM);
    w.logs("watch.ended");
    assert!(w.run(&["doctor"]).stdout.contains("1 alert not yet sent"));
    listen(&port, 8).unwrap();
    let ntfy = Ntfy::serve(port, &[]);
    eventually("it is taken", || has_sent_all(&w, &ntfy));
    assert_eq!(ntfy.requests().len(), 1);
}

#[test]
fn a_push_that_is_refused_for_good_is_not_repeated_and_the_user_is_told() {
    let ntfy = Ntfy::start(&["403 Forbidden"]);
    let w = ntfy.world();
    w.claude("status").open_dialog("Bash", json!({}));
    eventually("status tells of it", || w.run(&["status"]).ok().contains("was not pushed"));
    assert!(has_sent_all(&w, &ntfy) && ntfy.requests().len() == 1);
    w.run(&["doctor"]).fails("its last push failed");
    w.run(&["doctor", "--test-alerts"]);
    assert!(!w.run(&["doctor"]).stdout.contains("its last push failed"));
}

#[test]
fn a_redirected_push_arrives_whole_and_its_token_stays_with_its_server() {
    let other = Ntfy::start(&[]);
    let ntfy =
        Ntfy::start(&["301 Moved\r\nLocation: /new", &format!("302 Found\r\nLocation: {}", other.url)]);
    let w = ntfy.world();
    w.claude("status").open_dialog("Bash", json!({"command": "make"}));
    eventually("it is taken", || has_sent_all(&w, &other));
    let (moved, away) = (&ntfy.requests()[1], &other.requests()[0]);
    assert!(moved.starts_with("POST /new ") && moved.contains("Bearer tk_1"), "{moved}");
    assert!(away.starts_with("POST ") && away.ends_with("Bash: make") && !away.contains("tk_1"), "{away}");
}

#[test]
fn doctor_does_not_call_a_push_sent_that_a_redirect_has_swallowed() {
    let redirect = "302 Found\r\nLocation: /login";
    for answers in [&[redirect, "200 OK\r\nContent-Type: text/html"][..], &["302 Found"], &[redirect; 9]] {
        let said = Ntfy::start(answers).world().run(&["doctor", "--test-alerts"]).fails("redirected");
        assert!(!said.stdout.contains("ntfy: a test was sent"));
    }
}

#[test]
fn the_watcher_stays_for_a_push_after_the_last_agent_has_gone() {
    let ntfy = Ntfy::start(&["429 Slow Down\r\nRetry-After: 8"]);
    let w = ntfy.world();
    let agent = w.claude("status");
    agent.open_dialog("Bash", json!({}));
    w.logs("answered 429");
    agent.exit(0);
    eventually("it is taken", || has_sent_all(&w, &ntfy));
    w.logs("watch.ended");
}

fn desktop(w: &World) -> String {
    w.read("notify-send.calls") + &w.read("osascript.calls")
}

#[test]
fn people_hear_of_a_team_once_and_never_of_the_secretarys_turns_and_the_command_hears_of_all() {
    let w = World::with_config(RECORD);
    let (lead, secretary) = (w.called("api", "status"), w.called("desk", "status"));
    let mates = ["alpha", "beta"].map(|name| lead.mate(Mate::Current, name, "status"));
    w.run(&["secretary", "desk"]).ok();
    let all = [&secretary, &lead, &mates[0], &mates[1]];
    for agent in all {
        agent.prompt("go");
        agent.ask("status", "busy");
    }
    for agent in all {
        assert_eq!(desktop(&w), "");
        agent.hook("Stop", json!({"last_assistant_message": "a private reply"}));
        agent.ask("status", "idle");
        eventually("the command hears of it", || w.alerts().iter().any(|alert| alert["pane"] == agent.pane));
    }
    eventually("the team is told of", || desktop(&w).contains("team @api"));
    assert_eq!(desktop(&w).lines().count(), 1);
    assert!(!(desktop(&w) + &w.log()).contains("private"));
}

#[test]
fn on_chooses_what_people_hear_of() {
    let w = World::with_config(&format!("{RECORD}on = ['waiting', 'error']"));
    let agent = w.called("api", "status");
    agent.turn("go", "gone");
    eventually("the command hears of it", || alerts(&w).len() == 1);
    agent.open_dialog("Bash", json!({}));
    eventually("the dialog is told of", || desktop(&w).contains("is waiting"));
    assert!(!desktop(&w).contains("is done"));
}

#[test]
fn a_turn_is_told_as_done_behind_an_earlier_turns_server() {
    let w = World::with_config(RECORD);
    let agent = w.called("api", "");
    let server = json!({"background_tasks": [{"id": "b1", "type": "shell", "status": "running"}]});
    for (prompt, is_told) in [("start the server", false), ("fix the page", true)] {
        agent.prompt(prompt);
        w.becomes(&agent.pane, "working");
        agent.hook("Stop", server.clone());
        w.becomes(&agent.pane, "background");
        match is_told {
            true => {
                eventually("it is told", || desktop(&w).contains("is done"));
                w.run(&["wait", "api", "--until", "done", "--timeout", "5"]).ok();
            }
            false => w.stays("nothing is told", 1500, || desktop(&w).is_empty()),
        }
    }
}

#[test]
fn an_alert_lets_go_of_the_screen_whatever_the_display_time() {
    let w = World::with_config(RECORD);
    // With 0, tmux shows a message until a key is pressed.
    w.tmux(&["set", "-g", "display-time", "0"]);
    let (agent, shell) = (w.claude("status"), w.shell());
    w.attach();
    w.tmux(&["select-window", "-t", &shell]);
    agent.open_dialog("Bash", json!({}));
    eventually("tmux has shown it", || w.tmux(&["show-messages"]).contains("is waiting"));
    w.type_line(&shell, "echo still $((6 * 7))");
    eventually("the pane is drawn", || w.tmux_on("terminal", &["capture-pane", "-p"]).contains("still 42"));
}

#[test]
fn a_key_in_a_waiting_command_is_in_no_push_and_no_programs_arguments() {
    let ntfy = Ntfy::start(&[]);
    let w = ntfy.world();
    let command = "curl -H 'Authorization: Bearer HUSH' https://example.com/deploy";
    w.claude("status").open_dialog("Bash", json!({"command": command}));
    eventually("both are told", || desktop(&w).contains("Bash: curl") && !ntfy.requests().is_empty());
    let push = ntfy.requests().concat();
    assert!(push.contains("example.com/deploy") && !(push + &desktop(&w)).contains("HUSH"));
}

#[test]
fn a_push_trusts_a_private_authority_only_once_it_is_named() {
    let w = World::new();
    let make = "cd && key='-newkey rsa:2048 -nodes' && openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem && \
        openssl req $key -subj /CN=localhost -keyout own.key -out own.csr && \
        printf 'subjectAltName=IP:127.0.0.1\\nextendedKeyUsage=serverAuth\\n' >names && \
        openssl x509 -req -in own.csr -CA ca.pem -CAkey ca.key -CAcreateserial -extfile names -out own.pem";
    if w.sh(make).code != 0 {
        return skip("openssl makes no certificates here");
    }
    w.write(
        "serve.py",
        r#"
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        open("pushed", "w").close()
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()
server, tls = http.server.HTTPServer(("127.0.0.1", 0), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("own.pem", "own.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
open("port", "w").write(f"{server.server_port}\n")
server.serve_forever()
"#,
    );
    w.pane("cd && exec python3 serve.py");
    eventually("it listens", || w.read("port").ends_with('\n'));
    w.configure(&format!("[alerts]\nntfy_url = 'https://127.0.0.1:{}/topic'", w.read("port").trim()));
    w.sh("supervise doctor --test-alerts");
    assert!(!w.path("pushed").exists());
    w.sh("SSL_CERT_FILE=~/ca.pem supervise doctor --test-alerts");
    assert!(w.path("pushed").exists());
}
