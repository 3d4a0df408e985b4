//! What supervise reports and stores in a world, and its watcher there.

use super::*;

impl World {
    pub fn agents(&self) -> Vec<Value> {
        self.run(&["status", "--json"]).json()["agents"].as_array().unwrap().clone()
    }

    pub fn agent(&self, pane: &str) -> Value {
        self.agents().into_iter().find(|agent| agent["pane"] == pane).unwrap_or_default()
    }

    #[track_caller]
    pub fn becomes(&self, pane: &str, state: &str) {
        eventually(&format!("{pane} is {state}"), || self.agent(pane)["state"] == state);
    }

    /// This host's own folder in the state folder.
    pub fn host_folder(&self) -> PathBuf {
        let entries = std::fs::read_dir(self.path(".claude/supervise/hosts")).unwrap();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(folders.len(), 1, "{folders:?}");
        folders.remove(0)
    }

    pub fn index(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.host_folder().join("index.json")).unwrap()).unwrap()
    }

    /// Null if the registry has none.
    pub fn record(&self, id: &str) -> Value {
        serde_json::from_str(&self.read(&format!(".claude/supervise/registry/{id}.json"))).unwrap_or_default()
    }

    /// No watcher is started from a client's sandbox.
    pub fn run_without_watcher(&self, args: &[&str]) -> Ran {
        feed(self.command(binary()).args(args).env("SANDBOX_RUNTIME", "1"), b"")
    }

    /// Runs a `stop` that is suspended at its first keys for as long as `meanwhile` takes. Returns its exit status.
    pub fn stop_around(&self, target: &str, meanwhile: impl FnOnce()) -> Option<i32> {
        self.before_tmux_script("03 03", &once("kill -STOP $PPID"));
        let mut stop = self
            .command(binary())
            .args(["stop", target])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the stop is suspended", || ps(self.own(stop.id()), "stat").starts_with('T'));
        meanwhile();
        signal(stop.id(), Signal::CONT);
        stop.wait().unwrap().code()
    }

    /// Runs a `status` that gets tmux's first answer only once `meanwhile` is over.
    pub fn status_around(&self, meanwhile: impl FnOnce()) {
        let hold = "touch ~/listed; until [ -e ~/go-on ]; do sleep 0.01; done";
        self.script("slow/tmux", &format!("answer=$(~/bin/tmux \"$@\"); {hold}; echo \"$answer\""));
        std::thread::scope(|scope| {
            scope.spawn(|| self.sh("PATH=~/slow:$PATH SANDBOX_RUNTIME=1 supervise status"));
            eventually("the panes are listed", || self.path("listed").exists());
            meanwhile();
            self.write("go-on", "");
        });
    }

    /// A shell command that sends `body` as another host would, and leaves what comes back, up to `last`, in `~/reply`.
    pub fn remote(&self, body: Value, last: &str) -> String {
        self.write("request", format!("{}\n", json!({"serial": 1, "body": body})));
        self.write("reply", "");
        let wait = format!("until grep -q '\"{last}\":' ~/reply; do sleep 0.05; done");
        format!("{{ cat ~/request; {wait}; }} | supervise remote >~/reply")
    }

    pub fn remote_call(&self, action: Value, options: Value) -> String {
        let call =
            json!({"request": {"action": action}, "options": options, "expires": "2999-01-01T00:00:00Z"});
        self.remote(json!({"call": call}), "done")
    }

    /// The pid of the hook that waits on this request.
    pub fn hook_of(&self, request: &str) -> u32 {
        let stored: Value =
            serde_json::from_str(&self.read(&format!(".claude/supervise/requests/{request}"))).unwrap();
        self.own(stored["hook"]["pid"].as_u64().unwrap() as u32)
    }

    pub fn teams(&self) -> Vec<Value> {
        let file: Value = serde_json::from_str(&self.read(".claude/team-panes.json")).unwrap_or_default();
        file["teams"].as_array().cloned().unwrap_or_default()
    }

    /// `name pane` for each member, sorted.
    pub fn members(&self) -> Vec<String> {
        let all = self.teams().into_iter().flat_map(|team| team["members"].as_array().unwrap().clone());
        let mut members: Vec<_> =
            all.map(|m| format!("{} {}", m["name"].as_str().unwrap(), m["pane"].as_str().unwrap())).collect();
        members.sort();
        members
    }

    pub fn log(&self) -> String {
        self.read(".claude/team-panes.log")
    }

    #[track_caller]
    pub fn logs(&self, text: &str) {
        eventually(&format!("the log says {text:?}"), || self.log().contains(text));
    }

    /// The watcher logs a thing after doing it, so a test that has seen the effect still has to wait for the line.
    #[track_caller]
    pub fn logs_exactly(&self, times: usize, text: &str) {
        let count = || self.log().matches(text).count();
        eventually(&format!("the log says {text:?} {times} times"), || count() >= times);
        assert_eq!(count(), times, "{text}");
    }

    /// What the watcher says of itself.
    fn holder(&self) -> Option<Value> {
        let is_holder = |path: &PathBuf| path.file_name().unwrap().to_string_lossy().starts_with("watcher-");
        serde_json::from_slice(
            &std::fs::read(self.files(".claude/supervise").into_iter().find(is_holder)?).ok()?,
        )
        .ok()
    }

    /// Wakes the watcher until it has made a whole pass that began after this call.
    #[track_caller]
    pub fn await_pass(&self) {
        let mut beginnings = Vec::new();
        eventually("the watcher makes a pass", || {
            self.write(".claude/spool/.wake", "");
            let _ = std::fs::remove_file(self.path(".claude/spool/.wake"));
            beginnings.extend(self.holder().map(|holder| holder["passed"].to_string()));
            beginnings.dedup();
            beginnings.len() > 3
        });
    }

    /// For what the watcher must not do. It is given this long, and then one whole pass more.
    #[track_caller]
    pub fn stays(&self, what: &str, millis: u64, mut test: impl FnMut() -> bool) {
        stays_unwatched(what, millis, &mut test);
        self.await_pass();
        assert!(test(), "did not stay so: {what}");
    }

    pub fn watcher(&self) -> Option<u32> {
        Some(self.holder()?["process"]["pid"].as_u64()? as u32)
            .filter(|&pid| is_alive(pid) && ps(pid, "args").contains("supervise watch"))
    }

    /// Suspends the watcher at a moment when it holds no lock but its own, and returns its pid.
    pub fn suspend_watcher(&self) -> u32 {
        eventually("a watcher runs", || self.watcher().is_some());
        let watcher = self.own(self.watcher().unwrap());
        eventually("the watcher is suspended at rest", || {
            signal(watcher, Signal::CONT);
            signal(watcher, Signal::STOP);
            let is_free = |lock: &std::path::PathBuf| std::fs::File::open(lock).unwrap().try_lock().is_ok();
            ps(watcher, "stat").starts_with('T')
                && self.files(".claude/supervise/locks").iter().filter(|lock| !is_free(lock)).count() == 1
        });
        watcher
    }

    /// The process that waits for the watcher's end.
    pub fn sentinel(&self) -> Option<u32> {
        let rows = self
            .sh(&format!("ps -Awwo pid=,args= {}", if cfg!(target_os = "macos") { "-E" } else { "e" }))
            .ok();
        let home = format!("HOME={} ", self.path("").to_str()?.trim_end_matches('/'));
        let row = rows
            .lines()
            .find(|row| row.split_whitespace().nth(2) == Some("sentinel") && row.contains(&home))?;
        row.split_whitespace().next()?.parse().ok()
    }

    /// With no agent left it leaves by itself, so `kill_watcher` might find none.
    #[track_caller]
    pub fn await_no_watcher(&self) {
        eventually("the watcher has nothing left to do", || self.watcher().is_none());
    }

    pub fn kill_watcher(&self) {
        self.end_watcher(Signal::KILL);
    }

    /// Returns once the next hook or command is sure to start another. None comes back by itself.
    pub fn end_watcher(&self, by: Signal) {
        eventually("a watcher runs", || self.watcher().is_some());
        let watcher = self.watcher().unwrap();
        signal(watcher, Signal::STOP);
        let lifeline =
            std::fs::File::options().read(true).write(true).open(self.host_folder().join("lifeline"));
        let _ = lifeline.and_then(|mut pipe| std::io::Write::write_all(&mut pipe, b"leave\n"));
        signal(watcher, by);
        signal(watcher, Signal::CONT);
        self.end(watcher, by);
        // Its last thread may outlive the moment at which `ps` calls it dead.
        let is_free = |lock: PathBuf| std::fs::File::open(lock).unwrap().try_lock_shared().is_ok();
        eventually("its lock is free, or has passed to the next", || {
            self.files(".claude/supervise/locks").into_iter().all(is_free) || self.watcher().is_some()
        });
    }
}
