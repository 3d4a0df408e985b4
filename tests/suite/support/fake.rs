//! The test's handle on a fake agent (`tests/fake_agent.py`), and the hook calls of a lead.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use super::*;

pub struct Fake<'a> {
    pub(super) world: &'a World,
    pub id: String,
    pub pane: String,
    pub pid: u32,
}

/// How a client starts a teammate.
#[derive(Clone, Copy)]
pub enum Mate {
    /// As the pane's own process, with flags that name it.
    Current,
    /// Typed into a shell, with its command line overwritten.
    Legacy,
}

impl World {
    /// The command that starts a fake called `program`, and the id that it will answer to.
    pub fn fake_command(&self, program: &str, traits: &str) -> (String, String) {
        let id = self.unique("f");
        (
            format!(
                "env FAKE_ID={id} FAKE_TRAITS='{traits}' python3 -SE {}",
                self.path("fake").join(program).display()
            ),
            id,
        )
    }

    pub fn adopt(&self, id: String, pane: String) -> Fake<'_> {
        eventually("the fake agent starts", || self.path(&format!("fake/{id}.sock")).exists());
        let mut fake = Fake { world: self, id, pane, pid: 0 };
        fake.pid = self.own(fake.ask("pid", Value::Null).as_u64().unwrap() as u32);
        fake
    }

    /// Starts an agent from the shell in `pane`, as a person would.
    pub fn start_in(&self, pane: &str, prefix: &str, program: &str, traits: &str) -> Fake<'_> {
        let (command, id) = self.fake_command(program, traits);
        self.type_line(pane, &format!("{prefix} {command}"));
        self.adopt(id, pane.into())
    }

    pub fn claude(&self, traits: &str) -> Fake<'_> {
        self.start_in(&self.shell(), "", "claude", traits)
    }

    /// An agent that keeps the foreground when it is suspended, as it does under a script.
    pub fn claude_without_job_control(&self, traits: &str) -> Fake<'_> {
        let (command, id) = self.fake_command("claude", traits);
        self.adopt(id, self.pane(&format!("{command}; true")))
    }

    /// An agent at its input box, in a window of this name.
    pub fn called(&self, name: &str, traits: &str) -> Fake<'_> {
        let agent = self.claude(traits);
        agent.ask("screen", "ready");
        self.tmux(&["rename-window", "-t", &agent.pane, name]);
        agent
    }
}

impl<'a> Fake<'a> {
    pub fn ask(&self, op: &str, argument: impl Into<Value>) -> Value {
        let mut socket = UnixStream::connect(self.world.path(&format!("fake/{}.sock", self.id))).unwrap();
        socket.set_read_timeout(Some(2 * DEADLINE)).unwrap();
        writeln!(socket, "{}", json!([op, argument.into()])).unwrap();
        let mut reply = String::new();
        let _ = socket.read_to_string(&mut reply);
        serde_json::from_str(&reply).unwrap_or_default()
    }

    /// Runs a shell command as the agent's child.
    pub fn run(&self, command: &str, input: &str) -> Ran {
        serde_json::from_value(self.ask("run", json!({"command": command, "input": input}))).unwrap()
    }

    /// Fires a hook, and returns what it printed.
    pub fn hook_output(&self, event: &str, mut fields: Value) -> String {
        fields["hook_event_name"] = event.into();
        let ran: Ran = serde_json::from_value(self.ask("hook", fields)).unwrap();
        assert_eq!(ran.stderr, "");
        ran.ok()
    }

    pub fn hook(&self, event: &str, fields: Value) {
        assert_eq!(self.hook_output(event, fields), "");
    }

    /// Starts a child in a session of its own.
    pub fn spawn(&self, command: &str) -> u32 {
        self.world.own(self.ask("spawn", json!({"command": command})).as_u64().unwrap() as u32)
    }

    pub fn exit(&self, code: i32) {
        self.ask("exit", code);
        eventually("the agent exits", || !is_alive(self.pid));
    }

    pub fn suspend(&self) {
        signal(self.pid, Signal::STOP);
        eventually("the agent is suspended", || ps(self.pid, "stat").starts_with('T'));
    }

    pub fn input(&self) -> String {
        self.world.read(&format!("fake/{}.input", self.id))
    }

    pub fn prompts(&self) -> Vec<String> {
        self.world
            .read(&format!("fake/{}.prompts", self.id))
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub fn is_untouched(&self) -> bool {
        is_alive(self.pid) && self.input().is_empty()
    }

    pub fn is_gone(&self) -> bool {
        !is_alive(self.pid) && !self.world.has_pane(&self.pane)
    }

    /// Shows a permission dialog as a current client does.
    pub fn open_dialog(&self, tool: &str, input: Value) {
        self.hook("PreToolUse", json!({"tool_name": tool, "tool_input": input}));
        self.hook("PermissionRequest", json!({"tool_name": tool, "tool_input": input}));
        self.show("dialog", "waiting");
    }

    /// Shows a question, which these dialogs follow, and returns the request's id.
    pub fn show_question(&self, following: &[String]) -> String {
        let options = " ❯ 1. Postgres\n   2. SQLite\n   3. Type something.";
        let question = format!("{}\n Ask · Database\n Which?\n{options}\n\n esc to cancel", "─".repeat(40));
        self.show("dialog", "waiting");
        self.ask("forms", [&[question], following].concat());
        let id = || self.world.agent(&self.pane)["request"]["id"].take();
        eventually("its question is read", || id().is_string());
        id().as_str().unwrap().into()
    }

    /// Has another program take its terminal.
    pub fn cover(&self) {
        self.world.own(self.ask("put_in_front", "~").as_u64().unwrap() as u32);
        eventually("it is in front", || self.world.format(&self.pane, "#{pane_current_command}") == "cat");
    }

    /// The same, just before the look that comes before a key.
    pub fn cover_at_the_last_look(&self) {
        self.world.own(self.ask("put_in_front", "~/once").as_u64().unwrap() as u32);
        let in_front = format!("[ $($tmux display -p -t {} '#{{pane_current_command}}') = cat ]", self.pane);
        self.world.before_tmux_script("cursor_flag", &once(&format!("until {in_front}; do :; done")));
    }

    /// What the program that has taken its terminal was sent.
    pub fn keys_of_cover(&self) -> String {
        self.world.tmux(&["send-keys", "-t", &self.pane, "mine"]);
        eventually("it reads the user's own keys", || self.world.read("other").ends_with("mine"));
        self.world.read("other").trim_end_matches("mine").into()
    }

    /// Opens a dialog with its hook still waiting, and returns the request's id.
    pub fn request(&self, call: Value) -> String {
        self.ask("request", call);
        let request = || self.world.agent(&self.pane)["request"].take();
        eventually("its hook waits", || request()["answerable"] == true);
        request()["id"].as_str().unwrap().into()
    }

    /// What that hook decided, once it has ended: null for nothing.
    pub fn decision(&self) -> Value {
        let ran: Ran = serde_json::from_value(self.ask("decision", Value::Null)).unwrap();
        serde_json::from_str::<Value>(&ran.ok()).unwrap_or_default()["hookSpecificOutput"]["decision"].take()
    }

    pub fn show(&self, screen: &str, status: &str) {
        self.ask("screen", screen);
        self.ask("status", status);
    }

    pub fn before_spawn(&self, name: &str) {
        self.hook("PreToolUse", json!({"tool_name": "Agent", "tool_input": {"name": name}}));
    }

    pub fn after_spawn(&self, name: &str, pane: &str) {
        let response =
            json!({"status": "teammate_spawned", "name": name, "team_name": "demo", "tmux_pane_id": pane});
        self.hook(
            "PostToolUse",
            json!({"tool_name": "Agent", "tool_use_id": format!("{name}{pane}"), "tool_response": response}),
        );
    }

    /// The command that starts a teammate of this lead's, and its id.
    pub fn mate_command(&self, name: &str, traits: &str) -> (String, String) {
        let (command, id) = self.world.fake_command("claude", traits);
        let flags = format!(
            "--agent-id {name}@demo --agent-name {name} --team-name demo --parent-session-id session-of-{}",
            self.id
        );
        (format!("exec {command} {flags} --lead-verify-key SECRET"), id)
    }

    /// Opens a teammate's pane, and fires no hook of the lead's.
    pub fn open_mate(&self, kind: Mate, name: &str, traits: &str) -> Fake<'a> {
        let world = self.world;
        match kind {
            Mate::Legacy => world.start_in(&world.shell(), "CLAUDECODE=1", "claude", traits),
            Mate::Current => {
                let (command, id) = self.mate_command(name, traits);
                let pane = world.pane(&command);
                world.tmux(&["set", "-p", "-t", &pane, "remain-on-exit", "on"]);
                world.adopt(id, pane)
            }
        }
    }

    /// A whole spawn, with its hooks in order.
    pub fn mate(&self, kind: Mate, name: &str, traits: &str) -> Fake<'a> {
        self.before_spawn(name);
        let mate = self.open_mate(kind, name, traits);
        self.after_spawn(name, &mate.pane);
        mate
    }

    pub fn delete_team(&self, call: &str, success: bool) {
        let response = json!({"success": success, "team_name": "demo"});
        self.hook(
            "PostToolUse",
            json!({"tool_name": "TeamDelete", "tool_use_id": call, "tool_response": response}),
        );
    }

    pub fn send_message(&self, to: &str, message: Value) {
        let response = json!({"success": true, "request_id": format!("shutdown@{to}")});
        self.hook("PostToolUse", json!({"tool_name": "SendMessage", "tool_input": {"to": to, "message": message}, "tool_response": response}));
    }
}
