//! A scratch user: a cleared environment, a home and tmux servers that belong to one test.

mod fake;
mod recovery;

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use fake::{Fake, Mate};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};

const DEADLINE: Duration = Duration::from_secs(30);

pub struct World {
    folder: tempfile::TempDir,
    pub home: PathBuf,
    /// A pane of the user's, which records any key that reaches it. Every test ends by checking it.
    pub bystander: String,
    counter: AtomicUsize,
    /// Processes that may outlive their server, to be ended with the test.
    started: Mutex<Vec<(u32, String)>>,
}

#[derive(Debug, serde::Deserialize)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, saying: &str) -> Self {
        assert!(
            self.code == 1 && format!("{}{}", self.stdout, self.stderr).contains(saying),
            "expected {saying:?}: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}

/// `SUPERVISE_UNDER_TEST` names a copy, for a user who cannot reach the build.
pub fn binary() -> PathBuf {
    std::env::var_os("SUPERVISE_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_supervise").into()).into()
}

pub fn feed(command: &mut Command, input: &[u8]) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

pub fn find_program(name: &str) -> PathBuf {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("the tests need {name}: run tests/run, which installs it or says how"))
}

/// Says that the current test checks nothing here. `eprintln` would be swallowed with the output of a passing test.
pub fn skip(why: &str) {
    let _ =
        writeln!(std::io::stderr(), "SKIPPED {}: {why}", std::thread::current().name().unwrap_or_default());
}

/// One field of `ps`, or nothing if the process is gone.
pub fn ps(pid: u32, field: &str) -> String {
    feed(Command::new("ps").args(["-o", &format!("{field}="), "-p", &pid.to_string()]), b"")
        .stdout
        .trim()
        .into()
}

pub fn is_alive(pid: u32) -> bool {
    ps(pid, "stat").starts_with(|state| state != 'Z')
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal);
}

#[track_caller]
pub fn eventually(what: &str, mut test: impl FnMut() -> bool) {
    let start = Instant::now();
    while !test() {
        assert!(start.elapsed() < DEADLINE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// For what must not happen, and is no business of the watcher's. No event marks that, so it is watched for a while.
#[track_caller]
pub fn stays_unwatched(what: &str, millis: u64, mut test: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(millis) {
        assert!(test(), "did not stay so: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl World {
    /// Automatic stops are off, so that a test sees only what it asks for.
    pub fn new() -> Self {
        Self::with_config("[teams]\norphan_grace = \"never\"\n")
    }

    pub fn with_config(config: &str) -> Self {
        static PYTHON: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            feed(Command::new(find_program("python3")).args(["-c", "import sys; print(sys.executable)"]), b"")
                .ok()
        });
        // Short, because a socket's path is limited to about a hundred bytes.
        let folder = tempfile::Builder::new().prefix("sv").tempdir_in("/tmp").unwrap();
        let home = folder.path().canonicalize().unwrap();
        let mut world =
            Self { folder, home, bystander: String::new(), counter: 0.into(), started: Mutex::default() };
        for folder in ["bin", "fake", "project"] {
            std::fs::create_dir(world.path(folder)).unwrap();
        }
        symlink(binary(), world.path("bin/supervise")).unwrap();
        symlink(find_program("tmux"), world.path("bin/tmux")).unwrap();
        symlink(PYTHON.trim(), world.path("bin/python3")).unwrap();
        // The tests make no noise on the machine that runs them.
        for program in ["afplay", "notify-send", "osascript"] {
            world.script(&format!("bin/{program}"), &format!("echo \"$@\" >>~/{program}.calls"));
        }
        for name in ["claude", "codex", "gemini", "cursor-agent", "agy", "grok", "muse", "unknown-agent"] {
            world.write(&format!("fake/{name}"), include_str!("../../fake_agent.py"));
        }
        world.configure(config);
        world.bystander = world.start_server("default");
        world
    }

    /// The command of a pane of the user's, which adds every key to the bystander's file.
    pub fn recorder(&self) -> String {
        format!("stty raw -echo; exec cat >>{}", self.path("bystander.input").display())
    }

    /// Returns its bystander.
    pub fn start_server(&self, name: &str) -> String {
        self.tmux_on(
            name,
            &[
                "-f",
                "/dev/null",
                "new-session",
                "-dP",
                "-F#{pane_id}",
                "-s",
                "main",
                "-x120",
                "-y40",
                &self.recorder(),
            ],
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn script(&self, name: &str, body: &str) {
        // Written by another process: a file that one of our threads holds open cannot be run.
        feed(
            self.command("sh").args(["-c", "mkdir -p \"${0%/*}\" && cat >\"$0\""]).arg(self.path(name)),
            format!("#!/bin/sh\n{body}\n").as_bytes(),
        )
        .ok();
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Runs these shell commands before each tmux call whose arguments match `pattern`.
    pub fn before_tmux(&self, pattern: &str, commands: &str) {
        let tmux = find_program("tmux").display().to_string();
        self.script(
            "wrapper",
            &format!("tmux={tmux}; case \"$*\" in {pattern}) {commands};; esac; exec $tmux \"$@\""),
        );
        std::fs::rename(self.path("wrapper"), self.path("bin/tmux")).unwrap();
    }

    /// Runs these shell commands just before tmux gets a script that holds `text`. In them, `$tmux` is the real one.
    pub fn before_tmux_script(&self, text: &str, commands: &str) {
        let race = format!(
            "lines=$(cat); case $lines in *'{text}'*) {commands};; esac; printf '%s\\n' \"$lines\" | $tmux \"$@\""
        );
        self.before_tmux("*source-file*", &format!("{race}; exit"));
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        std::fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .filter(|path| !path.is_dir())
            .collect()
    }

    pub fn configure(&self, config: &str) {
        self.write("config.new", config);
        std::fs::create_dir_all(self.path(".config/supervise")).unwrap();
        std::fs::rename(self.path("config.new"), self.path(".config/supervise/config.toml")).unwrap();
    }

    /// Makes the project a git repository with one committed file.
    pub fn make_repository(&self) {
        self.write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
        self.sh("git init -q && echo text >file && git add file && git commit -qm first").ok();
    }

    pub fn unique(&self, stem: &str) -> String {
        format!("{stem}{}", self.counter.fetch_add(1, Ordering::Relaxed))
    }

    /// No locale is set, which is when tmux mangles its output.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        // Whoever runs the tests at a terminal must not pass for a person in them.
        // SAFETY: `setsid` is safe between fork and exec, and std has no stable way to ask for it.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        command
            .env_clear()
            .current_dir(self.path("project"))
            .env("HOME", &self.home)
            .env("TMUX_TMPDIR", &self.home);
        command
            .env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()))
            .env("SHELL", "/bin/sh")
            .env("TERM", "xterm");
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        feed(self.command("sh").args(["-c", line]), b"")
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        feed(self.command(self.path("bin/supervise")).args(args), b"")
    }

    /// Runs `supervise` with these words in a pane of the user's own.
    pub fn as_person(&self, words: &str) -> Ran {
        let name = self.unique("person");
        self.pane(&format!("supervise {words} >~/{name}.out 2>~/{name}.err; echo $? >~/{name}.code"));
        let read = |part: &str| self.read(&format!("{name}.{part}"));
        eventually("the command ends", || read("code").ends_with('\n'));
        Ran { code: read("code").trim().parse().unwrap(), stdout: read("out"), stderr: read("err") }
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        self.tmux_on("default", args)
    }

    pub fn tmux_on(&self, server: &str, args: &[&str]) -> String {
        feed(self.command("tmux").args(["-u", "-L", server]).args(args), b"").stdout.trim_end().into()
    }

    pub fn socket(&self, server: &str) -> PathBuf {
        self.path(&format!("tmux-{}/{server}", rustix::process::getuid().as_raw()))
    }

    pub fn server_pid(&self) -> u32 {
        self.own(self.tmux(&["display", "-p", "#{pid}"]).parse().unwrap())
    }

    /// Opens a window, and returns its pane.
    pub fn pane(&self, command: &str) -> String {
        self.tmux(&["new-window", "-dP", "-F#{pane_id}", "-t", "main:", command])
    }

    /// Opens a window with an interactive shell that is ready for a command.
    pub fn shell(&self) -> String {
        let pane = self.pane("PS1='ready> ' exec bash --norc -i");
        self.sees(&pane, "ready>");
        pane
    }

    pub fn type_line(&self, pane: &str, line: &str) {
        self.tmux(&["send-keys", "-t", pane, "-l", line, ";", "send-keys", "-t", pane, "Enter"]);
    }

    pub fn format(&self, pane: &str, format: &str) -> String {
        self.tmux(&["list-panes", "-a", "-f", &format!("#{{==:#{{pane_id}},{pane}}}"), "-F", format])
    }

    pub fn has_pane(&self, pane: &str) -> bool {
        !self.format(pane, "x").is_empty()
    }

    pub fn screen(&self, pane: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-t", pane])
    }

    #[track_caller]
    pub fn sees(&self, pane: &str, text: &str) {
        eventually(&format!("{pane} shows {text:?}"), || self.screen(pane).contains(text));
    }

    /// Attaches a terminal to the session `main`: a pane of another server, whose screen can be read.
    pub fn attach(&self) {
        let attach = "env -u TMUX tmux -u -L default attach -t main";
        self.tmux_on("terminal", &["-f", "/dev/null", "new-session", "-d", "-x200", "-y41", attach]);
        // tmux 3.2a gives a detached session 80 columns, whatever it is asked for.
        self.tmux_on("terminal", &["resize-window", "-x200", "-y41"]);
        eventually("a terminal attaches", || !self.tmux(&["list-clients"]).is_empty());
    }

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

    pub fn kill_watcher(&self) {
        eventually("a watcher runs", || self.watcher().is_some());
        self.kill(self.watcher().unwrap());
        // Its last thread may outlive the moment at which `ps` calls it dead.
        let is_free = |lock: PathBuf| std::fs::File::open(lock).unwrap().try_lock_shared().is_ok();
        eventually("its lock is free, or has passed to the next", || {
            self.files(".claude/supervise/locks").into_iter().all(is_free) || self.watcher().is_some()
        });
    }

    pub fn kill(&self, pid: u32) {
        signal(pid, Signal::KILL);
        eventually("the process ends", || !is_alive(pid));
    }

    /// For a process that may have gone long ago, and whose pid may have passed on.
    pub fn kill_if_alive(&self, pid: u32) {
        if self.is_own(pid) {
            self.kill(pid);
        }
    }

    pub fn is_own(&self, pid: u32) -> bool {
        self.started.lock().unwrap().contains(&(pid, ps(pid, "lstart")))
    }

    /// Notes a process that this test started, so that it ends with the test.
    pub fn own(&self, pid: u32) -> u32 {
        self.started.lock().unwrap().push((pid, ps(pid, "lstart")));
        pid
    }

    /// A command that runs `sleep` under another name.
    pub fn program_called(&self, name: &str) -> String {
        format!("exec bash -c 'exec -a {name} sleep 600'")
    }

    fn dump(&self) {
        for pane in self.tmux(&["list-panes", "-a", "-F#{pane_id}"]).lines() {
            eprintln!("--- {pane}\n{}", self.screen(pane));
        }
        let log = self.run(&["log", "-n", "100"]).stdout;
        eprintln!("--- status\n{}--- log\n{log}", self.run(&["status"]).stdout);
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let started = std::mem::take(&mut *self.started.lock().unwrap());
        let ours: Vec<u32> = started
            .into_iter()
            .filter(|(pid, start)| !start.is_empty() && ps(*pid, "lstart") == *start)
            .map(|(pid, _)| pid)
            .collect();
        ours.iter().for_each(|&pid| signal(pid, Signal::CONT));
        let untouched = self.has_pane(&self.bystander) && self.read("bystander.input").is_empty();
        if std::thread::panicking() {
            self.dump();
        }
        for socket in self.files(self.socket("").strip_prefix(&self.home).map(Path::to_str).unwrap().unwrap())
        {
            feed(self.command("tmux").arg("-S").arg(socket).arg("kill-server"), b"");
        }
        ours.into_iter().chain(self.watcher()).for_each(|pid| signal(pid, Signal::KILL));
        let _ = std::fs::remove_dir_all(self.folder.path());
        assert!(untouched || std::thread::panicking(), "the user's own pane was closed or typed into");
    }
}
