//! Agents that can be resumed, and what it takes to lose them.

use super::*;

impl World {
    /// Puts a `claude` on PATH, of which each start is a fake named after its pid. `~/traits` adds to its habits.
    pub fn with_resumable_client() -> Self {
        let w = Self::with_config("[teams]\norphan_grace = 'never'\n[alerts]\ncommand = 'cat >>~/alerts'\n");
        let traits = "resumes inbox $(cat ~/traits 2>/dev/null)";
        w.script(
            "bin/claude",
            &format!("FAKE_ID=r$$ FAKE_TRAITS=\"{traits}\" exec python3 -SE ~/fake/claude \"$@\""),
        );
        w
    }

    /// Types a line that starts that client into the shell in `pane`.
    pub fn start_by_hand(&self, pane: &str, line: &str) -> Fake<'_> {
        let before = self.starts().len();
        self.type_line(pane, line);
        eventually("the client starts", || self.starts().len() > before);
        // A message that was waiting for it may have made it done by the first look.
        eventually("it is listed", || matches!(self.agent(pane)["state"].as_str(), Some("idle" | "done")));
        self.running(self.agent(pane)["id"].as_str().unwrap())
    }

    /// An agent in a shell of its own that has had one turn, and its id.
    pub fn working_agent(&self, line: &str) -> (Fake<'_>, String) {
        let agent = self.start_by_hand(&self.shell(), line);
        agent.turn("the first prompt", "the first reply");
        let id = agent.agent_id();
        (agent, id)
    }

    /// The agent with this id, which that client runs.
    pub fn running(&self, id: &str) -> Fake<'_> {
        let agent = self.by_id(id);
        self.adopt(format!("r{}", agent["pid"]), agent["pane"].as_str().unwrap().into())
    }

    pub fn by_id(&self, id: &str) -> Value {
        let mut found = self.agents().into_iter().filter(|agent| agent["id"] == id);
        found.next().filter(|_| found.next().is_none()).unwrap_or_default()
    }

    /// How that client has been started so far, each time.
    pub fn starts(&self) -> Vec<PathBuf> {
        let mut files = self.files("fake");
        files.retain(|file| file.extension().is_some_and(|end| end == "start"));
        files
    }

    pub fn lost(&self) -> Vec<String> {
        let lost = self.run(&["status", "--json"]).json()["lost"].take();
        let mut ids: Vec<_> =
            lost.as_array().unwrap().iter().map(|lost| lost["id"].as_str().unwrap().into()).collect();
        ids.sort();
        ids
    }

    #[track_caller]
    pub fn ends(&self, id: &str, end: &str) {
        let last_end =
            || self.record(id)["runs"].as_array().and_then(|runs| Some(runs.last()?["end"].clone()));
        eventually(&format!("{id} has ended as {end}"), || last_end() == Some(json!(end)));
    }

    pub fn crash(&self, agent: &Fake) {
        let id = agent.agent_id();
        self.kill(agent.pid);
        self.ends(&id, "crashed");
    }

    /// Kills it without a look beforehand.
    pub fn crash_unseen(&self, agent: &Fake) {
        self.kill(agent.pid);
        eventually("it is lost", || !self.lost().is_empty());
    }

    /// Ends the watcher and then the server called `name`, so that nothing sees its agents go.
    pub fn power_cut(&self, name: &str, agents: &[&Fake]) {
        self.kill_watcher();
        self.kill(self.tmux_on(name, &["display", "-p", "#{pid}"]).parse().unwrap());
        agents.iter().for_each(|agent| self.kill_if_alive(agent.pid));
    }

    pub fn edit_record(&self, id: &str, edit: impl FnOnce(&mut Value)) {
        let mut record = self.record(id);
        edit(&mut record);
        self.write(&format!(".claude/supervise/registry/{id}.json"), record.to_string());
    }

    /// Has a resume run this shell script in place of the program that the agent ran.
    pub fn replace_program(&self, id: &str, script: &str) {
        self.script("other-program", script);
        self.edit_record(id, |record| {
            record["launch"]["invocation"]["program"] = json!(self.path("other-program"));
            record["launch"]["invocation"]["words"] = json!([]);
        });
    }

    /// Makes an ended agent's record one of format 2.
    pub fn downgrade_record(&self, id: &str) {
        self.edit_record(id, |record| {
            record["launch"].as_object_mut().unwrap().remove("invocation");
            record["runs"][0].as_object_mut().unwrap().remove("was_mode_watched");
        });
    }

    /// Resumes an agent, and returns it with what the command said.
    #[track_caller]
    pub fn bring_back(&self, variables: &str, id: &str) -> (Fake<'_>, String) {
        let said = self.sh(&format!("{variables} supervise resume {id}")).ok();
        (self.running(id), said)
    }

    /// Every alert that the user's command has been given.
    pub fn alerts(&self) -> Vec<Value> {
        let batches = self.read("alerts");
        let batches = batches.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        batches.flat_map(|batch| batch["alerts"].as_array().unwrap().clone()).collect()
    }
}

impl Fake<'_> {
    pub fn agent_id(&self) -> String {
        let agents = self.world.agents();
        agents.iter().find(|agent| agent["pid"] == self.pid).unwrap()["id"].as_str().unwrap().into()
    }

    /// Its flags, its folder and its variables.
    pub fn start(&self) -> Value {
        serde_json::from_str(&self.world.read(&format!("fake/{}.start", self.id))).unwrap()
    }

    pub fn session(&self) -> String {
        self.ask("current_session", Value::Null).as_str().unwrap().into()
    }

    pub fn transcript(&self) -> String {
        format!(".claude/projects/fake/{}.jsonl", self.session())
    }

    pub fn prompt(&self, prompt: &str) {
        self.world.write(&self.transcript(), "{}\n");
        let transcript = self.world.path(&self.transcript());
        self.hook("UserPromptSubmit", json!({"prompt": prompt, "transcript_path": transcript}));
    }

    pub fn turn(&self, prompt: &str, reply: &str) {
        self.prompt(prompt);
        self.hook("Stop", json!({"last_assistant_message": reply}));
        self.ask("status", "idle");
        let id = self.agent_id();
        eventually("its turn is over", || self.world.by_id(&id)["state"] == "done");
    }

    /// Moves to a new session, as `/clear` does.
    pub fn clear(&self, session: &str) {
        self.ask("session", session);
        self.hook(
            "SessionStart",
            json!({"source": "clear", "transcript_path": self.world.path(&self.transcript())}),
        );
    }
}
