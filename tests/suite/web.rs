//! The server. `tests/browser` drives the page.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use crate::support::*;
use tungstenite::WebSocket;
use tungstenite::client::IntoClientRequest;

struct Site {
    server: Child,
    host: String,
    root: String,
}

impl Site {
    fn start(w: &World) -> Self {
        Self::with_flags(w, &[])
    }

    fn with_flags(w: &World, flags: &[&str]) -> Self {
        Self::through(w, &binary(), flags)
    }

    fn through(w: &World, program: &std::path::Path, flags: &[&str]) -> Self {
        let mut server = w
            .command(program)
            .arg("web")
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { server, host: host.into(), root: format!("/{token}") }
    }

    fn open(&self, method: &str, path: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let host = if headers.contains("Host") { String::new() } else { format!("Host: {}\r\n", self.host) };
        let head =
            format!("{method} {path} HTTP/1.0\r\n{host}{headers}Content-Length: {}\r\n\r\n", body.len());
        stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        stream.write_all((head + body).as_bytes()).map(|()| stream).unwrap()
    }

    fn fetch(&self, method: &str, path: &str, headers: &str, body: &str) -> (u32, String) {
        let mut reply = String::new();
        self.open(method, path, headers, body).read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply)
    }

    fn connect(&self) -> WebSocket<TcpStream> {
        let stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        let mut request = format!("ws://{}{}socket", self.host, self.root).into_client_request().unwrap();
        request.headers_mut().insert("Origin", format!("http://{}", self.host).parse().unwrap());
        tungstenite::client(request, stream).unwrap().0
    }

    fn changes(&self) -> impl Iterator<Item = Value> + use<> {
        messages(self.connect()).filter_map(|mut message| message.get_mut("change").map(Value::take))
    }

    /// Does what a button of the page does, and returns the reply.
    fn act(&self, action: Value) -> Value {
        let mut socket = self.connect();
        let request = json!({"act": {"serial": 1, "ticket": u32::MAX, "action": action, "dry_run": false}});
        socket.send(request.to_string().into()).unwrap();
        messages(socket).find(|message| message["serial"] == 1).unwrap()
    }
}

fn messages(mut socket: WebSocket<TcpStream>) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || socket.read().ok())
        .filter_map(|message| serde_json::from_slice(&message.into_data()).ok())
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }
}

#[test]
fn it_needs_its_token_host_and_origin() {
    let w = World::with_config("[approvals]\nenabled = true");
    let (agent, site) = (w.claude("status"), Site::start(&w));
    assert!(site.host.starts_with("127.0.0.1:") && site.root != Site::start(&w).root);
    let (status, page) = site.fetch("GET", &site.root, "Host: localhost:1234\r\n", "");
    assert!(status == 200 && page.contains("content-security-policy: default-src 'none'"));
    let socket = format!("{}socket", site.root);
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
    let near_miss = format!("{}x/", &site.root[..site.root.len() - 2]);
    for path in ["/", "/app.js", "/socket", &near_miss, &format!("{near_miss}socket")] {
        assert_eq!(site.fetch("GET", path, upgrade, "").0, 403, "{path}");
    }
    for foreign in [
        "Host: other.example",
        "Host: localhost.other.example",
        "Origin: http://other.example",
        "Origin: null",
        "Origin: http://127.0.0.1:1",
    ] {
        assert_eq!(site.fetch("GET", &socket, &format!("{foreign}\r\n{upgrade}"), "").0, 403, "{foreign}");
    }
    for path in ["act", "events"] {
        assert_eq!(site.fetch("GET", &format!("{}{path}", site.root), "", "").0, 404);
    }
    let id = agent.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    let reply = site.act(json!({"action": "answer", "id": id, "decision": "approve"}));
    assert!(reply["error"].as_str().unwrap().contains("not started by a person") && agent.is_untouched());
    assert!(site.act(json!({"action": "stop", "id": w.agent(&agent.pane)["id"]}))["error"].is_null());
    assert!(!is_alive(agent.pid));
}

#[test]
fn only_changes_are_sent_at_one_tmux_call_a_refresh_and_none_without_a_page() {
    let w = World::new();
    let agents = [(); 3].map(|()| w.claude(""));
    let id = w.agent(&agents[0].pane)["id"].as_str().unwrap().to_owned();
    std::fs::remove_file(w.path("bin/tmux")).unwrap();
    w.script(
        "bin/tmux",
        &format!("echo \"$5\" >>~/calls.$PPID; exec {} \"$@\"", find_program("tmux").display()),
    );
    let site = Site::start(&w);
    let calls = || w.read(&format!("calls.{}", site.server.id()));
    let at_start = calls();
    stays_unwatched("no call is made", 600, || calls() == at_start);
    let mut changes = site.changes();
    assert_eq!(changes.next().unwrap()["tiles"].as_object().unwrap().len(), 3);
    changes.find(|change| change.to_string().contains("fake agent")).unwrap();
    let before = calls().len();
    agents[0].ask("print", "\r\n\x1b[31m<b>");
    assert_eq!(
        changes.next().unwrap(),
        json!({"tiles": {id: {"length": 2, "rows": {"1": [["<b>", 1, null, ""]]}}}})
    );
    eventually("it refreshes", || calls()[before..].lines().count() > 2);
    assert!(calls()[before..].lines().all(|call| call == "list-clients"), "{}", calls());
    drop(changes);
    let mut last = (calls(), std::time::Instant::now());
    eventually("the calls end", || {
        if calls() != last.0 {
            last = (calls(), std::time::Instant::now());
        }
        last.1.elapsed().as_secs() >= 1
    });
}

#[test]
fn the_shell_that_an_agent_has_left_is_shown_neither_on_the_page_nor_in_top() {
    for is_suspended in [false, true] {
        let w = World::new();
        let (agent, other, site) = (w.claude(""), w.claude(""), Site::start(&w));
        let mut changes = site.changes();
        changes.find(|change| change.to_string().contains(&format!("fake agent {}", agent.id))).unwrap();
        if is_suspended {
            signal(agent.pid, Signal::STOP);
        } else {
            agent.exit(0);
        }
        w.sees(&agent.pane, "ready>");
        w.type_line(&agent.pane, "echo pri''vate");
        w.sees(&agent.pane, "private");
        other.ask("print", "the end");
        for change in changes.map(|change| change.to_string()) {
            assert!(!change.contains("private"), "{change}");
            if change.contains("the end") {
                break;
            }
        }
        w.tmux(&["kill-pane", "-t", &other.pane]);
        w.kill_if_alive(other.pid);
        let top = w.pane("supervise top");
        w.sees(&top, &agent.pane);
        stays_unwatched("top shows no shell", 700, || !w.screen(&top).contains("private"));
    }
}

#[test]
fn its_clean_up_finds_an_orphan_on_a_server_in_an_unusual_place() {
    let w = World::new();
    let (orphan, site) = (crate::cleanup::orphan_on_unusual_server(&w), Site::start(&w));
    let wall = site.changes().next().unwrap();
    let tiles = wall["tiles"].as_object().unwrap().iter();
    let ids: Vec<_> = tiles.filter(|(_, tile)| tile["facts"]["orphan"] == true).map(|(id, _)| id).collect();
    let reply = site.act(json!({"action": "cleanup", "ids": ids}));
    assert!(reply["error"].is_null() && !is_alive(orphan.pid), "{reply}");
}

#[test]
fn its_clean_up_stops_only_the_orphans_that_were_shown_and_a_teams_stop_no_secretary() {
    let w = World::new();
    let (lead, secretary, site) = (w.claude(""), w.called("secretary", ""), Site::start(&w));
    let [shown, other] = ["alpha", "beta"].map(|name| lead.mate(Mate::Current, name, ""));
    w.kill(lead.pid);
    for (action, agent) in [("cleanup", &shown), ("stop_team", &secretary)] {
        site.act(json!({"action": action, "ids": [agent.agent_id()]}));
    }
    assert!(shown.is_gone() && other.is_untouched() && secretary.is_untouched());
}

const PUBLIC: &str = "[web]\npublic_url = 'https://Desk.example.net/'\n";

/// Starts a server as a person would, and returns the root of its address.
fn persons_root(w: &World, flags: &str) -> String {
    let file = w.unique("address");
    w.pane(&format!("supervise web {flags} >~/{file}"));
    eventually("it prints its address", || w.read(&file).contains('\n'));
    format!("/{}", w.read(&file).lines().next().unwrap().splitn(4, '/').last().unwrap())
}

#[test]
fn a_kept_token_is_private_and_only_a_person_has_or_revokes_a_persons() {
    use std::os::unix::fs::PermissionsExt;
    let w = World::with_config(PUBLIC);
    let (persons, mut first) = (persons_root(&w, ""), Site::start(&w));
    assert_eq!(first.fetch("GET", &persons, "", "").0, 403);
    assert_eq!(
        w.path(".claude/supervise/web/person.json").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    let mut second = Site::with_flags(&w, &["--new-token"]);
    assert!(second.host == first.host && second.root != first.root);
    eventually("the first fails", || first.server.try_wait().unwrap().is_some_and(|end| !end.success()));
    assert_eq!(persons_root(&w, ""), persons);
    assert_ne!(persons_root(&w, "--new-token"), persons);
    eventually("that ends the other server too", || second.server.try_wait().unwrap().is_some());

    w.write(".claude/supervise/web/other.json", r#"{"version":1,"token":"","port":null}"#);
    assert_eq!(Site::start(&w).root.len(), persons.len());
    w.logs("state.damaged");
}

#[test]
fn a_revoked_address_opens_nothing_in_the_moment_before_its_server_ends() {
    let w = World::with_config(PUBLIC);
    let (file, mut reply) = (".claude/supervise/web/other.json", String::new());
    eventually("a request comes in that moment", || {
        let site = Site::start(&w);
        w.write("revoked", w.read(file).replace(site.root.trim_matches('/'), "revoked"));
        std::fs::rename(w.path("revoked"), w.path(file)).unwrap();
        let _ = TcpStream::connect(&site.host).and_then(|mut stream| {
            write!(stream, "GET {} HTTP/1.0\r\nHost: {}\r\n\r\n", site.root, site.host)?;
            stream.read_to_string(&mut reply)
        });
        !reply.is_empty()
    });
    assert!(reply.contains("403 Forbidden"), "{reply}");
}

#[test]
fn a_link_opens_only_with_the_cookie_that_the_public_name_alone_sets() {
    let w = World::with_config(PUBLIC);
    let (site, public) = (Site::start(&w), "Host: desk.example.net\r\n");
    assert!(!site.fetch("GET", &site.root, "", "").1.contains("set-cookie"));
    assert!(!site.fetch("GET", "/", public, "").1.contains("set-cookie"));
    let (_, page) = site.fetch("GET", &site.root, public, "");
    let set = page.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    assert!(set.contains("HttpOnly") && set.contains("Secure"), "{set}");
    let cookie = format!("Cookie: a=b; {}\r\n", set.split(';').next().unwrap());

    let (status, reply) = site.fetch("GET", "/agent/abc", &format!("{public}{cookie}"), "");
    assert!(status == 303 && reply.contains(&format!("location: {}#abc", site.root)), "{reply}");
    for (path, headers) in [
        ("/agent/abc", public.to_owned()),
        ("/agent/abc", cookie.clone()),
        ("/agent/abc", format!("{public}Cookie: supervise_other=\r\n")),
        ("/agent/abc", format!("{public}{cookie}Origin: https://other.example\r\n")),
        ("/socket", format!("{public}{cookie}")),
        (&site.root, format!("{public}Origin: http://desk.example.net\r\n")),
    ] {
        let (status, reply) = site.fetch("GET", path, &headers, "");
        assert!(status == 403 && !reply.contains(site.root.trim_matches('/')), "{path} {headers}");
    }
}

#[test]
fn silent_connections_shut_nobody_out() {
    let w = World::new();
    let agent = w.claude("");
    w.script("few", "ulimit -n 256; exec supervise \"$@\"");
    let site = Site::through(&w, &w.path("few"), &[]);
    let mut changes = site.changes();
    changes.next().unwrap();
    let silent: Vec<TcpStream> = (0..230).map(|_| TcpStream::connect(&site.host).unwrap()).collect();
    // The oldest is ended, and so holds no descriptor.
    silent[0].set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    assert_eq!((&silent[0]).read(&mut [0]).unwrap(), 0);
    assert_eq!(site.fetch("GET", &site.root, "", "").0, 200);
    agent.ask("print", "still shown");
    assert!(changes.any(|change| change.to_string().contains("still shown")));
}

#[test]
fn the_opener_is_given_a_private_file_and_not_the_token() {
    let w = World::new();
    for opener in ["xdg-open", "open"] {
        w.script(
            &format!("bin/{opener}"),
            "ls -l \"$1\" >~/listed; cat \"$1\" >~/page; echo \"$@\" >~/opened",
        );
    }
    let site = Site::with_flags(&w, &["--open"]);
    eventually("it is opened", || !w.read("opened").is_empty());
    assert!(!w.read("opened").contains(site.root.trim_matches('/')) && w.read("page").contains(&site.root));
    assert!(w.read("listed").starts_with("-rw-------"));
}

#[test]
fn what_a_leaving_agent_uncovers_is_not_shown_as_its_screen() {
    let w = World::new();
    let shell = w.shell();
    let agent = w.start_in(&shell, "", "claude", "quiet");
    agent.ask("print", "\x1b[H\x1b[2Jprivate\x1b[?1049h\x1b[H\x1b[2Jits own");
    let question = json!({"kind": "follow_screen", "target": agent.agent_id()});
    let call = json!({"call": {"request": {"question": question}, "options": {"dry_run": false}}});
    w.pane(&w.remote(call, "never"));
    let frames = || w.read("reply").lines().filter(|line| line.contains("\"progress\"")).collect::<String>();
    eventually("its screen is followed", || frames().contains("its own"));
    agent.ask("print", "\x1b[?1049l");
    w.sees(&shell, "private");
    stays_unwatched("the shell's screen is not sent", 700, || !frames().contains("private"));
}
